"""Finds the message that a LangGraph run was started with, and makes a planner of a chat model.

LangGraph merges a run's input into its state, so the input is what stands at the end when the run begins.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, replace
from itertools import takewhile
from typing import Annotated, Any

from langchain.agents.middleware import AgentState
from langchain.agents.middleware.types import PrivateStateAttr
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage, convert_to_messages
from langchain_core.runnables import Runnable, ensure_config
from langgraph.types import Command

from onplan.core.jsonvalue import JsonObject
from onplan.integrations._langchain_threads import is_subgraph
from onplan.integrations._tasks import RunInput
from onplan.mediator.planner.prompt import PLANNER_TOOL
from onplan.mediator.planner.user_messages import UserMessage

# LangChain's own mark on a message in the user's role that no user wrote, such as a summary.
_SOURCE = "lc_source"


class PlannedState(AgentState[Any]):
    onplan_input: Annotated[list[JsonObject], PrivateStateAttr]
    """The run's input as `before_agent` found it. The functions to plan with are known only at the model call."""


def new_messages(messages: Sequence[BaseMessage]) -> list[JsonObject]:
    """The user messages after the last reply or result, as values that a checkpoint can hold."""
    numbered = reversed(list(enumerate(messages)))
    unanswered = takewhile(lambda each: not isinstance(each[1], AIMessage | ToolMessage), numbered)
    return [
        asdict(UserMessage(message.text, message.id or str(position), _has_attachment(message)))
        for position, message in reversed(list(unanswered))
        if isinstance(message, HumanMessage) and _SOURCE not in message.additional_kwargs
    ]


def input_of(newest: Iterable[JsonObject], messages: Iterable[BaseMessage]) -> RunInput:
    earlier = [message.text for message in messages if isinstance(message, HumanMessage)]
    return RunInput([UserMessage(**message) for message in newest], earlier, is_subgraph(ensure_config()))


def _has_attachment(message: BaseMessage) -> bool:
    return any(block["type"] != "text" for block in message.content_blocks)


def with_messages_marked(reply: object) -> object:
    """Marks the user messages that a tool's `Command` adds, so that they never pass for a later run's input."""
    if isinstance(reply, list):
        return list(map(with_messages_marked, reply))
    if not (isinstance(reply, Command) and isinstance(reply.update, dict)):
        return reply
    if not isinstance(added := reply.update.get("messages"), list):
        return reply
    return replace(reply, update={**reply.update, "messages": list(map(_marked, convert_to_messages(added)))})


def _marked(message: BaseMessage) -> BaseMessage:
    if not isinstance(message, HumanMessage):
        return message
    return message.model_copy(update={"additional_kwargs": {_SOURCE: "tool", **message.additional_kwargs}})


def function_of_model(model: Any) -> Callable[..., object] | None:
    # A chat model that is configurable, or has fallbacks, is another Runnable.
    if not (isinstance(model, Runnable) and hasattr(model, "bind_tools")):
        return None

    def write_plan(messages: list[JsonObject], tools: list[JsonObject]) -> object:
        reply = model.bind_tools([{"type": "function", "function": PLANNER_TOOL}]).invoke(messages)
        calls = [*reply.tool_calls, *reply.invalid_tool_calls]
        return next((call["args"] for call in calls if call["name"] == PLANNER_TOOL["name"]), reply.text)

    return write_plan
