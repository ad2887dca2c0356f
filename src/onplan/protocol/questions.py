"""A server's *questions* (sampling, elicitation and roots requests), and the client capability that each needs."""

from onplan.core.jsonvalue import Json, JsonObject
from onplan.protocol.revisions import declares

SAMPLING, ELICITATION, ROOTS = "sampling/createMessage", "elicitation/create", "roots/list"
ELICITATION_COMPLETE = "notifications/elicitation/complete"
CAPABILITY_OF = {SAMPLING: "sampling", ELICITATION: "elicitation", ROOTS: "roots"}


def is_question(method: Json) -> bool:
    return isinstance(method, str) and method in CAPABILITY_OF


def required_visits(data: Json) -> list[JsonObject]:
    """The URL elicitations in the `data` of a legacy server's error -32042 (MCP 2025-11-25, Elicitation)."""
    listed = data.get("elicitations") if isinstance(data, dict) else None
    return [{**item, "mode": "url"} for item in listed if isinstance(item, dict)] if isinstance(listed, list) else []


def missing_capabilities(capabilities: JsonObject, method: str, params: JsonObject) -> JsonObject | None:
    """The capabilities that a client must add before it can be asked this question, or None."""
    name = CAPABILITY_OF[method]
    feature = None
    if method == SAMPLING and (params.get("tools") or params.get("toolChoice")):
        feature = "tools"
    elif method == ELICITATION and params.get("mode") not in (None, "form"):
        feature = str(params["mode"])[:20]
    elif method == ELICITATION and declares(capabilities, name, "url"):
        feature = "form"  # only an empty object implies forms (MCP 2026-07-28, Elicitation, "Capabilities")
    if feature:
        return None if declares(capabilities, name, feature) else {name: {feature: {}}}
    return None if declares(capabilities, name) else {name: {}}
