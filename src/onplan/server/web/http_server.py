"""Serves HTTP on listening sockets. It has no ASGI, whose events, tasks and timers cost more than a decision."""

import asyncio
import socket
import time
from collections.abc import Awaitable, Callable, Sequence
from email.utils import formatdate
from typing import Any

from onplan.server.web.connection import Connection
from onplan.server.web.request import HttpRequest
from onplan.upstream.tasks import wait_all

BACKLOG = 2048
_TICK_SECONDS = 0.5


class HttpServer:
    def __init__(self, app: Callable[[HttpRequest], Awaitable[None]]) -> None:
        """A request that `app` leaves unanswered ends its connection."""
        self.app = app
        self.loop = asyncio.get_running_loop()
        self.connections: set[Connection] = set()
        self.tasks: set[asyncio.Task[Any]] = set()
        self.date = b""
        self._listeners: list[asyncio.Server] = []
        self._tick()

    async def listen(self, sockets: Sequence[socket.socket]) -> None:
        for each in sockets:
            self._listeners.append(await self.loop.create_server(lambda: Connection(self), sock=each, backlog=BACKLOG))

    async def close(self, seconds: float) -> None:
        """Replies that are under way get that long."""
        for listener in self._listeners:
            listener.close()
        for connection in list(self.connections):
            connection.close_when_idle()
        deadline = time.monotonic() + seconds
        while self.connections and time.monotonic() < deadline:
            await asyncio.sleep(0.01)
        self._clock.cancel()
        for connection in list(self.connections):
            connection.abort()
        for task in self.tasks:
            task.cancel()
        await wait_all(self.tasks, seconds)

    def _tick(self) -> None:
        self._clock: asyncio.TimerHandle = self.loop.call_later(_TICK_SECONDS, self._tick)
        self.date, now = formatdate(usegmt=True).encode(), time.monotonic()
        for connection in list(self.connections):
            connection.keep_time(now)
