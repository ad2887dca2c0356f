"""What may happen only once: the use of a ticket, and a call that has an idempotency key."""

import msgspec

from onplan.store.remembering import Table


class KeyedCall(msgspec.Struct, frozen=True):
    call: str
    """The digest of the tool and its arguments."""
    deadline: float
    """With no reply by then, its process has died."""
    reply: bytes | None


class Once(Table):
    def claim_ticket(self, ticket: str, expires: float, now: float) -> bool:
        self._sql.run("DELETE FROM used_tickets WHERE expires < ?", now)
        if self.is_claimed(ticket):
            return False
        self._sql.run("INSERT INTO used_tickets (id, expires) VALUES (?, ?)", ticket, expires)
        return True

    def is_claimed(self, ticket: str) -> bool:
        return self._sql.row("SELECT 1 FROM used_tickets WHERE id = ?", ticket) is not None

    def keyed_call(self, key: str, now: float) -> KeyedCall | None:
        row = self._sql.row("SELECT call, deadline, reply FROM keyed_calls WHERE key = ? AND expires >= ?", key, now)
        return KeyedCall(*row) if row else None

    def begin_call(self, key: str, call: str, deadline: float, expires: float, now: float) -> None:
        self._sql.run("DELETE FROM keyed_calls WHERE expires < ?", now)
        statement = "INSERT INTO keyed_calls (key, call, deadline, expires) VALUES (?, ?, ?, ?)"
        self._sql.run(statement, key, call, deadline, expires)

    def end_call(self, key: str, reply: bytes) -> None:
        self._sql.run("UPDATE keyed_calls SET reply = ? WHERE key = ?", reply, key)

    def forget_call(self, key: str) -> None:
        self._sql.run("DELETE FROM keyed_calls WHERE key = ?", key)
