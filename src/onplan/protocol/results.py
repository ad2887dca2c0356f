"""The basic shape of results. Anything beyond it, known or not, passes through."""

from types import NoneType

from onplan.core.jsonvalue import JsonObject

_OBJECTS = frozenset({dict})
_LIST_FIELD = {"tools/call": "content", "resources/read": "contents", "prompts/get": "messages"}


def shape_fault(method: str, result: JsonObject) -> str | None:
    """Why `result` is no complete answer to `method`, or None if it is one."""
    field = _LIST_FIELD.get(method)
    if field is None:
        return None
    items = result.get(field)
    if items is None and method == "tools/call":
        # A tool may answer with structured content alone, and Go servers send null for an empty list.
        items = []
    if not isinstance(items, list) or not _OBJECTS.issuperset(map(type, items)):
        return f"`{field}` is not a list of objects"
    if not isinstance(result.get("isError"), (bool, NoneType)):
        return "`isError` is not a boolean"
    return None
