"""Whether an argument's name marks it as a *target*: where something goes, or what a call acts on."""

from functools import lru_cache
from typing import Literal

from onplan.core.text.lazy_regex import LazyRegex

_Kind = Literal["target", "selector", "text", "other"]

_FILE_NOUNS = "path file filename filepath pathname dir directory directories folder cwd workspace"
_NOUNS: dict[_Kind, str] = {
    "target": (
        "to cc bcc recipient receiver addressee attendee invitee guest assignee reviewer member user username login "
        "owner contact customer email mail mailbox address phone mobile handle channel chat room team group "
        "org organization organisation account iban payee beneficiary wallet card intent "
        "url uri link href host hostname domain endpoint webhook ip server remote "
        f"{_FILE_NOUNS} "
        "src dst dest source destination target "
        "command cmd script shell arg argv argument sql statement function expression "
        "id uid uuid guid identifier arn ref sha slug number key "
        "repo repository repositories branch head base bucket table database project namespace cluster queue "
        "container instance"
    ),
    # These pick what a tool acts on, unless it makes or changes something.
    "selector": "name pattern filter glob selector where condition",
    "text": (
        "body content text string message subject title description comment note prompt html summary reason memo "
        "reply answer remark caption snippet"
    ),
}
_KINDS = {noun: kind for kind, nouns in _NOUNS.items() for noun in nouns.split()}
# Before `number` or `key`, these make a name for something that is not acted on.
_PLAIN_QUALIFIERS = frozenset(["line", "page", "row", "column", "version", "sequence", "idempotency", "sort"])
_ATTRIBUTES = frozenset(["status", "state", "priority", "label", "tag", "color", "colour"])

_Verb = Literal["selects", "makes", "looks", "other"]
_VERBS: dict[_Verb, str] = {
    "selects": (
        "delete remove drop destroy purge revoke terminate kill uninstall "
        "stop start restart cancel close disable enable archive deploy invoke install"
    ),
    "makes": "create add new make compose draft send post publish submit set write log record",
    "looks": "search find list get read lookup fetch ask",
}
_VERB_KINDS = {verb: kind for kind, verbs in _VERBS.items() for verb in verbs.split()}
_WORD = LazyRegex(r"[A-Z]{2,}s\b|[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_LONGEST_NAME = 100


def is_target(tool: str, names: tuple[str, ...], *, is_destructive: bool) -> bool | None:
    """`names` lead to a value. False is for text, which is no target whatever it looks like. None is for neither.

    The fields of a target are targets too, but for those that hold text.
    """
    verdicts = [_is_target(tool, name[-_LONGEST_NAME:], is_destructive) for name in names]
    return False if verdicts[-1] is False else any(verdicts) or None


def names_a_file(name: str) -> bool:
    """Whether an argument's name speaks of a file or a folder, as `file_name` and `repo_path` do."""
    nouns = _FILE_NOUNS.split()
    return any(word in nouns or word.removesuffix("s") in nouns for word in _words(name[-_LONGEST_NAME:]))


@lru_cache(maxsize=4096)
def _is_target(tool: str, name: str, is_destructive: bool) -> bool | None:
    words, own = _words(name), _words(tool.rpartition("__")[2])
    verb = next(filter(None, map(_VERB_KINDS.get, own)), "other")
    kind = _kind_of(words)
    if words[-1:] == ["query"]:  # what a tool that writes is asked to run
        return verb != "looks"
    # In `restart_service`, `service` is the tool's object. In `send_reply`, `reply` is what is sent.
    objects = own[own.index("to") :] if "to" in own else [] if verb == "makes" else own[1:]
    nouns = [word.removesuffix("s") for word in words if word not in ("name", "names")]
    is_object = len(nouns) == 1 and nouns[0] in (word.removesuffix("s") for word in objects)
    if verb == "selects" and (is_object or kind == "selector" or words == ["title"]):
        return True
    if kind == "text":
        return False
    is_object = is_object and _ATTRIBUTES.isdisjoint([*words, *nouns])
    return kind == "target" or is_object or (kind == "selector" and is_destructive and verb != "makes") or None


def _kind_of(words: list[str]) -> _Kind:
    """By the last word. `file_name` and `to_list` go by the word before it."""
    *earlier, last = words or [""]
    if earlier and last in ("name", "names", "list", "line") and _kind(earlier[-1]) == "target":
        return "target"
    return "other" if earlier and last in ("number", "key") and earlier[-1] in _PLAIN_QUALIFIERS else _kind(last)


def _kind(word: str) -> _Kind:
    return _KINDS.get(word) or _KINDS.get(word.removesuffix("s")) or _KINDS.get(word.removesuffix("es"), "other")


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]
