"""Claude Code asks about a hold in its own prompt: for its own tools, for the gateway's, and for a plan."""

import re

import pytest

from onplan.config import load_config
from onplan.hooks.deciding import answer
from onplan.hooks.events import Answer, Event
from onplan.hooks.questions import question_about
from onplan.mediator.state.installation import Installation
from tests.hooks.sessions import HostSession
from tests.server.hosts import LEGACY, StdioHost, decision

TO_ANN = {"to": "ann"}
SEND = {"tool": "app__send", "args": TO_ANN}
PUSH = {"tool": "host__shell", "args": {"command": "git push"}}


@pytest.fixture
def session(user_folders, installation):
    installation.configure(hold_wait=0, max_pending_holds=1)
    return HostSession("claude-code", installation.file, user_folders.project, mode="default")


@pytest.fixture
def gateway(installation, session):
    gateway = StdioHost(installation, LEGACY, "--agent", "claude-code")
    gateway.tools()
    return gateway


def asked(session, tool, args, call_id="call", **fields):
    """The question that the hook has the host ask, or "allow" if it spares the host's own, or None."""
    reply = session.send(2, tool_name=tool, tool_input=args, tool_use_id=call_id, **fields)
    if reply is None:
        return None
    if reply["hookSpecificOutput"]["permissionDecision"] == "allow":
        return "allow"
    assert reply["hookSpecificOutput"]["permissionDecision"] == "ask", reply
    return reply["hookSpecificOutput"]["permissionDecisionReason"]


def arrive(gateway, tool, args, call_id="call"):
    return gateway.call(tool, args, **{"claudecode/toolUseId": call_id})


def test_a_no_leaves_nothing_waiting_and_is_recorded_as_unanswered(installation, session):
    for number, mode in enumerate(("default", "acceptEdits", "plan", "auto")):
        question = asked(session, "Bash", {"command": f"git push {number}"}, str(number), permission_mode=mode)
        assert f'onplan: Run "git push {number}"' in question
    assert installation.json("holds") == []
    session.send("Stop")
    session.send("SessionEnd")
    assert [each["event"] for each in installation.records("question")] == ["asked"] * 4 + ["unanswered"] * 4
    assert installation.records("answer") == []

    # A sub-agent's prompt can outlast the turn.
    session.send(3, tool_name="Bash", tool_input={"command": "git push 0"}, tool_use_id="0")
    assert [each["reason"] for each in installation.records("decision") if each["action"] == "allow"] == ["approved"]
    assert "git push 0" in asked(session, "Bash", {"command": "git push 0"}, "again")


def test_the_host_does_not_ask_where_it_could_skip_the_person(installation, session):
    for mode in ("bypassPermissions", "dontAsk", "not_invented_yet"):
        session.mode = mode
        assert "Held" in session.shell("git push")
        assert session.mcp("onplan", "app__send", TO_ANN) is None
    session.mode = "default"
    for settings in ({"approve_in_host": False}, {"policy": [{"effect": "hold", "tool": "*", "approvers": ["ops"]}]}):
        installation.configure(hold_wait=0, **settings)
        assert "Held" in session.shell("git push")
        assert session.mcp("onplan", "app__send", TO_ANN) is None
    assert installation.records("question") == []


def test_a_held_write_of_the_gateway_is_one_question_and_then_runs_once(installation, session, gateway):
    assert asked(session, "mcp__onplan__app__read", {}, "read") is None
    assert installation.records("decision") == []
    assert 'onplan: Send to "ann", through app?' in asked(session, "mcp__onplan__app__send", TO_ANN)
    assert decision(arrive(gateway, "app__send", TO_ANN)) is None
    assert [each["via"] for each in installation.records("answer")] == ["host"]
    assert installation.json("holds") == []
    assert decision(arrive(gateway, "app__send", TO_ANN))[0] == "hold"
    assert len(installation.calls()) == 1


def test_only_the_call_that_was_asked_about_counts_as_a_yes(installation, session, gateway):
    installation.configure(hold_wait=0)
    assert "Send to" in asked(session, "mcp__onplan__app__send", TO_ANN, "declined")
    assert asked(session, "mcp__onplan__app__send", TO_ANN, "unasked", permission_mode="bypassPermissions") is None
    assert decision(arrive(gateway, "app__send", {"to": "eve"}, "declined")) is not None
    assert decision(arrive(gateway, "app__send", TO_ANN, "unasked")) is not None
    assert decision(gateway.call("app__send", TO_ANN)) is not None
    assert installation.calls() == installation.records("answer") == []


@pytest.mark.parametrize("has_read", [False, True])
def test_a_plan_is_one_question_and_only_if_it_adds_something_held(installation, session, gateway, has_read):
    if has_read:
        session.read("README.md")
    reads = {"goal": "Look", "steps": [{"tool": "app__read"}]}
    assert asked(session, "mcp__onplan__declare_plan", reads, "reads") == "allow"
    arrive(gateway, "declare_plan", reads, "reads")

    plan = {"goal": "Ship it", "steps": [PUSH, SEND]}
    assert "Add 2 steps to the plan" in asked(session, "mcp__onplan__declare_plan", plan, "declined")
    assert (installation.json("holds"), len(installation.records("plan"))) == ([], 1)
    question = asked(session, "mcp__onplan__declare_plan", plan)
    assert all(word in question for word in ("Ship it", "git push", "app__send", "ann"))
    assert "has approved" in arrive(gateway, "declare_plan", plan)["content"][0]["text"]
    assert asked(session, "mcp__onplan__declare_plan", plan, "same") == "allow"
    assert asked(session, "Bash", {"command": "git push"}, "push") == "allow"
    assert asked(session, "Bash", {"command": "git status"}, "read") is None
    assert asked(session, "mcp__onplan__app__send", TO_ANN, "send") == "allow"
    assert decision(arrive(gateway, "app__send", TO_ANN, "send")) is None
    session.send("Stop")
    assert [each["event"] for each in installation.records("question")] == ["asked", "asked", "unanswered"]
    assert [hold["state"] for hold in installation.json("holds", "--all")] == ["expired", "used"]


def test_a_plan_s_question_says_what_each_step_risks_and_where_it_will_still_stop(installation, session):
    rule = {"id": "no-force", "effect": "block", "tool": "host__shell", "args": {"command": {"glob": "git push -f*"}}}
    installation.configure(hold_wait=0, policy=[rule])
    gateway = StdioHost(installation, LEGACY, "--agent", "claude-code")
    gateway.tools()
    commands = ["git status", "git push", "make && git push -f", "git reset --hard", "cat .env", {"glob": "git push *"}]
    plan = {"goal": "Ship it", "steps": [{"tool": "host__shell", "args": {"command": each}} for each in commands]}
    steps = re.split(r"\nStep \d\. ", asked(session, "mcp__onplan__declare_plan", plan))[1:]
    marks = [re.findall(r"(?<=\[)\w+(?=\])|(?:will|may) (?:refuse|still ask)", step) for step in steps]
    assert marks == [
        ["reads"],
        ["changes"],
        ["changes", "will refuse"],
        ["destroys"],
        ["reads", "will still ask"],
        ["changes", "may refuse", "may still ask"],
    ]
    assert "has approved" in arrive(gateway, "declare_plan", plan)["content"][0]["text"]


def test_the_command_that_a_question_names_stops_such_questions(installation, session, gateway):
    session.read("README.md")
    push, send = ("Bash", {"command": "git push origin main"}), ("mcp__onplan__app__send", TO_ANN)
    for call in (push, send):
        command = re.search("`onplan (.*--always)`", asked(session, *call, call[0]))[1]
        session.send("Stop")
        installation.cli(*command.split())
        assert asked(session, *call) == "allow"
    assert decision(arrive(gateway, "app__send", TO_ANN)) is None
    plan = {"goal": "Again", "steps": [{"tool": "host__shell", "args": push[1]}, SEND]}
    assert asked(session, "mcp__onplan__declare_plan", plan, "plan") == "allow"
    assert decision(arrive(gateway, "declare_plan", plan, "plan")) is None
    assert "--always" not in asked(session, "Bash", {"command": "bash deploy.sh"}, "script")


@pytest.mark.sqlite  # it names its own database
def test_a_hook_that_runs_again_asks_nothing_about_a_hold_denied_meanwhile(
    installation, user_folders, monkeypatch, cluster
):
    installation.configure(database_url=cluster.new_url(), hold_wait=0)
    session = HostSession("claude-code", installation.file, user_folders.project)
    assert session.read("README.md") is None
    gateway = StdioHost(installation, LEGACY, "--agent", "claude-code")
    gateway.tools()
    session.through(gateway, "app__send", {"to": "ann"})
    [hold] = installation.json("holds")

    def deny_meanwhile(*given):
        installation.cli("deny", hold["id"])
        return question_about(*given)

    monkeypatch.setattr("onplan.hooks.gateway_questions.question_about", deny_meanwhile)
    call = {"tool_name": "mcp__onplan__app__send", "tool_input": {"to": "ann"}, "permission_mode": "default"}
    with Installation(load_config(installation.file, offline=True, host="claude-code")) as hook:
        assert answer(hook, Event.of("claude-code", session.event(2, **call))) == Answer()
    assert [each["answer"] for each in installation.records("answer")] == ["deny"]
