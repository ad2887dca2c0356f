"""Brings the index up to date in a thread, newest records first."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from onplan.core.errors import StoreError
from onplan.store.index import database, run_summaries
from onplan.store.index.blocks import BLOCK, BlockWriter
from onplan.store.index.reading import IndexReader
from onplan.store.index.words import outcome_tokens, words_of
from onplan.store.store import Store
from onplan.store.tables.records import DROPPED, Record, record_of


class AuditIndex:
    """The search index of one process. Several processes may build and read the same file at once."""

    def __init__(self, folder: Path, store: Store) -> None:
        self._file = folder / database.FILE_NAME
        self._store = store
        self._lock = threading.Lock()
        self._builder: threading.Thread | None = None
        self._wanted = 0
        self._closed = False
        self._failure: StoreError | None = None
        self.batches = 0
        """Counts the batches that were indexed, so that a page can tell when to refresh."""

    def catch_up(self, timeout: float | None, size: int | None = None) -> bool:
        """Indexes the records that the log has now, or its first `size`. Returns whether that is done.

        After `timeout` seconds, the rest goes on in the background.
        """
        with self._lock:
            self._wanted = self._store.log_size() if size is None else size
            if self._builder is None:
                self._failure, self._builder = None, threading.Thread(target=self._build, daemon=True)
                self._builder.start()
            builder = self._builder
        builder.join(timeout)
        if self._failure:
            raise self._failure
        return not builder.is_alive()

    @contextmanager
    def read(self) -> Iterator[IndexReader]:
        with database.connection(self._file) as index:
            index.execute("BEGIN")
            yield IndexReader(index, self._wanted)

    def close(self) -> None:
        self._closed = True
        if builder := self._builder:
            builder.join()

    def _build(self) -> None:
        try:
            with database.connection(self._file) as index:
                self._drop_stale(index)
                while not self._closed:
                    wanted = self._wanted
                    if not self._add_piece(index, wanted):
                        with self._lock:
                            if wanted == self._wanted:
                                self._builder = None
                                return
        except StoreError as error:
            self._failure = error
        finally:
            with self._lock:
                if self._builder is threading.current_thread():
                    self._builder = None

    def _drop_stale(self, index: sqlite3.Connection) -> None:
        """Forgets everything if the log was restored from a backup or replaced."""
        index.execute("BEGIN IMMEDIATE")
        query = "SELECT through, leaf FROM blocks WHERE leaf IS NOT NULL ORDER BY number DESC LIMIT 1"
        if newest := index.execute(query).fetchone():
            entry = self._store.peek(lambda tx: tx.log.get(newest[0]))
            if entry is None or entry.leaf != newest[1]:
                database.empty(index)
        index.execute("COMMIT")

    def _add_piece(self, index: sqlite3.Connection, wanted: int) -> bool:
        # Another process may be building too, so the gap is looked for under the lock.
        index.execute("BEGIN IMMEDIATE")
        if gap := next(IndexReader(index, wanted).gaps(), None):
            with self._store.read() as tx:
                entries = tx.log.batch(*gap)
            through, leaf = (entries[-1].id, entries[-1].leaf) if entries else (gap[1], None)
            _add_records(index, list(map(record_of, entries)))
            index.execute("INSERT OR REPLACE INTO blocks VALUES (?, ?, ?)", ((through - 1) // BLOCK, through, leaf))
            self.batches += 1
        index.execute("COMMIT")
        return gap is not None


def _add_records(index: sqlite3.Connection, records: list[Record]) -> None:
    BlockWriter(index).add(records)
    words = [(record.id, *words_of(record)) for record in records if record.kind != DROPPED]
    index.executemany("INSERT INTO words (rowid, tags, text, parts) VALUES (?, ?, ?, ?)", words)
    for ending in {(record.status, record.error_class) for record in records if record.kind == "outcome"}:
        index.executemany("INSERT OR IGNORE INTO outcome_tokens VALUES (?)", zip(outcome_tokens(*ending)))
    run_summaries.add(index, records)
