"""Records that are stored and sealed, and wait to join the audit log's tree. Only PostgreSQL has any.

Each connection that writes is a *stream*, which numbers its records from 1. A record's seal covers its stream and its
number, so an edit breaks the seal and a removal leaves a gap. The last record of a stream leaves no gap, so its
process remembers how many it has stored until it has seen them join.
"""

import secrets
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from hashlib import sha256

import msgspec

from onplan.core.log.checkpoint import LogKeys
from onplan.store.cached_sql import Table
from onplan.store.sql import Sql

_NUMBER_BITS = 20
_COLUMNS = "stream, number, reference, generation, CAST(body AS BLOB), seal, arrival"
# No record and no head has this position, so these seals cannot be taken for theirs.
_NO_POSITION = 0


class Backlog:
    """What one process has stored, and has not yet seen in the tree. Any thread may use it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._stored: dict[str, int] = {}
        self.refusal: str | None = None
        """Why the tree takes no more records from this process, so that no call may run."""

    def note(self, stream: str, number: int) -> None:
        with self._lock:
            self._stored[stream] = number

    def unconfirmed(self) -> dict[str, int]:
        with self._lock:
            return self._stored.copy()

    def confirm(self, joined: dict[str, int]) -> None:
        with self._lock:
            self._stored = {stream: last for stream, last in self._stored.items() if joined.get(stream) != last}


class Stream:
    """The numbering of one connection's records."""

    stored: int
    numbered: int
    """It is ahead of `stored` by the records of the open transaction."""
    _prefix: int

    def __init__(self, backlog: Backlog) -> None:
        self.backlog = backlog
        self._begin()

    def next_reference(self) -> int:
        """Counts a record. Returns a negative number that finds it, before and after it has its id."""
        self.numbered += 1
        return ~(self._prefix << _NUMBER_BITS | self.numbered % (1 << _NUMBER_BITS))

    @contextmanager
    def committing(self, was_refused: Callable[[], bool]) -> Iterator[None]:
        """A commit that fails may have been stored all the same, so its numbers are never used again."""
        try:
            yield
        except Exception:
            if self.numbered != self.stored and not was_refused():
                self._begin()
            raise
        if self.numbered != self.stored:
            self.stored = self.numbered
            self.backlog.note(self.id, self.stored)

    def _begin(self) -> None:
        self.id, self._prefix = secrets.token_hex(16), secrets.randbits(62 - _NUMBER_BITS)
        self.stored = self.numbered = 0


class PendingRecord(msgspec.Struct):
    stream: str
    number: int
    reference: int
    generation: int
    """How many keys the log had when it was sealed."""
    body: bytes
    """The record as JSON, without its version and id."""
    seal: bytes = b""
    arrival: int = 0

    def is_sealed(self, keys: LogKeys) -> bool:
        return keys.is_sealed(_NO_POSITION, self.sealed_part, self.seal)

    @property
    def sealed_part(self) -> bytes:
        return b"record %d %d %b%b" % (self.number, self.reference, sha256(self.body).digest(), self.stream.encode())


class Pending(Table):
    def add(self, stream: Stream, body: bytes, keys: LogKeys) -> int:
        """Returns the record's reference."""
        reference = stream.next_reference()
        record = PendingRecord(stream.id, stream.numbered, reference, keys.generation, body)
        self._sql.run(
            "INSERT INTO audit_pending (stream, number, reference, generation, body, seal) VALUES (?, ?, ?, ?, ?, ?)",
            *(stream.id, record.number, reference, record.generation, body.decode()),
            keys.seal(_NO_POSITION, record.sealed_part),
            keeps_cache=True,
        )
        return reference

    def oldest(self, most: int) -> list[PendingRecord]:
        """In the order of their arrival. A record that was committed before another was sent comes before it."""
        rows = self._sql.rows(f"SELECT {_COLUMNS} FROM audit_pending ORDER BY arrival LIMIT ?", most)
        return [PendingRecord(*row) for row in rows]

    def get(self, reference: int) -> PendingRecord | None:
        row = self._sql.row(f"SELECT {_COLUMNS} FROM audit_pending WHERE reference = ?", reference)
        return PendingRecord(*row) if row else None

    def delete(self, records: list[PendingRecord]) -> None:
        if records:
            statement = f"DELETE FROM audit_pending WHERE arrival IN ({', '.join('?' * len(records))})"
            self._sql.run(statement, *(record.arrival for record in records), keeps_cache=True)

    def joined(self, streams: set[str], keys: LogKeys) -> dict[str, int]:
        """How many records of each stream have joined the tree. A count whose seal is wrong is taken for 0."""
        counts = dict.fromkeys(streams, 0)
        query = f"SELECT id, joined, seal FROM audit_streams WHERE id IN ({', '.join('?' * len(streams))})"
        for stream, joined, seal in self._sql.rows(query, *sorted(streams)) if streams else ():
            if keys.is_sealed(_NO_POSITION, _count(stream, joined), seal):
                counts[stream] = joined
        return counts

    def set_joined(self, counts: dict[str, int], keys: LogKeys) -> None:
        self._sql.run_many(
            "INSERT INTO audit_streams (id, joined, seal) VALUES (?, ?, ?)"
            " ON CONFLICT (id) DO UPDATE SET joined = excluded.joined, seal = excluded.seal",
            [(stream, joined, keys.seal(_NO_POSITION, _count(stream, joined))) for stream, joined in counts.items()],
            keeps_cache=True,
        )


def any_wait(sql: Sql) -> bool:
    return sql.row("SELECT arrival FROM audit_pending ORDER BY arrival LIMIT 1") is not None


def _count(stream: str, joined: int) -> bytes:
    return b"stream %d %b" % (joined, stream.encode())
