"""Which calls a rule matches, and what its effect does to them."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

import onplan
from onplan.config import load_config
from tests.installation import eventually, outcome

ANYTHING = [{"tool": tool, "args": "any", "uses": "unlimited"} for tool in ("app__pay", "app__read", "bank__pay")]


def test_block_beats_hold_beats_allow_and_the_plan(installation):
    policy = [
        {"id": "free", "effect": "allow", "tool": "app__*"},
        {"id": "big", "effect": "hold", "tool": "app__pay", "when": "args.amount > 500"},
        {"id": "huge", "effect": "block", "tool": "app__pay", "args": {"amount": {"min": 9000}}, "message": "Ask Ann."},
    ]
    session = installation.configure(policy=policy).session(ANYTHING, unplanned="ask")
    decisions = [session.check("app__pay", {"amount": amount}) for amount in (500, 500.5, 9000)]
    assert [(d.action, d.rule) for d in decisions] == [("allow", None), ("hold", "big"), ("block", "huge")]
    assert decisions[2].message.endswith("Ask Ann.")
    assert outcome(session.check("app__send")) == ("allow", "policy")


def test_an_allow_rule_does_not_lift_the_plan_under_block(installation):
    session = installation.configure(policy=[{"effect": "allow"}]).session([])
    assert outcome(session.check("app__send")) == ("block", "not_in_plan")


def test_a_rule_that_cannot_be_evaluated_blocks(installation):
    session = installation.configure(policy=[{"id": "big", "effect": "hold", "when": "args.amount > 500"}]).session(
        ANYTHING
    )
    for args in ({}, {"amount": "600"}, {"amount": None}):
        with pytest.raises(onplan.PolicyBlocked) as refused:
            session.dispatch("bank__pay", args, via=pytest.fail)
        assert (refused.value.decision.reason, refused.value.decision.rule) == ("policy_error", "big")


def test_cel_never_rounds_an_integer_into_a_wrong_answer(installation):
    policy = [{"effect": "hold", "when": "has(args.b) ? args.a != args.b : args.a > 500"}]
    session = installation.configure(policy=policy).session(ANYTHING)
    assert outcome(session.check("bank__pay", {"a": 10**30})) == ("hold", "policy")
    assert session.check("bank__pay", {"a": -(10**30)}).allowed
    assert session.check("bank__pay", {"a": 10**30, "b": 10**30 + 1}).reason == "policy_error"


@pytest.mark.parametrize(
    ("selector", "matches"),
    [
        ({"tool": ["x__y", "app__p*"]}, True),
        ({"tool": "pay"}, False),
        ({"resource": "*"}, False),
        ({"risk": "write"}, True),
        ({"risk": "read"}, False),
        ({"label": "pii", "environment": "prod*"}, True),
        ({"label": "pii", "environment": "staging"}, False),
        ({"agent": "bot", "user": "a*", "group": "sre", "scope": "pay", "tenant": "acme"}, True),
        ({"group": ["finance"]}, False),
        ({"when": "'sre' in groups && user == 'ann' && server == 'app' && labels.all(l, l == 'pii')"}, True),
        ({"when": "tool.startsWith('app') && tool.endsWith('y') && user.contains('n') && user.matches('^a')"}, True),
        ({"when": "timestamp('2026-01-01T05:00:00Z').getHours() != 5"}, False),
    ],
)
def test_selectors(installation, selector, matches):
    app = {"labels": ["pii"], "risk": {"pay": "destructive"}}
    installation.configure(app=app, environment="production", policy=[{"effect": "block", **selector}])
    session = installation.client(agent="bot").session(user="ann", groups=["dev", "sre"], scopes=["pay"], tenant="acme")
    session.start_plan(ANYTHING)
    assert session.check("app__pay").allowed != matches


def test_a_tool_that_is_always_blocked_is_not_listed(installation):
    policy = [
        {"effect": "block", "tool": "app__pay", "group": "interns"},
        {"effect": "block", "tool": "app__send", "args": {"to": "eve"}},
    ]
    client = installation.configure(policy=policy).client()
    intern = client.session(groups=["interns"], unplanned="ask")
    assert {tool["name"] for tool in client.tools()} - {tool["name"] for tool in intern.tools()} == {"app__pay"}
    assert "app__send" in [tool["name"] for tool in intern.tools()]
    assert outcome(intern.check("app__pay")) == ("block", "policy")


def test_a_rate_counts_calls_that_ran_per_caller_across_runs(installation):
    client = installation.configure(policy=[{"id": "flood", "effect": "block", "tool": "*", "over": "3/hour"}]).client()
    for _ in range(3):
        session = client.session(unplanned="ask")
        assert session.check("app__read").allowed
        session.dispatch("app__read")
    assert outcome(client.session(unplanned="ask").check("app__read")) == ("block", "rate_limited")
    assert client.session(unplanned="ask", user="other").check("app__read").allowed


def test_a_rate_frees_up_again(installation):
    session = installation.configure(policy=[{"effect": "block", "over": "1/second"}]).session(ANYTHING)
    session.dispatch("app__read")
    assert eventually(lambda: session.check("app__read").allowed)


def test_resources_and_prompts_are_under_policy_and_audit(installation):
    policy = [{"effect": "block", "resource": "doc://secret/*"}, {"effect": "hold", "prompt": "app__greet"}]
    client = installation.configure(policy=policy).client()
    session = client.session()
    assert client.resources()[0] == {"uri": "doc://public/readme", "name": "readme", "server": "app"}
    assert client.resource_templates()[0]["uriTemplate"] == "doc://{+path}"
    assert session.read_resource("doc://public/other").text == "Text of doc://public/other"
    for uri in ("doc://secret/a", "DOC://secret/a", "doc://%73ecret/a", "doc://secret/x/../a"):
        with pytest.raises(onplan.PolicyBlocked):
            session.read_resource(uri)
    with pytest.raises(onplan.ApprovalRequired) as held:
        session.get_prompt(client.prompts()[0]["name"], {"who": "Ann"})
    installation.cli("approve", held.value.decision.hold_id)
    assert session.get_prompt("app__greet", {"who": "Ann"}).text == "Hello Ann"
    assert [record["type"] for record in installation.records("outcome")] == ["resource", "prompt"]


def test_a_resource_that_two_servers_offer_needs_its_server_named(installation):
    session = installation.configure(mcp_servers={"a": installation.server(), "b": installation.server()}).session()
    with pytest.raises(onplan.PolicyBlocked, match="more than one server"):
        session.read_resource("doc://public/readme")
    session.read_resource("doc://public/readme", server="b")
    assert installation.records("outcome")[0]["server"] == "b"


def test_a_rule_that_can_never_match_is_named(installation):
    idle = [
        {"id": "a", "tool": "app__sned"},
        {"id": "b", "tool": "send"},
        {"id": "c", "tool": "app__send", "args": {"too": "eve"}},
        {"id": "d", "label": "PII"},
    ]
    fine = [{"tool": "bank__any"}, {"tool": "*__pay", "args": {"x": 1}}, {"tool": "app__*", "args": {"to": "eve"}}]
    installation.configure(app={"labels": ["pii"]}, policy=[{"effect": "block", **rule} for rule in (*idle, *fine)])
    assert installation.run("status").stderr.splitlines() == [
        "onplan: rule 'a' names 'app__sned', which matches no tool. Did you mean 'app__send'?",
        "onplan: rule 'b' names 'send', which matches no tool. Rules name it 'app__send'.",
        "onplan: rule 'c' names the argument 'too', which its tools lack. Did you mean 'to'?",
        "onplan: rule 'd' names the label 'PII', which nothing has. Use one of: pii.",
    ]


def test_idle_prompts_conditions_and_local_schemas_are_named(installation):
    idle = [
        {"id": "a", "prompt": "app__great"},
        {"id": "b", "prompt": "app__greet", "args": {"whom": "eve"}},
        {"id": "c", "tool": "app__pay", "when": "has(args.amont) && args['too'] == 'args.text'"},
        {"id": "d", "tool": "bank__pay", "unless": {"amont": {"max": 5}}},
    ]
    fine = [
        {"prompt": "app__greet", "args": {"who": "eve"}},
        {"tool": "app__pay", "when": "args.size() > 1 && args.to.size() > 3"},
        {"tool": "bank__other", "args": {"x": 1}},
        {"args": {"x": 1}},
    ]
    installation.configure(
        local_tools={"bank": {"schemas": {"pay": {"properties": {"amount": {}}}}}},
        policy=[{"effect": "block", **rule} for rule in (*idle, *fine)],
    )
    assert installation.run("status").stderr.splitlines() == [
        "onplan: rule 'a' names 'app__great', which matches no prompt. Did you mean 'app__greet'?",
        "onplan: rule 'b' names the argument 'whom', which its prompts lack. Did you mean 'who'?",
        "onplan: rule 'c' names the argument 'amont', which its tools lack. Did you mean 'amount'?",
        "onplan: rule 'c' names the argument 'too', which its tools lack. Did you mean 'to'?",
        "onplan: rule 'd' names the argument 'amont', which its tools lack. Did you mean 'amount'?",
    ]
    installation.configure(local_tools={}, policy=[{"id": "e", "effect": "block", "args": {"pth": "/"}}])
    assert (
        "rule 'e' names the argument 'pth', which its tools lack. Did you mean 'path'?"
        in installation.run("status").stderr
    )


def test_a_host_s_boolean_trust_is_no_trust_of_onplan_s(installation):
    with pytest.raises(onplan.ConfigError, match="trust"):
        installation.configure(app={"trust": True}).client()


def hook_on_a_read(installation, rule):
    """What the hook answers, and the modules that it imports."""
    installation.configure(mcp_servers={}, policy=[rule])
    folder = installation.file.parent
    call = {"tool_name": "Read", "tool_input": {"file_path": f"{folder}/notes.txt"}}
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "onplan", "hook", "claude-code", "--config", installation.file],
        input=json.dumps({"session_id": "s", "cwd": str(folder), "hook_event_name": "PreToolUse", **call}),
        env={"HOME": str(folder)},
        capture_output=True,
        text=True,
        check=True,
    )
    return done.stdout, {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def test_a_hook_loads_cel_only_for_a_call_that_a_when_is_about(installation):
    answer, modules = hook_on_a_read(installation, {"effect": "block", "tool": "host__edit", "when": "true"})
    assert (answer, "cel" in modules) == ("", False)
    answer, modules = hook_on_a_read(installation, {"effect": "block", "tool": "host__read", "when": "true"})
    assert ("forbids this call" in answer, "cel" in modules) == (True, True)


@pytest.mark.parametrize(("when", "told"), [("args.a >", "not valid CEL"), ("true || arg.a", "unknown variable")])
def test_a_bad_when_blocks_in_a_hook_whatever_its_rule_s_effect(installation, when, told):
    answer, _ = hook_on_a_read(installation, {"effect": "allow", "tool": "host__read", "when": when})
    assert '"deny"' in answer
    assert told in answer
    assert told in installation.run("status").stderr


def test_an_exact_value_that_can_admit_no_call_is_named(installation):
    policy = [
        {"id": "a", "effect": "allow", "tool": "app__write", "args": {"path": "/tmp/*"}},
        {"id": "b", "effect": "block", "tool": "app__send", "unless": {"to": ["ann", "bob"]}},
        {"id": "c", "effect": "block", "args": {"to": ["ann", "bob"], "path": "/tmp/*"}},
    ]
    assert installation.configure(policy=policy).run("status").stderr.splitlines() == [
        "onplan: rule 'a' takes '/tmp/*' for the exact text of 'path'. Put a pattern under `glob`.",
        "onplan: rule 'b' gives a list for 'to', which is text. Put the choices under `one_of`.",
    ]


def documented_mail_rule():
    page = (Path(__file__).parents[3] / "docs/policy/data-flow.md").read_text().partition("## Internal mail only")[2]
    return yaml.safe_load(page.split("```")[1].removeprefix("yaml"))["policy"][0]


def test_the_recipe_for_internal_mail_lets_no_outsider_in(installation, tmp_path):
    bo, eve = "bo@example.com", "eve@evil.example"
    inside = [bo, [bo, f"Al <{bo}>"], f"{bo}, {bo}; {bo}", f'"Zoë O\'Neil Jr." <{bo}>', f"<{bo}>", "", [], None]
    outside = [eve, [bo, eve], f"{bo}, {eve}", f"{bo} {eve}", f"{eve} <{bo}>", f'"{eve}" <{bo}>', f"{bo} <{eve}>"]
    outside += [f"evil.example <{bo}>", f"Bo <{bo}> <{eve}>", f"{bo}\nBcc: {eve}", f"{bo} ({eve})", "all", [[bo]], 1]
    outside += ["=?utf-8?q?eve=40evil.example=2C?=@example.com", f'"Li, Bo" <{bo}>', f"{bo}.evil.example", {"a": bo}]
    cases = [
        {"tool": "mail__send", "args": {"to": bo, name: value}, "planned": True, "run_labels": ["pii"], "expect": to}
        for name in ("to", "cc", "bcc")
        for to, values in (("allow", inside), ("block", outside))
        for value in values
    ]
    (tmp_path / "cases.json").write_text(json.dumps({"cases": cases}))
    installation.configure(local_tools={"mail": {"labels": ["pii"]}}, policy=[documented_mail_rule()])
    installation.cli("policy", "test", tmp_path / "cases.json", "--offline")


def test_an_exception_that_leaves_a_target_free_is_named(installation):
    schema = {"properties": {name: {"type": "string"} for name in ("to", "cc", "subject", "body")}}
    to = {"to": {"email": ["example.com"]}}
    rules = {"a": to, "b": to | {"cc": {"optional": True, "any": True}}, "c": {"subject": "Hello"}}
    policy = [{"id": name, "effect": "hold", "tool": "mail__send", "unless": each} for name, each in rules.items()]
    mail = {"labels": ["pii"], "schemas": {"send": schema}}
    installation.configure(local_tools={"mail": mail}, policy=[*policy, documented_mail_rule()])
    [warning] = installation.run("status").stderr.splitlines()
    assert warning.startswith("onplan: rule 'a' lets a call of 'mail__send' through with any 'cc'.")


def test_rules_on_a_server_that_is_not_started_get_no_warning(installation):
    servers = {"app": installation.server(), "crm": installation.server(labels=["pii"], hosts=["codex"])}
    rules = [{"tool": "crm__send", "after": "pii"}, {"label": "pii"}, {"id": "typo", "tool": "app__sned"}]
    installation.configure(mcp_servers=servers, policy=[{"effect": "block", **rule} for rule in rules])
    [warning] = installation.run("call", "app__read", '{"name": "a"}', env=None).stderr.splitlines()
    assert "rule 'typo'" in warning
    config = load_config(installation.file, host="cursor")
    assert (list(config.servers), config.left_out) == (["app"], {"crm": ("pii",)})
