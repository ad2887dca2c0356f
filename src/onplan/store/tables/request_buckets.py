"""The token buckets of `rate_limit`, which all processes share, and the batches of tokens that processes hold.

A bucket refills only up to its size less the batches that are out. So the tokens in it and in all processes never add
up to more than one bucket, and together they admit no more than one bucket would. Times are by the database's clock:
setting it back changes nothing, and setting it ahead refills each bucket once.

A limit too low for batches, such as `30/minute`, costs a draw for each admitted request, and is exact. The batch of an
idle or killed process lapses after BATCH_SECONDS. Each limit has its own buckets, so an edit starts callers afresh.
"""

from typing import NamedTuple

from onplan.core.rules.rule import Rate
from onplan.store.cached_sql import Table
from onplan.store.sql import Row

BATCH_SECONDS = 3600
"""How long a batch may be spent."""

_ONE_BATCH, _ALL_BATCHES = 0.02, 0.2  # of a bucket's size
_LOST_AT_A_LAPSE = 0.001  # at most, of the tokens that a bucket gains in a batch's life
_LONGEST_PERIOD = 86400
_NOW = {
    "sqlite": "(julianday('now') - 2440587.5) * 86400",
    "postgres": "CAST(extract(epoch FROM clock_timestamp()) AS DOUBLE PRECISION)",
}


class Drawn(NamedTuple):
    admitted: int
    """The tokens for requests that wait. They count as spent."""
    batch: int
    """The size of the process's batch, with what it kept of the last."""
    empty_seconds: float
    """The time until the bucket has a token again, or 0."""


class _Batch(NamedTuple):
    lapses: float
    size: int


class RequestBuckets(Table):
    def read(self, bucket: str) -> list[Row]:
        """The one query of `draw`."""
        query = (
            f"SELECT now, tokens, at, process, lapses, size FROM (SELECT {self._now} AS now) AS clock "
            "LEFT JOIN request_buckets ON id = ? LEFT JOIN request_batches ON bucket = id"
        )
        return list(self._sql.rows(query, bucket))

    def draw(self, bucket: str, rate: Rate, process: str, *, waiting: int, kept: int) -> Drawn:
        """Takes tokens for `waiting` requests, and renews the process's batch, of which `kept` are unspent.

        The write must hold a lock that is named for the bucket.
        """
        rows = self.read(bucket)
        now, tokens, at = rows[0][:3]
        batches = {row[3]: _Batch(*row[4:]) for row in rows if row[3]}
        tokens = rate.calls if at is None else _refilled(tokens, at, now, rate, sorted(batches.values()))
        out = {holder: batch.size for holder, batch in batches.items() if batch.lapses > now}
        kept = min(kept, out.pop(process, 0))
        admitted = min(waiting, int(tokens))
        added = max(0, min(_share(rate, list(out.values())) - kept, int(tokens) - admitted))
        tokens -= admitted + added

        self._write(
            "INSERT INTO request_buckets (id, tokens, at, idle) VALUES (?, ?, ?, ?) "
            "ON CONFLICT (id) DO UPDATE SET tokens = excluded.tokens, at = excluded.at, idle = excluded.idle",
            *(bucket, float(tokens), now, now + BATCH_SECONDS + rate.seconds),
        )
        if batches:
            self._write(
                "DELETE FROM request_batches WHERE bucket = ? AND (process = ? OR lapses <= ?)", bucket, process, now
            )
        if at is not None and now < at:  # the clock was set back, which must not lengthen the batches' lives
            self._write("UPDATE request_batches SET lapses = lapses - ? WHERE bucket = ?", at - now, bucket)
        if _share(rate, []):  # an empty batch is stored too, so that the others make room for this process
            statement = "INSERT INTO request_batches (bucket, process, size, lapses) VALUES (?, ?, ?, ?)"
            self._write(statement, bucket, process, kept + added, now + BATCH_SECONDS)
        return Drawn(admitted, kept + added, max(0, 1 - tokens) * rate.seconds / rate.calls)

    def end_batches(self, process: str) -> None:
        """For a process that will admit no more requests."""
        now = self._now
        self._write(f"UPDATE request_batches SET lapses = {now} WHERE process = ? AND lapses > {now}", process)

    def delete_idle(self) -> None:
        """Deletes the buckets that have refilled, which equal new ones."""
        self._write(f"DELETE FROM request_buckets WHERE idle < {self._now}")
        self._write(f"DELETE FROM request_batches WHERE lapses < {self._now} - {_LONGEST_PERIOD}")

    @property
    def _now(self) -> str:
        return _NOW[self._sql.connection.dialect]

    def _write(self, statement: str, *values: object) -> None:
        self._sql.run(statement, *values, keeps_cache=True)


def _refilled(tokens: float, at: float, now: float, rate: Rate, batches: list[_Batch]) -> float:
    """A batch may have been spent at its last moment, so the room that it took fills only from then on."""
    room = rate.calls - sum(batch.size for batch in batches)
    for until, freed in [*(batch for batch in batches if batch.lapses <= now), (now, 0)]:
        tokens = min(room, tokens + max(0, until - at) * rate.calls / rate.seconds)
        at, room = max(at, until), room + freed
    return tokens


def _share(rate: Rate, others: list[int]) -> int:
    """The size of a process's batch, beside those of the others. It leaves room for one more process."""
    for_all = rate.calls * _ALL_BATCHES
    largest = rate.calls * min(_ONE_BATCH, _LOST_AT_A_LAPSE * BATCH_SECONDS / rate.seconds)
    return int(min(largest, for_all / (len(others) + 2), for_all - sum(others)))
