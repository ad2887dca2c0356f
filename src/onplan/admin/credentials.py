"""Creates and revokes API keys, and rotates the signing keys."""

import secrets

from onplan.core.call import Caller
from onplan.core.errors import OnplanError
from onplan.core.text.wording import did_you_mean, quoted
from onplan.mediator.state.installation import Installation
from onplan.store import Transaction
from onplan.store.tables.api_keys import ApiKey, Role

ANONYMOUS = Caller("anonymous")
TOKEN_AGENT_PREFIX = "oidc:"
"""Starts the name of every agent that comes with an access token, and of none that has a key."""


def create(
    installation: Installation,
    tx: Transaction,
    caller: Caller,
    role: Role,
    by: str,
    now: float,
    *,
    on_behalf: bool = False,
) -> str:
    """Returns the key itself, which is stored nowhere."""
    if caller.agent in tx.api_keys.live():
        raise OnplanError(f"A key is named {quoted(caller.agent)} already. Revoke it first, or choose another name.")
    if caller.agent == ANONYMOUS.agent:
        raise OnplanError(f"{quoted(caller.agent)} is the name of whoever has no key. Choose another.")
    if caller.agent.startswith(TOKEN_AGENT_PREFIX):
        raise OnplanError(f"Names that start with {quoted(TOKEN_AGENT_PREFIX)} are for access tokens. Choose another.")
    if on_behalf and caller.user is not None:
        raise OnplanError("A key with --on-behalf states the user of each request. Leave out --user or --on-behalf.")
    secret = f"onplan_{secrets.token_hex(32)}"
    tx.api_keys.add(secret, ApiKey(role, caller, now, on_behalf))
    who = {"agent": caller.agent, "user": caller.user, "tenant": caller.tenant, "groups": list(caller.groups)}
    installation.record(tx, "key", event="created", **who, role=role, on_behalf=on_behalf, by=by)
    return secret


def revoke(installation: Installation, tx: Transaction, name: str, by: str) -> None:
    if name not in (live := tx.api_keys.live()):
        raise OnplanError(f"No key is named {quoted(name)}. {did_you_mean(name, live)}")
    tx.api_keys.revoke(name)
    installation.record(tx, "key", event="revoked", agent=name, by=by)


def rotate(installation: Installation, tx: Transaction, by: str) -> None:
    tx.require_log()  # it also has the transaction begin, so that no other process rotates meanwhile
    installation.keys.rotate()
    installation.record(tx, "key", event="rotated", by=by)
