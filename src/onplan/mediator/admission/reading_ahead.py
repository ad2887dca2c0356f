"""The queries that a call's transaction is likely to make, so that PostgreSQL can answer them all in one round trip.

They are made on a transaction that finds no rows and only notes what it is asked. That decides nothing: a query
that is left out here is made when it is needed, at the price of a round trip.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TypeVar

from onplan.core.call import Caller
from onplan.core.detectors import SECRET
from onplan.core.holds import hold_key
from onplan.core.limits import MAX_CREDITED_PLANS
from onplan.core.plans.budget import TooMuchWork
from onplan.core.plans.matching import Matches
from onplan.mediator.admission import run_names, standing_calls
from onplan.mediator.admission.ledger import RunLedger, rate_counter
from onplan.mediator.admission.preparing import PreparedCall, last_seen
from onplan.mediator.admission.runs import Scope
from onplan.mediator.state.installation import Installation, LastSeen
from onplan.store import Transaction

T = TypeVar("T")

_STEPS_FORESEEN = 8


async def write_in_run(installation: Installation, scope: Scope, work: Callable[[Transaction], T]) -> T:
    """As `Installation.write_prepared`, for work that enters the session's run."""
    seen = last_seen(installation, scope)
    return await installation.write_prepared(
        scope.caller.key, work, run=seen.run, reads=partial(_for_entering, scope, seen)
    )


def _for_entering(scope: Scope, seen: LastSeen, tx: Transaction) -> None:
    """What `runs.enter` reads, and the plans that the run had last."""
    tx.metadata.require_confirmed()
    tx.log.head()
    scope.credential_is_valid()
    if scope.has_named_run and seen.run != scope.run:
        any_tenant = scope.caller.tenant is None and not scope.authenticated
        run_names.find_own(tx, scope.run, scope.caller, bool, any_tenant=any_tenant)
    tx.runs.get(seen.run)
    for plan_id in seen.plans:
        tx.plans.flags(plan_id)


def for_a_call(
    installation: Installation, scope: Scope, prepared: PreparedCall, key: str | None, tx: Transaction
) -> None:
    """What the `Gate` reads. `key` is the call's idempotency key."""
    seen, call, now = prepared.seen, prepared.call, time.time()
    _for_entering(scope, seen, tx)
    if seen.plans:
        tx.plans.own_plans(seen.run, MAX_CREDITED_PLANS)
    tx.labels.of_run(seen.run)
    tx.runs.approved_tools(seen.run)
    tx.standing.exist()
    if key:
        tx.idempotency.read_ahead(key)
    if SECRET in seen.labels:
        tx.credentials.of_run(seen.run)
    if call.target.availability == "offered" and not call.args_problem:
        tx.holds.last_expiry()
        for caller in seen.callers:
            tx.holds.live(hold_key(call, caller), call.target.destination, now)
        if installation.has_standing_approvals:
            standing_calls.covering(installation, tx, call, seen.callers[0], now)
        for matches in (prepared.matches, *prepared.matches.parts):
            with suppress(TooMuchWork):
                _for_the_ledger(matches, seen.callers[-1], tx, now)


def _for_the_ledger(matches: Matches, owner: Caller, tx: Transaction, now: float) -> None:
    ledger = RunLedger(tx, None, now)
    for plan_id, hit in matches.hits_so_far()[:_STEPS_FORESEEN]:
        if hit.step.counts:
            ledger.spent(plan_id, hit.step.position)
        for source, places in hit.sources:
            ledger.lack_of(plan_id, source.key, places)
    for rule in matches.rules_so_far():
        if rule.rate:
            tx.rates.exceeded(rate_counter(rule, owner), rule.rate, now)
