"""Hears from PostgreSQL, by LISTEN, that another process has announced a change."""

import secrets
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import psycopg
from psycopg import sql

from onplan.store.tables.changes import CHANNEL

_DEAF_PAUSE_SECONDS = 0.5
_HEARING_PAUSE_SECONDS = 5  # only for a connection that has died unnoticed
_RETRY_SECONDS = 1
_CLOSE_SECONDS = 0.5


class PostgresListener:
    """A thread with a connection of its own, which it makes again whenever it is lost.

    Behind a pooler in transaction mode, LISTEN succeeds and nothing arrives. So the thread first listens for a probe
    that it sends on a second connection. Only once that has arrived does it listen for changes, and lengthen the pause.
    """

    def __init__(self, options: dict[str, Any], on_change: Callable[[], None]) -> None:
        self.pause: float = _DEAF_PAUSE_SECONDS
        self._options = options
        self._on_change = on_change
        self._closed = threading.Event()
        threading.Thread(target=self._listen_until_closed, name="onplan-listen", daemon=True).start()

    def close(self) -> None:
        """The thread closes its connection a moment later."""
        self._closed.set()

    def _listen_until_closed(self) -> None:
        while not self._closed.is_set():
            with suppress(psycopg.Error), self._connect() as connection:
                self._listen(connection)
            self._set_pause(_DEAF_PAUSE_SECONDS)
            self._closed.wait(_RETRY_SECONDS)

    def _listen(self, connection: psycopg.Connection[Any]) -> None:
        [(channel,)] = connection.execute(f"SELECT {CHANNEL}")
        # A pooler's connection goes on listening while it serves other clients, so the probe has a channel of its own.
        probe_channel, probe = f"{channel}_probe", secrets.token_hex(8)
        connection.execute(sql.SQL("LISTEN {}").format(sql.Identifier(probe_channel)))
        with self._connect() as other:
            other.execute("SELECT pg_notify(%s, %s)", (probe_channel, probe))
        while not self._closed.is_set():
            heard = list(connection.notifies(timeout=_CLOSE_SECONDS, stop_after=1))
            if any(each.payload == probe for each in heard):
                connection.execute(sql.SQL("LISTEN {}").format(sql.Identifier(channel)))
                self._set_pause(_HEARING_PAUSE_SECONDS)
            elif any(each.channel == channel for each in heard):
                self._on_change()

    def _set_pause(self, seconds: float) -> None:
        if seconds != self.pause:
            self.pause = seconds
            self._on_change()  # for what was announced while nothing listened

    def _connect(self) -> psycopg.Connection[Any]:
        return psycopg.connect(autocommit=True, prepare_threshold=None, **self._options)
