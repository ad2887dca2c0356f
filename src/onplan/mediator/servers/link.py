"""One connection to one server, with the state of its pins."""

import asyncio
import math
import time
from collections import Counter
from contextlib import suppress
from typing import Protocol

from msgspec import structs

from onplan.config.model import OwnedServer, ServerConfig
from onplan.core.call import Owner, Target
from onplan.core.errors import StoreError, UpstreamError
from onplan.core.jsonvalue import Json, JsonObject
from onplan.core.structs import replace
from onplan.core.text.wording import quoted
from onplan.core.values.addresses import folder_of
from onplan.mediator.servers.call_context import ClientPeer, Deployment
from onplan.mediator.servers.question_policy import QuestionPolicy, offered
from onplan.mediator.servers.question_router import QuestionRouter
from onplan.mediator.servers.sanitize import Screen
from onplan.mediator.state import locking, owner_failures, pinning
from onplan.mediator.state.installation import Installation
from onplan.mediator.state.pin_sources import definitions_in, source_for
from onplan.protocol.revisions import LISTS, LOG_LEVELS, MODERN
from onplan.store import Transaction
from onplan.upstream import Listing, Trace, Upstream
from onplan.upstream.sandbox.off_limits import OffLimits

RESOURCE_UPDATED = "notifications/resources/updated"
LIST_CHANGES = {f"notifications/{name}/list_changed": name for name in LISTS}

_SET_LEVEL_SECONDS = 5
_QUICK_START_SECONDS = 3
_EVENTS_WITHOUT_A_CAUSE = ("connected", "list_changed")
_EVENTS_OF_THE_CONNECTION = ("connected", "connect_failed", "disconnected")
_OUTDATED = "is restarted, because a person has accepted another definition than the one that it showed."
_READ_AT_EACH_CALL = {
    name: getattr(ServerConfig(), name)
    for name in (
        *("trust", "risk", "tools", "labels", "redact", "environment"),
        *("timeout", "sampling", "attest", "shared", "tenants"),
    )
}


class LinkUser(Protocol):
    """What a link needs of each `ServerSet` that uses it."""

    def relisted(self, link: "ServerLink", announced: set[str]) -> None: ...

    def resource_updated(self, link: "ServerLink", params: JsonObject) -> None: ...

    def is_foreign_tool(self, server: str, name: str) -> bool: ...


class ServerLink:
    """One connection to one server, which several server sets may share.

    Each listing is compared with the accepted pins before any set sees it, and the sets are told of every change.
    The link is its `Upstream`'s observer (`listed`, `event`) and its `QuestionRouter`'s host.
    """

    def __init__(
        self,
        installation: Installation,
        name: str,
        server: ServerConfig,
        deployment: Deployment,
        client: JsonObject,
        sole_client: ClientPeer | None,
        trace: Trace | None,
    ) -> None:
        """`client` is the capabilities of the clients whose calls the link will carry."""
        self.name = name
        self.began = time.monotonic()
        self.users: set[LinkUser] = set()
        self.listing: Listing | None = None
        self.states: pinning.States = {}
        self.first_listed: float | None = None
        self.is_late = False
        """This server, or the shared copy of it, was waited for in vain. A host's lists do not wait for it again."""
        self.unreachable = False
        self.has_unaccepted = False
        """Some definition is new or changed, and waits for a person to accept it. Always false under the tools lock."""
        self.roots: tuple[str, ...] = ()
        """The folders that a legacy server's sole client gave it. A modern server asks each call's client anew."""
        self._installation = installation
        self._deployment = deployment
        self._config = server
        self._off_limits = OffLimits.of(installation.config)
        self._owner = server.owner if isinstance(server, OwnedServer) else None
        self._source = source_for(installation.config, name, self._owner)
        self._locked = locking.entry_of(installation.config, name)
        self._loop = asyncio.get_running_loop()
        self._pinning = asyncio.Lock()
        self._announced: set[str] = set()
        self._log_level = len(LOG_LEVELS)
        self._watchers: Counter[str] = Counter()
        self.router = QuestionRouter(self, offered(client, self._config, deployment), sole_client)
        self.upstream = Upstream(
            name,
            self._config,
            host=self.router,
            observer=self,
            masker=installation.config.masker,
            log_dir=installation.config.state_dir / "logs" / (self._owner.key if self._owner else ""),
            state_dir=installation.config.state_dir,
            off_limits=self._off_limits,
            trace=trace,
            is_shared=deployment.is_shared,
        )

    @property
    def is_modern(self) -> bool:
        return self.upstream.revision == MODERN

    @property
    def is_current(self) -> bool:
        """Whether `refresh` has nothing to do."""
        return not (self.unreachable or self.has_unaccepted) and self.upstream.is_fresh

    def is_connection_of(self, server: ServerConfig) -> bool:
        """Whether this link can serve `server`: its settings differ at most in those that are read at each call.

        An edit of the server's entry in the tools lock needs a new link too, which compares the definitions anew.
        """
        if not locking.is_same_entry(self._locked, locking.entry_of(self._installation.config, self.name)):
            return False
        if server.sandbox and self._off_limits != OffLimits.of(self._installation.config):
            return False
        return structs.replace(server, **_READ_AT_EACH_CALL) == structs.replace(self._config, **_READ_AT_EACH_CALL)

    async def refresh(self) -> UpstreamError | None:
        """Brings the listing up to date. Returns the error if the server cannot be reached."""
        try:
            await self.upstream.ready()
        except UpstreamError as error:
            self.unreachable = True
            return error
        self.unreachable = False
        await self.repin()
        return None

    async def repin(self) -> None:
        """Compares the listing with the pins again, since a person may have accepted one in another process."""
        if self.has_unaccepted:
            async with self._pinning:
                if self.listing:
                    await self._pin(self.listing, is_fresh=False)

    def as_accepted(self, tx: Transaction, target: Target) -> Target:
        """The target, withheld if another process has accepted another definition. Any thread may call it."""
        if target.availability != "offered" or target.kind not in ("tool", "prompt") or self._locked is not None:
            return target
        own_name = target.name.removeprefix(f"{self.name}__")
        if tx.pins.accepted_pin(self._source.id, target.kind, own_name) in (None, target.pin):
            return target
        self._loop.call_soon_threadsafe(self.upstream.restart, _OUTDATED)
        note = f"a person has accepted another definition of {quoted(target.name)}, so its server is being restarted"
        return replace(target, availability="changed", note=note)

    async def usual_start_seconds(self) -> int:
        """How long the server took when it was last started, if that was long."""
        with suppress(StoreError):
            if origin := await self._installation.write(lambda tx: tx.pins.origin(self._source.id)):
                return origin.start_seconds
        return 0

    async def watch(self, more: Counter[str], fewer: Counter[str]) -> None:
        self._watchers = self._watchers + more - fewer
        await self.upstream.watch(frozenset(self._watchers))

    async def lower_log_level(self, level: str) -> None:
        """Makes a legacy server log from `level` on, unless it does so already. A modern one is told in each call."""
        # A higher level would silence the server for the callers who have set none.
        level = min(level, "info", key=LOG_LEVELS.index)
        if self.upstream.is_fresh and not self.is_modern and LOG_LEVELS.index(level) < self._log_level:
            self._log_level = LOG_LEVELS.index(level)
            with suppress(UpstreamError):
                await self.upstream.request("logging/setLevel", {"level": level}, timeout=_SET_LEVEL_SECONDS)

    async def listed(self, server: str, listing: Listing) -> None:
        if self.first_listed is None:
            seconds = math.ceil(time.monotonic() - self.began)
            is_slow = _QUICK_START_SECONDS < seconds <= self._config.connect_timeout
            origin = replace(self._source.origin, start_seconds=seconds if is_slow else 0)
            self._source = replace(self._source, origin=origin)
        async with self._pinning:
            await self._pin(listing, is_fresh=True)
        self.first_listed = self.first_listed or time.monotonic()

    def event(self, server: str, event: str, detail: str) -> None:
        if event == "connected":
            self._log_level = len(LOG_LEVELS)
        if self._owner and event in _EVENTS_OF_THE_CONNECTION:
            self._loop.call_soon(self._note_state, self._owner)  # the status has the whole cause only after the event
        if self._owner and self._deployment.is_shared and event not in _EVENTS_WITHOUT_A_CAUSE:
            detail = self.upstream.reporter.referring_to(detail)  # the owner's tenant can read this record
        installation, owner = self._installation, self._owner
        whose = {"user": owner.user, "tenant": owner.tenant} if owner else {}
        installation.write_behind(
            lambda tx: installation.record(tx, "transport", server=server, event=event, detail=detail, **whose)
        )

    def question_policy(self) -> QuestionPolicy:
        def is_foreign_tool(tool: str) -> bool:
            return any(user.is_foreign_tool(self.name, tool) for user in self.users)

        settings = self._installation.config.servers.get(self.name, self._config)
        return QuestionPolicy(self.name, settings, self._deployment, is_foreign_tool)

    @property
    def screen(self) -> Screen:
        config = self._installation.config
        settings = config.servers.get(self.name, self._config)
        return Screen(config, settings.redact, is_attested=settings.attest)

    def answered(self, result: Json) -> None:
        self._installation.own_files.note_roots(self.name, result)
        if isinstance(result, dict) and isinstance(roots := result.get("roots"), list) and not self.is_modern:
            self.roots = tuple(filter(None, map(folder_of, roots)))

    def announced(self, method: str, params: JsonObject) -> bool:
        if method in LIST_CHANGES:
            self._announced.add(LIST_CHANGES[method])
        elif method == RESOURCE_UPDATED:
            shown = self.screen.masked(params)
            for user in list(self.users):
                user.resource_updated(self, shown)
        return method in LIST_CHANGES or method == RESOURCE_UPDATED

    def _note_state(self, owner: Owner) -> None:
        owner_failures.note(self._installation.config, self.name, owner, self.upstream.status().error)

    async def _pin(self, listing: Listing, *, is_fresh: bool) -> None:
        if not self.users:  # the config has dropped this server, which only finishes its calls
            return
        shown = definitions_in(listing)
        installation, source, before = self._installation, self._source, self.states
        if is_fresh:
            states = await installation.write(lambda tx: pinning.compare(installation, tx, source, shown))
        else:
            states = await installation.write(lambda tx: pinning.compare_again(installation, tx, source, shown, before))
            if any(state == "changed" != before[key] for key, state in states.items()):
                self.upstream.restart(_OUTDATED)
        announced, self._announced = self._announced, set()
        if announced or (listing, states) != (self.listing, self.states):
            self.listing, self.states = listing, states
            self.has_unaccepted = self._locked is None and any(state != "pinned" for state in states.values())
            for user in list(self.users):
                user.relisted(self, announced)
