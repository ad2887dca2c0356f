"""Keyed hashes of the credentials that each run has been given."""

from collections.abc import Iterable
from typing import NamedTuple

from onplan.core.limits import MAX_RUN_CREDENTIALS
from onplan.store.cached_sql import Table, cached
from onplan.store.sql import run_lock

UNKNOWN = -1
"""Stands in place of a hash for all the credentials of one issuer that the run had no room for."""


class Credential(NamedTuple):
    value: int
    width: int
    """How many characters were hashed."""
    issuer: str
    """The server that may be given it back."""
    source: str
    """The tool, prompt or resource whose result held it."""


class Credentials(Table):
    @cached
    def of_run(self, run: str) -> list[Credential]:
        query = "SELECT value, width, issuer, source FROM run_credentials WHERE run = ? ORDER BY at"
        return [Credential(*row) for row in self._sql.rows(query, run)]

    def add(self, run: str, credentials: Iterable[Credential], now: float) -> None:
        known, rows = {(each.value, each.issuer) for each in self.of_run(run)}, []
        for each in credentials:
            is_kept = (each.value, each.issuer) in known or len(known) < MAX_RUN_CREDENTIALS
            row = each if is_kept else each._replace(value=UNKNOWN)
            if (row.value, row.issuer) not in known:
                known.add((row.value, row.issuer))
                rows.append((run, *row, now))
        if rows:
            self._sql.lock(run_lock(run))
            into = "run_credentials (run, value, width, issuer, source, at)"
            self._sql.run_many(f"INSERT INTO {into} VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING", rows)
