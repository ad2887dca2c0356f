"""The ids of single-use tokens that have been used: the tickets of calls, and the console's sign-in links."""

from onplan.store.cached_sql import Table
from onplan.store.tables.clock import Clock
from onplan.store.tables.metadata import Metadata


class UsedTickets(Table):
    """An id is kept until `Clock` confirms that it has expired."""

    def claim(self, ticket: str, expires: float, now: float) -> bool:
        """False if the ticket was claimed before, or expired so long ago that its claim may have been deleted."""
        self._sql.lock(f"ticket:{ticket}")
        readings = Clock(self._sql).stored().after(now)
        if self.is_claimed(ticket) or expires < min(now, readings.highest):
            return False
        self._sql.run("INSERT INTO used_tickets (id, expires) VALUES (?, ?)", ticket, expires)
        return True

    def read_ahead(self, ticket: str) -> None:
        self._sql.lock(f"ticket:{ticket}")
        Clock(self._sql).stored()
        self.is_claimed(ticket)

    def is_claimed(self, ticket: str) -> bool:
        Metadata(self._sql).require_confirmed()  # a backup lacks the later claims
        return self._sql.row("SELECT 1 FROM used_tickets WHERE id = ?", ticket) is not None
