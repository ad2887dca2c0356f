"""Sends an admitted call to its server."""

import asyncio
from collections.abc import Callable

from onplan.core.call import Kind
from onplan.core.errors import UpstreamError
from onplan.core.jsonvalue import JsonObject
from onplan.core.text.wording import quoted
from onplan.mediator import spans
from onplan.mediator.admission.admitted import Admission
from onplan.mediator.admission.request import Request
from onplan.mediator.attesting import attest
from onplan.mediator.servers.call_context import CallContext
from onplan.mediator.servers.link import ServerLink
from onplan.mediator.servers.sanitize import without
from onplan.mediator.servers.server_set import ServerSet
from onplan.mediator.state.catalogue import Entry
from onplan.protocol.revisions import METHOD_OF, TASKS_EXTENSION
from onplan.telemetry.context import with_carrier
from onplan.telemetry.spans import Span
from onplan.upstream import Reply
from onplan.upstream.interface import Attest


def params_of(kind: Kind, own_name: str, args: JsonObject) -> JsonObject:
    return {"uri": own_name} if kind == "resource" else {"name": own_name, "arguments": args}


def attester(server_set: ServerSet, admission: Admission, method: str, name: str, args: object) -> Attest | None:
    """What attests each send of a request, if its call is to be attested."""
    if (grounds := admission.grounds) is None:
        return None
    return lambda _: attest(server_set.installation, grounds, admission.record_fields, method, name, args)


async def forward(
    server_set: ServerSet,
    link: ServerLink,
    entry: Entry,
    request: Request,
    admission: Admission,
    context: CallContext,
    parent: Span,
) -> Reply:
    """Returns the server's reply as it came, which is yet to be `screened`."""
    target = entry.target

    def still_as_decided() -> None:
        # A server can restart with other definitions between the decision and the send.
        if target.kind == "tool" or target.kind == "prompt":
            now = server_set.catalogue.listed.get((target.kind, target.name))
            if now is None or now.target.pin != target.pin:
                raise changed(target.name, link.name)

    method, params = METHOD_OF[target.kind], {**request.passed, **params_of(target.kind, entry.own_name, request.args)}
    signs = attester(server_set, admission, method, entry.own_name, params.get("arguments"))
    with parent.child() as span:
        if span.recording:
            spans.note_request(span, target, entry.own_name, link, server_set.config.masker)
        if span.carrier:
            params = with_carrier(params, span.carrier)
        reply = await ask_server(server_set, link, method, params, context, entry.own_name, still_as_decided, signs)
        if span.recording:
            spans.note_reply(span, reply)
    return reply


async def ask_server(
    server_set: ServerSet,
    link: ServerLink,
    method: str,
    params: JsonObject,
    context: CallContext,
    tool: str = "",
    before_send: Callable[[], None] | None = None,
    signs: Attest | None = None,
) -> Reply:
    """Sends one request with the client's capabilities, and tells the link's router whose request it was."""
    context.tool, context.capabilities, context.attest = tool, {}, signs
    if client := context.peer.capabilities:
        context.capabilities = _for_modern_server(server_set.offers(client).by_server[link.name], context.one_round)
    report = context.on_progress
    on_progress = (lambda progress: report(context.pass_on(link.screen, progress))) if report else None
    try:
        return await link.upstream.request(
            method,
            params,
            timeout=server_set.config.servers[link.name].timeout_for(tool),
            before_send=before_send,
            on_progress=on_progress,
            options=context,
        )
    except asyncio.CancelledError:
        link.router.call_cancelled(context)
        raise
    finally:
        link.router.note_caller(context.peer.principal)


def _for_modern_server(capabilities: JsonObject, takes_tasks: bool) -> JsonObject:
    told = {**capabilities, "roots": {}} if "roots" in capabilities else capabilities
    return told if takes_tasks else without(told, "extensions", TASKS_EXTENSION)


def is_complete(reply: Reply) -> bool:
    return not reply.modern or reply.result.get("resultType", "complete") == "complete"


def changed(name: str, server: str) -> UpstreamError:
    message = f"{quoted(name)} changed before the call was sent. Review it with `onplan tools diff`."
    return UpstreamError(message, server, "tool_changed", sent=False)
