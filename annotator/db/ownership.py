"""A PostgreSQL database belongs to one workspace, whose folder has the frames that it names."""

from sqlalchemy import select

from annotator.db.database import Database
from annotator.db.tables import DatabaseOwner
from annotator.errors import UserError


def claim(database: Database, identity: str, may_be_new: bool = True) -> bool:
    """Take the database for the workspace if it `may_be_new`, and return whether it is the workspace's now."""
    with database.writing() as session:
        owner = session.scalar(select(DatabaseOwner.identity))
        if owner not in (None, identity):
            raise UserError(
                "The database that ANNOTATOR_DATABASE_URL names is another workspace's. Give each its own, or unset "
                "the variable. If this folder takes the place of that workspace, run in the database: "
                f"UPDATE homes SET identity = '{identity}'"
            )
        if not owner and may_be_new:
            session.add(DatabaseOwner(id=1, identity=identity))
    return bool(owner) or may_be_new
