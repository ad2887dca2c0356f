"""Keyed hashes of the target-shaped values that each run has been given, with when and where it first met each."""

from collections.abc import Sequence
from enum import IntEnum
from functools import cache
from typing import NamedTuple

from onplan.core.limits import MAX_SIGHTINGS
from onplan.store.cached_sql import Table

HASH_BITS = 62

# A run's hashes fall evenly into ranges, and a full range takes no more. So the bound needs no counter.
_RANGE_HOLDS = 16
_RANGE = 2**HASH_BITS // (MAX_SIGHTINGS // _RANGE_HOLDS)
_IN_RANGE = "SELECT count(*) FROM sightings AS kept WHERE kept.run = ? AND kept.value BETWEEN {0} AND {0} + {1}"


class Mark(IntEnum):
    """A fact about a run, which is stored in place of a hash."""

    UNSEEN = -1
    TOO_LARGE = -2
    FORGOTTEN = -3
    USER_WAS_HEARD = -4


class Sighting(NamedTuple):
    at: float
    record: int | None
    """The decision's record of the call whose result it was."""


class Sightings(Table):
    def add(self, run: str, values: Sequence[int], now: float, record: int | None = None) -> None:
        """One statement, or none if there are no values. A value that the run has already stays as it is."""
        if values:
            size = 1 << (len(values) - 1).bit_length()  # so that few statements have to be prepared
            padded = [*map(int, values), *[int(values[0])] * (size - len(values))]
            self._sql.run(_insert(size), *padded, run, now, record, run, keeps_cache=True)

    def among(self, run: str, values: Sequence[int]) -> dict[int, Sighting]:
        query = f"SELECT value, at, record FROM sightings WHERE run = ? AND value IN ({', '.join('?' * len(values))})"
        return {value: Sighting(at, record) for value, at, record in self._sql.rows(query, run, *map(int, values))}

    def is_full(self, run: str, values: Sequence[int]) -> bool:
        """Whether one of these values may have been left out for lack of room."""
        query, starts = _IN_RANGE.format("?", _RANGE - 1), (value // _RANGE * _RANGE for value in values)
        return any((self._sql.row(query, run, start, start) or (0,))[0] >= _RANGE_HOLDS for start in starts)


@cache
def _insert(size: int) -> str:
    count = _IN_RANGE.format(f"met.value / {_RANGE} * {_RANGE}", _RANGE - 1)
    return (
        f"WITH met (value) AS (VALUES {', '.join(['(?)'] * size)}) INSERT INTO sightings (run, value, at, record) "
        f"SELECT ?, met.value, ?, CAST(? AS BIGINT) FROM met WHERE met.value < 0 OR ({count}) < {_RANGE_HOLDS} "
        "ON CONFLICT DO NOTHING"
    )
