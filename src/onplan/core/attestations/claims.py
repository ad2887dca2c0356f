"""What an attestation says, and how its signature is checked."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Mapping

import msgspec
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from onplan.core.attestations.names import META_KEY, TYPE
from onplan.core.errors import InvalidToken, invalid_token
from onplan.core.jsonvalue import JsonObject
from onplan.core.limits import MAX_ATTESTATION_CHARS

PublicKeys = Mapping[str, Ed25519PublicKey]

ADVICE = "Call this server through onplan, with `attest: true` in its entry and no observe mode."
_MALFORMED = "the attestation is malformed"


class Claims(msgspec.Struct, frozen=True, kw_only=True):
    """docs/servers/attestations.md explains each claim."""

    iss: str
    aud: str
    jti: str
    iat: float
    exp: int
    method: str
    tool: str
    digest: str
    sub: str
    user: str | None
    tenant: str | None
    call: str
    reason: str
    root: str | None
    approvers: list[str]
    follows: str | None = None


class _Header(msgspec.Struct, forbid_unknown_fields=True):
    typ: str
    alg: str
    kid: str


def refused(why: str, advice: str = ADVICE) -> InvalidToken:
    return invalid_token(why, advice)


def key_id(attestation: object) -> str:
    """The id of the key that is said to have signed it. Raises InvalidToken unless it has an attestation's header."""
    if attestation is None:
        raise refused(f"the call has no `{META_KEY}` in its `_meta`")
    if not isinstance(attestation, str) or len(attestation) > MAX_ATTESTATION_CHARS:
        raise refused(_MALFORMED)
    try:
        header = msgspec.json.decode(decoded(attestation.partition(".")[0]), type=_Header)
    except ValueError:
        raise refused(_MALFORMED) from None
    if (header.alg, header.typ) != ("EdDSA", TYPE):
        raise refused("the token is not an attestation")
    return header.kid


def signed_claims(attestation: object, keys: PublicKeys) -> Claims:
    """The claims, if one of the keys has signed them. Nothing that they say is checked."""
    if (key := keys.get(key_id(attestation))) is None:
        raise refused("the attestation is signed with an unknown key", "Give the server onplan's current keys.")
    try:
        head, payload, signature = str(attestation).split(".")
        key.verify(decoded(signature), f"{head}.{payload}".encode())
        return msgspec.json.decode(decoded(payload), type=Claims)
    except InvalidSignature:
        raise refused("the attestation's signature is wrong") from None
    except (ValueError, RecursionError):
        raise refused(_MALFORMED) from None


def public_keys(jwks: JsonObject) -> PublicKeys:
    """The Ed25519 keys of a JWKS, by their ids. Raises ValueError if it has none."""
    try:
        usable = (key for key in jwks["keys"] if (key.get("kty"), key.get("crv")) == ("OKP", "Ed25519"))
        keys = {key["kid"]: Ed25519PublicKey.from_public_bytes(decoded(key["x"])) for key in usable}
    except (AttributeError, KeyError, TypeError, ValueError):
        keys = {}
    if not keys:
        raise ValueError("it is not a JWKS with an Ed25519 key")
    return keys


def decoded(text: str) -> bytes:
    """Base64 can spell the same bytes in several ways. Only the issued spelling is taken."""
    data = urlsafe_b64decode(text + "==")
    if urlsafe_b64encode(data).decode().rstrip("=") != text:
        raise ValueError("it is not Base64url")
    return data
