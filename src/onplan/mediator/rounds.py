"""Calls that take several requests of a modern client: input rounds and tasks. Together they count as one call.

Between two requests the client holds a sealed `Ticket` in place of the server's own `requestState` or task id.
"""

import time
from contextlib import suppress

from onplan.core.call import Target
from onplan.core.decision import Decision
from onplan.core.errors import UpstreamError, refusal
from onplan.core.given import Given
from onplan.core.jsonvalue import Json, JsonObject, digest
from onplan.core.limits import MAX_INPUT_ROUNDS
from onplan.core.structs import replace
from onplan.mediator.admission import labelling
from onplan.mediator.admission.admit import readmit
from onplan.mediator.admission.admitted import Admission
from onplan.mediator.admission.outcomes import Outcome, settle
from onplan.mediator.admission.reading_ahead import write_in_run
from onplan.mediator.admission.request import Request
from onplan.mediator.admission.runs import Scope, enter, expose, identity
from onplan.mediator.admission.tickets import BadTicket, Ticket, unsealed
from onplan.mediator.client_call import ClientCall
from onplan.mediator.forwarding import ask_server, attester
from onplan.mediator.screening import screened
from onplan.mediator.servers.call_context import CallContext
from onplan.mediator.servers.link import ServerLink
from onplan.mediator.servers.server_set import ServerSet
from onplan.mediator.state.installation import Installation
from onplan.protocol import messages, questions
from onplan.store import Transaction
from onplan.upstream import Reply, Unanswered
from onplan.upstream.interface import declined_visit, input_failure

_VISIT = "url"


def call_digest(scope: Scope, request: Request) -> str:
    """What a later round must repeat exactly: the caller, the run and the call."""
    return digest([scope.caller.key, scope.run, request.kind, request.name, request.server, request.args])


def continuing(link: ServerLink, request: Request, earlier: Ticket | None) -> Request:
    """The request with what its server needs to take the call up again, if it is a later round."""
    passed = with_answers(link, request.passed)
    if earlier and earlier.server_state is not None:
        passed = {**passed, "requestState": earlier.server_state}
    return replace(request, passed=passed)


def with_answers(link: ServerLink, params: JsonObject) -> JsonObject:
    """The parameters, with the client's answers as the server may have them."""
    if not isinstance(answers := params.get("inputResponses"), dict):
        return params
    if not link.is_modern and any(_is_refused_visit(key, answer) for key, answer in answers.items()):
        raise declined_visit(link.name)
    answers = {key: link.question_policy().answer(answer) for key, answer in answers.items()}
    for answer in answers.values():
        link.answered(answer)
    return {**params, "inputResponses": answers}


def as_round(error: UpstreamError, context: CallContext) -> Reply | None:
    """A legacy server refuses a call until a person has been to a URL. To a modern client that is a round."""
    if error.code != messages.LEGACY_URL_ELICITATION_REQUIRED or not context.one_round:
        return None
    asked = {
        f"{_VISIT}{number}": {
            "method": questions.ELICITATION,
            "params": params if context.for_program else without_id(params),
        }
        for number, params in enumerate(questions.required_visits(error.data))
    }
    return Reply({"resultType": "input_required", "inputRequests": asked}, 0, "", modern=True) if asked else None


def _is_refused_visit(key: str, answer: Json) -> bool:
    """Whether the user declined to visit a URL. The server never hears that, and would only ask again."""
    return key.startswith(_VISIT) and isinstance(answer, dict) and answer.get("action") in ("decline", "cancel")


def without_id(params: JsonObject) -> JsonObject:
    return {key: value for key, value in params.items() if key != "elicitationId"}


async def hand_over(
    call: ClientCall, link: ServerLink, reply: Reply, context: CallContext, ticket: Ticket, admission: Admission
) -> Reply:
    """Gives the client an unfinished result, with the server's state or task id sealed inside `ticket`."""
    installation = call.installation
    if reply.result["resultType"] == "task":
        ticket = Ticket.of("task", call.scope.caller.key, admission, ticket.began)
        ticket.server_state = reply.result["taskId"]
        result = await _with_checked_questions(link, reply.result, context, None)
        result["taskId"] = ticket.sealed(installation)
    else:
        if ticket.rounds > MAX_INPUT_ROUNDS:
            message = f"Server {link.name!r} still wanted input after {MAX_INPUT_ROUNDS} rounds. Tell its author."
            raise UpstreamError(message, link.name, "input_failed")
        result = await _with_checked_questions(link, reply.result, context, context)
        ticket.server_state, ticket.sampled = reply.result.get("requestState"), context.sampled
        result["requestState"] = ticket.sealed(installation)
    await labelling.store_given(installation, admission.record_fields, context.given)
    installation.write_behind(
        lambda tx: installation.record(tx, "round", **admission.record_fields, status=reply.result["resultType"]),
        run=admission.run,
    )
    return replace(reply, result=result)


async def task_request(
    server_set: ServerSet, scope: Scope, method: str, params: JsonObject, context: CallContext
) -> tuple[str, JsonObject]:
    """Returns the name of the task's server, and its result. The request that sees the task end settles the call."""
    installation = server_set.installation
    ticket = unsealed(installation, params.get("taskId"), "task", scope.caller.key)
    if ticket is None:
        raise BadTicket("task")
    link = server_set.link_to(ticket.record_fields["server"])
    entry, fields = server_set.catalogue.find("tool", ticket.record_fields["tool"]), ticket.record_fields
    allowed = Decision("allow", "planned", "")
    of_the_task = Admission(allowed, (), fields, enforces=ticket.enforces, grounds=ticket.grounds)

    async def ask(method: str, params: JsonObject) -> Reply:
        signs = attester(server_set, of_the_task, method, ticket.server_state or "", params.get("arguments"))
        return await ask_server(
            server_set, link, method, {**params, "taskId": ticket.server_state}, context, signs=signs
        )

    if method == "tasks/update" and await installation.store.look(lambda tx: ticket.is_revoked(installation, tx)):
        decision = await _refuse_revoked(server_set, scope, ticket)
        with suppress(UpstreamError):
            await ask("tasks/cancel", {})
        raise refusal(decision)
    sent = with_answers(link, params)
    try:
        result = (await ask(method, sent)).result
    except UpstreamError as error:
        failed = await screened(Outcome.of_error(error), link.screen, of_the_task)
        await _give(installation, scope, entry.target, failed.given | context.given)
        raise failed.error or error from None
    try:
        if outcome := _outcome_of_task(link, ticket, result):
            outcome = await screened(outcome, link.screen, of_the_task, entry.output_schema)
        rest = {key: value for key, value in result.items() if not (outcome and key in ("result", "error"))}
        result = await _with_checked_questions(link, rest, context, None) | (_end_of_task(outcome) if outcome else {})
    except UpstreamError as error:
        if error.kind == "input_failed":
            await ask("tasks/cancel", {})
        outcome = await screened(Outcome.of_error(error), link.screen)
        rest = {key: value for key, value in result.items() if key not in ("result", "inputRequests")}
        result = context.pass_on(link.screen, rest)
        result |= {"status": "failed", "error": {"code": messages.INTERNAL_ERROR, "message": str(outcome.error)}}
    given = context.given | outcome.given if outcome else context.given
    await _give(installation, scope, entry.target, given)
    if outcome and (admission := await ticket.claimed(installation, scope.caller.key)):
        await settle(installation, admission, replace(outcome, seconds=time.time() - ticket.began, given=given))
    return link.name, {**result, "taskId": params["taskId"]} if "taskId" in result else result


async def _give(installation: Installation, scope: Scope, target: Target, given: Given) -> None:
    """Labels the run that polls a task. After a reconnect, that is not the run which began it."""

    def work(tx: Transaction) -> None:
        run, caller = enter(installation, tx, scope, time.time())
        if target.exposes:
            expose(installation, tx, run, f"it was given the result of {target.name}")
        labelling.add_configured(installation, tx, run, target)
        fields = {**identity(run.id, caller), "server": target.server, "tool": target.name}
        labelling.add_given(installation, tx, fields, given)

    if given or target.labels:
        await write_in_run(installation, scope, work)


async def _refuse_revoked(server_set: ServerSet, scope: Scope, ticket: Ticket) -> Decision:
    """Records the refusal of a task's next round. The ticket has no arguments, so rules cannot be checked again."""
    scope = replace(scope, run=ticket.record_fields["run"] or scope.run)
    entry = server_set.catalogue.find("tool", ticket.record_fields["tool"])
    entry = replace(entry, target=replace(entry.target, schema=None))
    request = Request("tool", entry.target.name, {})
    incoming = ClientCall(server_set, scope, request, entry=entry)
    return (await readmit(incoming, ticket.plan_ids, ticket.record_fields))[0]


def _end_of_task(outcome: Outcome) -> JsonObject:
    """The fields of a task that hold its screened result or error."""
    if error := outcome.error:
        code, message = error.code or messages.INTERNAL_ERROR, str(error)
        return {"error": {"code": code, "message": message, **({} if error.data is None else {"data": error.data})}}
    return {} if outcome.result is None else {"result": outcome.result}


def _outcome_of_task(link: ServerLink, ticket: Ticket, task: JsonObject) -> Outcome | None:
    match task.get("status"):
        case "completed":
            result = messages.object_at(task, "result")
            return Outcome.of_reply(Reply(result, len(messages.encode(result)), ticket.server_state or ""))
        case "failed":
            error = messages.object_at(task, "error")
            message, code = str(error.get("message", "The task failed.")), error.get("code")
            return Outcome.of_error(UpstreamError(message, link.name, "rpc_error", code=code, data=error.get("data")))
        case "cancelled":
            return Outcome("unknown", error_class="cancelled")
    return None


async def _with_checked_questions(
    link: ServerLink, result: JsonObject, context: CallContext, budget: CallContext | None
) -> JsonObject:
    """Applies the question policy. A task is polled for the same questions again and again, so it may not sample."""
    result = dict(context.pass_on(link.screen, result))
    asked: dict[str, Json] = {}
    try:
        for key, question in messages.object_at(result, "inputRequests").items():
            method = isinstance(question, dict) and question.get("method")
            params = messages.object_at(question, "params")
            if not questions.is_question(method):
                raise Unanswered(messages.METHOD_NOT_FOUND, "it is of an unknown kind")
            params = await link.question_policy().question(str(method), params, context.peer.capabilities, budget)
            asked[key] = {**question, "params": params} if params else question
    except Unanswered as unanswered:
        raise input_failure(link.name, unanswered) from None
    return {**result, "inputRequests": asked} if asked else result
