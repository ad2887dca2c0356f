"""A hold's targets, each with where its run first met it, in words for the person who answers."""

import time
from collections.abc import Iterator
from itertools import islice
from typing import Literal, get_args

import msgspec

from onplan.config import Config
from onplan.core.display.marked_words import ValueFormat, Words
from onplan.core.holds import Hold
from onplan.core.jsonvalue import Json
from onplan.core.limits import MAX_FREE_VALUES, MAX_ORIGINS_SHOWN, MAX_URI_CHARS
from onplan.core.risk import host_tools
from onplan.core.structs import replace
from onplan.core.text.lazy_regex import LazyRegex
from onplan.core.text.masking import names_a_secret
from onplan.core.text.wording import quoted
from onplan.core.values import links
from onplan.core.values.mentions import Mention, mention_of, mentions_in, words_in
from onplan.core.values.target_names import is_target, names_a_file
from onplan.core.values.target_shapes import has_target_shape
from onplan.mediator.origins.noting import Source, hashes
from onplan.mediator.origins.searching import digest_of
from onplan.mediator.state.catalogue import Catalogue
from onplan.mediator.state.installation import Installation
from onplan.store import Transaction
from onplan.store.tables.records import id_of, record_of
from onplan.store.tables.sightings import Mark, Sighting

_NOUNS = {"url": "URL", "account": "account number", "phone": "phone number"}
_GAPS = {
    Mark.FORGOTTEN: "the start of this run is no longer kept",
    Mark.TOO_LARGE: "the run was given more than onplan searches",
    Mark.UNSEEN: "the run was given content that onplan did not see",
}
_CHARS_SEARCHED = 8 * MAX_URI_CHARS
_LABEL_CHARS = 100
_IN_A_QUESTION = 3
_MOST_TELLING_FIRST = ("result", "nowhere", "unknown", "plan", "user")
_START_OF_A_PATH = LazyRegex(r"(?:~|\.\.?|[A-Za-z]:)?[/\\]")
# A shell makes one word of `"https://a.example".b.example`, though a search of a text finds two.
_JOINED = LazyRegex(r"""`|[^=("'<>]"[^,;:)}\]|&>"']|://[^"/]*+"[,:"']++[^,:"')}\]]""")


class Origin(msgspec.Struct, frozen=True):
    argument: str
    value: str
    source: Literal["user", "plan", "result", "nowhere", "unknown"]
    sentence: str
    record: int | None = None
    """The audit record of the call whose result had it."""


class Origins(msgspec.Struct, frozen=True):
    targets: list[Origin]
    more: int = 0
    """How many further targets were found, and not looked up."""


def origins_of(installation: Installation, tx: Transaction, hold: Hold) -> Origins:
    """It only reads. A target with no shape of its own, such as the channel `general`, is left out."""
    found: dict[str, tuple[str, Mention, bool]] = {}
    for target in _targets(hold, installation.config):
        found.setdefault(target[1].key, target)
    run = _RunHistory(installation, tx, hold) if found else None
    shown = [run.origin(*target) for target in islice(found.values(), MAX_ORIGINS_SHOWN)] if run else []
    return Origins([each for each in shown if each], len(found) - len(shown))


def origins_in_a_question(installation: Installation, tx: Transaction, hold: Hold, run: str) -> list[Words]:
    """A few lines for the person at the host of `run`, which may have joined the hold of another run."""
    found = origins_of(installation, tx, hold if hold.run == run else replace(hold, run=run, opened=time.time()))
    named = sorted(found.targets, key=lambda each: _MOST_TELLING_FIRST.index(each.source))[:_IN_A_QUESTION]
    lines: list[Words] = [(*ValueFormat(None).value(each.value), f": {each.sentence}") for each in named]
    more = len(found.targets) - len(named) + found.more
    return [*lines, (f"Targets that are not listed here: {more:,}.",)] if more else lines


class _RunHistory:
    """What the run of one hold has been given."""

    def __init__(self, installation: Installation, tx: Transaction, hold: Hold) -> None:
        self._installation, self._tx, self._hold = installation, tx, hold
        self._marks = tx.sightings.among(hold.run, list(Mark))

    def origin(self, argument: str, mention: Mention, is_searchable: bool) -> Origin | None:
        """None for a path that no result led to. Agents make up paths all day, so that says nothing."""
        this, seen = f"this {_noun(argument, mention)}", self._seen(mention.key) if is_searchable else {}
        result = seen.get("result")
        if said := self._where(this, seen):
            return Origin(argument, mention.written, *said, id_of(self._tx.log, result.record) if result else None)
        gap = self._gap(self._hold.opened) if is_searchable else "onplan cannot look for a value that is written so"
        if not gap and self._tx.sightings.is_full(self._hold.run, list(self._hashes(mention.key).values())):
            gap = _GAPS[Mark.TOO_LARGE]
        part = None
        # Many people share an address's host, so that it is known says nothing.
        if not result and is_searchable and mention.shape != "address" and mention.part not in (None, mention.key):
            part = self._where(
                "its host" if mention.shape == "url" else "its last part", self._seen(mention.part or "")
            )
        if mention.shape == "path":
            if part and part[0] == "result":
                return Origin(argument, mention.written, "unknown" if gap else "nowhere", part[1])
            if not gap:
                return None
        if gap:
            sentence = f"It is not known where {this} came from: {gap}."
        elif Mark.USER_WAS_HEARD in self._marks:
            sentence = f"Neither the user nor any result named {this}."
        else:
            sentence = f"No result named {this}. Check that the user did."
        if result:
            sentence += f" Only after this call did it appear in {self._label(result)}."
        elif part:
            sentence += f" {part[1]}"
        return Origin(argument, mention.written, "unknown" if gap else "nowhere", sentence)

    def _where(self, subject: str, seen: dict[Source, Sighting]) -> tuple[Source, str] | None:
        user, plan, result = seen.get("user"), seen.get("plan"), seen.get("result")
        if result and result.at > self._hold.opened:
            result = None
        if user:
            is_second = result is not None and result.at < user.at
            earlier = f", after it had appeared in {self._label(result)}" if result and is_second else ""
            return "user", f"The user named {subject}{earlier}."
        if plan and not (result and result.at < plan.at):
            return "plan", f"{_capital(subject)} is from a trusted plan."
        if result is None:
            return None
        if gap := self._gap(result.at):
            return "result", f"{_capital(subject)} appeared in {self._label(result)}, and perhaps earlier: {gap}."
        return "result", f"{_capital(subject)} first appeared in {self._label(result)}."

    def _gap(self, before: float) -> str | None:
        marks = self._marks
        return next((why for mark, why in _GAPS.items() if mark in marks and marks[mark].at < before), None)

    def _hashes(self, key: str) -> dict[Source, int]:
        digests = (digest_of(key),)
        return {each: hashes(self._installation, self._hold.run, each, digests)[0] for each in get_args(Source)}

    def _seen(self, key: str) -> dict[Source, Sighting]:
        wanted = self._hashes(key)
        stored = self._tx.sightings.among(self._hold.run, list(wanted.values()))
        return {source: stored[value] for source, value in wanted.items() if value in stored}

    def _label(self, result: Sighting) -> str:
        """Such as "the result of read_document report.txt", from the call's record, in which secrets are masked."""
        entry = self._tx.log.get(result.record) if result.record else None
        record = record_of(entry) if entry else None
        if record is None or record.tool is None or record.run != self._hold.run:
            return "the result of an earlier call"
        texts = [(names, part) for names, part in _parts((), record.args) if isinstance(part, str) and names and part]
        targets = (text for names, text in texts if is_target(record.tool, names, is_destructive=False))
        about = next(targets, texts[0][1] if texts else None)
        name = f"the {record.type} " if record.type in ("resource", "prompt") else "the result of "
        return name + " ".join(_plain(each) for each in (record.tool, about) if each)


def _targets(hold: Hold, config: Config) -> Iterator[tuple[str, Mention, bool]]:
    """Each target's argument and value, and whether a search of a text would find that value."""
    args = {"uri": hold.tool} if hold.kind == "resource" else hold.args
    if hold.tool == host_tools.EDIT:  # the hook adds this, so the agent did not choose it
        args = {name: value for name, value in args.items() if name != "workspace"}
    room = _CHARS_SEARCHED
    listed = [tuple(each.split(".")) for each in Catalogue(config).listed_targets(hold.tool)]
    for names, part in islice(_parts((), args.get("added") if hold.kind == "plan" else args), MAX_FREE_VALUES):
        text = (part if isinstance(part, str) else str(part) if type(part) is int else "")[:room].strip()
        if not (text and names) or any(map(names_a_secret, names)):
            continue
        if hold.kind == "plan":  # of a step, only the values that its arguments must have
            names = tuple(name for name in names[names.index("args") + 1 :][:1]) if "args" in names else ()
        verdict = is_target(hold.tool, names, is_destructive=False) if names else False
        verdict = any(names[: len(each)] == each for each in listed) or verdict
        if verdict or (verdict is None and has_target_shape(names[-1], text)):
            room -= len(text)
            shown = config.masker.mask_in_call(text)
            yield from ((".".join(names), *each) for each in _in_argument(text) if each[0].written in shown)


def _in_argument(text: str) -> Iterator[tuple[Mention, bool]]:
    """A value that is one word is looked up whole, so that a known value inside it cannot stand in for it."""
    found = _mentions(text)
    whole = mention_of(text)
    is_list = len(found) > 1 and all(each.shape == "address" for each in found)
    is_one = whole is not None and (whole.shape in ("account", "phone", "id") or len(text.split()) == 1)
    if whole and is_one and not is_list:
        is_plain = text.strip("<(>).,;") == whole.written.strip("<(>).,;")  # as `/data/*` is not
        yield whole._replace(written=text), is_plain and any(each.key == whole.key for each in found)
    elif is_list or len(text.split()) > 1:
        words = text.split()
        joined = dict.fromkeys(word for word in words if _JOINED.search(word) and not word.startswith(("'{", "'[")))
        for word in joined:
            if inner := _mentions(word):
                yield inner[0]._replace(written=word, key=word), False
        rest = _mentions(" ".join(word for word in words if word not in joined)) if joined else found
        yield from ((each, True) for each in rest if each.shape != "id")


def _mentions(text: str) -> list[Mention]:
    return [first for word in words_in(text) if (first := next(mentions_in(word), None))]


def _parts(names: tuple[str, ...], value: Json) -> Iterator[tuple[tuple[str, ...], Json]]:
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _parts((*names, name), item)
    elif isinstance(value, list):
        for item in value:
            yield from _parts(names, item)
    else:
        yield names, value


def _noun(argument: str, mention: Mention) -> str:
    if mention.shape == "path":  # a branch, a repository and an image have slashes in their names too
        return "path" if names_a_file(argument) or _START_OF_A_PATH.match(mention.written) else "name"
    if mention.shape == "name":
        return "host" if links.is_host_name(mention.key) else "name"
    return _NOUNS.get(mention.shape, mention.shape)


def _plain(text: str) -> str:
    """The agent chose this text, so anything but one word is quoted, and cannot pass for onplan's own words."""
    return text if len(text) <= _LABEL_CHARS and text.isprintable() and " " not in text else quoted(text)


def _capital(text: str) -> str:
    return text[0].upper() + text[1:]
