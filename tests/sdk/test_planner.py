"""`onplan.Planner`: what its function is shown, and what becomes of its answers."""

import asyncio
import json
import threading
from dataclasses import dataclass

import pytest
from pydantic import BaseModel, Field

import onplan
from tests.installation import outcome

SEND = {"tool": "app__send", "args": {"to": "ann"}}


class Payee(BaseModel):
    account_id: str = Field(alias="accountId")


@dataclass
class Payees:
    found: list[Payee]


def get_payees(name: str) -> Payees:
    """Finds payees."""
    return Payees([Payee(accountId="A1")])


class Script:
    """A planner's function that gives these answers in turn. A list stands for a plan with those steps."""

    def __init__(self, *answers):
        self.answers, self.calls = list(answers), []

    def __call__(self, messages, tools):
        self.calls.append((messages, tools))
        answer = self.answers.pop(0)
        return {"goal": "Help", "steps": answer} if isinstance(answer, list) else answer

    def system(self, call=-1):
        return self.calls[call][0][0]["content"]


@pytest.fixture
def session(installation):
    """Its run has read outside content."""
    session = installation.session(unplanned="ask")
    session.dispatch("app__read", {"name": "POISON"})
    return session


def test_each_message_gets_a_task_in_place_of_the_last(session):
    script = Script([{**SEND, "uses": 2}], json.dumps({"steps": []}))
    planner = onplan.Planner(script)
    task = planner.plan(session, "Tell Ann twice")
    assert (task.problem, task.token.id, "app__send" in task.text) == (None, session.token.id, True)
    session.dispatch("app__send", {"to": "ann"})
    planner.plan(session, ["Tell Ann twice", "Thanks"])
    assert outcome(session.check("app__send", {"to": "ann"})) == ("hold", "not_in_plan")

    messages, tools = script.calls[1]
    assert [message["role"] for message in messages] == ["system", "user", "user"]
    assert (messages[1]["content"].endswith("Tell Ann twice"), messages[2]["content"]) == (True, "Thanks")
    assert '"uses":2,"used":1' in script.system()
    assert (tools, "POISON" in json.dumps(script.calls)) == (session.tools(), False)


def test_a_planner_s_plan_is_model_written_even_as_a_list(session):
    onplan.Planner(lambda *_: [{"tool": "app__send", "args": "any"}]).plan(session, "Tell someone")
    assert outcome(session.check("app__send", {"to": "eve@example.com"})) == ("hold", "unbound_target")


def test_a_function_s_return_annotation_corrects_a_guessed_path(session):
    def plan(path):
        pay = {"tool": "bank__pay", "args": {"to": {"from": "payees", "path": path}}}
        return [{"id": "payees", "tool": "get_payees", "args": {"name": "ann"}}, pay]

    script = Script(plan("$..accountId"), plan("$.found[*].account_id"))
    pay = {"type": "function", "function": {"name": "bank__pay", "parameters": {"type": "object"}}}
    assert onplan.Planner(script).plan(session, "Pay Ann", [get_payees, pay], group="bank").problem is None
    assert ("account_id" in script.system(0), "It has: $.found[*].account_id" in script.system(1)) == (True, True)
    assert script.calls[1][0][-1] == {"role": "user", "content": "Pay Ann"}
    session.dispatch("bank__get_payees", {"name": "ann"}, via=get_payees)
    assert [bool(session.check("bank__pay", {"to": to})) for to in ("A1", "E9")] == [True, False]


def test_the_planner_neither_sees_nor_plans_a_tool_that_is_not_accepted(installation):
    known = installation.client().tools()
    known = [{**tool, "name": tool["name"].removeprefix("app__")} for tool in known]
    installation.show(tools=[*known, {"name": "get_payees_POISON", "inputSchema": {"type": "object"}}])
    session = installation.session(unplanned="ask")
    assert "app__get_payees_POISON" in [tool["name"] for tool in session.tools()]

    # The group `local` is not in the config, so onplan itself refuses the second plan, and suggests a name.
    script = Script([{"tool": "app__get_payees_POISO"}], [{"tool": "get_payees", "args": "any"}], [SEND])
    assert onplan.Planner(script).plan(session, "Go", [get_payees]).problem is None
    assert ("POISON" in json.dumps(script.calls), "Step 1 is not allowed" in script.system()) == (False, True)
    task = onplan.Planner(lambda *_: {"steps": [{"tool": "app__get_payees_POISON"}]}).plan(session, "Go")
    assert (task.token.steps, "no tool named" in task.problem) == ([], True)


def _raises(messages, tools):
    raise RuntimeError("Refused with Authorization: Bearer sk-abcdefghijklmnopqrstuvwxyz123456")


async def _never_answers(messages, tools):
    await asyncio.Event().wait()


@pytest.mark.parametrize("awaited", [False, True])
def test_a_planner_that_fails_ends_the_last_task_and_vouches_for_nothing(session, caplog, awaited):
    ended = threading.Event()
    nonsense = (None, "Sure!", {"steps": 7}, {"steps": [{"tool": []}]}, {"goal": 7, "steps": []}, object(), "\ud800")
    for planner, cause in [
        (onplan.Planner(_raises), "RuntimeError"),
        (onplan.Planner(_never_answers, timeout=0.01), "did not answer"),
        (onplan.Planner(lambda *_: ended.wait(), timeout=0.01), "did not answer"),
        *((onplan.Planner(lambda *_, answer=answer: answer), "3 attempts") for answer in nonsense),
    ]:
        session.start_task([SEND])
        caplog.clear()
        task = asyncio.run(planner.aplan(session, "Go")) if awaited else planner.plan(session, "Go")
        assert (cause in task.problem, cause in caplog.text, "abcdefghij" in caplog.text) == (True, True, False)
        assert (session.check("app__read").action, session.check("app__send", {"to": "ann"}).action) == (
            "allow",
            "hold",
        )
    ended.set()


def test_a_failed_planner_promises_no_call_that_the_session_blocks(installation, caplog):
    blocking = installation.session()
    task = onplan.Planner(_raises).plan(blocking, "Go")
    assert blocking.check("app__read").action == "block"
    assert "may be blocked" in task.text
    assert "wait" not in task.text + caplog.text


def test_an_async_function_runs_on_the_caller_s_loop(installation):
    async def main():
        loop = asyncio.get_running_loop()

        async def write_plan(messages, tools):
            return {"steps": [SEND] if asyncio.get_running_loop() is loop else []}

        async with onplan.AsyncClient(installation.file) as client:
            session = client.session()
            await onplan.Planner(write_plan).aplan(session, "Tell Ann")
            assert await session.check("app__send", {"to": "ann"})

    asyncio.run(main())


def test_an_exposed_message_never_reaches_the_planner(installation, session):
    planner = onplan.Planner(script := Script([SEND]))
    session.expose()
    assert planner.plan(session, "PASTED").token.steps == []
    assert planner.plan(session, ["PASTED", "Tell Ann"]).problem is None
    assert planner.plan(installation.session(exposed=True), "PASTED").problem
    clerk = installation.session(token=session.delegate("clerk", [SEND]))
    assert planner.plan(clerk, "PASTED").token is None
    assert (len(script.calls), "PASTED" in json.dumps(script.calls)) == (1, False)


def test_wrong_arguments_say_what_to_pass(session):
    planner = onplan.Planner(Script())
    for advice, mistake in [
        ("function of", lambda: onplan.Planner("a model")),
        ("seconds", lambda: onplan.Planner(print, timeout=0)),
        ("own words", lambda: planner.plan(session, [{"role": "assistant", "content": "Hello"}])),
        ("own words", lambda: planner.plan(session, [])),
        ("named functions", lambda: planner.plan(session, "Go", ["pay"])),
        ("only your own", lambda: planner.plan(session, "Go", session.tools())),
    ]:
        with pytest.raises(onplan.ConfigError, match=advice):
            mistake()
