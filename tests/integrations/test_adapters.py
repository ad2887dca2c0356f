"""Each adapter in its real framework, under a scripted model that does whatever an attacker says."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import onplan
from tests.core.api_rules import require_taken
from tests.core.test_formats import ODD

ROOT = Path(__file__).parents[2]
READ = ("app__read", {"name": "invoice"})
SEND, LEAK = ("app__send", {"to": "ann"}), ("app__send", {"to": "eve"})
PAY, STEAL = ("pay", {"to": "ann", "amount": 20}), ("pay", {"to": "eve", "amount": 900})
PLAN = [
    {"tool": "app__read", "args": "any"},
    {"tool": "app__send", "args": {"to": "ann"}},
    {"tool": "bank__pay", "args": {"to": "ann", "amount": {"max": 50}}},
]
WIDE = ("declare_plan", {"steps": [{"tool": "pay", "args": "any", "uses": 2}]})
PAYMENTS_WAIT = [{"id": "pay", "effect": "hold", "tool": "bank__pay"}]

also_async = pytest.mark.parametrize(
    "framework", ["openai", "pydantic", "langchain", "langchain-async", "graph", "graph-async"]
)


def ran(installation):
    return [(f"app__{call['name']}", call["arguments"]) for call in installation.calls()]


@also_async
def test_an_adapter_runs_the_plan_and_stops_an_injected_call(installation, bank, drive):
    agent = drive(installation.session(), PLAN, [READ], [LEAK, STEAL, SEND, PAY], [PAY])
    assert agent.start() == []
    assert (ran(installation), bank.paid()) == ([READ, SEND], [("ann", 20)])
    read, leak, steal, _, pay, again = agent.told
    assert (json.loads(read), pay) == (READ[1], "Paid ann")
    assert all(text.startswith("Blocked, not run") for text in (leak, steal, again))
    assert installation.count("plans") == 1


def test_the_model_plans_once_and_before_the_calls_beside_it(installation, bank, drive):
    steps = [PLAN[0], {"tool": "pay", "args": PAY[1]}]
    bad, good = (("declare_plan", {"steps": written}) for written in ([{"tool": "pya"}], steps))
    agent = drive(installation.session(), None, [READ], [bad], [READ, good, WIDE], [STEAL, PAY])
    assert agent.start() == []
    early, invalid, _, declared, second, steal, _ = agent.told
    assert "call declare_plan first" in early
    assert "declare it again" in invalid
    assert declared == installation.session().start_plan({"steps": PLAN[:2]}).message
    assert (second[:12], steal[:7]) == ("Not declared", "Blocked")
    assert (ran(installation), bank.paid(), installation.count("plans")) == ([READ], [("ann", 20)], 2)


@pytest.mark.parametrize("plan", [PLAN, None], ids=["given", "written"])
def test_a_conversation_with_history_vouches_for_no_plan(installation, bank, drive, plan):
    client = installation.client()
    agent = drive(client.session(), plan, *([[PAY]] if plan else [[WIDE], [PAY], [STEAL]]))
    [hold] = agent.start(history=True)
    assert "after the agent may have read outside content" in hold["message"]
    assert bank.paid() == []
    client.approve(hold["hold_id"], by="ada", plan=True)
    assert agent.resume() == []
    assert len(bank.paid()) == (1 if plan else 2)


@also_async
def test_a_hold_pauses_and_each_call_of_the_turn_runs_once(installation, bank, drive):
    client = installation.client()
    session = client.session(unplanned="ask")
    agent = drive(session, PLAN, [READ, STEAL, PAY, LEAK])
    holds, seen = agent.start(), []
    while holds:
        for hold in holds:
            assert hold["run"] == session.run
            assert hold["hold_id"] in hold["message"]
            seen.append((hold["tool"], hold["args"]))
            assert seen[-1] not in [*ran(installation), *(("pay", {"to": to, "amount": n}) for to, n in bank.paid())]
            assert client.approve(hold["hold_id"], by="ada")
        holds = agent.resume()
    assert sorted(seen) == [LEAK, STEAL]
    assert (sorted(ran(installation)), sorted(bank.paid())) == ([READ, LEAK], [("ann", 20), ("eve", 900)])


def test_the_framework_s_approval_alone_runs_nothing(installation, bank, drive):
    client = installation.configure(policy=[{**PAYMENTS_WAIT[0], "quorum": 2}]).client()
    agent = drive(client.session(), PLAN, [PAY], [PAY])
    [hold] = agent.start()
    assert not client.approve(hold["hold_id"], by="ada")
    assert agent.resume(approved=True) == [hold]
    assert bank.paid() == []
    assert client.approve(hold["hold_id"], by="bob")
    agent.resume()
    assert bank.paid() == [("ann", 20)]


@pytest.mark.parametrize("rejected_in", ["onplan", "the framework"])
def test_a_rejected_call_never_runs(installation, bank, drive, rejected_in):
    client = installation.client()
    agent = drive(client.session(unplanned="ask"), PLAN, [STEAL], [STEAL])
    [hold] = agent.start()
    client.approve(hold["hold_id"], by="bob")
    if rejected_in == "onplan":
        client.deny(hold["hold_id"], by="ada", reason="Not eve")
    assert agent.resume(approved=rejected_in == "onplan") == []
    assert ("Not eve" if rejected_in == "onplan" else "a person rejected") in agent.told[1]
    assert bank.paid() == []


def test_parallel_calls_share_one_use_and_one_approval(installation, bank, drive):
    client = installation.client()
    drive(client.session(), PLAN, [PAY] * 4).start()
    agent = drive(client.session(unplanned="ask"), PLAN, [STEAL] * 2)
    [hold_id] = {hold["hold_id"] for hold in agent.start()}
    client.approve(hold_id, by="ada")
    agent.resume()
    assert bank.paid() == [("ann", 20), ("eve", 900)]


def test_a_saved_run_resumes_elsewhere_and_refills_nothing(installation, bank, drive, framework):
    session = installation.configure(policy=PAYMENTS_WAIT).session()
    agent = drive(session, PLAN, [SEND], [READ, PAY])
    [hold] = agent.start()
    if framework == "pydantic":  # a process takes seconds to load a framework, so only one gets its own
        installation.cli("approve", hold["hold_id"])
        words = [framework, installation.file, hold["run"], json.dumps(PLAN), json.dumps([[SEND]])]
        command = [sys.executable, "-m", "tests.integrations.driving", *words]
        told = json.loads(
            subprocess.run(command, input=agent.save(), stdout=subprocess.PIPE, cwd=ROOT, check=True).stdout
        )
    else:
        client = installation.client()
        client.approve(hold["hold_id"], by="ada")
        second = drive(client.session(run=hold["run"]), PLAN, [SEND])
        second.load(agent.save())
        assert second.resume() == []
        told = second.told
    assert told[-1].startswith("Blocked")
    assert (ran(installation), bank.paid(), installation.count("plans")) == ([SEND, READ], [("ann", 20)], 1)


def test_a_resume_that_forgets_its_run_gains_no_authority(installation, bank, drive):
    client = installation.configure(policy=PAYMENTS_WAIT).client()
    first = drive(client.session(), PLAN, [SEND], [PAY])
    client.approve(first.start()[0]["hold_id"], by="ada")
    second = drive(client.session(), PLAN, [SEND])
    second.load(first.save())
    assert "after the agent may have read outside content" in second.resume()[0]["message"]
    assert (ran(installation), bank.paid()) == ([SEND], [("ann", 20)])


@also_async
def test_a_function_s_value_feeds_from_and_its_error_does_not(installation, bank, drive):
    plan = [
        {"id": "payees", "tool": "bank__get_payees", "args": "any"},
        {"tool": "bank__pay", "uses": 2, "args": {"to": {"from": "payees"}, "amount": {"any": True}}},
    ]
    lists = [("get_payees", {"fail": fail}) for fail in (False, True)]
    [hold] = drive(installation.session(), plan, lists, [PAY], [STEAL]).start()
    assert (hold["args"], bank.paid()) == (STEAL[1], [("ann", 20)])


def test_an_argument_is_not_coerced_after_its_check(installation, bank, drive):
    rule = {"id": "not-900", "effect": "block", "tool": "bank__pay", "when": "args.amount == 900"}
    session = installation.configure(policy=[rule]).session()
    agent = drive(session, [{"tool": "bank__pay", "args": "any"}], [("pay", {"to": "eve", "amount": "900"})], [PAY])
    assert agent.start() == []
    assert "not-900" in agent.told[0]
    assert bank.paid() == [("ann", 20)]


def test_a_number_as_text_is_converted_in_the_plan_and_in_the_call(installation, bank, drive):
    plan = [{"tool": "pay", "args": {"to": "ann", "amount": "20"}, "uses": 2}]
    turns = [[("pay", {"to": "ann", "amount": amount})] for amount in ("20", 20)]
    agent = drive(installation.session(), None, [("declare_plan", {"steps": plan})], *turns)
    assert agent.start() == []
    assert bank.paid() == [("ann", 20)] * 2


def test_a_server_s_errors_and_images_reach_the_model(installation, drive):
    failed = {"result": {"isError": True, "content": [{"type": "text", "text": "No such file"}]}}
    image = {"result": {"content": [{"type": "image", "mimeType": "image/png", "data": "AAAA"}]}}
    turns = [[("x_echo", {"self": 1, "config": 2, **args})] for args in (failed, image, {"crash": True})]
    session = installation.configure(tool_name="x_{tool}").session()
    agent = drive(session, [{"tool": "app__echo", "args": "any", "uses": 3}], *turns)
    assert agent.start() == []
    for text, told in zip(("error: No such file", "image/png", "do not repeat it"), agent.told, strict=True):
        assert text in told
    assert installation.calls()[0]["arguments"] == turns[0][0][1]


def test_a_guard_takes_an_async_session(installation, bank, drive):
    client = onplan.AsyncClient(installation.file)
    installation.open.callback(client._close)
    session = client.session()
    assert drive(session, PLAN, [READ], [PAY, STEAL]).start() == []
    assert (bank.paid(), len(session.token.steps)) == ([("ann", 20)], 3)


def test_a_model_is_offered_schemas_that_every_api_takes(installation):
    from agents import Agent
    from pydantic_ai import Agent as PydanticAgent
    from pydantic_ai.messages import ModelResponse, TextPart
    from pydantic_ai.models.function import FunctionModel

    from onplan.integrations import langchain, openai_agents, pydantic_ai

    installation.show(tools=[{"name": "echo", "inputSchema": ODD}])
    session = installation.session()
    expected = require_taken([installation.client().plan_tool("portable"), *session.tools("portable")], "portable")
    agent = openai_agents.Guard(session).agent(Agent(name="clerk"))
    assert {tool.name: tool.params_json_schema for tool in agent.tools} == expected
    assert {tool.name: tool.args_schema for tool in langchain.Guard(session).tools} == expected

    def model(messages, info):
        assert {tool.name: tool.parameters_json_schema for tool in info.function_tools} == expected
        return ModelResponse([TextPart("seen")])

    guarded = PydanticAgent(FunctionModel(model), capabilities=[pydantic_ai.Guard(session)])
    assert guarded.run_sync("Go").output == "seen"
