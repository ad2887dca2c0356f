"""Routes the parent's requests to the handlers of `/v1`, with the identity that the parent states."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from functools import wraps
from typing import Any

from onplan.core.call import Caller, named_caller
from onplan.core.jsonvalue import JsonObject
from onplan.core.structs import replace
from onplan.mediator import program
from onplan.mediator.admission.request import Request
from onplan.mediator.admission.runs import Scope, scope_of
from onplan.protocol import api
from onplan.server.auth.access import Access, Principal
from onplan.server.auth.quotas import Quotas
from onplan.server.gateway import Gateway
from onplan.server.rejected import Rejected
from onplan.server.web import api_endpoint, openapi
from onplan.server.web.api import ROUTES, ApiContext, Handler
from onplan.server.web.app import answer_or_reject
from onplan.server.web.request import AsgiMessage, AsgiReceive, AsgiSend, HttpRequest


def stated_caller(client: Caller, user: str | None, identity: api.Identity | None) -> Caller:
    """A part that is not stated is the client's own."""
    stated = identity or api.Identity()
    return named_caller(
        stated.agent or client.agent,
        user or client.user,
        stated.tenant or client.tenant,
        client.groups if stated.groups is None else stated.groups,
        client.scopes if stated.scopes is None else stated.scopes,
    )


@dataclass(frozen=True)
class _ParentContext(ApiContext):
    """Its `caller` is the parent's client, which each session may restate."""

    @property
    def sees_server_logs(self) -> bool:
        return True

    def viewer(self) -> Caller:
        return self._stated(self.user, self.identity)

    def scope(self, body: api.SessionRequest) -> Scope:
        session = body.session
        caller, identity = self._stated(session.user, session.identity), session.identity or api.Identity()
        unstated = (key for key in ("groups", "scopes") if getattr(identity, key) is None and not getattr(caller, key))
        return scope_of(self.mediator.installation, caller, session, frozenset(unstated))

    async def request(self, body: api.CallRequest) -> Request:
        return replace(await super().request(body), via_api=False)  # this process is in its parent's folder

    def _stated(self, user: str | None, identity: api.Identity | None) -> Caller:
        caller = stated_caller(self.caller, user, identity)
        program.require_same_servers(self.mediator.installation.config, self.caller.owner, caller.owner)
        return caller


async def _revoke(context: ApiContext, body: api.RevocationRequest) -> list[str]:
    return await program.revoke(context.mediator.installation, body.token, context.caller)


async def _answer(context: ApiContext, body: api.AnswerRequest) -> JsonObject:
    given = replace(body, tenant=body.tenant or context.caller.tenant)
    return await program.answer(context.mediator.installation, given)


def _for_the_parent(handler: Handler) -> Handler:
    @wraps(handler)
    async def handle(context: ApiContext, body: object) -> Any:
        return await handler(_ParentContext(**vars(context)), body)

    return handle


_HANDLERS: Mapping[tuple[str, str], Handler] = {
    **{route: _for_the_parent(handler) for route, (_, handler) in ROUTES.items()},
    ("POST", "/v1/revocations"): _revoke,
    ("POST", "/v1/answers"): _answer,
}


class PrivateApp:
    """The ASGI application. It takes only its own key, and has no console, MCP endpoint or quota."""

    def __init__(self, gateway: Gateway, client: Caller) -> None:
        self.key = secrets.token_urlsafe(32)
        self._gateway = gateway
        self._access = Access(gateway.installation, gateway.providers)
        self._quotas = Quotas(gateway.installation)
        self._parent = Principal("", "", "admin", client, lambda: True)

    async def __call__(self, scope: AsgiMessage, receive: AsgiReceive, send: AsgiSend) -> None:
        await answer_or_reject(self._gateway, HttpRequest(scope, receive, send), self._route)

    async def _route(self, request: HttpRequest) -> None:
        if not secrets.compare_digest(request.headers.get("authorization", "").encode(), f"Bearer {self.key}".encode()):
            raise Rejected(401, "This process serves only the program that started it.", {"www-authenticate": "Bearer"})
        route = request.method, request.path
        if handler := _HANDLERS.get(route):
            await api_endpoint.handle(
                self._gateway, self._access, self._quotas, request, self._parent, handler, lambda _: None
            )
        elif route == ("GET", "/.well-known/jwks.json"):
            request.reply(200, self._gateway.installation.keys.plans.jwks())
        elif route == ("GET", "/v1/openapi.json"):
            request.reply(200, openapi.description())
        else:
            raise Rejected(404, "There is nothing here. /v1/openapi.json describes the API.")
