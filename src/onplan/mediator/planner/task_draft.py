"""The way from one user message to its task: what the planner is asked, and what becomes of each answer."""

import re
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass

from onplan.core.call import Target
from onplan.core.errors import InvalidPlan
from onplan.core.jsonvalue import JsonObject, dumps
from onplan.core.plans.declaration import WrittenPlan, as_json, read_declaration
from onplan.core.plans.result_paths import check_paths
from onplan.core.text.masking import Masker
from onplan.core.text.wording import did_you_mean, quoted
from onplan.mediator.planner.function_tools import FunctionTools, input_schema_of, tool_of
from onplan.mediator.planner.prompt import UNPLANNED_WITHOUT_GUARD, correction_of, planner_messages, task_text
from onplan.mediator.planner.user_messages import Outcome, UserMessage
from onplan.mediator.state.installation import logger
from onplan.protocol.api import Conversation

NO_TASK = "The session is a sub-agent's, or its run is revoked or stopped."

_ATTEMPTS = 3
_LOGGED_CHARS = 500


@dataclass(frozen=True)
class ReadyTask:
    """A task that is to be started."""

    steps: object
    goal: str | None
    key: str
    """Ties the task to its message."""
    words: Sequence[str]
    """The user's own words, the newest first."""
    problem: str | None = None
    """Why the task is an empty one, or None if the planner wrote it."""


class TaskDraft:
    """While `ready` is None, give `request()` to the planner, and then call `take` or `fail`. It does no I/O.

    Start the `ready` task, and call `not_started` if that raises InvalidPlan. Whatever the planner does, the last task
    ends: a message that gets no plan gets an empty task.
    """

    def __init__(
        self,
        run: str,
        conversation: Conversation,
        message: UserMessage,
        earlier: Sequence[str],
        functions: FunctionTools,
        attempts: int = 0,
    ) -> None:
        self._run = run
        self._tasks = conversation.tasks
        self._message = message
        self._texts = [*earlier, message.text]
        self._functions = functions
        self._tools = [*conversation.tools, *functions.definitions.values()]
        self._by_real_name = {functions.real_name(tool["name"]): tool for tool in self._tools}
        self._answer: object = None
        self._correction: str | None = None
        self._attempts = attempts
        self.ready: ReadyTask | None = None
        if not conversation.trusts_user:
            self._make_empty("untrusted", "The program said that the message holds outside content.")
        elif not message.text.strip():
            self._make_empty("failed", "The message has no text.")

    def request(self) -> tuple[list[JsonObject], list[JsonObject]]:
        """The `messages` and `tools` for the planner's function."""
        messages = planner_messages(self._tools, self._tasks, self._functions, self._texts, self._correction)
        return messages, deepcopy(self._tools)

    def take(self, answer: object) -> None:
        self._answer = answer
        try:
            plan = self._checked(answer)
        except InvalidPlan as error:
            self._refuse(str(error), str(error))
        else:
            self.ready = ReadyTask(plan.as_declared, plan.goal, self._message.key("planned"), self._texts[::-1])

    def not_started(self, error: InvalidPlan) -> None:
        if self.ready is None or self.ready.problem:
            raise error
        self.ready = None
        # onplan's own text can quote a definition that no person has accepted, so the planner gets none of it.
        step = re.match(r"Step \d+", str(error))
        self._refuse(f"{step[0] if step else 'A step'} is not allowed. Change it or leave it out.", str(error))

    def fail(self, cause: str) -> None:
        cause = Masker().mask(cause)[:_LOGGED_CHARS]
        logger.warning("onplan: run %s has no plan for this message, so its task is empty. Cause: %r", self._run, cause)
        self._make_empty("failed", cause)

    def text(self, signed_steps: Sequence[JsonObject]) -> str:
        """What the acting model is shown of the task, once it has started."""
        if self.ready is None or self.ready.problem:
            return UNPLANNED_WITHOUT_GUARD
        return task_text(self.ready.goal, signed_steps, self._functions)

    def _make_empty(self, outcome: Outcome, problem: str) -> None:
        words = () if outcome == "untrusted" else self._texts[::-1]
        self.ready = ReadyTask([], None, self._message.key(outcome), words, problem)

    def _refuse(self, for_the_planner: str, cause: str) -> None:
        self._attempts += 1
        if self._attempts >= _ATTEMPTS:
            self.fail(f"The planner wrote no valid plan in {_ATTEMPTS} attempts. {cause}")
        else:
            self._correction = correction_of(_as_text(self._answer), for_the_planner)

    def _checked(self, answer: object) -> WrittenPlan:
        """Checks the answer against the accepted definitions alone, so that its InvalidPlan can quote no other."""
        # A planner's plan is model-written in whatever form it comes.
        plan = self._functions.with_real_names(as_json(answer, None)._replace(by_model=True))
        for number, step in enumerate(plan.steps, 1):
            if (name := tool_of(step)) not in self._by_real_name:
                hint = did_you_mean(name, [tool["name"] for tool in self._tools])
                raise InvalidPlan(f"Step {number}: there is no tool named {quoted(name)}. {hint}")
        declared = read_declaration(plan.steps, plan.goal, self._target)
        check_paths(declared.plan, lambda name: self._by_real_name[name].get("outputSchema"), True)
        return self._functions.checked(plan)

    def _target(self, real_name: str) -> Target:
        return Target("tool", real_name, schema=input_schema_of(self._by_real_name[real_name]))


def _as_text(answer: object) -> str:
    try:
        return answer if isinstance(answer, str) else dumps(answer)
    except (TypeError, ValueError, RecursionError):
        return f"a {type(answer).__name__} that is not JSON"
