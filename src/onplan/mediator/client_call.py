"""A call of the SDK or of the gateway, as admission sees it: its target is looked up among the configured servers."""

import msgspec

from onplan.core.call import Call, Target
from onplan.core.errors import ConfigError, UpstreamError
from onplan.core.structs import replace
from onplan.core.text.wording import did_you_mean, quoted
from onplan.mediator import spans
from onplan.mediator.admission import host_questions
from onplan.mediator.admission.admit import IncomingCall
from onplan.mediator.admission.admitted import Admission
from onplan.mediator.admission.hold_notices import tell_the_desktop
from onplan.mediator.admission.request import Request
from onplan.mediator.admission.runs import Scope
from onplan.mediator.servers.call_context import OnHold
from onplan.mediator.servers.server_set import ServerSet
from onplan.mediator.state import destination
from onplan.mediator.state.catalogue import Catalogue, Entry, NamedKind, find_resource
from onplan.mediator.state.installation import logger
from onplan.store import Transaction
from onplan.telemetry.context import trace_id_of
from onplan.telemetry.spans import UNTRACED, Span


class Found(msgspec.Struct, frozen=True):
    """The result of looking a call's target up in `catalogue`, which each edit of the config replaces."""

    entry: Entry
    catalogue: Catalogue
    failure: UpstreamError | None = None
    """Why the target's server cannot be reached."""


class ClientCall(IncomingCall):
    """With `entry`, the target is that one, and is not looked up. With `via`, a function stands in for its server."""

    entry: Entry
    """The target's entry in the catalogue, as the last look-up found it."""
    failure: UpstreamError | None = None
    """Why the target's server cannot be reached."""
    found: Found | None = None
    """The caller's own look-up, which serves for the first decision."""
    on_hold: OnHold | None = None
    span: Span = UNTRACED
    _operation = ""

    def __init__(
        self, server_set: ServerSet, scope: Scope, request: Request, *, entry: Entry | None = None, via: bool = False
    ) -> None:
        super().__init__(server_set.installation, scope, request)
        self._server_set = server_set
        self._fixed = entry
        self._via = via

    def trace(self, span: Span, operation: str) -> None:
        self.span, self._operation = span, operation
        self.trace_id = trace_id_of(span.carrier) if span.carrier else None

    async def find_target(self) -> Target:
        catalogue = self._server_set.catalogue
        found, self.found = Found(self._fixed, catalogue) if self._fixed else self.found, None
        if found is None or found.catalogue is not catalogue:
            found = await find_entry(self._server_set, self.request)
        self.entry, failure = found.entry, found.failure
        target, config = self.entry.target, self.installation.config
        spans.note_target(self.span, self._operation, target, target.name, config.masker)
        if target.server in config.tool_groups and not (self._via or self._fixed):
            self.spends = False  # nothing could run it, so the caller will only be told to pass its function
        if self._via and target.server in config.servers:
            target = replace(target, exposes=True)  # a server's `trust` says nothing about the function in its place
        self.failure = failure if self.spends and target.availability == "unreachable" else None
        if self.failure and target.exposes:  # the failure quotes the server's own output
            self.scope = replace(self.scope, exposed=True)
        if self.request.idempotency_key and (server := config.servers.get(target.server or "")):
            self.timeout = server.timeout_for(self.entry.own_name)
        link = self._server_set.links.get(target.server or "")
        return destination.within_roots(target, link.roots) if link and link.roots else target

    def read_ahead(self, tx: Transaction, call: Call) -> None:
        self._server_set.as_accepted(tx, call)

    def before_decision(self, tx: Transaction, call: Call, now: float) -> Call:
        call = self._server_set.as_accepted(tx, call)
        if self.scope.asked:
            host_questions.approve_call(self.installation, tx, self.scope.asked, call, self.scope.caller)
        return call

    async def on_recorded(self, admission: Admission) -> None:
        if self.span.recording:
            spans.note_decision(self.span, admission)
        if admission.wait and self.spends:
            if self.on_hold:
                await self.on_hold(admission.decision)
            if self._server_set.deployment.is_gateway:
                logger.warning("onplan: a call waits for you. See `onplan holds %s`.", admission.decision.hold_id)
                target = self.entry.target
                tell_the_desktop(self.installation, admission.decision.hold_id or "", target.kind, target.name)


async def find_entry(server_set: ServerSet, request: Request) -> Found:
    """The request's target, once its server's lists are current."""
    if request.kind == "resource":
        if request.server not in (None, *server_set.links):
            hint = did_you_mean(str(request.server), server_set.links)
            raise ConfigError(f"There is no server {quoted(request.server)}. {hint}")
        await server_set.refresh_all()
        named = (name for name in server_set.links if request.server in (None, name))
        target = find_resource(server_set.catalogue, request.name, list(filter(server_set.offers_resources, named)))
        return Found(Entry(target, request.name, {}), server_set.catalogue)
    kind: NamedKind = "prompt" if request.kind == "prompt" else "tool"
    entry, failure = server_set.catalogue.find(kind, request.name), None
    server = entry.target.server or server_set.catalogue.owner(request.name)
    if server is None:  # perhaps an alias, of a server that has not listed its tools yet
        await server_set.refresh_all()
    elif (link := server_set.links.get(server)) and not (link.is_current and entry.target.availability == "offered"):
        failure = await link.refresh()
    else:
        return Found(entry, server_set.catalogue)
    return Found(server_set.catalogue.find(kind, request.name), server_set.catalogue, failure)
