"""A call to one of the gateway's tools: the hook announces it, and has the host ask if the gateway would hold it.

The hook finds that out by trying the gateway's own admission, and undoes the attempt unless there is a question. The
attempt allows nothing: the gateway decides the call when it arrives, and holds it there if the hook guessed wrong.
"""

import os
import time
from contextlib import suppress
from functools import partial

from onplan.core.call import Call, Target
from onplan.core.errors import InvalidPlan
from onplan.core.holds import Hold
from onplan.core.plans import plan_tool
from onplan.core.structs import replace
from onplan.hooks.accepted_tools import AcceptedTools
from onplan.hooks.events import Answer, Event
from onplan.hooks.host_call import call_id
from onplan.hooks.questions import APPROVED, host_can_ask, may_skip_its_prompt, question_about
from onplan.hooks.session import enter_session, scope_of_session
from onplan.mediator.admission import approvals, host_questions, host_sessions
from onplan.mediator.admission.admit import IncomingCall, admit
from onplan.mediator.admission.admitted import Admission
from onplan.mediator.admission.request import Request
from onplan.mediator.state.installation import Installation
from onplan.store import Transaction


class _Undone(Exception):
    """Ends an attempt's transaction, and so undoes it. `hold` is the one that a plan would open."""

    def __init__(self, hold: Hold | None = None) -> None:
        self.hold = hold


class GatewayCall(IncomingCall):
    """The call that the host is about to send to the gateway."""

    spends = False
    _question: str | None = None
    _is_approved = False
    _has_schema = False
    _seems_held = False

    def __init__(self, installation: Installation, event: Event, tool: str) -> None:
        request = Request.of("tool", tool, event.tool_input)
        super().__init__(installation, scope_of_session(installation.config, event), request)
        self._event = event
        installation.project = os.path.realpath(event.workspaces[0])  # where the host has started the gateway

    async def answer(self) -> Answer:
        if host_can_ask(self.installation.config, self._event) and self._event.text("tool_use_id"):
            self._tools = self.installation.store.peek(partial(AcceptedTools, self.installation.config))
            with suppress(_Undone, InvalidPlan):  # the gateway tells the model what is wrong with its plan
                await (self._try_the_plan() if self.request.name == plan_tool.NAME else self._try_the_call())
        if self._question:
            return Answer("ask", self._question)
        await self.installation.write(self._announce, run=self.scope.run)
        if not may_skip_its_prompt(self.installation.config, self._event):
            return Answer()
        if self.request.name == plan_tool.NAME:
            return Answer("allow", "onplan: Declaring a plan runs nothing.")
        return APPROVED if self._is_approved else Answer()

    async def find_target(self) -> Target:
        return self._tools.find(self._tools.as_offered(self.request.name), with_schema=self._has_schema)

    def before_decision(self, tx: Transaction, call: Call, now: float) -> Call:
        self._question, self._is_approved = None, False  # an attempt that was undone may have set them
        enter_session(self.installation, tx, self.scope, self._event)
        return call

    def after_decision(self, tx: Transaction, call: Call, admission: Admission, now: float) -> Admission:
        if admission.wait is None:
            self._is_approved = host_questions.is_approved_by_a_person(self.installation, tx, admission)
            raise _Undone
        if not self._has_schema:
            self._seems_held = True
            raise _Undone
        self._ask(tx, approvals.find(tx, admission.decision.hold_id or "", now))
        return replace(admission, wait=None)

    async def _try_the_call(self) -> None:
        """Compiling a tool's schema takes time, so that is done only for a call that is held without it."""
        with suppress(_Undone):
            await admit(self)
        if self._seems_held:
            self._has_schema = True
            await admit(self)

    async def _try_the_plan(self) -> None:
        # Most calls are no plans, and a hook starts anew for each.
        from onplan.core.plans.declaration import read_declaration
        from onplan.mediator.admission import planning
        from onplan.mediator.admission.drafts import PlanDraft

        installation, scope, find = self.installation, replace(self.scope, asks_at_declaration=True), self._tools.find
        if "steps" not in self.request.args:
            return
        draft = PlanDraft(installation, read_declaration(self.request.args, None, find), find, is_task=False)

        def attempt(tx: Transaction) -> None:
            enter_session(installation, tx, scope, self._event)
            host_sessions.expose_if_a_call_is_missing(installation, tx, scope.run)
            declared = planning.declare(installation, tx, scope, draft, time.time())
            hold = tx.holds.get(declared.hold_id or "", time.time())
            raise _Undone(hold if hold and hold.state == "pending" else None)

        try:
            await installation.write_prepared(scope.caller.key, attempt, run=scope.run)
        except _Undone as undone:
            if undone.hold:  # its plan was undone with it, and is stored only if it arrives
                hold = replace(undone.hold, plan=None, first_plan=None)
                await installation.write(partial(self._ask, hold=hold), run=scope.run)

    def _ask(self, tx: Transaction, hold: Hold) -> None:
        self._question = question_about(self.installation, tx, hold, self.scope.run)
        if self._question is None:
            raise _Undone
        self._announce(tx, hold.id)
        host_questions.ask(self.installation, tx, hold, self.scope.run)

    def _announce(self, tx: Transaction, hold_id: str | None = None) -> None:
        enter_session(self.installation, tx, self.scope, self._event)
        host_sessions.note_call(tx, replace(self.scope, asked=hold_id), self.request, call_id(self._event), time.time())
