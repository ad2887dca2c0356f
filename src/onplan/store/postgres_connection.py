"""A connection to PostgreSQL that sends many statements in one round trip, in libpq's pipeline mode.

Behind a pooler it keeps nothing in the server's session, so each transaction may get another server. Values travel
apart from the statements, so an error does not put them in PostgreSQL's log.
"""

import os
import select
import time
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import Any, Final

import psycopg
from psycopg.adapt import PyFormat, Transformer
from psycopg.pq import DiagnosticField, ExecStatus, TransactionStatus
from psycopg.pq.abc import PGresult

from onplan.core.errors import StoreError
from onplan.store.sql import Row, Statement

_DEADLOCK, _READ_ONLY = b"40P01", b"25006"
_MOST_PREPARED, _LONGEST_PREPARED = 200, 1000
_PREPARED_KINDS = ("SELECT", "INSERT", "UPDATE", "DELETE", "WITH")

_Prepared = tuple[str, tuple[int, ...] | None]
"""A statement, with the types of its values."""

_open: "weakref.WeakSet[Connection]" = weakref.WeakSet()


def _detach_in_child() -> None:
    for connection in _open:
        connection.detach()
    _open.clear()


os.register_at_fork(after_in_child=_detach_in_child)


class Connection:
    """Reconnects between transactions, never within one. It gives up on a server that is silent for `timeout` s."""

    dialect: Final = "postgres"

    def __init__(self, options: dict[str, Any], location: str, timeout: float) -> None:
        self._options = options
        self._location = location
        self._timeout = timeout
        self.was_deadlocked = False
        """PostgreSQL has ended the last transaction to let another go on."""
        self._connect()

    @property
    def is_broken(self) -> bool:
        return self._db.closed

    def roll_back(self) -> None:
        if not self.is_broken and self._db.pgconn.transaction_status != TransactionStatus.IDLE:
            try:
                self._exchange([("ROLLBACK", ())])
            except StoreError:
                self.close()  # whatever state it is left in, the next transaction gets a new one

    @contextmanager
    def reading(self) -> Iterator[None]:
        try:
            self._begin([("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", ())], may_repeat=True)
            yield
        finally:
            self.roll_back()

    def format_version(self) -> int:
        # Not to_regclass: a session may have cached that the table is missing.
        if self.row("SELECT 1 FROM pg_tables WHERE schemaname = current_schema() AND tablename = 'onplan_format'"):
            return int((self.row("SELECT max(version) FROM onplan_format") or (0,))[0])
        return 0

    def run(self, statement: str, *values: object) -> None:
        self._exchange([(statement, values)])

    def run_many(self, statement: str, rows: Iterable[Sequence[object]]) -> None:
        self._exchange([(statement, tuple(row)) for row in rows])

    def rows(self, query: str, *values: object) -> Iterator[Row]:
        return iter(self._exchange([(query, values)])[0])

    def row(self, query: str, *values: object) -> Row | None:
        return next(self.rows(query, *values), None)

    def scan(self, table: str) -> Iterator[Row]:
        self.run(f"DECLARE scan_{table} CURSOR FOR SELECT * FROM {table}")
        while batch := list(self.rows(f"FETCH 500 FROM scan_{table}")):
            yield from batch

    def lock(self, name: str) -> None:
        """A read takes no lock."""

    def lock_tables(self, tables: Sequence[str]) -> None:
        """A read takes no lock."""

    def close(self) -> None:
        self._db.close()

    def detach(self) -> None:
        """Drops a forked child's copy of the socket, which would keep the session's locks held if the parent died."""
        with suppress(OSError, psycopg.Error), Path(os.devnull).open("rb") as nothing:
            os.dup2(nothing.fileno(), self._db.fileno(), inheritable=False)

    def _connect(self) -> None:
        try:
            self._db = psycopg.connect(autocommit=True, **self._options)
            # A pooler makes up the process id that it gives a client.
            self._has_own_session = self._db.execute("SELECT pg_backend_pid()").fetchone() == (
                self._db.info.backend_pid,
            )
            self._db.pgconn.enter_pipeline_mode()
        except psycopg.Error as error:
            raise self._failure(str(error)) from None
        self._values = Transformer(self._db)
        self._prepared: dict[_Prepared, bytes] = {}
        self._names = (b"onplan_%d" % number for number in count())
        _open.add(self)

    def _begin(self, statements: Sequence[Statement], *, may_repeat: bool) -> list[list[Row]]:
        """A transaction's first round trip. Unless it has the COMMIT, it `may_repeat` on a new connection."""
        self.was_deadlocked = False
        # A server sends nothing to an idle client, unless it is closing the connection.
        if self.is_broken or self._is_ready(select.POLLIN, 0):
            self.close()
            self._connect()
        elif may_repeat:
            began = time.monotonic()
            try:
                return self._exchange(statements)
            except StoreError:
                if not self.is_broken or time.monotonic() - began >= self._timeout:
                    raise
            self._connect()
        return self._exchange(statements)

    def _exchange(self, statements: Sequence[Statement]) -> list[list[Row]]:
        """One round trip. Returns the rows of each statement, or raises the first error."""
        try:
            preparing = self._send(statements)
            results = self._receive()
        except BaseException as error:
            self.close()  # replies may still be on their way
            if isinstance(error, psycopg.Error):
                raise self._failure(str(error)) from None
            raise
        for place, key in preparing.items():
            if results[place].status != ExecStatus.COMMAND_OK:
                del self._prepared[key]
        return [rows for place, rows in enumerate(map(self._rows_of, results)) if place not in preparing]

    def _send(self, statements: Sequence[Statement]) -> dict[int, _Prepared]:
        """Returns the statements that it has sent to be prepared, by the place of that result among the others."""
        server, dumping, preparing = self._db.pgconn, self._values, dict[int, _Prepared]()
        for place, (statement, values) in enumerate(statements):
            # PostgreSQL's text cannot hold a NUL. No name or JSON has one, so only a goal or a futile look-up changes.
            storable = [value.replace("\0", "\ufffd") if isinstance(value, str) else value for value in values]
            dumped = dumping.dump_sequence(storable, [PyFormat.AUTO] * len(values))
            name = self._prepared.get(key := (statement, dumping.types))
            if name is None and self._is_worth_preparing(statement):
                name = self._prepared[key] = next(self._names)
                preparing[place + len(preparing)] = key
                server.send_prepare(name, _translated(statement), dumping.types)
            if name:
                server.send_query_prepared(name, dumped, dumping.formats)
            else:
                server.send_query_params(_translated(statement), dumped, dumping.types, dumping.formats)
        server.pipeline_sync()
        while server.flush():
            self._wait(select.POLLIN | select.POLLOUT)
        return preparing

    def _is_worth_preparing(self, statement: str) -> bool:
        """Planning is half of the work that a call costs PostgreSQL."""
        has_room = len(self._prepared) < _MOST_PREPARED and len(statement) <= _LONGEST_PREPARED
        return self._has_own_session and has_room and statement.startswith(_PREPARED_KINDS)

    def _receive(self) -> list[PGresult]:
        server, results = self._db.pgconn, list[PGresult]()
        while True:
            while server.is_busy():
                self._wait(select.POLLIN)
            if (result := server.get_result()) is None:  # this follows each statement's result
                if self.is_broken:
                    raise psycopg.OperationalError("the server closed the connection")
            elif result.status == ExecStatus.PIPELINE_SYNC:
                return results
            else:
                results.append(result)

    def _wait(self, events: int) -> None:
        if not self._is_ready(events, self._timeout):
            raise psycopg.OperationalError(f"it gave no answer for {self._timeout:g} s")
        self._db.pgconn.consume_input()

    def _is_ready(self, events: int, seconds: float) -> bool:
        waiting = select.poll()
        waiting.register(self._db.pgconn.socket, events)
        return bool(waiting.poll(seconds * 1000))

    def _rows_of(self, result: PGresult) -> list[Row]:
        if result.status == ExecStatus.FATAL_ERROR:
            state = result.error_field(DiagnosticField.SQLSTATE)
            self.was_deadlocked = state == _DEADLOCK
            if state == _READ_ONLY:
                self.close()  # after a fail-over, only a new connection finds the primary
            cause = result.error_field(DiagnosticField.MESSAGE_PRIMARY) or result.error_message
            raise self._failure(cause.decode(errors="replace"))
        if not result.ntuples:
            return []
        self._values.set_pgresult(result)
        rows: list[Row] = self._values.load_rows(0, result.ntuples, tuple)
        self._values.set_pgresult(None)
        return rows

    def _failure(self, cause: str) -> StoreError:
        first_line = cause.partition("\n")[0].rstrip(".")
        return StoreError(
            f"The database {self._location} failed: {first_line}. No call runs without its record. "
            "Check that PostgreSQL is up and has room; onplan goes on by itself once it is."
        )


@lru_cache(maxsize=512)
def _translated(statement: str) -> bytes:
    first, *rest = statement.replace("CAST(body AS BLOB)", "convert_to(body, 'UTF8')").split("?")
    return (first + "".join(f"${number}{text}" for number, text in enumerate(rest, 1))).encode()
