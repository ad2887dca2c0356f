"""The program's own server connections in `sdk` mode. The gateway decides, and keeps the pins and the audit log."""

import asyncio
from collections import defaultdict, deque
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from functools import cache
from typing import Final

from onplan.config import Config
from onplan.core.errors import UpstreamError
from onplan.core.jsonvalue import Json, JsonObject
from onplan.core.schemas.definitions import pin_of
from onplan.core.schemas.schema import Schema
from onplan.core.structs import replace
from onplan.mediator.admission.outcomes import Outcome
from onplan.mediator.admission.request import Request
from onplan.mediator.forwarding import changed, params_of
from onplan.mediator.screening import screened
from onplan.mediator.servers.call_context import CallContext, ClientPeer, Deployment
from onplan.mediator.servers.change_feed import is_update_of
from onplan.mediator.servers.link import RESOURCE_UPDATED
from onplan.mediator.servers.question_policy import QuestionPolicy, is_foreign_tool, offered
from onplan.mediator.servers.question_router import QuestionRouter
from onplan.mediator.servers.sanitize import Screen
from onplan.mediator.state.catalogue import Catalogue, output_schema_of
from onplan.mediator.state.installation import logger
from onplan.mediator.subscribing import WaitingUpdates
from onplan.protocol.api import MAX_SANDBOX_EVENTS, AdmissionReply, SandboxEvent
from onplan.protocol.definitions import repaired
from onplan.protocol.questions import ELICITATION_COMPLETE
from onplan.protocol.revisions import METHOD_OF
from onplan.telemetry import context
from onplan.upstream import Listing, Trace, Upstream
from onplan.upstream.interface import Attest
from onplan.upstream.sandbox.off_limits import OffLimits
from onplan.upstream.tasks import Tasks

_SANDBOX_EVENTS: Final = ("sandbox_refused", "sandbox_file_changed")


class _Server:
    """One server's `Upstream`, with the digests of the definitions that it last listed."""

    def __init__(
        self, name: str, config: Config, peer: ClientPeer, trace: Trace | None, listings: dict[str, Listing]
    ) -> None:
        """`listings` is shared by all of the program's servers, and has the latest of each."""
        self.name = name
        self.watchers: dict[WaitingUpdates, str] = {}
        """The URI of each subscription."""
        self._listings = listings
        self.settings = config.servers[name]
        self.pins: dict[tuple[str, str], str] = {}
        self.output_schemas: dict[str, Schema | None] = {}
        self.unreported: deque[SandboxEvent] = deque(maxlen=MAX_SANDBOX_EVENTS)
        self._config = config
        self.screen = Screen.of(config, name)
        host = QuestionRouter(self, offered(peer.capabilities, self.settings, Deployment()), peer)
        log_dir = config.state_dir / "logs"
        self.upstream = Upstream(
            name,
            self.settings,
            host=host,
            observer=self,
            masker=config.masker,
            log_dir=log_dir,
            state_dir=config.state_dir,
            off_limits=OffLimits.of(config),
            trace=trace,
        )

    async def listed(self, server: str, listing: Listing) -> None:
        self._listings[self.name] = listing
        lists = (("tool", listing.tools), ("prompt", listing.prompts))
        self.pins = {(kind, item["name"]): pin_of(item) for kind, items in lists for item in items}
        self.output_schemas = {tool["name"]: output_schema_of(repaired("tool", tool)) for tool in listing.tools}

    def event(self, server: str, event: str, detail: str) -> None:
        logger.info("onplan: %s: %s: %s", server, event, detail)
        self.unreported.extend(SandboxEvent(event=each, detail=detail) for each in _SANDBOX_EVENTS if each == event)

    def question_policy(self) -> QuestionPolicy:
        others = tuple(f"{name}__" for name in self._config.servers if name != self.name)

        @cache
        def catalogue() -> Catalogue:
            """Only for the names that models see. The gateway keeps the pins."""
            known = Catalogue(self._config)
            for server, listing in self._listings.items():
                known.update(server, listing, defaultdict(lambda: "pinned"))
            return known

        def is_foreign(tool: str) -> bool:
            return tool.startswith(others) or is_foreign_tool(catalogue(), self.name, tool)

        return QuestionPolicy(self.name, self.settings, Deployment(), is_foreign)

    async def watch(self) -> None:
        await self.upstream.watch(frozenset(self.watchers.values()))

    async def watch_less(self) -> None:
        with suppress(UpstreamError):  # a server that is down is sent its subscriptions when it is back
            await self.watch()

    def answered(self, result: Json) -> None:
        pass

    def announced(self, method: str, params: JsonObject) -> bool:
        if method == RESOURCE_UPDATED:
            updated = str(self.screen.masked(params).get("uri"))
            for waiting, uri in self.watchers.items():
                if is_update_of(uri, updated):
                    waiting.add(updated)
        return method != ELICITATION_COMPLETE  # a program has no use for other notifications


def _not_connected(server: str) -> UpstreamError:
    message = f"Server {server!r} has `per`, or is not in this program's config. Use mode='proxy'."
    return UpstreamError(message, server, sent=False)


class DirectServers:
    """Sends admitted calls to the servers, but only if the program's copy of the definition matches the pin."""

    def __init__(self, config: Config, peer: ClientPeer, trace: Trace | None) -> None:
        self.config, self._peer = config, peer
        # Only the gateway knows whose key the program has, so only it can pick an owner's copy.
        names = [name for name, server in config.servers.items() if not server.per]
        listings: dict[str, Listing] = {}
        self._servers = {name: _Server(name, config, peer, trace, listings) for name in names}
        self._background = Tasks()

    def start(self) -> None:
        for server in self._servers.values():
            server.upstream.start()

    async def close(self) -> None:
        await self._background.cancel()
        await asyncio.gather(*(server.upstream.close() for server in self._servers.values()))

    async def pin_of(self, request: Request) -> str | None:
        """The digest of this copy's definition. None for an alias, which `call` compares once it is resolved."""
        for name, server in self._servers.items():
            if request.kind != "resource" and request.name.startswith(f"{name}__"):
                with suppress(UpstreamError):
                    await server.upstream.ready()
                if pin := server.pins.get((request.kind, request.name.removeprefix(f"{name}__"))):
                    return pin
        if request.name.partition("__")[0] not in (*self._servers, *self.config.tool_groups):
            # A server refuses an attestation that is older than its process, so it must be up before one is issued.
            attested = (server.upstream.ready() for server in self._servers.values() if server.settings.attest)
            await asyncio.gather(*attested, return_exceptions=True)
        return None

    @asynccontextmanager
    async def watching(self, name: str, uri: str, redact: tuple[str, ...]) -> AsyncIterator[WaitingUpdates]:
        """Subscribes at the server, and collects its updates."""
        if (server := self._servers.get(name)) is None:
            raise _not_connected(name)
        server.screen = replace(Screen.of(self.config, name).redacting(redact), is_attested=server.screen.is_attested)
        waiting = WaitingUpdates(uri)
        server.watchers[waiting] = uri
        try:
            await server.watch()
            yield waiting
        finally:
            del server.watchers[waiting]
            self._background.spawn(server.watch_less())

    def take_sandbox_events(self, name: str) -> tuple[SandboxEvent, ...]:
        """What the server's sandbox has reported since this was last asked, for the gateway's audit log."""
        events = server.unreported if (server := self._servers.get(name)) else deque()
        return tuple(events.popleft() for _ in range(len(events)))

    async def call(
        self, request: Request, admission: AdmissionReply, attest: Attest | None, recheck: Callable[[], Awaitable[None]]
    ) -> Outcome:
        """Sends the call, and returns its screened result or error. `recheck` is as in `CallContext`."""
        server, own_name = self._servers.get(admission.server), admission.own_name
        if server is None:
            return Outcome.of_error(_not_connected(admission.server))
        # The gateway's config may redact more than this program's, and that holds for the server's questions too.
        screen = Screen.of(self.config, server.name).redacting(admission.redact)
        server.screen = screen = replace(screen, is_attested=True) if attest or server.screen.is_attested else screen

        def still_as_decided() -> None:
            if request.kind != "resource" and server.pins.get((request.kind, own_name)) != admission.pin:
                raise changed(request.name, server.name)

        call = CallContext(peer=self._peer, attest=attest, recheck=recheck, for_program=True)
        try:
            reply = await server.upstream.request(
                METHOD_OF[request.kind],
                context.with_carrier(params_of(request.kind, own_name, request.args), context.of_program()),
                timeout=server.settings.timeout_for(own_name),
                before_send=still_as_decided,
                options=call,
            )
            outcome = Outcome.of_reply(reply)
        except UpstreamError as error:
            outcome = Outcome.of_error(error)
        schema = server.output_schemas.get(own_name) if request.kind == "tool" else None
        return await screened(replace(outcome, given=call.given), screen, schema=schema)
