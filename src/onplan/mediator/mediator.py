"""The path of every call: find its target, decide and record, forward, record the outcome."""

import asyncio
import time
from functools import partial
from typing import NamedTuple

from onplan.core.call import Kind, Target
from onplan.core.decision import Decision
from onplan.core.errors import ConfigError, UpstreamError, refusal
from onplan.core.jsonvalue import Json, JsonObject, is_small
from onplan.core.plans.declaration import read_declaration
from onplan.core.plans.result_paths import check_paths
from onplan.core.plans.tokens import SignedPlan
from onplan.core.structs import replace
from onplan.core.text.wording import quoted
from onplan.core.values.mentioned import Mentioned
from onplan.mediator import outlook, rounds, spans
from onplan.mediator.admission import conversation, host_questions, labelling, planning, preparing, reading_ahead
from onplan.mediator.admission.admit import admit, readmit
from onplan.mediator.admission.admitted import Admission
from onplan.mediator.admission.drafts import Declared, PlanDraft
from onplan.mediator.admission.idempotency import Repeated
from onplan.mediator.admission.outcomes import Outcome, settle
from onplan.mediator.admission.request import Request
from onplan.mediator.admission.runs import Scope
from onplan.mediator.admission.tickets import BadTicket, Ticket, unsealed
from onplan.mediator.client_call import ClientCall, Found, find_entry
from onplan.mediator.forwarding import ask_server, forward, is_complete
from onplan.mediator.screening import screened
from onplan.mediator.servers import inventory
from onplan.mediator.servers.call_context import CallContext
from onplan.mediator.servers.sanitize import Screen, cleaned
from onplan.mediator.servers.server_set import ServerSet
from onplan.mediator.state.catalogue import Entry
from onplan.protocol.api import Conversation
from onplan.protocol.messages import INVALID_PARAMS
from onplan.protocol.questions import required_visits
from onplan.protocol.revisions import METHOD_OF, declares
from onplan.store import Transaction
from onplan.upstream import Reply, Unanswered

_CANCELLED = Outcome("unknown", error_class="cancelled")


class Declaring(NamedTuple):
    """How a plan is declared: for the run as by `start_plan`, as a `task`, or for the sub-agent `delegate_to`."""

    task: bool = False
    message: str | None = None
    """For a task: the program's key for the user's message that it answers."""
    delegate_to: str | None = None
    mentioned: Mentioned | None = None
    """For a task: the targets that the user's messages name."""


_A_PLAN = Declaring()


class PlanOutcome(NamedTuple):
    signed: SignedPlan
    message: str = ""
    """What to tell the model."""
    hold_id: str | None = None


class Mediator:
    """Stands between callers and one set of servers. The SDK's local mode and the gateway both call through it.

    Nothing is forwarded until the decision to allow it is on disk. A call that may have run is never sent again, and
    each allowed call gets an outcome in the log. A mediator keeps no state of its own, so any number can share a store.
    """

    def __init__(self, server_set: ServerSet) -> None:
        self.installation = server_set.installation
        self.server_set = server_set

    async def declare(self, scope: Scope, steps: object, goal: object, how: Declaring = _A_PLAN) -> PlanOutcome:
        """Signs and records a plan for the run, a task, or a part of a plan for a sub-agent. May raise `Refused`."""
        await self.server_set.refresh_all()
        installation, catalogue = self.installation, self.server_set.catalogue

        def read() -> PlanDraft:
            declaration = read_declaration(steps, goal, catalogue.find_for_plan)
            check_paths(declaration.plan, catalogue.output_schema_of, declaration.by_model)
            return PlanDraft(installation, declaration, catalogue.find_for_plan, is_task=how.task, named=how.mentioned)

        def store(tx: Transaction) -> Declared | Decision:
            if how.task:
                return planning.start_task(installation, tx, scope, draft, how.message, time.time())
            if how.delegate_to is not None:
                return planning.delegate(installation, tx, scope, how.delegate_to, draft, time.time())
            declared = planning.declare(installation, tx, scope, draft, time.time())
            if scope.asked and isinstance(declared, Declared) and declared.hold_id == scope.asked:
                installation.plans.remember(declared.plan.signed)  # it is not on disk yet
                host_questions.approve_plan(installation, tx, scope.asked)
                return planning.declare(installation, tx, scope, draft, time.time())
            return declared

        # Always on a thread, since even a short pattern can take long to compile.
        draft = await installation.workers.run(scope.caller.key, read)
        declared = await reading_ahead.write_in_run(installation, scope, store)
        if isinstance(declared, Decision):
            raise refusal(declared)
        signed = installation.plans.remember(declared.plan.signed)
        if how.delegate_to is None:
            preparing.remember_plan(installation, scope, signed)
        return PlanOutcome(signed, outlook.message(declared, draft), declared.hold_id)

    async def join(self, scope: Scope, *, message_exposed: bool = False) -> tuple[str, SignedPlan | None]:
        """Enters the run, and returns its id with the plan that the session acts under."""
        installation = self.installation
        return await reading_ahead.write_in_run(
            installation,
            scope,
            lambda tx: planning.join(installation, tx, scope, time.time(), message_exposed=message_exposed),
        )

    async def conversation(self, scope: Scope) -> Conversation:
        """What a planner may know: the run's earlier tasks, and the definitions that were accepted."""
        await self.server_set.refresh_all(skip_late=False)
        installation = self.installation
        known = await reading_ahead.write_in_run(
            installation, scope, partial(conversation.read, installation, scope=scope)
        )
        for task in known.tasks:
            task.steps = [
                {**step, "tool": self.server_set.catalogue.alias("tool", step["tool"])} for step in task.steps
            ]
        return replace(known, tools=inventory.offered(self.server_set, "tool", scope.caller, only_accepted=True))

    async def planned_tools(self, scope: Scope) -> list[JsonObject]:
        """The definitions of the tools that the session's plan names. Without a plan there are none."""
        tools = await inventory.listing(self.server_set, "tools", scope.caller)
        _, signed = await self.join(scope)
        named = {self.server_set.catalogue.alias("tool", step.tool) for step in signed.plan.steps} if signed else ()
        return [tool for tool in tools if tool["name"] in named]

    async def request_of(
        self, caller: str, kind: Kind, name: object, args: object, server: str | None = None
    ) -> Request:
        """As `Request.of`, on a thread if the arguments are large."""
        if is_small(args):
            return Request.of(kind, name, args, server)
        return await self.installation.workers.run(caller, partial(Request.of, kind, name, args, server))

    async def check(self, scope: Scope, request: Request) -> Decision:
        """Decides a call without running it. An allowed one spends nothing, and leaves no record."""
        incoming = ClientCall(self.server_set, scope, request)
        incoming.spends = False
        return (await admit(incoming)).decision

    async def find(self, request: Request) -> Found:
        return await find_entry(self.server_set, request)

    async def call(
        self, scope: Scope, request: Request, wait: float, context: CallContext, found: Found | None = None
    ) -> Reply:
        """Admits a call, forwards it and records its end. Returns the server's reply, or raises the refusal.

        A held call waits up to `wait` seconds for a person. `found` is from `find`, if the caller has used that.
        """
        method, earlier = METHOD_OF[request.kind], None
        with spans.begin(request, self.server_set.deployment, method) as span:
            incoming = ClientCall(self.server_set, scope, request)
            incoming.trace(span, method)
            incoming.found, incoming.on_hold = found, context.on_hold
            try:
                if request.round_ticket is None:
                    admission = await _allowed(incoming, wait)
                else:
                    admission, earlier = await self._resume(incoming)
                reply = await self._forward_and_settle(incoming, admission, context, earlier)
            except Repeated as repeat:
                reply = _first_reply(repeat)
            if span.recording:
                spans.note_reply(span, reply)
            return reply

    async def admit(
        self, scope: Scope, request: Request, wait: float, *, via: bool = False
    ) -> tuple[Entry, Admission] | Reply:
        """For a call that the program runs by itself, and must then `settle`. A repeat gets the first call's reply."""
        with spans.begin(request, self.server_set.deployment, spans.ADMIT) as span:
            incoming = ClientCall(self.server_set, scope, request, via=via)
            incoming.trace(span, spans.ADMIT)
            try:
                admission = await _allowed(incoming, wait)
            except Repeated as repeat:
                return _first_reply(repeat)
            return incoming.entry, admission

    async def task_request(
        self, scope: Scope, method: str, params: JsonObject, context: CallContext
    ) -> tuple[str, JsonObject]:
        """Polls, answers or cancels the task of an admitted call. Returns its server's name and the result."""
        return await rounds.task_request(self.server_set, scope, method, params, context)

    async def complete(self, entry: Entry, params: JsonObject, context: CallContext) -> JsonObject:
        """Asks the entry's server to complete an argument. This is not a call, so it is not decided or recorded."""
        link = self.server_set.link_to(entry.target.server)
        try:
            reply = await ask_server(self.server_set, link, "completion/complete", params, context)
        except UpstreamError as error:
            if error.kind == "unsupported":  # the gateway advertises completions if any one of its servers has them
                return {"completion": {"values": []}}
            raise (await screened(Outcome.of_error(error), link.screen)).error or error from None
        return dict(link.screen.masked(reply.result))

    async def lower_log_level(self, level: str, server: str | None = None) -> None:
        """Makes one server, or all, log from `level` on. Each caller's messages are then filtered by its own level."""
        if server is None:
            await asyncio.gather(*(link.lower_log_level(level) for link in self.server_set.links.values()))
        elif link := self.server_set.links.get(server):
            await link.lower_log_level(level)

    def has_server(self, server: str | None) -> bool:
        return server in self.server_set.links

    def is_modern(self, server: str | None) -> bool:
        return (link := self.server_set.links.get(server or "")) is not None and link.is_modern

    def announces_updates(self, server: str) -> bool:
        return declares(self.server_set.link_to(server).upstream.status().capabilities, "resources", "subscribe")

    def url_elicitations(self, error: UpstreamError) -> list[JsonObject]:
        """The visits to URLs that a legacy server's error asks for, as a client may see them. May raise Unanswered."""
        link = self.server_set.link_to(error.server)
        return [link.question_policy().elicitation(params) for params in required_visits(error.data)]

    def clean(self, value: Json) -> Json:
        return cleaned(value, self.server_set.config)

    async def _resume(self, incoming: ClientCall) -> tuple[Admission, Ticket]:
        """Takes up a call whose earlier round gave the client a ticket. Each ticket is good once."""
        installation, scope, request = self.installation, incoming.scope, incoming.request
        ticket = unsealed(installation, request.round_ticket, "round", rounds.call_digest(scope, request))
        if ticket is None:
            raise BadTicket("requestState")
        entry = incoming.entry = (await self.find(replace(request, server=ticket.record_fields["server"]))).entry
        admission = await ticket.claimed(installation, scope.caller.key)
        if admission is None:
            raise BadTicket("requestState")
        admission = await self._readmit(scope, replace(request, pin=ticket.pin or None), entry, admission)
        spans.note_target(
            incoming.span, METHOD_OF[request.kind], entry.target, entry.target.name, installation.config.masker
        )
        return admission, ticket

    async def check_round(self, scope: Scope, request: Request, ticket: Ticket) -> Decision:
        """Raises the refusal if a call that a program sends by itself has lost its authority since its admission."""
        incoming = ClientCall(self.server_set, scope, request)
        decision, _ = await readmit(incoming, ticket.plan_ids, ticket.record_fields)
        if not decision.allowed:
            raise refusal(decision)
        return decision

    async def _readmit(self, scope: Scope, request: Request, entry: Entry, admission: Admission) -> Admission:
        """Returns the admission with the arguments to send, or raises the refusal if a later round may not go on."""
        incoming = ClientCall(self.server_set, scope, request, entry=entry)
        decision, call = await readmit(incoming, admission.plan_ids, admission.record_fields)
        if not decision.allowed:
            raise refusal(decision)
        return replace(admission, args=call.args, grounds=admission.grounds if decision.action == "allow" else None)

    async def _forward_and_settle(
        self, incoming: ClientCall, admission: Admission, context: CallContext, earlier: Ticket | None
    ) -> Reply:
        """Sends an admitted call, and records how it ended. `earlier` is the ticket of its previous round."""
        scope, request, entry = incoming.scope, incoming.request, incoming.entry
        began = earlier.began if earlier else time.time()
        outcome: Outcome | None = _CANCELLED
        context.review = partial(self._review, scope, entry.target)
        context.recheck = partial(self._readmit, scope, request, entry, admission)
        context.store_given = partial(labelling.store_given, self.installation, admission.record_fields)
        if earlier:
            context.sampled = earlier.sampled
        try:
            link = self.server_set.link_to(entry.target.server)
            if earlier or request.passed:
                request = rounds.continuing(link, request, earlier)
            sent = request if admission.args is None else replace(request, args=admission.args)
            try:
                reply = await forward(self.server_set, link, entry, sent, admission, context, incoming.span)
            except UpstreamError as error:
                if (as_round := rounds.as_round(error, context)) is None:
                    raise
                reply = as_round
            if is_complete(reply):
                ended = Outcome.of_reply(reply, time.time() - began)
                outcome = await screened(ended, link.screen, admission, entry.output_schema)
                return _reply_of(outcome, reply)
            ticket = Ticket.of("round", rounds.call_digest(scope, request), admission, began)
            ticket.pin, ticket.rounds = entry.target.pin, earlier.rounds + 1 if earlier else 1
            reply = await rounds.hand_over(incoming, link, reply, context, ticket, admission)
            outcome = None  # the call goes on in a later request
            return reply
        except UpstreamError as error:
            if outcome is _CANCELLED:
                error.sent = error.sent or earlier is not None
                ended = Outcome.of_error(error, time.time() - began)
                screen = Screen.of(self.installation.config, entry.target.server)
                outcome = await screened(ended, screen, admission)
            if context.refusal:
                raise context.refusal from None
            raise (outcome and outcome.error) or error from None
        finally:
            if outcome is _CANCELLED:
                outcome = replace(_CANCELLED, seconds=time.time() - began)
            if outcome:
                outcome = replace(outcome, given=outcome.given | context.given) if context.given else outcome
                await settle(self.installation, admission, outcome)

    async def _review(self, scope: Scope, asker: Target, params: JsonObject) -> None:
        """A sampling request waits as a hold of its own, which only a person can allow."""
        request = Request.of("sampling", asker.server, params)
        entry = Entry(Target("sampling", request.name, server=asker.server, exposes=False), request.name, {})
        incoming = ClientCall(self.server_set, scope, request, entry=entry)
        decision = (await admit(incoming, self.installation.config.settings.hold_wait)).decision
        if not decision.allowed:
            why = "a person denied it" if decision.reason == "denied" else "no person approved it in time"
            raise Unanswered(INVALID_PARAMS, why)


async def _allowed(incoming: ClientCall, wait: float) -> Admission:
    """Admits a call that is to run, or raises why it cannot."""
    try:
        admission = await admit(incoming, wait)
    finally:
        if incoming.on_hold:
            await incoming.on_hold(None)
    if not admission.decision.allowed:
        if incoming.failure:  # it quotes what the server printed
            screen = Screen.of(incoming.installation.config, incoming.failure.server)
            raise (await screened(Outcome.of_error(incoming.failure), screen)).error or incoming.failure
        raise refusal(admission.decision)
    if not incoming.spends:
        name = quoted(incoming.entry.target.name)
        raise ConfigError(f"{name} is a local tool. Pass the function that runs it as `via=`.")
    return admission


def _reply_of(outcome: Outcome, reply: Reply) -> Reply:
    """The reply with its screened result."""
    if outcome.result is None:
        raise outcome.error or AssertionError("a reply's outcome has a result or an error")
    if outcome.is_withheld and reply.modern:
        return replace(reply, result={**outcome.result, "resultType": "complete"})
    return reply if outcome.result is reply.result else replace(reply, result=outcome.result)


def _first_reply(repeat: Repeated) -> Reply:
    return Reply(repeat.result, 0, "", modern="resultType" in repeat.result)
