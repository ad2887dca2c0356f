"""`/mcp`: MCP's Streamable HTTP transport."""

import asyncio
import time
from collections.abc import Awaitable
from typing import Any

from onplan.core.jsonvalue import Json, JsonObject
from onplan.core.structs import replace
from onplan.mediator.admission.runs import new_run
from onplan.protocol import headers, messages
from onplan.protocol.messages import HEADER_MISMATCH, INVALID_REQUEST, object_at
from onplan.protocol.revisions import LEGACY, MODERN
from onplan.server.auth.access import Access, Principal
from onplan.server.client import rpc
from onplan.server.client.exchange import has_modern_meta, require_modern_meta, unsupported
from onplan.server.client.legacy_session import LegacySession
from onplan.server.client.rpc import RpcError
from onplan.server.client.sender import Sender
from onplan.server.gateway import Gateway
from onplan.server.handlers import dispatch
from onplan.server.handlers.scopes import KnownRuns
from onplan.server.rejected import Rejected
from onplan.server.web import worker_proxy
from onplan.server.web.request import Disconnected, HttpRequest, Reserve
from onplan.server.web.sessions import HttpSession, Sessions
from onplan.server.web.sse import KEEP_ALIVE, KEEP_ALIVE_SECONDS, Outbox, PostResponse

_SESSION, _VERSION = headers.SESSION_HEADER.lower(), headers.VERSION_HEADER.lower()


class McpEndpoint:
    """Hands each message to `dispatch`. A modern request stands alone, and a legacy one belongs to a session."""

    def __init__(self, gateway: Gateway, access: Access) -> None:
        self._gateway = gateway
        self._access = access
        self._sessions = Sessions(gateway)
        self._known_runs = KnownRuns(gateway.installation)

    async def handle(self, request: HttpRequest, principal: Principal, reserve: Reserve) -> None:
        message: Json = None
        try:
            if request.method == "POST":
                body = await request.body(reserve)
                message = await self._gateway.installation.workers.parse(principal.caller.key, rpc.parse, body)
            if principal.is_remembered and not _is_new_call(message):
                await self._access.confirm(principal, request.headers)
            if request.method == "POST":
                if not await worker_proxy.relay_to_owner(request, body, message):
                    if (joined_run := request.headers.get("onplan-run")) is not None:
                        joined_run = await self._known_runs.id_of(joined_run, principal.caller)
                    await self._post(request, principal, joined_run, message)
            elif request.method not in ("GET", "DELETE") or _SESSION not in request.headers:
                raise Rejected(405, "Send MCP requests with POST. GET and DELETE need a session.", {"allow": "POST"})
            elif await worker_proxy.relay_to_owner(request, None, None):
                pass
            elif request.method == "GET":
                await self._stream(request, self._session(request, principal))
            else:
                self._sessions.end(principal.id, self._session(request, principal))
                request.reply(200)
        except RpcError as error:
            PostResponse(request).end(error.status, error.reply(rpc.id_of(message)))

    def _post(
        self, request: HttpRequest, principal: Principal, joined_run: str | None, message: Json
    ) -> Awaitable[None]:
        kind = "batch" if isinstance(message, list) else rpc.kind_of(message)
        opens = kind == "request" and message["method"] == "initialize"
        in_session = _SESSION in request.headers
        named_modern = request.headers.get(_VERSION, LEGACY[0]) not in LEGACY
        if kind != "batch" and ((named_modern and not (in_session or opens)) or has_modern_meta(message)):
            return self._modern(
                request, Sender(principal.caller, None, joined_run, principal.credential_is_valid), kind, message
            )
        if opens:
            sender = Sender(principal.caller, new_run(), joined_run, principal.credential_is_valid)
            return self._open(request, principal, sender, message)
        if in_session:
            return self._in_session(request, self._session(request, principal), joined_run, kind, message)
        problem = f"There is no session. Send `initialize` first and echo its Mcp-Session-Id, or speak {MODERN}."
        raise RpcError(INVALID_REQUEST, problem, status=400)

    def _session(self, request: HttpRequest, principal: Principal) -> HttpSession:
        found = self._sessions.find(principal, request.headers[_SESSION])
        if (version := request.headers.get(_VERSION, LEGACY[0])) not in LEGACY:
            raise unsupported(version)
        return found

    async def _modern(self, request: HttpRequest, sender: Sender, kind: str, message: JsonObject) -> None:
        if kind != "request":
            request.reply(202)
            return
        params = object_at(message, "params")
        version = require_modern_meta(object_at(params, "_meta"))
        wrong = headers.VERSION_HEADER if request.headers.get(_VERSION) != version else None
        if wrong is None and version != MODERN:
            raise unsupported(version)
        if wrong := wrong or headers.mismatch(request.headers, message["method"], params, {}):
            problem = f"The header {wrong} is missing, or differs from the body. Send it as the body says."
            raise RpcError(HEADER_MISMATCH, problem, status=400)
        if request.disconnected.done():
            raise Disconnected
        task = _own_task()

        def cancel(_: object) -> None:  # a modern client cancels a request by closing its connection
            task.cancel()

        request.disconnected.add_done_callback(cancel)
        try:
            with PostResponse(request) as response:
                exchange = dispatch.accept(self._gateway, message, sender, response.send, {}, None, request.headers)
                result = await dispatch.run(self._gateway, exchange, {}, task)
                response.end(200, None if result is None else messages.result(exchange.id, result))
        finally:
            request.disconnected.remove_done_callback(cancel)

    async def _open(self, request: HttpRequest, principal: Principal, sender: Sender, message: JsonObject) -> None:
        outbox = Outbox()
        opened = HttpSession(LegacySession(sender, object_at(message, "params"), outbox.put), outbox)
        self._sessions.add(principal, opened)
        try:
            exchange = dispatch.accept(self._gateway, message, sender, outbox.put, {}, opened.session)
            if (result := await dispatch.run(self._gateway, exchange, {}, _own_task())) is None:
                raise Disconnected
        except BaseException:
            self._sessions.end(principal.id, opened)
            raise
        request.reply(200, messages.result(exchange.id, result), {_SESSION: opened.id})

    async def _in_session(
        self, request: HttpRequest, found: HttpSession, joined_run: str | None, kind: str, message: Json
    ) -> None:
        gateway, session = self._gateway, found.session
        sender = (
            replace(session.sender, joined_run=joined_run)
            if joined_run and joined_run != session.sender.joined_run
            else session.sender
        )
        # A legacy client's dropped connection cancels nothing, and a question can still go out on the GET stream.
        with PostResponse(request, found.outbox.put) as response:
            if kind == "request":
                exchange = dispatch.accept(gateway, message, sender, response.send, session.running, session)
                if (result := await dispatch.run(gateway, exchange, session.running, _own_task())) is None:
                    response.end_as_empty_stream()
                else:
                    response.end(200, messages.result(exchange.id, result))
            elif kind == "batch":
                batch = dispatch.start_batch(gateway, message, sender, response.send, session)
                await asyncio.wait([batch])
                response.end(200, None if batch.cancelled() else batch.result() or None)
            else:
                dispatch.take_one_way(gateway, message, session.running, session)
                request.reply(202)

    async def _stream(self, request: HttpRequest, found: HttpSession) -> None:
        """Serves a session's GET stream. It replaces an earlier one, whose client may have left unnoticed."""
        outbox, found.stream = found.outbox, request
        outbox.changed.set()
        stopping = asyncio.create_task(self._gateway.stopping.wait())
        ends: list[asyncio.Future[Any]] = [request.disconnected, stopping]
        ended = asyncio.create_task(asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED))
        ended.add_done_callback(lambda _: outbox.changed.set())
        try:
            request.begin_stream()
            while found.stream is request and not found.ended and not ended.done():
                await request.write(outbox.take() or KEEP_ALIVE)
                if not outbox:
                    await outbox.wait(KEEP_ALIVE_SECONDS)
            await request.write(b"", last=True)
        finally:
            ended.cancel()
            stopping.cancel()
            found.stream = None if found.stream is request else found.stream
            found.session.last_heard = time.monotonic()


def _is_new_call(message: Json) -> bool:
    """Whether a transaction will decide on the message, and so check its API key, before anything comes of it."""
    if not isinstance(message, dict) or message.get("method") != "tools/call" or "id" not in message:
        return False
    return object_at(message, "params").get("requestState") is None


def _own_task() -> asyncio.Task[Any]:
    task = asyncio.current_task()
    assert task
    return task
