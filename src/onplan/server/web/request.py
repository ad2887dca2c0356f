"""One HTTP request on top of ASGI: its body, read within the limits, and its reply."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Mapping
from contextlib import nullcontext, suppress
from typing import Any, TypeVar
from urllib.parse import parse_qsl

from onplan.core.jsonvalue import Json
from onplan.core.limits import MAX_REQUEST_BYTES, MAX_SILENT_SECONDS, MAX_UPLOAD_SECONDS, MIN_UPLOAD_BYTES_PER_SECOND
from onplan.protocol import messages
from onplan.server.rejected import Rejected
from onplan.server.web.connection import Connection

T = TypeVar("T")
AsgiMessage = dict[str, Any]
AsgiReceive = Callable[[], Awaitable[AsgiMessage]]
AsgiSend = Callable[[AsgiMessage], Awaitable[None]]
Reserve = Callable[[int], None]
"""Is given the size of each piece of a body before the piece is kept, and may raise Rejected."""

_TOO_LARGE = f"The request is larger than {MAX_REQUEST_BYTES:,} bytes. Send less at a time."
_LARGE_BYTES = 16 * 1024
_DEFAULT_HEADERS = {"cache-control": "no-store", "x-content-type-options": "nosniff"}
_STREAM_HEADERS = {"content-type": "text/event-stream", "x-accel-buffering": "no"}


class Disconnected(Exception):
    """The request can get no reply, usually because its client has left. The connection is closed."""


class HttpRequest:
    """A request, and the means to answer it with a whole reply or a stream.

    `reply` and `send` only store the reply, and `finish` sends it. A stream is sent as it is pushed. A request that
    `finish` finds unanswered, or with half a stream, loses its connection, so the client can tell.
    """

    def __init__(self, scope: AsgiMessage, receive: AsgiReceive, send: AsgiSend) -> None:
        self._receive, self._send = receive, send
        self._connection: Connection = scope["state"]["connection"]()
        self._query: bytes = scope["query_string"]
        self._takes_chunks = scope["http_version"] != "1.0"
        self.method: str = scope["method"]
        self.path: str = scope["path"]
        self.headers: dict[str, str] = {}
        """By name in lower case. The values of a repeated header are joined with commas."""
        for raw_name, raw_value in scope["headers"]:
            name, value = raw_name.decode("latin-1"), raw_value.decode("latin-1")
            self.headers[name] = f"{self.headers[name]}, {value}" if name in self.headers else value
        self.arrived = self._connection.latest_arrival
        self.disconnected = self._connection.lost
        """Done once the client has left. Wait for it with `asyncio.wait`, which does not cancel it."""
        self.streaming = self.is_answered = self._body_is_read = False
        self._outbox: deque[AsgiMessage] = deque()
        self._outbox_bytes = 0
        self._sender: asyncio.Task[None] | None = None
        self._listener: asyncio.Future[AsgiMessage] | None = None

    @property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl(self._query.decode("latin-1")))

    @property
    def is_relayed(self) -> bool:
        """Whether it came to the worker's own Unix socket, which only the other workers use."""
        return isinstance(self._connection.wire.get_extra_info("sockname"), str)

    @property
    def unsent_bytes(self) -> int:
        return self._outbox_bytes + self._connection.wire.get_write_buffer_size()

    async def body(self, reserve: Reserve) -> bytes:
        """Raises Rejected if the body is not JSON by its type, too large or too slow."""
        if int(self.headers.get("content-length", 0)) > MAX_REQUEST_BYTES:
            raise Rejected(413, _TOO_LARGE)
        if self.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
            raise Rejected(415, "The body must be JSON. Send `Content-Type: application/json`.")
        pieces, size, now = [], 0, asyncio.get_running_loop().time
        began = now()
        deadline = began + MAX_SILENT_SECONDS
        while not self._body_is_read:
            try:
                piece = await self._next_piece(deadline)
            except TimeoutError:
                raise Rejected(408, "The request's body came too slowly. Send it again.") from None
            if (size := size + len(piece)) > MAX_REQUEST_BYTES:
                raise Rejected(413, _TOO_LARGE)
            reserve(len(piece))
            pieces.append(piece)
            # Each piece earns time by its size, so that a trickle cannot keep the request open.
            earned = deadline + len(piece) / MIN_UPLOAD_BYTES_PER_SECOND
            deadline = min(earned, now() + MAX_SILENT_SECONDS, began + MAX_UPLOAD_SECONDS)
        if size > _LARGE_BYTES:
            # After a large piece, uvicorn stops reading until the next `receive`, and would not see the client leave.
            self._listener = asyncio.ensure_future(self._receive())
        return b"".join(pieces)

    async def unless_disconnected(self, task: asyncio.Task[T]) -> T:
        """The result of `task`. If the client leaves first, the task is cancelled and Disconnected is raised."""
        ends: list[asyncio.Future[Any]] = [task, self.disconnected]
        await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
        if task.cancel() or task.cancelled():
            raise Disconnected
        return task.result()

    def reply(self, status: int, value: Json = None, headers: Mapping[str, str] | None = None) -> None:
        """Answers with JSON, or with no body if `value` is None."""
        if value is None:
            self.send(status, b"", headers or {})
        else:
            self.send(status, messages.encode(value), {"content-type": "application/json", **(headers or {})})

    def send(self, status: int, body: bytes, headers: Mapping[str, str]) -> None:
        self.is_answered = True
        fields = _encoded({**headers, "content-length": str(len(body))})
        # The rest of a body that is too slow or too large is not wanted. After `Expect`, the body may never come.
        if status in (408, 413) or ("expect" in self.headers and not self._body_is_read):
            fields.append((b"connection", b"close"))
        self._outbox.append({"type": "http.response.start", "status": status, "headers": fields})
        self._queue(body, last=self._body_is_read)

    def begin_stream(self, headers: Mapping[str, str] | None = None) -> None:
        self.streaming = True
        fields = _encoded({**_STREAM_HEADERS, **(headers or {})})
        if self._takes_chunks:
            self._outbox.append({"type": "http.response.start", "status": 200, "headers": fields})
            self.push(b"")
        else:
            self.push(b"HTTP/1.1 200 OK\r\nconnection: close\r\n%b\r\n" % b"".join(b"%b: %b\r\n" % f for f in fields))

    def push(self, data: bytes, *, last: bool = False) -> None:
        """Adds to the stream without waiting, however far behind the client is."""
        self.is_answered = last
        self._queue(data, last=last)
        if self._sender is None or self._sender.done():
            self._sender = asyncio.create_task(self._send_outbox())

    async def write(self, data: bytes, *, last: bool = False) -> None:
        """Adds to the stream, and waits while the client is behind."""
        if self.disconnected.done():
            raise Disconnected
        self.push(data, last=last)
        assert self._sender
        await asyncio.shield(self._sender)

    async def finish(self) -> None:
        """Sends what is left of the reply."""
        try:
            await (self._sender or self._send_outbox())
            if self.is_answered and not self.streaming and not self._body_is_read:
                await self._discard_body()
            if self._outbox or not self.is_answered or (self.streaming and not self._takes_chunks):
                await self._close()
        finally:
            self._connection.open_requests -= 1
            if self._listener:
                self._listener.cancel()

    async def _next_piece(self, deadline: float) -> bytes:
        # A body that has arrived whole needs no timer, which would add 2% to the CPU of a call.
        async with asyncio.timeout_at(deadline) if self._connection.in_body else nullcontext():
            message = await self._receive()
        if message["type"] == "http.disconnect":
            raise Disconnected
        self._body_is_read = not message["more_body"]
        piece: bytes = message["body"]
        return piece

    async def _discard_body(self) -> None:
        """Reads on for a while before the reply is ended.

        Closing a socket with unread data resets it, and the client would lose the reply (RFC 9112, 9.6).
        """
        deadline = asyncio.get_running_loop().time() + MAX_SILENT_SECONDS
        with suppress(TimeoutError, Disconnected):
            while not self._body_is_read:
                await self._next_piece(deadline)
        self._queue(b"", last=True)
        await self._send_outbox()

    async def _close(self) -> None:
        self._connection.wire.close()
        await asyncio.wait([self.disconnected])
        # uvicorn sends a 500 for a request with no reply. This one reaches nobody, and keeps it from trying.
        await self._send_if_open({"type": "http.response.start", "status": 500})

    def _queue(self, data: bytes, *, last: bool) -> None:
        self._outbox.append({"type": "http.response.body", "body": data, "more_body": not last})
        self._outbox_bytes += len(data)

    async def _send_outbox(self) -> None:
        wire = self._connection.wire
        while self._outbox and not wire.is_closing():
            message = self._outbox.popleft()
            if self.streaming and not self._takes_chunks:
                # HTTP/1.0 has no chunks (RFC 9112, 6.1), and uvicorn would send them. Closing ends such a stream.
                wire.write(message["body"])
                while wire.get_write_buffer_size() > _LARGE_BYTES and not wire.is_closing():
                    await asyncio.sleep(0.05)
            else:
                await self._send_if_open(message)
            self._outbox_bytes -= len(message.get("body", b""))

    async def _send_if_open(self, message: AsgiMessage) -> None:
        try:
            await self._send(message)
        except RuntimeError:  # of pipelined requests, uvicorn tells only the last that the connection has ended
            if not self.disconnected.done():
                raise


def _encoded(headers: Mapping[str, str]) -> list[tuple[bytes, bytes]]:
    return [(name.encode(), value.encode()) for name, value in {**_DEFAULT_HEADERS, **headers}.items()]
