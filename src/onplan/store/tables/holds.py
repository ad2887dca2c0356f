"""Holds. A hold expires without a write, so most queries take the present time and work that out."""

import math
from typing import Literal

import msgspec

from onplan.core.holds import Hold
from onplan.core.jsonvalue import dumps
from onplan.core.limits import MAX_CLOCK_SKEW_SECONDS
from onplan.core.structs import replace
from onplan.store.cached_sql import CachedSql, Table, cached
from onplan.store.tables.changes import ANY_HOLD, Changes, of_hold

_UNEXPIRED = f"? BETWEEN opened - {MAX_CLOCK_SKEW_SECONDS} AND expires"
_UNFINISHED = "state IN ('pending', 'approved', 'denied')"


class _WithUnreadArguments(Hold, frozen=True, kw_only=True):
    """A hold whose arguments stay JSON text. They can be large, and a decision never looks at them."""

    args: msgspec.Raw  # type: ignore[assignment]


_decode = msgspec.json.Decoder(Hold).decode


def _summary(hold: Hold) -> str | None:
    """A pending hold without its arguments, message and concerns, so that listing all that wait costs little."""
    return dumps(replace(hold, args={}, message="", concerns=())) if hold.state == "pending" else None


class Holds(Table):
    def __init__(self, sql: CachedSql, changes: Changes) -> None:
        super().__init__(sql)
        self._changes = changes

    def lock(self, quota: str) -> None:
        """One lock covers all of an owner's holds, since they share a cap and any of its runs may use them."""
        self._sql.lock(f"holds:{quota}")

    def save(self, hold: Hold) -> None:
        self._changes.announce(ANY_HOLD)
        if hold.state != "pending":
            self._changes.announce(of_hold(hold.id))
        self.lock(hold.quota)
        self._sql.run(
            "INSERT INTO holds (id, call, caller, state, opened, expires, tenant, run, plan, summary, body)"
            " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE SET state = excluded.state,"
            " call = excluded.call, expires = excluded.expires, run = excluded.run, plan = excluded.plan,"
            " summary = excluded.summary, body = excluded.body",
            *(hold.id, hold.key, hold.quota, hold.state, hold.opened, hold.expires, hold.tenant),
            *(hold.run, hold.plan, _summary(hold), dumps(hold)),
        )

    def fill_columns(self) -> None:
        """A part of the migration to format 2: copies each hold's run, plan and summary out of its body."""
        for (hold_id,) in list(self._sql.rows("SELECT id FROM holds")):
            [hold] = self._stored("id = ?", hold_id, kind=_WithUnreadArguments)
            columns = hold.run, hold.plan, _summary(hold)
            self._sql.run("UPDATE holds SET run = ?, plan = ?, summary = ? WHERE id = ?", *columns, hold_id)

    def without_args(self, hold_id: str, now: float) -> Hold | None:
        return next(iter(self._where(now, "id = ?", hold_id, kind=_WithUnreadArguments)), None)

    def latest_of_run(self, run: str, most: int, now: float) -> list[Hold]:
        """The run's last holds in any state, oldest first."""
        return self._where(now, "id IN (SELECT id FROM holds WHERE run = ? ORDER BY opened DESC LIMIT ?)", run, most)

    def get(self, hold_id: str, now: float) -> Hold | None:
        return next(iter(self._where(now, "id = ?", hold_id)), None)

    def live(self, key: str, destination: str | None, now: float) -> Hold | None:
        """The unexpired hold for the same call, if it is pending, approved or denied. Its arguments are not read."""
        # The time is rounded for the query, so that it can be made a moment ahead.
        holds = self._stored(
            f"call = ? AND {_UNFINISHED} AND expires >= ?", key, now // 60 * 60, kind=_WithUnreadArguments
        )
        unexpired = (hold.at(now) for hold in holds if hold.opened - MAX_CLOCK_SKEW_SECONDS <= now <= hold.expires)
        return next((hold for hold in unexpired if hold.destination in (None, destination)), None)

    def of_run(self, quota: str, run: str, state: Literal["pending", "approved"], now: float) -> list[Hold]:
        """The run's holds in that state. Their arguments are not read."""
        condition = f"caller = ? AND run = ? AND state = '{state}' AND {_UNEXPIRED}"
        return self._where(now, condition, quota, run, now, kind=_WithUnreadArguments)

    def asked_in(self, run: str) -> list[Hold]:
        """The holds that the run's host has asked its user about, with no outcome so far."""
        return self._stored("run = ? AND state = 'asked'", run)

    def pending_size(self, quota: str, now: float) -> int:
        query = f"SELECT sum(length(body)) FROM holds WHERE caller = ? AND state = 'pending' AND {_UNEXPIRED}"
        return int((self._sql.row(query, quota, now) or (0,))[0] or 0)

    def plans_awaiting_approval(self, quota: str, run: str, now: float) -> list[str]:
        """The plans that a person could approve through one of the run's pending holds."""
        if now >= self.last_expiry():
            return []
        query = f"SELECT DISTINCT plan FROM holds WHERE caller = ? AND run = ? AND state = 'pending' AND {_UNEXPIRED}"
        return [plan for (plan,) in self._sql.rows(query, quota, run, now) if plan]

    @cached
    def last_expiry(self) -> float:
        """The time at which the last live hold expires. After it, a call need not look for holds."""
        query = "SELECT max(expires) FROM holds WHERE state IN ('pending', 'approved', 'denied')"
        return float((self._sql.row(query) or (0,))[0] or 0)

    def count_pending(self, quota: str, now: float) -> int:
        self.lock(quota)
        query = f"SELECT count(*) FROM holds WHERE caller = ? AND state = 'pending' AND {_UNEXPIRED}"
        return int((self._sql.row(query, quota, now) or (0,))[0])

    def pending(self, now: float) -> list[Hold]:
        return self._where(now, f"state = 'pending' AND {_UNEXPIRED}", now)

    def lapsed_unanswered(self, since: float, now: float, most: int) -> list[Hold]:
        """Holds that are stored as pending though their time ran out since then. Their arguments are not read."""
        # The first term lets SQLite use the index `live_holds_by_age`.
        lapsed = "state IN ('pending', 'approved', 'denied') AND state = 'pending' AND expires BETWEEN ? AND ?"
        condition = f"id IN (SELECT id FROM holds WHERE {lapsed} ORDER BY expires LIMIT ?)"
        return self._stored(condition, since, now, most, kind=_WithUnreadArguments)

    def next_lapse(self, since: float) -> float:
        """The first time after `since` at which a hold that is stored as pending runs out. It may be past."""
        pending = "state IN ('pending', 'approved', 'denied') AND state = 'pending'"
        row = self._sql.row(f"SELECT min(expires) FROM holds WHERE {pending} AND expires >= ?", since)
        return float(row[0]) if row and row[0] else math.inf

    def any_unanswered(self, since: float, now: float) -> bool:
        """Whether a hold that waited for a person has ended with no answer since then."""
        ended = self._stored(
            "state IN ('pending', 'expired') AND expires BETWEEN ? AND ?", since, now, kind=_WithUnreadArguments
        )
        return any(not (hold.asked or hold.approvers or hold.denied_by) for hold in ended)

    def unfinished(self) -> list[Hold]:
        """The holds stored as pending, approved or denied, whether or not they have expired."""
        return self._stored(_UNFINISHED)

    def as_stored(self, hold_id: str) -> Hold | None:
        return next(iter(self._stored("id = ?", hold_id)), None)

    def queue(self, now: float, tenant: str | None) -> list[str]:
        """The ids of the pending holds, oldest first, without reading their arguments. None means all tenants."""
        rows = self._sql.rows(f"SELECT opened, id, tenant FROM holds WHERE state = 'pending' AND {_UNEXPIRED}", now)
        return [hold_id for _, hold_id, whose in sorted(rows) if tenant in (None, whose)]

    def summaries(self, now: float, tenant: str | None) -> list[Hold]:
        """The pending holds, oldest first, as `_summary` leaves them: never save one. None means all tenants."""
        query = f"SELECT summary FROM holds WHERE state = 'pending' AND {_UNEXPIRED}"
        rows = self._sql.rows(query, now) if tenant is None else self._sql.rows(f"{query} AND tenant = ?", now, tenant)
        return sorted((_decode(summary) for (summary,) in rows), key=lambda hold: (hold.opened, hold.id))

    def all(self, now: float) -> list[Hold]:
        return self._where(now, "1 = 1")

    def _where(self, now: float, condition: str, *values: object, kind: type[Hold] = Hold) -> list[Hold]:
        return [hold.at(now) for hold in self._stored(condition, *values, kind=kind)]

    def _stored(self, condition: str, *values: object, kind: type[Hold] = Hold) -> list[Hold]:
        rows = self._sql.rows(f"SELECT body FROM holds WHERE {condition} ORDER BY opened", *values)
        return [msgspec.json.decode(body, type=kind) for (body,) in rows]
