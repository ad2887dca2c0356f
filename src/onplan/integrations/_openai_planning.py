"""Gives a guard's planner the message that an Agents SDK run was started with, and the agent its plan."""

import asyncio
import inspect
from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

from agents import (
    Agent,
    FunctionTool,
    GuardrailFunctionOutput,
    InputGuardrail,
    Model,
    ModelSettings,
    ModelTracing,
    RunContextWrapper,
)
from agents.items import ItemHelpers
from agents.tool_context import ToolContext

from onplan.core.jsonvalue import JsonObject
from onplan.integrations._conversations import Conversations
from onplan.integrations._tasks import RunInput
from onplan.mediator.planner.prompt import PLANNER_TOOL
from onplan.mediator.planner.user_messages import UserMessage


class Planning:
    """An input guardrail notes the run's input: the SDK gives it that before any filter, and not when a run resumes.

    The planner runs later, before the first model call, so that the agent's own guardrails can stop the run first.
    """

    def __init__(self, conversations: Conversations) -> None:
        self._conversations = conversations
        self._inputs: WeakKeyDictionary[RunContextWrapper[Any], RunInput] = WeakKeyDictionary()

    def changes_to(self, agent: Agent[Any]) -> dict[str, Any]:
        """The fields that a guarded copy of the agent needs."""
        if self._conversations.settings.planner is None:
            return {}
        own = agent.instructions

        async def instructions(context: RunContextWrapper[Any], running: Agent[Any]) -> str | None:
            text = own(context, running) if callable(own) else own
            text = await text if inspect.isawaitable(text) else text
            await self.start_task(context)
            tasks = (await self._conversations.adispatcher(context)).tasks
            plan = await asyncio.to_thread(tasks.instructions) if tasks else ""
            return "\n\n".join(filter(None, [text, plan])) or None

        guardrail = InputGuardrail(self._note_input, name="onplan", run_in_parallel=False)
        return {"instructions": instructions, "input_guardrails": [*agent.input_guardrails, guardrail]}

    async def start_task(self, context: RunContextWrapper[Any]) -> None:
        """Plans the run's input, if that is still to do."""
        given, self._inputs[context] = self._inputs.get(context), RunInput()
        if given and given != RunInput() and (tasks := (await self._conversations.adispatcher(context)).tasks):
            await tasks.astart(given)

    async def _note_input(self, context: RunContextWrapper[Any], agent: Agent[Any], given: Any) -> Any:
        # `as_tool` runs an agent in a ToolContext. A handoff's input can come here too, after a model has spoken.
        if isinstance(context, ToolContext) or context.usage.requests or context in self._inputs:
            self._inputs[context] = RunInput(is_nested=True)
        else:
            items = ItemHelpers.input_to_new_input_list(given)
            messages = [_user_message(item) for item in items if not _is_instruction(item)]
            newest = [message for message in messages[-1:] if message]
            self._inputs[context] = RunInput(newest, [message.text for message in messages if message])
        return GuardrailFunctionOutput(None, tripwire_triggered=False)


def _is_instruction(item: Any) -> bool:
    return isinstance(item, dict) and item.get("role") in ("system", "developer")


def _user_message(item: Any) -> UserMessage | None:
    if not isinstance(item, dict) or item.get("role") != "user":
        return None
    if isinstance(content := item["content"], str):
        return UserMessage(content)
    texts = [part["text"] for part in content if part.get("type") == "input_text"]
    return UserMessage("\n".join(texts), has_attachment=len(texts) < len(content))


def function_of_model(model: object) -> Callable[..., object] | None:
    if not isinstance(model, Model):
        return None

    async def write_plan(messages: list[JsonObject], tools: list[JsonObject]) -> object:
        name, description, parameters = PLANNER_TOOL.values()
        response = await model.get_response(
            system_instructions=messages[0]["content"],
            input=messages[1:],
            model_settings=ModelSettings(),
            tools=[FunctionTool(name, description, parameters, _never_run, strict_json_schema=False)],
            output_schema=None,
            handoffs=[],
            tracing=ModelTracing.DISABLED,
            previous_response_id=None,
            conversation_id=None,
            prompt=None,
        )
        plans = [item.arguments for item in response.output if item.type == "function_call" and item.name == name]
        return plans[0] if plans else "".join(ItemHelpers.extract_last_text(item) or "" for item in response.output)

    return write_plan


async def _never_run(context: ToolContext[Any], arguments: str) -> None:
    """The planner's call is only read."""
