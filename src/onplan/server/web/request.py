"""One HTTP request: its bounded body, and a reply that is whole or a stream."""

import asyncio
import math
import re
from collections.abc import Callable, Mapping
from http import HTTPStatus
from typing import TYPE_CHECKING, Any

from onplan.core.jsonvalue import Json
from onplan.core.limits import MAX_REQUEST_BYTES, MAX_SILENT_SECONDS, MAX_UPLOAD_SECONDS
from onplan.protocol import messages

if TYPE_CHECKING:
    from onplan.server.web.connection import Connection

_SLOWEST_BYTES_PER_SECOND = 10_000
_TOO_LARGE = f"The request is larger than {MAX_REQUEST_BYTES:,} bytes. Send less at a time."
_STATUS_LINES: dict[int, bytes] = {status: f"HTTP/1.1 {status} {status.phrase}\r\n".encode() for status in HTTPStatus}
_EVERY_REPLY_S = {"cache-control": "no-store", "x-content-type-options": "nosniff"}
_JSON = {"content-type": "application/json"}
_STREAM = {"content-type": "text/event-stream", "x-accel-buffering": "no"}
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")


class Rejected(Exception):
    """A request that is turned away before it means anything."""

    def __init__(self, status: int, message: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.headers = headers or {}


class Gone(Exception):
    """The client has closed the connection, or stopped reading it."""


def _lines(headers: Mapping[str, str]) -> bytes:
    lines = [f"{name}: {value}" for name, value in (_EVERY_REPLY_S | dict(headers)).items()]
    if any(map(_CONTROL.search, lines)):
        raise ValueError("a header holds a control character")
    return "\r\n".join(lines).encode()


_JSON_LINES = _lines(_JSON)


class HttpRequest:
    task: asyncio.Task[Any]
    """The one that answers it."""
    began = math.inf
    """When its turn came. What was looked up since then is current for it."""
    is_whole = False
    streaming = False
    is_answered = False
    on_gone: Callable[[], object] | None = None
    on_silence: Callable[[], object] | None = None
    """Called when its client has been sent nothing for a while."""

    def __init__(
        self, connection: "Connection", method: str, path: str, query: bytes, headers: dict[str, str], keeps_alive: bool
    ) -> None:
        self.connection = connection
        self.method = method
        self.path = path
        self.query = query
        self.headers = headers
        self.keeps_alive = keeps_alive
        self.pieces: list[bytes] = []
        """Of the body, not yet taken."""

    async def body(self, reserve: Callable[[int], None]) -> bytes:
        """`reserve` is told of each piece before it is kept, and may raise Rejected."""
        if not self.is_whole and int(self.headers.get("content-length", 0)) > MAX_REQUEST_BYTES:
            raise Rejected(413, _TOO_LARGE)
        kind = self.headers.get("content-type", "")
        if kind != "application/json" and kind.partition(";")[0].strip().lower() != "application/json":
            raise Rejected(415, "The body must be JSON. Send `Content-Type: application/json`.")
        if not self.is_whole:
            return await self._upload(reserve)
        body, self.pieces = b"".join(self.pieces), []  # it is short, or reading would have paused
        reserve(len(body))
        return body

    def on_disconnect(self) -> asyncio.Future[None]:
        """It ends when the client leaves. Cancel it when done."""
        return self.connection.loss()

    def reply(self, status: int, value: Json = None, headers: Mapping[str, str] | None = None) -> None:
        if value is None:
            self.send(status, b"", headers or {})
        else:
            self._send(status, messages.encode(value), _lines({**_JSON, **headers}) if headers else _JSON_LINES)

    def send(self, status: int, body: bytes, headers: Mapping[str, str]) -> None:
        self._send(status, body, _lines(headers))

    def begin_stream(self, headers: Mapping[str, str] | None = None) -> None:
        self.streaming = True
        self.connection.write(self._head(200, _lines({**_STREAM, **(headers or {})}), b"transfer-encoding: chunked"))

    def push(self, data: bytes, *, last: bool = False) -> None:
        """More of a stream, however far behind its client is."""
        chunk = (b"%x\r\n" % len(data), data, b"\r\n") if data else ()
        self.connection.write(*chunk, b"0\r\n\r\n" if last else b"")
        self.is_answered = last

    async def write(self, data: bytes, *, last: bool = False) -> None:
        """As `push`, once the client has caught up."""
        await self.connection.drained()
        if self.connection.is_lost:
            raise Gone
        self.push(data, last=last)

    def _send(self, status: int, body: bytes, lines: bytes) -> None:
        self.is_answered = True
        head = self._head(status, lines, b"content-length: %d" % len(body))
        self.connection.write(head, b"" if self.method == "HEAD" else body)

    def _head(self, status: int, lines: bytes, length: bytes) -> bytes:
        if not self.is_whole and "expect" in self.headers:  # the client may never send the body
            self.keeps_alive = False
        closing = b"" if self.keeps_alive else b"connection: close\r\n"
        date = self.connection.server.date
        return b"%b%b\r\n%b\r\ndate: %b\r\n%b\r\n" % (_STATUS_LINES[status], lines, length, date, closing)

    async def _upload(self, reserve: Callable[[int], None]) -> bytes:
        if self.headers.get("expect", "").lower() == "100-continue":
            self.connection.write(_STATUS_LINES[HTTPStatus.CONTINUE], b"\r\n")
        kept, size, now = [], 0, asyncio.get_running_loop().time
        deadline = now() + MAX_UPLOAD_SECONDS
        try:
            async with asyncio.timeout(MAX_SILENT_SECONDS) as patience:
                while self.is_whole or not self.connection.is_lost:
                    piece, self.pieces = b"".join(self.pieces), []
                    if (size := size + len(piece)) > MAX_REQUEST_BYTES:
                        raise Rejected(413, _TOO_LARGE)
                    reserve(len(piece))
                    kept.append(piece)
                    if self.is_whole:
                        return b"".join(kept)
                    # Each piece earns time by its size, so that a trickle cannot keep the request open.
                    earned = (patience.when() or 0) + len(piece) / _SLOWEST_BYTES_PER_SECOND
                    patience.reschedule(min(earned, now() + MAX_SILENT_SECONDS, deadline))
                    await self.connection.more_of_the_body()
        except TimeoutError:
            raise Rejected(408, "The request's body came too slowly. Send it again.") from None
        raise Gone
