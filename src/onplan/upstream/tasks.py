"""Background tasks that end with their owner, bounded waits, and exponential back-off."""

import asyncio
from collections.abc import Coroutine, Iterable
from contextlib import suppress
from typing import Any

FIRST_BACKOFF_SECONDS = 0.5
MAX_BACKOFF_SECONDS = 30.0


def back_off(failures: int) -> float:
    """The seconds to pause after that many failures in a row, counted from 1."""
    return min(FIRST_BACKOFF_SECONDS * 2.0 ** min(failures - 1, 16), MAX_BACKOFF_SECONDS)


async def wait_all(futures: Iterable[asyncio.Future[Any]], seconds: float | None = None) -> None:
    """Waits for at most `seconds`. The futures are never cancelled, even if the waiter is."""
    if waiting := [future for future in futures if not future.done()]:
        await asyncio.wait(waiting, timeout=seconds)


async def is_set_within(event: asyncio.Event, seconds: float) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()


class Tasks:
    def __init__(self) -> None:
        self._running: set[asyncio.Task[None]] = set()

    def __len__(self) -> int:
        return len(self._running)

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        return task

    async def wait(self, seconds: float | None = None) -> None:
        await wait_all(self._running, seconds)

    async def cancel(self) -> None:
        for task in self._running:
            task.cancel()
        # Bounded, because a task may be inside a callback that ignores cancellation.
        await self.wait(2.0)
