"""onplan for the OpenAI Agents SDK."""

import asyncio
import copy
import inspect
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from onplan.core.errors import ConfigError
from onplan.core.jsonvalue import JsonObject, dumps
from onplan.core.text.wording import quoted
from onplan.integrations._conversations import Conversations, Sessions
from onplan.integrations._extras import needs
from onplan.integrations._replies import FunctionFailed, ToolError, ToolReply
from onplan.integrations._tasks import planner_of
from onplan.sdk.function_schemas import definition, output_schema

with needs("openai-agents"):
    import agents
    from agents import Agent, FunctionTool, Handoff, RunContextWrapper, ToolApprovalItem
    from agents import tool as tooling
    from agents.tool_context import ToolContext

    from onplan.integrations._openai_hooks import Hooks
    from onplan.integrations._openai_planning import Planning, function_of_model

__all__ = ["Guard"]

Context = TypeVar("Context")

# These tools act only at the provider, and their results expose the run.
_HOSTED = (
    agents.WebSearchTool,
    agents.FileSearchTool,
    agents.CodeInterpreterTool,
    agents.ImageGenerationTool,
    agents.ToolSearchTool,
)


class Guard:
    """Keeps an agent on plan: run `guard.agent(agent)` in place of the agent.

    `session` is one run's session, or a function from the `RunContextWrapper` to its conversation's session. The plan
    is `plan`, or what `planner` writes for each user message, or else the model's own. `group` is the name of the
    agent's function tools under `local_tools`.
    """

    def __init__(
        self,
        session: Sessions,
        plan: object = None,
        *,
        goal: str | None = None,
        group: str = "local",
        planner: object = None,
    ) -> None:
        self._conversations = Conversations(session, plan, goal, group, planner_of(planner, function_of_model))
        self._planning = Planning(self._conversations)

    def agent(self, agent: Agent[Context]) -> Agent[Context]:
        """A copy of the agent, and of those that it hands off to, with the MCP tools added and every tool guarded."""
        return self._guarded(agent, {})

    def hold(
        self, interruption: ToolApprovalItem, context: RunContextWrapper[Any] | None = None
    ) -> dict[str, Any] | None:
        """The hold that an interruption still waits on: `hold_id`, `message`, `tool`, `args` and `run`. Or None.

        A guard that has a function for its sessions needs `context`, which is the result's `context_wrapper`.
        """
        if context is None and not self._conversations.is_fixed:
            raise ConfigError("This guard has many conversations. Call guard.hold(item, result.context_wrapper).")
        dispatcher, name = self._conversations.dispatcher(context), interruption.name or ""
        return dispatcher.hold_on(name, interruption.arguments, has_paused=True) if dispatcher.knows(name) else None

    def _guarded(self, agent: Agent[Any], copies: dict[int, Agent[Any]]) -> Agent[Any]:
        if self._guards(agent):
            return agent
        if id(agent) not in copies:
            if agent.mcp_servers:
                raise ConfigError(
                    f"The `mcp_servers` of {quoted(agent.name)} go around onplan. Move them to its config."
                )
            conversations = self._conversations
            tools = [*map(self._own_tool, agent.tools), *map(self._offered_tool, conversations.offered.values())]
            hooks = Hooks(conversations, self._planning, agent.hooks)
            copies[id(agent)] = guarded = agent.clone(tools=tools, hooks=hooks, **self._planning.changes_to(agent))
            if not conversations.is_fixed:
                guarded.get_mcp_tools = self._session_tools
            guarded.handoffs = [
                self._handoff(target) if isinstance(target, Handoff) else self._guarded(target, copies)
                for target in agent.handoffs
            ]
        return copies[id(agent)]

    def _guards(self, agent: Agent[Any]) -> bool:
        if isinstance(agent.hooks, Hooks) and agent.hooks.conversations is not self._conversations:
            raise ConfigError(f"The agent {quoted(agent.name)} has another run's guard. Pass the original agent.")
        return isinstance(agent.hooks, Hooks)

    async def _session_tools(self, run_context: RunContextWrapper[Any]) -> list[agents.Tool]:
        dispatcher = await self._conversations.adispatcher(run_context)
        return list(map(self._offered_tool, dispatcher.offered.values()))

    def _handoff(self, handoff: Handoff[Any, Any]) -> Handoff[Any, Any]:
        async def hand_over(context: RunContextWrapper[Any], arguments: str) -> Any:
            if not self._guards(target := await handoff.on_invoke_handoff(context, arguments)):
                raise ConfigError(f"The agent {quoted(target.name)} has no guard. Use handoff(guard.agent(...)).")
            return target

        guarded = copy.copy(handoff)
        guarded.on_invoke_handoff = hand_over
        return guarded

    def _offered_tool(self, offered: JsonObject) -> FunctionTool:
        name = offered["name"]

        async def invoke(context: ToolContext[Any], arguments: str) -> Any:
            dispatcher = await self._conversations.adispatcher(context)
            try:
                return _output(await dispatcher.acall(name, arguments))
            except ToolError as error:
                return str(error)

        return FunctionTool(
            name,
            offered["description"],
            offered["inputSchema"],
            invoke,
            strict_json_schema=False,
            needs_approval=self._needs_approval(name, False),
        )

    def _own_tool(self, tool: agents.Tool) -> agents.Tool:
        if isinstance(tool, _HOSTED):
            return tool
        if not isinstance(tool, FunctionTool) or tool.qualified_name != tool.name:
            raise ConfigError(
                f"onplan cannot guard {quoted(tool.name)}. Make it a function tool with no namespace, or an MCP tool."
            )
        known = self._conversations.settings.functions.get(tool.name)
        returns = output_schema(getattr(tool, "__wrapped__", None)) or tool.output_json_schema
        own = definition(tool.name, tool.description, tool.params_json_schema, returns)
        if known and known["inputSchema"] != own["inputSchema"]:
            raise ConfigError(f"Two different tools are named {quoted(tool.name)}. Rename one.")
        self._conversations.add_function(own)

        async def invoke(context: ToolContext[Any], arguments: str) -> Any:
            dispatcher = await self._conversations.adispatcher(context)
            try:
                return await dispatcher.arun(tool.name, arguments, lambda checked: _run(tool, context, checked))
            except FunctionFailed as failed:
                return failed.reply
            except ToolError as error:
                return str(error)

        guarded = copy.copy(tool)
        guarded.on_invoke_tool = invoke
        guarded.needs_approval = self._needs_approval(tool.name, tool.needs_approval)
        # A refusal is text, whatever the function returns. The original tool still checks its own output.
        guarded.output_json_schema = guarded._output_type_adapter = None
        return guarded

    def _needs_approval(self, name: str, own: bool | Callable[..., Any]) -> Callable[..., Awaitable[bool]]:
        """Makes a hook that only pauses: the call is decided again when it runs, whatever `state.approve` said."""

        async def needs_approval(context: RunContextWrapper[Any], args: dict[str, Any], call_id: str) -> bool:
            dispatcher = await self._conversations.adispatcher(context)
            hold = await asyncio.to_thread(dispatcher.hold_on, name, args)
            wanted = hold or (own(context, args, call_id) if callable(own) else own)
            return bool(await wanted if inspect.isawaitable(wanted) else wanted)

        return needs_approval


async def _run(tool: FunctionTool, context: ToolContext[Any], checked: JsonObject) -> Any:
    """Runs a function tool. The Agents SDK turns an exception into text, which must not pass for the tool's value."""
    failed = False

    async def report(run_context: RunContextWrapper[Any], error: Exception) -> Any:
        nonlocal failed
        failed = True
        return await tooling.maybe_invoke_function_tool_failure_error_function(
            function_tool=tool, context=run_context, error=error
        )

    watched = tooling.set_function_tool_failure_error_function(copy.copy(tool), report)
    watched.timeout_seconds = None  # the guarded copy keeps it
    value = await tooling.invoke_function_tool(function_tool=watched, context=context, arguments=dumps(checked))
    if failed:
        raise FunctionFailed(value)
    return value


def _output(reply: ToolReply) -> object:
    images = [agents.ToolOutputImage(image_url=f"data:{i.media_type};base64,{i.base64}") for i in reply.images]
    return [agents.ToolOutputText(text=reply.text), *images] if images else reply.text
