"""Answers one MCP request, of a legacy or a modern client. The tables at the end give each method's handler."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from onplan.core.errors import ConfigError, OnplanError, Refused, UpstreamError
from onplan.core.jsonvalue import JsonObject
from onplan.core.limits import MAX_SUBSCRIPTIONS
from onplan.core.text.wording import quoted
from onplan.mediator import subscribing
from onplan.mediator.admission.request import Request
from onplan.mediator.admission.tickets import BadTicket
from onplan.mediator.mediator import Mediator
from onplan.mediator.servers.change_feed import ChangeFeed, TooManySubscriptions
from onplan.mediator.state.installation import logger
from onplan.protocol import bridging, messages
from onplan.protocol.messages import INVALID_PARAMS, object_at
from onplan.protocol.revisions import LISTS, LOG_LEVELS, SUBSCRIPTION_KEY, TASK_METHODS, TASKS_EXTENSION, declares
from onplan.server.client import resource_names
from onplan.server.client.exchange import SUPPORTED, Exchange
from onplan.server.client.rpc import TOO_MANY, RpcError, text_at
from onplan.server.gateway import Gateway
from onplan.server.handlers import calls, listings, replies
from onplan.server.handlers.scopes import scope_for
from onplan.upstream.tasks import wait_all

Handler = Callable[[Gateway, Mediator, Exchange], Awaitable[JsonObject]]

_CACHEABLE = ("server/discover", "resources/read")
_CREDENTIAL_POLL_SECONDS = 1


async def answer(gateway: Gateway, exchange: Exchange) -> JsonObject:
    """Returns the request's result, or raises RpcError. No other failure reaches the transport."""
    session = exchange.session
    if session and exchange.method == "ping":
        return {}
    handler = (_LEGACY if session else _MODERN).get(exchange.method)
    if handler is None:
        problem = f"There is no method {quoted(exchange.method)} in MCP {exchange.revision}."
        raise RpcError(messages.METHOD_NOT_FOUND, problem, status=200 if session else 404)
    try:
        with await gateway.pools.entry_for(exchange.sender.caller, exchange.capabilities, session) as mediator:
            if session and session.feed and session.feed.server_set is not mediator.server_set:
                await session.feed.follow(mediator.server_set)
            try:
                result = await handler(gateway, mediator, exchange)
            except UpstreamError as error:
                raise replies.server_error(exchange, error, mediator) from None
    except RpcError:
        raise
    except OnplanError as error:
        code = INVALID_PARAMS if isinstance(error, BadTicket | ConfigError) else messages.INTERNAL_ERROR
        raise RpcError(code, gateway.text_for_caller(error)) from None
    except Exception as error:  # noqa: BLE001 - one request's failure must not end the connection
        cause = gateway.installation.config.masker.mask(repr(error)[:500])
        logger.error("onplan: %s failed: %s", exchange.method, cause)
        raise RpcError(messages.INTERNAL_ERROR, "onplan failed on this request. Its log has the cause.") from None
    return result if session else bridging.for_modern(result, cacheable=exchange.method in _CACHEABLE)


async def _greet(gateway: Gateway, mediator: Mediator, exchange: Exchange) -> JsonObject:
    server_set, session = mediator.server_set, exchange.session
    await server_set.refresh_all(listings.GREETING_SECONDS)
    offered = listings.capabilities(server_set, exchange.revision)
    if session and session.feed is None:
        session.feed = ChangeFeed(session.sender.caller, [name for name in LISTS if name in offered], session.notify)
    changes = gateway.change_notices.take(server_set, exchange, again=True)
    notice = "\n\n".join(filter(None, [gateway.hooks_off, changes]))
    about = {"capabilities": offered, "instructions": listings.instructions(server_set, notice)}
    if session is None or session.feed is None:
        return {"supportedVersions": SUPPORTED, **about}
    await session.feed.follow(server_set)
    return {"protocolVersion": session.revision, "serverInfo": bridging.SERVER_INFO, **about}


async def _list(gateway: Gateway, mediator: Mediator, exchange: Exchange) -> JsonObject:
    return await listings.listing(mediator.server_set, exchange)


async def _complete(gateway: Gateway, mediator: Mediator, exchange: Exchange) -> JsonObject:
    reference = object_at(exchange.params, "ref")
    if reference.get("type") == "ref/prompt":
        key, request = "name", Request.of("prompt", text_at(reference, "name"))
    else:
        server, uri = resource_names.split(text_at(reference, "uri"))
        key, request = "uri", Request.of("resource", uri, server=server)
    entry, policy = (await mediator.find(request)).entry, gateway.installation.config.policy
    if entry.target.availability != "offered" or policy.always_blocks(entry.target, exchange.sender.caller):
        raise RpcError(INVALID_PARAMS, "`ref` names no prompt or resource template. List them to see which there are.")
    params = {**calls.passed_on(exchange), "ref": {**reference, key: entry.own_name}}
    return bridging.from_modern(await mediator.complete(entry, params, calls.context_for(exchange)))


async def _set_level(gateway: Gateway, mediator: Mediator, exchange: Exchange) -> JsonObject:
    level = exchange.params.get("level")
    if level not in LOG_LEVELS or exchange.session is None:
        raise RpcError(INVALID_PARAMS, f"`level` takes one of: {', '.join(LOG_LEVELS)}.")
    exchange.session.chosen_log_level = level
    await mediator.lower_log_level(level)
    return {}


async def _subscribe(gateway: Gateway, mediator: Mediator, exchange: Exchange) -> JsonObject:
    if exchange.session and (feed := exchange.session.feed):
        await _watch(gateway, mediator, exchange, feed, text_at(exchange.params, "uri"))
    return {}


async def _unsubscribe(gateway: Gateway, mediator: Mediator, exchange: Exchange) -> JsonObject:
    if exchange.session and (feed := exchange.session.feed):
        feed.unwatch(text_at(exchange.params, "uri"))
    return {}


async def _watch(gateway: Gateway, mediator: Mediator, exchange: Exchange, feed: ChangeFeed, shown: str) -> None:
    """Subscribes to a resource, if the caller may read it. Nobody else may hear that it has changed."""
    request = await calls.resource_request(gateway, mediator, exchange, shown)
    try:
        server = await subscribing.decide(mediator, scope_for(gateway.installation, exchange), request)
        await feed.watch(server, request.name, shown)
    except Refused as refused:
        raise replies.refusal_error(exchange, "resource", refused.decision) from None
    except ConfigError as error:
        raise RpcError(TOO_MANY if isinstance(error, TooManySubscriptions) else INVALID_PARAMS, str(error)) from None


async def _listen(gateway: Gateway, mediator: Mediator, exchange: Exchange) -> JsonObject:
    wanted, tag = exchange.params.get("notifications"), {SUBSCRIPTION_KEY: exchange.id}
    uris = wanted.get("resourceSubscriptions") or [] if isinstance(wanted, dict) else None
    if not isinstance(wanted, dict) or not isinstance(uris, list) or len(uris) > MAX_SUBSCRIPTIONS:
        raise RpcError(INVALID_PARAMS, f"`notifications` takes a filter, with at most {MAX_SUBSCRIPTIONS} resources.")
    lists = [name for name in LISTS if wanted.get(f"{name}ListChanged") is True]
    early: list[tuple[str, JsonObject]] | None = []

    def deliver(method: str, params: JsonObject) -> None:
        if early is None:
            exchange.notify(method, {**params, "_meta": {**object_at(params, "_meta"), **tag}})
        else:  # nothing may come before the acknowledgement
            early.append((method, params))

    feed = ChangeFeed(exchange.sender.caller, lists, deliver)
    stopping = asyncio.ensure_future(gateway.stopping.wait())
    try:
        await feed.follow(mediator.server_set)
        accepted: JsonObject = {f"{name}ListChanged": True for name in lists}
        for uri in dict.fromkeys(uri for uri in uris if isinstance(uri, str)):
            with suppress(RpcError, UpstreamError):
                await _watch(gateway, mediator, exchange, feed, uri)
                accepted.setdefault("resourceSubscriptions", []).append(uri)
        waiting, early = early or [], None
        for method, params in [("notifications/subscriptions/acknowledged", {"notifications": accepted}), *waiting]:
            deliver(method, params)
        sender = exchange.sender
        while not (stopping.done() or sender.credential_has_expired()) and await sender.credential_lasts():
            await wait_all([stopping], _CREDENTIAL_POLL_SECONDS)
    finally:
        stopping.cancel()
        feed.close()
    return {"_meta": tag}


async def _task(gateway: Gateway, mediator: Mediator, exchange: Exchange) -> JsonObject:
    if not declares(exchange.capabilities, "extensions", TASKS_EXTENSION):
        required: JsonObject = {"requiredCapabilities": {"extensions": {TASKS_EXTENSION: {}}}}
        raise RpcError(messages.MISSING_CAPABILITY, f"Declare the extension {TASKS_EXTENSION}.", required, status=400)
    scope, context = scope_for(gateway.installation, exchange), calls.context_for(exchange)
    try:
        server, task = await mediator.task_request(scope, exchange.method, calls.passed_on(exchange), context)
    except Refused as refused:
        raise replies.refusal_error(exchange, "tool", refused.decision) from None
    result = object_at(task, "result")
    gateway.resource_links.note(scope.caller.key, server, result)
    return {**task, "result": replies.without_own_meta(result)} if "result" in task else task


_BOTH: dict[str, Handler] = {
    **dict.fromkeys(listings.FIELD_OF, _list),
    **dict.fromkeys(calls.KIND_OF, calls.call),
    "completion/complete": _complete,
}
_LEGACY: dict[str, Handler] = {
    **_BOTH,
    "initialize": _greet,
    "logging/setLevel": _set_level,
    "resources/subscribe": _subscribe,
    "resources/unsubscribe": _unsubscribe,
}
_MODERN: dict[str, Handler] = {
    **_BOTH,
    **dict.fromkeys(TASK_METHODS, _task),
    "server/discover": _greet,
    "subscriptions/listen": _listen,
}
