"""The work on a call that comes before its transaction, with no lock held: examining it and matching its arguments.

Which plans and labels a run has is only certain inside the transaction. So a call is matched against those that its run
had at its last call, and a transaction that finds others raises Unprepared. That guess saves time, and decides nothing.
"""

from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import lru_cache
from typing import Any

import msgspec

from onplan.config import Config
from onplan.core.call import Call, Caller
from onplan.core.decide import risk_of
from onplan.core.decision_input import CarriedCredential, DecisionInput
from onplan.core.jsonvalue import JsonObject, encoded, is_small, scalars
from onplan.core.limits import MAX_CREDITED_PLANS, MAX_EARLIER_PLAN_WORK
from onplan.core.plans.budget import TooMuchWork
from onplan.core.plans.matching import Matches, Unprepared
from onplan.core.plans.tokens import SignedPlan
from onplan.core.rules.policy import NO_LABELS, Policy
from onplan.core.structs import replace
from onplan.core.text.redaction import map_text
from onplan.mediator.admission import run_names
from onplan.mediator.admission.runs import Scope
from onplan.mediator.state.installation import Installation, LastSeen

# The most matching that the event loop does for one call, in the units of `core.plans.budget`: about a millisecond.
_LOOP_WORK = 1_000_000
_RUNS_REMEMBERED = 10_000


class PreparedCall:
    """An examined call, with the rules and steps that its arguments have been found to match."""

    def __init__(self, call: Call, config: Config, seen: LastSeen, *, is_small: bool) -> None:
        self.call = call
        self.seen = seen
        self.matches = Matches(call)
        self.searched: dict[Hashable, CarriedCredential | None] = {}
        """What `carrying` has found in the arguments, by the credentials that it looked for."""
        self._is_small = is_small
        self._config = config
        self._held_args: msgspec.Raw | None = None
        if not is_small:
            _ = call.args_digest  # cached here, since a hold or an idempotency key needs it under the lock

    def held_args(self, *, is_locked: bool = False) -> Any:
        """The arguments as a hold stores them: JSON text, with the configured secrets masked."""
        if self._held_args is None:
            if is_locked and not self._is_small:
                raise Unprepared(self.held_args)
            mask = self._config.masker.mask_configured_in_call
            self._held_args = msgspec.Raw(encoded(map_text(self.call.args, mask)))
        return self._held_args

    def catch_up(self, facts: DecisionInput, lacking: Callable[[], object]) -> None:
        """Does the matching that a transaction found lacking, and all else that the next attempt may need."""
        lacking()
        plans = [] if facts.continues else [plan.signed for plan in facts.plans]
        self.match(plans, (facts.caller, *facts.delegators), facts.exposed, facts.run_labels)

    def match(
        self,
        plans: list[SignedPlan],
        callers: tuple[Caller, ...],
        exposed: bool,
        run_labels: frozenset[str],
        work: int = MAX_EARLIER_PLAN_WORK,
    ) -> bool:
        """Tries the rules and the plans. False if `work` did not cover some plan; a later try goes on from there."""
        call, matches, is_done = self.call, self.matches, True
        if call.target.availability != "offered" or call.args_problem or call.check_failure:
            return True
        with suppress(Exception):  # `matches` keeps the error, and the decision blocks the call for it
            for each in (matches, *matches.parts):
                each.findings(self._config.policy, callers, risk_of(call, exposed), exposed, run_labels)
                for signed in plans:
                    try:
                        each.of_plan(signed, work)
                    except TooMuchWork:
                        is_done = False
                if unenforced := self._config.policy.unenforced:
                    each.findings(unenforced, callers, risk_of(call, exposed), exposed, run_labels)
        return is_done


async def prepare(
    installation: Installation, scope: Scope, args: JsonObject, examine: Callable[[], Call]
) -> PreparedCall:
    """Examines and matches a call: on the event loop while that takes about a millisecond, or else on a thread."""
    _, plan_ids, callers, exposed, run_labels = seen = last_seen(installation, scope)
    plans = [signed for plan_id in plan_ids if (signed := installation.plans.peek(plan_id))]
    config, prepared = installation.config, None
    if is_small(args, _most_chars_on_the_loop(config.policy)):
        prepared = PreparedCall(examine(), config, seen, is_small=True)
        if prepared.match(plans, callers, exposed, run_labels, _LOOP_WORK // (len(plans) or 1)):
            return prepared

    def work() -> PreparedCall:
        made = prepared or PreparedCall(examine(), config, seen, is_small=is_small(args))
        made.match(plans, callers, exposed, run_labels)
        return made

    return await installation.workers.run(scope.caller.key, work)


def remember_run(installation: Installation, scope: Scope, facts: DecisionInput, *, exposed: bool) -> None:
    """Notes what the run's next call is likely to be matched against."""
    plan_ids, callers = [plan.signed.id for plan in facts.plans], (facts.caller, *facts.delegators)
    _remember(installation, scope, LastSeen(facts.run, plan_ids, callers, exposed, facts.run_labels))


def remember_plan(installation: Installation, scope: Scope, signed: SignedPlan) -> None:
    """Notes a new plan, so that the first call under it needs no second attempt."""
    seen = last_seen(installation, scope)
    plans = [signed.id, *seen.plans[: MAX_CREDITED_PLANS - 1]]
    seen = seen._replace(run=signed.claims.run, plans=plans)
    _remember(installation, scope, seen)
    _remember(installation, replace(scope, run=seen.run, plan=None), seen)  # for a client that joins the run by its id


def last_seen(installation: Installation, scope: Scope) -> LastSeen:
    if known := installation.last_seen.get((scope.run, scope.caller, scope.plan)):
        return known._replace(is_exposed=True) if scope.exposed and not known.is_exposed else known
    run = run_names.likely_id(scope.run, scope.caller) if scope.has_named_run else scope.run
    return LastSeen(run, [scope.plan] if scope.plan else [], (scope.caller,), scope.exposed, NO_LABELS)


def _remember(installation: Installation, scope: Scope, seen: LastSeen) -> None:
    if len(installation.last_seen) >= _RUNS_REMEMBERED:
        installation.last_seen.clear()
    installation.last_seen[scope.run, scope.caller, scope.plan] = seen


@lru_cache(maxsize=4)
def _most_chars_on_the_loop(policy: Policy) -> int:
    """The size of arguments that count as small. Finding links and parsing SQL cost far more than the other checks."""
    words = {word for rule in policy.rules for _, word in scalars(rule.written) if isinstance(word, str)}
    return 400 if words & {"links", "sql"} else 8192
