"""The command that scores a model or a table against the labels."""

from pathlib import Path

import click

from annotator.cli.context import dataset_option, open_dataset, progress_bar, workspace_option
from annotator.errors import UserError


@click.command()
@dataset_option
@click.option(
    "--model",
    metavar="NAME|FOLDER",
    help="starter, a model's name or number, or an exported folder. Default: the one in use.",
)
@click.option(
    "--predictions",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    metavar="FILE.csv",
    help="Score this table in place of a model.",
)
@click.option("--json", "as_json", is_flag=True, help="Print it for a program, with each subject's scores.")
@click.option(
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE.html",
    help="Also write a page, with the worst frames.",
)
@workspace_option
def score(dataset: str, model: str | None, predictions: Path | None, as_json: bool, output: Path | None) -> None:
    """Score a model, on frames that it has not learned from, or another tool's predictions."""
    if model is not None and predictions:
        raise click.UsageError("Give --model or --predictions, not both.")
    if output and output.suffix.lower() != ".html":
        raise UserError(f"{output}: the output is a page, so name it .html. For a program, use --json.")
    from annotator.curation.scoring.models import open_named
    from annotator.curation.scoring.page import write_page
    from annotator.curation.scoring.run import score_model, score_table
    from annotator.messages.scores import describe_score, score_in_full, titled_scores

    workspace, chosen = open_dataset(dataset)
    if predictions:
        scoring = score_table(workspace, chosen, predictions)
    else:
        with progress_bar() as progress:
            scoring = score_model(workspace, chosen, open_named(workspace, chosen, model), progress)
    summary = scoring.summary
    if output:
        write_page(workspace, chosen, scoring, output, describe_score(summary), titled_scores(summary))
    click.echo(summary.model_dump_json(indent=1) if as_json else score_in_full(summary))
