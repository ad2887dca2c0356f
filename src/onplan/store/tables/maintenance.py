"""Work that spans the tables: copying them all, and revoking all that was granted."""

import re
from collections.abc import Callable
from itertools import islice

from onplan.store.cached_sql import Table
from onplan.store.migrations import MIGRATIONS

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

    def revoke_all(self) -> None:
        self._sql.run("UPDATE plans SET revoked = 1")
        self._sql.run("UPDATE runs SET exposed = 1, revoked = 1")
        self._sql.run("DELETE FROM approved_tools")
