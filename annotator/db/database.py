"""Connections, transactions and migrations."""

import fcntl
import os
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, create_engine, event, inspect, make_url, text
from sqlalchemy.exc import ArgumentError
from sqlalchemy.orm import Session

from annotator.errors import UserError
from annotator.settings import ASSETS

_SQLITE_PRAGMAS = ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "journal_size_limit=33554432")
_SQLITE_WAIT_SECONDS = 120


class Database:
    def __init__(self, location: Path | str) -> None:
        self._turn: AbstractContextManager[Any]
        self.is_sqlite = isinstance(location, Path)
        if isinstance(location, Path):
            url = URL.create("sqlite", database=str(location))
            self.engine = create_engine(
                url, connect_args={"timeout": _SQLITE_WAIT_SECONDS}, pool_size=16, max_overflow=-1, hide_parameters=True
            )
            event.listen(self.engine, "connect", _prepare_sqlite)
            event.listen(self.engine, "begin", _begin_sqlite)
            self._reader = self.engine.execution_options(reading=True)
            self._turn = _Turn(location.parent)
        else:
            self.engine = create_engine(
                _postgresql_url(location),
                hide_parameters=True,
                pool_pre_ping=True,
                pool_size=8,
                max_overflow=16,
                connect_args={"connect_timeout": 10},
            )
            event.listen(self.engine, "begin", _begin_postgresql)
            self._reader = self.engine.execution_options(isolation_level="REPEATABLE READ")
            self._turn = nullcontext()
        self._hasty = self.engine.execution_options(hasty=True)

    @contextmanager
    def reading(self) -> Iterator[Session]:
        """Sees one moment's data throughout, and blocks no writer."""
        with Session(self._reader) as session:
            yield session
            if not self.is_sqlite and session.in_transaction():  # At a rollback, psycopg drops its prepared statements.
                session.connection().commit()

    @contextmanager
    def writing(self, durable: bool = True) -> Iterator[Session]:
        """Commits at the end of the block. Keep it short: on SQLite writers take turns.

        What can be worked out again need not be `durable`, and then does not wait for the disk.
        """
        with (
            self._turn,
            Session(self.engine if durable else self._hasty, expire_on_commit=False) as session,
            session.begin(),
        ):
            yield session

    def close(self) -> None:
        self.engine.dispose()

    def scrub(self) -> None:
        """Rewrites the database's files, so that nothing deleted can be read from them."""
        with self._turn, self.engine.execution_options(isolation_level="AUTOCOMMIT", bare=True).connect() as connection:
            for command in ("VACUUM", "PRAGMA wal_checkpoint(TRUNCATE)") if self.is_sqlite else ("VACUUM FULL",):
                connection.exec_driver_sql(command)
            connection.invalidate()

    def migrate(self, lock: AbstractContextManager[Any]) -> None:
        # Migrations are named NNNN_topic.py, so the usual case is settled without importing Alembic.
        known = sorted(path.name[:4] for path in (ASSETS / "migrations/versions").glob("[0-9]*.py"))
        with lock:
            with self._reader.connect() as connection:
                made = inspect(connection).has_table("alembic_version")
                version = connection.scalar(text("SELECT version_num FROM alembic_version")) if made else None
            if version and version not in known:
                raise UserError("This workspace was made by a newer pupil-annotator. Upgrade to open it.")
            if version != known[-1]:
                self.upgrade()

    def upgrade(self, revision: str = "head") -> None:
        from alembic.command import upgrade
        from alembic.config import Config

        with self.engine.begin() as connection:
            config = Config(attributes={"connection": connection})
            config.set_main_option("script_location", str(ASSETS / "migrations").replace("%", "%%"))
            upgrade(config, revision)


class _Turn:
    """Lets writers in one by one, of any process. SQLite's own waiting is by sleeping, and not in turn."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._threads, self._descriptor = str(folder), threading.Lock(), -1

    def __enter__(self) -> None:
        self._threads.acquire()
        try:
            self._descriptor = os.open(self._folder, os.O_RDONLY)
            fcntl.flock(self._descriptor, fcntl.LOCK_EX)
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *_: object) -> None:
        descriptor, self._descriptor = self._descriptor, -1
        if descriptor >= 0:
            os.close(descriptor)
        self._threads.release()


def _postgresql_url(setting: str) -> URL:
    try:
        url = make_url(setting)
        if url.get_backend_name() in ("postgresql", "postgres"):
            return url.set(drivername="postgresql+psycopg")
    except (ArgumentError, ValueError):
        pass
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
    elif not options.get("bare"):
        driver.execute(f"PRAGMA synchronous={'NORMAL' if options.get('hasty') else 'FULL'}")
        # A transaction that reads first and writes later fails at once if another wrote between; this one waits.
        connection.exec_driver_sql("BEGIN IMMEDIATE")


def _begin_postgresql(connection: Connection) -> None:
    if connection.get_execution_options().get("hasty"):
        connection.exec_driver_sql("SET LOCAL synchronous_commit = off")
