"""Starts the task that a `TaskDraft` arrives at, in a session of this process."""

from collections.abc import Sequence
from dataclasses import dataclass

from onplan.core.errors import InvalidPlan
from onplan.core.jsonvalue import JsonObject
from onplan.mediator.planner.function_tools import FunctionTools
from onplan.mediator.planner.task_draft import NO_TASK, TaskDraft
from onplan.mediator.planner.user_messages import UserMessage
from onplan.protocol.api import Conversation
from onplan.sdk.session_pair import SessionPair
from onplan.sdk.values import IntentToken


@dataclass(frozen=True)
class PlannedTask:
    """The task that a `Planner` started for a message."""

    token: IntentToken | None
    """None if the session may not start a task: it is a sub-agent's, or its run is revoked or stopped."""
    text: str
    """What to show the acting model, for example after its instructions."""
    problem: str | None = None
    """Why nothing was vouched for, or None if the planner's plan was."""


class PendingTask:
    """While `task` is None, give `request()` to the planner, and then call `take` or `fail`. The methods block."""

    def __init__(
        self,
        session: SessionPair,
        conversation: Conversation,
        message: UserMessage,
        earlier: Sequence[str],
        functions: FunctionTools,
    ) -> None:
        self._session = session
        self._draft = TaskDraft(session.blocking.run, conversation, message, earlier, functions)
        self.task: PlannedTask | None = None
        if message.has_attachment:
            session.expose_run()
        if conversation.may_start_task:
            self._start()
        else:
            self.task = PlannedTask(None, "", NO_TASK)

    def request(self) -> tuple[list[JsonObject], list[JsonObject]]:
        return self._draft.request()

    def take(self, answer: object) -> None:
        self._draft.take(answer)
        self._start()

    def fail(self, cause: str) -> None:
        self._draft.fail(cause)
        self._start()

    def _start(self) -> None:
        while self.task is None and (ready := self._draft.ready):
            try:
                token = self._session.start_task(ready.steps, ready.goal, ready.key, ready.words)
            except InvalidPlan as error:
                self._draft.not_started(error)
            else:
                self.task = PlannedTask(token, self._draft.text(token.steps), ready.problem)
