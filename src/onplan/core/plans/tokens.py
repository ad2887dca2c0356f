"""Intent tokens: the signed Merkle root of a plan, and proofs that a step belongs to it.

A token is a compact JWS with one algorithm. PyJWT verifies it too, but takes longer to load than a whole hook runs.
"""

import secrets
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from hashlib import sha256
from typing import NamedTuple

import msgspec
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from onplan.core import jsonvalue
from onplan.core.errors import invalid_token
from onplan.core.jsonvalue import JsonObject
from onplan.core.limits import MAX_CLOCK_SKEW_SECONDS, MAX_TOKEN_CHARS
from onplan.core.log.merkle import Tree, leaf_hash, proves_inclusion
from onplan.core.plans.plan import Plan
from onplan.core.structs import cached_property

# The type names the format's version, and keeps any other JWT from passing as an intent token.
TOKEN_TYPE = "onplan-intent-v1+jwt"


class Claims(msgspec.Struct, frozen=True, omit_defaults=True):
    """What a token says: the agent (`sub`), its run, the plan's id (`jti`), and the root and size of its tree."""

    iss: str
    sub: str
    jti: str
    iat: int
    exp: int
    run: str
    root: str
    size: int
    parent: str | None = None

    def has_expired(self, now: float) -> bool:
        return not self.iat - MAX_CLOCK_SKEW_SECONDS <= now < self.exp


class _Header(msgspec.Struct):
    alg: str
    kid: str
    typ: str = ""


class _Intent(msgspec.Struct):
    token: str
    step: str
    index: int
    proof: list[str]


@dataclass(frozen=True, eq=False)
class SignedPlan:
    """A plan whose steps are the ones that its token signs. Only `PlanKeys` and `PlanVerifier` make one."""

    jwt: str = field(repr=False)
    claims: Claims
    leaves: tuple[str, ...] = field(repr=False)
    tree: Tree = field(repr=False)
    plan: Plan = field(repr=False)

    @cached_property
    def id(self) -> str:
        return self.claims.jti

    @cached_property
    def chars(self) -> int:
        return sum(map(len, self.leaves))

    def intent(self, index: int) -> JsonObject:
        """The `onplan/intent` object for one step: the token, the step, and the proof that the token signs it."""
        if not 0 <= index < len(self.leaves):
            raise IndexError(f"The plan has {len(self.leaves)} steps, counted from 0; there is no step {index}.")
        proof = [node.hex() for node in self.tree.inclusion_proof(index)]
        return {"token": self.jwt, "step": self.leaves[index], "index": index, "proof": proof}


class UnsignedPlan(NamedTuple):
    """A plan as a Merkle tree, ready to be signed. Building the tree is nearly all the work of signing."""

    plan: Plan
    leaves: tuple[str, ...]
    tree: Tree

    @classmethod
    def of(cls, plan: Plan) -> "UnsignedPlan":
        salts = secrets.token_hex(16 * len(plan.steps))
        leaves = tuple(
            jsonvalue.dumps({**step.document, "salt": salts[32 * place : 32 * (place + 1)]})
            for place, step in enumerate(plan.steps)
        )
        return cls(plan, leaves, _tree(leaves))


class PlanVerifier:
    """Checks tokens and proofs with public keys, and raises InvalidToken. Expiry is checked by the decision."""

    def __init__(self, keys: Sequence[Ed25519PublicKey], issuer: str | None = None) -> None:
        self._issuer = issuer
        self._public = {_jwk(key)["kid"]: key for key in keys}
        self.verify = lru_cache(maxsize=4096)(self._verify)

    @classmethod
    def of(cls, jwks: JsonObject) -> "PlanVerifier":
        return PlanVerifier([Ed25519PublicKey.from_public_bytes(_decoded(key["x"])) for key in jwks["keys"]])

    def jwks(self) -> JsonObject:
        return {"keys": [_jwk(key) for key in self._public.values()]}

    def verify_plan(self, token: str, leaves: Sequence[str]) -> SignedPlan:
        claims = self.verify(token)
        tree = _tree(leaves)
        if (tree.root.hex(), tree.size) != (claims.root, claims.size):
            raise invalid_token("the plan's steps are not the ones its token signs")
        documents = [{k: v for k, v in jsonvalue.loads(leaf).items() if k != "salt"} for leaf in leaves]
        return SignedPlan(token, claims, tuple(leaves), tree, Plan(documents))

    def verify_intent(self, value: object) -> tuple[Claims, JsonObject]:
        """Check an `onplan/intent` object, and return its token's claims with the step that it proves."""
        try:
            intent = msgspec.convert(value, _Intent)
            proof = [bytes.fromhex(node) for node in intent.proof]
            leaf = leaf_hash(intent.step.encode())
        except ValueError:
            raise invalid_token(
                "the intent needs `token`, `step`, `index` and a `proof` of hex hashes", "Send all four."
            ) from None
        claims = self.verify(intent.token)
        one_spelling = [node.hex() for node in proof] == intent.proof
        if not (one_spelling and proves_inclusion(leaf, intent.index, claims.size, proof, bytes.fromhex(claims.root))):
            raise invalid_token("the proof does not show that the step is in the signed plan")
        return claims, jsonvalue.loads(intent.step)

    def _verify(self, token: str) -> Claims:
        if len(token) > MAX_TOKEN_CHARS:
            raise invalid_token(f"the intent token is longer than {MAX_TOKEN_CHARS} characters")
        try:
            head, payload, signature = token.split(".")
            header = msgspec.json.decode(_decoded(head), type=_Header)
            self._public[header.kid].verify(_decoded(signature), f"{head}.{payload}".encode())
            claims = msgspec.json.decode(_decoded(payload), type=Claims)
        except (InvalidSignature, KeyError, ValueError, RecursionError):
            raise invalid_token("the intent token is malformed, or this installation did not sign it") from None
        # Base64 can spell one signature in several ways; only the issued spelling is the token.
        as_issued = _encoded(_decoded(signature)) == signature
        if not as_issued or (header.alg, header.typ) != ("EdDSA", TOKEN_TYPE) or self._issuer not in (None, claims.iss):
            raise invalid_token("the token is not an intent token of this installation")
        return claims


class PlanKeys(PlanVerifier):
    """Signs plans with the last of its keys, and verifies with all of them."""

    def __init__(self, issuer: str, keys: Sequence[Ed25519PrivateKey]) -> None:
        super().__init__([key.public_key() for key in keys], issuer)
        self.issuer = issuer
        self._signing_key = keys[-1]
        self._kid = _jwk(keys[-1].public_key())["kid"]

    def sign(
        self, plan: "Plan | UnsignedPlan", *, agent: str, run: str, issued: int, expires: int, parent: str | None = None
    ) -> SignedPlan:
        plan, leaves, tree = plan if isinstance(plan, UnsignedPlan) else UnsignedPlan.of(plan)
        plan_id = f"t_{secrets.token_hex(12)}"
        claims = Claims(self.issuer, agent, plan_id, issued, expires, run, tree.root.hex(), tree.size, parent)
        return SignedPlan(self._jws(_Header("EdDSA", self._kid, TOKEN_TYPE), claims), claims, leaves, tree, plan)

    def signed(self, typ: str, claims: JsonObject) -> str:
        """A token of another type, which never passes as an intent token. Its header begins with `typ`."""
        return self._jws({"typ": typ, "alg": "EdDSA", "kid": self._kid}, claims)

    def _jws(self, header: object, claims: object) -> str:
        signed = ".".join(_encoded(jsonvalue.encoded(part)) for part in (header, claims))
        return f"{signed}.{_encoded(self._signing_key.sign(signed.encode()))}"


def unverified_claims(token: str) -> Claims:
    """A token's claims with no check, only to learn which run to join. The token is verified at every call."""
    try:
        return msgspec.json.decode(_decoded(token[:MAX_TOKEN_CHARS].split(".")[1]), type=Claims)
    except (IndexError, ValueError, RecursionError):
        raise invalid_token("the intent token is malformed") from None


def _tree(leaves: Sequence[str]) -> Tree:
    return Tree(leaf_hash(leaf.encode()) for leaf in leaves)


def _jwk(key: Ed25519PublicKey) -> dict[str, str]:
    # RFC 7638: the key's id is the hash of its required members, in this order.
    members = {"crv": "Ed25519", "kty": "OKP", "x": _encoded(key.public_bytes_raw())}
    thumbprint = _encoded(sha256(jsonvalue.dumps(members).encode()).digest())
    return {**members, "kid": thumbprint, "alg": "EdDSA", "use": "sig"}


def _encoded(data: bytes) -> str:
    return urlsafe_b64encode(data).decode().rstrip("=")


def _decoded(text: str) -> bytes:
    return urlsafe_b64decode(text + "==")
