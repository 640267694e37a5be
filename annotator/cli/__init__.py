"""The `annotator` command. Each command imports what it needs when it runs, so that --help is instant."""

import click

from annotator.cli import (
    accounts,
    admin,
    curation,
    erasure,
    exporting,
    importing,
    models,
    predict,
    score,
    serving,
    spot_checks,
    stages,
    versions,
)
from annotator.cli.context import Group, workspace_option


@click.group(cls=Group, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="pupil-annotator")
@workspace_option
def main() -> None:
    """Label pupils in the browser, with a model that learns as you go."""


for command in (
    *(importing.import_, importing.imports, importing.undo_import, importing.demo),
    *(exporting.export, serving.serve, serving.worker),
    *(admin.init, admin.backup, admin.restore_backup, admin.move_database, admin.check),
    *(erasure.erase, erasure.delete_dataset, erasure.purge),
    *(curation.suspects, curation.duplicates, curation.statistics, spot_checks.spot_check),
    *(accounts.link, accounts.users, accounts.role, accounts.password, accounts.remove_user, accounts.token),
    *(models.train, predict.predict, score.score, models.export_model, models.delete_model, models.train_starter),
    *(versions.version, versions.versions, versions.changes, versions.card, versions.restore, versions.adopt),
    models.start_from,
    stages.stage,
):
    main.add_command(command)
