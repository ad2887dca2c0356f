"""Reads the outcome that a client sends as it came, for a client that has none of onplan's logic."""

from onplan.core.call import Caller, Kind
from onplan.core.errors import UpstreamError
from onplan.core.limits import MAX_REQUEST_BYTES
from onplan.core.schemas.schema import Schema
from onplan.core.structs import replace
from onplan.mediator.admission.admitted import Admission
from onplan.mediator.admission.outcomes import Outcome
from onplan.mediator.admission.request import Request
from onplan.protocol import api, messages
from onplan.protocol.results import shape_fault
from onplan.protocol.revisions import METHOD_OF
from onplan.server.gateway import Gateway
from onplan.upstream import Reply

_UNSEEN = (
    f"The call ran, but its result is withheld: it is larger than {MAX_REQUEST_BYTES:,} bytes or is not JSON, so "
    "onplan could not look at it. Do not repeat the call. If it only reads, ask for less."
)


def is_unseen(body: api.OutcomeRequest) -> bool:
    """Whether the call has given something that the client could not send."""
    has_content = not (body.result is None and body.error is None and body.error_text is None)
    return body.raw is not None and body.status in ("ok", "error") and not has_content


def completed(told: Outcome, body: api.OutcomeRequest, admission: Admission) -> Outcome:
    """`told` with the status, class and size that follow from its content."""
    server: str = admission.record_fields["server"] or ""
    kind: Kind = admission.record_fields["type"]
    if is_unseen(body):
        return told.withheld(_UNSEEN, server, as_a_result=False)
    if told.error:
        derived = Outcome.of_error(told.error, told.seconds)
    elif told.result is None:
        return told
    elif body.raw == "function":
        return replace(told, result_bytes=len(messages.encode(told.result)))
    elif fault := shape_fault(METHOD_OF[kind], told.result):
        message = f"Server {server!r} sent a malformed result: {fault}. The call may have run."
        derived = Outcome.of_error(UpstreamError(message, server, "malformed_reply"), told.seconds)
    else:
        derived = Outcome.of_reply(Reply(told.result, len(messages.encode(told.result)), ""), told.seconds)
    return replace(derived, upstream_id=None, given=told.given, masked=told.masked)


async def output_schema(gateway: Gateway, body: api.OutcomeRequest, admission: Admission) -> Schema | None:
    """The schema that a server's result must fit. A function in the server's place is not held to it."""
    fields = admission.record_fields
    if body.raw != "server" or body.result is None or fields["type"] != "tool":
        return None
    # The request need not say whom the call was for, and the servers depend on that.
    caller = Caller(fields["agent"], fields["user"], fields["tenant"])
    with await gateway.pools.entry_for(caller, body.capabilities or {}, None) as mediator:
        return (await mediator.find(Request("tool", fields["tool"], {}))).entry.output_schema
