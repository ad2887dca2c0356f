"""The OpenAPI description of `/v1`, made from the handlers' own types so that it cannot drift."""

import inspect
from collections.abc import AsyncGenerator
from functools import cache
from typing import Any, get_args, get_origin, get_type_hints

import msgspec

from onplan.core.jsonvalue import Json, JsonObject, dumps
from onplan.core.limits import MAX_NAME_CHARS, MAX_REQUEST_BYTES
from onplan.core.version import __version__
from onplan.protocol import api
from onplan.server.web.api import ROUTES, Handler

_ABOUT = (
    "Declare a plan, and have each tool call allowed, held for a person or blocked. Integers may have any size, and "
    "must stay exact. A request with an unknown field is refused. A later release may add fields to a reply."
)
_KEY = "An API key from `onplan keys create`, or an access token of the configured issuer."
# status -> the name of its response, and when it is sent
_FAILURES = {
    400: ("BadRequest", "The request is wrong, or names a hold or ticket that cannot be used."),
    401: ("Unauthorized", "There is no valid key or access token."),
    403: ("Forbidden", "With `decision`, a block. Without, the wrong role, scopes, Host or Origin."),
    408: ("TooSlow", "The body came too slowly."),
    409: ("Held", "It is held for a person. `decision.hold_id` names the hold."),
    413: ("TooLarge", f"The body is larger than {MAX_REQUEST_BYTES:,} bytes."),
    415: ("NotJson", "The Content-Type is not application/json."),
    422: ("InvalidPlan", "The plan is refused. The message is for whoever wrote it."),
    429: ("TooManyRequests", "The caller is past a quota, and nothing was run."),
    500: ("InternalError", "onplan failed. Its log has the cause."),
    502: ("ServerFailed", "A server failed, or its result is withheld. `sent` says whether the call may have run."),
    503: ("Unavailable", "The database or the token issuer is away, or onplan is shutting down."),
}
_OF_EVERY_ROUTE = (400, 401, 403, 429, 500, 503)
_OF_A_BODY = (408, 413, 415)
_HEADERS = {
    401: ("WWW-Authenticate", "The challenge of RFC 6750."),
    429: ("Retry-After", "The seconds to wait."),
}


@cache
def types_of(handler: Handler) -> tuple[Any, Any]:
    """The types of a handler's body and reply. For a stream, the reply is one event."""
    hints = get_type_hints(handler, include_extras=True)
    return hints["body"], get_args(hints["return"])[0] if _streams(handler) else hints["return"]


def _streams(handler: Handler) -> bool:
    return get_origin(get_type_hints(handler)["return"]) is AsyncGenerator


@cache
def description() -> JsonObject:
    from onplan.server.web import api_shapes  # no call needs them

    types = [kind for _, handler in ROUTES.values() for kind in types_of(handler)]
    others = [api.FailureReply, api.PrivateStart, api.PrivateReady, *api_shapes.ALL]
    schemas, components = msgspec.json.schema_components([*types, *others], ref_template=api.SCHEMA_PLACE)
    for shape in api_shapes.OPEN:
        components[shape.__name__]["additionalProperties"] = True
    paths: JsonObject = {}
    for place, ((method, path), (role, handler)) in enumerate(ROUTES.items()):
        body, reply = map(_for_generators, schemas[2 * place : 2 * place + 2])
        paths.setdefault(path, {})[method.lower()] = _operation(method, path, role, handler, body, reply)
    paths["/.well-known/jwks.json"] = _public("jwks", "The keys that verify tokens.", _named("Jwks"))
    paths["/v1/openapi.json"] = _public("openapi", "This description.", _for_generators({"type": "object"}))
    return {
        "openapi": "3.1.0",
        "info": {"title": "onplan", "version": __version__, "description": _ABOUT},
        "servers": [{"url": "/"}],
        "security": [{"key": []}],
        "paths": paths,
        "components": {
            "schemas": {name: _for_generators(schema) for name, schema in sorted(components.items())},
            "responses": {name: _failure(status, text) for status, (name, text) in _FAILURES.items()},
            "securitySchemes": {"key": {"type": "http", "scheme": "bearer", "description": _KEY}},
        },
    }


def _operation(method: str, path: str, role: str, handler: Handler, body: JsonObject, reply: JsonObject) -> JsonObject:
    kind = types_of(handler)[0]
    summary, _, details = (inspect.getdoc(handler) or "").partition("\n\n")
    first, *words = path.removeprefix("/v1/").replace("-", "/").split("/")
    statuses = [*_OF_EVERY_ROUTE]
    operation: JsonObject = {
        "operationId": first + "".join(map(str.capitalize, words)),
        "summary": summary,
        "description": f"{details} Needs a key with the role {role} or admin, or an {role}'s access token.".strip(),
    }
    if method == "POST":
        operation["requestBody"] = {"required": True, **_content(body)}
        statuses += [*_OF_A_BODY, *([502] if role == "agent" else [])]
        may_be_held = issubclass(kind, api.CallRequest | api.SubscriptionRequest) and path != "/v1/checks"
        statuses += [409] if may_be_held else []
        statuses += [422] if {"steps", "answer"} & set(kind.__struct_fields__) and role == "agent" else []
    if parameters := _parameters(method, role, kind):
        operation["parameters"] = parameters
    failures = {str(status): {"$ref": f"#/components/responses/{_FAILURES[status][0]}"} for status in sorted(statuses)}
    done = {"description": "Done.", **_content(reply)}
    if _streams(handler):
        event = {"schema": {"anyOf": [reply, _named("FailureReply")]}}
        done = {
            "description": "Server-sent events, each with one such `data`.",
            "content": {"text/event-stream": event},
        }
    return operation | {"responses": {"200": done, **failures}}


def _parameters(method: str, role: str, body: object) -> list[JsonObject]:
    name = {"schema": {"type": "string", "minLength": 1, "maxLength": MAX_NAME_CHARS}}
    if body is api.CallRequest:
        return [{"name": "Idempotency-Key", "in": "header", "description": "As `idempotency_key`.", **name}]
    query = {
        "user": ("The user to list for, where the API key names none.", name),
        "identity": ("Who the program says it is, as JSON.", _content(_named("Identity"))),
        "capabilities": ("Some servers offer more to a client that they can ask.", _content(_named("Capabilities"))),
    }
    listed = [{"name": key, "in": "query", "description": text, **form} for key, (text, form) in query.items()]
    return listed if (method, role) == ("GET", "agent") else []


def _public(operation_id: str, summary: str, reply: JsonObject) -> JsonObject:
    responses = {
        "200": {"description": "Done.", **_content(reply)},
        "403": {"$ref": "#/components/responses/Forbidden"},
    }
    about = {"operationId": operation_id, "summary": summary, "description": "Needs no key."}
    return {"get": {**about, "security": [], "responses": responses}}


def _failure(status: int, text: str) -> JsonObject:
    response = {"description": text, **_content(_named("FailureReply"))}
    if status in _HEADERS:
        name, about = _HEADERS[status]
        response["headers"] = {name: {"description": about, "schema": {"type": "string"}}}
    return response


def _for_generators(written: JsonObject) -> JsonObject:
    """The same schema, in the words that code generators take as they are meant.

    They take a field with a `default` to be always present, and an object with no fields to be always empty.
    """
    schema = {key: _within(key, value) for key, value in written.items() if key != "default"}
    if "$ref" in schema:
        schema.pop("type", None)
    elif schema.get("type") == "object" and "properties" not in schema:
        schema.setdefault("additionalProperties", True)
    if "description" in schema:
        schema["description"] = " ".join(schema["description"].split())
    if written.get("default"):
        schema["description"] = f"{schema.get('description', '')} Default: {dumps(written['default'])}.".strip()
    return schema


def _within(keyword: str, value: Json) -> Json:
    if keyword == "properties":
        return {name: _for_generators(schema) for name, schema in value.items()}
    if keyword in ("anyOf", "prefixItems"):
        return list(map(_for_generators, value))
    is_schema = keyword in ("items", "additionalProperties") and isinstance(value, dict)
    return _for_generators(value) if is_schema else value


def _named(name: str) -> JsonObject:
    return {"$ref": api.SCHEMA_PLACE.format(name=name)}


def _content(schema: JsonObject) -> JsonObject:
    return {"content": {"application/json": {"schema": schema}}}
