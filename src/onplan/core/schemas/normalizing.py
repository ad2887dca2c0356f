"""Rewrites a server's schema, of any draft or from OpenAPI, as a 2020-12 schema that is never stricter than the server.

The result is used for checking, and `formats` starts from it. What has one reading is translated, such as `nullable`.
What has none, such as a remote `$ref`, is left out and so left to the server, and its place is noted for
`onplan status`.
"""

from collections.abc import Callable, Iterator

from onplan.core.jsonvalue import Json, JsonObject, is_whole
from onplan.core.schemas import patterns
from onplan.core.schemas.conversion import pointed_at
from onplan.core.text.lazy_regex import LazyRegex

_TYPES = ("null", "boolean", "object", "array", "number", "string", "integer")
_OLD_DRAFT = LazyRegex(r"json-schema\.org/draft-0[3-7]")
_KNOWN_DRAFT = LazyRegex(r"https?://json-schema\.org/(?:draft-0[467]|draft/2019-09|draft/2020-12)/schema#?")
_PLACE_CHARS = 200
_NOT_ASCII = r"[^\x00-\x7f]"
_DATA = ("const", "default", "enum", "example", "examples")
_ONE_SCHEMA = ("additionalProperties", "propertyNames", "contains", "then", "else")
_UNEVALUATED = ("unevaluatedProperties", "unevaluatedItems")
_NAMED_SCHEMAS = ("properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions")
# Keywords that the official TypeScript client refuses, or that the two official clients read differently.
_NOT_PORTABLE = (
    *("id", "$id", "$anchor", "$dynamicAnchor", "$recursiveAnchor", "$async", "nullable", "x-nullable"),
    *("formatMinimum", "formatMaximum", "formatExclusiveMinimum", "formatExclusiveMaximum"),
)


def _is_number(value: Json) -> bool:
    return type(value) in (int, float)


def _is_count(value: Json) -> bool:
    return is_whole(value) and 0 <= value < 2**63


def _is_names(value: Json) -> bool:
    return isinstance(value, list) and all(isinstance(name, str) for name in value)


# The keywords that are kept as they are, each with the test of its value.
_KEPT: dict[str, Callable[[Json], bool]] = {
    **dict.fromkeys(("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"), _is_number),
    **dict.fromkeys(("minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"), _is_count),
    "minContains": _is_count,
    "uniqueItems": lambda value: isinstance(value, bool),
    "const": lambda value: True,
    "enum": lambda value: isinstance(value, list) and bool(value),
    "pattern": patterns.is_usable,
}
# The keywords that check nothing, each with the type of its value.
_NOTES = {"title": str, "description": str, "format": str, "default": object, "examples": list, "deprecated": bool}


class SchemaNormalizer:
    """Normalizes one schema when it is made. The result is `schema`."""

    def __init__(self, root: JsonObject, *, of_results: bool, with_notes: bool = False) -> None:
        """`of_results` is for an output schema. A server fills in defaults for arguments, but not for results.

        `with_notes` keeps the keywords that are for a reader, such as `description`.
        """
        self._notes = _NOTES if with_notes else {}
        self.unchecked: dict[str, None] = {}
        """In order, the places that are left to the server, such as `properties.name.pattern`."""
        self.is_portable = _KNOWN_DRAFT.fullmatch(str(root.get("$schema"))) is not None or "$schema" not in root
        """Whether the official clients compile the schema as it was written, and read it alike."""
        self._root = root
        self._has_defaults = not of_results
        self._is_old_draft = _OLD_DRAFT.search(str(root.get("$schema"))) is not None
        self._by_id: dict[str, JsonObject] = {}
        self._places: dict[int, tuple[str, JsonObject]] = {}
        self._index(root, "", root)
        self._referred: dict[int, str] = {}
        self._waiting: list[JsonObject] = []
        self._with_unevaluated: list[JsonObject] = []
        self._loosened = 0  # how often the result may take a value that the schema as written does not

        self.schema: JsonObject = self._object(root, "")
        definitions = {}
        while self._waiting:
            target = self._waiting.pop()
            definitions[self._referred[id(target)]] = self._object(target, self._place(target)[0])
        if definitions:
            self.schema["$defs"] = definitions
        # A part that was left out may be the one that evaluates a property.
        for schema in self._with_unevaluated if self.unchecked else ():
            for keyword in _UNEVALUATED:
                schema.pop(keyword, None)

    def _index(self, value: Json, where: str, resource: JsonObject) -> None:
        """Notes each subschema's place and names. `resource` is the schema that `#` means there."""
        where = where[-_PLACE_CHARS:]
        if isinstance(value, list):
            for index, item in enumerate(value):
                self._index(item, f"{where}{index}.", resource)
        if not isinstance(value, dict):
            return
        for keyword, prefix in (("$id", ""), ("id", ""), ("$anchor", "#"), ("$dynamicAnchor", "#")):
            if isinstance(name := value.get(keyword), str):
                self._by_id.setdefault(prefix + name.removesuffix("#"), value)
                resource = resource if (prefix + name).startswith("#") else value
        self._places[id(value)] = where, resource
        if any(keyword in value and (keyword != "$id" or where) for keyword in _NOT_PORTABLE):
            self.is_portable = False
        for keyword, inner in value.items():
            if keyword in _NAMED_SCHEMAS and isinstance(inner, dict):
                for name, schema in inner.items():
                    self._index(schema, f"{where}{keyword}.{name}.", resource)
            elif keyword not in _DATA:
                self._index(inner, f"{where}{keyword}.", resource)

    def _place(self, schema: JsonObject) -> tuple[str, JsonObject]:
        return self._places.get(id(schema), ("", self._root))

    def _leave_out(self, where: str) -> None:
        self.unchecked[where[-_PLACE_CHARS:].removesuffix(".")] = None
        self._loosened += 1
        self.is_portable = False

    def _schema(self, given: Json, where: str) -> JsonObject | bool:
        if isinstance(given, dict):
            return self._object(given, where)
        if not isinstance(given, bool):
            self._leave_out(where)
        return given is not False

    def _schemas(self, given: Json, where: str) -> list[JsonObject | bool]:
        if isinstance(given, list) and given:
            return [self._schema(item, f"{where}{index}.") for index, item in enumerate(given)]
        self._leave_out(where)
        return [True]

    def _named(self, given: JsonObject, keyword: str, where: str) -> JsonObject:
        if isinstance(named := given.get(keyword, {}), dict):
            return named
        self._leave_out(where + keyword)
        return {}

    def _object(self, given: JsonObject, where: str) -> JsonObject:
        where = where[-_PLACE_CHARS:]
        schema = dict(self._reference(given, where))
        # Some servers write null for each keyword that they leave out.
        if nulls := [key for key, value in given.items() if value is None and key not in ("const", "default")]:
            given = {key: value for key, value in given.items() if key not in nulls}
            self.is_portable = False
        beside = dict(self._keywords(given, where))
        if not (self._is_old_draft and "$ref" in given):  # the older drafts ignore what stands beside a `$ref`
            schema |= beside
        schema |= {key: own for key, own in given.items() if isinstance(own, self._notes.get(key, ()))}
        if any(keyword in schema for keyword in _UNEVALUATED):
            self._with_unevaluated.append(schema)
        takes_null = given.get("nullable") is True or given.get("x-nullable") is True
        takes_null = takes_null or (self._has_defaults and given.get("default", 0) is None)
        if not takes_null or not where or _lists_null(given):
            return schema
        self._loosened += 1
        return {"anyOf": [schema, {"type": "null"}]}

    def _keywords(self, given: JsonObject, where: str) -> Iterator[tuple[str, Json]]:
        yield from self._values(given, where)
        yield from self._type(given, where)
        yield from self._required(given, where)
        for keyword in (*_ONE_SCHEMA, *_UNEVALUATED):
            if keyword in given:
                yield keyword, self._schema(given[keyword], f"{where}{keyword}.")
        yield from self._properties(given, where)
        yield from self._dependencies(given, where)
        yield from self._items(given, where)
        yield from self._combinations(given, where)
        yield from self._negations(given, where)

    def _reference(self, given: JsonObject, where: str) -> Iterator[tuple[str, Json]]:
        for keyword in ("$dynamicRef", "$recursiveRef"):
            if keyword in given:
                self._leave_out(where + keyword)
        if given.get("$ref") is None:
            return
        self._loosened += 1  # its target is read later, and may be loosened
        target = self._target(given)
        if isinstance(target, dict) and not self._leads_in_a_circle(given):
            if id(target) not in self._referred:
                self._referred[id(target)] = str(len(self._referred))
                self._waiting.append(target)
            self.is_portable = self.is_portable and given["$ref"].startswith("#") and id(target) in self._places
            yield "$ref", f"#/$defs/{self._referred[id(target)]}"
        elif target is not True:
            self._leave_out(f"{where}$ref")

    def _target(self, given: JsonObject) -> Json:
        if not isinstance(reference := given.get("$ref"), str):
            return None
        if reference in self._by_id:
            return self._by_id[reference]
        name, _, pointer = reference.partition("#")
        return pointed_at(self._by_id.get(name) if name else self._place(given)[1], f"#{pointer}")

    def _leads_in_a_circle(self, schema: Json) -> bool:
        """Whether one `$ref` leads to the next without end. No real schema has a chain of a hundred."""
        hops = 0
        while hops < 100 and isinstance(schema := self._target(schema), dict):
            hops += 1
        return hops == 100

    def _values(self, given: JsonObject, where: str) -> Iterator[tuple[str, Json]]:
        for keyword, value in given.items():
            if keyword in ("exclusiveMinimum", "exclusiveMaximum") and isinstance(value, bool):
                self.is_portable = False
                if value and _is_number(bound := given.get(keyword.removeprefix("exclusive").lower())):
                    yield keyword, bound
            elif keyword == "multipleOf" and _is_count(value) and value:
                yield keyword, value
            elif keyword == "multipleOf" and _is_number(value) and value > 0:
                self._loosened += 1  # servers differ on whether 0.1 + 0.2 is a multiple of 0.1
            elif keyword == "format" and isinstance(value, str):
                self._loosened += 1
            elif keyword in _KEPT and _KEPT[keyword](value):
                yield keyword, value
                if keyword == "pattern":
                    self._note_pattern(value)
            elif keyword in (*_KEPT, "multipleOf", "format"):
                self._leave_out(where + keyword)

    def _note_pattern(self, pattern: str) -> None:
        self._loosened += patterns.depends_on_dialect(pattern)
        self.is_portable = self.is_portable and patterns.is_portable(pattern)

    def _type(self, given: JsonObject, where: str) -> Iterator[tuple[str, Json]]:
        if "type" not in given:
            return
        written = given["type"] if isinstance(given["type"], list) else [given["type"]]
        names = [str(name).lower() for name in written]
        if names and all(name in _TYPES for name in names):
            self.is_portable = self.is_portable and names == written
            yield "type", list(dict.fromkeys(names)) if len(names) > 1 else names[0]
        else:
            self._leave_out(f"{where}type")

    def _required(self, given: JsonObject, where: str) -> Iterator[tuple[str, Json]]:
        if "required" not in given:
            return
        if not _is_names(names := given["required"]):
            self._leave_out(f"{where}required")  # such as `required: true` on the property itself
            return
        properties = given["properties"] if isinstance(given.get("properties"), dict) else {}
        needed = [
            name for name in dict.fromkeys(names) if not (self._has_defaults and _is_filled_in(properties.get(name)))
        ]
        self._loosened += len(needed) < len(names)
        yield "required", needed

    def _properties(self, given: JsonObject, where: str) -> Iterator[tuple[str, Json]]:
        if named := self._named(given, "properties", where):
            yield "properties", {name: self._schema(own, f"{where}properties.{name}.") for name, own in named.items()}
        by_pattern: JsonObject = {}
        for pattern, own in self._named(given, "patternProperties", where).items():
            place = f"{where}patternProperties.{pattern}."
            if not patterns.is_javascript(pattern):
                self._leave_out(place)
                yield "additionalProperties", True
                continue
            self._note_pattern(pattern)
            by_pattern[pattern] = self._schema(own, place)
            if patterns.depends_on_dialect(pattern):
                by_pattern.setdefault(_NOT_ASCII, True)
        if by_pattern:
            yield "patternProperties", by_pattern

    def _dependencies(self, given: JsonObject, where: str) -> Iterator[tuple[str, Json]]:
        names: JsonObject = {}
        schemas: JsonObject = {}
        for keyword in ("dependencies", "dependentRequired", "dependentSchemas"):
            for name, own in self._named(given, keyword, where).items():
                if _is_names(own):
                    names[name] = list(dict.fromkeys(own))
                else:
                    schemas[name] = self._schema(own, f"{where}{keyword}.{name}.")
        yield from (pair for pair in (("dependentRequired", names), ("dependentSchemas", schemas)) if pair[1])

    def _items(self, given: JsonObject, where: str) -> Iterator[tuple[str, Json]]:
        first, rest = ("items", "additionalItems") if isinstance(given.get("items"), list) else ("prefixItems", "items")
        # The TypeScript client knows no `prefixItems`, and would hold the first items to `items` too.
        self.is_portable = self.is_portable and not ("prefixItems" in given and "items" in given)
        if given.get(first, []) != []:
            yield "prefixItems", self._schemas(given[first], f"{where}{first}.")
        if rest in given:
            yield "items", self._schema(given[rest], f"{where}{rest}.")

    def _combinations(self, given: JsonObject, where: str) -> Iterator[tuple[str, Json]]:
        """`oneOf` is read as `anyOf`: generators write it for any union, and servers take the first branch to fit."""
        self._loosened += "oneOf" in given
        parts = self._schemas(given["allOf"], f"{where}allOf.") if "allOf" in given else []
        choices = [self._schemas(given[key], f"{where}{key}.") for key in ("anyOf", "oneOf") if key in given]
        if choices:
            yield "anyOf", choices[0]
        if parts := parts + [{"anyOf": branches} for branches in choices[1:]]:
            yield "allOf", parts

    def _negations(self, given: JsonObject, where: str) -> Iterator[tuple[str, Json]]:
        """Under these keywords a looser schema would refuse more, so each is kept only if it was read exactly."""
        for keyword in ("not", "if"):
            if keyword in given:
                before = self._loosened
                schema = self._schema(given[keyword], f"{where}{keyword}.")
                if self._loosened == before:
                    yield keyword, schema
                else:
                    self._leave_out(where + keyword)
        if "maxContains" in given:
            self._leave_out(f"{where}maxContains")


def _lists_null(given: JsonObject) -> bool:
    """Whether the schema is the usual one for an optional argument, which takes null as it stands."""
    return isinstance(given.get("anyOf"), list) and {"type": "null"} in given["anyOf"]


def _is_filled_in(schema: Json) -> bool:
    """Whether a property that is called required is one that the server supplies by itself."""
    return isinstance(schema, dict) and (schema.get("default") is not None or schema.get("readOnly") is True)
