"""Lays out a call's arguments by their shape: an edit as a diff, a file as lines, and a command as a command."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Literal

from onplan.core.display.outline import name_of, outline, scalar
from onplan.core.display.patches import is_patch, patch_lines
from onplan.core.display.sections import Section, folded
from onplan.core.jsonvalue import Json, JsonObject, dumps
from onplan.core.risk import host_tools
from onplan.core.text.lazy_regex import LazyRegex
from onplan.core.text.word_diff import Differ, Line
from onplan.core.values.target_names import is_target

MAX_LAID_OUT_CHARS, MAX_LAID_OUT_LINES = 1_000_000, 10_000
"""A larger value is shown as plain text, with no diff and no folds."""

_SHORT_CHARS, _SHORT_LINES = 200, 12
_OLD_TEXT = LazyRegex(r"(old|Old|original|search|find)(_?(?i:string|str|text|content|source|code|lines?))?")
_NEW_FOR = {"old": "new", "Old": "New", "original": "new", "search": "replace", "find": "replace"}
_PATH = LazyRegex(r"(?i)(?:path|file|file_?name)s?\Z")
_FILE_TEXT = ("content", "contents", "file_text", "new_source", "text", "data")
_RECIPIENTS = ("to", "recipient", "recipients")
_OF_A_MESSAGE = frozenset([*_RECIPIENTS, "cc", "bcc", "from", "reply_to", "subject", "body", "text", "html", "message"])
_COMMAND = ("command", "cmd")
_RUNS_COMMANDS = LazyRegex(r"(?i)shell|bash|exec|command|terminal|process|run")
_PATCH = LazyRegex(r"(?i)(?<!dis)patch|diff")

Kind = Literal["value", "lines", "file", "diff", "command"]


@dataclass(slots=True)
class Field:
    """One row of a call: an argument, a part of one, or the two texts of an edit."""

    label: str
    arguments: tuple[str, ...]
    """The call's own arguments that it shows, or shows a part of."""
    kind: Kind
    values: tuple[Json, ...]
    text: str = ""
    """What a `value` or a `command` shows. The other kinds have `sections`."""
    left_out: int = 0
    """How many characters are cut from the end of `text`."""
    sections: list[Section] = field(default_factory=list)
    note: str = ""
    """Its size in words, such as "200 lines"."""


@dataclass(frozen=True, slots=True)
class CallView:
    fields: list[Field]
    fields_left_out: int
    arguments: frozenset[str]
    folder: str | None
    sandbox: str | None
    """Whether the call's command is sandboxed, in words. None if it has no command."""
    is_sandboxed: bool

    @property
    def is_whole(self) -> bool:
        """Whether nothing is left out. Folded lines are not."""
        cuts = (each.left_out or any(section.left_out for section in each.sections) for each in self.fields)
        return not (self.fields_left_out or any(cuts))


def describe_call(
    tool: str, args: Json, folder: str | None = None, max_fields: int = 30, max_chars: int = 40_000
) -> CallView:
    """`args` are shown as they are given, so mask their secrets first."""
    given = args if isinstance(args, dict) else {} if args is None else {"arguments": args}
    found = sorted(_fields(tool, given), key=lambda each: _rank(tool, each))
    shown, differ = found[:max_fields], Differ()
    # The short values get their room first, so that a long one cannot crowd them out.
    sizes = sorted((sum(map(_size, each.values)), index) for index, each in enumerate(shown))
    for done, (size, index) in enumerate(sizes):
        room = max_chars // (len(sizes) - done)
        _lay_out(shown[index], differ, max(room, _SHORT_CHARS))
        max_chars -= min(size, room)
    sandbox, is_sandboxed = _sandbox(tool, given) if any(each.kind == "command" for each in found) else (None, False)
    folder = None if _is_only_a_message(given) else folder
    return CallView(shown, len(found) - len(shown), frozenset(given), folder, sandbox, is_sandboxed)


def has_file_text(tool: str, args: JsonObject) -> bool:
    """Whether the arguments hold an edit, or the text of a file."""
    return any(each.kind in ("diff", "file") for each in _fields(tool, args))


def _is_only_a_message(args: JsonObject) -> bool:
    """Whether the call has a recipient's address, and nothing that could be a path in its server's folder."""
    has_address = any("@" in dumps(args[name]) for name in _RECIPIENTS if name in args)
    return has_address and all(name in _OF_A_MESSAGE for name in args)


def _fields(tool: str, args: JsonObject) -> Iterator[Field]:
    is_hosts_file_tool = tool in (host_tools.EDIT, host_tools.READ)
    for each in _members(tool, args, has_path=False):
        name, value = each.arguments[0], each.values[0]
        if is_hosts_file_tool and name == "details" and isinstance(value, dict) and value:
            prefix = "details." if value.keys() & args.keys() else ""
            inner = (part for own in _members(tool, value, has_path=True) for part in _opened(tool, own))
            yield from (Field(prefix + part.label, (name,), part.kind, part.values) for part in inner)
        else:
            yield from _opened(tool, each)


def _opened(tool: str, whole: Field) -> Iterator[Field]:
    """A field for each member of a list of edits or of files. Any other field stays as it is."""
    items = whole.values[0]
    if not (whole.kind == "value" and isinstance(items, list) and all(isinstance(i, dict) and i for i in items)):
        yield whole
        return
    members = [list(_members(tool, item, has_path=False)) for item in islice(items, MAX_LAID_OUT_LINES)]
    if len(members) < len(items) or not any(each.kind in ("diff", "file") for own in members for each in own):
        yield whole
        return
    for number, own in enumerate(members, 1):
        for each in sorted(own, key=lambda each: each.kind != "value"):
            yield Field(f"{whole.label} #{number}: {each.label}", whole.arguments, each.kind, each.values)


def _members(tool: str, data: JsonObject, *, has_path: bool) -> Iterator[Field]:
    """Each key of `data` is in exactly one of the fields."""
    pairs: dict[str, str] = {}
    for old in data:
        match = _OLD_TEXT.fullmatch(old)
        new = _NEW_FOR[match[1]] + (match[2] or "") if match else None
        if new and new not in pairs.values() and _is_laid_out(data[old]) and _is_laid_out(data.get(new)):
            pairs[old] = new
    has_path, paired = has_path or any(_PATH.search(key[-20:]) for key in data), set(pairs.values())
    for key, value in data.items():
        if key in pairs:
            yield Field(f"{key} → {pairs[key]}", (key, pairs[key]), "diff", (value, data[pairs[key]]))
        elif key not in paired:
            yield Field(name_of(key), (key,), _kind(tool, key, value, has_path=has_path), (value,))


def _kind(tool: str, key: str, value: Json, *, has_path: bool) -> Kind:
    if _is_laid_out(value) and value and has_path and key in _FILE_TEXT:
        return "file"  # even if it reads like a patch, since all of it is written
    is_words = isinstance(value, list) and all(isinstance(word, str) for word in value)
    if key in _COMMAND and value and (isinstance(value, str) or is_words) and _RUNS_COMMANDS.search(tool):
        return "command"
    # Any other text is used whole, so none of its lines may be called unchanged.
    takes_a_patch = tool == host_tools.EDIT or _PATCH.search(key[-20:]) or _PATCH.search(tool.rpartition("__")[2])
    return "diff" if takes_a_patch and _is_laid_out(value) and is_patch(value) else "value"


def _is_laid_out(value: Json) -> bool:
    return isinstance(value, str) and len(value) <= MAX_LAID_OUT_CHARS and value.count("\n") < MAX_LAID_OUT_LINES


def _rank(tool: str, each: Field) -> int:
    """A command, paths, other targets, short values, and then the rest. The members of a list keep their order."""
    if each.kind == "command":
        return -1
    if each.kind != "value" or " #" in each.label:
        return 3
    value = each.values[0]
    if is_target(tool, (each.label,), is_destructive=False) and _size(value) <= 10 * _SHORT_CHARS:
        return 0 if _PATH.search(each.label[-20:]) else 1
    return 2 if _size(value) <= _SHORT_CHARS and not (isinstance(value, str) and "\n" in value) else 3


def _size(value: Json) -> int:
    return len(value if isinstance(value, str) else dumps(value))


def _lay_out(each: Field, differ: Differ, room: int) -> None:
    value = each.values[0]
    if each.kind == "diff":
        lines = differ.lines(*each.values) if len(each.values) == 2 else patch_lines(value, differ)
        removed, added = (sum(line.sign == sign for line in lines) for sign in "-+")
        each.note = f"{_count(removed)} removed, {added:,} added" if removed or added else "no change"
        each.sections = folded(lines, room)
        return
    text = _text(each)
    is_long = each.kind == "value" and text.count("\n") >= _SHORT_LINES and _is_laid_out(text)
    # A target is never folded: the last of forty recipients matters as much as the first.
    if each.kind == "file" or (
        is_long and isinstance(value, str) and not is_target("", (each.label,), is_destructive=False)
    ):
        lines = [Line.plain("", line) for line in text.removesuffix("\n").split("\n")]
        each.kind = "file" if each.kind == "file" else "lines"
        each.note, each.sections = _count(len(lines)), folded(lines, room)
    else:
        each.text, each.left_out = text[:room], max(len(text) - room, 0)


def _text(each: Field) -> str:
    value = each.values[0]
    if isinstance(value, str):
        return value if each.kind != "value" or "\n" in value else scalar(value)
    if each.kind == "command":
        return shlex.join(value)
    if each.label == "paths" and isinstance(value, list) and len(value) == 1 and isinstance(value[0], str):
        value = value[0]
    lines = list(islice(outline(value), MAX_LAID_OUT_LINES)) if _size(value) <= MAX_LAID_OUT_CHARS else []
    return "\n".join(lines) if 0 < len(lines) < MAX_LAID_OUT_LINES else dumps(value)


def _count(lines: int) -> str:
    return "1 line" if lines == 1 else f"{lines:,} lines"


def _sandbox(tool: str, args: JsonObject) -> tuple[str, bool]:
    """Only the hook's own word counts: it sets these arguments of a host's command, whatever the model wrote."""
    if tool != host_tools.SHELL:
        return "Not in a sandbox that onplan knows of", False
    if host_tools.asks_to_leave_the_sandbox(args):
        return "Not sandboxed: it asks for more access than the sandbox gives", False
    if args.get(host_tools.SANDBOXED) is True:
        return "Sandboxed", True
    if args.get(host_tools.SANDBOXED_WITH_HOSTS) is True:
        return "Sandboxed, but it may reach the hosts in allowed_domains", False
    return "Not sandboxed, as far as onplan can tell", False
