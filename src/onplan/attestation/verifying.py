"""`verify_call`: whether an attestation is onplan's, is current, and is for exactly this call."""

import time

import msgspec

from onplan.attestation.keys import keys_from
from onplan.core.attestations.claims import Claims, PublicKeys, key_id, refused, signed_claims
from onplan.core.attestations.digest import digest_of
from onplan.core.decision import Cause
from onplan.core.errors import ConfigError, TokenExpired
from onplan.core.jsonvalue import JsonObject
from onplan.core.limits import ATTESTATION_SKEW_SECONDS

_CHECK_THE_CLOCKS = "Call again. If this repeats, compare the clocks of onplan and the server."


def verify_call(
    attestation: object,
    tool: str,
    arguments: object,
    *,
    keys: JsonObject | str,
    audience: str,
    method: str = "tools/call",
) -> JsonObject:
    """Returns the attestation's claims, or raises InvalidToken. The caller must refuse a `jti` that it has seen before.

    `arguments` are the ones that came, before any default is filled in. `keys` is a JWKS or its URL, whose fetch
    blocks. `audience` is the server's name in onplan's config.
    """
    require_audience(audience)
    trusted = keys_from(keys).current(key_id(attestation))
    claims = checked(attestation, method, tool, arguments, trusted, audience)
    if claims.follows:
        raise refused("the attestation is for a later round of a call", "Use `RequireAttestation`, which knows rounds.")
    return dict(msgspec.to_builtins(claims))


def require_audience(audience: object) -> None:
    if not (isinstance(audience, str) and audience):
        raise ConfigError("`audience` takes this server's name under `mcp_servers` in onplan's config.")


def checked(
    attestation: object, method: str, tool: object, arguments: object, keys: PublicKeys, audience: str
) -> Claims:
    """Checks (1) the signature, (2) the server, (3) the time, (4) the tool and (5) the arguments."""
    claims = signed_claims(attestation, keys)
    if claims.aud != audience:
        raise refused("the attestation is for another server", "Its `audience` must be its name in onplan's config.")
    require_current(claims)
    if (claims.method, claims.tool) != (method, tool):
        raise refused("the attestation is for another tool")
    try:
        is_same = digest_of(arguments) == claims.digest
    except ValueError:
        is_same = False
    if not is_same:
        raise refused("the arguments are not the ones that onplan allowed")
    return claims


def require_current(claims: Claims) -> None:
    now = time.time()
    if now >= claims.exp:
        raise TokenExpired(
            Cause("token_expired", "the attestation has expired", advice=_CHECK_THE_CLOCKS).decision("block")
        )
    if claims.iat > now + ATTESTATION_SKEW_SECONDS:
        raise refused("the attestation is dated in the future", _CHECK_THE_CLOCKS)
