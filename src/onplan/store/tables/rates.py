"""Rate limits, as exact sliding windows. A counter keeps the times of its last N calls; a check reads the oldest."""

from onplan.core.rules.rule import Rate
from onplan.store.cached_sql import Table

_SKEW_SECONDS = 2  # how far the clocks of replicas may differ
_LAST = "SELECT max(number) FROM rate_events WHERE counter = ?"


class Rates(Table):
    def exceeded(self, counter: str, rate: Rate, now: float) -> bool:
        """Whether the window is full. Call it within a write, since it may store that the clock went wrong."""
        return self.full_until(counter, rate, now) > now

    def full_until(self, counter: str, rate: Rate, now: float) -> float:
        """The time at which the window has room again. It is past if the window is not full."""
        self._sql.lock(f"rate:{counter}")
        query = f"SELECT number, at FROM rate_events WHERE counter = ? AND number = ({_LAST}) - ?"
        if (row := self._sql.row(query, counter, counter, rate.calls - 1)) is None:
            return 0
        oldest, last = row[0], row[0] + rate.calls - 1
        at: float = row[1] if row[1] <= now + _SKEW_SECONDS else self._latest_possible(counter, oldest, last, now)
        return at + rate.seconds

    def count(self, counter: str, rate: Rate, now: float) -> None:
        self._sql.lock(f"rate:{counter}")
        statement = f"INSERT INTO rate_events (counter, number, at) VALUES (?, coalesce(({_LAST}), 0) + 1, ?)"
        self._sql.run(statement, counter, counter, now, keeps_cache=True)
        statement = f"DELETE FROM rate_events WHERE counter = ? AND number <= ({_LAST}) - ?"
        self._sql.run(statement, counter, counter, rate.calls, keeps_cache=True)

    def _latest_possible(self, counter: str, number: int, last: int, now: float) -> float:
        """The latest time at which a call dated in the future can have run: that of a later call, or of its discovery.

        The stored time is left as it is, since it may be the present reading that is wrong.
        """
        noticed = f"{counter}:noticed"
        query = "SELECT min(at) FROM rate_events WHERE counter IN (?, ?) AND number >= ?"
        earliest = float((self._sql.row(query, counter, noticed, number) or (now,))[0])
        if earliest <= now + _SKEW_SECONDS:
            return earliest
        self._sql.run("DELETE FROM rate_events WHERE counter = ?", noticed)
        self._sql.run("INSERT INTO rate_events (counter, number, at) VALUES (?, ?, ?)", noticed, last, now)
        return now
