"""The bodies of `/v1/guard`, which does a guard's work on plans and schemas for an adapter in another language."""

from typing import Annotated

from msgspec import Struct

from onplan.protocol.api import (
    Arguments,
    Goal,
    Name,
    Object,
    PlanReply,
    SessionRequest,
    Steps,
    Tool,
    _about,
    _Request,
    shaped,
)


class FunctionDefinition(_Request, frozen=True, kw_only=True, rename="camel"):
    """One of the program's functions, in MCP's form and under the name that a model sees."""

    name: Name
    description: str = ""
    input_schema: Object
    output_schema: Object | None = None


class GuardRequest(SessionRequest, frozen=True, kw_only=True):
    functions: tuple[FunctionDefinition, ...] = ()
    group: Annotated[Name, _about("The functions' entry under local_tools.")] = "local"


class GuardPlanRequest(GuardRequest, frozen=True, kw_only=True):
    steps: Steps
    goal: Goal = None


class GuardArgumentsRequest(GuardRequest, frozen=True, kw_only=True):
    name: Annotated[str, _about("The function's name, without its group.")]
    args: Arguments = None


class PlannerRequest(GuardRequest, frozen=True, kw_only=True):
    """Send it without `answer` first. Then repeat it with each answer of the planner, until the reply has a task."""

    text: Annotated[str, _about("The user's newest message. It is not stored.")]
    earlier: Annotated[tuple[str, ...], _about("The user's earlier messages, oldest first.")] = ()
    only_known: Annotated[bool, _about("Take from `earlier` only what a task of this run was started for.")] = True
    trusts_user: Annotated[bool, _about("False if the message holds outside content.")] = True
    answer: Annotated[str | None, _about("The planner's arguments of declare_plan, as JSON text.")] = None
    failure: Annotated[str | None, _about("In place of an answer: why the planner gave none.")] = None
    attempts: Annotated[int, _about("How many answers were refused before this one.")] = 0


class PlannerPrompt(Struct):
    messages: Annotated[list[Annotated[Object, shaped("Message")]], _about("One system message and the user's.")]
    tools: Annotated[list[Tool], _about("The definitions that the messages quote.")]
    plan_tool: Annotated[Object, shaped("Function"), _about("The one tool to offer the planner.")]


class PlannerReply(Struct, kw_only=True):
    ask: Annotated[PlannerPrompt | None, _about("What to ask the planner. Null once the message is dealt with.")] = None
    plan: Annotated[PlanReply | None, _about("The task, if the session may start one.")] = None
    text: Annotated[str, _about("What to show the acting model.")] = ""
    problem: Annotated[str | None, _about("Why nothing was vouched for.")] = None


class GuardInstructions(Struct):
    text: Annotated[str, _about("The newest task, in words for the acting model. Empty if there is none.")]
    unplanned: Annotated[bool, _about("The newest message got no plan, so its writes are to wait for a person.")]


class GuardPlan(Struct):
    """What to send to /v1/plans."""

    steps: Steps
    goal: str | None


class GuardArguments(Struct):
    args: Annotated[Object, _about("The arguments, converted to the types of the function's schema.")]
    problem: Annotated[str | None, _about("Why the schema refuses them, in words for the model.")]
