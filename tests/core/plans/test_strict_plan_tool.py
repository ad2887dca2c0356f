"""The strict form of `declare_plan`, against what each model API documents and what its own SDK checks.

No request goes to a real API.
"""

import json
import re
from copy import deepcopy

import anthropic
import jsonschema
import pytest
from agents.strict_schema import ensure_strict_json_schema
from openai.types.chat import ChatCompletionFunctionTool

import onplan
from onplan.core.constraints.fields import KEYS

# The keywords that all three take. Anthropic's strict mode has no bounds on numbers or lengths.
KEYWORDS = {"type", "description", "properties", "required", "additionalProperties", "items"}


@pytest.fixture
def client(installation):
    return installation.configure(mcp_servers={}).client()


def schemas_in(schema, depth=1):
    yield schema, depth
    for inner in [*schema.get("properties", {}).values(), *filter(None, [schema.get("items")])]:
        yield from schemas_in(inner, depth + 1)


def test_one_schema_keeps_the_rules_of_all_three_apis(client):
    schema = client.plan_tool(strict=True)["inputSchema"]
    assert schema["type"] == "object"
    for part, depth in schemas_in(schema):
        assert part.keys() <= KEYWORDS
        assert part["type"] in ("object", "array", "string", "integer")
        assert depth <= 5
        assert (part["type"] == "array") == ("items" in part)
        if part["type"] == "object":
            assert part["required"] == list(part["properties"]) != []
            assert part["additionalProperties"] is False
            assert all(re.fullmatch(r"[A-Za-z_]\w{0,63}", name) for name in part["properties"])
    # Each of these rewrites whatever its API would refuse.
    assert ensure_strict_json_schema(deepcopy(schema)) == anthropic.transform_schema(schema) == schema


def test_each_format_asks_for_strict_mode_in_its_own_way(client):
    plain = client.plan_tool(strict=True)
    about, schema = {"name": "declare_plan", "description": client.plan_tool()["description"]}, plain["inputSchema"]
    function = ChatCompletionFunctionTool.model_validate(client.plan_tool("openai", strict=True)).function
    assert function.model_dump() == {**about, "parameters": schema, "strict": True}
    assert client.plan_tool("anthropic", strict=True) == {**about, "input_schema": schema, "strict": True}
    # Gemini's `parameters` takes a part of OpenAPI, and refuses `additionalProperties`.
    assert client.plan_tool("gemini", strict=True) == {**about, "parametersJsonSchema": schema}
    assert plain == {**about, "inputSchema": schema}
    assert "strict" not in client.plan_tool("anthropic") | client.plan_tool("openai")["function"]
    with pytest.raises(onplan.ConfigError, match="True or False"):
        client.plan_tool(strict="yes")


def test_the_description_of_args_teaches_every_constraint_key(client):
    step = client.plan_tool(strict=True)["inputSchema"]["properties"]["steps"]["items"]
    assert set(re.findall(r"^- (\w+) \(", step["properties"]["args"]["description"], re.MULTILINE)) == set(KEYS)


def test_what_fits_the_strict_schema_is_the_same_plan(client):
    pay = {"to": {"from": "payees", "path": "$..iban"}, "amount": {"total": 200}}
    strict = [
        {"id": "payees", "tool": "bank__get_payees", "args": "{}", "uses": 0},
        {"id": "", "tool": "bank__get_balance", "args": "any", "uses": 0},
        {"id": "", "tool": "bank__pay", "args": json.dumps(pay), "uses": 2},
        {"id": "", "tool": "bank__close", "args": "{}", "uses": 0},
    ]
    full = [
        {"id": "payees", "tool": "bank__get_payees"},
        {"tool": "bank__get_balance", "args": "any"},
        {"tool": "bank__pay", "args": pay, "uses": 2},
        {"tool": "bank__close"},
    ]
    jsonschema.validate({"goal": "Pay", "steps": strict}, client.plan_tool(strict=True)["inputSchema"])
    one, other = (client.session().start_plan({"goal": "Pay", "steps": steps}).steps for steps in (strict, full))
    assert one == other


def test_a_server_s_tools_come_as_gemini_s_function_declarations(installation):
    client = installation.client()
    assert client.session().tools("gemini") == client.tools("gemini")
    assert [(tool["name"], tool["parametersJsonSchema"]) for tool in client.tools("gemini")] != []
    assert [list(tool.values()) for tool in client.tools("gemini")] == [
        list(tool.values()) for tool in client.tools("portable")
    ]
