"""Connections, transactions and migrations."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, create_engine, event, inspect, make_url, text
from sqlalchemy.exc import ArgumentError
from sqlalchemy.orm import Session

from annotator.durable import is_locked, locked
from annotator.errors import UserError
from annotator.settings import ASSETS

_OLDEST_SQLITE = (3, 30)  # So no statement may use RETURNING or DROP COLUMN, which came with 3.35.
_FEWEST_VARIABLES = 32_766  # in a statement. Before 3.32, some builds allow 999.
_SQLITE_PRAGMAS = ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "journal_size_limit=33554432")
_SQLITE = {"pool_size": 16, "max_overflow": -1, "connect_args": {"timeout": 120}}
_POSTGRESQL = {"pool_size": 8, "max_overflow": 16, "pool_pre_ping": True, "connect_args": {"connect_timeout": 10}}


class Database:
    def __init__(self, location: Path | str) -> None:
        """Connect to an SQLite file, or to PostgreSQL by its URL."""
        self.is_sqlite = isinstance(location, Path)
        self._folder = location.parent if isinstance(location, Path) else None
        self._thread_lock = threading.Lock()
        if isinstance(location, Path):
            check_sqlite()
            url = URL.create("sqlite", database=str(location))
            self.engine = create_engine(url, hide_parameters=True, **_SQLITE)
            event.listen(self.engine, "connect", _prepare_sqlite)
            event.listen(self.engine, "begin", _begin_sqlite)
            self._reader = self.engine.execution_options(reading=True)
        else:
            self.engine = create_engine(_postgresql_url(location), hide_parameters=True, **_POSTGRESQL)
            event.listen(self.engine, "connect", _prepare_postgresql)
            event.listen(self.engine, "begin", _begin_postgresql)
            self._reader = self.engine.execution_options(isolation_level="REPEATABLE READ")
        self._unsynced = self.engine.execution_options(unsynced=True)

    @contextmanager
    def reading(self) -> Iterator[Session]:
        """Yield a session that sees one moment's data throughout, and blocks no writer."""
        with Session(self._reader) as session:
            yield session
            if not self.is_sqlite and session.in_transaction():  # At a rollback, psycopg drops its prepared statements.
                session.connection().commit()

    @contextmanager
    def writing(self, durable: bool = True) -> Iterator[Session]:
        """Yield a session that commits at the end of the block. Keep that short: SQLite has one writer at a time.

        What can be worked out again need not be `durable`, and then does not wait for the disk.
        """
        engine = self.engine if durable else self._unsynced
        with self._write_lock(), Session(engine, expire_on_commit=False) as session, session.begin():
            yield session

    def is_locked(self) -> bool:
        """Return whether a writer would have to wait for another just now."""
        return self._folder is not None and is_locked(self._folder)

    def close(self) -> None:
        self.engine.dispose()

    def scrub(self) -> bool:
        """Rewrite the database's files, so that nothing deleted can be read from them.

        Return False if a reader has kept SQLite's log from being emptied.
        """
        engine = self.engine.execution_options(isolation_level="AUTOCOMMIT", no_transaction=True)
        with self._write_lock(), engine.connect() as connection:
            connection.exec_driver_sql("VACUUM" if self.is_sqlite else "VACUUM FULL")
            is_blocked = self.is_sqlite and connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()
            connection.invalidate()
        return not is_blocked

    def migrate(self, lock: AbstractContextManager[Any]) -> None:
        """Upgrade if need be. Migrations are named NNNN_topic.py, so the usual case does without importing Alembic."""
        known = sorted(path.name[:4] for path in (ASSETS / "migrations/versions").glob("[0-9]*.py"))
        with lock:
            with self._reader.connect() as connection:
                exists = inspect(connection).has_table("alembic_version")
                version = connection.scalar(text("SELECT version_num FROM alembic_version")) if exists else None
            if version and version not in known:
                raise UserError("This workspace was made by a newer pupil-annotator. Upgrade to open it.")
            if version != known[-1]:
                self.upgrade()

    def upgrade(self, revision: str = "head") -> None:
        from alembic.command import upgrade
        from alembic.config import Config

        with self.engine.execution_options(migrating=True).begin() as connection:
            config = Config(attributes={"connection": connection})
            config.set_main_option("script_location", str(ASSETS / "migrations").replace("%", "%%"))
            upgrade(config, revision)
        self.engine.dispose()  # SQLite's connection no longer checks foreign keys.

    @contextmanager
    def _write_lock(self) -> Iterator[None]:
        """Admit one writer to SQLite at a time, of any process. Its own waiting is by sleeping, and is not fair."""
        if self._folder:
            with self._thread_lock, locked(self._folder):
                yield
        else:
            yield


def check_sqlite() -> None:
    with closing(sqlite3.connect(":memory:")) as connection:
        variables = connection.getlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER)
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE or variables < _FEWEST_VARIABLES:
        raise UserError(
            f"This Python has SQLite {sqlite3.sqlite_version}, which is too old: 3.32 and later always do. "
            "Install pupil-annotator in a Python from conda-forge or uv, which bring their own, "
            "or use PostgreSQL by setting ANNOTATOR_DATABASE_URL."
        )


def _postgresql_url(setting: str) -> URL:
    with suppress(ArgumentError, ValueError):
        url = make_url(setting)
        if url.get_backend_name() in ("postgresql", "postgres"):
            return url.set(drivername="postgresql+psycopg")
    raise UserError("ANNOTATOR_DATABASE_URL must look like postgresql://USER:PASSWORD@HOST/DATABASE, or be unset.")


def _prepare_sqlite(connection: Any, _: object) -> None:
    connection.isolation_level = None  # Transactions begin in _begin_sqlite.
    for pragma in _SQLITE_PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")


def _begin_sqlite(connection: Connection) -> None:
    options, driver = connection.get_execution_options(), connection.connection.driver_connection
    assert driver
    if options.get("reading"):
        driver.execute("BEGIN")
    elif not options.get("no_transaction"):
        if options.get("migrating"):  # A table is altered by copying it, and dropping the one that others refer to.
            driver.execute("PRAGMA foreign_keys=OFF")
        driver.execute(f"PRAGMA synchronous={'NORMAL' if options.get('unsynced') else 'FULL'}")
        # A transaction that reads first and writes later fails at once if another wrote between; this one waits.
        connection.exec_driver_sql("BEGIN IMMEDIATE")


def _prepare_postgresql(connection: Any, _: object) -> None:
    """Prepare no statements behind a pooler such as PgBouncer, where each transaction may meet another server process.

    A pooler gives itself away by the process id that it makes up.
    """
    (process_id,) = connection.execute("SELECT pg_backend_pid()", prepare=False).fetchone()
    connection.rollback()
    if process_id != connection.info.backend_pid:
        connection.prepare_threshold = None


def _begin_postgresql(connection: Connection) -> None:
    if connection.get_execution_options().get("unsynced"):
        connection.exec_driver_sql("SET LOCAL synchronous_commit = off")
