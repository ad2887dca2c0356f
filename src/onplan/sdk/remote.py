"""`proxy` and `sdk` mode: `onplan serve` decides. In `proxy` mode it also calls the servers."""

import asyncio
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from functools import partial

from msgspec import structs

from onplan.config import Config
from onplan.core import jsonvalue
from onplan.core.call import Call, Caller, Target
from onplan.core.decide import precheck
from onplan.core.decision import Decision, observed
from onplan.core.errors import InvalidToken, OnplanError, Refused, StoreError, UpstreamError
from onplan.core.holds import State
from onplan.core.jsonvalue import JsonObject
from onplan.core.limits import MAX_ARGUMENT_BYTES, MAX_INPUT_ROUNDS, MAX_QUESTION_SECONDS
from onplan.core.plans.declaration import as_json
from onplan.core.plans.fitting import fit
from onplan.core.plans.matching import Matches
from onplan.core.plans.tokens import PlanVerifier, SignedPlan
from onplan.core.schemas.schema import Schema
from onplan.core.structs import replace
from onplan.mediator.admission.labelling import unrecorded
from onplan.mediator.admission.outcomes import Outcome
from onplan.mediator.admission.request import Request
from onplan.mediator.mediator import Declaring, PlanOutcome
from onplan.mediator.screening import screened
from onplan.mediator.servers.sanitize import Screen
from onplan.mediator.state.installation import logger
from onplan.mediator.state.worker_threads import on_a_thread
from onplan.protocol import api
from onplan.protocol.messages import INTERNAL_ERROR, object_at
from onplan.sdk.callbacks import Callbacks
from onplan.sdk.direct import DirectServers
from onplan.sdk.gateway_api import GatewayApi
from onplan.sdk.mode import Recorder, SessionView, identity_of
from onplan.upstream.interface import Attest, Unanswered
from onplan.upstream.tasks import Tasks, back_off

_POLL_STEP_SECONDS = 0.02
_LONGEST_WAIT_SECONDS = 25


def _as_admitted(request: Request, admission: api.AdmissionReply) -> Request:
    return request if admission.args is None else replace(request, args=admission.args)


class ProxyMode:
    """`proxy` mode: the gateway decides each call and sends it to the server. Its tokens are verified here."""

    def __init__(self, gateway: GatewayApi, callbacks: Callbacks) -> None:
        self._gateway = gateway
        self._callbacks = callbacks
        self._capabilities = callbacks.capabilities or None
        self._verifier: PlanVerifier | None = None
        self._aliases: dict[str, str] = {}
        self._schemas: dict[str, JsonObject] = {}
        self._enforce = True
        self._config: Config | None = None
        self._completions = Tasks()

    async def close(self) -> None:
        await self._completions.cancel()
        await self._gateway.close()

    async def join(self, view: SessionView, *, message_exposed: bool) -> tuple[str, SignedPlan | None]:
        body = api.JoinRequest(session=view.stated, capabilities=self._capabilities, message_exposed=message_exposed)
        joined = await self._gateway.post("/v1/runs", body, api.RunReply)
        return joined.run, await self._verified(joined.plan) if joined.plan else None

    async def declare(self, view: SessionView, steps: object, goal: object, how: Declaring) -> PlanOutcome:
        written = as_json(steps, goal)
        fields: JsonObject = {"session": view.stated, "capabilities": self._capabilities, "steps": written.as_declared}
        if how.task:
            task = api.TaskRequest(**fields, goal=written.goal, message=how.message, mentioned=how.mentioned)
            reply = await self._gateway.post("/v1/tasks", task, api.PlanReply)
        else:
            plan = api.PlanRequest(**fields, goal=written.goal, delegate_to=how.delegate_to)
            reply = await self._gateway.post("/v1/plans", plan, api.PlanReply)
        return PlanOutcome(await self._verified(reply), reply.message, reply.hold_id)

    async def conversation(self, view: SessionView) -> api.Conversation:
        body = api.SessionRequest(session=view.stated, capabilities=self._capabilities)
        return await self._gateway.post("/v1/runs/conversation", body, api.Conversation)

    async def planned_tools(self, view: SessionView) -> list[JsonObject]:
        body = api.ToolsRequest(session=view.stated, capabilities=self._capabilities, planned=True)
        return (await self._gateway.post("/v1/runs/tools", body, api.ToolsReply)).tools

    async def holds(self, view: SessionView) -> list[JsonObject]:
        body = api.SessionRequest(session=view.stated, capabilities=self._capabilities)
        return await self._gateway.post("/v1/runs/holds", body, list)

    async def wait(self, view: SessionView, hold_id: str, timeout: float) -> State:
        """Asks in short requests, since a proxy cuts a silent one, and a gateway that stops answers early."""
        deadline = time.monotonic() + timeout
        while True:
            began = time.monotonic()
            seconds = min(max(deadline - began, 0), _LONGEST_WAIT_SECONDS)
            body = api.WaitRequest(session=view.stated, capabilities=self._capabilities, hold=hold_id, timeout=seconds)
            state = (await self._gateway.post("/v1/runs/waits", body, api.HoldState)).state
            if state != "pending" or time.monotonic() >= deadline:
                return state

    async def check(self, view: SessionView, request: Request) -> Decision:
        return await self._gateway.post("/v1/checks", await self._body(view, request), Decision)

    async def call(self, view: SessionView, request: Request, wait: float) -> JsonObject:
        body = await self._body(view, request, wait)
        for number in range(MAX_INPUT_ROUNDS + 1):
            try:
                reply = await self._gateway.post("/v1/calls", body, api.CallReply, no_timeout=True)
            except UpstreamError as error:
                error.sent = error.sent or number > 0
                raise
            if not reply.needs_input:
                return reply.result
            answers = await self._answers(view, reply.server or "", object_at(reply.result, "inputRequests"))
            await asyncio.sleep(0 if answers else _POLL_STEP_SECONDS * number)
            body = structs.replace(body, request_state=reply.result.get("requestState"), input_responses=answers)
        message = f"The server still wanted input after {MAX_INPUT_ROUNDS} rounds. Check the callbacks' answers."
        raise UpstreamError(message, reply.server or "", "input_failed")

    async def updates(self, view: SessionView, request: Request) -> AsyncGenerator[list[str], None]:
        """Subscribes again whenever the gateway has been away, and then yields the URI, which may have changed."""
        body = api.SubscriptionRequest(
            session=view.stated, capabilities=self._capabilities, uri=request.name, server=request.server
        )
        was_open, failures = False, 0
        while True:
            try:
                async with aclosing(self._gateway.events("/v1/subscriptions", body, api.ResourceUpdates)) as events:
                    async for event in events:
                        yield event.updated or ([request.name] if was_open else [])
                        was_open, failures = True, 0
            except (UpstreamError, StoreError):
                if not was_open:
                    raise
            failures += 1
            await asyncio.sleep(back_off(failures))

    async def admit_function(self, view: SessionView, request: Request, wait: float) -> tuple[JsonObject, Recorder]:
        body = structs.replace(await self._body(view, request, wait), via=True, pin=None)
        admission = await self._gateway.post("/v1/admissions", body, api.AdmissionReply, no_timeout=True)
        own = Screen.of(self._config, admission.server) if self._config else Screen(None)
        screen = own.redacting(admission.redact)

        async def record(outcome: Outcome) -> Outcome:
            return await self._report(request, admission, await screened(outcome, screen))

        return _as_admitted(request, admission).args, Recorder(record, screen, admission.checks_result)

    async def refuse(self, view: SessionView, request: Request, reason: api.RefusalReason, message: str) -> Decision:
        body = api.RefusalRequest(
            session=view.stated, tool=request.name, args=request.args, reason=reason, message=message
        )
        return await self._gateway.post("/v1/refusals", body, Decision)

    def precheck(self, signed: SignedPlan | None, request: Request, agent: str) -> Decision:
        call = self._as_call(request)
        decision = precheck(signed, call, time.time())
        if not decision.allowed and (definition := self._schemas.get(call.target.name)):
            args = Schema(definition, lenient="arguments").converted(call.args)
            decision = precheck(signed, replace(call, args=args), time.time())
        return decision if self._enforce else observed(decision)

    async def revoke(self, token_or_id: str, by: Caller) -> None:
        identity = api.Identity(tenant=by.tenant) if by.tenant else None
        body = api.RevocationRequest(token=token_or_id, user=by.user, identity=identity)
        await self._gateway.post("/v1/revocations", body, list)

    async def answer(self, answer: api.AnswerRequest) -> State:
        return (await self._gateway.post("/v1/answers", answer, api.HoldState)).state

    async def jwks(self) -> JsonObject:
        return await self._gateway.get("/.well-known/jwks.json", dict)

    async def listing(self, what: str, caller: Caller) -> list[JsonObject]:
        identity = identity_of(caller, frozenset({"groups", "scopes"}))
        query = {
            "user": caller.user,
            "identity": identity and jsonvalue.dumps(identity),
            "capabilities": self._capabilities and jsonvalue.dumps(self._capabilities),
        }
        return await self._gateway.get(f"/v1/{what}", list, {key: str(value) for key, value in query.items() if value})

    def _as_call(self, request: Request) -> Call:
        return Call(Target("tool", self._aliases.get(request.name, request.name)), request.args, request.args_problem)

    async def _body(self, view: SessionView, request: Request, wait: float = 0) -> api.CallRequest:
        stated = view.stated
        if view.plan and stated.intent is None and request.kind == "tool":
            step = fit(Matches(self._as_call(request)), view.plan, None).step
            stated = structs.replace(stated, intent=view.plan.intent(step.position)) if step else stated
        return api.CallRequest(
            session=stated,
            capabilities=self._capabilities,
            kind="resource" if request.kind == "resource" else "prompt" if request.kind == "prompt" else "tool",
            name=request.name,
            args=request.args,
            args_problem=request.args_problem,
            server=request.server,
            wait=min(max(wait, 0), api.LONGEST_TTL),
            idempotency_key=request.idempotency_key,
        )

    async def _await_completion(self, view: SessionView, server: str, visit: str) -> None:
        body = api.CompletionRequest(
            session=view.stated,
            capabilities=self._capabilities,
            server=server,
            elicitation_id=visit,
            timeout=_LONGEST_WAIT_SECONDS,
        )
        deadline = time.monotonic() + MAX_QUESTION_SECONDS
        with suppress(OnplanError):  # no program can rely on this notice, which a server need not send
            while self._callbacks.expects(server, visit) and time.monotonic() < deadline:
                if (await self._gateway.post("/v1/elicitations/waits", body, api.Completion)).complete:
                    self._callbacks.elicitation_completed(server, visit)

    async def _answers(self, view: SessionView, server: str, asked: JsonObject) -> JsonObject:
        for item in asked.values():
            if visit := self._callbacks.expect_completion(server, item["method"], object_at(item, "params")):
                self._completions.spawn(self._await_completion(view, server, visit))
        try:
            return {
                key: await self._callbacks.ask(server, item["method"], object_at(item, "params"))
                for key, item in asked.items()
            }
        except Exception as cause:
            message = (
                f"Server {server!r} needs input, but its callback raised {type(cause).__name__}. Fix the callback."
            )
            raise UpstreamError(message, server, "input_failed") from cause

    async def _report(
        self,
        request: Request,
        admission: api.AdmissionReply,
        outcome: Outcome,
        sandbox: tuple[api.SandboxEvent, ...] = (),
    ) -> Outcome:
        """Returns what the agent may have. Raises UpstreamError if the gateway had to hear of it, and has not."""
        # The result is searched here, so that it need not go to the gateway.
        search = partial(outcome.mentions, lambda: [request.name, request.args])
        is_quick = outcome.is_small and jsonvalue.is_small(request.args)
        mentioned = search() if is_quick or outcome.status == "unknown" else await on_a_thread(search)
        fits = admission.checks_result or (outcome.result_bytes or 0) <= MAX_ARGUMENT_BYTES
        body = api.OutcomeRequest(
            ticket=admission.ticket,
            status=outcome.status,
            seconds=outcome.seconds,
            result_bytes=outcome.result_bytes,
            error_class=outcome.error_class,
            result=outcome.result if admission.wants_result and fits else None,
            error=api.Failure.of(outcome.error) if outcome.error else None,
            mentioned=mentioned,
            error_text=outcome.error_text if admission.checks_result else None,
            given=outcome.given,
            masked=outcome.masked,
            sandbox=sandbox,
        )
        try:
            reply = await self._gateway.post("/v1/outcomes", body, api.OutcomeReply)
        except OnplanError as error:
            logger.error("onplan could not report a call's outcome: %s", error)
            if outcome.given or (admission.checks_result and outcome.status in ("ok", "error")):
                raise unrecorded(admission.server) from None
            return outcome
        if reply == api.OutcomeReply():
            return outcome
        failure = reply.error.as_error() if reply.error else None
        outcome = replace(outcome, error_class="withheld") if reply.withheld else outcome
        failure = failure if isinstance(failure, UpstreamError) else None
        return replace(outcome, result=reply.result, error=failure, error_text=reply.error_text)

    async def _verified(self, reply: api.PlanReply) -> SignedPlan:
        self._aliases |= reply.aliases
        self._schemas |= reply.schemas
        if self._enforce and not reply.enforce:
            logger.warning("onplan: the gateway is in OBSERVE MODE. Plans and rules are recorded and NOT enforced.")
        self._enforce = reply.enforce
        with suppress(InvalidToken):  # the keys may have been rotated
            if self._verifier:
                return self._verifier.verify_plan(reply.token, reply.leaves)
        self._verifier = PlanVerifier.of(await self.jwks())
        return self._verifier.verify_plan(reply.token, reply.leaves)


class SdkMode(ProxyMode):
    """`sdk` mode: the gateway admits each call, this process sends it, and the outcome is reported back."""

    def __init__(self, gateway: GatewayApi, callbacks: Callbacks, servers: DirectServers) -> None:
        super().__init__(gateway, callbacks)
        self._servers, self._config = servers, servers.config

    async def start(self) -> None:
        self._servers.start()

    async def close(self) -> None:
        await self._servers.close()
        await super().close()

    async def call(self, view: SessionView, request: Request, wait: float) -> JsonObject:
        body = await self._body(view, request, wait)
        admission = await self._gateway.post("/v1/admissions", body, api.AdmissionReply, no_timeout=True)
        if admission.first_result is not None:
            return admission.first_result
        began, outcome = time.monotonic(), Outcome("unknown", error_class="cancelled")
        refusals: list[Refused] = []

        async def recheck() -> None:
            try:
                await self._gateway.post(
                    "/v1/rounds", api.RoundRequest(**structs.asdict(body), ticket=admission.ticket), Decision
                )
            except Refused as refusal:
                refusals.append(refusal)
                raise
            except OnplanError as error:
                raise Unanswered(INTERNAL_ERROR, "the gateway has not let the call go on", str(error)) from None

        try:
            sent = _as_admitted(request, admission)
            outcome = await self._servers.call(sent, admission, self._attester(admission), recheck)
        finally:
            outcome = replace(outcome, seconds=time.monotonic() - began)
            events = self._servers.take_sandbox_events(admission.server)
            outcome = await self._report(request, admission, outcome, events)
        if refusals:
            raise refusals[0]
        if outcome.error:
            raise outcome.error
        return outcome.result or {}

    def _attester(self, admission: api.AdmissionReply) -> Attest | None:
        """The first round's attestation came with the admission. The gateway signs one for each later round."""
        if admission.attestation is None:
            return None
        by_round = [admission.attestation]

        async def attest(round_number: int) -> str:
            if round_number == len(by_round):
                body = api.AttestationRequest(ticket=admission.ticket, previous=by_round[-1])
                by_round.append((await self._gateway.post("/v1/attestations", body, api.AttestationReply)).attestation)
            return by_round[round_number]

        return attest

    async def updates(self, view: SessionView, request: Request) -> AsyncGenerator[list[str], None]:
        """While the gateway is away, updates wait, since only it can say that they may be handed on."""
        path, uri, failures = "/v1/subscriptions/checks", request.name, 0
        body = api.SubscriptionCheck(
            session=view.stated, capabilities=self._capabilities, uri=uri, server=request.server
        )
        allowed = await self._gateway.post(path, body, api.SubscriptionReply)
        async with self._servers.watching(allowed.server, uri, allowed.redact) as waiting:
            yield []
            while True:
                uris = await waiting.take()
                body = structs.replace(body, server=allowed.server, updated=tuple(uris))
                try:
                    uris = (await self._gateway.post(path, body, api.SubscriptionReply)).updated
                except (UpstreamError, StoreError):
                    for each in uris:
                        waiting.add(each)
                    failures += 1
                    await asyncio.sleep(back_off(failures))
                else:
                    failures = 0
                    yield uris

    async def _body(self, view: SessionView, request: Request, wait: float = 0) -> api.CallRequest:
        return structs.replace(await super()._body(view, request, wait), pin=await self._servers.pin_of(request))
