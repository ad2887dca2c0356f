"""Describes, for the OpenAPI file, the objects that `/v1` passes on as plain JSON. Nothing is ever built from these.

`api.shaped` names one by its class. A field with a default may be absent.
"""

from typing import Annotated, Any, Literal

from msgspec import UNSET, Struct, UnsetType

from onplan.core.call import Kind, Risk
from onplan.core.decision import Reason
from onplan.core.holds import Requirement, State
from onplan.core.step_stops import Stop
from onplan.mediator.admission.waiting_list import Task
from onplan.mediator.state.agent_status import AgentStatus
from onplan.protocol.api import Object, _about

Time = Annotated[str, _about("ISO 8601, in UTC.")]


class _Shape(Struct, kw_only=True):
    pass


class McpShape(_Shape):
    """As the server sent it, so it may have any other field too."""


class Tool(McpShape, kw_only=True):
    """An MCP tool, under the name that models see."""

    name: str
    title: str = ""
    description: str = ""
    inputSchema: Annotated[Object, _about("A JSON Schema.")]
    outputSchema: Annotated[Object, _about("A JSON Schema.")] = {}
    annotations: Object = {}


class _ForAModel(_Shape, kw_only=True):
    name: str
    description: str


class Function(_ForAModel, kw_only=True):
    parameters: Annotated[Object, _about("A JSON Schema.")]
    strict: bool = False


class OpenaiTool(_Shape):
    type: Literal["function"]
    function: Function


class OpenaiResponsesTool(Function, kw_only=True):
    type: Literal["function"]


class AnthropicTool(_ForAModel, kw_only=True):
    input_schema: Annotated[Object, _about("A JSON Schema.")]
    strict: bool = False


class GeminiTool(_ForAModel, kw_only=True):
    parametersJsonSchema: Annotated[Object, _about("A JSON Schema.")]


class Message(_Shape):
    role: Literal["system", "user"]
    content: str


class PromptArgument(McpShape, kw_only=True):
    name: str
    description: str = ""
    required: bool = False


class Prompt(McpShape, kw_only=True):
    """An MCP prompt, under the name that models see."""

    name: str
    title: str = ""
    description: str = ""
    arguments: list[PromptArgument] = []


class Resource(McpShape, kw_only=True):
    """An MCP resource, with its server's name."""

    server: str
    uri: str
    name: str = ""
    description: str = ""
    mimeType: str = ""


class ResourceTemplate(McpShape, kw_only=True):
    """An MCP resource template, with its server's name."""

    server: str
    uriTemplate: str
    name: str = ""
    description: str = ""
    mimeType: str = ""


class InputRequest(McpShape, kw_only=True):
    """A server's question. Its answer is the MCP result of `method`."""

    method: Literal["sampling/createMessage", "elicitation/create", "roots/list"]
    params: Object = {}


class McpResult(McpShape, kw_only=True):
    """The result of a tool, a resource or a prompt, or a request for input."""

    content: Annotated[list[Object] | None, _about("A tool's MCP content blocks.")] = None
    structuredContent: Any = None
    isError: bool | None = None
    contents: Annotated[list[Object], _about("A resource's contents.")] = []
    messages: Annotated[list[Object], _about("A prompt's messages.")] = []
    inputRequests: Annotated[dict[str, InputRequest], _about("Answer each under its key in `input_responses`.")] = {}
    requestState: Annotated[str, _about("Send it back as `request_state`.")] = ""


class Capabilities(McpShape, kw_only=True):
    """MCP client capabilities: what a server may ask."""

    sampling: Object = {}
    elicitation: Object = {}
    roots: Object = {}


class Step(_Shape, kw_only=True):
    """A step as it was signed."""

    id: str = ""
    tool: str
    args: Annotated[Object | Literal["any"], _about("A value or a constraint for each argument.")]
    uses: int | Literal["unlimited"]


class WrittenStep(_Shape, kw_only=True):
    """A step as it is declared."""

    id: Annotated[str, _about("For a later step's `from`.")] = ""
    tool: str
    args: Annotated[Object | Literal["any"], _about("A value or a constraint for each argument.")] = {}
    uses: Annotated[int | Literal["unlimited"] | None, _about("Left out: unlimited for a read, and otherwise 1.")] = (
        None
    )


class ModelPlan(_Shape, kw_only=True):
    """A model's arguments of declare_plan."""

    goal: str | None = None
    steps: list[WrittenStep]


class Intent(_Shape, kw_only=True):
    """Proves one step of a plan, and reveals no other."""

    token: str
    step: Annotated[str, _about("The leaf: the step with its salt, as JSON text.")]
    index: int
    proof: Annotated[list[str], _about("The hashes of an RFC 9162 inclusion proof, in hex.")]


class Withheld(_Shape):
    id: str
    why: str


class Unchecked(_Shape):
    id: str
    where: list[str]


class Server(_Shape, kw_only=True):
    """The state of one server, and how much of it the caller is offered."""

    id: str
    state: Literal["connecting", "ready", "down", "closed"]
    error: str | None
    transport: str
    protocol_version: str | None
    server_info: Object
    capabilities: Object
    instructions: str | None
    trust: Literal["none", "annotations", "content"]
    tools: int
    prompts: int
    resources: int
    withheld: list[Withheld]
    unchecked: Annotated[list[Unchecked], _about("The parts of schemas that onplan leaves to the server.")]
    stderr: Annotated[list[str], _about("Its last lines, for an admin with no tenant.")]
    log_file: str | None


class Approver(_Shape, kw_only=True):
    name: str
    groups: list[str]
    in_host: Annotated[bool, _about("The answer came from the host's own prompt.")]
    through: Annotated[str | None, _about("The key that answered on this person's behalf.")]


class StandingOffer(_Shape):
    """What an answer with `always` would save."""

    covers: list[str]
    why_not: str | None
    saved: Annotated[list[str], _about("The ids of the standing approvals that cover the call already.")]


class Hold(_Shape, kw_only=True):
    """A call, or an amendment of a plan, that was held for a person."""

    id: str
    state: State
    opened: Time
    expires: Time
    kind: Kind | Literal["plan"]
    tool: str
    args: Object
    redacted: Annotated[list[str], _about("The places in `args`, `steps` or `goal` where a secret is masked.")]
    folder: str | None
    agent: str
    user: str | None
    tenant: str | None
    delegators: Annotated[list[str], _about("The agents that handed this work to `agent`.")]
    run: str
    plan: str | None
    goal: str | None = None
    steps: list[Step] = []
    free: Annotated[dict[str, list[str]], _about("The targets that each step leaves open, by its number.")] = {}
    offers_plan: Annotated[bool, _about("An answer with `plan` can approve the whole plan.")]
    always: StandingOffer
    reason: Reason
    rule: str | None
    message: str
    requirements: list[Requirement]
    approvers: Annotated[list[Approver], _about("Who has approved it so far.")]
    denied_by: str | None
    denied_through: Annotated[str | None, _about("The key that denied it on that person's behalf.")]
    note: Annotated[str | None, _about("What the person who denied it wrote for the agent.")]
    replaced_by: Annotated[str | None, _about("The hold that took its place when another plan was declared.")]


class HoldSummary(_Shape):
    action: Annotated[str, _about("What the call would do, in words.")]
    unusual: Annotated[str, _about("Why it is held, in words.")]


class StepOutlook(_Shape, kw_only=True):
    """What will hold or block a step's calls. It is empty if the step's tool is not known."""

    risk: Risk | UnsetType = UNSET
    stops: list[Stop] = []


class Origin(_Shape):
    """Where the run first met one of the call's targets."""

    argument: str
    value: str
    source: Literal["user", "plan", "result", "nowhere", "unknown"]
    sentence: str
    record: Annotated[int | str | None, _about("The audit record of the call whose result had it.")]


class Origins(_Shape):
    targets: list[Origin]
    more: Annotated[int, _about("How many further targets were not looked up.")]


class WaitingHold(Hold, kw_only=True):
    """A hold as a person who may answer it gets it. It has values that the agent must not learn."""

    summary: HoldSummary
    task: Task | None
    origins: Origins
    outlook: list[StepOutlook] = []
    remark: str | None
    agent_status: AgentStatus | None


class Approval(_Shape, kw_only=True):
    """A standing approval."""

    id: str
    tool: str
    covers: Annotated[str, _about("What it allows, in words.")]
    agent: str
    user: str | None
    tenant: str | None
    project: str | None
    folder: str | None
    hold: str
    by: str
    through: Annotated[str | None, _about("The key that answered on that person's behalf.")]
    granted: Time
    last_used: Time | None
    idle: Annotated[str | None, _about("Why it lets no call run, though it is in force.")] = None


class Jwk(_Shape):
    kty: Literal["OKP"]
    crv: Literal["Ed25519"]
    alg: Literal["EdDSA"]
    use: Literal["sig"]
    kid: str
    x: str


class Jwks(_Shape):
    """The public keys that verify tokens and attestations."""

    keys: list[Jwk]


OPEN = (Tool, PromptArgument, Prompt, Resource, ResourceTemplate, InputRequest, McpResult, Capabilities)
_FOR_MODELS = (OpenaiTool, OpenaiResponsesTool, AnthropicTool, GeminiTool, Message)
ALL = (*OPEN, *_FOR_MODELS, Step, ModelPlan, Intent, Server, Hold, WaitingHold, Approval, Jwks)
