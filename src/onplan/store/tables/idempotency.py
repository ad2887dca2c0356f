"""Calls that carry an idempotency key, with their replies, so that a repeat is answered without running again."""

import msgspec

from onplan.store.cached_sql import CachedSql, Table
from onplan.store.tables.changes import Changes, of_reply
from onplan.store.tables.clock import Clock


class KeyedCall(msgspec.Struct, frozen=True):
    call: str
    """The digest of the tool and its arguments."""
    deadline: float
    """If there is no reply by this time, the process that ran the call has died."""
    reply: bytes | None


class Idempotency(Table):
    """A key is kept until `Clock` confirms that it has expired."""

    def __init__(self, sql: CachedSql, changes: Changes) -> None:
        super().__init__(sql)
        self._changes = changes

    def read_ahead(self, key: str) -> None:
        self.keyed_call(key, 0)
        Clock(self._sql).stored()

    def keyed_call(self, key: str, now: float) -> KeyedCall | None:
        self._sql.lock(f"key:{key}")
        row = self._sql.row("SELECT expires, call, deadline, reply FROM keyed_calls WHERE key = ?", key)
        if row is None or (row[0] < now and row[0] < Clock(self._sql).confirmed(now)):
            return None
        return KeyedCall(*row[1:])

    def begin_call(self, key: str, call: str, deadline: float, expires: float) -> None:
        """Call it once `keyed_call` has found none. It takes the place of an expired call with that key."""
        self._sql.run("DELETE FROM keyed_calls WHERE key = ?", key, keeps_cache=True)
        statement = "INSERT INTO keyed_calls (key, call, deadline, expires) VALUES (?, ?, ?, ?)"
        self._sql.run(statement, key, call, deadline, expires, keeps_cache=True)

    def await_reply(self, key: str) -> None:
        """Has the call's end announced."""
        self._sql.run("UPDATE keyed_calls SET awaited = 1 WHERE key = ? AND reply IS NULL", key, keeps_cache=True)

    def end_call(self, key: str, reply: bytes) -> None:
        self._sql.run("UPDATE keyed_calls SET reply = ? WHERE key = ?", reply, key, keeps_cache=True)
        self._changes.announce_reply(key)

    def forget_call(self, key: str) -> None:
        self._changes.announce(of_reply(key))
        self._sql.run("DELETE FROM keyed_calls WHERE key = ?", key)
