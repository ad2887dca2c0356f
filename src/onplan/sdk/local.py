"""`local` mode: this process decides, and calls the servers."""

import time
from collections.abc import AsyncGenerator
from copy import deepcopy

from onplan.admin.cleanup import Cleaner
from onplan.config import Config
from onplan.core.call import Call, Caller, Owner
from onplan.core.decide import precheck
from onplan.core.decision import Decision, observed
from onplan.core.errors import ConfigError
from onplan.core.holds import State
from onplan.core.jsonvalue import JsonObject
from onplan.core.plans.tokens import SignedPlan
from onplan.core.structs import replace
from onplan.mediator import program, subscribing
from onplan.mediator.admission import hold_expiry, own_holds, refusals
from onplan.mediator.admission.outcomes import Outcome, settle
from onplan.mediator.admission.request import Request
from onplan.mediator.admission.runs import Scope, scope_of
from onplan.mediator.mediator import Declaring, Mediator, PlanOutcome
from onplan.mediator.screening import has_checks, screened
from onplan.mediator.servers import inventory
from onplan.mediator.servers.call_context import CallContext, Deployment
from onplan.mediator.servers.sanitize import Screen
from onplan.mediator.servers.server_set import ServerSet
from onplan.mediator.state.installation import Installation
from onplan.protocol.api import AnswerRequest, Conversation, RefusalReason
from onplan.sdk.callbacks import Callbacks
from onplan.sdk.mode import Recorder, SessionView
from onplan.upstream import Reply, Trace


class LocalMode:
    """The `Mode` that has its own installation and mediator. It needs no gateway."""

    def __init__(self, config: Config, callbacks: Callbacks, trace: Trace | None, owner: Owner) -> None:
        self.installation = Installation(config)
        self.installation.warn_of_observe_mode()
        self._callbacks = callbacks
        self._owner = owner
        self._server_set = ServerSet(
            self.installation, Deployment(), callbacks.capabilities, callbacks, owner=owner, trace=trace
        )
        self._mediator = Mediator(self._server_set)
        self._cleaner = Cleaner(self.installation)
        self._expiry = (
            hold_expiry.ExpiryWatcher(self.installation) if hold_expiry.is_wanted(self.installation) else None
        )

    async def start(self) -> None:
        self._server_set.apply_config()
        self.installation.outbox.watch()

    async def close(self) -> None:
        if self._expiry:
            self._expiry.close()
        await self._server_set.close()
        self._cleaner.close()

    async def join(self, view: SessionView, *, message_exposed: bool) -> tuple[str, SignedPlan | None]:
        return await self._mediator.join(self._scope(view), message_exposed=message_exposed)

    async def declare(self, view: SessionView, steps: object, goal: object, how: Declaring) -> PlanOutcome:
        return await self._mediator.declare(self._scope(view), steps, goal, how)

    async def conversation(self, view: SessionView) -> Conversation:
        return deepcopy(await self._mediator.conversation(self._scope(view)))

    async def planned_tools(self, view: SessionView) -> list[JsonObject]:
        return await self._mediator.planned_tools(self._scope(view))

    async def holds(self, view: SessionView) -> list[JsonObject]:
        return await own_holds.of_run(self.installation, self._scope(view))

    async def wait(self, view: SessionView, hold_id: str, timeout: float) -> State:
        return await own_holds.wait(self.installation, self._scope(view), hold_id, timeout)

    async def check(self, view: SessionView, request: Request) -> Decision:
        return await self._mediator.check(self._scope(view), request)

    async def call(self, view: SessionView, request: Request, wait: float) -> JsonObject:
        context = CallContext(peer=self._callbacks, for_program=True)
        return (await self._mediator.call(self._scope(view), request, wait, context)).result

    def updates(self, view: SessionView, request: Request) -> AsyncGenerator[list[str], None]:
        return subscribing.updates(self._mediator, self._scope(view), request)

    async def admit_function(self, view: SessionView, request: Request, wait: float) -> tuple[JsonObject, Recorder]:
        admitted = await self._mediator.admit(self._scope(view), request, wait, via=True)
        if isinstance(admitted, Reply):
            raise ConfigError("A function's value is not kept. Leave out the idempotency key.")
        admission = admitted[1]
        config = self.installation.config
        screen = Screen.of(config, admission.record_fields["server"])

        async def record(outcome: Outcome) -> Outcome:
            outcome = await screened(outcome, screen, admission)
            await settle(self.installation, admission, outcome)
            return outcome

        args = request.args if admission.args is None else admission.args
        return args, Recorder(record, screen, has_checks(config, admission))

    async def refuse(self, view: SessionView, request: Request, reason: RefusalReason, message: str) -> Decision:
        return await refusals.record(self.installation, self._scope(view), request, reason, message)

    def precheck(self, signed: SignedPlan | None, request: Request, agent: str) -> Decision:
        call = Call(self._server_set.catalogue.find("tool", request.name).target, request.args, request.args_problem)
        decision = precheck(signed, call, time.time())
        if not decision.allowed and call.target.schema:
            decision = precheck(signed, replace(call, args=call.target.schema.converted(call.args)), time.time())
        # A sub-agent's own name is not enough for `observe`, and who is above it is stored state.
        agents = () if signed and signed.claims.parent else (agent,)
        return decision if self.installation.config.settings.enforces(*agents) else observed(decision)

    async def revoke(self, token_or_id: str, by: Caller) -> None:
        await program.revoke(self.installation, token_or_id, by)

    async def answer(self, answer: AnswerRequest) -> State:
        state: State = (await program.answer(self.installation, answer))["state"]
        return state

    async def jwks(self) -> JsonObject:
        return self.installation.keys.plans.jwks()

    async def listing(self, what: str, caller: Caller) -> list[JsonObject]:
        self._require_same_servers(caller.owner)
        return deepcopy(await inventory.listing(self._server_set, what, caller))

    def _scope(self, view: SessionView) -> Scope:
        scope = scope_of(self.installation, view.caller, view.stated, view.unstated)
        self._require_same_servers(scope.caller.owner)
        return scope

    def _require_same_servers(self, stated: Owner) -> None:
        program.require_same_servers(self.installation.config, self._owner, stated)
