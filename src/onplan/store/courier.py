"""An event loop's writes. Those of calls go to the store a group at a time: all that came during the last commit."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from onplan.store.engine import Store
from onplan.store.transaction import Transaction
from onplan.store.writer import GROUP_SIZE, Outcome, Work

T = TypeVar("T")
Unclaimed = Callable[[Any, Exception | None], None]
"""Gets the result or the error that nobody waits for, on either thread."""
_Job = tuple[Work, asyncio.Future[Any] | None, Unclaimed | None]
_Awaited = list[tuple[asyncio.Future[Any], Unclaimed | None, Any, Exception | None]]


class Courier:
    """Work goes on if its caller is cancelled."""

    def __init__(self, store: Store) -> None:
        self.loop = asyncio.get_running_loop()
        self._store = store
        self._brief: deque[_Job] = deque()
        self._is_busy = False

    def write(self, work: Callable[[Transaction], T], unclaimed: Unclaimed | None = None) -> asyncio.Future[T]:
        future = self.loop.create_future()
        self._store.submit([work], partial(self._committed, [(work, future, unclaimed)], _deliver))
        return future

    def write_brief(self, work: Callable[[Transaction], T], unclaimed: Unclaimed | None) -> asyncio.Future[T]:
        """For work that takes so little time that the loop itself may run it."""
        self.post(work, unclaimed, future := self.loop.create_future())
        return future

    def post(self, work: Work, unclaimed: Unclaimed | None, future: asyncio.Future[Any] | None = None) -> None:
        """Brief work, whose result needs no `future`."""
        self._brief.append((work, future, unclaimed))
        if not self._is_busy:
            self._is_busy = True
            self.loop.call_soon(self._send)

    def hand_in(self) -> None:
        """From any thread, before the store closes."""
        with suppress(IndexError):
            while job := self._brief.popleft():
                self._store.submit([job[0]], partial(self._committed, [job], _deliver))

    def _send(self) -> None:
        jobs = list[_Job]()
        with suppress(IndexError):
            while len(jobs) < GROUP_SIZE:
                jobs.append(self._brief.popleft())
        self._is_busy = bool(jobs)
        if jobs:
            self._store.submit_brief([job[0] for job in jobs], partial(self._committed, jobs, self._deliver_and_go_on))

    def _committed(self, jobs: Sequence[_Job], deliver: Callable[[_Awaited], None], outcomes: list[Outcome]) -> None:
        """On the writing thread, since the loop of a caller who has left may never run again."""
        awaited = []
        for (_, future, unclaimed), outcome in zip(jobs, outcomes, strict=True):
            if future and not future.cancelled():
                awaited.append((future, unclaimed, *outcome))
            elif unclaimed:
                unclaimed(*outcome)
        with suppress(RuntimeError):  # the loop has closed
            self.loop.call_soon_threadsafe(deliver, awaited)

    def _deliver_and_go_on(self, awaited: _Awaited) -> None:
        _deliver(awaited)
        self._is_busy = bool(self._brief)
        if self._is_busy:
            self.loop.call_soon(self._send)


def _deliver(awaited: _Awaited) -> None:
    for future, unclaimed, result, error in awaited:
        if not future.cancelled():
            future.set_exception(error) if error else future.set_result(result)
        elif unclaimed:
            unclaimed(result, error)
