"""The work behind `/v1/guard`. It keeps nothing between requests, so any replica can serve each of them."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

import msgspec

from onplan.core.errors import InvalidPlan
from onplan.core.plans.declaration import as_json
from onplan.core.structs import replace
from onplan.mediator.admission.request import Request
from onplan.mediator.admission.runs import Scope
from onplan.mediator.mediator import Declaring, Mediator, PlanOutcome
from onplan.mediator.origins import searching
from onplan.mediator.planner.function_tools import FunctionTools, refused_arguments
from onplan.mediator.planner.prompt import PLANNER_TOOL, instructions_of
from onplan.mediator.planner.task_draft import NO_TASK, TaskDraft
from onplan.mediator.planner.user_messages import (
    UserMessage,
    is_unplanned,
    known_to_be_the_users,
    without_the_untrusted,
)
from onplan.protocol import api
from onplan.protocol import guard_api as bodies

T = TypeVar("T")


class GuardWork:
    """One request's work. Schemas and plans are a caller's own and may be slow to check, so that is done on threads."""

    def __init__(self, mediator: Mediator, scope: Scope, body: bodies.GuardRequest) -> None:
        self._mediator = mediator
        self._scope = scope
        self._functions = FunctionTools({each.name: msgspec.to_builtins(each) for each in body.functions}, body.group)

    async def instructions(self) -> bodies.GuardInstructions:
        conversation = await self._mediator.conversation(self._scope)
        text = instructions_of(conversation, self._functions)
        return bodies.GuardInstructions(text, any(map(is_unplanned, conversation.tasks[-1:])))

    async def plan(self, body: bodies.GuardPlanRequest) -> bodies.GuardPlan:
        def check() -> bodies.GuardPlan:
            written = as_json(body.steps, body.goal)
            plan = self._functions.checked(self._functions.with_real_names(written) if written.by_model else written)
            return bodies.GuardPlan(plan.as_declared, plan.goal)

        return await self._on_a_thread(check)

    async def arguments(self, body: bodies.GuardArgumentsRequest) -> bodies.GuardArguments:
        def check() -> bodies.GuardArguments:
            request = Request.of("tool", self._functions.real_name(body.name), body.args)
            args, problem = request.args, request.args_problem
            if not problem and (schema := self._functions.input_schema(request.name)):
                args = schema.converted(args)
                problem = schema.problem(args)
            return bodies.GuardArguments(args, problem and refused_arguments(body.name, problem))

        return await self._on_a_thread(check)

    async def task(
        self, body: bodies.PlannerRequest, reply_of: Callable[[PlanOutcome], api.PlanReply]
    ) -> bodies.PlannerReply:
        conversation = await self._mediator.conversation(self._scope)
        if not conversation.may_start_task:
            return bodies.PlannerReply(problem=NO_TASK)
        conversation = replace(conversation, trusts_user=conversation.trusts_user and body.trusts_user)
        draft = await self._on_a_thread(partial(self._draft, body, conversation))
        while ready := draft.ready:
            named = await self._on_a_thread(partial(searching.in_value, list(ready.words))) if ready.words else None
            how = Declaring(task=True, message=ready.key, mentioned=named)
            try:
                started = await self._mediator.declare(self._scope, ready.steps, ready.goal, how)
            except InvalidPlan as error:
                draft.not_started(error)
            else:
                text = draft.text(started.signed.plan.documents)
                return bodies.PlannerReply(plan=reply_of(started), text=text, problem=ready.problem)
        messages, tools = await self._on_a_thread(draft.request)
        return bodies.PlannerReply(ask=bodies.PlannerPrompt(messages, tools, PLANNER_TOOL))

    def _draft(self, body: bodies.PlannerRequest, conversation: api.Conversation) -> TaskDraft:
        select = known_to_be_the_users if body.only_known else without_the_untrusted
        earlier, run = select(body.earlier, conversation.tasks), body.session.run or ""
        draft = TaskDraft(run, conversation, UserMessage(body.text), earlier, self._functions, body.attempts)
        if draft.ready is None and body.failure is not None:
            draft.fail(body.failure)
        elif draft.ready is None and body.answer is not None:
            draft.take(body.answer)
        return draft

    async def _on_a_thread(self, work: Callable[[], T]) -> T:
        return await self._mediator.installation.workers.run(self._scope.caller.key, work)
