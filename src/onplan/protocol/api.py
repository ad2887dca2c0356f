"""The bodies of the `/v1` API. The SDK, the gateway and the OpenAPI description all use these types."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from onplan.core import errors
from onplan.core.decision import Decision
from onplan.core.errors import OnplanError, Refused, UpstreamError, UpstreamFailure, refusal
from onplan.core.formats import ToolFormat
from onplan.core.given import NOTHING, Given
from onplan.core.holds import MAX_NOTE_CHARS, State
from onplan.core.limits import MAX_LISTED_ITEMS, MAX_NAME_CHARS
from onplan.core.values.mentioned import Mentioned

LONGEST_TTL = 10 * 365 * 86400
MAX_SANDBOX_EVENTS = 20
MAX_WAITING_UPDATES = 100
# Each listing, with the shape of its items.
LISTS = {
    "tools": "Tool",
    "prompts": "Prompt",
    "resources": "Resource",
    "templates": "ResourceTemplate",
    "servers": "Server",
}
SCHEMA_PLACE = "#/components/schemas/{name}"

Name = Annotated[str, Meta(min_length=1, max_length=MAX_NAME_CHARS, pattern=r"^[^\x00-\x1f\x7f-\x9f]*$")]
Object = dict[str, Any]
Status = Literal["ok", "error", "not_sent", "unknown"]
RefusalReason = Literal["invalid_arguments", "not_in_plan", "denied"]


def _about(description: str) -> Meta:
    return Meta(description=description)


def shaped(name: str) -> Meta:
    """Says which class of `server/web/api_shapes.py` describes a plain object."""
    return Meta(extra_json_schema={"$ref": SCHEMA_PLACE.format(name=name)})


Capabilities = Annotated[Object, shaped("Capabilities")]
McpResult = Annotated[Object, shaped("McpResult")]
Tool = Annotated[Object, shaped("Tool")]
_FORMATS = ("Tool", "OpenaiTool", "OpenaiResponsesTool", "AnthropicTool", "GeminiTool")
FormattedTool = Annotated[
    Any, Meta(extra_json_schema={"anyOf": [{"$ref": SCHEMA_PLACE.format(name=name)} for name in _FORMATS]})
]
Hold = Annotated[Object, shaped("Hold")]
WaitingHold = Annotated[Object, shaped("WaitingHold")]
Approval = Annotated[Object, shaped("Approval")]
Intent = Annotated[Object, shaped("Intent")]
Step = Annotated[Object, shaped("Step")]
Goal = Annotated[Any, Meta(extra_json_schema={"type": ["string", "null"]}, description="The task, in words.")]
Arguments = Annotated[
    Any,
    Meta(extra_json_schema={"anyOf": [{"type": kind} for kind in ("object", "string", "null")]}),
    _about("An object, or its JSON text."),
]
_PLANS = [
    {"type": "array", "items": {"anyOf": [{"$ref": SCHEMA_PLACE.format(name="WrittenStep")}, {"type": "object"}]}},
    {"$ref": SCHEMA_PLACE.format(name="ModelPlan")},
    {"type": "string"},
]
Steps = Annotated[
    Any,
    Meta(extra_json_schema={"anyOf": _PLANS}),
    _about("A program's list of steps and of any model API's tool calls, or a model's plan, or either as JSON text."),
]


class _Request(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    pass


class Identity(_Request, frozen=True, kw_only=True):
    """Who the program says it is. Each part that is given must be what its API key or access token says.

    A key that acts on behalf of others may state any `tenant` and `groups`, within its own if it has any.
    """

    agent: Name | None = None
    tenant: Name | None = None
    groups: tuple[Name, ...] | None = None
    scopes: tuple[Name, ...] | None = None


class SessionState(_Request, frozen=True, kw_only=True):
    """A session. Every request carries all of it, so that any replica can serve it."""

    run: Annotated[Name | None, _about("Started if it is new. May be left out beside a token or an intent.")] = None
    token: Annotated[str | None, _about("The token to act under. Left out, the run's current plan.")] = None
    intent: Annotated[Intent | None, _about("An onplan/intent object, whose token and proof are verified.")] = None
    user: Annotated[Name | None, _about("Any user where the API key names none, and otherwise that user.")] = None
    identity: Identity | None = None
    unplanned: Literal["block", "ask"] = "block"
    exposed: bool = False
    ttl: Annotated[int, Meta(ge=1, le=LONGEST_TTL)] = 3600
    sources_first: Annotated[bool, _about("Open no hold for a call whose `from` names a step that has not run.")] = (
        False
    )


class SessionRequest(_Request, frozen=True, kw_only=True):
    session: SessionState
    capabilities: Capabilities | None = None


class ToolsRequest(SessionRequest, frozen=True, kw_only=True):
    format: Annotated[ToolFormat, _about("The model API that the definitions are for.")] = "mcp"
    planned: Annotated[bool, _about("Only the tools that the session's current plan names.")] = False


class PlanToolRequest(_Request, frozen=True, kw_only=True):
    format: Annotated[ToolFormat, _about("The model API that the definition is for.")] = "mcp"
    strict: Annotated[bool, _about("A simpler schema, for an API's strict mode.")] = False


class JoinRequest(SessionRequest, frozen=True, kw_only=True):
    message_exposed: Annotated[bool, _about("The user's next message holds outside content: do not plan on it.")] = (
        False
    )


class TaskRequest(SessionRequest, frozen=True, kw_only=True):
    steps: Steps
    goal: Goal = None
    message: Annotated[Name | None, _about("A key for the user's message, such as its digest.")] = None
    mentioned: Annotated[Mentioned | None, _about("From the SDK: what the user's messages name.")] = None


class WaitRequest(SessionRequest, frozen=True, kw_only=True):
    hold: Name
    timeout: Annotated[float, Meta(ge=0, le=LONGEST_TTL, description="Seconds to wait for an answer.")]


class PlanRequest(SessionRequest, frozen=True, kw_only=True):
    steps: Steps
    goal: Goal = None
    delegate_to: Annotated[Name | None, _about("The sub-agent that the token is for.")] = None


class CallRequest(SessionRequest, frozen=True, kw_only=True):
    kind: Literal["tool", "resource", "prompt"] = "tool"
    name: Annotated[str, _about("server__tool, or a resource's URI.")]
    args: Arguments = None
    args_problem: Annotated[str | None, _about("Why the arguments could not be sent as JSON.")] = None
    server: Annotated[str | None, _about("For a resource, where its URI does not tell.")] = None
    wait: Annotated[float, Meta(ge=0, description="Seconds to wait on a hold.")] = 0
    idempotency_key: Annotated[Name | None, _about("Also taken from the Idempotency-Key header.")] = None
    request_state: Annotated[str | None, _about("From an input_required result.")] = None
    input_responses: Annotated[Object | None, _about("The MCP result for each key of its inputRequests.")] = None
    via: Annotated[bool, _about("For an admission: a function of the program runs it, not a server.")] = False
    pin: Annotated[str | None, _about("For an admission: the digest of the program's copy of the definition.")] = None


class RoundRequest(CallRequest, frozen=True, kw_only=True):
    """The request of a call's admission again, with the ticket that it got."""

    ticket: str


class SubscriptionRequest(SessionRequest, frozen=True, kw_only=True):
    uri: str
    server: Annotated[str | None, _about("The resource's server, where its URI does not tell.")] = None


class SubscriptionCheck(SubscriptionRequest, frozen=True, kw_only=True):
    updated: Annotated[
        Annotated[tuple[str, ...], Meta(max_length=MAX_WAITING_UPDATES)] | None,
        _about("Left out to subscribe. Later, with `server`: the URIs that the server has announced, or none."),
    ] = None

    def __post_init__(self) -> None:
        if self.updated is not None and self.server is None:
            raise ValueError("`updated` needs `server`")


class CompletionRequest(SessionRequest, frozen=True, kw_only=True):
    server: Name
    elicitation_id: Annotated[str, _about("The `elicitationId` of a URL elicitation.")]
    timeout: Annotated[float, Meta(ge=0, le=LONGEST_TTL, description="Seconds to wait for the server's notice.")]


class RefusalRequest(SessionRequest, frozen=True, kw_only=True):
    tool: str
    args: Arguments = None
    reason: RefusalReason
    message: Annotated[str, _about("What the model is told.")]


class Failure(Struct, kw_only=True, omit_defaults=True):
    type: Annotated[str, _about("The name of the SDK's error class.")]
    message: str
    decision: Decision | None = None
    server: str = ""
    kind: UpstreamFailure = "unavailable"
    sent: bool = False
    code: int | None = None
    data: Any = None

    @classmethod
    def of(cls, error: OnplanError) -> "Failure":
        failure = cls(type=type(error).__name__, message=str(error))
        if isinstance(error, Refused):
            failure.decision = error.decision
        elif isinstance(error, UpstreamError):
            failure.server, failure.kind, failure.sent = error.server, error.kind, error.sent
            failure.code, failure.data = error.code, error.data
        return failure

    def as_error(self) -> OnplanError:
        if self.decision is not None:
            return refusal(self.decision)
        if self.type == "UpstreamError":
            return UpstreamError(self.message, self.server, self.kind, self.sent, self.code, self.data)
        known = {kind.__name__: kind for kind in (errors.ConfigError, errors.InvalidPlan, errors.StoreError)}
        return known.get(self.type, OnplanError)(self.message)


class SandboxEvent(_Request, frozen=True, kw_only=True):
    event: Literal["sandbox_refused", "sandbox_file_changed"]
    detail: Annotated[str, Meta(max_length=1000)]


class OutcomeRequest(_Request, frozen=True, kw_only=True):
    ticket: str
    status: Status
    raw: Annotated[
        Literal["server", "function"] | None,
        _about(
            "Who gave the `result`, `error` or `error_text`, if it is sent as it came. The gateway then does all that "
            "an SDK would. With none of the three, it could not be sent, and is withheld."
        ),
    ] = None
    capabilities: Annotated[Capabilities | None, _about("With `raw`: as in the admission.")] = None
    seconds: Annotated[float, Meta(ge=0, le=LONGEST_TTL)] = 0
    result_bytes: Annotated[int, Meta(ge=0)] | None = None
    error_class: Name | None = None
    result: Annotated[Object | None, _about("The MCP result, if the admission asked for it.")] = None
    error: Failure | None = None
    mentioned: Annotated[Mentioned | None, _about("From the SDK. Left out, `result` is searched instead.")] = None
    error_text: Annotated[str | None, _about("What a function raised, if the admission asked for the result.")] = None
    given: Annotated[Given, _about("From the SDK: what its detectors found. `result` is searched too.")] = NOTHING
    masked: Annotated[bool, _about("From the SDK: it has masked values in the result.")] = False
    sandbox: Annotated[
        tuple[SandboxEvent, ...],
        Meta(max_length=MAX_SANDBOX_EVENTS, description="What the server's sandbox has reported since its last call."),
    ] = ()

    def __post_init__(self) -> None:
        # An empty reply lets the agent have what was sent, so no part of that may go unread.
        if self.raw and sum(part is not None for part in (self.result, self.error, self.error_text)) > 1:
            raise ValueError("with `raw`, send only one of `result`, `error` and `error_text`")
        if self.raw and self.error and (self.error.type != "UpstreamError" or self.error.decision is not None):
            raise ValueError("with `raw`, `error` must be an UpstreamError")


class OutcomeReply(Struct, kw_only=True, omit_defaults=True):
    """It is empty unless the gateway has changed the result or error. The agent then gets this in its place."""

    result: McpResult | None = None
    error: Failure | None = None
    error_text: str | None = None
    withheld: bool = False


class PinsRequest(_Request, frozen=True, kw_only=True):
    definitions: Annotated[
        tuple[Object, ...], Meta(max_length=MAX_LISTED_ITEMS, description="Tools or prompts, as a server listed them.")
    ]


class PinsReply(Struct):
    pins: Annotated[list[str], _about("The digest of each definition, in the same order.")]


class QuestionRequest(_Request, frozen=True, kw_only=True):
    ticket: Annotated[str, _about("The call's. If it cannot be told which call has asked, send it for each.")]
    method: Literal["sampling/createMessage", "elicitation/create"]
    params: Annotated[Object, _about("As the server sent them.")]
    capabilities: Annotated[Object | None, _about("MCP client capabilities: what a server may ask.")] = None


class QuestionReply(Struct, kw_only=True, omit_defaults=True):
    params: Annotated[Object | None, _about("What a person or a model may be asked.")] = None
    refusal: Annotated[str | None, _about("Or else why nobody may be asked, for the server.")] = None


class RevocationRequest(_Request, frozen=True, kw_only=True):
    token: Annotated[str, _about("A token, its id, or a run's id.")]
    user: Annotated[Name | None, _about("For a key that acts on behalf of others: it must be this user's.")] = None
    identity: Identity | None = None


class AnswerRequest(_Request, frozen=True, kw_only=True):
    hold: Name
    answer: Literal["approve", "deny"]
    plan: bool = False
    tool: bool = False
    always: Annotated[bool, _about("Also save the standing approval that the hold's `always` describes.")] = False
    reason: Annotated[str, Meta(max_length=MAX_NOTE_CHARS)] | None = None
    by: Annotated[Name | None, _about("The person who answers. It counts as theirs if the key acts on behalf.")] = None
    groups: Annotated[tuple[Name, ...], _about("That person's groups, within the key's.")] = ()
    tenant: Annotated[Name | None, _about("The hold must be this tenant's.")] = None


class ApprovalRevocation(_Request, frozen=True, kw_only=True):
    id: Annotated[Name, _about("A standing approval's id.")]


class PlanReply(Struct):
    """Enough to verify the plan, and to judge a call's arguments without asking again."""

    token: str
    leaves: list[str]
    aliases: Annotated[dict[str, str], _about("The real name of each planned tool, by the name that models see.")]
    enforce: bool
    schemas: Annotated[dict[str, Object], _about("The input schema of each planned tool, by its real name.")] = {}
    message: Annotated[str, _about("What to tell the model that wrote the plan.")] = ""
    hold_id: Annotated[str | None, _about("The pending question, if the plan is an amendment.")] = None


class EarlierTask(Struct):
    goal: str | None
    steps: list[Step]
    used: Annotated[list[int], _about("How often each step has run, where that is counted.")]
    message: Annotated[str | None, _about("The key that the task was started with.")]


class Conversation(Struct):
    """All that a planner may be shown beside the user's own messages."""

    trusts_user: Annotated[bool, _about("False if the run started exposed, or the message at hand is.")]
    may_start_task: bool
    tasks: Annotated[list[EarlierTask], _about("The last plans of a planner or the program, oldest first.")]
    tools: Annotated[list[Tool], _about("The accepted MCP definitions.")]


class ToolsReply(Struct):
    tools: Annotated[list[FormattedTool], _about("The definitions, as the format's API takes them.")]
    warnings: Annotated[list[str], _about("Which tools are left out, and why. They are for the program's log.")]


class HoldState(Struct):
    state: State


class RunReply(Struct):
    run: str
    plan: PlanReply | None
    enforce: Annotated[bool, _about("False in observe mode.")] = True


class ResourceUpdates(Struct):
    updated: Annotated[list[str], _about("The URIs that have changed: the subscribed one, or those of its parts.")]


class SubscriptionReply(ResourceUpdates):
    server: str
    redact: Annotated[tuple[str, ...], _about("The kinds of value to mask in the URIs.")]


class Completion(Struct):
    complete: bool


class CallReply(Struct):
    result: Annotated[McpResult, _about("The MCP result. With needs_input, repeat the call with answers.")]
    server: str | None
    needs_input: bool = False


class AdmissionReply(Struct, kw_only=True):
    """The call is decided, spent and recorded. Run it once, then send its outcome."""

    ticket: str = ""
    server: str = ""
    own_name: str = ""
    pin: str = ""
    wants_result: bool = False
    checks_result: Annotated[bool, _about("Give the agent nothing until the outcome's reply has come.")] = False
    redact: Annotated[tuple[str, ...], _about("The kinds of value to mask in the result.")] = ()
    args: Annotated[Object | None, _about("If the arguments were converted to their schema's types: use these.")] = None
    first_result: Annotated[McpResult | None, _about("For a repeated idempotency key: use this, and run nothing.")] = (
        None
    )
    attestation: Annotated[str | None, _about("Send it as the call's `_meta['onplan/attestation']`.")] = None


class AttestationRequest(_Request, frozen=True, kw_only=True):
    ticket: Annotated[str, _about("The ticket of the call's admission.")]
    previous: Annotated[str, _about("The attestation of the round that ended in `input_required`.")]


class AttestationReply(Struct, kw_only=True):
    attestation: str


class PrivateStart(_Request, frozen=True, kw_only=True):
    """The line that a program writes to the stdin of `onplan private`."""

    config: Annotated[str | Object | None, _about("A file's path, or the config. Left out, the default file.")] = None
    user: Name | None = None
    identity: Annotated[Identity | None, _about("The client's own. Each session may state another.")] = None
    capabilities: Capabilities = {}
    roots: Annotated[tuple[str, ...] | None, _about("URIs, for a server that asks while no call is running.")] = None


class PrivateReady(Struct):
    """The line that `onplan private` answers with. If it cannot start, the line is a FailureReply."""

    url: str
    key: Annotated[str, _about("The bearer token of every request.")]
    version: str


class FailureReply(Struct):
    error: Failure
