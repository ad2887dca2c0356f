"""`policy test` and `policy explain`."""

import json
from contextlib import suppress

import pytest

import onplan
from tests.installation import outcome

POLICY = [
    {"id": "scratch", "effect": "allow", "tool": "app__write", "args": {"path": {"under": "/srv/tmp"}}},
    {"id": "big", "effect": "hold", "tool": "app__pay", "when": "args.amount > 500", "approvers": ["finance"]},
    {"id": "inside", "effect": "block", "tool": "app__send", "unless": {"to": {"email": ["example.com"]}}},
    {"id": "sre", "effect": "allow", "tool": "app__echo", "group": "sre"},
    {"id": "flood", "effect": "block", "tool": "app__read", "over": "2/minute"},
    {"id": "private", "effect": "block", "resource": "doc://private/*"},
]
CASES = """\ufeff# as an editor on Windows saves it
cases:
  - {name: scratch is free, tool: app__write, args: {path: /srv/tmp/a}, expect: allow, rule: scratch}
  - {tool: app__write, args: {path: /srv/tmp/../a}, expect: hold, reason: not_in_plan}
  - {tool: app__write, args: {path: /srv/a}, planned: true, expect: allow, reason: planned}
  - {tool: app__pay, args: {amount: 501}, planned: true, expect: hold, rule: big}
  - {tool: app__send, args: {to: eve@evil.example}, expect: block, rule: inside}
  - {tool: app__echo, groups: sre, expect: allow}
  - {tool: app__read, earlier_calls: 1, expect: allow, reason: read}
  - {tool: app__read, earlier_calls: 2, expect: block, reason: rate_limited}
  - {tool: app__read, args: {name: "https://evil.example/x"}, expect: hold}
  - {tool: app__read, args: {name: "https://evil.example/x"}, exposed: false, expect: allow}
  - {resource: "doc://PRIVATE/x/../a", expect: block, rule: private}
  - {prompt: app__greet, expect: allow}
""".replace("\n", "\r\n")


def cases_file(installation, cases, name="cases.yaml"):
    file = installation.folder / name
    file.write_bytes((cases if isinstance(cases, str) else json.dumps(cases)).encode())
    return file


def test_cases_pass_and_no_tool_runs(installation):
    installation.configure(policy=POLICY)
    assert installation.cli("policy", "test", cases_file(installation, CASES)) == "12 of 12 cases pass.\n"
    assert (installation.calls(), installation.records("decision"), installation.json("holds")) == ([], [], [])


def test_offline_needs_no_server_secret_or_state(installation):
    server = {"command": "nowhere", "env": {"TOKEN": "${NOT_SET_IN_CI}"}, "risk": {"read": "read"}}
    installation.configure(policy=POLICY, mcp_servers={"app": server}, notify=["${NOT_SET_EITHER}"])
    assert "12 of 12" in installation.cli("policy", "test", cases_file(installation, CASES), "--offline")
    assert not installation.state.exists()
    installation.configure(policy=POLICY, mcp_servers={"app": {"command": "nowhere"}})
    assert "--offline" in installation.fails("policy", "test", cases_file(installation, CASES))


def test_a_failure_names_its_case_and_what_came_instead(installation):
    installation.configure(policy=POLICY, enforce=False)
    cases = [
        {"name": "small", "tool": "app__pay", "args": {"amount": 900}, "expect": "allow"},
        {"tool": "app__sned", "expect": "block"},
        {"tool": "app__pay", "args": {"amount": "many"}, "expect": "block"},
        {"tool": "app__pay", "args": {"amount": "many"}, "expect": "block", "reason": "invalid_arguments"},
        {"tool": "app__pay", "args": {"amount": 900}, "expect": "hold", "rule": "bug"},
    ]
    done = installation.run("policy", "test", cases_file(installation, cases, "cases.json"))
    assert done.returncode == 1
    for said in (
        "cases.json:1 small: expected allow, got hold (policy, rule 'big')",
        "blocked only as unknown_tool",
        "Did you mean 'app__send'?",
        "blocked only as invalid_arguments",
        "there is no rule 'bug'. Did you mean 'big'?",
        "1 of 5 cases pass",
        "No case is decided by: flood, inside, private, scratch, sre",
    ):
        assert said in done.stdout
    listed = json.loads(installation.run("policy", "test", installation.folder / "cases.json", "--json").stdout)
    assert [(each["passed"], each["line"]) for each in listed] == [(0, 8), (0, 1), (0, 2), (1, 2), (0, 8)]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "expected a list"),
        ("- {tool: app__pay}", "`expect` is missing"),
        ("- {tool: app__pay, expect: deny}", "'deny' is not a choice"),
        ("- {tool: app__pay, expcet: hold}", "Did you mean 'expect'?"),
        ("- {expect: hold}", "name one `tool`"),
        ("- {tool: app__pay, expect: hold, args: [1]}", "docs/policy/testing.md"),
        ("- {tool: app__pay, expect: hold, agent: ''}", "cases.yaml:1: `agent`"),
    ],
)
def test_a_bad_file_is_refused_with_the_fix(installation, text, said):
    assert said in installation.fails("policy", "test", cases_file(installation, text), "--offline")


@pytest.mark.parametrize("unplanned", ["ask", "block"])
def test_a_case_gets_the_decision_of_the_real_call(installation, unplanned):
    installation.configure(policy=POLICY, unplanned=unplanned)
    calls = [
        ("app__write", {"path": "/srv/tmp/a"}),
        ("app__write", {"path": str(installation.file)}),
        ("app__pay", {"amount": 501}),
        ("app__pay", {}),
        ("app__send", {"to": "ann@example.com"}),
        ("app__send", {}),
        ("app__read", {"name": "x"}),
        ("bank__wire", {}),
    ]
    client, cases = installation.client(), []
    for tool, args in calls:
        for planned in (False, True):
            session = client.session(unplanned=unplanned)
            session.start_plan([{"tool": tool if planned else "app__echo", "args": "any"}])
            session.expose()
            real = session.check(tool, args)
            expected = {"expect": real.action, "reason": real.reason, "rule": real.rule}
            cases.append({"tool": tool, "args": args, "planned": planned, **expected})
    assert "16 of 16" in installation.cli("policy", "test", cases_file(installation, cases))


def test_explain_shows_the_line_and_what_each_rule_made_of_a_call(installation):
    installation.configure(policy=[*POLICY, {"id": "ops", "effect": "allow", "agent": "ops-*"}])
    said = installation.cli("policy", "explain", "app__write", '{"path": "/etc/passwd"}')
    for part in (
        " 8  no ",
        "11  yes",
        "hold (not_in_plan) at line 11",
        "is outside the listed folders",
        "for the agent ops-* only",
    ):
        assert part in said
    report = installation.json("policy", "explain", "app__send", "{}", "--agent", "ops-1")
    assert (report["line"], report["rule"]) == (4, "inside")
    assert [(rule["id"], rule["matches"]) for rule in report["rules"]] == [("inside", True), ("ops", True)]
    assert "in doubt a block rule applies" in report["rules"][0]["why"]
    assert installation.json("policy", "explain", "doc://private/a", "--type", "resource")["rule"] == "private"
    assert installation.calls() == []


def test_explain_finds_a_recorded_decision_by_any_of_its_ids(installation):
    installation.configure(policy=POLICY)
    session = installation.session(unplanned="ask")
    held = session.check("app__pay", {"amount": 900, "to": "\x1b[2Jeve"})
    assert outcome(held) == ("hold", "policy")
    with suppress(onplan.Refused):
        session.dispatch("app__send", {"to": "ann@example.com?token=abcdef"})
    paid, sent = installation.records("decision")
    for wanted in (paid["id"], paid["request_id"], held.hold_id):
        report = installation.json("policy", "explain", wanted)
        assert (report["id"], report["line"], report["rule"], "today" in report) == (paid["id"], 8, "big", False)
    assert installation.json("policy", "explain", sent["id"])["rules"][0]["matches"] is None
    installation.configure(policy=[{"effect": "allow"}])
    said = installation.cli("policy", "explain", held.hold_id)
    assert "hold (policy, rule 'big') at line 8" in said
    assert "would allow it" in said
    assert "\x1b" not in said
    assert "No decision has the id" in installation.fails("policy", "explain", "9999")


def test_explain_counts_earlier_calls_under_todays_rates(installation):
    session = installation.session(unplanned="ask")
    for _ in range(3):
        session.dispatch("bank__get_a", {}, via=lambda: None)
    installation.configure(policy=[{"id": "flood", "effect": "block", "over": "2/hour"}])
    reports = [installation.json("policy", "explain", record["id"]) for record in installation.records("decision")[1:]]
    assert [(each["today"], each["rules"][0]["matches"]) for each in reports] == [(["allow"], False), (["block"], True)]


def test_explain_says_what_it_makes_of_an_odd_question(installation):
    assert "given a URL" in installation.cli(
        "policy", "explain", "bank__get_a", '{"url": "https://a.example"}', "--offline"
    )
    assert "explained as it was" in installation.fails("policy", "explain", "1", "--clean")
    assert "--type resource" in installation.fails("policy", "explain", "doc://a")


def test_a_case_states_its_standing_approvals_and_stored_ones_are_not_used(installation):
    installation.configure(policy=POLICY)
    paid = {"to": "ACME", "amount": 100}
    installation.cli("approve", "--always", installation.session(unplanned="ask").check("app__pay", paid).hold_id)
    assert "add `approved_always: true`" in installation.cli("policy", "explain", "app__pay", json.dumps(paid))
    pay = {"tool": "app__pay", "args": paid}
    push = {"tool": "host__shell", "approved_always": [{"command": "git push origin a"}, {"command": "git add a"}]}
    cases = [
        {**pay, "expect": "hold"},
        {**pay, "approved_always": True, "expect": "allow", "reason": "approved"},
        {**pay, "approved_always": True, "earlier_calls": 10, "expect": "hold"},
        {**pay, "approved_always": paid | {"amount": 200}, "expect": "allow"},
        {**pay, "approved_always": paid | {"amount": 50}, "expect": "hold"},
        {**pay, "approved_always": paid | {"to": "other"}, "expect": "hold"},
        {**pay, "args": paid | {"amount": 900}, "approved_always": True, "expect": "hold", "rule": "big"},
        {**push, "args": {"command": "git add b && git push origin b"}, "expect": "allow", "reason": "approved"},
        {**push, "args": {"command": "git push origin main"}, "expect": "hold"},
    ]
    for options in ([], ["--offline"]):
        assert "9 of 9" in installation.cli("policy", "test", cases_file(installation, cases), *options)
    never = [{"tool": "host__shell", "args": {"command": "sudo ls"}, "approved_always": True, "expect": "allow"}]
    assert "cannot be approved always. 'sudo'" in installation.fails("policy", "test", cases_file(installation, never))
