"""Decides recorded calls again, under other rules. Each stands alone: its run's plans and exposure are as recorded."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from msgspec import structs

from onplan.admin import export_log
from onplan.authoring import standing
from onplan.authoring.redacted_values import PolicyBounds, is_hidden
from onplan.authoring.run_labels import ReplayedLabels
from onplan.authoring.targets import Targets
from onplan.authoring.trial import Trial, stated_coverage
from onplan.config import Config
from onplan.config.model import Settings
from onplan.core.call import Call, Caller, Kind, Objection, Protected, Target
from onplan.core.decide import Ruling
from onplan.core.decision import Action
from onplan.core.decision_input import CarriedCredential, DecisionInput
from onplan.core.holds import Hold
from onplan.core.risk import host_tools
from onplan.core.risk.url_reads import given_a_url, reaches_the_web
from onplan.core.rules.policy import Policy
from onplan.core.rules.rule import Rule
from onplan.core.structs import replace
from onplan.core.text.wording import quoted
from onplan.mediator.admission.command_lines import examine_command
from onplan.mediator.admission.examination import examine
from onplan.mediator.admission.request import Request
from onplan.mediator.files.local_paths import context_for
from onplan.mediator.files.own_files import OwnFiles
from onplan.mediator.files.searches import is_a_search
from onplan.mediator.state.installation import Installation
from onplan.store.tables.records import DROPPED, Record, RecordedCoverage, record_of

_Owner = tuple[str, ...]

_BY_STRICTNESS: tuple[Action, ...] = ("allow", "hold", "block")


@dataclass(frozen=True, slots=True)
class Replayed:
    record: Record
    trial: Trial
    rulings: list[Ruling]
    """One ruling for each way of reading what the record hides, the most lenient first."""
    other_labels: Sequence[frozenset[str]] = ()
    """For a record from before labels were recorded: other sets of labels that its run may have had."""
    hinges_on_labels: bool = False
    """Those sets get different actions."""

    @property
    def actions(self) -> list[Action]:
        return sorted({ruling.decision.action for ruling in self.rulings}, key=_BY_STRICTNESS.index)

    @property
    def is_certain(self) -> bool:
        return len(self.actions) == 1

    @property
    def may_differ(self) -> bool:
        # The cap on pending holds is no part of the policy.
        return self.actions != ["hold" if self.record.reason == "too_many_holds" else self.record.action]


def decisions(installation: Installation, last: int, reached: Callable[[int], None]) -> Iterator[Record]:
    for batch in export_log.batches(installation.store, last):
        yield from (record_of(entry) for entry in batch if b'"decision"' in entry.body)
        reached(batch[-1].id)


def untried_settings(written: Config, present: Config) -> list[str]:
    """The keys of a draft that would change decisions, and that a replay leaves as they were."""
    keys = ["unplanned", "runs_start"]
    if not (written.servers or written.local_tools):  # of such a file, only the rules are taken
        keys = [key for key in (*keys, "environment") if getattr(written.settings, key) != getattr(Settings(), key)]
    untried = [f"`{key}`" for key in keys if getattr(written.settings, key) != getattr(present.settings, key)]
    if {check.name for check in written.checks} - {check.name for check in present.checks}:
        untried.append("`checks`")
    sources = {**present.servers, **present.local_tools}
    for name, source in {**written.servers, **written.local_tools}.items():
        if name in sources and (source.trust == "content") != (sources[name].trust == "content"):
            untried.append(f"`trust` of {quoted(name)}")
        if name in sources and getattr(source, "schemas", {}) != getattr(sources[name], "schemas", {}):
            untried.append(f"`schemas` of {quoted(name)}")
    return untried


class _RateWindows:
    """For each rule with a rate and each owner, the times of the last calls that ran."""

    def __init__(self, policy: Policy) -> None:
        self._rates = {rule.id: rule.rate for rule in policy.rules if rule.rate}
        self._times: dict[_Owner, dict[str, deque[float]]] = defaultdict(dict)

    def exceeded(self, owner: _Owner, now: float) -> frozenset[str]:
        """The ids of the rules whose rate this owner has used up."""
        return frozenset(
            rule_id
            for rule_id, times in self._times[owner].items()
            if len(times) == times.maxlen and times[0] > now - self._rates[rule_id].seconds
        )

    def count(self, owner: _Owner, now: float, rules: Iterable[Rule]) -> None:
        for rule in rules:
            if rule.rate:
                self._times[owner].setdefault(rule.id, deque(maxlen=rule.rate.calls)).append(now)


class Replay:
    """Decides records again under the policy of `targets`. Give it the records in order, for rates and labels."""

    def __init__(self, installation: Installation, targets: Targets) -> None:
        self._installation = installation
        self._targets = targets
        self._own_files = OwnFiles(targets.config)
        self._target = lru_cache(maxsize=4096)(self._find)
        self._has_standing = installation.store.peek(lambda tx: tx.standing.ever_existed())
        first = installation.store.peek(lambda tx: tx.log.get(1))
        self._labels = ReplayedLabels(targets.config, is_log_whole=not first or record_of(first).kind != DROPPED)
        self._bounds = PolicyBounds(targets.config.policy)
        self._surely_ran, self._perhaps_ran = _RateWindows(targets.config.policy), _RateWindows(targets.config.policy)

    def decide_again(self, record: Record) -> Replayed | None:
        """Returns None for a record on which no rule had a say, such as an unknown tool or a bad token."""
        if record.kind != "decision" or record.footing is None or record.type is None or record.type == "sampling":
            return None
        labels, *other_labels = self._labels.readings(record)
        other_labels = other_labels if self._targets.config.policy.reads_run_labels else []
        self._labels.note(record)
        stated = replace(self._facts(record, record.footing), run_labels=labels)
        facts = (
            self._installation.store.peek(lambda tx: standing.as_recorded(tx, stated, record))
            if self._has_standing
            else stated
        )
        owner = (record.tenant or "", record.user or "", (record.footing.delegators or [record.agent or ""])[-1])

        fewest, most = (windows.exceeded(owner, facts.now) for windows in (self._surely_ran, self._perhaps_ran))
        policies, calls = self._bounds.given(record.type, record.redacted), _readings(facts.call, record)
        readings = [(policy, fewest) for policy in policies]
        readings += [(policies[-1], most)] if most != fewest else []
        tried = [(policy, _trial(facts, call, exceeded)) for policy, exceeded in readings for call in calls]
        rulings = [trial.decide_with(policy) for policy, trial in tried]
        with_others = [
            replace(trial, facts=replace(trial.facts, run_labels=each)).decide_with(policy)
            for each in other_labels
            for policy, trial in tried
        ]
        hinges = bool({each.decision.action for each in with_others} - {each.decision.action for each in rulings})
        rulings += with_others
        self._count(owner, facts, rulings, policies[-1], [labels, *other_labels])
        return Replayed(record, tried[0][1], rulings, other_labels, hinges)

    def _count(
        self,
        owner: _Owner,
        facts: DecisionInput,
        rulings: list[Ruling],
        strictest: Policy,
        labels: list[frozenset[str]],
    ) -> None:
        surely = perhaps = rulings[0].rated
        if len(rulings) > 1 and any(ruling.decision.allowed for ruling in rulings):
            surely = [rule for rule in surely if all(rule.id in {r.id for r in each.rated} for each in rulings)]
            callers, risks = [facts.caller, *facts.delegators], {ruling.risk for ruling in rulings if ruling.risk}
            found = (
                strictest.evaluate(facts.call, tuple(callers), risk, facts.exposed, each)
                for risk in risks
                for each in labels
            )
            perhaps = list({rule.id: rule for findings in found for rule in findings.matched}.values())
        self._surely_ran.count(owner, facts.now, surely)
        self._perhaps_ran.count(owner, facts.now, perhaps)

    def _find(self, kind: Kind, name: str, server: str | None) -> Target:
        config = self._targets.config
        if server not in config.servers and server not in config.tool_groups:
            return Target(kind, name, "unknown", f"the config has no server {quoted(server)}")
        return self._targets.find(kind, name, server)

    def _facts(self, record: Record, coverage: RecordedCoverage) -> DecisionInput:
        assert record.type is not None
        caller = Caller(record.agent or "", record.user, record.tenant, record.groups, record.scopes)
        target = self._target(record.type, record.tool or "", record.server)
        if target.name == host_tools.SHELL and (target.risk, record.risk) == ("write", "read"):
            target = replace(target, risk="read")
        args = record.args if isinstance(record.args, dict) else {}
        call = Call(target, args, context=context_for(target, args, self._own_files))
        if target.name == host_tools.SHELL:  # the disk may have changed, so what it was decided as stands
            call = replace(call, target=replace(target, folder=record.folder))
            call = replace(
                examine_command(call, self._own_files, [record.folder or ""]), target=target, reaches_state=None
            )
        else:
            examined = examine(Request(record.type, record.tool or "", args), target, self._own_files)
            call = replace(call, protected=examined.protected)
        kind = (record.rule or "").partition("protected:")[2]
        if kind in ("secret", "steering") and not self._targets.config.settings.protected_paths.exempt:
            # The link or the line that made it so may be gone.
            call = replace(
                call, protected=Protected("secret" if kind == "secret" else "steering", "", "a protected file")
            )
        return DecisionInput(
            call=replace(call, objections=tuple(_objections(record))),
            carried=CarriedCredential("", record.carried) if record.carried else None,
            caller=caller,
            run=record.run or "",
            now=record.time.timestamp(),
            exposed=record.exposed,
            block_unplanned=coverage.unplanned is not None,
            delegators=[replace(caller, agent=agent) for agent in coverage.delegators],
            hold=self._answer(record, coverage),
            tool_approved=coverage.tool_approved,
            coverage=stated_coverage(coverage.unplanned, coverage.unbacked, granted=coverage.granted),
        )

    def _answer(self, record: Record, coverage: RecordedCoverage) -> Hold | None:
        """The hold as it stood then, if a person had answered it."""
        hold_id = coverage.denied or (record.hold_id if record.approval == "approved" else None)
        if not hold_id:
            return None
        hold = self._installation.store.peek(lambda tx: tx.holds.as_stored(hold_id))
        hold = hold or _deleted_hold(hold_id, record, coverage)
        return structs.replace(hold, state="denied" if coverage.denied else "approved")


def _deleted_hold(hold_id: str, record: Record, coverage: RecordedCoverage) -> Hold:
    """All that a decision reads of a hold, from the record of that decision."""
    return Hold(
        id=hold_id,
        key="",
        quota="",
        opened=0,
        expires=0,
        kind=record.type or "tool",
        tool=record.tool or "",
        args={},
        agent=record.agent or "",
        user=record.user,
        tenant=record.tenant,
        delegators=tuple(coverage.delegators),
        run=record.run or "",
        plan=None,
        reason="policy",
        rule=None,
        message="",
        approvers=coverage.approvers,
    )


def _objections(record: Record) -> Iterator[Objection]:
    """No check is run again, so what each said stands."""
    effects: tuple[Literal["block", "failed", "hold"], ...] = ("block", "failed", "hold")
    return (Objection(effect, check.name) for effect in effects for check in record.checks if check.action == effect)


def _trial(facts: DecisionInput, call: Call, exceeded: frozenset[str]) -> Trial:
    return Trial(replace(facts, call=call), lambda rule: rule.id in exceeded)


def _readings(call: Call, record: Record) -> list[Call]:
    """The calls that a record may stand for. A hidden value may have held a URL, which makes a read a write."""
    if call.target.risk != "read" or call.target.name == host_tools.SHELL:
        return [call]
    if call.target.kind == "resource":
        return [replace(call, given_a_url=record.risk == "write" and reaches_the_web(call.target.name))]
    if call.target.name == host_tools.READ:  # it is a write if it searched onplan's own files
        return [replace(call, target=replace(call.target, risk="write")) if record.risk == "write" else call]
    if given_a_url(call.args, call.target):
        return [replace(call, given_a_url=True)]
    if record.risk == "write" and is_a_search(call.target, call.args):  # it may have searched onplan's own files
        return [call, replace(call, target=replace(call.target, risk="write"))]
    may_hide_one = record.risk != "read" and is_hidden("args", record.redacted)
    return [call, replace(call, given_a_url=True)] if may_hide_one else [call]
