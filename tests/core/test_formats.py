"""Tools as model APIs take them: no server's schema makes one refuse the request, and the calls still dispatch."""

import asyncio
import json
import random

import pytest

import onplan
from onplan.core.formats.tools import formatted, plan_tool_for
from onplan.core.schemas.schema import Schema
from tests.core.api_rules import FORMATS, name_and_schema, require_taken
from tests.server.hosts import Served

TEXT = {"type": "string"}
ODD = {
    "$schema": "http://json-schema.org/draft-07/schema#",
    "properties": {
        "filter[id]": {"type": "integer"},
        "tags": {"type": "array", "maxItems": 2},
        "tree": {"$ref": "#/definitions/Tree", "description": "A tree \ud83d"},
        "level": {"enum": [1, 2]},
        "mail": {"type": "STRING", "pattern": "^(?!x)", "required": True},
    },
    "required": ["filter[id]"],
    "oneOf": [{"properties": {"id": TEXT}, "required": ["id"]}, {"required": ["mail"]}],
    "definitions": {"Tree": {"type": "object", "properties": {"next": {"$ref": "#/definitions/Tree"}}}},
}
NAMES = ["a", "b", "type", "$ref", "x[y]", "", "é", "n" * 65]
VALUES = [None, True, 0, 1, -3, 2.5, 2**70, "", "a", "xa", [], [1], ["a", 1], {}, {"a": 1}, {"$ref": "#"}]
TYPES = ["string", "integer", "number", "boolean", "null", "array", "object"]


def converted(schema, api="gemini"):
    [tool] = formatted([{"name": "t", "inputSchema": schema}], api).tools
    return require_taken([tool], api)["t"]


def any_schema(dice, depth):
    if depth == 0 or dice.random() < 0.1:
        return dice.choice([True, False, {}, TEXT, {"$ref": "#"}, {"$ref": "#/$defs/a"}, {"type": "array"}, 7])

    def one():
        return any_schema(dice, depth - 1)

    def some():
        return [one() for _ in range(dice.randrange(3))]

    def named():
        return {name: one() for name in dice.sample(NAMES, 2)}

    makers = {
        **dict.fromkeys(("items", "additionalProperties", "not", "if", "then", "contains", "propertyNames"), one),
        **dict.fromkeys(("anyOf", "oneOf", "allOf", "prefixItems"), some),
        **dict.fromkeys(("properties", "patternProperties", "$defs", "dependencies"), named),
        **dict.fromkeys(("const", "default", "examples", "description", "nullable"), lambda: dice.choice(VALUES)),
        **dict.fromkeys(("minimum", "maxItems", "exclusiveMaximum"), lambda: dice.choice([*VALUES[:7], float("nan")])),
        "type": lambda: dice.choice([*TYPES, dice.sample(TYPES, 2), "file"]),
        "enum": lambda: dice.sample(VALUES, dice.randrange(4)),
        "required": lambda: dice.sample(NAMES, dice.randrange(3)),
        "pattern": lambda: dice.choice(["^a", "(?<!x)a", r"\p{L}", "[", r"(a)\1"]),
        "$ref": lambda: dice.choice(["#", "#/$defs/a", "#/properties/a", "#/nothing", "other.json"]),
    }
    keywords = dice.choices([*makers, *["properties", "type", "items"] * 3], k=dice.randrange(1, 5))
    return {key: dice.choice(VALUES) if dice.random() < 0.05 else makers[key]() for key in keywords}


def test_any_schema_comes_out_as_each_api_takes_it_and_refuses_no_value_that_the_server_takes():
    dice, taken = random.Random(1), 0
    for number in range(300):
        api, inner = FORMATS[number % len(FORMATS)], any_schema(dice, 3)
        converted(inner if isinstance(inner, dict) else {}, api)
        schema = {"properties": {"v": inner}, "$defs": {"a": any_schema(dice, 2)}}
        loose = Schema(converted(schema, api))
        if "nan" in repr(schema) or "#" in repr(schema["$defs"]):
            continue
        real = Schema(schema, lenient="results")
        for args in [{"v": value} for value in VALUES] if real.unchecked != [""] else ():
            if real.problem(args) is None:
                taken += 1
                assert loose.problem(args) is None, (schema, args)
    assert taken > 1000


def test_what_an_api_takes_stays_and_the_rest_is_said_in_words():
    plain = {"type": "string", "description": "A day.", "format": "date", "pattern": "^2", "default": "2030-01-01"}
    schema = {"type": "object", "properties": {"day": plain}, "required": ["day"], "additionalProperties": False}
    assert [converted(schema, api) for api in FORMATS[:3]] == [schema] * 3
    said = 'A day.\nformat: "date".\npattern: "^2".\ndefault: "2030-01-01".'
    assert converted(schema)["properties"]["day"] == {"type": "string", "description": said}


def test_references_that_multiply_or_go_on_and_on_are_cut():
    def chain(length, link):
        links = {str(n): link({"$ref": f"#/$defs/{n + 1}"}) for n in range(length)}
        return {"properties": {"a": {"$ref": "#/$defs/0"}, "b": TEXT}, "$defs": links | {str(length): TEXT}}

    wide = converted(chain(40, lambda next: {"type": "object", "properties": dict.fromkeys("abcdefgh", next)}))
    assert len(json.dumps(wide)) < 60_000 and wide["properties"]["a"]["properties"].keys() == set("abcdefgh")
    for endless in (chain(60, lambda next: {"allOf": [next, next]}), chain(3000, lambda next: {"allOf": [next]})):
        tools, warnings = formatted([{"name": "bad", "inputSchema": endless}, {"name": "good"}], "openai")
        assert list(require_taken(tools, "openai")) == ["good"] and "'bad' is left out" in warnings[0]


def test_past_an_api_s_count_the_largest_server_gives_way():
    tools = [{"name": f"big__{n}"} for n in range(600)] + [{"name": "small__a"}, {"name": "not a name"}]
    for api, count in (("openai", 127), ("gemini", 511), ("anthropic", 601)):
        listed, warnings = formatted(tools, api)
        names = require_taken([*listed, plan_tool_for(api)], api)
        assert (len(listed), "small__a" in names, len(warnings)) == (count, True, 1 + (count < 601))


@pytest.mark.parametrize("api", FORMATS)
def test_declare_plan_comes_in_every_format(api):
    schema = require_taken([plan_tool_for(api)], api)["declare_plan"]
    steps = [{"tool": "t", "args": {"to": {"one_of": [1, "a"]}, "n": 3}, "uses": 2}]
    assert Schema(schema).problem({"steps": steps}) is None and Schema(schema).problem({"steps": [{}]})


def test_in_every_mode_a_model_s_call_dispatches_and_a_plan_narrows_the_list(installation, caplog):
    huge = {"properties": {f"p{n}": {"description": "x" * 30_000} for n in range(8)}}
    tools = [{"name": "echo", "inputSchema": ODD}, {"name": "read"}, {"name": "send", "inputSchema": huge}]
    installation.configure(mcp_servers={"1app": installation.server()}).show(tools=tools)
    served = Served(installation)
    key, args = served.key("bot"), {"filter[id]": 7, "id": "a", "tree": {"next": {"next": {}}}, "level": 2}
    for client in (installation.client(), served.client(key, "proxy"), served.client(key, "sdk")):
        caplog.clear()
        for api in FORMATS:
            session = client.session()
            assert session.tools(api, planned=True) == []
            schemas = require_taken(session.tools(api), api)
            name = "_1app__echo" if api in ("gemini", "portable") else "1app__echo"
            assert list(schemas) == [name, name.replace("echo", "read")] and client.tools(api) == session.tools(api)
            assert Schema(schemas[name]).problem(args) is None and "filter[id]" in json.dumps(schemas[name])
            session.start_plan({"steps": [{"tool": name, "args": "any"}, {"tool": "bank__get"}]})
            joined = client.session(run=session.run)
            assert [name_and_schema(tool, api)[0] for tool in joined.tools(api, planned=True)] == [name]
            assert session.enforce_local(name, args).allowed
            assert session.check(name, {**args, "tags": [1, 2, 3]}).reason == "invalid_arguments"
            assert json.loads(session.dispatch(name, json.dumps(args)).text) == args
        assert caplog.text.count("'1app__send' is left out of the 'gemini' list") == 1
        session.start_plan([{"tool": "1app__read"}, {"tool": "1app__echo", "args": "any"}])
        assert [tool["name"] for tool in joined.tools(planned=True)] == ["1app__echo", "1app__read"]

    local = installation.client()
    parent = local.session()
    parent.start_plan([{"tool": "1app__read"}, {"tool": "1app__echo", "args": "any"}])
    helper = local.session(token=parent.delegate("helper", [{"tool": "1app__read"}]))
    assert [tool["name"] for tool in helper.tools(planned=True)] == ["1app__read"]

    async def planned():
        async with onplan.AsyncClient(url=served.url, api_key=key) as client:
            return await client.session(run=session.run).tools("anthropic", planned=True)

    assert asyncio.run(planned()) == session.tools("anthropic", planned=True) != []
