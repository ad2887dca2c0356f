"""Finds the run that an MCP request belongs to. The model never has a say in that."""

import time
from contextlib import suppress
from functools import partial

from onplan.config.known_hosts import HOSTS_WITH_HOOKS
from onplan.core.call import Caller
from onplan.core.errors import InvalidToken, invalid_token
from onplan.core.limits import MAX_NAME_CHARS
from onplan.core.structs import replace
from onplan.mediator.admission import host_sessions
from onplan.mediator.admission.request import Request
from onplan.mediator.admission.run_names import find_own
from onplan.mediator.admission.runs import SHARED_RUN_PREFIX, Scope, is_own, scope_of
from onplan.mediator.state.installation import Installation
from onplan.protocol.api import SessionState
from onplan.protocol.messages import INVALID_PARAMS
from onplan.server.client.exchange import Exchange
from onplan.server.client.rpc import RpcError
from onplan.store import Transaction

INTENT_KEY = "onplan/intent"
_RUNS_REMEMBERED = 4096


class KnownRuns:
    """The runs that `Onplan-Run` headers have named. They are safe to remember, since a run never changes its owner."""

    def __init__(self, installation: Installation) -> None:
        self._store = installation.store
        self._ids: dict[tuple[str, Caller], str] = {}

    async def id_of(self, name: str, caller: Caller) -> str:
        """The id of the caller's run with that name or id."""
        if known := self._ids.get((name, caller)):
            return known
        run = None
        if len(name) <= MAX_NAME_CHARS:
            with suppress(InvalidToken):
                run = await self._store.look(
                    lambda tx: find_own(tx, name, caller, partial(is_own, caller=caller), any_tenant=False)
                )
        if run is None:
            problem = (
                "Onplan-Run names no run of this caller. Give it the `session.run` of a session made with the same key."
            )
            raise RpcError(INVALID_PARAMS, problem, status=400)
        if len(self._ids) >= _RUNS_REMEMBERED:
            self._ids.clear()
        self._ids[name, caller] = run.id
        return run.id


def scope_for(installation: Installation, exchange: Exchange) -> Scope:
    sender, settings = exchange.sender, installation.config.settings
    own_run = sender.joined_run or sender.run
    # onplan cannot see the host's own tools and history, and a shared run mixes many conversations.
    exposed = own_run is None or settings.runs_start == "exposed" or own_run.startswith(SHARED_RUN_PREFIX)
    if INTENT_KEY in exchange.meta:
        intent = exchange.meta[INTENT_KEY]
        stated = SessionState(intent=intent if isinstance(intent, dict) else {}, exposed=exposed)
        scope = sender.bound(scope_of(installation, sender.caller, stated))
        if not scope.token_problem and sender.joined_run not in (None, scope.run):
            return replace(scope, token_problem=str(invalid_token("the token is for another agent or run")))
        return scope
    return Scope(
        run=own_run or SHARED_RUN_PREFIX + sender.caller.key[:24],
        caller=sender.caller,
        block_unplanned=settings.unplanned == "block",
        exposed=exposed,
        tokenless=True,
        credential_is_valid=sender.may_act,
        credential_has_expired=sender.credential_has_expired,
        authenticated=True,
    )


async def tied_to_hooks(installation: Installation, scope: Scope, request: Request) -> Scope:
    """For a host that has hooks, the run is the host's session. Returns the scope of that run."""
    if installation.config.host not in HOSTS_WITH_HOOKS or not scope.tokenless:
        return scope

    def work(tx: Transaction) -> Scope:
        found = host_sessions.tied(installation, tx, scope, request, time.time()) if request.kind == "tool" else scope
        if found.run != scope.run:
            installation.last_session = found.run
        elif installation.last_session:
            host_sessions.untied(installation, tx, scope, installation.last_session, time.time())
        return found

    return await installation.write(work, run=installation.last_session or scope.run)
