"""Copies every row of one database into another, SQLite or PostgreSQL."""

from sqlalchemy import func, select, text
from sqlalchemy.orm import Session

from annotator.db.database import Database
from annotator.db.frames import last_deleted_frame_id
from annotator.db.tables import DatabaseOwner, Dataset, Record, User
from annotator.errors import UserError
from annotator.progress import Progress

_CHUNK = 2000


def copy_rows(source: Session, target: Database, progress: Progress) -> None:
    """Copy in one transaction, and only into a database that nobody has used."""
    tables = [table for table in Record.metadata.sorted_tables if table is not DatabaseOwner.__table__]
    counts = {table: source.scalar(select(func.count()).select_from(table)) or 0 for table in tables}
    with target.writing() as session:
        if any(session.scalar(select(table.id).limit(1)) for table in (Dataset, User)):
            raise UserError("The database to copy into is in use already. Make a new, empty one.")
        done = 0
        for table in tables:
            query = select(table).order_by(table.c.id).execution_options(yield_per=_CHUNK)
            keys = table.c.keys()  # Some differ from the names that the columns are stored under.
            for rows in source.execute(query).partitions():
                session.connection().execute(table.insert(), [dict(zip(keys, row, strict=True)) for row in rows])
                done += len(rows)
                progress("Copying the database", done / sum(counts.values()))
            if session.scalar(select(func.count()).select_from(table)) != counts[table]:
                raise UserError(f"The table {table.name} did not arrive whole, so nothing is copied.")
        if not target.is_sqlite:
            for table in tables:
                # A deleted frame's id is not given out again.
                erased = (last_deleted_frame_id(session) if table.name == "frames" else 0) or "NULL"
                sequence = f"pg_get_serial_sequence('{table.name}', 'id')"
                session.execute(text(f"SELECT setval({sequence}, greatest(max(id), {erased})) FROM {table.name}"))
