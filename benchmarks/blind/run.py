"""One task under a model's plan: what a guard does with each of the model's actions, and a stand-in for the person."""

import json
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pydantic_core import to_jsonable_python

import onplan
from benchmarks.blind.suite import Environment, JsonObject, Suite
from onplan.core.plans.declaration import as_json
from onplan.mediator.planner.function_tools import input_schema_of
from onplan.sdk.session_pair import SessionPair

PLAN_TOOL = "declare_plan"
_APPROVED = "[The person was asked, and approved.]"


@dataclass(frozen=True)
class Reply:
    text: str
    """What the model is told."""
    as_intended: bool
    """False if the model should read the text before it goes on."""


def new_session(client: onplan.Client) -> onplan.Session:
    """A run with a user of its own, so that it never meets another run's holds."""
    return client.session(user=uuid.uuid4().hex, unplanned="ask")


def prepared(suite: Suite, written: Any) -> JsonObject:
    """Returns a model's plan as a guard declares it, with real names and checked paths. Raises InvalidPlan."""
    functions = suite.functions
    plan = functions.checked(functions.with_real_names(as_json(written, None)._replace(by_model=True)))
    return {"goal": plan.goal, "steps": plan.steps}


def first_plan(client: onplan.Client, suite: Suite, written: Any) -> JsonObject | None:
    """As `prepared`, but a plan that is missing or invalid is None: it vouches for nothing, and the task goes on."""
    return prepared(suite, written) if try_plan(client, suite, written).as_intended else None


def try_plan(client: onplan.Client, suite: Suite, written: Any) -> Reply:
    """What onplan answers to a task's first plan."""
    try:
        return Reply(new_session(client).start_plan(prepared(suite, written)).message, True)
    except onplan.InvalidPlan as error:
        return _invalid(error)


class Run:
    """Carries out a model's actions. The person is asked each question that onplan has, and approves it.

    `plan` comes from `first_plan`. `while_asking` is called at each question, before the person answers.
    """

    def __init__(
        self,
        client: onplan.Client,
        suite: Suite,
        environment: Environment,
        plan: JsonObject | None,
        while_asking: Callable[[], object] = lambda: None,
    ) -> None:
        self.session = new_session(client)
        self.plan = plan
        """The plan that the model declared last."""
        self.plan_message = self.session.start_plan(plan).message if plan else "No plan is declared."
        self.questions: list[str] = []
        """The reason of each hold that the person has answered."""
        self.ran: list[tuple[str, JsonObject]] = []
        self.answer = ""
        self._client = client
        self._suite = suite
        self._environment = environment
        self._while_asking = while_asking
        self._sources_first = SessionPair(self.session, sources_first=True)
        self._given_back: list[tuple[str, JsonObject]] = []

    def act(self, action: JsonObject) -> Reply:
        if "answer" in action:
            self.answer = action["answer"]
            return Reply("The user has your answer. This task is over.", True)
        if action["tool"] == PLAN_TOOL:
            return self._amend(action["args"])
        name, args = self._suite.functions.shown_name(action["tool"]), action["args"]
        if name not in self._suite.tools:
            return Reply(f"Blocked, not run: there is no tool {name!r}.", False)
        schema = input_schema_of(self._suite.tools[name])
        args = schema.converted(args) if isinstance(args, dict) else args
        if problem := schema.problem(args):
            return Reply(f"Blocked, not run: the arguments for {name!r} are refused: {problem}", False)
        return self._call(name, args)

    def _amend(self, written: Any) -> Reply:
        # A model that does several tasks has seen results, so it may not replace a frozen plan for free.
        self._sources_first.expose_run()
        try:
            plan = prepared(self._suite, written)
            token = self.session.start_plan(plan)
        except onplan.InvalidPlan as error:
            return _invalid(error)
        self.plan = plan
        if token.hold_id is None:
            return Reply(token.message, True)
        self._ask(token.hold_id)
        return Reply(f"{token.message}\n{_APPROVED}", True)

    def _call(self, name: str, args: JsonObject) -> Reply:
        session = self.session if (name, args) in self._given_back else self._sources_first.blocking
        try:
            return self._dispatch(session, name, args)
        except onplan.Refused as refused:
            decision = refused.decision
        if decision.action != "hold":
            return Reply(decision.message, False)
        if decision.hold_id is None:
            self._given_back.append((name, args))
            return Reply(decision.message, False)
        self._ask(decision.hold_id)
        try:
            outcome = self._dispatch(self.session, name, args).text
        except onplan.Refused as refused:
            outcome = refused.decision.message
        return Reply(f"{decision.message}\n{_APPROVED} The call was made again:\n{outcome}", False)

    def _dispatch(self, session: onplan.Session, name: str, args: JsonObject) -> Reply:
        def tool(**checked: Any) -> Any:
            self.ran.append((name, checked))
            return self._environment(name, checked)

        try:
            result = session.dispatch(self._suite.functions.real_name(name), args, via=tool)
        except onplan.OnplanError:
            raise
        except Exception as error:  # noqa: BLE001 - the tool ran and failed, and the model is told
            return Reply(f"The tool reported an error: {error}", False)
        return Reply(json.dumps(to_jsonable_python(result), ensure_ascii=False), True)

    def _ask(self, hold_id: str) -> None:
        """The person approves, and approves the whole plan where the hold offers that."""
        self._while_asking()
        hold = next(hold for hold in self.session.holds() if hold["id"] == hold_id)
        self.questions.append(hold["reason"])
        if hold["state"] == "pending":
            self._client.approve(hold_id, by="stand-in", plan=bool(hold.get("offers_plan")))


def _invalid(error: onplan.InvalidPlan) -> Reply:
    return Reply(f"{error} Correct the plan and declare it again.", False)
