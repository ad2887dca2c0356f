"""Wraps a Pydantic AI agent's toolset, so that its calls go through the `Dispatcher`, and adds the MCP tools."""

import base64
import inspect
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any, get_args, get_origin, get_type_hints

from pydantic_ai import (
    ApprovalRequired,
    BinaryContent,
    CallDeferred,
    RunContext,
    ToolDefinition,
    ToolFailed,
    ToolReturn,
)
from pydantic_ai.toolsets import FunctionToolset, ToolsetTool, WrapperToolset
from pydantic_core import SchemaValidator, core_schema, to_json

from onplan.core.jsonvalue import JsonObject
from onplan.integrations._dispatch import Dispatcher
from onplan.integrations._replies import Held, ToolError, ToolReply
from onplan.sdk import function_schemas

# onplan checks the JSON that the model wrote, so a tool's own validator waits until the call is here.
_AS_WRITTEN = SchemaValidator(core_schema.dict_schema(core_schema.str_schema()))
_GUARDED = "onplan/guarded"


@dataclass(kw_only=True)
class _Function(ToolsetTool[Any]):
    original: ToolsetTool[Any]


@dataclass
class GuardedToolset(WrapperToolset[Any]):
    dispatcher: Dispatcher

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        tools = await super().get_tools(ctx)
        for name, tool in tools.items():
            self.dispatcher.add_function(definition_of(name, tool.tool_def, _function_of(name, tool)))
        guarded = {name: _guarded(tool) for name, tool in tools.items()}
        return guarded | {name: self._offered(ctx, tool) for name, tool in self.dispatcher.offered.items()}

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        with refusals_translated():
            if not isinstance(tool, _Function):
                return _returned(await self.dispatcher.acall(name, tool_args))
            if tool.original.tool_def.kind == "external":
                # The program runs it after the run has ended, so it is decided before it is handed over.
                await self.dispatcher.arun(name, tool_args, _hand_over)
                raise CallDeferred
            return await self._run(name, tool_args, ctx, replace(tool.original, tool_def=tool.tool_def))

    async def _run(self, name: str, args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]) -> Any:
        # Validated first, so that a call which the tool turns away spends no use.
        written = to_json(args, inf_nan_mode="constants").decode()
        typed = tool.args_validator.validate_json(written, context=ctx.validation_context)
        if tool.args_validator_func and inspect.isawaitable(checking := tool.args_validator_func(ctx, **typed)):
            await checking
        return await run_decided(self.dispatcher, name, written, lambda: self.wrapped.call_tool(name, typed, ctx, tool))

    def _offered(self, ctx: RunContext[Any], tool: JsonObject) -> ToolsetTool[Any]:
        definition = ToolDefinition(
            name=tool["name"], description=tool["description"], parameters_json_schema=tool["inputSchema"]
        )
        return ToolsetTool(
            toolset=self, tool_def=_tagged(definition), max_retries=ctx.max_retries, args_validator=_AS_WRITTEN
        )


@contextmanager
def refusals_translated() -> Iterator[None]:
    """Raises a hold or a refusal as the exception that Pydantic AI has for it."""
    try:
        yield
    except Held as held:
        # `ctx.tool_call_approved` is ignored: only the hold's own answer counts.
        raise ApprovalRequired(metadata=held.hold) from None
    except ToolError as error:
        raise ToolFailed(str(error)) from None


async def run_decided(dispatcher: Dispatcher, name: str, args: object, execute: Callable[[], Awaitable[Any]]) -> Any:
    """Runs `execute` if the call is allowed, and returns its whole reply. onplan is shown only the return value."""
    reply: Any = None

    async def run(checked: JsonObject) -> Any:
        nonlocal reply
        reply = await execute()
        return reply.return_value if isinstance(reply, ToolReturn) else reply

    await dispatcher.arun(name, args, run)
    return reply


def definition_of(name: str, tool: ToolDefinition, function: Callable[..., Any] | None = None) -> JsonObject:
    # `from` sees a model's fields by their names, while `return_schema` has their aliases.
    returns = function_schemas.output_schema(function) or tool.return_schema
    return function_schemas.definition(name, tool.description, tool.parameters_json_schema, returns)


def _function_of(name: str, tool: ToolsetTool[Any]) -> Callable[..., Any] | None:
    """The tool's function, if it is a plain function tool and returns its value as it is."""
    own = tool.toolset.tools.get(name) if isinstance(tool.toolset, FunctionToolset) else None
    with suppress(NameError, TypeError):
        if own and (returned := get_type_hints(own.function).get("return")):
            wraps = any((get_origin(each) or each) is ToolReturn for each in (returned, *get_args(returned)))
            return None if wraps else own.function
    return None


def is_guarded(definition: ToolDefinition) -> bool:
    """Whether the tool's calls reach a GuardedToolset, even if an outer toolset has renamed it."""
    return _GUARDED in (definition.metadata or {})


def _tagged(definition: ToolDefinition) -> ToolDefinition:
    return replace(definition, metadata={**(definition.metadata or {}), _GUARDED: True})


async def _hand_over(checked: JsonObject) -> None:
    pass


def _guarded(tool: ToolsetTool[Any]) -> ToolsetTool[Any]:
    # Pydantic AI never calls the toolset for an external tool.
    definition = replace(tool.tool_def, kind="function") if tool.tool_def.kind == "external" else tool.tool_def
    return _Function(
        toolset=tool.toolset,
        tool_def=_tagged(definition),
        max_retries=tool.max_retries,
        args_validator=_AS_WRITTEN,
        original=tool,
    )


def _returned(reply: ToolReply) -> object:
    try:
        images = [BinaryContent(base64.b64decode(i.base64), media_type=i.media_type) for i in reply.images]
    except ValueError:
        raise ToolError(f"The tool ran, but an image in its result is not base64. Its text: {reply.text}") from None
    return [reply.text, *images] if images else reply.text
