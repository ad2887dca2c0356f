"""Signs attestations for the calls to a server that has `attest: true`."""

import secrets
import time
from functools import partial

import msgspec

from onplan.core.attestations.claims import Claims, public_keys, signed_claims
from onplan.core.attestations.digest import digest_of
from onplan.core.attestations.names import TYPE
from onplan.core.decision import Cause
from onplan.core.errors import refusal
from onplan.core.jsonvalue import JsonObject, is_small
from onplan.core.limits import ATTESTATION_SECONDS, ATTESTED_ROUND_SECONDS
from onplan.core.structs import replace
from onplan.mediator.admission.admitted import Grounds
from onplan.mediator.admission.tickets import BadTicket, Ticket
from onplan.mediator.state.installation import Installation
from onplan.mediator.state.worker_threads import on_a_thread


async def attest(
    installation: Installation, grounds: Grounds, fields: JsonObject, method: str, name: str, arguments: object
) -> str:
    """A new attestation for one send. `fields` are the call's `record_fields`, and `name` is the server's own."""
    digest = digest_of(arguments) if is_small(arguments) else await on_a_thread(partial(digest_of, arguments))
    claims = Claims(
        iss=installation.keys.plans.issuer,
        aud=fields["server"],
        jti="",
        iat=0,
        exp=0,
        method=method,
        tool=name,
        digest=digest,
        sub=fields["agent"],
        user=fields["user"],
        tenant=fields["tenant"],
        call=fields["request_id"],
        reason=grounds.reason,
        root=grounds.root,
        approvers=grounds.approvers,
    )
    return _issued(installation, claims)


async def attest_next_round(installation: Installation, ticket: Ticket | None, previous: str) -> str:
    """For a program that sends a call by itself, and says that the server wants input.

    Only the server knows whether that is so. `follows` has it refuse the attestation unless it is.
    """
    claims = signed_claims(previous, public_keys(installation.keys.plans.jwks()))
    is_recent = time.time() < claims.iat + ATTESTED_ROUND_SECONDS
    if not (ticket and ticket.grounds and ticket.record_fields["request_id"] == claims.call and is_recent):
        raise BadTicket("ticket")
    if await installation.store.look(partial(ticket.is_revoked, installation)):
        raise refusal(Cause("token_revoked", "the call's plan or run has been revoked").decision("block"))
    return _issued(installation, replace(claims, follows=claims.jti))


def _issued(installation: Installation, claims: Claims) -> str:
    now = time.time()
    claims = replace(claims, jti=f"a_{secrets.token_hex(16)}", iat=now, exp=int(now) + ATTESTATION_SECONDS)
    return installation.keys.plans.signed(TYPE, msgspec.to_builtins(claims))
