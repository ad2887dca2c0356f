"""The labels of all that each run has been given, with where each first came from. A run never loses one."""

from typing import NamedTuple

from onplan.store.cached_sql import Table, cached
from onplan.store.sql import run_lock


class RunLabel(NamedTuple):
    label: str
    source: str
    """The tool, prompt or resource whose result brought it."""
    at: float
    record: int | None
    """The record of its arrival. What is stored is a reference, which `records.id_of` turns into an id."""


class Labels(Table):
    @cached
    def of_run(self, run: str) -> frozenset[str]:
        return frozenset(label for (label,) in self._sql.rows("SELECT label FROM run_labels WHERE run = ?", run))

    def with_sources(self, run: str) -> list[RunLabel]:
        query = "SELECT label, source, at, record FROM run_labels WHERE run = ? ORDER BY at, label"
        return [RunLabel(*row) for row in self._sql.rows(query, run)]

    def add(self, run: str, label: RunLabel) -> None:
        self._sql.lock(run_lock(run))
        columns = "run, label, source, at, record"
        self._sql.run(f"INSERT INTO run_labels ({columns}) VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING", run, *label)
