"""Finds and deletes the rows that no call needs any more.

Each kind has a query that finds a batch, and a method that deletes it. The batch is found before the write begins, so
the write's locks are the same if it is run again. Under those locks, the write checks each row again.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

from onplan.store.cached_sql import Table
from onplan.store.tables.metadata import Metadata
from onplan.store.tables.runs import date_of
from onplan.store.tables.sightings import Mark, Sightings

Rows = Sequence[Sequence[Any]]
Batch = Callable[["Finished"], None]
"""Deletes what was found. Call it within a write."""

# A batch takes a lock for each of its rows, and a call that needs one of them waits for the whole batch.
_LOCKS_AT_A_TIME = 50
_ROWS_AT_A_TIME = 500

_RUN_IS_FINISHED = (
    "runs.active < ? AND NOT EXISTS (SELECT 1 FROM plans WHERE plans.run = runs.id AND plans.expires >= ?)"
    " AND NOT EXISTS (SELECT 1 FROM holds WHERE holds.run = runs.id AND holds.expires >= ?)"
)
_RUN_IS_UNMARKED = (
    "stopped = 0 AND revoked = 0 AND NOT EXISTS (SELECT 1 FROM run_labels WHERE run_labels.run = runs.id)"
    " AND NOT EXISTS (SELECT 1 FROM run_credentials WHERE run_credentials.run = runs.id)"
)
_PLAN_IS_UNUSED = (
    "NOT EXISTS (SELECT 1 FROM runs WHERE runs.id = plans.run AND plans.id IN (runs.current_plan, runs.backing_plan))"
    " AND NOT EXISTS (SELECT 1 FROM holds WHERE holds.run = plans.run AND holds.plan = plans.id)"
)


class Finished(Table):
    """Each public method gives the next batch of its kind, or None. `since` and `before` bound the time of expiry."""

    def keyed_calls(self, before: float) -> Batch | None:
        found = self._find("SELECT key FROM keyed_calls WHERE expires < ?", before)
        return _batch(Finished._delete_keyed_calls, found, before=before)

    def used_tickets(self, before: float) -> Batch | None:
        """`before` must be a stored reading of `Clock`, by which a ticket is refused once its row is gone."""
        found = self._find("SELECT id FROM used_tickets WHERE expires < ?", before)
        return _batch(Finished._delete_used_tickets, found, before=before)

    def hooked_calls(self, before: float) -> Batch | None:
        found = self._find("SELECT id, call, run FROM hooked_calls WHERE at < ?", before)
        return _batch(Finished._delete_hooked_calls, found, before=before)

    def rate_events(self, before: float) -> Batch | None:
        found = self._find("SELECT counter, number FROM rate_events WHERE at < ?", before, most=_ROWS_AT_A_TIME)
        return _batch(Finished._delete_rate_events, _of_few_locks(found), before=before)

    def holds(self, since: float, before: float) -> Batch | None:
        found = self._find("SELECT id, caller FROM holds WHERE expires >= ? AND expires < ?", since, before)
        return _batch(Finished._delete_holds, found, before=before)

    def sightings(self, since: float, before: float) -> Batch | None:
        query = "SELECT run, value FROM sightings WHERE value >= 0 AND at >= ? AND at < ?"
        found = self._find(query, since, before, most=_ROWS_AT_A_TIME)
        return _batch(Finished._delete_sightings, _of_few_locks(found))

    def credentials(self, before: float) -> Batch | None:
        query = "SELECT run, value, issuer FROM run_credentials WHERE at < ?"
        return _batch(Finished._delete_credentials, _of_few_locks(self._find(query, before, most=_ROWS_AT_A_TIME)))

    def runs(self, since: float, before: float, idle_since: float) -> Batch | None:
        found = self._find(f"SELECT id FROM runs WHERE {_RUN_IS_FINISHED}", idle_since, int(before), before)
        return _batch(Finished._finish_runs, found, since=since, before=before, idle_since=idle_since)

    def unused_plans(self, since: float, before: float) -> Batch | None:
        """Leaves out the plans that a run or a hold still names."""
        query = f"SELECT id, run FROM plans WHERE expires >= ? AND expires < ? AND {_PLAN_IS_UNUSED}"
        return _batch(Finished._delete_unused_plans, self._find(query, int(since), int(before)))

    def plans(self, before: float) -> Batch | None:
        return _batch(Finished._delete_plans, self._find("SELECT id, run FROM plans WHERE expires < ?", int(before)))

    def _find(self, query: str, *values: object, most: int = _LOCKS_AT_A_TIME) -> Rows:
        return list(self._sql.rows(f"{query} LIMIT ?", *values, most))

    def _lock(self, kind: str, names: Iterable[str]) -> None:
        for name in sorted(set(names)):
            self._sql.lock(f"{kind}:{name}")

    def _delete_keyed_calls(self, rows: Rows, before: float) -> None:
        self._lock("key", (key for (key,) in rows))
        self._sql.run_many("DELETE FROM keyed_calls WHERE key = ? AND expires < ?", _with(rows, before))

    def _delete_used_tickets(self, rows: Rows, before: float) -> None:
        self._lock("ticket", (ticket for (ticket,) in rows))
        self._sql.run_many("DELETE FROM used_tickets WHERE id = ? AND expires < ?", _with(rows, before))

    def _delete_hooked_calls(self, rows: Rows, before: float) -> None:
        self._lock("hook", (call for _, call, _ in rows))
        self._lock("run", (run for _, _, run in rows))
        old = [(row[0], before) for row in rows]
        # An announced call that never arrived stops its run from vouching. Exposure keeps that up once the row is gone.
        lost = "SELECT run FROM hooked_calls WHERE id = ? AND at < ? AND state = 'announced'"
        self._sql.run_many(f"UPDATE runs SET exposed = 1 WHERE id IN ({lost})", old)
        self._sql.run_many("DELETE FROM hooked_calls WHERE id = ? AND at < ?", old)

    def _delete_rate_events(self, rows: Rows, before: float) -> None:
        self._lock("rate", (counter.removesuffix(":noticed") for counter, _ in rows))
        self._sql.run_many("DELETE FROM rate_events WHERE counter = ? AND number = ? AND at < ?", _with(rows, before))

    def _delete_holds(self, rows: Rows, before: float) -> None:
        self._lock("holds", (quota for _, quota in rows))
        old = [(hold, before) for hold, _ in rows]
        for table in ("standing_offers", "waits"):
            lapsed = "SELECT id FROM holds WHERE id = ? AND expires < ?"
            self._sql.run_many(f"DELETE FROM {table} WHERE hold IN ({lapsed})", old)
        self._sql.run_many("DELETE FROM holds WHERE id = ? AND expires < ?", old)

    def _delete_sightings(self, rows: Rows) -> None:
        runs = sorted({run for run, _ in rows})
        self._lock("run", runs)
        kept = self._among("SELECT id FROM runs WHERE id IN ({})", runs)
        self._sql.run_many("DELETE FROM sightings WHERE run = ? AND value = ?", rows)
        for (run,) in kept:
            Sightings(self._sql).add(run, [Mark.FORGOTTEN], 0)

    def _delete_credentials(self, rows: Rows) -> None:
        self._lock("run", (run for run, _, _ in rows))
        self._sql.run_many("DELETE FROM run_credentials WHERE run = ? AND value = ? AND issuer = ?", rows)

    def _finish_runs(self, rows: Rows, since: float, before: float, idle_since: float) -> None:
        """Takes what a run was granted. Its row goes too if the id alone is enough to bring it back no cleaner."""
        found = [run for (run,) in rows]
        self._lock("run", found)
        query = f"SELECT id, {_RUN_IS_UNMARKED} FROM runs WHERE id IN ({{}}) AND {_RUN_IS_FINISHED}"
        finished = self._among(query, found, idle_since, int(before), before)
        dates = {run: date for run, is_unmarked in finished if is_unmarked and (date := date_of(run)) is not None}
        # An id that a wrong clock has dated ahead would pass for a new run's.
        deleted = [(run,) for run, date in dates.items() if date < before]
        if deleted:
            Metadata(self._sql).note_runs_deleted(max(dates[run] for (run,) in deleted))
        self._sql.run_many("DELETE FROM runs WHERE id = ?", deleted)
        self._sql.run_many("DELETE FROM sightings WHERE run = ?", deleted)
        runs = [(run,) for run, _ in finished]
        self._sql.run_many("DELETE FROM approved_tools WHERE run = ?", runs)
        self._sql.run_many("UPDATE runs SET active = NULL WHERE id = ?", runs)
        for column in ("current_plan", "backing_plan"):
            is_to_go = f"EXISTS (SELECT 1 FROM plans WHERE plans.id = runs.{column} AND plans.expires >= ?)"
            self._sql.run_many(f"UPDATE runs SET {column} = NULL WHERE id = ? AND {is_to_go}", _with(runs, int(since)))

    def _delete_unused_plans(self, rows: Rows) -> None:
        self._lock("run", (run for _, run in rows))
        query = f"SELECT id, run FROM plans WHERE id IN ({{}}) AND {_PLAN_IS_UNUSED}"
        self._delete_plans(self._among(query, [plan for plan, _ in rows]))

    def _delete_plans(self, rows: Rows) -> None:
        self._lock("run", (run for _, run in rows))
        for column in ("current_plan", "backing_plan"):
            self._sql.run_many(f"UPDATE runs SET {column} = NULL WHERE {column} = ? AND id = ?", rows)
        self._sql.run_many("DELETE FROM tasks WHERE plan = ? AND run = ?", rows)
        for table, column in (("plans", "id"), ("plan_texts", "id"), ("steps", "plan"), ("seen", "plan")):
            self._sql.run_many(f"DELETE FROM {table} WHERE {column} = ?", [row[:1] for row in rows])

    def _among(self, query: str, ids: Sequence[str], *values: object) -> Rows:
        return list(self._sql.rows(query.format(", ".join("?" * len(ids))), *ids, *values))


def _batch(delete: Callable[..., None], rows: Rows, **times: float) -> Batch | None:
    return partial(delete, rows=rows, **times) if rows else None


def _of_few_locks(rows: Rows) -> Rows:
    """As many of the rows as a batch may lock, where the first column names the lock."""
    names = list(dict.fromkeys(row[0] for row in rows))[:_LOCKS_AT_A_TIME]
    return [row for row in rows if row[0] in names]


def _with(rows: Rows, value: float) -> Rows:
    return [(*row, value) for row in rows]
