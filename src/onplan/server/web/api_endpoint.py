"""`/v1`: reads a request, runs its handler from `api`, and turns the result or error into a reply."""

from collections.abc import AsyncGenerator
from functools import partial

import msgspec

from onplan.admin.credentials import ANONYMOUS
from onplan.core import jsonvalue
from onplan.core.errors import (
    ApprovalRequired,
    ConfigError,
    InvalidPlan,
    OnplanError,
    Refused,
    StoreError,
    UpstreamError,
)
from onplan.core.jsonvalue import Json
from onplan.core.limits import MAX_REQUEST_BYTES
from onplan.protocol import api, messages
from onplan.server.auth.access import Access, Principal
from onplan.server.auth.quotas import Quotas
from onplan.server.client.sender import Sender
from onplan.server.gateway import Gateway
from onplan.server.rejected import Rejected
from onplan.server.web import openapi, worker_proxy
from onplan.server.web.api import ApiContext, Handler
from onplan.server.web.event_stream import send_events
from onplan.server.web.request import HttpRequest, Reserve
from onplan.server.web.sse import PostResponse

OUTCOMES_PATH = "/v1/outcomes"
# Their own transaction checks the API key.
CALL_PATHS = ("/v1/calls", "/v1/admissions", OUTCOMES_PATH)
_STATUS_OF = {ApprovalRequired: 409, Refused: 403, InvalidPlan: 422, UpstreamError: 502, StoreError: 503}
_CHECKED_LATER = ("name", "args", "steps", "goal", "input_responses", "result", "error", "error_text", "definitions")


async def handle(
    gateway: Gateway,
    access: Access,
    quotas: Quotas,
    request: HttpRequest,
    principal: Principal,
    handler: Handler,
    reserve: Reserve,
) -> None:
    query = request.query
    try:
        data = body = None
        if request.method == "POST":
            data, caller = await request.body(reserve), principal.caller.key
            body = await gateway.installation.workers.parse(caller, partial(_body, request, handler), data)
        stated = getattr(body, "capabilities", None) or jsonvalue.loads(query.get("capabilities", "{}"))
        capabilities = msgspec.convert(stated, api.Object)
        identity = msgspec.json.decode(query["identity"], type=api.Identity) if "identity" in query else None
        if principal.on_behalf:
            principal = await access.acting_for(principal, body, query.get("user"), identity)
    except ConfigError as error:
        raise Rejected(400, str(error)) from None
    except ValueError as error:
        raise Rejected(400, f"The request is refused: {str(error)[:500]}. See /v1/openapi.json.") from None
    finally:
        # A request that names nobody, or is refused by now, counts for the key itself.
        if principal.on_behalf and not request.is_relayed:
            await quotas.count_rate(principal.account, only_reads=request.method == "GET")
    is_outcome = isinstance(body, api.OutcomeRequest)
    is_new_call = type(body) is api.CallRequest and body.request_state is None  # a later round is no new decision
    if not (is_new_call or is_outcome):
        await access.confirm(principal, request.headers)
    if await worker_proxy.relay_to_issuer(request, data, getattr(body, "request_state", None)):
        return
    if gateway.stopping.is_set() and not is_outcome:
        raise Rejected(503, "onplan is shutting down, and nothing was run. Try again.")

    # An approver calls no tools, so none of their own servers is started.
    owner = ANONYMOUS if principal.role == "approver" else principal.caller

    async def work() -> tuple[int, Json]:
        try:
            with await gateway.pools.entry_for(owner, capabilities, None) as mediator:
                context = ApiContext(gateway, mediator, principal, query.get("user"), identity)
                reply = await handler(context, body)
                if not isinstance(reply, AsyncGenerator):
                    return 200, reply
                sender = Sender(principal.caller, credential_is_valid=principal.credential_is_valid)
                await send_events(gateway, sender, PostResponse(request), reply)
                return 200, None
        except OnplanError as error:
            status = next((status for kind, status in _STATUS_OF.items() if isinstance(error, kind)), 400)
            failure = api.Failure.of(error)
            failure.message = gateway.text_for_caller(error)
            return status, api.FailureReply(failure)

    status, reply = await request.unless_disconnected(gateway.spawn(work()))
    if is_outcome and status == 400:  # the cause may be the key, and not the ticket
        await access.confirm(principal, request.headers)
    if request.streaming:
        PostResponse(request).end(status, msgspec.to_builtins(reply))
    else:
        request.reply(status, msgspec.to_builtins(reply))


def _body(request: HttpRequest, handler: Handler, data: bytes) -> object:
    kind, value = openapi.types_of(handler)[0], messages.decode(data, strictly=True)
    if kind is api.CallRequest and isinstance(value, dict) and "idempotency-key" in request.headers:
        value = {"idempotency_key": request.headers["idempotency-key"], **value}
    if isinstance(value, dict):  # the fields that are not checked later must be storable as text
        jsonvalue.snapshot({key: item for key, item in value.items() if key not in _CHECKED_LATER}, MAX_REQUEST_BYTES)
    return msgspec.convert(value, kind)
