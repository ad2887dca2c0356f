"""`Catalogue`: the tools and prompts that the servers offer, each with its names, its risk and the state of its pin."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Literal

import msgspec

from onplan.config import Config
from onplan.config.model import ToolSource
from onplan.core.call import RISKS, Kind, Risk, Target
from onplan.core.jsonvalue import JsonObject
from onplan.core.limits import MAX_NAME_CHARS, MAX_URI_CHARS
from onplan.core.risk.url_reads import needs_a_url
from onplan.core.schemas.definitions import pin_of
from onplan.core.schemas.schema import Schema
from onplan.core.structs import replace
from onplan.core.text.names import starting_as_a_word
from onplan.core.text.wording import did_you_mean, quoted
from onplan.mediator.state import destination, locking
from onplan.mediator.state.aliases import exposed_names
from onplan.protocol import definitions
from onplan.protocol.headers import BadMirror, Mirrors, mirrors_of
from onplan.protocol.messages import object_at
from onplan.store.tables.pins import PinKind

if TYPE_CHECKING:
    from onplan.mediator.state.pinning import PinState
    from onplan.upstream import Listing

NamedKind = Literal["tool", "prompt"]
_NAMED_KINDS: tuple[NamedKind, ...] = ("tool", "prompt")
_LOCAL_TOOLS_KEPT = 4096


class Entry(msgspec.Struct, frozen=True):
    target: Target
    own_name: str
    """The name that its server uses. The *real* name, `server__own_name`, is in `target`."""
    definition: JsonObject
    """The definition that clients see, repaired where a client would refuse it. The pin covers the original."""
    state: Literal["pinned", "new", "changed", "excluded", "unusable"] = "pinned"
    output_schema: Schema | None = None
    mirrors: Mirrors = msgspec.field(default_factory=dict)

    @property
    def unchecked(self) -> list[str]:
        """The places in the entry's schemas that onplan cannot use, and leaves to the server."""
        schemas = (("inputSchema", self.target.schema), ("outputSchema", self.output_schema))
        return [f"{key}.{place}".removesuffix(".") for key, schema in schemas if schema for place in schema.unchecked]


class Catalogue:
    """Finds a tool or prompt by its real name or its alias. A *source* is a server or a group of local tools.

    A name that cannot be called still gets an entry, whose target says why. The tables are replaced or added to, never
    changed in place, so other threads can read them without a lock.
    """

    def __init__(self, config: Config, lacking: Collection[str] = ()) -> None:
        """`lacking` are the `per` servers of which the caller has no copy."""
        self._config = config
        self._lacking = lacking
        self._sources: dict[str, ToolSource] = {**config.servers, **config.tool_groups}
        self._by_server: dict[str, list[Entry]] = {}
        self.listed: dict[tuple[Kind, str], Entry] = {}
        """The servers' entries, by real name and by alias."""
        self._aliases: dict[tuple[NamedKind, str], str] = {}
        self._local: dict[str, Entry] = {}
        self.listings: dict[str, Listing] = {}
        self.withheld_instructions: frozenset[str] = frozenset()

    def update(self, server: str, listing: "Listing", pins: Mapping[tuple[PinKind, str], "PinState"]) -> None:
        entries = [
            self.entry_of(server, kind, definition, pins[kind, definition["name"]])
            for kind, listed in zip(_NAMED_KINDS, (listing.tools, listing.prompts), strict=True)
            for definition in listed
        ]
        self._by_server = {**self._by_server, server: entries}
        self.listings = {**self.listings, server: listing}
        changed = {server} if pins.get(("instructions", "")) == "changed" else set()
        self.withheld_instructions = self.withheld_instructions - {server} | changed
        self._index()

    def entries(self, kind: NamedKind) -> Iterator[Entry]:
        """The servers' tools or prompts, in the order of the config and then of each server's list."""
        for server in self._config.servers:
            yield from (entry for entry in self._by_server.get(server, ()) if entry.target.kind == kind)

    def of_server(self, server: str) -> list[Entry]:
        return self._by_server.get(server, [])

    def alias(self, kind: NamedKind, name: str) -> str:
        return self._aliases.get((kind, name), name)

    def owner(self, name: str) -> str | None:
        """The source that a real name belongs to. With sources `a` and `a__b`, `a__b__c` is the second's."""
        return max((source for source in self._sources if name.startswith(f"{source}__")), key=len, default=None)

    def listed_targets(self, name: str) -> tuple[str, ...]:
        """The arguments that the config's `targets` lists for the tool with this real name."""
        source = self.owner(name)
        return _targets(self._sources[source], name.removeprefix(f"{source}__")) or () if source else ()

    def find(self, kind: NamedKind, name: str) -> Entry:
        if entry := self.listed.get((kind, name)) or (kind == "tool" and self._local.get(name)):
            return entry
        source = self.owner(name) if len(name) <= MAX_NAME_CHARS and name.isprintable() else None
        own_name = name.removeprefix(f"{source}__")
        if source in self._config.tool_groups and kind == "tool" and own_name:
            entry = self._local_tool(source, own_name)
            if len(self._local) < _LOCAL_TOOLS_KEPT:
                self._local[name] = entry
            return entry
        if source in self._config.servers and source not in self.listings:
            note = f"the server {quoted(source)} is not connected. `onplan status` says why"
            target = replace(self.target(source, kind, name, own_name), availability="unreachable", note=note)
            return Entry(target, own_name, {})
        note = f"there is no {kind} named {quoted(name)}."
        if kind == "tool" and "__" not in name and (group := next(iter(self._config.local_tools), None)):
            note = f"{note} A local tool has its group in front, as in {quoted(f'{group}__{name}')}."
        if (server := name.partition("__")[0]) in self._lacking:
            note = (
                f"each user or tenant has their own server {quoted(server)}, and this caller has none. "
                "Use a key or token that names one, or ask the operator, whose log has the cause."
            )
        return Entry(Target(kind, name[:MAX_NAME_CHARS], "unknown", note), name, {})

    def find_for_plan(self, name: str) -> Target:
        """Like `find`, but the note of an unknown tool suggests the nearest name."""
        target = self.find("tool", name).target
        if target.availability != "unknown":
            return target
        names = (entry.target.name for entry in self.entries("tool") if entry.target.availability == "offered")
        offered = [self.alias("tool", each) for each in names]
        offered += [f"{group}__NAME" for group in self._config.local_tools]
        return replace(target, note=f"{target.note} {did_you_mean(name, offered)}")

    def output_schema_of(self, tool: str) -> JsonObject | None:
        schema = self.find("tool", tool).output_schema
        return schema.definition if schema else None

    def target(
        self, source: str, kind: Kind, name: str, own_name: str = "", definition: JsonObject | None = None
    ) -> Target:
        settings = self._sources[source]
        if kind == "resource" and not settings.tools.resources:
            return Target(kind, name, "unknown", f"the config leaves out the resources of {quoted(source)}", source)
        if kind == "resource" and self._config.tools_lock and self._config.tools_lock.lacks(source):
            return Target(kind, name, "unknown", f"the server {quoted(source)} is not in the lock file", source)
        return Target(
            kind,
            name,
            server=source,
            risk=_risk(settings, own_name, definition or {}) if kind == "tool" else "read",
            open_world=kind == "tool" and object_at(definition, "annotations").get("openWorldHint") is True,
            targets=_targets(settings, own_name) if kind == "tool" else None,
            labels=settings.labels,
            environment=settings.environment or self._config.settings.environment,
            exposes=settings.trust != "content",
            folder=destination.folder_of(self._config, source),
            launch=destination.launch_of(self._config, source),
        )

    def _local_tool(self, group: str, own_name: str) -> Entry:
        settings = self._config.tool_groups[group]
        target = self.target(group, "tool", f"{group}__{own_name}", own_name)
        if not settings.tools.admits(own_name):
            return _excluded(Entry(target, own_name, {}))
        schema = settings.schemas.get(own_name)
        return Entry(replace(target, schema=Schema(schema)) if schema else target, own_name, {})

    def entry_of(self, server: str, kind: NamedKind, definition: JsonObject, state: "PinState") -> Entry:
        own_name, shown = definition["name"], definitions.repaired(kind, definition)
        target = self.target(server, kind, f"{server}__{own_name}", own_name, shown)
        entry = Entry(replace(target, pin=pin_of(definition)), own_name, shown, state)
        filters = self._sources[server].tools
        if not (filters.admits(own_name) if kind == "tool" else filters.prompts):
            return _excluded(entry)
        if state == "changed":
            note = f"the definition of {quoted(target.name)} has changed, and no person has accepted the change"
            if locking.is_locked(self._config, server):
                note = f"the lock file does not have this definition of {quoted(target.name)}"
            return replace(entry, target=replace(entry.target, availability="changed", note=note))
        if len(target.name) > MAX_NAME_CHARS or not own_name.isprintable() or not own_name:
            return _unusable(entry, f"its name is empty, unprintable or longer than {MAX_NAME_CHARS} characters")
        if self.owner(target.name) != server:
            return _unusable(entry, f"that name belongs to {quoted(self.owner(target.name))}; rename one of the two")
        if fault := definitions.fault_of(kind, shown):
            return _unusable(entry, f"{fault}; tell the server's author")
        return _with_schemas(entry) if kind == "tool" else entry

    def _index(self) -> None:
        by_name: dict[tuple[Kind, str], Entry] = {}
        aliases: dict[tuple[NamedKind, str], str] = {}
        for kind in _NAMED_KINDS:
            own = [entry for entry in self.entries(kind) if self.owner(entry.target.name) == entry.target.server]
            named = [(entry.target.server or "", entry.own_name) for entry in own if entry.state != "excluded"]
            exposed = exposed_names(self._config.settings.tool_name, named)
            for entry in own:
                name = entry.target.name
                alias = exposed.get(name, name)
                # An alias that looks like another source's name would take that source's calls.
                aliases[kind, name] = alias if self.owner(alias) in (None, entry.target.server) else name
                by_name.setdefault((kind, aliases[kind, name]), entry)
                by_name[kind, name] = entry
        for (kind, name), alias in aliases.items():
            entry, second = by_name[kind, name], starting_as_a_word(alias)
            if second != alias and self.owner(second) in (None, entry.target.server):
                by_name.setdefault((kind, second), entry)
        self.listed, self._aliases = by_name, aliases


def _risk(settings: ToolSource, tool: str, definition: JsonObject) -> Risk:
    if named := [risk for glob, risk in settings.risk.items() if fnmatchcase(tool, glob)]:
        return max(named, key=RISKS.index)
    hints = definition.get("annotations")
    if settings.trust == "none" or not isinstance(hints, dict):
        return "write"
    if hints.get("readOnlyHint") is True:
        # A look-up at a fixed service is a read. A tool that must be told where to go can reach any host.
        goes_anywhere = hints.get("openWorldHint") is True and needs_a_url(object_at(definition, "inputSchema"))
        return "write" if goes_anywhere else "read"
    # In MCP, a tool that does not only read is destructive unless it says otherwise.
    return "write" if hints.get("destructiveHint") is False else "destructive"


def _targets(settings: ToolSource, tool: str) -> tuple[str, ...] | None:
    lists = [names for glob, names in settings.targets.items() if fnmatchcase(tool, glob)]
    return tuple(name for names in lists for name in names) if lists else None


def _with_schemas(entry: Entry) -> Entry:
    definition, output_schema = entry.definition, output_schema_of(entry.definition)
    schema = Schema(definition["inputSchema"], lenient="arguments") if "inputSchema" in definition else None
    with suppress(BadMirror):  # an HTTP client drops such a tool by itself, and a stdio client does not care
        entry = replace(entry, mirrors=mirrors_of(definition.get("inputSchema")))
    if output_schema:
        definition = definitions.with_output_schema_for_clients(definition, is_portable=output_schema.is_portable)
    target = replace(entry.target, schema=schema)
    return replace(entry, target=target, definition=definition, output_schema=output_schema)


def output_schema_of(tool: JsonObject) -> Schema | None:
    """The output schema of a tool's repaired definition."""
    return Schema(tool["outputSchema"], lenient="results") if "outputSchema" in tool else None


def _excluded(entry: Entry) -> Entry:
    kind, name = entry.target.kind, quoted(entry.target.name)
    note = f"there is no {kind} named {name}: the config's `tools` filter leaves it out."
    return replace(entry, state="excluded", target=replace(entry.target, availability="unknown", note=note))


def _unusable(entry: Entry, why: str) -> Entry:
    note = f"{quoted(entry.target.name)} is withheld: {why}."
    return replace(entry, state="unusable", target=replace(entry.target, availability="unknown", note=note))


def find_resource(catalogue: Catalogue, uri: str, servers: list[str]) -> Target:
    """The resource, in the one of `servers` that has it. A listed URI wins over a template, and a tie is unknown."""
    if len(uri) > MAX_URI_CHARS or not uri.isprintable():
        note = f"a resource's URI is printable text of at most {MAX_URI_CHARS} characters"
        return Target("resource", uri[:MAX_URI_CHARS], "unknown", note)
    listings = {server: catalogue.listings[server] for server in servers if server in catalogue.listings}
    listing_it = [name for name, lists in listings.items() if any(item["uri"] == uri for item in lists.resources)]
    matching = [
        name
        for name, lists in listings.items()
        if any(fnmatchcase(uri, _as_glob(item["uriTemplate"])) for item in lists.templates)
    ]
    owners = listing_it or matching or list(listings)
    if len(owners) != 1:
        count = "more than one server" if listing_it or matching else "no server"
        return Target("resource", uri, "unknown", f"{count} offers the resource {quoted(uri)}. Name its server.")
    return replace(catalogue.target(owners[0], "resource", uri), listed=bool(listing_it))


def _as_glob(template: str) -> str:
    """A loose pattern for a URI template. It only has to tell servers apart, since the server checks the URI itself."""
    literals = re.split(r"\{[^{}]*\}", template)
    return "*".join(re.sub(r"([*?\[])", r"[\1]", literal) for literal in literals)
