"""The command that says where the spot checks stand."""

import click

from annotator.cli.context import NumberRange, dataset_option, open_dataset, workspace_option


@click.command()
@dataset_option
@click.option("--path", metavar="PATH", help="Of one video. Default: the whole dataset, and each video that has one.")
@click.option(
    "--bound",
    type=NumberRange(0, 100, min_open=True, max_open=True),
    default=1,
    metavar="PERCENT",
    help="How many of the proposals may be wrong. Default: 1.",
)
@workspace_option
def spot_check(dataset: str, path: str | None, bound: float) -> None:
    """Say how many unlabelled proposals are wrong at most, and what is left to do."""
    import math

    from annotator.labelling.spot_checks.bounds import all_findings
    from annotator.labelling.spot_checks.population import read_unlabelled
    from annotator.messages.spot_checks import describe_pending_work, describe_spot_check

    if math.isnan(bound):
        raise click.BadParameter("it is not a number.", param_hint="--bound")
    workspace, chosen = open_dataset(dataset)
    found = {each.check.path: each for each in all_findings(workspace, chosen, None if path is None else [path])}
    for scope in [None, *filter(None, found)] if path is None else [path]:
        now = found[scope].now if scope in found else read_unlabelled(workspace, chosen, scope)
        click.echo(describe_spot_check(dataset, scope, found.get(scope), now, bound))
    if caution := describe_pending_work(workspace, chosen):
        click.echo(caution)
