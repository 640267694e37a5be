"""Removes what the database itself keeps of deleted rows, and says what it cannot."""

from sqlalchemy import Connection, text

from annotator.db.database import Database
from annotator.db.tables import Record
from annotator.errors import UserError

_SAMPLED_TEXT = text(
    "SELECT tablename, attname, format_type(atttypid, atttypmod) FROM pg_stats JOIN pg_attribute USING (attname) "
    "WHERE schemaname = current_schema() AND attrelid = to_regclass(quote_ident(tablename)) "
    "AND atttypid IN ('varchar'::regtype, 'text'::regtype)"
)
_DATA_FOLDER = text("SELECT setting FROM pg_settings WHERE name = 'data_directory'")  # Only some users are told.


def scrub_deleted(database: Database) -> None:
    """Make deleted rows unreadable in the database's files and statistics."""
    if not database.is_sqlite:
        with database.engine.execution_options(isolation_level="AUTOCOMMIT").connect() as connection:
            _renew_statistics(connection)
    if not database.scrub():
        raise UserError(
            "The rows are deleted, but something such as a download is still reading the database, which keeps "
            "them in its log. Run this again when that has ended."
        )


def write_ahead_log(database: Database) -> str | None:
    """Return where PostgreSQL has its log, which no client can clear. SQLite's is cleared, so it has none."""
    if database.is_sqlite:
        return None
    with database.reading() as session:
        return f"{session.scalar(_DATA_FOLDER) or '$PGDATA'}/pg_wal"


def _renew_statistics(connection: Connection) -> None:
    """Renew pg_stats, which quotes values. ANALYZE leaves those of an empty table, but altering a column drops them."""
    quote = connection.dialect.identifier_preparer.quote
    for table, column, column_type in connection.execute(_SAMPLED_TEXT).all():
        if (
            table in Record.metadata.tables
            and not connection.execute(Record.metadata.tables[table].select().limit(1)).first()
        ):
            connection.exec_driver_sql(f"ALTER TABLE {quote(table)} ALTER {quote(column)} TYPE {column_type}")
    connection.exec_driver_sql(f"ANALYZE {', '.join(map(quote, Record.metadata.tables))}")
