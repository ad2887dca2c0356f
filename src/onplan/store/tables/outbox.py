"""Notices that wait to be delivered: a row for each notice and target. A row is deleted once it is dealt with."""

from collections.abc import Collection
from typing import NamedTuple

from onplan.store.cached_sql import Table


class Delivery(NamedTuple):
    target: str
    """A keyed hash of the target's URL."""
    id: str
    name: str
    """What the target was called in the config."""
    hold: str
    made: float
    body: str
    tries: int = 0
    failure: str | None = None
    """Why the last try failed."""


class Choice(NamedTuple):
    """Which rows a sender may claim, by their holds."""

    only: Collection[str] | None = None
    hurried: Collection[str] = ()
    """These need not be due."""


class Backlog(NamedTuple):
    """What waits for one target."""

    target: str
    name: str
    size: int
    oldest: float


_COLUMNS = ", ".join(Delivery._fields)
_OF_THE_SAME_HOLD = "SELECT 1 FROM outbox AS other WHERE other.hold = outbox.hold AND other.target = outbox.target"
_IS_FIRST = f"NOT EXISTS ({_OF_THE_SAME_HOLD} AND other.position < outbox.position)"
_PAUSE = "SELECT coalesce(max(paused_until), 0) FROM outbox WHERE target = ? AND paused_until > 0"


def _among(holds: Collection[str]) -> str:
    return f"hold IN ({', '.join('?' * len(holds))})" if holds else "FALSE"


class Outbox(Table):
    """`due` is the time of a row's next try. While the row has a `claim`, that is when the claim lapses.

    Whoever changes or deletes a target's rows must hold one lock for that target. Adding a row needs none.
    """

    def add(self, delivery: Delivery) -> None:
        """A hold's events are numbered, since the clocks of the replicas that store them may differ."""
        position = "SELECT coalesce(max(position), 0) + 1 FROM outbox WHERE hold = ? AND target = ?"
        statement = f"INSERT INTO outbox ({_COLUMNS}, due, position) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ({position}))"
        self._run(statement, *delivery, delivery.made, delivery.hold, delivery.target)

    def next_try(self, target: str) -> float | None:
        """The time at which `claim` will find a row, if any waits."""
        query = f"SELECT due, ({_PAUSE}) FROM outbox WHERE target = ? AND {_IS_FIRST} ORDER BY due LIMIT 1"
        times = self._sql.row(query, target, target)
        return float(max(times)) if times else None

    def claim(self, target: str, claim: str, now: float, until: float, choice: Choice) -> Delivery | None:
        """Takes the row that is longest due, of those that are their hold's first."""
        only, hurried = choice
        is_chosen = f"(due <= ? OR claim IS NULL AND {_among(hurried)}) AND {'TRUE' if only is None else _among(only)}"
        condition = f"target = ? AND ({_PAUSE}) <= ? AND {is_chosen} AND {_IS_FIRST} ORDER BY due LIMIT 1"
        for delivery in self._where(condition, target, target, now, now, *hurried, *(only or ())):
            statement = "UPDATE outbox SET claim = ?, due = ?, tries = tries + 1 WHERE target = ? AND id = ?"
            self._run(statement, claim, until, target, delivery.id)
            return delivery._replace(tries=delivery.tries + 1)
        return None

    def postpone(self, delivery: Delivery, claim: str, failure: str, due: float, paused_until: float) -> None:
        """Ends a claim, unless another has taken its place. The target gets nothing at all before `paused_until`."""
        self._run(
            "UPDATE outbox SET claim = NULL, failure = ?, due = ?, paused_until = ?"
            " WHERE target = ? AND id = ? AND claim = ?",
            *(failure, due, paused_until, delivery.target, delivery.id, claim),
        )

    def delete(self, delivery: Delivery) -> None:
        self._run("DELETE FROM outbox WHERE target = ? AND id = ?", delivery.target, delivery.id)

    def is_followed(self, delivery: Delivery) -> bool:
        """Whether a later event of its hold waits for the same target."""
        later = f"EXISTS ({_OF_THE_SAME_HOLD} AND other.position > outbox.position)"
        return bool(self._where(f"target = ? AND id = ? AND {later}", delivery.target, delivery.id))

    def oldest(self, target: str, now: float, most: int) -> list[Delivery]:
        """The target's oldest rows, of those that nobody is sending."""
        return self._where("target = ? AND (claim IS NULL OR due <= ?) ORDER BY made LIMIT ?", target, now, most)

    def size(self, target: str) -> int:
        return int((self._sql.row("SELECT count(*) FROM outbox WHERE target = ?", target) or (0,))[0])

    def backlogs(self) -> list[Backlog]:
        query = "SELECT target, max(name), count(*), min(made) FROM outbox GROUP BY target ORDER BY 2"
        return [Backlog(*row) for row in self._sql.rows(query)]

    def last_failure(self, target: str) -> str | None:
        failed = self._where("target = ? AND failure IS NOT NULL ORDER BY made DESC LIMIT 1", target)
        return failed[0].failure if failed else None

    def clear(self) -> None:
        self._run("DELETE FROM outbox")

    def _where(self, condition: str, *values: object) -> list[Delivery]:
        return [Delivery(*row) for row in self._sql.rows(f"SELECT {_COLUMNS} FROM outbox WHERE {condition}", *values)]

    def _run(self, statement: str, *values: object) -> None:
        self._sql.run(statement, *values, keeps_cache=True)
