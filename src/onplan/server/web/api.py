"""The handlers of `/v1`, which the SDK's `sdk` and `proxy` modes call. Their docstrings go into the OpenAPI file."""

import asyncio
import time
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from dataclasses import dataclass
from functools import partial
from types import GenericAlias
from typing import Annotated, Any

from onplan.core.call import Caller, checked_name
from onplan.core.decision import Decision
from onplan.core.errors import ConfigError, UpstreamError
from onplan.core.formats.tools import formatted, plan_tool_for
from onplan.core.holds import Approver
from onplan.core.jsonvalue import JsonObject
from onplan.core.schemas.definitions import pin_of
from onplan.core.structs import replace
from onplan.core.text.names import starting_as_a_word
from onplan.core.text.wording import quoted
from onplan.mediator import subscribing
from onplan.mediator.admission import approvals, hold_reports, own_holds, planning, refusals, standing
from onplan.mediator.admission.outcomes import Outcome, settle
from onplan.mediator.admission.request import Request
from onplan.mediator.admission.runs import Scope, scope_of
from onplan.mediator.admission.tickets import BadTicket, Ticket, unsealed
from onplan.mediator.attesting import attest, attest_next_round
from onplan.mediator.forwarding import is_complete
from onplan.mediator.mediator import Declaring, Mediator, PlanOutcome
from onplan.mediator.screening import has_checks, screened
from onplan.mediator.servers import inventory
from onplan.mediator.servers.sanitize import Screen, cleaned
from onplan.protocol import api, guard_api
from onplan.protocol.revisions import METHOD_OF, declares
from onplan.server.auth.access import Principal
from onplan.server.auth.on_behalf import approver_of
from onplan.server.client.parked_calls import ModernCall
from onplan.server.client.sender import Sender
from onplan.server.gateway import Gateway
from onplan.server.web import raw_outcome
from onplan.server.web.guard_api import GuardWork
from onplan.server.web.raw_question import screened_question
from onplan.store import Transaction
from onplan.store.tables.api_keys import Role
from onplan.upstream import Reply


@dataclass(frozen=True)
class ApiContext:
    """What every handler gets beside its body."""

    gateway: Gateway
    mediator: Mediator
    principal: Principal
    user: str | None = None
    """For a listing: the user that the program states."""
    identity: api.Identity | None = None
    """For a listing: the rest of the identity that it states."""

    @property
    def caller(self) -> Caller:
        return self.principal.caller

    @property
    def sees_server_logs(self) -> bool:
        """A server's log is about everyone's calls."""
        is_for_a_user = self.principal.on_behalf and self.caller.user
        return self.principal.role == "admin" and not (self.caller.tenant or is_for_a_user)

    def viewer(self) -> Caller:
        """Whom a listing is for."""
        _require_agreement(self.caller, self.user, self.identity)
        return replace(self.caller, user=self.caller.user or self.user)

    def scope(self, body: api.SessionRequest) -> Scope:
        _require_agreement(self.caller, body.session.user, body.session.identity)
        scope = scope_of(self.mediator.installation, self.caller, body.session)
        if key := self.principal.on_behalf:
            keeps_groups = self.caller.user is not None and (body.session.identity or api.Identity()).groups is None
            inherited = frozenset(["groups"] if keeps_groups else [])
            scope = replace(scope, on_behalf=True, inherited=inherited, group_limit=key.groups)
        return Sender(self.caller, credential_is_valid=self.principal.credential_is_valid).bound(scope)

    async def request(self, body: api.CallRequest) -> Request:
        request = await self.mediator.request_of(self.caller.key, body.kind, body.name, body.args, body.server)
        return replace(
            request,
            args_problem=request.args_problem or (body.args_problem and body.args_problem[:500]),
            idempotency_key=body.idempotency_key,
            pin=body.pin,
            via_api=True,
            round_ticket=body.request_state,
            passed={"inputResponses": body.input_responses} if body.input_responses else {},
        )


async def join(context: ApiContext, body: api.JoinRequest) -> api.RunReply:
    """Start or join a run, or mark it exposed."""
    run, signed = await context.mediator.join(context.scope(body), message_exposed=body.message_exposed)
    enforce = context.mediator.installation.config.settings.enforces(context.caller.agent)
    return api.RunReply(run, _plan_reply(context, PlanOutcome(signed)) if signed else None, enforce)


async def declare(context: ApiContext, body: api.PlanRequest) -> api.PlanReply:
    """Declare a plan, or delegate a part of one."""
    how = Declaring(delegate_to=body.delegate_to)
    return _plan_reply(context, await context.mediator.declare(context.scope(body), body.steps, body.goal, how))


async def start_task(context: ApiContext, body: api.TaskRequest) -> api.PlanReply:
    """Declare a plan that was made from trusted input alone. It is vouched even in an exposed run."""
    how = Declaring(task=True, message=body.message, mentioned=body.mentioned)
    return _plan_reply(context, await context.mediator.declare(context.scope(body), body.steps, body.goal, how))


async def conversation(context: ApiContext, body: api.SessionRequest) -> api.Conversation:
    """What a planner may know of a run."""
    return await context.mediator.conversation(context.scope(body))


async def guard_task(context: ApiContext, body: guard_api.PlannerRequest) -> guard_api.PlannerReply:
    """Get a planner's prompt for a user's message, or start the task that the planner answered with."""
    return await GuardWork(context.mediator, context.scope(body), body).task(body, partial(_plan_reply, context))


async def guard_instructions(context: ApiContext, body: guard_api.GuardRequest) -> guard_api.GuardInstructions:
    """What the acting model is told of the newest task."""
    return await GuardWork(context.mediator, context.scope(body), body).instructions()


async def guard_plan(context: ApiContext, body: guard_api.GuardPlanRequest) -> guard_api.GuardPlan:
    """Convert and check the steps that name the program's functions. It declares nothing."""
    return await GuardWork(context.mediator, context.scope(body), body).plan(body)


async def guard_arguments(context: ApiContext, body: guard_api.GuardArgumentsRequest) -> guard_api.GuardArguments:
    """Convert and check the arguments for one of the program's functions. It decides nothing."""
    return await GuardWork(context.mediator, context.scope(body), body).arguments(body)


async def tools(context: ApiContext, body: api.ToolsRequest) -> api.ToolsReply:
    """The tools in a model API's format: all that the session sees, or those that its plan names."""
    mediator, scope = context.mediator, context.scope(body)
    if body.planned:
        listed = await mediator.planned_tools(scope)
    else:
        listed = await inventory.listing(mediator.server_set, "tools", scope.caller)
    convert = partial(formatted, listed, body.format)
    return api.ToolsReply(*await mediator.installation.workers.run(scope.caller.key, convert))


async def plan_tool(context: ApiContext, body: api.PlanToolRequest) -> api.FormattedTool:
    """The definition of declare_plan, in a model API's format."""
    return plan_tool_for(body.format, strict=body.strict)


async def holds_of_run(context: ApiContext, body: api.SessionRequest) -> list[api.Hold]:
    """The holds of the caller's own run, in any state."""
    return await own_holds.of_run(context.mediator.installation, context.scope(body))


async def wait(context: ApiContext, body: api.WaitRequest) -> api.HoldState:
    """Wait until one of the caller's own holds is no longer pending, or the time is up."""
    installation = context.mediator.installation
    return api.HoldState(await own_holds.wait(installation, context.scope(body), body.hold, body.timeout))


async def check(context: ApiContext, body: api.CallRequest) -> Decision:
    """Decide a call without running it or spending anything."""
    return await context.mediator.check(context.scope(body), await context.request(body))


async def call(context: ApiContext, body: api.CallRequest) -> api.CallReply:
    """Decide a call, and run it on the gateway's connection to its server."""
    scope, request = context.scope(body), replace(await context.request(body), pin=None)
    capabilities = {name: value for name, value in (body.capabilities or {}).items() if name != "extensions"}
    peer = ModernCall(scope.caller.key, capabilities, for_program=True)
    found = await context.mediator.find(request)
    reply = await context.gateway.call_in_rounds(context.mediator, scope, request, found, body.wait, peer, None)
    if is_complete(reply):
        return api.CallReply(reply.result, None)
    return api.CallReply(reply.result, found.entry.target.server, needs_input=True)


async def admit(context: ApiContext, body: api.CallRequest) -> api.AdmissionReply:
    """Decide, spend and record a call that the program runs by itself."""
    request = await context.request(body)
    admitted = await context.mediator.admit(context.scope(body), request, body.wait, via=body.via)
    if isinstance(admitted, Reply):
        return api.AdmissionReply(first_result=admitted.result)
    entry, admission = admitted
    config = context.mediator.installation.config
    checks_result, attestation = has_checks(config, admission), None
    if body.via:  # a function stands in for the server
        admission = replace(admission, grounds=None)
    elif admission.grounds:
        sent = (METHOD_OF[request.kind], entry.own_name, None if request.kind == "resource" else admission.args)
        attestation = await attest(context.mediator.installation, admission.grounds, admission.record_fields, *sent)
    return api.AdmissionReply(
        ticket=Ticket.of("outcome", context.caller.key, admission, time.time()).sealed(context.mediator.installation),
        server=entry.target.server or "",
        own_name=entry.own_name,
        pin=entry.target.pin,
        wants_result=checks_result or admission.feeds or admission.idempotency_key is not None,
        checks_result=checks_result,
        redact=Screen.of(config, entry.target.server).redact,
        args=None if admission.args is request.args else admission.args,
        attestation=attestation,
    )


async def check_round(context: ApiContext, body: api.RoundRequest) -> Decision:
    """Decide whether an admitted call may go on, before its server gets an answer to a question. Nothing is spent."""
    if (ticket := unsealed(context.mediator.installation, body.ticket, "outcome", context.caller.key)) is None:
        raise BadTicket("ticket")
    return await context.mediator.check_round(context.scope(body), await context.request(body), ticket)


async def attest_round(context: ApiContext, body: api.AttestationRequest) -> api.AttestationReply:
    """Get the attestation for the next round of an admitted call, whose server has asked for input."""
    installation = context.mediator.installation
    ticket = unsealed(installation, body.ticket, "outcome", context.caller.key)
    return api.AttestationReply(attestation=await attest_next_round(installation, ticket, body.previous))


async def report(context: ApiContext, body: api.OutcomeRequest) -> api.OutcomeReply:
    """Say how an admitted call ended. A ticket is good once."""
    installation = context.mediator.installation
    ticket = unsealed(installation, body.ticket, "outcome", context.caller.key)
    # An access token may have expired since the admission, so only a key that was not looked up is checked again.
    may_act = context.principal.credential_is_valid if context.principal.is_remembered else lambda: True
    admission = await ticket.claimed(installation, context.caller.key, may_act) if ticket else None
    if admission is None:
        raise BadTicket("ticket")
    error = body.error.as_error() if body.error else None
    outcome = Outcome(
        body.status, body.seconds, body.result_bytes, body.error_class, result=body.result, mentioned=body.mentioned
    )
    error = error if isinstance(error, UpstreamError) else None
    told = replace(outcome, error=error, error_text=body.error_text, given=body.given, masked=body.masked)

    def record_sandbox_events(tx: Transaction) -> None:
        whose = {key: admission.record_fields[key] for key in ("server", "run", "agent", "user", "tenant")}
        for each in body.sandbox:
            installation.record(tx, "transport", event=each.event, detail=each.detail, **whose)

    async def screen_and_settle() -> api.OutcomeReply:
        if body.sandbox:
            installation.write_behind(record_sandbox_events, run=admission.run)
        screen = Screen.of(installation.config, admission.record_fields["server"])
        ended = raw_outcome.completed(told, body, admission) if body.raw else told
        if admission.grounds and ended.status == "not_sent":  # no refund, since the program has the attestation
            ended = replace(ended, status="unknown")
        if not raw_outcome.is_unseen(body):
            schema = await raw_outcome.output_schema(context.gateway, body, admission)
            ended = await screened(ended, screen, admission, schema)
        is_changed = _content(ended) != _content(told)
        await settle(installation, admission, replace(ended, mentioned=None) if is_changed else ended)
        if not is_changed:
            return api.OutcomeReply()
        failure = api.Failure.of(ended.error) if ended.error else None
        return api.OutcomeReply(
            result=ended.result, error=failure, error_text=ended.error_text, withheld=ended.is_withheld
        )

    return await asyncio.shield(screen_and_settle())


def _content(outcome: Outcome) -> object:
    return outcome.result, outcome.error_text, outcome.error and (str(outcome.error), outcome.error.data)


async def question(context: ApiContext, body: api.QuestionRequest) -> api.QuestionReply:
    """Screen what a program's own server asks during an admitted call, before a person or a model sees it."""
    installation, caller = context.mediator.installation, context.caller.key
    if (ticket := unsealed(installation, body.ticket, "outcome", caller)) is None:
        raise BadTicket("ticket")
    return await screened_question(installation, caller, ticket, body)


async def subscribe(context: ApiContext, body: api.SubscriptionRequest) -> AsyncGenerator[api.ResourceUpdates, None]:
    """Subscribe to a resource on the gateway's connection to its server, until the request is closed.

    It is decided as a check of the read. The first event is empty, and says that the subscription is open. An event
    with `error` ends it for good. If the stream ends without one, as at a shutdown, subscribe again.
    """
    scope, request = context.scope(body), Request.of("resource", body.uri, server=body.server)

    async def events() -> AsyncGenerator[api.ResourceUpdates, None]:
        async with aclosing(subscribing.updates(context.mediator, scope, request)) as updates:
            async for uris in updates:
                yield api.ResourceUpdates(uris)

    return events()


async def check_subscription(context: ApiContext, body: api.SubscriptionCheck) -> api.SubscriptionReply:
    """Decide a subscription that the program makes at its own server, or check that it may go on.

    Ask before each update is handed on, and once a minute. The reply has those of `updated` that the caller may hear
    of. A refusal ends the subscription.
    """
    mediator, scope = context.mediator, context.scope(body)
    if body.updated is None or body.server is None:
        server = await subscribing.decide(mediator, scope, Request.of("resource", body.uri, server=body.server))
    else:
        await subscribing.recheck(mediator, scope, server := body.server, body.uri)
    server_set = mediator.server_set
    shown = [uri for uri in body.updated or () if inventory.shows_resource(server_set, server, uri, scope.caller)]
    return api.SubscriptionReply(shown, server, Screen.of(mediator.installation.config, server).redact)


async def wait_for_completion(context: ApiContext, body: api.CompletionRequest) -> api.Completion:
    """Wait until a legacy server says that a URL elicitation is complete, or the time is up.

    Send the `capabilities` of the call that was asked, to the same gateway process. A server need not send the notice.
    """
    context.scope(body)
    router = context.mediator.server_set.link_to(body.server).router
    if not declares(router.capabilities, "elicitation", "url"):  # a connection that does is never another caller's
        raise ConfigError(f"Server {body.server!r} sends this caller no such notice. Check `capabilities`.")
    waiting = asyncio.create_task(router.completions.wait(body.elicitation_id, body.timeout))
    stopping = asyncio.create_task(context.gateway.stopping.wait())
    try:
        await asyncio.wait([waiting, stopping], return_when=asyncio.FIRST_COMPLETED)
        return api.Completion(waiting.done() and waiting.result())
    finally:
        waiting.cancel()
        stopping.cancel()


async def pins(context: ApiContext, body: api.PinsRequest) -> api.PinsReply:
    """Compute the pins of the definitions that a program's own servers list. Nothing is stored or accepted."""
    workers = context.mediator.installation.workers
    return api.PinsReply(await workers.run(context.caller.key, lambda: list(map(pin_of, body.definitions))))


async def refuse(context: ApiContext, body: api.RefusalRequest) -> Decision:
    """Record a refusal that the program makes by itself. In observe mode, the reply says not to apply it."""
    installation, scope = context.mediator.installation, context.scope(body)
    request = await context.mediator.request_of(context.caller.key, "tool", body.tool, body.args)
    return await refusals.record(installation, scope, request, body.reason, body.message)


async def revoke(context: ApiContext, body: api.RevocationRequest) -> list[str]:
    """Revoke a token and all that was delegated from it, or a whole run. An agent's key revokes only its own."""
    installation, caller, on_behalf = context.mediator.installation, context.caller, bool(context.principal.on_behalf)
    only = None if context.principal.role == "admin" and not (on_behalf and caller.user) else caller
    target = planning.id_of(installation, body.token)
    return await installation.write_prepared(
        caller.key,
        lambda tx: planning.revoke(installation, tx, target, caller.agent, only, caller.tenant, any_tenant=on_behalf),
        run=target,
    )


def _listing(what: str) -> "Handler":
    async def listing(context: ApiContext, body: None) -> list[JsonObject]:
        caller, is_operator = context.viewer(), context.sees_server_logs
        items = await inventory.listing(context.mediator.server_set, what, caller, for_operator=is_operator)
        if what == "servers" and not is_operator:
            return [{**item, "stderr": [], "log_file": None} for item in items]
        return items

    listing.__doc__ = f"The {what}, as this caller sees them."
    listing.__annotations__["return"] = GenericAlias(list, Annotated[JsonObject, api.shaped(api.LISTS[what])])
    return listing


async def holds(context: ApiContext, body: None) -> list[api.WaitingHold]:
    """The calls that wait for a person."""
    installation, tenant = context.mediator.installation, context.caller.tenant

    def read() -> list[JsonObject]:
        with installation.store.read() as tx:
            waiting = [hold for hold in tx.holds.pending(time.time()) if tenant in (None, hold.tenant)]
            return [
                hold_reports.for_approver(installation, tx, hold, with_steps=True, tenant=tenant) for hold in waiting
            ]

    return await asyncio.to_thread(read)


async def answer(context: ApiContext, body: api.AnswerRequest) -> api.Hold:
    """Approve or deny a held call, as the key or token, or as the person on whose behalf the key answers."""
    installation, caller = context.mediator.installation, context.caller
    if key := context.principal.on_behalf:
        approver = approver_of(key, body)
    else:
        approver = Approver.of(caller, context.principal.aliases).speaking_for(body.by, body.groups)

    def work(tx: Transaction) -> JsonObject:
        now = time.time()
        approvals.require_tenant(approvals.find(tx, body.hold, now, caller.tenant), body.tenant)
        answerer = approvals.Answerer(installation, approver, "api")
        if body.answer == "approve":
            approve = answerer.approve_always if body.always else answerer.approve
            hold = approve(tx, body.hold, plan=body.plan, tool=body.tool)
        else:
            hold = answerer.deny(tx, body.hold, body.reason)
        return approvals.report(installation, tx, hold, reveal=False, with_steps=False)

    return await installation.write(work)


async def standing_approvals(context: ApiContext, body: None) -> list[api.Approval]:
    """The standing approvals that are in force."""
    installation, tenant = context.mediator.installation, context.caller.tenant
    return await asyncio.to_thread(
        installation.store.peek, lambda tx: standing.reports_in_force(installation.config, tx, tenant)
    )


async def revoke_approval(context: ApiContext, body: api.ApprovalRevocation) -> api.Approval:
    """End a standing approval."""
    installation, by, tenant = context.mediator.installation, Approver.of(context.caller).name, context.caller.tenant
    ended = await installation.write(lambda tx: standing.revoke(installation, tx, body.id, by, "api", tenant))
    return standing.report(ended)


def _require_agreement(proven: Caller, user: str | None, stated: api.Identity | None) -> None:
    """Raises ConfigError unless the identity that a program states is the one that its API key or access token proves.

    Rules see only the proven identity, so a program that states another would rely on rules that do not apply to it.
    A key that names no user lets the program name one.
    """
    if user is not None and user != proven.user:
        checked_name("user", user)
        if proven.user is not None:
            raise _disagreement("user", user, proven.user)
    if stated is None:
        return
    for part, said, known in (("agent", stated.agent, proven.agent), ("tenant", stated.tenant, proven.tenant)):
        if said not in (None, known):
            raise _disagreement(part, said, known)
    # Fewer are refused too: an `allow` rule would still match the ones that were left out.
    for part, listed, held in (("groups", stated.groups, proven.groups), ("scopes", stated.scopes, proven.scopes)):
        if listed is not None and set(listed) != set(held):
            raise _disagreement(part, list(listed), list(held))


def _disagreement(part: str, stated: object, proven: object) -> ConfigError:
    return ConfigError(
        f"The program states {part}={quoted(stated)}, but its API key or access token has "
        f"{quoted(proven) if proven else f'no {part}'}, so nothing was run. A gateway takes identity from the key. "
        f"Use a key that has this identity (`onplan keys create`), or leave out `{part}=`."
    )


def _plan_reply(context: ApiContext, declared: PlanOutcome) -> api.PlanReply:
    server_set, (signed, message, hold_id) = context.mediator.server_set, declared
    catalogue, tools = server_set.catalogue, dict.fromkeys(step.tool for step in signed.plan.steps)
    aliases = {catalogue.alias("tool", tool): tool for tool in tools}
    aliases = {starting_as_a_word(alias): tool for alias, tool in aliases.items()} | aliases
    schemas = {tool: schema.definition for tool in tools if (schema := catalogue.find("tool", tool).target.schema)}
    enforce = context.mediator.installation.config.settings.enforces(context.caller.agent)
    schemas = cleaned(schemas, server_set.config)
    return api.PlanReply(signed.jwt, list(signed.leaves), aliases, enforce, schemas, message, hold_id)


Handler = Callable[[ApiContext, Any], Awaitable[Any]]

# (method, path) -> the role that it needs, and its handler, whose annotations are its body and its reply
ROUTES: dict[tuple[str, str], tuple[Role, Handler]] = {
    ("POST", "/v1/runs"): ("agent", join),
    ("POST", "/v1/plans"): ("agent", declare),
    ("POST", "/v1/tasks"): ("agent", start_task),
    ("POST", "/v1/runs/conversation"): ("agent", conversation),
    ("POST", "/v1/guard/tasks"): ("agent", guard_task),
    ("POST", "/v1/guard/instructions"): ("agent", guard_instructions),
    ("POST", "/v1/guard/plans"): ("agent", guard_plan),
    ("POST", "/v1/guard/arguments"): ("agent", guard_arguments),
    ("POST", "/v1/runs/holds"): ("agent", holds_of_run),
    ("POST", "/v1/runs/waits"): ("agent", wait),
    ("POST", "/v1/runs/tools"): ("agent", tools),
    ("POST", "/v1/plan-tool"): ("agent", plan_tool),
    ("POST", "/v1/checks"): ("agent", check),
    ("POST", "/v1/calls"): ("agent", call),
    ("POST", "/v1/admissions"): ("agent", admit),
    ("POST", "/v1/rounds"): ("agent", check_round),
    ("POST", "/v1/attestations"): ("agent", attest_round),
    ("POST", "/v1/outcomes"): ("agent", report),
    ("POST", "/v1/questions"): ("agent", question),
    ("POST", "/v1/subscriptions"): ("agent", subscribe),
    ("POST", "/v1/subscriptions/checks"): ("agent", check_subscription),
    ("POST", "/v1/elicitations/waits"): ("agent", wait_for_completion),
    ("POST", "/v1/pins"): ("agent", pins),
    ("POST", "/v1/refusals"): ("agent", refuse),
    ("POST", "/v1/revocations"): ("agent", revoke),
    **{("GET", f"/v1/{what}"): ("agent", _listing(what)) for what in api.LISTS},
    ("GET", "/v1/holds"): ("approver", holds),
    ("POST", "/v1/answers"): ("approver", answer),
    ("GET", "/v1/approvals"): ("approver", standing_approvals),
    ("POST", "/v1/approvals/revocations"): ("approver", revoke_approval),
}
