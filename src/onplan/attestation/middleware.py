"""`RequireAttestation`, the middleware for a server on the official MCP SDK."""

import time
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import msgspec

from onplan.attestation.keys import keys_from
from onplan.attestation.seen import MemoryStore, SeenStore
from onplan.attestation.verifying import checked, require_audience, require_current
from onplan.core.attestations.claims import Claims, key_id, refused
from onplan.core.attestations.names import META_KEY
from onplan.core.errors import InvalidToken
from onplan.core.jsonvalue import JsonObject, is_small
from onplan.core.limits import ATTESTATION_SKEW_SECONDS, ATTESTED_ROUND_SECONDS

if TYPE_CHECKING:
    from mcp.server.context import CallNext, HandlerResult, ServerRequestContext

CLAIMS_KEY = "onplan/claims"
_REFUSED = 403
# The error by which a legacy server asks for a visit to a URL, and then for the same call again.
_URL_ELICITATION_REQUIRED = -32042
_NAMED_BY = {"tools/call": "name", "prompts/get": "name", "resources/read": "uri"}


class RequireAttestation:
    """Refuses each call, prompt, resource read and task request that lacks a good, unused attestation.

    Make one when the process starts. A handler finds the claims in `_meta["onplan/claims"]`, and never the attestation.
    A server's replicas must share a `store`.
    """

    def __init__(self, *, keys: JsonObject | str, audience: str, store: SeenStore | None = None) -> None:
        require_audience(audience)
        self._keys, self._audience = keys_from(keys), audience
        self._store = MemoryStore() if store is None else store
        self._remembers_since = time.time() if store is None else 0

    async def __call__(self, ctx: "ServerRequestContext[Any, Any]", call_next: "CallNext") -> "HandlerResult":
        from mcp import MCPError  # `verify_call` has no need of the SDK

        params = ctx.params or {}
        meta = params["_meta"] if isinstance(params.get("_meta"), Mapping) else {}
        named_by = "taskId" if ctx.method.startswith("tasks/") else _NAMED_BY.get(ctx.method)
        if named_by is None:
            return await call_next(ctx.with_meta({CLAIMS_KEY: None}) if CLAIMS_KEY in meta else ctx)
        try:
            claims = await self._accept(meta.get(META_KEY), ctx.method, params.get(named_by), params.get("arguments"))
        except InvalidToken as error:
            raise MCPError(_REFUSED, str(error)) from None
        leave_open = partial(self._store.add, f"open:{claims.jti}", claims.exp + ATTESTED_ROUND_SECONDS)
        try:
            result = await call_next(ctx.with_meta({META_KEY: None, CLAIMS_KEY: msgspec.to_builtins(claims)}))
        except MCPError as error:
            if error.code == _URL_ELICITATION_REQUIRED:
                await leave_open()
            raise
        kind = result.get("resultType") if isinstance(result, Mapping) else getattr(result, "result_type", None)
        if kind == "input_required":
            await leave_open()
        return result

    async def _accept(self, attestation: object, method: str, name: object, arguments: object) -> Claims:
        from anyio import sleep, to_thread

        kid = key_id(attestation)
        fetch = partial(self._keys.current, kid)
        keys = await to_thread.run_sync(fetch) if self._keys.must_fetch(kid) else fetch()
        check = partial(checked, attestation, method, name, arguments, keys, self._audience)
        claims = check() if is_small(arguments) else await to_thread.run_sync(check)
        # No call runs before its `iat`. So all that ran before a restart is older than the new process, and is refused.
        if claims.iat <= self._remembers_since:
            raise refused("the attestation is older than the server's process", "Call again.")
        while (early := claims.iat - time.time()) > 0:
            await sleep(early)
        if not await self._store.add(f"used:{claims.jti}", claims.exp + ATTESTATION_SKEW_SECONDS):
            raise refused("the attestation has been used before", "Each call through onplan gets a new one.")
        require_current(claims)  # if it has expired meanwhile, the store may have forgotten its first use
        if claims.follows and not await self._store.remove(f"open:{claims.follows}"):
            raise refused("the attestation continues a call that waits for no input", "Start the call afresh.")
        return claims
