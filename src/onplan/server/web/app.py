"""Checks each HTTP request, routes it, and turns errors into replies."""

from collections.abc import Awaitable, Callable
from typing import Protocol

import msgspec

from onplan.core.errors import StoreError
from onplan.mediator.state.installation import logger
from onplan.protocol import api, messages
from onplan.server.auth import oauth_metadata
from onplan.server.auth.access import Access
from onplan.server.auth.quotas import Quotas
from onplan.server.auth.site import require_own_site
from onplan.server.client import rpc
from onplan.server.gateway import Gateway
from onplan.server.rejected import Rejected
from onplan.server.web import api_endpoint, openapi, probes
from onplan.server.web.api import ROUTES
from onplan.server.web.mcp_endpoint import McpEndpoint
from onplan.server.web.metrics_endpoint import MetricsEndpoint
from onplan.server.web.request import AsgiMessage, AsgiReceive, AsgiSend, Disconnected, HttpRequest
from onplan.telemetry import context, metrics

_MCP_PATHS = ("/mcp", "/mcp/")
_NO_USER_IN_MCP = (
    "This key acts on behalf of others, and an MCP request cannot say for whom. Use it with an SDK or /v1, "
    "or give this client a key or access token of its own."
)
_RPC_CODE_OF = {401: rpc.REFUSED, 403: rpc.REFUSED, 429: rpc.TOO_MANY, 503: rpc.UNAVAILABLE}


class Pages(Protocol):
    """What `App` needs of the console, which imports this package."""

    async def answer(self, request: HttpRequest) -> bool:
        """Returns False if the request is not for the console."""

    async def close(self) -> None: ...


class App:
    """The ASGI application. With `pages_only`, it serves the console and nothing else.

    A request passes the check of Host and Origin, authentication and its caller's quota, in that order, before its
    body is read. Only the rate of a key that acts on behalf of others waits for the body, which names the caller.
    An unexpected error becomes a 500 that says nothing of the cause.
    """

    def __init__(self, gateway: Gateway, pages: Pages, *, pages_only: bool) -> None:
        self._gateway = gateway
        self._installation = gateway.installation
        self._pages = pages
        self._pages_only = pages_only
        self._access = Access(gateway.installation, gateway.providers)
        self._quotas = Quotas(gateway.installation)
        self._mcp = McpEndpoint(gateway, self._access)
        self._probes = probes.Probes(gateway.installation)
        self._open_requests = 0
        self._metrics = None if pages_only else MetricsEndpoint(gateway, lambda: self._open_requests)

    async def __call__(self, scope: AsgiMessage, receive: AsgiReceive, send: AsgiSend) -> None:
        await answer_or_reject(self._gateway, HttpRequest(scope, receive, send), self._answer)

    async def close(self) -> None:
        await self._quotas.close()

    async def _answer(self, request: HttpRequest) -> None:
        if "," in request.headers.get("host", ""):  # RFC 9112, 3.2
            raise Rejected(400, "The request has more than one Host. Send one.")
        # Probes and scrapes are sent to an IP address, so they are answered before the check of Host.
        if request.path in probes.PATHS and request.method in ("GET", "HEAD") and not self._pages_only:
            await self._probes.answer(request)
            return
        self._gateway.reload_if_changed(request.arrived)
        if request.path == "/metrics" and request.method == "GET" and self._metrics:
            await self._scrape(request, self._metrics)
            return
        require_own_site(request.headers, self._installation.config.settings, public=self._gateway.deployment.is_public)
        if "traceparent" in request.headers:
            context.from_headers.set(context.carrier_in(request.headers))
        self._open_requests += 1
        try:
            await self._route(request)
        finally:
            self._open_requests -= 1

    async def _scrape(self, request: HttpRequest, endpoint: MetricsEndpoint) -> None:
        if endpoint.needs_key(request):
            if (await self._access.principal(request.headers, "admin")).caller.tenant is not None:
                raise Rejected(403, "The metrics are about every tenant. Use an admin key that has no tenant.")
        elif not self._gateway.deployment.is_public:
            require_own_site(request.headers, self._installation.config.settings, public=False)
        await endpoint.answer(request)

    async def _route(self, request: HttpRequest) -> None:
        installation, method, path, headers = self._installation, request.method, request.path, request.headers
        if self._pages_only:
            if not await self._pages.answer(request):
                raise Rejected(404, "There is nothing here. The console is at /, and `onplan serve` offers MCP.")
        elif path in _MCP_PATHS:
            principal = await self._access.principal(headers, "agent", may_be_anonymous=True, may_be_a_call=True)
            if principal.on_behalf:
                raise Rejected(403, _NO_USER_IN_MCP)
            async with self._quotas.open_request(principal.account, counts_rate=not request.is_relayed) as reserve:
                await self._mcp.handle(request, principal, reserve)
        elif route := ROUTES.get((method, path)):
            role, handler = route
            is_outcome, is_call = path == api_endpoint.OUTCOMES_PATH, path in api_endpoint.CALL_PATHS
            principal = await self._access.principal(headers, role, reports_outcome=is_outcome, may_be_a_call=is_call)
            quotas, counts_rate = self._quotas, principal.on_behalf is None and not request.is_relayed
            async with quotas.open_request(
                principal.account, counts_rate=counts_rate, only_reads=method == "GET"
            ) as reserve:
                await api_endpoint.handle(self._gateway, self._access, quotas, request, principal, handler, reserve)
        elif (method, path) == ("GET", "/v1/openapi.json"):
            request.reply(200, openapi.description())
        elif (method, path) == ("GET", "/.well-known/jwks.json"):
            request.reply(200, installation.keys.plans.jwks())
        elif method == "GET" and f"{path}/".startswith(f"{oauth_metadata.METADATA_PATH}/"):
            request.reply(200, oauth_metadata.metadata(installation, headers.get("host", "")))
        elif not await self._pages.answer(request):
            if path.startswith("/v1/"):
                await self._access.principal(headers, "agent")
            raise Rejected(404, "There is nothing here. MCP is at /mcp, and /v1/openapi.json describes the API.")


async def answer_or_reject(
    gateway: Gateway, request: HttpRequest, answer: Callable[[HttpRequest], Awaitable[None]]
) -> None:
    """Runs `answer`, turns what it raises into a reply, and sends the reply."""
    try:
        await answer(request)
    except Disconnected:
        pass
    except Rejected as rejected:
        _reject(request, rejected)
    except StoreError as error:
        metrics.database_failed(error)
        _reject(request, Rejected(503, gateway.text_for_caller(error)))
    except Exception as error:  # noqa: BLE001 - one request's failure must not end the server
        logger.error("onplan: a request failed: %s", gateway.installation.config.masker.mask(repr(error)[:500]))
        _reject(request, Rejected(500, "onplan failed on this request. Its log has the cause."))
    finally:
        await request.finish()


def _reject(request: HttpRequest, rejected: Rejected) -> None:
    metrics.rejected(rejected.status)
    if request.streaming or request.is_answered:  # the stream breaks off, which tells the client that it is not whole
        logger.error("onplan: %s", rejected)
        return
    if request.path in _MCP_PATHS:
        reply = rpc.RpcError(_RPC_CODE_OF.get(rejected.status, messages.INVALID_REQUEST), str(rejected)).reply()
    else:
        kind = "UpstreamError" if rejected.status in (429, 503) else "ConfigError"
        failure = api.Failure(
            type=kind, message=str(rejected), kind="overloaded" if rejected.status == 429 else "unavailable"
        )
        reply = msgspec.to_builtins(api.FailureReply(failure))
    request.reply(rejected.status, reply, rejected.headers)
