"""What a call does, in one line that names its action and its targets."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice

from onplan.core.concern import Concern
from onplan.core.display.marked_words import (
    COMMAND_CHARS,
    ITEMS_NAMED,
    ValueFormat,
    Words,
    joined,
    listed,
)
from onplan.core.jsonvalue import Json, JsonObject
from onplan.core.risk import host_tools
from onplan.core.text.masking import Masker
from onplan.core.text.wording import counted
from onplan.core.values.target_names import is_target
from onplan.core.values.target_shapes import has_target_shape, names_nothing

_ARGUMENTS_NAMED = 4
_PLACES_SEARCHED = 2000
# A server chooses its tools' names. One reads as a phrase only if it is a few words, and the first is one of these.
_VERBS = frozenset(
    """add append apply approve archive assign book cancel checkout clone close comment commit copy create delete deploy
    disable download drop edit enable execute fetch forward get insert install invite kill list merge move open pay post
    publish push read rebase refund reject remove rename reply reschedule reserve reset restart restore revert revoke
    run save schedule search send set share start stop submit transfer update upload write""".split()  # noqa: SIM905
)
RECIPIENTS = frozenset(["to", "recipient", "recipients"])
_OBJECTS = frozenset(["path", "paths", "file", "file_path", "filename", "url"])
AMOUNTS = frozenset(["amount", "price", "quantity"])
_PLAIN_NAME = re.compile(r"[a-z]{1,12}(?:_[a-z]{1,12})?")
_PLAIN_SERVER = re.compile(r"[A-Za-z0-9]{1,16}(?:[_-][A-Za-z0-9]{1,16})?")
_HOST_TOOLS = {
    host_tools.SHELL: "Run a command",
    host_tools.EDIT: "Change a file",
    host_tools.READ: "Read a file",
    host_tools.FETCH: "Fetch a web page",
    host_tools.SEARCH: "Search the web",
}


def action(kind: str, tool: str, args: JsonObject, masker: Masker | None, concerns: Iterable[Concern] = ()) -> Words:
    """What a call does. The arguments that `concerns` are about are named first, if they are planned."""
    show = ValueFormat(masker)
    if kind == "plan":
        return _adding(args["added"], show)
    if kind == "resource":
        return "Read the resource ", *show.value(tool)
    if kind == "sampling":
        return "Let the server ", *show.name(tool), " send a prompt to the model"
    if words := _of_a_host(tool, args, show):
        return words
    server, name = _server_and_name(tool)
    doing = ("Get the prompt ", *show.name(name)) if kind == "prompt" else _doing(server, name, show)
    first = [concern.argument for concern in concerns if concern.kind != "extra"]
    return *doing, *_targets(tool, args, first, show, follows_a_verb=len(doing) == 1), *_through(server, show)


def tool_words(tool: str, kind: str = "tool") -> Words:
    """What a tool does, with nothing that the model chose: "Send email, through mail". It may leave the machine."""
    if kind in ("plan", "resource"):
        return ("Add steps to the plan" if kind == "plan" else "Read a resource",)
    return action(kind, tool, {}, None)


def _of_a_host(tool: str, args: JsonObject, show: ValueFormat) -> Words | None:
    if tool == host_tools.SHELL and "command" in args:
        return "Run ", *show.value(args["command"], limit=COMMAND_CHARS), _place_of_a_command(args)
    verb, name = {
        host_tools.EDIT: ("Change ", "paths"),
        host_tools.READ: ("Read ", "paths"),
        host_tools.FETCH: ("Fetch ", "url"),
        host_tools.SEARCH: ("Search the web for ", "query"),
    }.get(tool, ("", ""))
    if verb and args.get(name):
        return verb, *show.values(args[name])
    return (_HOST_TOOLS[tool],) if tool in _HOST_TOOLS else None


def _place_of_a_command(args: JsonObject) -> str:
    if args.get(host_tools.SANDBOXED) is True:
        return " in the sandbox"
    if host_tools.asks_to_leave_the_sandbox(args) or args.get(host_tools.SANDBOXED_WITH_HOSTS) is True:
        return " with access beyond the sandbox"
    return ", possibly with no sandbox"


def _server_and_name(tool: str) -> tuple[str, str]:
    """A host's own tool has no server, and nor has a program's function."""
    if tool.startswith(other := f"{host_tools.GROUP}__other__"):
        return "", tool.removeprefix(other)
    server, found, name = tool.removeprefix(f"{host_tools.GROUP}__mcp__").partition("__")
    return (server, name) if found and name else ("", tool)


def _doing(server: str, name: str, show: ValueFormat) -> Words:
    is_plain = len(name) <= 40 and re.fullmatch(r"[A-Za-z_-]+", name)
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[_-]", " ", name).lower().split() if is_plain else []
    words = words[1:] if words[:1] == [server.lower()] else words
    if words and words[0] in _VERBS and len(words) <= 4:
        return (" ".join(words).capitalize(),)
    return "Use the tool ", *show.name(name)


def _through(server: str, show: ValueFormat) -> Words:
    if not server:
        return ()
    return (f", through {server}",) if _PLAIN_SERVER.fullmatch(server) else (", through ", *show.name(server))


def _targets(tool: str, args: JsonObject, first: list[str], show: ValueFormat, *, follows_a_verb: bool) -> Words:
    """The arguments that say where the call acts. Recipients come first, so that no other argument crowds them out."""
    places = list(islice(_places(args), _PLACES_SEARCHED + 1))
    found = [
        (place, names, value)
        for place, names, value in places[:_PLACES_SEARCHED]
        if not names_nothing(value) and (names[-1] in AMOUNTS or is_a_target(tool, names, value))
    ]
    found.sort(key=lambda each: rank(each[0], is_planned=each[0] in first))
    named = [(place, value) for place, _, value in found[:_ARGUMENTS_NAMED]]
    words: Words = ()
    for lead, usual in ((" ", _OBJECTS if follows_a_verb else ()), (" to ", RECIPIENTS)):
        if pair := next((pair for pair in named if pair[0] in usual), None):
            named.remove(pair)
            words += (lead, *show.values(pair[1], pair[0]))
    rest = [(*_argument(place, show), " ", *show.values(value, place)) for place, value in named]
    if len(places) > _PLACES_SEARCHED:
        rest.append(("many more arguments",))
    elif len(found) > _ARGUMENTS_NAMED:
        rest.append((counted(len(found) - _ARGUMENTS_NAMED, "more target"),))
    return (*words, ", with " if words else " with ", *listed(rest)) if rest else words


def rank(place: str, *, is_planned: bool) -> int:
    """The order in which targets are named. A call can add any number of arguments, but cannot outrank these."""
    name = place.partition("[")[0]
    return [name in RECIPIENTS, is_planned, name in ("cc", "bcc"), name in _OBJECTS | AMOUNTS, True].index(True)


def _places(args: JsonObject) -> Iterator[tuple[str, tuple[str, ...], Json]]:
    """Each value that is no object and no list of objects, with its place and the names that lead to it.

    Outer places come first.
    """
    queue: list[tuple[str, tuple[str, ...], Json]] = [(name, (name,), value) for name, value in args.items()]
    for place, names, value in queue:
        if len(queue) > 2 * _PLACES_SEARCHED:
            yield place, names, None if isinstance(value, dict) else value
        elif isinstance(value, dict):
            queue += [(f"{place}.{name}", (*names, name), item) for name, item in value.items()]
        elif isinstance(value, list) and any(isinstance(item, dict) for item in value):
            queue += [(f"{place}[{index}]", names, item) for index, item in enumerate(value)]
        else:
            yield place, names, value


def is_a_target(tool: str, names: tuple[str, ...], value: Json) -> bool:
    if (verdict := is_target(tool, names, is_destructive=True)) is not None:
        return verdict
    items = value[:_PLACES_SEARCHED] if isinstance(value, list) else [value]
    return any(isinstance(item, str) and has_target_shape(names[-1], item) for item in items)


def _argument(place: str, show: ValueFormat) -> Words:
    return (place.replace("_", " "),) if _PLAIN_NAME.fullmatch(place) else show.name(place)


def _adding(added: list[JsonObject], show: ValueFormat) -> Words:
    steps = [_step(item, show) for item in added[:ITEMS_NAMED]]
    more = [(f"and {len(added) - ITEMS_NAMED:,} more",)] if len(added) > ITEMS_NAMED else []
    return f"Add {counted(len(added), 'step')} to the plan: ", *joined([*steps, *more], "; ")


def _step(item: JsonObject, show: ValueFormat) -> Words:
    """A step reads as the call that it allows if it spells out every argument. Otherwise only its tool is named."""
    args, tool = item.get("args", {}), item["tool"]
    specs = (
        {name: spec if isinstance(spec, dict) else {"equals": spec} for name, spec in args.items()}
        if (isinstance(args, dict))
        else {}
    )
    exact = {name: spec["equals"] for name, spec in specs.items() if "equals" in spec}
    varies = [name for name in specs if name not in exact and is_target(tool, (name,), is_destructive=True)]
    if varies or item.get("free") or not exact:
        first, *rest = tool_words(tool)
    else:
        first, *rest = action("tool", tool, exact, show.masker)
    return f"{first[0].lower()}{first[1:]}", *rest
