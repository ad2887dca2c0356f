"""SQLite, in WAL mode and synced at each commit. Its write lock orders the processes that share a state folder."""

import sqlite3
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any, Final, TypeVar

from onplan.core.errors import StoreError
from onplan.core.text.lazy_regex import LazyRegex
from onplan.store.forking import connections
from onplan.store.sql import CLOSED, Row, Sql
from onplan.store.sqlite_errors import explanation, is_locked, require_version

T = TypeVar("T")

_LOCK_WAIT_SECONDS = 30
_ATTEMPT_SECONDS = 0.25
_PLAIN_INSERT = LazyRegex(r"INSERT .* VALUES (\([^()]*\))")
_ROWS_PER_INSERT = (16, 8, 4, 2, 1)  # only a few sizes, since each prepared statement keeps its last values in memory


class _Connection:
    """A connection that is closed before a fork, and opens again at its next transaction. `forking` says why."""

    dialect: Final = "sqlite"

    def __init__(self, file: Path) -> None:
        self.file = file
        self._db: sqlite3.Connection | None = None
        self._is_closed = False
        self._timeout: float = _LOCK_WAIT_SECONDS
        self._data_version: Row | None = None
        if connections.is_inherited(file):
            raise StoreError(
                f"This process was forked while its parent was in a transaction on {file}, so it cannot lock that "
                "database. Start it again, or use the `spawn` start method."
            )
        connections.add(self)
        with self.reading():
            try:
                self._inode = file.stat().st_ino
            except OSError as error:
                raise self._failure(error) from error

    @property
    def is_open(self) -> bool:
        return self._db is not None

    def begin_writing(self) -> None:
        """Waits for the write lock in short attempts, so that a fork can happen between them."""
        deadline = time.monotonic() + _LOCK_WAIT_SECONDS
        while True:
            try:
                self._begin("BEGIN IMMEDIATE", _ATTEMPT_SECONDS)
                break
            except StoreError as error:
                if not is_locked(error.__cause__) or time.monotonic() >= deadline:
                    raise
        self._require_file()

    def commit(self) -> None:
        self.row("COMMIT")
        connections.leave(self)

    def roll_back(self) -> None:
        connections.enter(self)
        with suppress(sqlite3.Error):
            if self._db:
                self._db.rollback()
        connections.leave(self)

    @contextmanager
    def reading(self) -> Iterator[None]:
        self._begin("BEGIN", _LOCK_WAIT_SECONDS)
        try:
            yield
        finally:
            self.roll_back()

    def changed_by_others(self) -> bool:
        seen, self._data_version = self._data_version, self.row("PRAGMA data_version")
        return seen != self._data_version

    def format_version(self) -> int:
        return int((self.row("PRAGMA user_version") or (0,))[0])

    def migrate(self, statements: Sequence[str], version: int) -> None:
        for statement in (*statements, f"PRAGMA user_version = {version}"):
            self.run(statement)

    def run(self, statement: str, *values: object) -> None:
        self.row(statement, *values)

    def run_many(self, statement: str, rows: Iterable[Sequence[Any]]) -> None:
        """A plain INSERT takes several rows at a time, since `executemany` gives up the GIL at every row."""
        try:
            db = self._within_transaction()
            if not (insert := _PLAIN_INSERT.fullmatch(statement)):
                db.executemany(statement, rows)
                return
            left = deque(rows)
            while size := next((size for size in _ROWS_PER_INSERT if size <= len(left)), 0):
                db.execute(statement + f", {insert[1]}" * (size - 1), [v for _ in range(size) for v in left.popleft()])
        except sqlite3.Error as error:
            raise self._failure(error) from error

    def rows(self, query: str, *values: object) -> Iterator[Row]:
        try:
            # Not `yield from` the cursor: a reader that stops early would close it after its connection.
            yield from iter(self._within_transaction().execute(query, values).fetchone, None)
        except sqlite3.Error as error:
            raise self._failure(error) from error

    def row(self, query: str, *values: object) -> Row | None:
        try:
            found: Row | None = self._within_transaction().execute(query, values).fetchone()
        except sqlite3.Error as error:
            raise self._failure(error) from error
        return found

    def scan(self, table: str) -> Iterator[Row]:
        return self.rows(f"SELECT * FROM {table}")

    def lock(self, name: str) -> None:
        """SQLite's own write lock covers everything."""

    def lock_tables(self, tables: Sequence[str]) -> None:
        """As `lock`."""

    def close(self) -> None:
        connections.enter(self)
        self._is_closed = True
        self.disconnect()
        connections.leave(self)

    def disconnect(self) -> None:
        if self._db:
            self._db.close()
        self._db = self._data_version = None

    def _begin(self, statement: str, timeout: float) -> None:
        if self._is_closed:
            raise StoreError(CLOSED)
        connections.enter(self)
        try:
            db = self._db or self._open()
            if timeout != self._timeout:
                db.execute(f"PRAGMA busy_timeout = {1000 * timeout:.0f}")
                self._timeout = timeout
            db.execute(statement)
        except sqlite3.Error as error:
            connections.leave(self)
            raise self._failure(error) from error

    def _open(self) -> sqlite3.Connection:
        address, self._timeout = f"{self.file.as_uri()}?mode=rw", _LOCK_WAIT_SECONDS
        db = sqlite3.connect(address, timeout=self._timeout, isolation_level=None, check_same_thread=False, uri=True)
        with ExitStack() as on_failure:
            on_failure.enter_context(closing(db))
            db.execute("PRAGMA fullfsync = ON")  # on macOS, a plain fsync leaves the data in the drive's cache
            db.execute("PRAGMA journal_mode = WAL")
            db.execute("PRAGMA synchronous = FULL")
            db.execute("PRAGMA secure_delete = ON")  # or what retention drops would stay in free pages
            on_failure.pop_all()
        self._db = db
        return db

    def _require_file(self) -> None:
        """Refuses a file that was deleted or replaced. SQLite would go on writing to it, and lose the records."""
        with suppress(OSError):
            if self.file.stat().st_ino == self._inode:
                return
        raise StoreError(f"The database {self.file} was removed or replaced. No call runs until you make a new client.")

    def _within_transaction(self) -> sqlite3.Connection:
        # On a full disk SQLite rolls back by itself, and would then commit each later statement alone.
        if not (self._db and self._db.in_transaction):
            raise sqlite3.OperationalError("the transaction was rolled back")
        return self._db

    def _failure(self, error: Exception) -> StoreError:
        cause, advice = explanation(error, self.file, _LOCK_WAIT_SECONDS)
        advice = advice or "Run `onplan audit verify`, and restore from a backup if that fails too."
        return StoreError(f"The database {self.file} failed: {cause}. No call runs without its record. {advice}")


class _Listener:
    """SQLite tells no process of another's write, and a look costs microseconds."""

    pause = 0.1

    def close(self) -> None:
        """It holds nothing."""


class Sqlite:
    """The `Database` in the state folder. Each of its failures is raised as a StoreError that names the cause."""

    is_local = True

    def __init__(self, file: Path) -> None:
        require_version()
        self.location = str(file)
        self._file = file
        self._peek_lock = threading.Lock()
        self._peek_connection: _Connection | None = None

    def listen(self, on_change: Callable[[], None]) -> _Listener:
        return _Listener()

    def connect(self) -> _Connection:
        return _Connection(self._file)

    def peek(self, work: Callable[[Sql], T]) -> T:
        with self._peek_lock:
            self._peek_connection = self._peek_connection or self.connect()
            with self._peek_connection.reading():
                return work(self._peek_connection)

    def close(self) -> None:
        with self._peek_lock:
            if self._peek_connection:
                self._peek_connection.close()
