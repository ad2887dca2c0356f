"""`Subscription`, and the task that hands a resource's updates to the program's callback."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress
from typing import Self, TypeAlias

from onplan.core.errors import OnplanError
from onplan.mediator.state.installation import logger
from onplan.mediator.subscribing import WaitingUpdates
from onplan.sdk.callbacks import Callbacks
from onplan.upstream.tasks import Tasks

OnUpdate: TypeAlias = Callable[[str], object]


class Subscription:
    """A resource that is being watched. Get one from `Session.subscribe`. Close it, or use `with`."""

    def __init__(self, uri: str, on_update: OnUpdate, callbacks: Callbacks) -> None:
        self._uri, self._on_update, self._callbacks = uri, on_update, callbacks
        self._loop = asyncio.get_running_loop()
        self._opened: asyncio.Future[None] = self._loop.create_future()
        self._waiting = WaitingUpdates(uri)
        self._active = True
        self._error: OnplanError | None = None
        self._task: asyncio.Task[None]

    @property
    def uri(self) -> str:
        return self._uri

    @property
    def active(self) -> bool:
        """False once it or its client is closed, or `error` has ended it."""
        return self._active

    @property
    def error(self) -> OnplanError | None:
        """What ended it, such as `TokenRevoked`. None while it is active, and after `close`."""
        return self._error

    def close(self) -> None:
        """Ends the subscription without waiting, from any thread or callback. A running callback is left to finish."""
        self._active = False
        with suppress(RuntimeError):  # the client is closed
            self._loop.call_soon_threadsafe(self._task.cancel)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def _open(self, updates: AsyncGenerator[list[str], None], tasks: Tasks) -> Self:
        """Returns once the first of `updates` says that the server has been asked."""
        self._task = tasks.spawn(self._receive(updates))
        try:
            await self._opened
        except BaseException:
            self._task.cancel()
            raise
        return self

    async def _receive(self, updates: AsyncGenerator[list[str], None]) -> None:
        delivering = asyncio.create_task(self._deliver())
        try:
            async with aclosing(updates):
                async for uris in updates:
                    if not self._opened.done():
                        self._opened.set_result(None)
                    for uri in uris:
                        self._waiting.add(uri)
        except Exception as error:  # noqa: BLE001 - it is the program's to see, and nobody awaits this task
            if self._opened.done():
                self._error = error if isinstance(error, OnplanError) else OnplanError(f"onplan failed: {error!r}")
                logger.warning("onplan: a subscription has ended. %s", self._error)
            else:
                self._opened.set_exception(error)
        finally:
            self._active = False
            self._opened.cancel()
            delivering.cancel()

    async def _deliver(self) -> None:
        while True:
            for uri in await self._waiting.take():
                if self._active:
                    await self._callbacks.tell("on_update", self._on_update, uri)
