"""`approve_in_host`: asks for a hold's answer by elicitation. The call itself still runs only by its hold."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass

from onplan.core.decision import Decision
from onplan.core.errors import OnplanError
from onplan.core.hold_words import goal_label
from onplan.core.holds import Approver
from onplan.core.jsonvalue import JsonObject
from onplan.core.structs import replace
from onplan.core.text.redaction import map_text
from onplan.mediator.admission import approvals
from onplan.mediator.admission.admitted import Admission
from onplan.mediator.admission.request import Request
from onplan.mediator.admission.runs import Scope
from onplan.mediator.admission.tickets import BadTicket, Ticket, unsealed
from onplan.mediator.origins.of_hold import origins_in_a_question
from onplan.mediator.rounds import call_digest
from onplan.mediator.state.installation import Installation, logger
from onplan.protocol import questions
from onplan.protocol.messages import object_at
from onplan.server.client.exchange import Exchange
from onplan.server.handlers import approval_form
from onplan.store import Transaction
from onplan.upstream import Unanswered

_QUESTION_KEY = "onplan-approval"


class InputRequired(Exception):
    """Ends a modern client's request with the form. Nothing waits in memory for the answer."""

    def __init__(self, result: JsonObject) -> None:
        self.result = result


@dataclass(frozen=True)
class _Question:
    hold_id: str
    shows_plan: bool


class HostApproval:
    """Asks the person at the host about the holds of one request, and applies their answer to the hold."""

    def __init__(self, installation: Installation, exchange: Exchange, scope: Scope, request: Request) -> None:
        self._installation = installation
        self._exchange = exchange
        self._scope = scope
        self._request = request
        self._asked_about: str | None = None
        self._asking: list[asyncio.Task[None]] = []

    async def take_round(self) -> Request:
        """If the request brings the form back, applies the answer and returns the call as it first came."""
        installation, request = self._installation, self._request
        ticket = request.round_ticket and unsealed(
            installation, request.round_ticket, "approval", call_digest(self._scope, request)
        )
        if not ticket or ticket.hold is None:
            return request
        if await installation.write(lambda tx: ticket.claim(installation, tx), run=self._scope.run) is None:
            raise BadTicket("requestState")
        self._asked_about = hold_id = ticket.hold
        installation.write_behind(lambda tx: tx.waits.close_form(hold_id), run=self._scope.run)
        result = object_at(object_at(request.passed, "inputResponses"), _QUESTION_KEY)
        await self._apply(_Question(ticket.hold, ticket.record_fields["shows_plan"]), result)
        passed = {key: value for key, value in request.passed.items() if key != "inputResponses"}
        return replace(request, round_ticket=None, passed=passed)

    async def on_hold(self, decision: Decision | None) -> None:
        """Sends the form for a hold, and withdraws any earlier form. For a modern client, it raises InputRequired."""
        self._withdraw()
        if decision is None or decision.hold_id in (None, self._asked_about) or not self._may_ask():
            return
        hold_id = self._asked_about = str(decision.hold_id)
        found = await self._installation.store.look(lambda tx: self._form(tx, hold_id))
        if found is None:
            return
        question, params = found
        if self._exchange.session:
            self._asking.append(asyncio.create_task(self._ask(question, params)))
            return
        admission = Admission(decision, (), {"shows_plan": question.shows_plan})
        digest = call_digest(self._scope, self._request)
        ticket = Ticket.of("approval", digest, admission, time.time())
        self._installation.write_behind(lambda tx: tx.waits.show_form(hold_id, ticket.expires), run=self._scope.run)
        state = ticket.sealed(self._installation)
        asked = {_QUESTION_KEY: {"method": questions.ELICITATION, "params": params}}
        raise InputRequired({"resultType": "input_required", "inputRequests": asked, "requestState": state})

    async def close(self) -> None:
        """Withdraws the form, and waits so that the cancellation goes out while the request still has a stream."""
        self._withdraw()
        if self._asking:
            await asyncio.wait(self._asking)

    def _withdraw(self) -> None:
        for task in self._asking:
            task.cancel()

    def _may_ask(self) -> bool:
        allowed = self._installation.config.settings.approves_in_host(self._scope.caller.agent)
        return allowed and not questions.missing_capabilities(self._exchange.capabilities, questions.ELICITATION, {})

    def _form(self, tx: Transaction, hold_id: str) -> tuple[_Question, JsonObject] | None:
        installation, now = self._installation, time.time()
        hold = approvals.find(tx, hold_id, now)
        show = approval_form.shown_additions if hold.kind == "plan" else approval_form.shown_call
        subject = None if hold.requirements or hold.state != "pending" else show(hold)
        if subject is None:
            return None
        subject = approval_form.with_origins(subject, origins_in_a_question(installation, tx, hold, self._scope.run))
        plan = approvals.offered_plan(installation, tx, hold, now) if hold.run == self._scope.run else None
        whole = None
        if plan and (text := tx.plans.text(plan.signed.id)):
            mask = installation.config.masker.mask_configured_in_call
            goal, steps = map_text([text.goal, list(plan.signed.plan.documents)], mask)
            label = goal_label(by_model=plan.by_model, is_task=tx.tasks.has(hold.run, plan.signed.id))
            whole = approval_form.with_plan(subject, goal, label, steps, tx.plans.free_targets(plan.signed.id))
        shows_plan = whole is not None
        return _Question(hold_id, shows_plan), approval_form.form(whole or subject, hold, with_plan=shows_plan)

    async def _ask(self, question: _Question, params: JsonObject) -> None:
        with suppress(Unanswered):
            await self._apply(question, await self._exchange.ask("", questions.ELICITATION, params))

    async def _apply(self, question: _Question, result: JsonObject) -> None:
        installation, caller, hold_id = self._installation, self._scope.caller, question.hold_id
        answer, reason = approval_form.answer_in(result)
        if answer is None or (answer == "plan" and not question.shows_plan) or not self._may_ask():
            return
        person = Approver(caller.user or caller.agent, in_host=True)

        def work(tx: Transaction) -> None:
            if answer == "deny":
                approvals.Answerer(installation, person, "host").deny(tx, hold_id, reason)
            else:
                approvals.Answerer(installation, person, "host").approve(tx, hold_id, plan=answer == "plan")

        try:
            await installation.write(work)
        except OnplanError as error:
            logger.warning("onplan: the answer from the host is not applied. %s", error)
