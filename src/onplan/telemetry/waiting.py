"""The figures that a scrape looks up in the database."""

from typing import NamedTuple


class Waiting(NamedTuple):
    holds: int
    notices: int
    oldest_notice_seconds: float
