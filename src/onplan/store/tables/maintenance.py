"""Work that spans the tables: copying them all, deleting what has expired, and revoking all that was granted."""

import re
from collections.abc import Callable
from itertools import islice

from onplan.store.cached_sql import Table
from onplan.store.migrations import MIGRATIONS
from onplan.store.tables.credentials import Credentials
from onplan.store.tables.sightings import Sightings

_TABLES = [name for statements in MIGRATIONS for each in statements for name in re.findall(r"CREATE TABLE (\w+)", each)]
_ROWS_AT_A_TIME = 500


class Maintenance(Table):
    def lock_all(self) -> None:
        """For work on every run, at a time when no call runs."""
        self._sql.lock_tables(_TABLES)

    def copy_from(self, source: "Maintenance", reached: Callable[[int], None]) -> None:
        """Replaces every row with those of `source`. `reached` is told how many audit records are copied."""
        for table in _TABLES:
            self._sql.run(f"DELETE FROM {table}")
            rows, copied = source._sql.scan(table), 0
            while batch := list(islice(rows, _ROWS_AT_A_TIME)):
                self._sql.run_many(f"INSERT INTO {table} VALUES ({', '.join('?' * len(batch[0]))})", batch)
                copied += len(batch)
                if table == "audit":
                    reached(copied)

    def delete_some_expired(self, before: float) -> bool:
        """Deletes some plans, holds and hashes. False if none was left. Runs stay, with their exposure and labels."""
        holds = list(self._sql.rows("SELECT id FROM holds WHERE expires < ? LIMIT ?", before, _ROWS_AT_A_TIME))
        self._sql.run_many("DELETE FROM holds WHERE id = ?", holds)
        for table in ("standing_offers", "waits"):
            self._sql.run_many(f"DELETE FROM {table} WHERE hold = ?", holds)
        query = "SELECT id, run FROM plans WHERE expires < ? ORDER BY expires LIMIT ?"
        plans = list(self._sql.rows(query, int(before), _ROWS_AT_A_TIME))
        for column in ("current_plan", "backing_plan"):
            self._sql.run_many(f"UPDATE runs SET {column} = NULL WHERE {column} = ? AND id = ?", plans)
        self._sql.run_many("DELETE FROM tasks WHERE plan = ? AND run = ?", plans)
        for table, column in (("plans", "id"), ("plan_texts", "id"), ("steps", "plan"), ("seen", "plan")):
            self._sql.run_many(f"DELETE FROM {table} WHERE {column} = ?", [plan[:1] for plan in plans])
        hashes = [table(self._sql).delete_some(before) for table in (Sightings, Credentials)]
        return any(hashes) or bool(holds or plans)

    def revoke_all(self) -> None:
        self._sql.run("UPDATE plans SET revoked = 1")
        self._sql.run("UPDATE runs SET exposed = 1, revoked = 1")
        self._sql.run("DELETE FROM approved_tools")
