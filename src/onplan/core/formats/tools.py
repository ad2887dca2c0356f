"""Tool definitions in the form that each model API takes. No server's tool may make an API refuse the whole list."""

from collections import Counter
from collections.abc import Callable
from copy import deepcopy
from typing import NamedTuple, get_args

from onplan.core.call import checked_name
from onplan.core.errors import ConfigError
from onplan.core.formats import ToolFormat
from onplan.core.formats.loosening import MAX_SCHEMA_CHARS, Dialect, loosened, shortened
from onplan.core.jsonvalue import JsonObject
from onplan.core.plans import plan_tool, strict_plan_tool
from onplan.core.text.lazy_regex import LazyRegex
from onplan.core.text.names import starting_as_a_word
from onplan.core.text.wording import did_you_mean, quoted

_NAME = LazyRegex(r"[a-zA-Z0-9_-]{1,64}")
_NAMES_IN_A_WARNING = 10


class Formatted(NamedTuple):
    tools: list[JsonObject]
    warnings: list[str]
    """Which tools are left out, and why."""


class _Api(NamedTuple):
    schema_key: str
    dialect: Dialect
    wrapped: Callable[[JsonObject], JsonObject] = dict
    has_strict_mode: bool = False
    most_tools: int | None = None
    names_start_as_words: bool = False


_NARROWEST = Dialect(plain_names=True, few_keywords=True)
_APIS = {
    "openai": _Api("parameters", Dialect(), lambda tool: {"type": "function", "function": tool}, True, 128),
    # Without `strict: false`, this API makes a schema strict by itself, and so makes optional arguments required.
    "openai-responses": _Api("parameters", Dialect(), lambda tool: {"type": "function", "strict": False, **tool}, True),
    "anthropic": _Api("input_schema", Dialect(plain_names=True), has_strict_mode=True),
    # A declaration's `parameters` takes only a part of OpenAPI, and one unknown keyword fails the request.
    "gemini": _Api("parametersJsonSchema", _NARROWEST, most_tools=512, names_start_as_words=True),
    "portable": _Api("inputSchema", _NARROWEST, names_start_as_words=True),
}


def formatted(tools: list[JsonObject], tool_format: str) -> Formatted:
    """`tools` are MCP definitions as the catalogue repaired them."""
    if (api := _api(tool_format)) is None:
        return Formatted(deepcopy(tools), [])
    kept, warnings, names = [], [], {tool["name"] for tool in tools}
    for tool in tools:
        name = starting_as_a_word(tool["name"]) if api.names_start_as_words else tool["name"]
        left_out = f"The tool {quoted(tool['name'])} is left out of the {tool_format!r} list"
        if not _NAME.fullmatch(name) or (name != tool["name"] and name in names):
            warnings.append(f"{left_out}: model APIs refuse its name. Give its server another name in the config.")
        elif (schema := loosened(tool.get("inputSchema") or {}, api.dialect)) is None:
            warnings.append(f"{left_out}: its arguments take over {MAX_SCHEMA_CHARS:,} characters. Tell its makers.")
        else:
            kept.append({"name": name, "description": shortened(tool.get("description") or ""), api.schema_key: schema})
    if api.most_tools and len(kept) >= api.most_tools:
        kept, over = _at_most(kept, api.most_tools - 1)  # one place stays free for `declare_plan`
        named = ", ".join(over[:_NAMES_IN_A_WARNING]) + (", ..." if len(over) > _NAMES_IN_A_WARNING else "")
        warnings.append(
            f"The {tool_format!r} API takes {api.most_tools} tools with {plan_tool.NAME}, so {len(over)} are left out: "
            f"{named}. List only a plan's tools with `planned`, or exclude some tools in the config."
        )
    return Formatted([api.wrapped(tool) for tool in deepcopy(kept)], warnings)


def plan_tool_for(tool_format: str, *, strict: bool = False) -> JsonObject:
    """`strict` gives the simpler schema, and asks for the API's strict mode where it has one."""
    [tool] = formatted([(strict_plan_tool if strict else plan_tool).DEFINITION], tool_format).tools
    if strict and (api := _api(tool_format)) and api.has_strict_mode:
        tool.get("function", tool)["strict"] = True
    return tool


def _api(tool_format: str) -> _Api | None:
    if tool_format not in get_args(ToolFormat):
        checked_name("format", tool_format)
        hint = did_you_mean(str(tool_format), get_args(ToolFormat))
        raise ConfigError(f"There is no tool format {tool_format!r}. {hint}")
    return _APIS.get(tool_format)


def _at_most(tools: list[JsonObject], count: int) -> tuple[list[JsonObject], list[str]]:
    """The tools that stay, and the names of the rest. Each prefix of a name gets a like share of the places."""
    seen: Counter[str] = Counter()
    turns = []
    for position, tool in enumerate(tools):
        seen[prefix := tool["name"].partition("__")[0]] += 1
        turns.append((seen[prefix], position))
    staying = {position for _, position in sorted(turns)[:count]}
    return (
        [tool for position, tool in enumerate(tools) if position in staying],
        [tool["name"] for position, tool in enumerate(tools) if position not in staying],
    )
