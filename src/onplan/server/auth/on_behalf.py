"""Keys that act on behalf of others: whom a request to `/v1` acts for, within the key's own tenant and groups."""

from collections.abc import Sequence
from contextlib import suppress

from onplan.core.call import Caller, checked_name
from onplan.core.errors import ConfigError, InvalidToken
from onplan.core.holds import Approver
from onplan.core.structs import replace
from onplan.core.text.wording import quoted
from onplan.mediator.admission import tickets
from onplan.mediator.state.installation import Installation
from onplan.protocol import api

_RUNS_REMEMBERED = 4096


class StatedCallers:
    """Finds the caller of each request that comes with such a key. Raises ConfigError for one beyond the key's limits.

    The agent and the scopes are always the key's, so what two keys state for one user makes two callers.
    """

    def __init__(self, installation: Installation) -> None:
        self._installation = installation
        self._owners: dict[str, Caller] = {}
        """By the id of their run. They are safe to remember, since a run never changes its owner."""

    async def caller_of(self, key: Caller, body: object, user: str | None, identity: api.Identity | None) -> Caller:
        """`user` and `identity` are those of a listing, which has no body."""
        if isinstance(body, api.SessionRequest):
            return await self._of_session(key, body.session)
        if isinstance(body, api.RevocationRequest):
            return _stated(key, body.user, body.identity)
        if ticket := tickets.opened(self._installation, getattr(body, "ticket", None)):
            # The handler still compares this caller with the one to whom the ticket is bound.
            return replace(key, user=ticket.record_fields["user"], tenant=key.tenant or ticket.record_fields["tenant"])
        return _stated(key, user, identity) if body is None else key

    async def _of_session(self, key: Caller, session: api.SessionState) -> Caller:
        """Under a token, what the session leaves out is as the run's owner has it. So `invoke` need state nothing."""
        user, identity = session.user, session.identity or api.Identity()
        owner = await self._owner_of_token(session)
        if owner and user in (None, owner.user) and (key.tenant or identity.tenant) in (None, owner.tenant):
            groups = owner.groups if identity.groups is None else identity.groups
            user, identity = owner.user, replace(identity, tenant=identity.tenant or owner.tenant, groups=groups)
        return _stated(key, user, identity)

    async def _owner_of_token(self, session: api.SessionState) -> Caller | None:
        """None for a token that does not verify, which the decision then refuses and records."""
        token = session.token or (None if session.run else (session.intent or {}).get("token"))
        with suppress(InvalidToken):
            if isinstance(token, str):
                return await self._owner_of(self._installation.keys.plans.verify(token).run)
        return None

    async def _owner_of(self, run_id: str) -> Caller | None:
        if run_id not in self._owners and (run := await self._installation.store.look(lambda tx: tx.runs.get(run_id))):
            if len(self._owners) >= _RUNS_REMEMBERED:
                self._owners.clear()
            self._owners[run_id] = run.owner
        return self._owners.get(run_id)


def approver_of(key: Caller, answer: api.AnswerRequest) -> Approver:
    """The person whose answer the key passes on. The key is no person, so it never approves in its own name."""
    if answer.by is None and answer.answer == "deny":
        return Approver.of(key)
    if answer.by is None:
        raise ConfigError(f"The key {quoted(key.agent)} answers on behalf of people. Name the person in `by=`.")
    return Approver(_person("by", answer.by), _within(key, answer.groups), through=key.agent)


def _stated(key: Caller, user: str | None, identity: api.Identity | None) -> Caller:
    """A user has only the groups that are stated. With no user and no groups, the key acts as itself."""
    tenant, groups = (identity.tenant, identity.groups) if identity else (None, None)
    if key.tenant and tenant not in (None, key.tenant):
        raise ConfigError(
            f"The program states tenant={quoted(tenant)}, but its API key acts only within {quoted(key.tenant)}, "
            "so nothing was run. Use that tenant's key, or one that has no tenant."
        )
    return replace(
        key,
        user=None if user is None else _person("user", user),
        tenant=key.tenant if tenant is None else checked_name("tenant", tenant),
        groups=key.groups if user is None and groups is None else _within(key, groups or ()),
    )


def _person(parameter: str, name: str) -> str:
    if not checked_name(parameter, name).strip():
        raise ConfigError(f"`{parameter}` is blank. Give the person's name.")
    return name


def _within(key: Caller, groups: Sequence[str]) -> tuple[str, ...]:
    for group in groups:
        checked_name("groups", group)
        if key.groups and group not in key.groups:
            raise ConfigError(
                f"The program states the group {quoted(group)}, but its API key acts only within "
                f"{quoted(list(key.groups))}, so nothing was done. Leave that group out, or use a key that has it."
            )
    return tuple(dict.fromkeys(groups))
