"""The one way in which a call is admitted: check, examine, match, decide in one transaction, and wait if it is held."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING

from onplan.core.call import Call, Target
from onplan.core.decision import Decision
from onplan.core.errors import StoreError
from onplan.core.jsonvalue import JsonObject
from onplan.core.structs import replace
from onplan.mediator.admission import idempotency, labelling, reading_ahead, standing_calls
from onplan.mediator.admission.admitted import Admission
from onplan.mediator.admission.examination import examine, with_converted_arguments
from onplan.mediator.admission.gate import Gate
from onplan.mediator.admission.outcomes import Outcome, record_in_background
from onplan.mediator.admission.preparing import PreparedCall, prepare
from onplan.mediator.admission.request import Request
from onplan.mediator.admission.runs import Scope
from onplan.mediator.state.installation import Installation
from onplan.mediator.state.waiting_calls import WaitingCall
from onplan.store import Transaction
from onplan.telemetry import metrics

if TYPE_CHECKING:
    from onplan.mediator.admission.checking import CheckedCall


class IncomingCall(ABC):
    """A call on its way to a decision. A subclass adds what is particular to where it came from: a client or a hook.

    A subclass supplies facts and keeps its own notes. Only the `Gate` decides, spends and records.
    """

    spends = True
    """False for a check, which leaves no trace unless it is refused."""
    timeout: float = 0
    """How long the call may run. A repeat under an idempotency key waits that long for its reply."""
    trace_id: str | None = None
    waits = True
    """A subclass clears this if nobody can learn that the call is held, so that waiting would be of no use."""
    can_replace = True
    """False where the call runs with the arguments that it came with, so that a check cannot change them."""
    has_run = False
    """The call is only being recorded, so the operator's checks can label it and no longer stop it."""
    checked: "CheckedCall | None" = None
    """What the operator's checks made of the call."""

    def __init__(self, installation: Installation, scope: Scope, request: Request) -> None:
        self.installation = installation
        self.scope = scope
        self.request = request

    @property
    def as_checked(self) -> Request:
        """The request with the arguments that the checks left. `request` stays as it came, to know a later round by."""
        return self.checked.request if self.checked else self.request

    @abstractmethod
    async def find_target(self) -> Target:
        """The tool, prompt or resource as it is now. It is looked up again after each wait."""

    def examine(self, target: Target) -> Call:
        """The checks that need no stored state. For a large call, this runs on a worker thread."""
        return examine(with_converted_arguments(self.as_checked, target), target, self.installation.own_files)

    def read_ahead(self, tx: Transaction, call: Call) -> None:  # noqa: B027 - most calls need nothing here
        """Makes the queries that `before_decision` will make. See `reading_ahead`."""

    def before_decision(self, tx: Transaction, call: Call, now: float) -> Call:
        """Runs in the call's transaction, which may be undone and begun again. Returns the call to decide."""
        return call

    def after_decision(self, tx: Transaction, call: Call, admission: Admission, now: float) -> Admission:
        """Runs last in the call's transaction. To keep a held call from waiting, it clears the admission's `wait`."""
        return admission

    async def on_recorded(self, admission: Admission) -> None:  # noqa: B027 - most calls need nothing here
        """Runs once a decision is on disk. A held call that is decided again is recorded only if that changes it."""


async def admit(incoming: IncomingCall, wait: float = 0) -> Admission:
    """Decides a call, and returns the last decision. If the call is held, it waits up to `wait` seconds for a person.

    Whoever runs an allowed call must then `outcomes.settle` it. Raises `idempotency.Repeated` for a repeat under an
    idempotency key, and StoreError if the decision cannot be recorded.
    """
    installation, deadline, hold_id = incoming.installation, time.monotonic() + wait, None
    with WaitingCall(installation.waiting_calls, deadline) as waiting:
        while True:
            since = installation.store.changes.mark
            admission = await _decide(incoming, hold_id, waiting)
            if isinstance(admission, idempotency.FirstCall):
                await admission.wait_for_reply(installation)  # it returns only if that call was never sent
                continue
            if admission.wait is None or not (incoming.waits and time.monotonic() < deadline) or installation.stopping:
                return admission
            await installation.hold_waiter.sleep(
                admission.wait, since, deadline, partial(_is_interrupted, incoming, installation.config)
            )
            hold_id = admission.decision.hold_id


async def readmit(incoming: IncomingCall, plan_ids: Iterable[str], facts: JsonObject | None) -> tuple[Decision, Call]:
    """Decides whether a later round of an allowed call may go on. `plan_ids` and `facts` are from its admission.

    A subscription has no `facts`, since its check left no record.
    """
    installation, target = incoming.installation, await incoming.find_target()
    began, scope = time.perf_counter(), incoming.scope
    prepared = await _prepared(incoming, target, facts)

    def transaction(tx: Transaction) -> Decision:
        now = time.time()
        prepared.call = incoming.before_decision(tx, prepared.call, now)
        return Gate(installation, tx, scope, prepared, now).readmit(plan_ids, facts)

    reads = partial(_read_ahead, incoming, prepared, None)
    decision = await installation.write_prepared(scope.caller.key, transaction, run=prepared.seen.run, reads=reads)
    if decision.action != "allow":
        metrics.decided(target.server, decision, time.perf_counter() - began)
    return decision, prepared.call


async def _decide(
    incoming: IncomingCall, waiting_on: str | None, waiting: WaitingCall
) -> Admission | idempotency.FirstCall:
    installation, target = incoming.installation, await incoming.find_target()
    began, scope, request = time.perf_counter(), incoming.scope, incoming.request
    prepared = await _prepared(incoming, target)
    key = (
        idempotency.stored_key(scope, request.idempotency_key) if request.idempotency_key and incoming.spends else None
    )

    def transaction(tx: Transaction) -> Admission | idempotency.FirstCall:
        now = time.time()
        gate = Gate(installation, tx, scope, prepared, now, incoming.trace_id)
        if key and not scope.token_problem and (first := tx.idempotency.keyed_call(key, now)):
            refused = gate.refuse_repeat()
            return refused or idempotency.repeat(installation, tx, scope, prepared.call, key, first.call, now)
        call = prepared.call = incoming.before_decision(tx, prepared.call, now)
        admission = gate.admit(spend=incoming.spends, waiting_on=waiting_on)
        if admission.recorded:
            standing_calls.note(installation, tx, call, admission, now)
        if (checked := incoming.checked) and incoming.spends and admission.decision.allowed:
            labelling.add_checked(installation, tx, admission.record_fields, checked.checked.labels)
            admission = replace(admission, record_fields=admission.record_fields | checked.record_fields)
        if key and admission.decision.allowed:
            idempotency.begin(tx, call, key, incoming.timeout, now)
            admission = replace(admission, idempotency_key=key)
        admission = incoming.after_decision(tx, call, admission, now)
        if admission.wait and (hold_id := admission.decision.hold_id) and hold_id != waiting_on:
            waiting.wait_on(tx, hold_id, admission.record_fields["run"])
        return admission

    run, reads = prepared.seen.run, partial(_read_ahead, incoming, prepared, key)
    try:
        abandon = partial(_abandon, incoming, began)
        found = await installation.write_prepared(scope.caller.key, transaction, abandon, run=run, reads=reads)
    except StoreError as error:
        metrics.database_failed(error)
        raise
    if isinstance(found, Admission) and found.recorded:
        metrics.decided(target.server, found.decision, time.perf_counter() - began, found.unenforced)
        await incoming.on_recorded(found)
    return found


def _read_ahead(incoming: IncomingCall, prepared: PreparedCall, key: str | None, tx: Transaction) -> None:
    incoming.read_ahead(tx, prepared.call)
    reading_ahead.for_a_call(incoming.installation, incoming.scope, prepared, key, tx)


async def _prepared(incoming: IncomingCall, target: Target, first_round: JsonObject | None = None) -> PreparedCall:
    """All the work that needs no lock: the operator's checks, then examining and matching what they leave."""
    examined = partial(incoming.examine, target)
    if (incoming.installation.config.checks or incoming.checked) and (checked := await _check(incoming, target)):
        examined = partial(checked.examined, examined, first_round, has_run=incoming.has_run)
    return await prepare(incoming.installation, incoming.scope, incoming.as_checked.args, examined)


async def _check(incoming: IncomingCall, target: Target) -> "CheckedCall | None":
    """Runs the checks that cover the call, unless they have seen it already or lines 1 to 3 are sure to block it."""
    installation, scope = incoming.installation, incoming.scope
    checks = installation.config.checks_for("call", target.server, target.name)
    if incoming.checked and incoming.checked.stands_for(checks, target):
        return incoming.checked
    incoming.checked = None
    is_refused = target.availability != "offered" or incoming.request.args_problem or scope.token_problem
    if checks and not (is_refused or target.kind == "sampling"):
        from onplan.mediator.admission.checking import check_call  # a hook starts anew for each call

        incoming.checked = await check_call(
            installation, scope, incoming.request, target, checks, can_replace=incoming.can_replace
        )
    return incoming.checked


def _abandon(incoming: IncomingCall, began: float, found: object, _: Exception | None) -> None:
    """The caller left while its transaction ran. If the call was allowed, nobody will send it, so it is refunded."""
    if isinstance(found, Admission) and found.recorded:
        metrics.decided(found.record_fields["server"], found.decision, time.perf_counter() - began)
        if incoming.spends and found.decision.allowed:
            record_in_background(incoming.installation, found, Outcome("not_sent", error_class="cancelled"))


def _is_interrupted(incoming: IncomingCall, config: object) -> bool:
    """Whether something that leaves no record has changed: a shutdown, an edit of the config, or an expired token."""
    installation = incoming.installation
    return installation.stopping or installation.config is not config or incoming.scope.credential_has_expired()
