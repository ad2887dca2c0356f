"""Writes the formats of services' keys into the package, from the rules of the Kingfisher secret scanner.

This is done at build time because the scanner takes longer to start than a whole hook, and seconds on its first run.
onplan searches for the formats in `core/text/service_keys.py`.
"""

import string
import tempfile
from collections.abc import Iterator
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import regex
from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from kingfisher_sdk import Rules

MODULE = "onplan/core/text/service_key_formats.py"

# The rules for values that a service means to be published.
_PUBLIC = regex.compile(r"public-key|client-id|(?:client|mobile)-sdk|posthog-project")
# A rule's first group is the key. It counts only if no more than flags and a word boundary precede it. Other rules
# take any value near a service's name, and would find the commit in `NETLIFY_COMMIT=...`.
_PARTS = regex.compile(
    r"""
    (?P<flags>\(\?i\))? (?:\\b | \(\?:\^\|(?&set)\))?
    (?: \( (?!\?) (?:\\b)? (?P<key>(?:(?&atom)|(?&group))++) \)
      | (?P<key>(?:(?!(?&end))(?:(?&atom)|(?=\(\?)(?&group)))++) (?=(?&end))  # a rule with no group
    )
    (?P<after>.*)
    (?(DEFINE)
        (?P<set>\[(?:\[:\w+:\]|\\.|[^]])++\])
        (?P<end>(?:\\b | \(\?:(?&set)\|\\z\))?$)
        (?P<atom>(?&set)|\\.|[^()])
        (?P<group>\((?:(?&atom)|(?&group))*+\))
    )
    """,
    regex.VERBOSE | regex.DOTALL,
)
# A mask over a space or an address could hide from a person what a call does.
_MORE_THAN_A_WORD = regex.compile(r" |\\s|://")
# Every JWT starts with `eyJ`, and onplan finds those by their general shape.
_USABLE_START = regex.compile(r"(?!eyJ$)[A-Za-z0-9][\w/.~:-]{2,}")
# A start ends where more than a few characters can follow, or at any choice once it is long enough.
_FEW, _ENOUGH = 5, 8


def starts_of(key: regex.Pattern, start: str = "") -> Iterator[str]:
    """The fixed texts that the key can start with."""
    longer = [start + char for char in string.printable if key.fullmatch(start + char, partial=True)]
    if not longer or len(longer) > _FEW or (len(longer) > 1 and len(start) >= _ENOUGH):
        yield start
    else:
        for each in longer:
            yield from starts_of(key, each)


def formats() -> Iterator[tuple[str, tuple[str, ...], str]]:
    """The name, the starts and the RE2 pattern of each kind of key that its own text gives away."""
    rules = Rules(cache=False)
    for rule in (rules.detail(each["id"]) for each in rules.metadata()):
        parts = _PARTS.fullmatch(rule["detection_regex"])
        if not parts or not rule["visible"] or rule["path"] or _PUBLIC.search(rule["id"]):
            continue
        if _MORE_THAN_A_WORD.search(parts["key"]):
            continue
        if starts := tuple(filter(_USABLE_START.fullmatch, starts_of(regex.compile(parts["key"], regex.V1)))):
            rest = "" if parts["after"] else r"[\w-]*"
            yield rule["id"], starts, f"(?{'i' if parts['flags'] else ''}:{parts['key']}){rest}"


def module_text() -> str:
    scanner = distribution("kingfisher-secret-scanner")
    [file] = (each for each in scanner.files or () if each.match("licenses/NOTICE"))
    notice = "".join(f"# {line}\n" for line in file.read_text(encoding="utf-8").splitlines())
    rows = "".join(f"    {each!r},\n" for each in formats())
    return (
        f'"""Written by hatch_build.py from the rules of {scanner.name} {scanner.version}. Do not edit."""\n\n'
        f"{notice}\nFORMATS: tuple[tuple[str, tuple[str, ...], str], ...] = (\n{rows})\n"
    )


class KeyFormats(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._folder = tempfile.TemporaryDirectory()
        if version == "editable":
            file = Path(self.root, "src", MODULE)
        else:
            file = Path(self._folder.name, "formats.py")
            build_data["force_include"][str(file)] = MODULE
        file.write_text(module_text(), encoding="utf-8")

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._folder.cleanup()
