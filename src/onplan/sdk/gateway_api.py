"""The HTTP client for the `/v1` API of `onplan serve`. It never sends a request twice."""

import io
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import urlsplit

import msgspec

from onplan.core.errors import ConfigError, UpstreamError
from onplan.core.values.addresses import is_loopback, url_host
from onplan.protocol import api, messages
from onplan.telemetry import context

if TYPE_CHECKING:
    import aiohttp

T = TypeVar("T")

_CONNECT_SECONDS = 10
# For requests that wait neither on a person nor on a tool.
_REPLY_SECONDS = 120


class GatewayApi:
    def __init__(self, url: object, api_key: object) -> None:
        if not isinstance(url, str) or (place := url_host(url)) is None or urlsplit(url).query:
            raise ConfigError("`url` takes the gateway's address, such as http://127.0.0.1:8750.")
        if not isinstance(api_key, str) or not (api_key.strip().isascii() and api_key.strip().isprintable()):
            raise ConfigError("`url` needs `api_key`. Make one with `onplan keys create NAME`.")
        self._url = url.rstrip("/").removesuffix("/mcp").removesuffix("/v1")
        self._headers = {"Authorization": f"Bearer {api_key.strip()}", "Content-Type": "application/json"}
        self._uses_proxies = not is_loopback(place[0])
        self._http: aiohttp.ClientSession | None = None

    async def get(self, path: str, kind: type[T], query: Mapping[str, str] | None = None) -> T:
        return await self._send("GET", path, kind, _REPLY_SECONDS, params=query)

    async def post(self, path: str, body: msgspec.Struct, kind: type[T], *, no_timeout: bool = False) -> T:
        data = messages.encode(msgspec.to_builtins(body))
        return await self._send("POST", path, kind, None if no_timeout else _REPLY_SECONDS, data=io.BytesIO(data))

    async def events(self, path: str, body: msgspec.Struct, kind: type[T]) -> AsyncGenerator[T, None]:
        """The events of a stream, in which the gateway puts each on one line. A failure among them is raised."""
        sent, unread = io.BytesIO(messages.encode(msgspec.to_builtins(body))), b""
        async with self._request("POST", path, None, _REPLY_SECONDS, data=sent) as reply:
            if reply.status != 200 or reply.content_type != "text/event-stream":
                self._decoded(path, reply.status, await reply.read(), kind, is_failure=True)
            async for piece in reply.content.iter_any():
                *lines, unread = (unread + piece).split(b"\n")
                for data in (line.removeprefix(b"data: ") for line in lines if line.startswith(b"data: ")):
                    yield self._decoded(path, reply.status, data, kind, is_failure=data.startswith(b'{"error"'))

    async def close(self) -> None:
        if self._http:
            await self._http.close()

    async def _send(self, method: str, path: str, kind: type[T], seconds: float | None, **options: Any) -> T:
        async with self._request(method, path, seconds, **options) as reply:
            data = await reply.read()
        return self._decoded(path, reply.status, data, kind, is_failure=reply.status != 200)

    @asynccontextmanager
    async def _request(
        self, method: str, path: str, seconds: float | None, silence: float | None = None, **options: Any
    ) -> AsyncIterator["aiohttp.ClientResponse"]:
        import aiohttp  # slow to import, and `local` mode does not need it

        if self._http is None:
            connector = aiohttp.TCPConnector(limit=0)
            self._http = aiohttp.ClientSession(connector=connector, headers=self._headers, trust_env=self._uses_proxies)
        timeout = aiohttp.ClientTimeout(seconds, sock_connect=_CONNECT_SECONDS, sock_read=silence)
        may_run = path == "/v1/calls"
        try:
            async with self._http.request(
                method,
                self._url + path,
                headers=context.of_program(),
                timeout=timeout,
                allow_redirects=False,
                **options,
            ) as reply:
                yield reply
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError):
            message = f"The gateway at {self._url} cannot be reached, so nothing was run. Start `onplan serve`."
            raise UpstreamError(message, sent=False) from None
        except (aiohttp.ClientError, TimeoutError):
            advice = "The call may have run: repeat it only under its idempotency key." if may_run else "Try again."
            message = f"The gateway at {self._url} did not answer. {advice}"
            raise UpstreamError(message, kind="disconnected", sent=may_run) from None

    def _decoded(self, path: str, status: int, data: bytes, kind: type[T], *, is_failure: bool) -> T:
        try:
            if not is_failure:
                return msgspec.convert(messages.decode(data), kind)
            error = msgspec.convert(messages.decode(data), api.FailureReply).error.as_error()
        except ValueError:
            message = f"{self._url} answered with HTTP {status}, and not as onplan does. Check `url` and any proxy."
            raise UpstreamError(message, kind="http_error", sent=path == "/v1/calls") from None
        raise error
