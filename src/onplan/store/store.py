"""The way into the database, be it SQLite or PostgreSQL."""

import os
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, closing, contextmanager
from typing import TYPE_CHECKING, TypeVar, cast

from onplan.core.errors import StoreError
from onplan.store.change_feed import ChangeFeed
from onplan.store.keyring import KeyRing
from onplan.store.migrations import MIGRATIONS
from onplan.store.sql import ReadingConnection, SharedDatabase, Sql, WritingConnection
from onplan.store.sqlite import Sqlite
from onplan.store.tables.pending import Backlog
from onplan.store.transaction import Transaction
from onplan.store.writer import Job, Reads, Writer, lock_for

if TYPE_CHECKING:
    from onplan.store.joiner import Joiner
    from onplan.store.pool import Pool

T = TypeVar("T")


class Store:
    """An installation's database. Any thread may use it, and any number of processes may have it open.

    - Writes that share a lock are serial: each sees all that the earlier ones committed, in any process. A table takes
      the lock of whatever it changes. SQLite has one lock for everything. PostgreSQL has one for each run and for a
      few other things, so that calls of different runs go on side by side.
    - Writes of one store that name the same `run`, or none, run in the order of their submission.
    - A write is kept whole or not at all, and its result is given only once it is on disk.
    - Readers see only what is committed. They do not wait for a write, and no write waits for them.
    - Every failure of the database is raised as StoreError.

    Opening it brings the schema up to date, and refuses a database that belongs to other keys.
    """

    def __init__(self, database: Sqlite | SharedDatabase, keys: KeyRing) -> None:
        self.location = database.location
        self.is_local = database.is_local
        self.changes = ChangeFeed(database, lambda cursor: self.peek(lambda tx: tx.changes.since(cursor)))
        self._database = database
        self._keys = keys
        self._pid = os.getpid()
        self._peek_tx: Transaction | None = None
        self._joiner: Joiner | None = None
        self.writer: Writer | Pool
        with ExitStack() as on_failure:
            on_failure.callback(database.close)
            if isinstance(database, Sqlite):
                connection = database.connect()
                self.writer = on_failure.enter_context(closing(Writer(connection, keys)))
                self._migrate(connection)
            else:
                from onplan.store import joiner, pool  # a hook on SQLite starts anew for each call

                backlog = Backlog()
                self.writer = on_failure.enter_context(closing(pool.Pool(database, keys, backlog, database.pool_size)))
                with closing(database.connect()) as reader:
                    self._migrate(reader)
                self._joiner = joiner.Joiner(database, keys, backlog)
            on_failure.pop_all()

    def write(self, work: Callable[[Transaction], T], *, run: str | None = None, reads: Reads = None) -> Future[T]:
        """Runs `work` on a writing thread. Keep it short, since other writes may wait. It cannot be cancelled.

        The work may be undone and run again, so it leaves all other effects to `Transaction.after_commit`. Work on the
        path of a call names its `run`, and begins with that run's lock in place of the installation's. `reads` makes
        the queries that the work is likely to make, on a transaction that only notes them, to send them all at once.
        """
        future: Future[T] = Future()
        future.set_running_or_notify_cancel()
        self.writer.enqueue(Job(work, lambda jobs: jobs[0].resolve(future), lock_for(run), reads))
        self.writer.wake()
        return future

    @contextmanager
    def read(self) -> Iterator[Transaction]:
        """One consistent snapshot, whose log has every record so far. It blocks, so keep it off an event loop."""
        self._join_waiting_records()
        with closing(self._database.connect()) as reader, reader.reading():
            yield Transaction(reader, self._keys)

    def log_size(self) -> int:
        """The number of records so far. It blocks."""
        self._join_waiting_records()
        return self.peek(lambda tx: tx.log.size())

    def peek(self, work: Callable[[Transaction], T]) -> T:
        """Reads a row or two on a shared connection. On PostgreSQL, each query is a round trip.

        Two queries may see different commits, and the log may lack the last second's records. Called from the work of a
        `write`, it reads in that transaction.
        """
        if tx := self.writer.current_transaction():
            return work(tx)
        return self._database.peek(lambda sql: work(self._uncached_transaction(sql)))

    async def look(self, work: Callable[[Transaction], T]) -> T:
        """`peek`, for an event loop. Where that is a round trip, it runs on a thread."""
        if self.is_local:
            return self.peek(work)
        import asyncio  # most commands run no event loop

        return await asyncio.to_thread(self.peek, work)

    def close(self) -> None:
        """Finishes the submitted writes first. Later ones fail."""
        self.writer.close()
        if os.getpid() == self._pid:  # a forked child must leave its parent's connections alone
            self.changes.close()
            if self._joiner:
                self._joiner.close()
            self._database.close()

    def _join_waiting_records(self) -> None:
        if self._joiner and not self.writer.current_transaction():
            self._joiner.catch_up()

    def _uncached_transaction(self, sql: Sql) -> Transaction:
        """The object is reused, because building one takes longer than the look-up."""
        if self._peek_tx is None or self._peek_tx.sql.connection is not sql:
            self._peek_tx = Transaction(sql, self._keys)
        self._peek_tx.sql.clear_cache()
        return self._peek_tx

    def _migrate(self, connection: ReadingConnection) -> None:
        """Takes the write lock only if the schema is not the current one."""
        with connection.reading():
            if connection.format_version() == len(MIGRATIONS):
                return self._require_own_keys(Transaction(connection, self._keys))
        return self.write(self._apply_migrations).result()

    def _apply_migrations(self, tx: Transaction) -> None:
        connection = cast("WritingConnection", tx.sql.connection)
        version = connection.format_version()
        if version > len(MIGRATIONS):
            raise StoreError(
                f"The database {self.location} has format {version}, and this onplan reads formats up to "
                f"{len(MIGRATIONS)}. Upgrade onplan."
            )
        for reached, statements in enumerate(MIGRATIONS[version:], version + 1):
            connection.migrate(statements, reached)
        tx.maintenance.lock_all()
        if version == 0:
            tx.log.start()
            tx.metadata.set("installation", self._keys.log.origin)
        self._require_own_keys(tx)
        if version == 1:
            tx.holds.fill_columns()
        if version in (1, 2):  # these formats kept plans and holds for as long as the log's records
            tx.metadata.set("upgraded", str(time.time()))

    def _require_own_keys(self, tx: Transaction) -> None:
        if tx.metadata.get("installation") != self._keys.log.origin:
            raise StoreError(
                f"The database {self.location} belongs to other keys. Put its own keys.json in the state folder: "
                "every replica needs the same one."
            )
