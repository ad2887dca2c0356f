"""Turns a request's API key or access token into a `Principal`, and checks its role."""

from collections.abc import Callable, Mapping
from functools import lru_cache

import msgspec

from onplan.admin.credentials import ANONYMOUS
from onplan.config.oidc import USER_CLAIM_FIX, Oidc, rule_comparing_names
from onplan.core.call import Caller
from onplan.core.rules.policy import Policy
from onplan.core.structs import replace
from onplan.mediator.state.installation import Installation
from onplan.protocol.api import Identity
from onplan.server.auth import oauth_metadata
from onplan.server.auth.known_keys import KeyCheck, KnownKeys
from onplan.server.auth.oidc.claims import why_no_agent, why_no_approver
from onplan.server.auth.oidc.fetching import IssuerAway
from onplan.server.auth.oidc.issuer import BadToken
from onplan.server.auth.oidc.provider import Provider, Providers
from onplan.server.auth.on_behalf import StatedCallers
from onplan.server.rejected import Rejected
from onplan.store.tables.api_keys import Role, hash_of

# A call can outlast the token that it was admitted with, and its outcome must still be recorded. Reporting an outcome
# gives no authority and needs the admission's ticket, which lasts this long.
_OUTCOME_GRACE_SECONDS = 86400
_RENAMED = (
    "This token's `sub` is not the one that its user has at the console, so the rules with `self_approval: false` or a "
    f"`quorum` would take one person for two. Tell the operator: {USER_CLAIM_FIX}"
)


class Principal(msgspec.Struct, frozen=True):
    """The caller that an API key or access token proves, with its role."""

    id: str
    """Owns sessions. It is the key's hash, so a new key with an old name is someone else, or else `Bearer.id`."""
    account: str
    """Whose quota it spends. All tokens of one agent and user share one, whatever their scopes."""
    role: Role
    caller: Caller
    credential_is_valid: Callable[[], bool]
    aliases: tuple[str, ...] = ()
    """The other names that an access token gives its user."""
    is_remembered: bool = False
    """The key has not been looked up for this request."""
    on_behalf: Caller | None = None
    """For a key that acts on behalf of others: its own identity, which bounds whom `caller` can be."""


class Access:
    """Authenticates requests. Nothing that it remembers lets a revoked key or an expired token act."""

    def __init__(self, installation: Installation, providers: Providers) -> None:
        self._installation = installation
        self._providers = providers
        self._keys = KnownKeys(installation.store)
        self._stated = StatedCallers(installation)

    async def principal(
        self,
        headers: Mapping[str, str],
        role: Role,
        *,
        may_be_anonymous: bool = False,
        reports_outcome: bool = False,
        may_be_a_call: bool = False,
    ) -> Principal:
        """Raises Rejected unless the `Authorization` header proves `role`. An admin's key has every role.

        A call's own transaction checks its key, so with `may_be_a_call` a remembered key will do. If the request turns
        out to be anything else, `confirm` must come before it is answered.
        """
        installation, header, host = self._installation, headers.get("authorization"), headers.get("host", "")
        if header is None and may_be_anonymous and installation.config.settings.auth.anonymous:
            return Principal("", "", "agent", ANONYMOUS, lambda: installation.config.settings.auth.anonymous)
        scheme, _, secret = (header or "").partition(" ")
        is_bearer, secret = scheme.lower() == "bearer", secret.strip()
        provider = self._provider()
        if provider and is_bearer and secret and not secret.startswith("onplan_"):
            return await self._by_token(host, provider, secret, role, _OUTCOME_GRACE_SECONDS * reports_outcome)
        key_hash = hash_of(secret)
        remembered = self._keys.remembered(key_hash) if is_bearer and may_be_a_call else None
        key = remembered or (await self._keys.find(key_hash) if is_bearer else None)
        if key is None:
            raise self._no_key(host, is_bearer=is_bearer)
        if key.role not in (role, "admin"):
            raise Rejected(403, f"This needs a key with the role {role}, and that key's role is {key.role}.")
        check, on_behalf = KeyCheck(self._keys, key_hash), key.caller if key.on_behalf else None
        return Principal(key_hash, key_hash, key.role, key.caller, check, (), bool(remembered), on_behalf)

    async def acting_for(
        self, principal: Principal, body: object, user: str | None, identity: Identity | None
    ) -> Principal:
        """For a key that acts on behalf of others: the caller that its request states, with a quota of their own."""
        caller = await self._stated.caller_of(principal.caller, body, user, identity)
        is_itself = caller.key == principal.caller.key
        return replace(principal, caller=caller, account=principal.id if is_itself else f"{principal.id} {caller.key}")

    async def confirm(self, principal: Principal, headers: Mapping[str, str]) -> None:
        """Raises Rejected if the principal's key was only remembered, and is revoked."""
        if principal.is_remembered and await self._keys.find(principal.id) is None:
            raise self._no_key(headers.get("host", ""), is_bearer=True)

    def _provider(self) -> Provider | None:
        return self._providers.current() if oauth_metadata.access_settings(self._installation) else None

    def _no_key(self, host: str, *, is_bearer: bool) -> Rejected:
        problem = "The API key is missing, unknown or revoked. Send `Authorization: Bearer KEY`"
        other = f", or an access token from {provider.issuer.url}" if (provider := self._provider()) else ""
        challenge = oauth_metadata.challenge(self._installation, host, "invalid_token" if is_bearer else None)
        return Rejected(401, f"{problem}, with a key from `onplan keys create`{other}.", challenge)

    async def _by_token(self, host: str, provider: Provider, token: str, role: Role, grace: float) -> Principal:
        """A token is an agent's or an approver's, never both, so an agent cannot approve with its user's groups."""
        settings = provider.settings
        try:
            bearer = await provider.bearer_of(token, grace)
        except BadToken as error:
            challenge = oauth_metadata.challenge(self._installation, host, "invalid_token")
            raise Rejected(401, f"The access token {error}. Get another from {settings.issuer}.", challenge) from None
        except IssuerAway:
            raise Rejected(503, oauth_metadata.ISSUER_AWAY, {"retry-after": "5"}) from None
        caller = bearer.caller
        needed = settings.scopes if role == "agent" else (settings.approve_scope,)
        if role == "admin":
            raise Rejected(403, "No access token is an admin's here. Use a key with the role admin.")
        if not set(needed) <= bearer.scopes:
            challenge = oauth_metadata.challenge(self._installation, host, "insufficient_scope", needed)
            raise Rejected(403, f"The access token has too few scopes. Get one with: {' '.join(needed)}.", challenge)
        if role == "agent" and settings.approve_scope in bearer.scopes:
            raise Rejected(403, f"A token that can approve calls no tools. Get one without {settings.approve_scope}.")
        if why := (why_no_agent if role == "agent" else why_no_approver)(caller, settings):
            raise Rejected(403, why)
        if bearer.is_renamed_at_sign_in and _compares_names(settings, self._installation.config.policy):
            raise Rejected(403, _RENAMED)
        return Principal(bearer.id, caller.key, role, caller, bearer.lease, bearer.aliases)


@lru_cache(maxsize=1)
def _compares_names(settings: Oidc, policy: Policy) -> bool:
    return rule_comparing_names(settings, policy.in_force) is not None
