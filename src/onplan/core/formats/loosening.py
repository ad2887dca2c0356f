"""Rewrites a tool's input schema in the part of JSON Schema that a model API takes.

An API refuses a whole request over one schema. What it would refuse is left out or said in a description, and no
argument is renamed, so a model's call needs no converting back. Calls are still checked against the server's schema.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from onplan.core.jsonvalue import Json, JsonObject, dumps
from onplan.core.schemas import patterns
from onplan.core.schemas.normalizing import SchemaNormalizer
from onplan.core.text.lazy_regex import LazyRegex

MAX_SCHEMA_CHARS = 200_000
MAX_DESCRIPTION_CHARS = 32_000
# The levels of subschemas that are tried in turn, until the result is small enough.
_DEPTHS = (12, 8, 6, 4, 3, 2, 1)
# Writing out references may make a schema this many times larger, or this large if that is more.
_GROWTH, _SMALL_CHARS = 4, 30_000
_CHARS_OF_A_SUBSCHEMA = 15
_MAX_VALUE_CHARS, _MAX_VALUE_BRACKETS, _MAX_ENUM_VALUES = 2000, 6, 1000

_PLAIN_NAME = LazyRegex(r"[a-zA-Z0-9_.-]{1,64}")
_LOOKAROUND = LazyRegex(r"\(\?<?[=!]")
_FOR_EVERY_API = ("title", "minimum", "maximum")
_FOR_MOST_APIS = (
    *("format", "pattern", "minLength", "maxLength", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    *("minItems", "maxItems", "uniqueItems", "minProperties", "maxProperties", "default", "examples", "deprecated"),
)

_Open = frozenset[str]
"""The references that are being written out. To meet one of them again is a cycle."""


class Dialect(NamedTuple):
    """What an API cannot take, beyond what none takes."""

    plain_names: bool = False
    """A property's name must be 1 to 64 letters, digits, dots, dashes and underscores."""
    few_keywords: bool = False
    """Only the basic keywords, and only text in an `enum`."""


class _TooLarge(Exception):
    """The result has outgrown its budget."""


def loosened(schema: JsonObject, dialect: Dialect) -> JsonObject | None:
    """Returns None if even the list of its arguments is too large."""
    normal = SchemaNormalizer(schema, of_results=True, with_notes=True).schema
    chars = min(max(_GROWTH * len(repr(normal)), _SMALL_CHARS), MAX_SCHEMA_CHARS)
    for depth in _DEPTHS:
        with suppress(_TooLarge, RecursionError):  # the second is a chain of hundreds of references
            return _Writer(normal, dialect, chars).arguments(depth)
    return None


def shortened(description: str) -> str:
    return description if len(description) <= MAX_DESCRIPTION_CHARS else f"{description[: MAX_DESCRIPTION_CHARS - 1]}…"


class _Writer:
    """One attempt at writing out a normalized schema, within a budget of characters."""

    def __init__(self, root: JsonObject, dialect: Dialect, chars: int) -> None:
        self._root, self._dialect, self._chars = root, dialect, chars

    def arguments(self, depth: int) -> JsonObject:
        """The top level, which must be a plain object."""
        flat, opened = self._without_choices(self._root, frozenset())
        kept: JsonObject = {
            key: flat[key] for key in ("title", "description", "required", "additionalProperties") if key in flat
        }
        top = {"type": "object", "properties": flat.get("properties", {}), **kept}
        return {"type": "object", "properties": {}, **self._schema(top, depth, opened)}

    def _spend(self, chars: int) -> None:
        self._chars -= chars
        if self._chars < 0:
            raise _TooLarge

    def _flat(self, given: Json, opened: _Open) -> tuple[JsonObject, _Open]:
        """The schema with its `$ref` and `allOf` merged into it. Where two parts set one keyword, the first counts."""
        self._spend(_CHARS_OF_A_SUBSCHEMA)
        if not isinstance(given, dict):
            return {}, opened
        flat, parts = _own_keywords(given), list(given.get("allOf", ()))
        if reference := given.get("$ref"):
            target = self._root["$defs"][reference.removeprefix("#/$defs/")]
            is_cycle = reference in opened
            parts.insert(0, {key: target[key] for key in ("type",) if key in target} if is_cycle else target)
            opened |= {reference}
        all_opened = opened
        for part in parts:
            inner, inner_opened = self._flat(part, opened)
            self._spend(len(flat.get("properties", ())) + len(flat.get("required", ())))
            flat, all_opened = _merged(flat, inner), all_opened | inner_opened
        return flat, all_opened

    def _without_choices(self, given: Json, opened: _Open) -> tuple[JsonObject, _Open]:
        """An object's schema that has the properties of all branches of its `anyOf`, and requires what all do."""
        flat, opened = self._flat(given, opened)
        found = [self._without_choices(branch, opened) for branch in flat.pop("anyOf", ())]
        branches = [branch for branch, _ in found if "object" in _types(branch, "object")]
        if not branches:
            return flat, opened
        choices: dict[str, dict[str, Json]] = {}
        for branch in branches:
            for name, own in branch.get("properties", {}).items():
                choices.setdefault(name, {})[repr(own)] = own
        needs = [branch.get("required", []) for branch in branches]
        always = set(needs[0]).intersection(*needs)
        common: JsonObject = {"properties": {name: _any_of([*own.values()]) for name, own in choices.items()}}
        common |= {"required": [name for name in needs[0] if name in always]} if always else {}
        rest = dict.fromkeys(", ".join(name for name in names if name not in always) for names in needs)
        if all(rest):
            flat["description"] = _described(flat, [f"Also give one of these sets of arguments: {'; '.join(rest)}."])
        return _merged(flat, common), opened

    def _schema(self, given: Json, depth: int, opened: _Open) -> JsonObject:
        flat, opened = self._flat(given, opened)
        schema: JsonObject = {"type": flat["type"]} if "type" in flat else {}
        notes = []
        for keyword, value, is_taken in self._values(flat):
            if is_taken:
                schema[keyword] = value
            elif len(text := dumps(value)) <= _MAX_VALUE_CHARS:
                notes.append(f"{keyword}: {text}.")
        self._spend(len(repr(schema)))
        if depth:
            notes += self._add_properties(schema, flat, depth - 1, opened)
            if "items" in flat:
                schema["items"] = self._schema(flat["items"], depth - 1, opened)
            if "anyOf" in flat:
                schema["anyOf"] = [self._schema(branch, depth - 1, opened) for branch in flat["anyOf"]]
        if "array" in _types(schema):
            schema.setdefault("items", {})
        if description := _described(flat, notes):
            self._spend(len(description))
            schema["description"] = description
        return schema

    def _values(self, flat: JsonObject) -> Iterator[tuple[str, Json, bool]]:
        """Each keyword that holds no subschema, with its value and whether the API takes it."""
        few = self._dialect.few_keywords
        options = [flat["const"]] if "const" in flat else flat.get("enum")
        if options and len(options) <= _MAX_ENUM_VALUES and all(map(_is_finite, options)):
            is_text = all(isinstance(option, str) and option for option in options)
            yield "enum", options, is_text if few else all(map(_is_modest, options))
        for keyword in (*_FOR_EVERY_API, *_FOR_MOST_APIS):
            if keyword in flat and _is_finite(value := flat[keyword]):
                is_taken = _is_modest(value) and (keyword in _FOR_EVERY_API or not few)
                if keyword == "pattern":
                    is_taken = is_taken and patterns.is_portable(value) and not _LOOKAROUND.search(value)
                yield keyword, value, is_taken

    def _add_properties(self, schema: JsonObject, flat: JsonObject, depth: int, opened: _Open) -> list[str]:
        """Returns a note for each property whose name the API refuses. The object is then open, to let it in."""
        required = dict.fromkeys(flat.get("required", ()))
        given = {name: own for name, own in flat.get("properties", {}).items() if own is not False}
        properties, notes = {}, []
        for name in given | required:  # Gemini refuses a required name that has no schema
            self._spend(len(name))
            own = self._schema(given.get(name, True), depth, opened)
            if self._dialect.plain_names and not _PLAIN_NAME.fullmatch(name):
                notes.append(f"Also {'needs' if name in required else 'takes'} the key {dumps(name)}: {dumps(own)}.")
            else:
                properties[name] = own
        if properties:
            schema["properties"] = properties
        if "required" in flat:
            schema["required"] = [name for name in required if name in properties]
        if (others := True if notes else flat.get("additionalProperties")) is not None:
            schema["additionalProperties"] = others if isinstance(others, bool) else self._schema(others, depth, opened)
        return notes


def _own_keywords(given: JsonObject) -> JsonObject:
    """Without the parts to merge, and without the keywords whose meaning rests on one that no API is given."""
    own = {key: value for key, value in given.items() if key not in ("$ref", "allOf")}
    if "patternProperties" in own:
        own["additionalProperties"] = True
    if first := own.pop("prefixItems", None):
        rest = False if own.get("maxItems", math.inf) <= len(first) else own.get("items", True)
        kinds = {repr(each): each for each in [*first, rest] if each is not False}
        own["items"] = True if rest is True or not kinds else _any_of([*kinds.values()])
        order = ", ".join(" or ".join(_types(each, "any")) for each in first)
        own["description"] = _described(own, [f"Its first items are, in order: {order}."])
    return own


def _merged(first: JsonObject, second: JsonObject) -> JsonObject:
    merged = second | first
    if "properties" in first and "properties" in second:
        ours, theirs = first["properties"], second["properties"]
        both = {name: {"allOf": [ours[name], own]} for name, own in theirs.items() if name in ours}
        merged["properties"] = ours | theirs | both
    if "required" in first and "required" in second:
        merged["required"] = list(dict.fromkeys(first["required"] + second["required"]))
    return merged


def _any_of(choices: list[Json]) -> Json:
    return choices[0] if len(choices) == 1 else {"anyOf": choices}


def _types(schema: Json, *otherwise: str) -> list[str]:
    named = schema.get("type") if isinstance(schema, dict) else None
    return [named] if isinstance(named, str) else named or list(otherwise)


def _described(schema: JsonObject, notes: list[str]) -> str:
    return "\n".join(filter(None, [shortened(schema.get("description", "")), *notes]))


def _scalars(value: Json) -> Iterator[Json]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _scalars(item)
    else:
        yield value


def _is_finite(value: Json) -> bool:
    return all(math.isfinite(each) for each in _scalars(value) if isinstance(each, float))


def _is_modest(value: Json) -> bool:
    """Whether it is short and shallow, has no integer that a double would round, and cannot be taken for a `$ref`."""
    text = dumps(value)
    if isinstance(value, dict | list) and (text.count("[") + text.count("{") > _MAX_VALUE_BRACKETS or '"$ref"' in text):
        return False
    return len(text) <= _MAX_VALUE_CHARS and all(abs(each) <= 2**53 for each in _scalars(value) if type(each) is int)
