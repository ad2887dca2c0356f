"""An agent's view of its own holds: it may list them and wait for an answer, and nothing here gives one."""

import asyncio
import time
from functools import partial

from onplan.core.call import Caller
from onplan.core.holds import Hold, State
from onplan.core.jsonvalue import JsonObject
from onplan.core.limits import MAX_LISTED_HOLDS
from onplan.mediator.admission import approvals
from onplan.mediator.admission.reading_ahead import write_in_run
from onplan.mediator.admission.runs import Scope, enter
from onplan.mediator.state.hold_waiting import Wait
from onplan.mediator.state.installation import Installation
from onplan.mediator.state.waiting_calls import WaitingCall
from onplan.store import Transaction
from onplan.store.tables import changes
from onplan.store.tables.runs import Run


async def of_run(installation: Installation, scope: Scope) -> list[JsonObject]:
    """The run's latest holds in any state, oldest first."""
    run, caller = await _enter(installation, scope)

    def read() -> list[JsonObject]:
        with installation.store.read() as tx:
            holds = tx.holds.latest_of_run(run.id, MAX_LISTED_HOLDS, time.time())
            own = [hold for hold in holds if _is_own(hold, run, caller)]
            return [approvals.report(installation, tx, hold, reveal=False, with_steps=True) for hold in own]

    return await asyncio.to_thread(read)


async def wait(installation: Installation, scope: Scope, hold_id: str, timeout: float) -> State:
    """The hold's state once it is not pending, or the time is up. A call's hold that was replaced is followed."""
    (run, caller), deadline = await _enter(installation, scope), time.monotonic() + timeout

    def look(tx: Transaction) -> Hold:
        now = time.time()
        hold = tx.holds.without_args(hold_id, now) if hold_id.isprintable() else None
        if hold is None or not _is_own(hold, run, caller):
            raise approvals.no_such_hold(hold_id, "`session.holds()` lists the run's")
        return approvals.successor(tx, hold, now)

    def is_interrupted() -> bool:
        return installation.stopping or scope.credential_has_expired()

    waiting_on = None
    with WaitingCall(installation.waiting_calls, deadline) as waiting:
        while True:
            since = installation.store.changes.mark
            hold = await asyncio.to_thread(installation.store.peek, look)
            if hold.state != "pending" or time.monotonic() >= deadline or is_interrupted():
                return hold.state
            if hold.id != waiting_on:
                waiting_on = hold.id
                await installation.write(partial(waiting.wait_on, hold=hold.id, run=run.id), run=run.id)
            on = Wait(topics=(changes.of_hold(hold.id),), until=hold.expires)
            await installation.hold_waiter.sleep(on, since, deadline, is_interrupted)


async def _enter(installation: Installation, scope: Scope) -> tuple[Run, Caller]:
    return await write_in_run(installation, scope, partial(enter, installation, scope=scope, now=time.time()))


def _is_own(hold: Hold, run: Run, caller: Caller) -> bool:
    """A hold is its caller's in any run, since it outlives one. In this run it is also that of each agent above."""
    if (hold.tenant, hold.user, hold.agent) == (caller.tenant, caller.user, caller.agent):
        return True
    return hold.run == run.id and caller.agent in hold.delegators
