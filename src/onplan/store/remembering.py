"""Spares a transaction the look-ups whose answers cannot have changed."""

import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any, TypeVar

from onplan.store.sql import Row, Sql

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)

_ANSWERS_KEPT = 10_000
DERIVED = ""
"""Stands in for a table, for an answer that is worked out from other remembered answers alone."""
_READ_WITH = {"steps": "plans", "plan_texts": "plans"}


@lru_cache(maxsize=512)
def _table_of(statement: str) -> str | None:
    named = re.match(r"(?:INSERT INTO|UPDATE|DELETE FROM) (\w+)", statement)
    return _READ_WITH.get(named[1], named[1]) if named else None


class Remembering:
    """A write to a table forgets what was read from it. Its owner calls `forget` after anyone else's write."""

    def __init__(self, sql: Sql) -> None:
        self.connection = sql
        self._answers: dict[str | None, dict[Hashable, Any]] = {}
        self.before_write: Callable[[], None] | None = None

    def recall(self, table: str, look_up: Callable[[K], T], key: K) -> T:
        """The answer is shared, so it must not be changed. A table's keys must differ between its look-ups."""
        try:
            answer: T = self._answers[table][key]
        except KeyError:
            self.remember(table, key, answer := look_up(key))
        return answer

    def remember(self, table: str, key: Hashable, answer: object) -> None:
        answers = self._answers.setdefault(table, {})
        if len(answers) >= _ANSWERS_KEPT:
            answers.clear()
        answers[key] = answer

    def forget(self) -> None:
        self._answers.clear()

    def run(self, statement: str, *values: object, is_remembered: bool = False) -> None:
        """With `is_remembered`, the caller has seen to it that no answer goes out of date."""
        self._changing("" if is_remembered else statement)
        self.connection.run(statement, *values)

    def run_many(self, statement: str, rows: Iterable[Sequence[object]], *, is_remembered: bool = False) -> None:
        self._changing("" if is_remembered else statement)
        self.connection.run_many(statement, rows)

    def rows(self, query: str, *values: object) -> Iterator[Row]:
        return self.connection.rows(query, *values)

    def row(self, query: str, *values: object) -> Row | None:
        return self.connection.row(query, *values)

    def scan(self, table: str) -> Iterator[Row]:
        return self.connection.scan(table)

    def _changing(self, statement: str) -> None:
        if self.before_write:
            self.before_write()
        if self._answers.pop(_table_of(statement), None) is not None:
            self._answers.pop(DERIVED, None)


class Table:
    def __init__(self, sql: Remembering) -> None:
        self._sql = sql
