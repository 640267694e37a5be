"""Moves a workspace from SQLite to PostgreSQL."""

from contextlib import closing
from pathlib import Path

from sqlalchemy import text

from annotator.admin.copy_rows import copy_rows
from annotator.db.database import Database
from annotator.db.ownership import claim
from annotator.db.tables import Record
from annotator.errors import UserError
from annotator.progress import Progress
from annotator.workspace import IN_POSTGRESQL, Workspace

_MOVED = "this workspace has moved to PostgreSQL: start it again with ANNOTATOR_DATABASE_URL"


def move_database(root: Path, url: str, progress: Progress) -> None:
    """Copy every row, and make SQLite refuse writes: browsers then keep their labels for the next server."""
    if (root / IN_POSTGRESQL).exists():
        raise UserError("This workspace is in PostgreSQL already.")
    workspace, target = Workspace(root, sqlite=True), Database(url)
    with closing(workspace.database), closing(target):
        target.migrate(workspace.lock("migrate"))
        claim(target, workspace.identity)
        with workspace.lock("import"), workspace.database.writing() as session:
            copy_rows(session, target, progress)
            for table in Record.metadata.tables:
                for change in ("INSERT", "UPDATE", "DELETE"):
                    trigger = f"CREATE TRIGGER IF NOT EXISTS moved_{table}_{change} BEFORE {change} ON {table}"
                    session.execute(text(f"{trigger} BEGIN SELECT RAISE(ABORT, '{_MOVED}'); END"))
        (root / IN_POSTGRESQL).touch()
