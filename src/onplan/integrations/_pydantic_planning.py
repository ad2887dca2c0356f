"""Gives a guard's planner the prompt that a Pydantic AI run was started with, and the agent its plan."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from pydantic_ai import RunContext, ToolDefinition, messages
from pydantic_ai.direct import model_request
from pydantic_ai.models import Model, ModelRequestContext, ModelRequestParameters

from onplan.core.jsonvalue import JsonObject
from onplan.integrations._tasks import RunInput
from onplan.mediator.planner.prompt import PLANNER_TOOL
from onplan.mediator.planner.user_messages import UserMessage


def input_of(ctx: RunContext[Any]) -> RunInput:
    prompts = [part for message in ctx.messages for part in message.parts if isinstance(part, messages.UserPromptPart)]
    newest = [] if ctx.prompt is None else [_user_message(ctx.prompt)]
    return RunInput(newest, [_user_message(part.content).text for part in prompts])


def _user_message(content: str | Sequence[Any]) -> UserMessage:
    parts = [content] if isinstance(content, str) else [p for p in content if not isinstance(p, messages.CachePoint)]
    # A subclass of TextContent, such as StructuredContent, holds data and not the user's words.
    texts = [part if isinstance(part, str) else part.content for part in parts if _is_text(part)]
    return UserMessage("\n".join(texts), has_attachment=len(texts) < len(parts))


def _is_text(part: object) -> bool:
    return isinstance(part, str) or type(part) is messages.TextContent


def show(request: ModelRequestContext, text: str) -> None:
    """Adds the text to the instructions of a model request."""
    parameters, part = request.model_request_parameters, messages.InstructionPart(text, dynamic=True)
    if text and part not in (parts := parameters.instruction_parts or []):
        request.model_request_parameters = replace(parameters, instruction_parts=[*parts, part])


def function_of_model(model: object) -> Callable[..., object] | None:
    if not isinstance(model, Model | str):
        return None

    async def write_plan(given: list[JsonObject], tools: list[JsonObject]) -> object:
        name, description, parameters = PLANNER_TOOL.values()
        tool = ToolDefinition(name=name, description=description, parameters_json_schema=parameters, strict=False)
        system, *said = (message["content"] for message in given)
        request = messages.ModelRequest([messages.SystemPromptPart(system), *map(messages.UserPromptPart, said)])
        response = await model_request(
            model, [request], model_request_parameters=ModelRequestParameters(function_tools=[tool])
        )
        return next((call.args for call in response.tool_calls if call.tool_name == name), response.text)

    return write_plan
