"""What the store needs from a database. The tables use only the SQL that SQLite and PostgreSQL have in common."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, Literal, Protocol, TypeVar

T = TypeVar("T")
Row = tuple[Any, ...]
Statement = tuple[str, tuple[object, ...]]

CLOSED = "The client is closed. Make a new one."
INSTALLATION_LOCK = "installation"
"""Held by every write that names no run, such as a person's answer or a change of keys. No call takes it."""


def run_lock(run: str) -> str:
    return f"run:{run}"


class LockNeeded(Exception):
    """Ends work that has asked for a lock which it did not hold from its start. The store runs it again."""


class Sql(Protocol):
    """Statements inside one transaction. Failures are raised as StoreError."""

    @property
    def dialect(self) -> Literal["sqlite", "postgres"]:
        """For the few statements that the two cannot share."""

    def run(self, statement: str, *values: object) -> None: ...

    def run_many(self, statement: str, rows: Iterable[Sequence[object]]) -> None: ...

    def rows(self, query: str, *values: object) -> Iterator[Row]: ...

    def row(self, query: str, *values: object) -> Row | None: ...

    def scan(self, table: str) -> Iterator[Row]:
        """Every row of a table, without loading them all into memory."""

    def lock(self, name: str) -> None:
        """Has the whole of this write run under that lock, its earlier reads included. It does nothing in a read.

        If the lock was not held from the start, the work is undone and run again, so `name` must be the same then.
        """

    def lock_tables(self, tables: Sequence[str]) -> None:
        """Given all the tables, keeps everyone else out for the rest of this write. It then needs no other lock."""


class ReadingConnection(Sql, Protocol):
    def reading(self) -> AbstractContextManager[None]:
        """A transaction that sees one snapshot."""

    def format_version(self) -> int: ...

    def close(self) -> None: ...


class WritingConnection(ReadingConnection, Protocol):
    def commit(self) -> None: ...

    def roll_back(self) -> None:
        """Never raises."""

    def migrate(self, statements: Sequence[str], version: int) -> None:
        """Runs statements that are written for SQLite, and stores the version that they lead to."""


class SoleConnection(WritingConnection, Protocol):
    """For a database that takes one writer at a time."""

    def begin_writing(self) -> None:
        """Begins a transaction, and takes the lock that keeps every other writer out until it ends."""

    def changed_by_others(self) -> bool:
        """Whether another connection may have written since the last call of this method."""


class PooledConnection(WritingConnection, Protocol):
    """For a database that takes many writers at once."""

    locks: set[str]
    """All that the transaction began with, or has asked for since."""
    queries: list[Statement]
    """The first queries that it has made."""

    def begin_writing(self, namespace: str, locks: Iterable[str], queries: Sequence[Statement]) -> None:
        """Begins a transaction under these locks, and makes these queries ahead of the work that needs them."""

    @property
    def must_run_again(self) -> bool:
        """Whether the transaction has failed only for lack of a lock, or in a deadlock."""


class Listener(Protocol):
    pause: float
    """The seconds after which to look for changes though none was heard of."""

    def close(self) -> None: ...


class Database(Protocol):
    location: str
    """Where the database is. Messages show this, so it holds no secret."""

    is_local: bool
    """Whether `peek` takes microseconds, and not a round trip."""

    def listen(self, on_change: Callable[[], None]) -> Listener:
        """Calls `on_change`, on any thread, when another process may have added to the table `changes`."""

    def connect(self) -> ReadingConnection: ...

    def peek(self, work: Callable[[Sql], T]) -> T:
        """Runs a short read on a connection that all threads share, one at a time."""

    def close(self) -> None: ...


class SharedDatabase(Database, Protocol):
    pool_size: int

    def connect_to_write(self) -> PooledConnection: ...
