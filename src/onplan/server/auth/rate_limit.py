"""Counts callers' requests against `rate_limit`, together with every other process of the installation.

Each caller has a token bucket in the database (`store/tables/request_buckets.py`). A process spends a batch of its
tokens from memory, and draws the next in the background before that runs out.
"""

import asyncio
import hashlib
import secrets
import time
from collections import deque
from contextlib import suppress
from functools import partial

from onplan.core.errors import StoreError
from onplan.core.rules.rule import Rate
from onplan.mediator.state.installation import Installation
from onplan.store.tables.request_buckets import BATCH_SECONDS, Drawn

_DRAW_AHEAD = 0.2  # the part of a batch that is left when the next is drawn
_LEAST_PAUSE_SECONDS = 0.1  # after finding a bucket empty, so that a flood does not draw its tokens one by one
_SWEEP_SECONDS = 600


class RateLimit:
    """This process's part in the limit. It belongs to one event loop."""

    def __init__(self, installation: Installation) -> None:
        self._installation = installation
        self._process = secrets.token_hex(8)
        self._allowances: dict[tuple[str, int, float], _Allowance] = {}
        self._swept = time.monotonic()

    async def spend(self, account: str, rate: Rate, *, only_reads: bool) -> float:
        """Returns 0 if the request is admitted, or else the seconds until one may be.

        If no token can be drawn, as on a full disk, it raises StoreError. A request that `only_reads` is then counted
        in this process alone, so that people can still see what waits for them.
        """
        now, key = time.monotonic(), (account, rate.calls, rate.seconds)
        if now - self._swept > _SWEEP_SECONDS:
            self._sweep(now)
        if (allowance := self._allowances.get(key)) is None:
            # Each limit has its own bucket, so an edit applies at once, whatever was drawn before it.
            bucket = hashlib.sha256(ascii(key).encode()).hexdigest()[:32]
            allowance = self._allowances[key] = _Allowance(self._installation, self._process, bucket, rate)
        try:
            return await allowance.spend(now)
        except StoreError:
            if not only_reads:
                raise
            return allowance.spend_alone(time.monotonic())

    async def close(self) -> None:
        """Makes room for other processes' batches. If the database is away, this one's lapse by themselves."""
        holds_any = any(allowance.left for allowance in self._allowances.values())
        self._allowances.clear()
        if holds_any:
            with suppress(StoreError):
                await self._installation.write(lambda tx: tx.request_buckets.end_batches(self._process), run="requests")

    def _sweep(self, now: float) -> None:
        """An issuer can name any number of callers, so idle ones are forgotten. The next sweep mends a failure."""
        self._swept = now
        self._allowances = {key: each for key, each in self._allowances.items() if not each.is_idle(now)}
        self._installation.store.write(lambda tx: tx.request_buckets.delete_idle(), run="requests")


class _Allowance:
    """What this process holds of one bucket, and the requests that wait for more. One draw runs at a time."""

    def __init__(self, installation: Installation, process: str, bucket: str, rate: Rate) -> None:
        self._installation = installation
        self._process = process
        self._bucket = bucket
        self._rate = rate
        self.left = 0
        self._low = -1
        """The next batch is drawn when this many tokens are left."""
        self._lapses = self._empty_until = 0.0
        self._full_alone = 0.0
        """When the bucket of `spend_alone` will be full again."""
        self._is_drawing = False
        self._waiting: deque[asyncio.Future[float]] = deque()

    def is_idle(self, now: float) -> bool:
        return not self._is_drawing and now >= max(self._lapses, self._empty_until, self._full_alone)

    async def spend(self, now: float) -> float:
        if now >= self._lapses:
            self.left = 0
        if self.left:
            self.left -= 1
            if self.left <= self._low and now >= self._empty_until:
                self._draw()
            return 0
        if now < self._empty_until:
            return self._empty_until - now
        answer: asyncio.Future[float] = asyncio.get_running_loop().create_future()
        self._waiting.append(answer)
        self._draw()
        return await answer

    def spend_alone(self, now: float) -> float:
        refill = max(0, self._full_alone - now) + self._rate.seconds / self._rate.calls
        if refill <= self._rate.seconds:
            self._full_alone = now + refill
        return max(0, refill - self._rate.seconds)

    def _draw(self) -> None:
        if self._is_drawing:
            return
        self._is_drawing = True
        bucket, waiting, kept, began = self._bucket, len(self._waiting), self.left, time.monotonic()
        self._installation.write(
            lambda tx: tx.request_buckets.draw(bucket, self._rate, self._process, waiting=waiting, kept=kept),
            run=f"requests {bucket}",  # a lock of this caller's own
            reads=lambda tx: tx.request_buckets.read(bucket),
        ).add_done_callback(partial(self._hand_out, kept, began))

    def _hand_out(self, kept: int, began: float, draw: asyncio.Future[Drawn]) -> None:
        self._is_drawing = False
        waiting = self._waiting = deque(answer for answer in self._waiting if not answer.cancelled())
        if error := draw.exception():
            while waiting:
                waiting.popleft().set_exception(error)
            return
        drawn, spent_meanwhile = draw.result(), kept - self.left
        tokens = drawn.admitted + max(0, drawn.batch - spent_meanwhile)
        while waiting and tokens:
            waiting.popleft().set_result(0)
            tokens -= 1
        self.left, self._low = min(tokens, drawn.batch), int(drawn.batch * _DRAW_AHEAD)
        self._lapses = began + BATCH_SECONDS  # no later than in the database
        if drawn.empty_seconds:
            pause = max(drawn.empty_seconds, _LEAST_PAUSE_SECONDS)
            self._empty_until = time.monotonic() + pause
            while waiting:
                waiting.popleft().set_result(pause)
        elif waiting:
            self._draw()
