"""Bounds each caller's rate of requests, and the number and size of its open requests."""

import math
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import lru_cache

from onplan.core.limits import MAX_OPEN_BYTES, MAX_OPEN_REQUESTS
from onplan.core.rules.rule import read_rate
from onplan.mediator.state.installation import Installation
from onplan.server.auth.rate_limit import RateLimit
from onplan.server.rejected import Rejected

_rate = lru_cache(maxsize=8)(read_rate)


@dataclass(slots=True)
class _Open:
    requests: int = 0
    bytes: int = 0


class Quotas:
    """The usage of each account. A request past a limit gets 429.

    The rate is counted over all processes. Open requests are counted in this one, whose memory they take.
    """

    def __init__(self, installation: Installation) -> None:
        self._installation = installation
        self._rate_limit = RateLimit(installation)
        self._open: defaultdict[str, _Open] = defaultdict(_Open)

    @asynccontextmanager
    async def open_request(
        self, account: str, *, counts_rate: bool = True, only_reads: bool = False
    ) -> AsyncIterator[Callable[[int], None]]:
        """Counts a request while it is open. Yields the function that counts the bytes of its body.

        Without `counts_rate`, the worker that relayed it has counted it towards the rate, or its endpoint will.
        """
        usage, reserved = self._open[account], 0
        if usage.requests >= MAX_OPEN_REQUESTS:
            raise _too_many(f"{MAX_OPEN_REQUESTS:,} requests of this caller are open", 1)

        def reserve(size: int) -> None:
            nonlocal reserved
            if usage.bytes + size > MAX_OPEN_BYTES:
                raise _too_many(f"This caller's open requests hold {MAX_OPEN_BYTES:,} bytes", 1)
            usage.bytes += size
            reserved += size

        usage.requests += 1
        try:
            if counts_rate:
                await self.count_rate(account, only_reads=only_reads)
            yield reserve
        finally:
            usage.requests -= 1
            usage.bytes -= reserved
            if not usage.requests:
                del self._open[account]

    async def count_rate(self, account: str, *, only_reads: bool) -> None:
        limit = self._installation.config.settings.rate_limit
        if seconds := await self._rate_limit.spend(account, _rate(limit), only_reads=only_reads):
            raise _too_many(f"This caller is past the `rate_limit` of {limit}", seconds)

    async def close(self) -> None:
        await self._rate_limit.close()


def _too_many(cause: str, seconds: float) -> Rejected:
    return Rejected(429, f"{cause}, so nothing was run. Try again shortly.", {"retry-after": str(math.ceil(seconds))})
