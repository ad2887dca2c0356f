"""Calls a plain or async function with a time limit, and with none of the caller's context variables.

Agent frameworks pass a run's callbacks, streams and config down in context variables. A planner must not inherit them.
"""

import asyncio
import inspect
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextvars import Context


def call_isolated(function: Callable[[], object], timeout: float) -> object:
    """Raises TimeoutError. An async function gets an event loop of its own."""

    def call() -> object:
        value = function()
        return asyncio.run(_within(value, timeout)) if inspect.isawaitable(value) else value

    return _on_a_thread(call).result(timeout)


async def acall_isolated(function: Callable[[], object], timeout: float) -> object:
    """Raises TimeoutError. An async function runs on the caller's event loop, where its connections live."""

    async def call() -> object:
        value = await asyncio.wrap_future(_on_a_thread(function))
        return await value if inspect.isawaitable(value) else value

    return await _within(asyncio.create_task(call(), context=Context()), timeout)


async def _within(value: Awaitable[object], timeout: float) -> object:
    async with asyncio.timeout(timeout):
        return await value


def _on_a_thread(function: Callable[[], object]) -> Future[object]:
    """A plain function cannot be stopped. On a daemon thread, one that hangs fills no pool and delays no exit."""
    future: Future[object] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(Context().run(function))
        except Exception as error:  # noqa: BLE001 - the caller gets it from the future
            future.set_exception(error)

    threading.Thread(target=run, name="onplan-planner", daemon=True).start()
    return future
