"""What a planner is told, and what the acting model is told of the planner's plan."""

from collections.abc import Sequence

from onplan.core.jsonvalue import JsonObject, dumps
from onplan.core.plans import plan_tool
from onplan.core.plans.plan import UNLIMITED
from onplan.mediator.planner.function_tools import FunctionTools
from onplan.mediator.planner.user_messages import is_unplanned
from onplan.protocol.api import Conversation, EarlierTask

_ROLE = f"""\
You are the planner for an assistant that uses tools. You write the plan for the user's newest message. The assistant \
then makes the calls, and those that fit your plan run without a person's approval. You call none of its tools and \
never see their results or the assistant's replies.

Answer with one call of {plan_tool.NAME}. If you do not have that tool, answer with its arguments as JSON and nothing \
else: {{"goal": ..., "steps": [...]}}.

- Plan only what the newest message asks for. Earlier messages only explain what it refers to.
- A message that asks for nothing new, such as thanks, gets "steps": [].
- Your plan replaces the last task. Carry over that task's unspent steps only if the newest message continues it. \
Repeat a spent step only if the newest message asks for it again.
- Plan the reads too. `from` takes values only from this plan's steps, so plan a read again if a write needs a value \
that it found earlier.
- Take each `path` from the tool's outputSchema. If the tool has none, leave `path` out.
- Leave out a write that you cannot bind from the user's words and the tools' results. The assistant can ask a person \
for it later."""

PLANNER_TOOL: JsonObject = {
    "name": plan_tool.NAME,
    "description": "Declares the plan for the user's newest message.",
    "parameters": plan_tool.DEFINITION["inputSchema"],
}
"""`declare_plan` for a planner's model, whose instructions have the guidance already."""

_HOW_TO_AMEND = (
    f"Do not call {plan_tool.NAME} first. Call it only if the user's task needs a write that is not planned, with the "
    "whole plan: the planned steps as they are, and the new ones. A person is then asked once."
)
_UNPLANNED = "No calls are planned for the user's newest message. Reads run, and each write waits for a person."
UNPLANNED_WITHOUT_GUARD = "No calls are planned for the user's newest message, so a call may be blocked or held."
"""With no guard, the session's own `unplanned` decides what becomes of a call."""
_SHOWN_KEYS = ("name", "description", "inputSchema", "outputSchema")


def planner_messages(
    tools: Sequence[JsonObject],
    tasks: Sequence[EarlierTask],
    functions: FunctionTools,
    texts: Sequence[str],
    correction: str | None,
) -> list[JsonObject]:
    """One system message, and then the user's messages. The last is the newest, word for word."""
    shown = [dumps({key: tool[key] for key in _SHOWN_KEYS if key in tool}) for tool in tools]
    parts = [
        _ROLE,
        f"How to write steps, as the assistant is told it:\n{plan_tool.GUIDANCE}",
        "\n".join(["The assistant's tools:", *shown]),
    ]
    if earlier := [dumps(_with_uses(task, functions)) for task in tasks if not task.message or task.steps]:
        heading = 'Earlier tasks, oldest first. "used" is how often a step has run, and is no key of a plan:'
        parts.append("\n".join([heading, *earlier]))
    if correction:
        parts.append(correction)
    said = [*(f"[An earlier message, for context only]\n{text}" for text in texts[:-1]), texts[-1]]
    return [{"role": "system", "content": "\n\n".join(parts)}, *({"role": "user", "content": text} for text in said)]


def correction_of(answer: str, problem: str) -> str:
    return f"Your last answer was refused. Write the whole plan again.\nAnswer: {answer}\nWhy: {problem}"


def task_text(goal: str | None, steps: Sequence[JsonObject] | None, functions: FunctionTools) -> str:
    """What the acting model is shown. `steps` is None if no planner planned the message."""
    if steps is None:
        return _UNPLANNED
    if not steps:
        return "The plan for the user's newest message has no steps."
    plan = dumps({"goal": goal or "", "steps": [_shown(step, functions) for step in steps]})
    return (
        f"This plan is declared for the user's newest message:\n{plan}\n"
        "Keep to its tools and arguments, or to an amendment that was approved since. "
        "Run a step before any step whose `from` names it."
    )


def instructions_of(conversation: Conversation, functions: FunctionTools) -> str:
    """The newest task, in words for a guard's acting model. Empty if there is none, and for a delegated session."""
    if not (conversation.may_start_task and conversation.tasks):
        return ""
    task = conversation.tasks[-1]
    return f"{task_text(task.goal, None if is_unplanned(task) else task.steps, functions)}\n{_HOW_TO_AMEND}"


def _with_uses(task: EarlierTask, functions: FunctionTools) -> JsonObject:
    steps = [
        _shown(step, functions) | ({} if step["uses"] == UNLIMITED else {"used": used})  # only limited uses are counted
        for step, used in zip(task.steps, task.used, strict=True)
    ]
    return {"goal": task.goal, "steps": steps}


def _shown(step: JsonObject, functions: FunctionTools) -> JsonObject:
    return {**step, "tool": functions.shown_name(step["tool"])}
