"""Who may hear that a resource has changed: whoever may read it, for as long as nothing blocks that read."""

import asyncio
from collections.abc import AsyncGenerator

from onplan.core.errors import ConfigError, refusal
from onplan.core.limits import MAX_URI_CHARS
from onplan.mediator.admission.admit import readmit
from onplan.mediator.admission.request import Request
from onplan.mediator.admission.runs import Scope
from onplan.mediator.client_call import ClientCall
from onplan.mediator.mediator import Mediator
from onplan.mediator.servers.change_feed import ChangeFeed
from onplan.mediator.state.catalogue import Entry
from onplan.protocol.api import MAX_WAITING_UPDATES
from onplan.upstream.tasks import is_set_within

RECHECK_SECONDS = 60


class WaitingUpdates:
    """The URIs that have changed and are not handed on yet, each once. Past a limit, the subscribed one stands in."""

    def __init__(self, subscribed: str) -> None:
        self._subscribed = subscribed
        self._uris: dict[str, None] = {}
        self._any = asyncio.Event()

    def add(self, uri: str) -> None:
        has_room = uri in self._uris or len(self._uris) < MAX_WAITING_UPDATES - 1
        self._uris[uri if has_room and len(uri) <= MAX_URI_CHARS else self._subscribed] = None
        self._any.set()

    async def take(self) -> list[str]:
        """Waits for an update. Returns none once it is time to check the subscription again."""
        await is_set_within(self._any, RECHECK_SECONDS)
        self._any.clear()
        uris, self._uris = list(self._uris), {}
        return uris


async def decide(mediator: Mediator, scope: Scope, request: Request) -> str:
    """Decides a subscription as a check of the read. Returns the resource's server, or raises the refusal."""
    decision = await mediator.check(scope, request)
    if not decision.allowed:
        raise refusal(decision)
    server = (await mediator.find(request)).entry.target.server or ""
    if not mediator.announces_updates(server):
        raise ConfigError(f"Server {server!r} announces no updates. Read the resource again instead.")
    return server


async def recheck(mediator: Mediator, scope: Scope, server: str, uri: str) -> None:
    """Raises and records the refusal if the subscription must end. It is decided like a later round of the read.

    So no rate is counted and no hold is opened, and a server that is down ends nothing.
    """
    server_set = mediator.server_set
    if server not in server_set.links:
        raise ConfigError(f"Server {server!r} is not in the config. Add it, and subscribe again.")
    entry = Entry(server_set.catalogue.target(server, "resource", uri), uri, {})
    incoming = ClientCall(server_set, scope, Request.of("resource", uri, server=server), entry=entry)
    decision, _ = await readmit(incoming, (), None)
    if not decision.allowed:
        raise refusal(decision)


async def updates(mediator: Mediator, scope: Scope, request: Request) -> AsyncGenerator[list[str], None]:
    """Subscribes, and yields an empty list. Then it yields the URIs that have changed, until `recheck` raises."""
    server, uri = await decide(mediator, scope, request), request.name
    waiting = WaitingUpdates(uri)
    feed = ChangeFeed(scope.caller, (), lambda _, params: waiting.add(params["uri"]))
    try:
        await feed.follow(mediator.server_set)
        await feed.watch(server, uri, uri)
        yield []
        while True:
            uris = await waiting.take()
            await recheck(mediator, scope, server, uri)
            if uris:
                yield uris
    finally:
        feed.close()
