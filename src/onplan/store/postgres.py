"""PostgreSQL, the database that replicas share."""

import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import psycopg
from psycopg.conninfo import conninfo_to_dict

from onplan.core.errors import ConfigError, StoreError
from onplan.store.postgres_connection import Connection
from onplan.store.postgres_listener import PostgresListener
from onplan.store.postgres_writing import WritingConnection
from onplan.store.sql import Sql

T = TypeVar("T")

_DEFAULTS = {"connect_timeout": 2, "application_name": "onplan", "keepalives_idle": 10, "tcp_user_timeout": 10_000}
_STATEMENT_SECONDS = 20
_PEEK_SECONDS = 2
_RETRY_SECONDS = 0.2


class Postgres:
    """The `SharedDatabase`. Each of its failures is raised as a StoreError."""

    is_local = False

    def __init__(self, url: str, pool_size: int = 1) -> None:
        try:
            self.options: dict[str, Any] = _DEFAULTS | conninfo_to_dict(url) | {"client_encoding": "UTF8"}
        except psycopg.Error:  # its message may quote the password
            raise ConfigError("`database_url` cannot be read. Write postgresql://USER:PASSWORD@HOST/NAME.") from None
        self.location = f"{self.options.get('dbname', '')} at {self.options.get('host', 'the local socket')}"
        self.pool_size = pool_size
        self._peek_lock = threading.Lock()
        self._peek_connection: Connection | None = None
        self._outage: StoreError | None = None
        self._closed = threading.Event()
        self._reconnecting = threading.Thread(target=self._reconnect_after_outages, name="onplan-postgres", daemon=True)
        self._reconnecting.start()

    def listen(self, on_change: Callable[[], None]) -> PostgresListener:
        return PostgresListener(self.options, on_change)

    def connect(self) -> Connection:
        return Connection(self.options, self.location, _STATEMENT_SECONDS)

    def connect_to_write(self) -> WritingConnection:
        return WritingConnection(self.options, self.location, _STATEMENT_SECONDS)

    def peek(self, work: Callable[[Sql], T]) -> T:
        """Fails at once during an outage, so that its callers do not each wait for a time-out in turn."""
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
                self._peek_connection = Connection(self.options, self.location, _PEEK_SECONDS)
                return work(self._peek_connection)
            except StoreError as error:
                if self._peek_connection is None or self._peek_connection.is_broken:
                    self._outage = error
                raise

    def close(self) -> None:
        self._closed.set()
        self._reconnecting.join(_PEEK_SECONDS)
        with self._peek_lock:
            if self._peek_connection:
                self._peek_connection.close()

    def _reconnect_after_outages(self) -> None:
        while not self._closed.wait(_RETRY_SECONDS):
            if self._outage:
                with suppress(Exception):  # if this thread ended, the outage would never end
                    self._peek_connection, self._outage = Connection(self.options, self.location, _PEEK_SECONDS), None
