"""Which steps and rules a call's arguments match.

Matching is the costly part of a decision, and it needs no stored state. So it is done before the run's lock is
taken, and the decision only reads what was found. `fitting` adds what the run has spent and seen.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from decimal import Decimal
from functools import partial
from typing import NoReturn

import msgspec

from onplan.core.call import Call, Caller, Risk
from onplan.core.constraints.echoes import Supplied, supplied_in
from onplan.core.constraints.fields import Miss
from onplan.core.constraints.free_values import free_values
from onplan.core.constraints.sources import Source
from onplan.core.jsonvalue import digest
from onplan.core.limits import MAX_MATCHING_WORK
from onplan.core.plans.budget import Budget, Sizes, TooMuchWork
from onplan.core.plans.plan import Step
from onplan.core.plans.spending import ONE_USE, Spent, total
from onplan.core.plans.tokens import SignedPlan
from onplan.core.rules.policy import NO_LABELS, Findings, Policy
from onplan.core.rules.rule import Rule

# The first matching step may be used up, so later steps are tried too, for this much more work.
_LOOK_AHEAD_WORK = 100_000


class Unprepared(Exception):
    """A transaction needs work that must not be done under the lock. Call `prepare`, then begin it again."""

    def __init__(self, prepare: Callable[[], object]) -> None:
        super().__init__()
        self.prepare = prepare


class Hit(msgspec.Struct, frozen=True):
    """A step whose constraints the arguments meet, leaving aside `uses`, `total` and `from`."""

    step: Step
    cost: Spent = ONE_USE
    sources: Sequence[tuple[Source, dict[str, str]]] = ()
    """Each `from`, with the digests of the values that it must have given and where each value stands."""
    unbound: tuple[str, ...] = ()
    """The arguments in which the step leaves a target free."""
    supplied: Supplied = ()
    """For a step that feeds a `from`: what the call supplies in free arguments."""


class PlanMatch:
    """One call tried on one plan's steps, in their order and only as far as is needed."""

    def __init__(self, signed: SignedPlan, call: Call, sizes: Sizes) -> None:
        self._signed = signed
        self.hits: list[Hit] = []
        self.why_none: Sequence[Miss] | None = None
        """Set once it is known that no step matches: the misses of the nearest, or none if no step names the tool."""
        self.ran_out_at = -1
        """The highest limit of work that has proved too low to go on."""
        self._call = call
        self._budget = Budget(sizes)
        self._steps = signed.plan.candidates(call) if call.target.kind == "tool" else ()
        self._tried = 0
        self._misses: dict[int, Sequence[Miss]] = {}

    @property
    def is_complete(self) -> bool:
        return self._tried == len(self._steps) and (bool(self.hits) or self.why_none is not None)

    def advance(self, limit: int) -> None:
        """Tries more steps, until eight times as many match as before, so that few rounds cover a long plan.

        After TooMuchWork, a later call with a higher limit goes on where this one stopped.
        """
        call, budget, steps, had, enough = self._call, self._budget, self._steps, len(self.hits), None
        while self._tried < len(steps) and (enough is None or budget.used < enough):
            step = steps[self._tried]
            try:
                budget.charge(step.price, limit)
            except TooMuchWork:
                if len(self.hits) == had:
                    raise
                return
            if step.args is None or step.args.miss(call.args, context=call.context) is None:
                self.hits.append(_hit(step, call))
                if enough is None and len(self.hits) >= 8 * had:
                    enough = budget.used + _LOOK_AHEAD_WORK
            self._tried += 1
        if not self.hits and self.why_none is None:
            self.why_none = self._explain(limit)

    def knows(self, position: int) -> bool:
        return position in self._misses or any(hit.step.position == position for hit in self.hits)

    def misses_of(self, limit: int, position: int) -> Sequence[Miss]:
        """Why the arguments do not match one step, if they do not."""
        if not self.knows(position):
            step, call = self._signed.plan.steps[position], self._call
            self._budget.charge(step.price, limit)
            self._misses[position] = step.args.misses(call.args, call.context) if step.args else ()
        return self._misses.get(position, ())

    def _explain(self, limit: int) -> Sequence[Miss]:
        if self._call.target.kind != "tool":
            return ()
        first = self._steps[0] if self._steps else self._signed.plan.first_step_for(self._call.target.name)
        return self.misses_of(limit, first.position) if first else ()


def _hit(step: Step, call: Call) -> Hit:
    from onplan.core.plans.targets import unbound_in_call  # most calls of a hook fit no step

    unbound = unbound_in_call(step, call)
    supplied = supplied_in(free_values(step.args, call.args, call.context), call.context) if step.feeds else ()
    if not (step.args and step.with_history):
        return Hit(step, ONE_USE, (), unbound, supplied)
    amounts: dict[object, list[Decimal]] = {constraint: [] for constraint in step.totals}
    sources: dict[Source, dict[str, str]] = {}
    for binding in step.args.bindings(call.args):
        if binding.constraint in amounts:
            amounts[binding.constraint].append(Decimal(repr(binding.value)))
        if source := binding.constraint.source:
            sources.setdefault(source, {}).setdefault(digest(binding.value), binding.where)
    return Hit(step, Spent(1, list(map(total, amounts.values()))), list(sources.items()), unbound, supplied)


class Matches:
    """The rules and steps that one call has been found to match. One thread at a time uses it.

    Each result is worked out once and kept, errors too. So the decision sees the same result whether the work was
    done beforehand or on demand.
    """

    def __init__(self, call: Call) -> None:
        self.call = call
        self.parts = [Matches(part) for part in call.other_parts]
        """The same for each command of a line."""
        self._is_locked = False
        self._plans: dict[str, PlanMatch] = {}
        self._findings: dict[tuple[Policy, tuple[Caller, ...], Risk, bool, frozenset[str]], Findings] = {}
        self._sizes = Sizes(call.args)
        self._failure: Exception | None = None
        """An error in a check. It is kept for the decision, which blocks the call for it."""

    def lock(self, *, is_locked: bool) -> None:
        """While it is locked, what has not been matched yet raises Unprepared."""
        self._is_locked = is_locked
        for part in self.parts:
            part.lock(is_locked=is_locked)

    def findings(
        self, policy: Policy, callers: tuple[Caller, ...], risk: Risk, exposed: bool, run_labels: frozenset[str]
    ) -> Findings:
        """What was found for a run with other labels is never used, so a label that has just arrived counts."""
        key = policy, callers, risk, exposed, run_labels if policy.reads_run_labels else NO_LABELS
        if key not in self._findings:
            if self._is_locked or self._failure:
                self._defer(partial(self.findings, *key))
            try:
                self._findings[key] = policy.evaluate(self.call, *key[1:])
            except Exception as error:
                self._failure = error
                raise
        return self._findings[key]

    def of_plan(self, signed: SignedPlan, limit: int) -> PlanMatch:
        """The plan, tried up to its first matching step. Like `find_more` and `misses_of`, it raises TooMuchWork."""
        match = self._plans.get(signed.id)
        if match is None or not (match.hits or match.is_complete):
            self._work_on(signed, limit, PlanMatch.advance)
        return self._plans[signed.id]

    def hits_so_far(self) -> list[tuple[str, Hit]]:
        """The steps that are known to match, each with its plan's id."""
        return [(plan_id, hit) for plan_id, match in self._plans.items() for hit in match.hits]

    def rules_so_far(self) -> list[Rule]:
        return [rule for findings in self._findings.values() for rule in findings.matched]

    def find_more(self, signed: SignedPlan, limit: int) -> None:
        """Tries more of the plan's steps, since all that matched so far are used up."""
        self._work_on(signed, limit, PlanMatch.advance)

    def misses_of(self, signed: SignedPlan, position: int) -> Sequence[Miss]:
        if not self.of_plan(signed, MAX_MATCHING_WORK).knows(position):
            self._work_on(signed, MAX_MATCHING_WORK, partial(PlanMatch.misses_of, position=position))
        return self._plans[signed.id].misses_of(MAX_MATCHING_WORK, position)

    def _work_on(self, signed: SignedPlan, limit: int, work: Callable[[PlanMatch, int], object]) -> None:
        match = self._plans.get(signed.id)
        if match and limit <= match.ran_out_at:
            raise TooMuchWork
        if self._is_locked or self._failure:
            self._defer(partial(self._work_on, signed, limit, work))
        try:
            if match is None:
                match = self._plans[signed.id] = PlanMatch(signed, self.call, self._sizes)
            work(match, limit)
        except TooMuchWork:
            self._plans[signed.id].ran_out_at = limit
            raise
        except Exception as error:
            self._failure = error
            raise

    def _defer(self, work: Callable[[], object]) -> NoReturn:
        """Raises the earlier failure, or else asks for the work to be done with no lock held."""

        def prepare() -> None:
            with suppress(Exception):  # each kind of failure is remembered for the next attempt
                work()

        raise self._failure or Unprepared(prepare)
