"""What differs for a program that has an installation to itself, in `local` mode. It is believed about who it is."""

import time
from functools import partial

from onplan.config import Config
from onplan.core.call import Caller, Owner
from onplan.core.errors import ConfigError
from onplan.core.holds import Approver
from onplan.core.jsonvalue import JsonObject
from onplan.mediator.admission import approvals, planning
from onplan.mediator.admission.run_names import find_own
from onplan.mediator.state.installation import Installation
from onplan.protocol.api import AnswerRequest
from onplan.store import Transaction
from onplan.store.tables.runs import Run


async def revoke(installation: Installation, token_or_id: str, by: Caller) -> list[str]:
    target = planning.id_of(installation, token_or_id)

    def work(tx: Transaction) -> list[str]:
        # Another owner may have a run with the same name.
        own = find_own(tx, target, by, partial(Run.is_open_to, caller=by), any_tenant=by.tenant is None)
        return planning.revoke(installation, tx, own.id if own else target, by.agent)

    return await installation.write(work, run=target)


async def answer(installation: Installation, given: AnswerRequest) -> JsonObject:
    """Returns the hold's report after the answer."""
    if given.by is None:
        raise ConfigError("An answer is recorded under a person's name. Give it as `by=`.")
    by = Approver(given.by, given.groups)

    def work(tx: Transaction) -> JsonObject:
        approvals.require_tenant(approvals.find(tx, given.hold, time.time()), given.tenant)
        answerer = approvals.Answerer(installation, by, "sdk")
        if given.answer == "deny":
            hold = answerer.deny(tx, given.hold, given.reason)
        else:
            approve = answerer.approve_always if given.always else answerer.approve
            hold = approve(tx, given.hold, plan=given.plan, tool=given.tool)
        return approvals.report(installation, tx, hold, reveal=False, with_steps=False)

    return await installation.write(work)


def require_same_servers(config: Config, own: Owner, stated: Owner) -> None:
    """Refuses a caller who needs other servers: the connections belong to the client's user and tenant."""
    for name, server in config.servers.items() if stated != own else ():
        mine, theirs = (server.is_open_to(each.tenant) and (server.owner_for(each),) for each in (own, stated))
        if mine != theirs:
            raise ConfigError(f"Server {name!r} is not the same for {stated} as for {own}. Make a Client for each.")
