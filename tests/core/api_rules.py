"""What model APIs refuse in a list of tools, written from their SDKs' types and from the errors that users report.

docs/agents/tool-formats.md lists the rules. No API is called.
"""

import json
import re

import jsonschema
from anthropic.types import ToolParam
from openai.types.chat import ChatCompletionFunctionTool
from openai.types.responses import FunctionTool
from pydantic import TypeAdapter

FORMATS = ("openai", "openai-responses", "anthropic", "gemini", "portable")
MOST_TOOLS = {"openai": 128, "gemini": 512}
GEMINI_KEYWORDS = {
    *("type", "title", "description", "enum", "items", "minimum", "maximum", "anyOf"),
    *("properties", "additionalProperties", "required"),
}
ANTHROPIC_TOOL = TypeAdapter(ToolParam)


def name_and_schema(tool, api):
    if api == "openai":
        function = ChatCompletionFunctionTool.model_validate(tool, strict=True).function
        return function.name, function.parameters
    if api == "openai-responses":
        function = FunctionTool.model_validate(tool, strict=True)
        assert function.strict is False and not function.model_extra
        return function.name, function.parameters
    key = {"anthropic": "input_schema", "gemini": "parametersJsonSchema", "portable": "inputSchema"}[api]
    if api == "anthropic":
        ANTHROPIC_TOOL.validate_python(tool)
    assert tool.keys() == {"name", "description", key}
    return tool["name"], tool[key]


def subschemas(schema):
    yield schema
    inner = [*schema.get("properties", {}).values(), *schema.get("anyOf", ())]
    for each in [*inner, *(schema[key] for key in ("items", "additionalProperties") if key in schema)]:
        if isinstance(each, dict):
            yield from subschemas(each)


def nesting(value):
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else None
    return 0 if inner is None else 1 + max(map(nesting, inner), default=0)


def require_taken(tools, api):
    """Returns each tool's schema by its name."""
    json.dumps(tools, allow_nan=False, ensure_ascii=False).encode()
    schemas = dict(name_and_schema(tool, api) for tool in tools)
    assert len(schemas) == len(tools) <= MOST_TOOLS.get(api, len(tools))
    is_narrow = api in ("gemini", "portable")
    for name, schema in schemas.items():
        assert re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", name) and not (is_narrow and re.match(r"[0-9-]", name))
        assert schema["type"] == "object" and isinstance(schema["properties"], dict)
        assert not schema.keys() & {"oneOf", "anyOf", "allOf", "enum", "const", "not"}
        assert nesting(schema) <= 32
        jsonschema.Draft202012Validator.check_schema(schema, format_checker=None)
        for each in subschemas(schema):
            _require_taken(each, api, is_narrow)
    return schemas


def _require_taken(schema, api, is_narrow):
    assert not schema.keys() & {"$ref", "$defs", "$schema", "$id", "allOf", "oneOf", "not", "if", "prefixItems"}
    assert "array" not in schema.get("type", ()) or isinstance(schema["items"], dict)
    assert set(schema.get("required", ())) <= schema.get("properties", {}).keys()
    assert not re.search(r"\(\?<?[=!]|\\[pP1-9]", schema.get("pattern", ""))
    assert all(abs(value) < 2**63 for value in schema.values() if type(value) is int)
    if not api.startswith("openai"):
        assert all(re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", name) for name in schema.get("properties", ()))
    if is_narrow:
        assert schema.keys() <= GEMINI_KEYWORDS
        assert all(isinstance(option, str) and option for option in schema.get("enum", ()))
