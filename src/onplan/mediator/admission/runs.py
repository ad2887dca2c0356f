"""A session's identity and settings (`Scope`), and how a session starts or joins its run."""

import secrets
import time
from collections.abc import Callable, Collection
from functools import partial
from typing import TYPE_CHECKING

import msgspec

from onplan.core.call import Caller
from onplan.core.decision import Decision
from onplan.core.errors import InvalidToken, invalid_token
from onplan.core.jsonvalue import JsonObject
from onplan.core.structs import replace
from onplan.mediator.admission import run_names
from onplan.mediator.state.installation import Installation
from onplan.store import Transaction
from onplan.store.tables.runs import Origin, Run
from onplan.store.tables.sightings import Mark

if TYPE_CHECKING:
    from onplan.protocol.api import SessionState

# Only the gateway may start a run with such an id, so that nobody can get to another caller's first.
SHARED_RUN_PREFIX = "shared:"


class Scope(msgspec.Struct, frozen=True, kw_only=True):
    """Who a session is and which run and plan it acts in, as the trusted program says. The model has no say in it."""

    run: str
    """The run's id, or the name that the program chose for it."""
    caller: Caller
    block_unplanned: bool = True
    ttl: int = 3600
    exposed: bool = False
    plan: str | None = None
    """The id in a verified token that the session acts under. None means the run's current plan."""
    proven: tuple[str, int] | None = None
    """The id of the plan and the position of the step that a proof came with. The call must then fit that step."""
    tokenless: bool = False
    """The session is a host's, which holds no token. Once its plan expires it has none, and is not refused."""
    asks_at_declaration: bool = False
    """The host asks its user in its own prompt, so a first plan is one question too, if some call would be held."""
    has_sandbox: bool = False
    """The host runs the session's commands in its sandbox, unless one asks to leave it."""
    asked: str | None = None
    """The hold that the host asked its user about before it sent this very call, which is thus their Yes."""
    sources_first: bool = False
    """A call that is held only because a step that its `from` names has not run opens no hold."""
    token_problem: str | None = None
    """The refusal's message, if the session's token or proof does not verify."""
    inherited: frozenset[str] = frozenset()
    """Which of `groups` and `scopes` the program did not state. The run's owner's are used for those."""
    credential_is_valid: Callable[[], bool] = lambda: True
    """False once its API key is revoked or its access token has expired, which can happen while a call waits."""
    credential_has_expired: Callable[[], bool] = lambda: False
    """True once its access token has expired. Unlike `credential_is_valid`, it never asks the database."""
    authenticated: bool = False
    """A gateway established the caller from its credential. A missing tenant then means none, not "any"."""
    on_behalf: bool = False
    """Its key acts for many users. A missing user then means none too, so that a guest joins nobody's run."""
    group_limit: tuple[str, ...] = ()
    """If there are any, the only groups that it may inherit from the run's owner."""

    @property
    def has_named_run(self) -> bool:
        """Whether `run` may be a name that the program chose, and not the run's id."""
        return not (self.plan or self.tokenless or run_names.is_generated(self.run))


def new_run() -> str:
    """The id begins with its date, by which a deleted run is told from a new one."""
    return f"r_{int(time.time()) % 2**32:08x}{secrets.token_hex(10)}"


def scope_of(
    installation: Installation, caller: Caller, stated: "SessionState", inherited: frozenset[str] = frozenset()
) -> Scope:
    """The scope that an SDK session states. A bad token or proof is noted in it, so that the attempt is recorded."""
    scope = Scope(
        run=stated.run or "",
        caller=replace(caller, user=caller.user or stated.user),
        block_unplanned=stated.unplanned == "block",
        ttl=stated.ttl,
        exposed=stated.exposed,
        sources_first=stated.sources_first,
        inherited=inherited,
    )
    try:
        return _with_tokens(installation, scope, stated)
    except InvalidToken as error:
        return replace(scope, token_problem=str(error))


def _with_tokens(installation: Installation, scope: Scope, stated: "SessionState") -> Scope:
    keys = installation.keys.plans
    claims = None if stated.token is None else keys.verify(stated.token)
    proven = None if stated.intent is None else keys.verify_intent(stated.intent)[0]
    # With no run to follow, the proof's own token is the one to act under.
    acting = claims or (None if stated.run else proven)
    run = stated.run or (acting and acting.run)
    if not run:
        raise invalid_token("there is no intent token", "Get one from start_plan or get_intent_token.")
    if run.startswith(SHARED_RUN_PREFIX):
        raise invalid_token("the run is one that the gateway keeps for hosts", "Use another run.")
    if any(
        each and not (each.sub == scope.caller.agent and run_names.has_name(each.run, run)) for each in (claims, proven)
    ):
        raise invalid_token("the token is for another agent or run")
    step = (proven.jti, stated.intent["index"]) if proven and stated.intent else None
    return replace(scope, run=acting.run if acting else run, plan=acting.jti if acting else None, proven=step)


def enter(installation: Installation, tx: Transaction, scope: Scope, now: float) -> tuple[Run, Caller]:
    """Starts or joins the session's run. Raises InvalidToken if the session may not be in it.

    The caller that is returned has the owner's user, tenant, groups and scopes wherever the session stated none.
    """
    tx.metadata.require_confirmed()
    tx.require_log()
    if scope.token_problem:
        raise InvalidToken(Decision("block", "invalid_token", scope.token_problem))
    if not scope.credential_is_valid():
        raise invalid_token("the API key has been revoked, or the access token has expired", "Get a new one.")
    run = _found_or_started(installation, tx, scope, now)
    caller = scope.caller if scope.caller == run.owner else _joining(run, scope)
    tx.runs.lock(run.id)
    tx.runs.note_activity(run, now)
    if scope.exposed and not run.exposed:
        cause = "a host's own tools cannot be seen" if scope.tokenless else "the application said so"
        run = expose(installation, tx, run, cause)
        tx.sightings.add(run.id, [Mark.UNSEEN], now)
    return run, caller


def _found_or_started(installation: Installation, tx: Transaction, scope: Scope, now: float) -> Run:
    name, caller = scope.run, scope.caller
    returns = run_names.may_be_deleted(tx, name)
    if returns and scope.plan:  # or whoever has an old token would become the run's owner
        raise invalid_token("the token's run has finished, and is no longer kept", "Start a new session.")
    if scope.has_named_run or (returns and not scope.tokenless):  # a gateway knows whose its own runs are
        any_tenant = caller.tenant is None and not scope.authenticated
        if run := run_names.find_own(tx, name, caller, partial(_may_join, scope), any_tenant=any_tenant):
            return run
        name = run_names.id_for(name, caller) if scope.on_behalf else run_names.id_for_new_run(tx, name, caller)
    origin: Origin = "host" if scope.tokenless else "untrusted" if scope.exposed or returns else "program"
    run = tx.runs.get(name) or tx.runs.start(name, caller, origin, now)
    if returns:  # a run that was stopped, revoked or labelled is never deleted, so only exposure can have been lost
        tx.sightings.add(run.id, [Mark.FORGOTTEN], now)
        return expose(installation, tx, run, "it was idle for so long that its past is no longer kept")
    return run


def _may_join(scope: Scope, run: Run) -> bool:
    stated = scope.caller
    if scope.on_behalf and stated.user != run.owner.user:
        return False
    # A token names its own agent, and the decision checks that.
    agents = [stated.agent] if scope.plan else []
    return is_own(run, stated, agents) if scope.authenticated else run.is_open_to(stated, agents)


def _joining(run: Run, scope: Scope) -> Caller:
    owner, stated, limit = run.owner, scope.caller, scope.group_limit
    if not _may_join(scope, run):
        raise invalid_token("the run belongs to another agent, user or tenant", "Use a run of your own.")
    return Caller(
        stated.agent,
        stated.user or owner.user,
        stated.tenant or owner.tenant,
        tuple(each for each in owner.groups if not limit or each in limit)
        if "groups" in scope.inherited
        else stated.groups,
        owner.scopes if "scopes" in scope.inherited else stated.scopes,
    )


def is_own(run: Run, caller: Caller, agents: Collection[str] = ()) -> bool:
    """Whether an authenticated caller may be in the run. A caller with no tenant may be in no tenant's run."""
    return caller.tenant == run.owner.tenant and run.is_open_to(caller, agents)


def expose(installation: Installation, tx: Transaction, run: Run, cause: str) -> Run:
    """Notes for good that the run has been given untrusted content. Plans that it declares later are not vouched."""
    if not run.exposed:
        tx.runs.expose(run.id)
        installation.record(tx, "exposure", **identity(run.id, run.owner), detail=cause)
    return replace(run, exposed=True)


def identity(run: str | None, caller: Caller) -> JsonObject:
    """The fields of a record that say whose it is."""
    return {"run": run, "agent": caller.agent, "user": caller.user, "tenant": caller.tenant}
