"""A transaction's cache of query results. On the connection that writes, it saves a fifth of a call's time."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import wraps
from typing import Any, TypeVar, TypeVarTuple

from onplan.store.sql import Sql

T = TypeVar("T")
AnyTable = TypeVar("AnyTable", bound="Table")
Key = TypeVarTuple("Key")

_ANSWERS_KEPT = 10_000


class CachedSql:
    """A connection, with the answers of the `cached` queries that were run on it.

    Every write empties the whole cache, unless its caller says that no cached answer depends on it. So no statement
    is parsed, and a forgotten flag costs speed but never gives a stale answer. `Writer` also empties the cache after
    another connection's write, and after rolling back a write of its own.
    """

    def __init__(self, sql: Sql) -> None:
        self.connection = sql
        self.row, self.rows, self.scan, self.lock = sql.row, sql.rows, sql.scan, sql.lock
        self.lock_tables = sql.lock_tables
        self.before_next_write: str | None = None
        """A statement to run once, ahead of the next one that writes."""
        self.writes = 0
        """Counts the statements that wrote, so that a rollback can tell whether it undid any."""
        self.answers: dict[Hashable, dict[Hashable, Any]] = {}

    def remember(self, query: Hashable, arguments: tuple[object, ...], answer: object) -> None:
        answers = self.answers.setdefault(query, {})
        if len(answers) >= _ANSWERS_KEPT:
            answers.clear()
        answers[arguments] = answer

    def clear_cache(self) -> None:
        self.answers.clear()

    def run(self, statement: str, *values: object, keeps_cache: bool = False) -> None:
        """With `keeps_cache`, the caller promises that the statement makes no cached answer stale."""
        self._prepare_write(keeps_cache)
        self.connection.run(statement, *values)

    def run_many(self, statement: str, rows: Iterable[Sequence[object]], *, keeps_cache: bool = False) -> None:
        self._prepare_write(keeps_cache)
        self.connection.run_many(statement, rows)

    def _prepare_write(self, keeps_cache: bool) -> None:
        if self.before_next_write:
            self.connection.run(self.before_next_write)
            self.before_next_write = None
        self.writes += 1
        if not keeps_cache:
            self.clear_cache()


class Table:
    def __init__(self, sql: CachedSql) -> None:
        self._sql = sql


def cached(query: Callable[[AnyTable, *Key], T]) -> Callable[[AnyTable, *Key], T]:
    """Caches a table's method by its arguments. Callers share the answer, so they must not change it."""

    @wraps(query)
    def ask(table: AnyTable, *arguments: *Key) -> T:
        try:
            answer: T = table._sql.answers[ask][arguments]
        except KeyError:
            table._sql.remember(ask, arguments, answer := query(table, *arguments))
        return answer

    return ask
