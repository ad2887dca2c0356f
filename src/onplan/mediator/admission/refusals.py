"""Records what a framework's guard refuses by itself, such as a model's second plan. No tool is reached from here."""

import time

from onplan.core.decision import Decision, Reason
from onplan.mediator.admission import carrying
from onplan.mediator.admission.reading_ahead import write_in_run
from onplan.mediator.admission.request import Request
from onplan.mediator.admission.runs import Scope, enter, identity
from onplan.mediator.state.installation import Installation
from onplan.store import Transaction


async def record(installation: Installation, scope: Scope, request: Request, reason: Reason, message: str) -> Decision:
    """In observe mode the decision is not `enforced`, and the guard goes on as if it had no objection."""

    def work(tx: Transaction) -> Decision:
        run, caller = enter(installation, tx, scope, time.time())
        enforced = installation.config.settings.enforces(run.owner.agent, caller.agent)
        said = {"action": "block", "reason": reason, "message": message, "enforced": enforced}
        finder = carrying.finder(installation, tx, run.id)
        installation.record(
            tx, "refusal", finder, **identity(run.id, caller), tool=request.name, **said, args=request.args
        )
        return Decision("block", reason, message, enforced=enforced)

    return await write_in_run(installation, scope, work)
