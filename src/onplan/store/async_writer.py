"""`Store.write` for an event loop."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from onplan.store.store import Store
from onplan.store.transaction import Transaction
from onplan.store.writer import GROUP_SIZE, Job, Reads, lock_for

T = TypeVar("T")
Unclaimed = Callable[[Any, Exception | None], None]

_BUSY_WRITES = 4
_GATHER_ITERATIONS = 6
_GATHER_SECONDS = 0.01


class _LoopJob(Job, kw_only=True):
    future: asyncio.Future[Any]
    unclaimed: Unclaimed | None


class AsyncWriter:
    """Gives an event loop's writes to the writing thread, with the guarantees of `Store.write`.

    Each commit and each switch between the two threads costs CPU, so each thread wakes the other once for a group of
    jobs. A quiet loop wakes the writer in its next iteration. A busy loop first lets the requests that it has already
    read reach their writes, which takes a few iterations and saves about a tenth of a call's CPU.
    """

    def __init__(self, store: Store) -> None:
        self.loop = asyncio.get_running_loop()
        self._writer = store.writer
        self._gathered = self._gathered_before = 0
        """The number of writes since the writer was last woken, and the number that it was woken for."""

    def write(
        self,
        work: Callable[[Transaction], T],
        unclaimed: Unclaimed | None = None,
        *,
        run: str | None = None,
        reads: Reads = None,
    ) -> asyncio.Future[T]:
        """The work runs even if the future is cancelled. `unclaimed` then gets its result and error, on any thread."""
        future: asyncio.Future[T] = self.loop.create_future()
        self._writer.enqueue(_LoopJob(work, self._report, lock_for(run), reads, future=future, unclaimed=unclaimed))
        self._gathered += 1
        if self._gathered == 1:
            self.loop.call_soon(self._gather, _GATHER_ITERATIONS, self.loop.time() + _GATHER_SECONDS)
        return future

    def _gather(self, iterations: int, deadline: float) -> None:
        is_busy = max(self._gathered, self._gathered_before) >= _BUSY_WRITES
        if is_busy and iterations and self._gathered < GROUP_SIZE and self.loop.time() < deadline:
            self.loop.call_soon(self._gather, iterations - 1, deadline)
        else:
            self._gathered, self._gathered_before = 0, self._gathered
            self._writer.wake()

    def _report(self, jobs: list[_LoopJob]) -> None:
        """Runs on the writing thread, which serves the cancelled jobs itself: their loop may never run again."""
        cancelled, awaited = list[_LoopJob](), list[_LoopJob]()
        for job in jobs:
            (cancelled if job.future.cancelled() else awaited).append(job)
        _deliver(cancelled)
        with suppress(RuntimeError):  # the loop has closed
            self.loop.call_soon_threadsafe(_deliver, awaited)


def _deliver(jobs: list[_LoopJob]) -> None:
    for job in jobs:
        try:
            if not job.future.cancelled():
                job.resolve(job.future)
            elif job.unclaimed:
                job.unclaimed(job.result, job.error)
        except Exception:  # the other jobs of the group must still be delivered
            logging.getLogger("onplan").exception("onplan could not hand over the result of a write.")
