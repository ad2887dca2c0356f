"""PostgreSQL. One advisory lock orders the writers of all replicas, which their shared audit log needs anyway."""

import os
import re
import socket
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, Final, TypeVar

import psycopg
from psycopg.conninfo import conninfo_to_dict

from onplan.core.errors import ConfigError, StoreError
from onplan.store.postgres_listener import PostgresListener
from onplan.store.sql import Row, Sql

T = TypeVar("T")

_DEFAULTS = {"connect_timeout": 2, "application_name": "onplan", "keepalives_idle": 10, "tcp_user_timeout": 10_000}
_SETTINGS = """
SET client_encoding = 'UTF8';
SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'
"""
# The time-out frees the lock of a replica that has frozen. Each schema is an installation, with its own lock.
_BEGIN_WRITING = """
BEGIN ISOLATION LEVEL READ COMMITTED;
SET LOCAL idle_in_transaction_session_timeout = '15s';
SELECT pg_advisory_xact_lock(hashtext('onplan'), hashtext(coalesce(current_schema(), '')))
"""
_STATEMENT_SECONDS = 20
_PEEK_SECONDS = 2
_RETRY_SECONDS = 0.2
_TYPES = {"INTEGER": "BIGINT", "REAL": "DOUBLE PRECISION", "BLOB": "BYTEA", "TEXT": 'TEXT COLLATE "C"'}

_open: "weakref.WeakSet[_Connection]" = weakref.WeakSet()


def _detach_in_child() -> None:
    for connection in _open:
        connection.detach()
    _open.clear()


os.register_at_fork(after_in_child=_detach_in_child)


@lru_cache(maxsize=512)
def _translated(statement: str) -> bytes:
    return statement.replace("?", "%s").replace("CAST(body AS BLOB)", "convert_to(body, 'UTF8')").encode()


def _storable(values: Sequence[object]) -> list[object]:
    """PostgreSQL's text cannot hold a NUL. No name or JSON has one, so only a goal or a futile look-up is changed."""
    return [value.replace("\0", "\ufffd") if isinstance(value, str) else value for value in values]


class _Connection:
    """A connection that reconnects between transactions, never within one. Each statement has `timeout` seconds."""

    dialect: Final = "postgres"

    def __init__(self, database: "Postgres", timeout: float) -> None:
        self._database = database
        self._timeout = timeout
        self._close_lock = threading.Lock()
        self.deadline: float | None = None
        self._connect()

    @property
    def is_broken(self) -> bool:
        return self._db.closed

    def begin_writing(self) -> None:
        self._begin(_BEGIN_WRITING)

    def commit(self) -> None:
        # PostgreSQL answers the COMMIT of a failed transaction with a ROLLBACK, and no error.
        if self._execute("COMMIT", ()).statusmessage != "COMMIT":
            raise self._database.failure(psycopg.Error("the transaction was rolled back"))

    def roll_back(self) -> None:
        try:
            self.run("ROLLBACK")
        except StoreError:
            self.close()  # whatever state it is left in, the next transaction gets a new one

    @contextmanager
    def reading(self) -> Iterator[None]:
        try:
            self._begin("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
            yield
        finally:
            self.roll_back()

    def changed_by_others(self) -> bool:
        return True

    def format_version(self) -> int:
        # Not to_regclass: a session may have cached that the table is missing.
        if self.row("SELECT 1 FROM pg_tables WHERE schemaname = current_schema() AND tablename = 'onplan_format'"):
            return int((self.row("SELECT max(version) FROM onplan_format") or (0,))[0])
        return 0

    def migrate(self, statements: Sequence[str], version: int) -> None:
        for statement in ("CREATE TABLE IF NOT EXISTS onplan_format (version INTEGER PRIMARY KEY)", *statements):
            plain = re.sub(r"\s*STRICT(?:, WITHOUT ROWID)?$", "", statement)
            self.run(re.sub(r"\b(?:INTEGER|REAL|BLOB|TEXT)\b", lambda kind: _TYPES[kind[0]], plain))
        self.run("INSERT INTO onplan_format (version) VALUES (?)", version)

    def run(self, statement: str, *values: object) -> None:
        self._execute(statement, values)

    def run_many(self, statement: str, rows: Iterable[Sequence[object]]) -> None:
        if batch := list(map(_storable, rows)):
            with self._watched():
                self._cursor.executemany(_translated(statement), batch)

    def rows(self, query: str, *values: object) -> Iterator[Row]:
        return iter(self._execute(query, values).fetchall())

    def row(self, query: str, *values: object) -> Row | None:
        return self._execute(query, values).fetchone()

    def scan(self, table: str) -> Iterator[Row]:
        self.run(f"DECLARE scan_{table} CURSOR FOR SELECT * FROM {table}")
        while batch := list(self.rows(f"FETCH 500 FROM scan_{table}")):
            yield from batch

    def lock(self, name: str) -> None:
        """The one advisory lock covers everything."""

    def close(self) -> None:
        with self._close_lock:
            self._db.close()

    def interrupt(self) -> None:
        """Shuts the socket down, from another thread. That is the only way to stop waiting for a server that hangs."""
        with self._close_lock, suppress(OSError, psycopg.Error), socket.socket(fileno=os.dup(self._db.fileno())) as own:
            own.shutdown(socket.SHUT_RDWR)

    def detach(self) -> None:
        """Drops a forked child's copy of the socket, which would keep the session's lock held if the parent died."""
        with suppress(OSError, psycopg.Error), Path(os.devnull).open("rb") as nothing:
            os.dup2(nothing.fileno(), self._db.fileno(), inheritable=False)

    def _connect(self) -> None:
        try:
            self._db = psycopg.connect(autocommit=True, **self._database.options)
        except psycopg.Error as error:
            raise self._database.failure(error) from None
        self._cursor = self._db.cursor()
        self._database.watch(self)
        _open.add(self)
        self.run(_SETTINGS)

    def _begin(self, statements: str) -> None:
        try:
            self.run(statements)
        except StoreError:
            if not self.is_broken:
                raise
            self._connect()
            self.run(statements)

    def _execute(self, statement: str, values: Sequence[object]) -> psycopg.Cursor[Any]:
        with self._watched():
            return self._cursor.execute(_translated(statement), _storable(values) or None, prepare=bool(values))

    @contextmanager
    def _watched(self) -> Iterator[None]:
        self.deadline = time.monotonic() + self._timeout
        try:
            yield
        except psycopg.Error as error:
            if isinstance(error, psycopg.errors.ReadOnlySqlTransaction):
                self.close()  # after a fail-over, only a new connection finds the primary
            raise self._database.failure(error) from None
        finally:
            self.deadline = None


class Postgres:
    """The `Database` for replicas. Each of its failures is raised as a StoreError."""

    is_local = False

    def __init__(self, url: str) -> None:
        try:
            self.options: dict[str, Any] = _DEFAULTS | conninfo_to_dict(url)
        except psycopg.Error:  # its message may quote the password
            raise ConfigError("`database_url` cannot be read. Write postgresql://USER:PASSWORD@HOST/NAME.") from None
        self.location = f"{self.options.get('dbname', '')} at {self.options.get('host', 'the local socket')}"
        self._peek_lock = threading.Lock()
        self._peek_connection: _Connection | None = None
        self._outage: StoreError | None = None
        self._closed = threading.Event()
        self._connections_lock = threading.Lock()
        self._connections: weakref.WeakSet[_Connection] = weakref.WeakSet()
        self._threads = [
            threading.Thread(target=job, name="onplan-postgres", daemon=True)
            for job in (self._interrupt_late_connections, self._reconnect_after_outages)
        ]
        for thread in self._threads:
            thread.start()

    def listen(self, on_change: Callable[[], None]) -> PostgresListener:
        return PostgresListener(self.options, on_change)

    def connect(self) -> _Connection:
        return _Connection(self, _STATEMENT_SECONDS)

    def peek(self, work: Callable[[Sql], T]) -> T:
        """Fails at once during an outage, so that an event loop does not wait for a time-out again and again."""
        with self._peek_lock:
            if self._outage:
                raise StoreError(str(self._outage))
            if self._peek_connection and not self._peek_connection.is_broken:
                try:
                    return work(self._peek_connection)
                except StoreError:
                    if not self._peek_connection.is_broken:
                        raise
            try:
                self._peek_connection = _Connection(self, _PEEK_SECONDS)
                return work(self._peek_connection)
            except StoreError as error:
                if self._peek_connection is None or self._peek_connection.is_broken:
                    self._outage = error
                raise

    def close(self) -> None:
        self._closed.set()
        for thread in self._threads:
            thread.join(_PEEK_SECONDS)
        with self._peek_lock:
            if self._peek_connection:
                self._peek_connection.close()

    def watch(self, connection: _Connection) -> None:
        with self._connections_lock:
            self._connections.add(connection)

    def failure(self, error: psycopg.Error) -> StoreError:
        cause = error.diag.message_primary or str(error).partition("\n")[0]
        return StoreError(
            f"The database {self.location} failed: {cause.rstrip('.')}. No call runs without its record. "
            "Check that PostgreSQL is up and has room; onplan goes on by itself once it is."
        )

    def _interrupt_late_connections(self) -> None:
        while not self._closed.wait(0.5):
            with self._connections_lock:
                connections = list(self._connections)
            for connection in connections:
                if (deadline := connection.deadline) and time.monotonic() > deadline:
                    connection.interrupt()

    def _reconnect_after_outages(self) -> None:
        while not self._closed.wait(_RETRY_SECONDS):
            if self._outage:
                with suppress(Exception):  # if this thread ended, the outage would never end
                    self._peek_connection, self._outage = _Connection(self, _PEEK_SECONDS), None
