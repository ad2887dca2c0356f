"""Test cases for a policy, written as data."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from msgspec import Meta, Struct

from onplan.authoring.standing import with_stated
from onplan.authoring.targets import Targets
from onplan.authoring.trial import Trial, stated_coverage
from onplan.config.files import read_file
from onplan.config.problems import Problem, build
from onplan.core.call import Call, Kind, named_caller
from onplan.core.decide import Ruling
from onplan.core.decision import Action, Reason
from onplan.core.decision_input import DecisionInput
from onplan.core.errors import OnplanError
from onplan.core.jsonvalue import BadJson, Json, JsonObject, snapshot
from onplan.core.limits import MIB
from onplan.core.rules.policy import Policy
from onplan.core.text.wording import did_you_mean, quoted
from onplan.mediator.admission.examination import examine, with_converted_arguments
from onplan.mediator.admission.request import Request
from onplan.mediator.files.own_files import OwnFiles

_KINDS: tuple[Kind, ...] = ("tool", "resource", "prompt")


class Case(Struct, frozen=True, kw_only=True):
    """One test case: a call, the state of its run, and the expected decision. Field names are the file's keys."""

    name: str | None = None
    tool: str | None = None
    resource: str | None = None
    prompt: str | None = None
    server: str | None = None
    args: dict[str, Any] = {}
    agent: str = "default"
    user: str | None = None
    tenant: str | None = None
    groups: str | tuple[str, ...] = ()
    scopes: str | tuple[str, ...] = ()
    exposed: bool = True
    run_labels: str | tuple[str, ...] = ()
    planned: bool | Literal["unbound"] = False
    approved_always: bool | dict[str, Any] | tuple[dict[str, Any], ...] = False
    """The arguments of earlier calls of this tool that were approved always. True stands for this call's own."""
    earlier_calls: Annotated[int, Meta(ge=0)] = 0
    expect: Action | None = None
    reason: Reason | None = None
    rule: str | None = None

    @property
    def subjects(self) -> list[tuple[Kind, str]]:
        return [(kind, name) for kind in _KINDS if (name := getattr(self, kind)) is not None]

    @property
    def _approved_arguments(self) -> tuple[JsonObject, ...]:
        if isinstance(self.approved_always, bool):
            return (self.args,) if self.approved_always else ()
        return (self.approved_always,) if isinstance(self.approved_always, dict) else self.approved_always

    def trial(self, targets: Targets, own_files: OwnFiles) -> Trial:
        [(kind, name)] = self.subjects
        blocks = targets.config.settings.unplanned == "block"
        off_plan: Reason | None = None if self.planned and kind == "tool" else "not_in_plan"
        unbacked = off_plan or ("unbound_target" if self.planned == "unbound" and self.exposed else None)
        target = targets.find(kind, name, self.server)

        def call_with(args: JsonObject) -> Call:
            return examine(with_converted_arguments(Request.of(kind, name, args), target), target, own_files)

        facts = DecisionInput(
            call=call_with(self.args),
            caller=named_caller(self.agent, self.user, self.tenant, self.groups, self.scopes),
            run="",
            now=0,
            exposed=self.exposed,
            run_labels=frozenset([self.run_labels] if isinstance(self.run_labels, str) else self.run_labels),
            block_unplanned=blocks,
            coverage=stated_coverage(off_plan if blocks and kind == "tool" else None, unbacked),
        )
        facts = with_stated(facts, [call_with(args) for args in self._approved_arguments], self.earlier_calls)
        return Trial(facts, lambda rule: rule.rate is not None and self.earlier_calls >= rule.rate.calls)


@dataclass(frozen=True, slots=True)
class CaseResult:
    place: str
    case: Case
    ruling: Ruling
    failure: str | None


def run_case(place: str, case: Case, targets: Targets, own_files: OwnFiles, policy: Policy) -> CaseResult:
    try:
        ruling = case.trial(targets, own_files).decide_with(policy)
    except OnplanError as error:
        raise OnplanError(f"{place}: {error}") from None
    return CaseResult(place, case, ruling, _failure(case, ruling, policy))


def _failure(case: Case, ruling: Ruling, policy: Policy) -> str | None:
    got, rules = ruling.decision, [rule.id for rule in policy.in_force]
    if case.rule and case.rule not in rules:
        return f"there is no rule {quoted(case.rule)}. {did_you_mean(case.rule, rules)}"
    if case.expect != got.action or case.reason not in (None, got.reason) or case.rule not in (None, got.rule):
        expected = _describe(case.expect, case.reason, case.rule)
        return f"expected {expected}, got {_describe(got.action, got.reason, got.rule)}"
    # A mistyped tool or argument is blocked too, and would pass for proof that a rule works.
    if case.reason is None and (ruling.line <= 2 or got.reason == "policy_error"):
        return f"it is blocked only as {got.reason}. If that is what you test, add `reason: {got.reason}`"
    return None


def _describe(action: str | None, reason: str | None, rule: str | None) -> str:
    details = ", ".join(filter(None, [reason, rule and f"rule {quoted(rule)}"]))
    return f"{action} ({details})" if details else str(action)


def read_cases(file: Path) -> dict[str, Case]:
    """The file's cases by their place, such as `cases.yaml:3` for the third."""
    try:
        if not file.is_file():
            raise Problem("", "there is no such file. docs/policy/testing.md shows how to write one.")
        written = snapshot(read_file(file), MIB + 20 * file.stat().st_size)
        if isinstance(written, dict) and set(written) == {"cases"}:
            written = written["cases"]
        if not isinstance(written, list) or not written:
            raise Problem("", "expected a list under `cases:`, such as - {tool: fs__write_file, expect: hold}.")
        return {f"{file}:{number}": _case(each, f"case {number}") for number, each in enumerate(written, 1)}
    except (Problem, BadJson) as problem:
        raise OnplanError(f"{file}: {problem}") from None


def _case(written: Json, key: str) -> Case:
    case = build(Case, written, key, manual="docs/policy/testing.md")
    if len(case.subjects) != 1:
        raise Problem(key, "name one `tool`, `resource` or `prompt`.")
    if case.expect is None:
        raise Problem(key, f"`expect` is missing. {did_you_mean('', get_args(Action))}")
    return case
