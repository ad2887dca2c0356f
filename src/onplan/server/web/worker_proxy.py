"""Relays a request to the worker that owns its session or parked call. Workers share a port, so no balancer can."""

import asyncio
from pathlib import Path

from onplan.core.jsonvalue import Json
from onplan.protocol.headers import SESSION_HEADER
from onplan.protocol.messages import object_at
from onplan.server.client import worker_ids
from onplan.server.web.request import Disconnected, HttpRequest

_SESSION = SESSION_HEADER.lower()
_HOP_BY_HOP = ("connection", "content-length", "transfer-encoding", "keep-alive", "date", "expect")


async def relay_to_owner(request: HttpRequest, body: bytes | None, message: Json) -> bool:
    """As `relay_to_issuer`, for a request to `/mcp`."""
    state = object_at(message, "params").get("requestState") if isinstance(message, dict) else None
    return await relay_to_issuer(request, body, request.headers.get(_SESSION) or state)


async def relay_to_issuer(request: HttpRequest, body: bytes | None, issued: object) -> bool:
    """Returns whether another worker has answered. False if the id is this worker's, or its issuer has died."""
    socket = worker_ids.socket_of_issuer(issued)
    return socket is not None and await request.unless_disconnected(asyncio.create_task(_relay(request, body, socket)))


async def _relay(request: HttpRequest, body: bytes | None, socket: Path) -> bool:
    import aiohttp

    headers = {name: value for name, value in request.headers.items() if name not in _HOP_BY_HOP}
    connector = aiohttp.UnixConnector(str(socket))
    try:
        async with (
            aiohttp.ClientSession(connector=connector, timeout=aiohttp.ClientTimeout()) as http,
            http.request(request.method, f"http://worker{request.path}", data=body, headers=headers) as reply,
        ):
            theirs = {name.lower(): value for name, value in reply.headers.items() if name.lower() not in _HOP_BY_HOP}
            if reply.content_type != "text/event-stream":
                request.send(reply.status, await reply.read(), theirs)
                return True
            request.begin_stream(theirs)
            async for piece in reply.content.iter_any():
                await request.write(piece)
            await request.write(b"", last=True)
    except aiohttp.ClientConnectorError:
        return False
    except aiohttp.ClientError:
        # The call may have run, so the client must not get the 404 that makes it send the call again.
        raise Disconnected from None
    return True
