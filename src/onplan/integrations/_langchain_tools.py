"""Sends LangChain's tool calls through the `Dispatcher`."""

import asyncio
from collections.abc import Callable, Iterable
from typing import Any, Self

from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.prebuilt.tool_node import ToolCallRequest

from onplan.core.errors import ConfigError
from onplan.core.jsonvalue import JsonObject
from onplan.core.plans import plan_tool
from onplan.core.text.wording import quoted
from onplan.integrations._dispatch import Dispatcher
from onplan.integrations._langchain_planning import with_messages_marked
from onplan.integrations._langchain_threads import Threads
from onplan.integrations._langchain_turns import is_rejected, pause
from onplan.integrations._replies import FunctionFailed, Held, ToolError, ToolReply
from onplan.sdk.function_schemas import definition, output_schema


class OfferedTool(BaseTool):
    """An MCP tool, or `declare_plan`. It goes through onplan wherever it is called from."""

    _threads: Threads

    @classmethod
    def of(cls, threads: Threads, offered: JsonObject) -> Self:
        tool = cls(name=offered["name"], description=offered["description"], args_schema=offered["inputSchema"])
        tool._threads = threads
        return tool

    def _run(self, /, *_: Any, **args: Any) -> Any:
        return _content(self._threads.dispatcher().call(self.name, args))

    async def _arun(self, /, *_: Any, **args: Any) -> Any:
        return _content(await (await self._threads.adispatcher()).acall(self.name, args))


class ToolCallWrapper:
    """`run` and `arun` are `wrap_tool_call` hooks. A refused call becomes an error message for the model.

    With `pause_on_hold`, a held call pauses the graph instead. A node whose other calls have started must not pause,
    because they would run again when it resumes.
    """

    def __init__(self, threads: Threads, *, pause_on_hold: bool) -> None:
        self._threads = threads
        self._pause_on_hold = pause_on_hold

    def definitions(self, tools: Iterable[object]) -> list[JsonObject]:
        """The definitions of those tools that are the program's functions."""
        found = []
        for tool in tools:
            if isinstance(tool, OfferedTool):
                if tool._threads is not self._threads:
                    raise ConfigError(f"The tool {quoted(tool.name)} is from another run's guard. Leave it out.")
            elif isinstance(tool, BaseTool):
                found.append(_definition(tool))
        return found

    def run(self, request: ToolCallRequest, handler: Callable[..., Any]) -> Any:
        call, replies = request.tool_call, []

        def function(checked: JsonObject) -> object:
            replies.append(handler(request.override(tool_call={**call, "args": checked})))
            return _value(replies[0])

        try:
            dispatcher, tool = self._prepare(request)
            if isinstance(tool, OfferedTool):
                return handler(request.override(tool=tool))
            dispatcher.run(call["name"], call["args"], function)
        except (FunctionFailed, ToolError) as error:
            return _error_reply(request, error, self._pause_on_hold)
        return self._marked(replies[0])

    async def arun(self, request: ToolCallRequest, handler: Callable[..., Any]) -> Any:
        call, replies = request.tool_call, []

        async def function(checked: JsonObject) -> object:
            replies.append(await handler(request.override(tool_call={**call, "args": checked})))
            return _value(replies[0])

        try:
            dispatcher, tool = await asyncio.to_thread(self._prepare, request)
            if isinstance(tool, OfferedTool):
                return await handler(request.override(tool=tool))
            await dispatcher.arun(call["name"], call["args"], function)
        except (FunctionFailed, ToolError) as error:
            return _error_reply(request, error, self._pause_on_hold)
        return self._marked(replies[0])

    def _prepare(self, request: ToolCallRequest) -> tuple[Dispatcher, BaseTool]:
        dispatcher, call, tool = self._threads.dispatcher(), request.tool_call, request.tool
        name = call["name"]
        dispatcher.tracker.expect_result(call["id"])
        if tool is None and name in dispatcher.offered:
            tool = OfferedTool.of(self._threads, dispatcher.offered[name])
        if tool is None or tool.name != name:
            raise ToolError(f"Blocked, not run: there is no tool named {quoted(name)}. Use one that you were given.")
        # After a restart, a paused plan may name functions that no model call has shown the guard yet.
        others = [each for each in request.runtime.tools if name == plan_tool.NAME and not dispatcher.knows(each.name)]
        for function in self.definitions([*others, tool]):
            dispatcher.add_function(function)
        if self._pause_on_hold and is_rejected():
            dispatcher.reject(name, call["args"], call["id"])
        return dispatcher, tool

    def _marked(self, reply: object) -> object:
        return with_messages_marked(reply) if self._threads.conversations.settings.planner else reply


def _definition(tool: BaseTool) -> JsonObject:
    # `from` sees the tool message's content: JSON for plain values, and `str(value)` for any other.
    function = getattr(tool, "func", None) or getattr(tool, "coroutine", None)
    returns = output_schema(function, only_plain_json=True) if tool.response_format == "content" else None
    takes = convert_to_openai_tool(tool)["function"].get("parameters")
    return definition(tool.name, tool.description, takes, returns)


def _error_reply(request: ToolCallRequest, error: FunctionFailed | ToolError, pause_on_hold: bool) -> object:
    if isinstance(error, FunctionFailed):
        return error.reply
    if pause_on_hold and isinstance(error, Held):
        pause(error.hold)
    call = request.tool_call
    return ToolMessage(str(error), name=call["name"], tool_call_id=call["id"], status="error")


def _value(reply: object) -> object:
    """The part of a reply that a `from` constraint may take values from. A `Command` has none."""
    if not isinstance(reply, ToolMessage):
        return None
    if reply.status == "error":
        raise FunctionFailed(reply)
    return reply.content


def _content(reply: ToolReply) -> object:
    images = [{"type": "image", "base64": image.base64, "mime_type": image.media_type} for image in reply.images]
    return [*([{"type": "text", "text": reply.text}] if reply.text else []), *images] if images else reply.text
