"""SQLite, in WAL mode and synced at each commit. Its write lock orders the processes that share a state folder."""

import sqlite3
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from onplan.core.errors import StoreError
from onplan.store.sql import Row, Sql

T = TypeVar("T")

_LOCK_WAIT_SECONDS = 30


class _Connection:
    def __init__(self, file: Path) -> None:
        self._file = file
        self._patience = _LOCK_WAIT_SECONDS
        self._data_version: Row | None = None
        try:
            self._db = sqlite3.connect(
                f"{file.as_uri()}?mode=rw",
                timeout=_LOCK_WAIT_SECONDS,
                isolation_level=None,
                check_same_thread=False,
                uri=True,
            )
            self._db.execute("PRAGMA journal_mode = WAL")
            self._db.execute("PRAGMA synchronous = FULL")
            self._inode = file.stat().st_ino
        except (sqlite3.Error, OSError) as error:
            raise self._failure(error) from error

    def begin_writing(self) -> None:
        self._begin("BEGIN IMMEDIATE", _LOCK_WAIT_SECONDS)
        self._require_file()

    def try_writing(self) -> bool:
        try:
            self._begin("BEGIN IMMEDIATE", 0)
            self._require_file()
        except StoreError:
            self.roll_back()
            return False
        return True

    def commit(self) -> None:
        self.row("COMMIT")

    def roll_back(self) -> None:
        with suppress(sqlite3.Error):
            self._db.rollback()

    @contextmanager
    def reading(self) -> Iterator[None]:
        self._begin("BEGIN", _LOCK_WAIT_SECONDS)
        try:
            yield
        finally:
            self.roll_back()

    def has_had_company(self) -> bool:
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
        try:
            self._within_transaction().executemany(statement, rows)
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

    def close(self) -> None:
        self._db.close()

    def _begin(self, statement: str, patience: int) -> None:
        try:
            if patience != self._patience:
                self._db.execute(f"PRAGMA busy_timeout = {1000 * patience}")
                self._patience = patience
            self._db.execute(statement)
        except sqlite3.Error as error:
            raise self._failure(error) from error

    def _require_file(self) -> None:
        """SQLite goes on writing to a file that was deleted, and the records would be lost."""
        with suppress(OSError):
            if self._file.stat().st_ino == self._inode:
                return
        raise StoreError(
            f"The database {self._file} was removed or replaced. No call runs until you make a new client."
        )

    def _within_transaction(self) -> sqlite3.Connection:
        # On a full disk SQLite rolls back by itself, and would then commit each later statement alone.
        if not self._db.in_transaction:
            raise sqlite3.OperationalError("the transaction was rolled back")
        return self._db

    def _failure(self, error: Exception) -> StoreError:
        return StoreError(
            f"The database {self._file} failed: {error}. No call runs without its record. "
            "Check the disk's free space and the file's permissions, or restore the file from a backup."
        )


class Sqlite:
    def __init__(self, file: Path) -> None:
        self.location = str(file)
        self._file = file
        self._peeking = threading.Lock()
        self._peeker: _Connection | None = None

    def connect(self) -> _Connection:
        return _Connection(self._file)

    def peek(self, work: Callable[[Sql], T]) -> T:
        with self._peeking:
            self._peeker = self._peeker or self.connect()
            with self._peeker.reading():
                return work(self._peeker)

    def close(self) -> None:
        with self._peeking:
            if self._peeker:
                self._peeker.close()
