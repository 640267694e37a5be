"""The `annotator` command. Each command imports what it needs when it runs, so that --help is instant."""

import click

from annotator.cli import accounts, curation, data, learning, serving, stages, versions
from annotator.cli.context import Group, workspace_option


@click.group(cls=Group, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="pupil-annotator")
@workspace_option
def main() -> None:
    """Label pupils in the browser, with a model that learns as you go."""


for command in (
    *(data.init, data.import_, data.export, data.demo),
    *(serving.serve, serving.worker, serving.backup, serving.restore_backup, serving.move_database, serving.check),
    *(accounts.link, accounts.users, accounts.role, accounts.password, accounts.remove_user, accounts.token),
    *(curation.suspects, curation.duplicates, curation.statistics, curation.erase, curation.delete_dataset),
    *(learning.train, learning.predict, learning.export_model, learning.delete_model, learning.train_starter),
    *(versions.version, versions.versions, versions.changes, versions.card, versions.restore, versions.adopt),
    stages.stage,
):
    main.add_command(command)
