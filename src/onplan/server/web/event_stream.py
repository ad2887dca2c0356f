"""Sends the events of a `/v1` handler as a stream, for as long as the gateway and the caller's credential last."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing

import msgspec

from onplan.server.client.sender import Sender
from onplan.server.gateway import Gateway
from onplan.server.web.sse import PostResponse
from onplan.upstream.tasks import wait_all

_CREDENTIAL_POLL_SECONDS = 1


async def send_events(
    gateway: Gateway, sender: Sender, response: PostResponse, events: AsyncGenerator[object, None]
) -> None:
    """Raises what `events` raises. The stream begins with the first event, so an earlier error keeps its status."""

    async def send_the_rest() -> None:
        async for event in events:
            response.send(msgspec.to_builtins(event))

    async with aclosing(events):
        response.send(msgspec.to_builtins(await anext(events)))
        sending, stopping = asyncio.create_task(send_the_rest()), asyncio.create_task(gateway.stopping.wait())
        try:
            with response:
                while not sender.credential_has_expired() and await sender.credential_lasts():
                    ends = [sending, stopping]
                    done, _ = await asyncio.wait(
                        ends, timeout=_CREDENTIAL_POLL_SECONDS, return_when=asyncio.FIRST_COMPLETED
                    )
                    if sending in done:
                        sending.result()
                    if done:
                        break
        finally:
            sending.cancel()
            stopping.cancel()
            await wait_all([sending])
