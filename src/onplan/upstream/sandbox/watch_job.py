"""Tells `new_files.mjs` which folders to watch, and writes the lists of `protected_paths` as regular expressions."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from onplan.core.jsonvalue import JsonObject
from onplan.core.risk.path_list import split
from onplan.core.risk.protected_paths import NOT_SECRETS, ProtectedPaths
from onplan.upstream.sandbox.paths import SET_ASIDE, is_within
from onplan.upstream.sandbox.profile import Profile
from onplan.upstream.sandbox.protected import GIT_STEERING, PACKAGE_FOLDERS

_GIT_STEERING = [f".git/{inner}{name}" for name in GIT_STEERING for inner in ("", "modules/*/**/", "worktrees/*/")]
_GIT_DATA = r"/\.git/(?!(modules|worktrees)(/|$))|/\.git/.*/.*/(objects|refs|logs)$"
# A folder of either name is something else: a repository, or a Python environment.
_STEERING_AS_FILES = (".git", ".env")


def watch_job(profile: Profile, lists: ProtectedPaths) -> JsonObject:
    steering = [*(entry.pattern for entry in lists.steering_entries if entry.for_sandbox), *_GIT_STEERING]
    folders = [path for path in profile.granted if path.is_dir() and not is_within(path, profile.read_only)]
    return {
        "write": [str(path) for path in folders if path in profile.write],
        "read": [str(path) for path in folders if not is_within(path, profile.write)],
        "mounted": list(map(str, [*profile.hidden, *profile.read_only])),
        "links": list(map(str, profile.steering_links)),
        "suffix": SET_ASIDE,
        "names": {
            "steering": _any_of(steering),
            "steeringFile": _any_of(_STEERING_AS_FILES),
            "above": _any_of(folder for pattern in steering for folder in _folders_of(pattern)),
            "secret": _any_of(entry.pattern for entry in lists.secret_entries),
            "notSecret": _any_of(NOT_SECRETS),
            "exempt": _any_of(lists.exempt, end="(/|$)"),
            "skipped": f"{_any_of(PACKAGE_FOLDERS)}|{_GIT_DATA}",
        },
    }


def _folders_of(pattern: str) -> Iterator[str]:
    """The patterns of the folders on the way, such as `.github`. A link of that name leads to a steering file."""
    while (pattern := pattern.rpartition("/")[0]) not in ("", "~", "**"):
        yield pattern


def _any_of(patterns: Iterable[str], end: str = "$") -> str:
    return f"(?:{'|'.join(sorted(set(map(_expression, patterns)))) or '(?!)'}){end}"


def _expression(pattern: str) -> str:
    root, names = split(pattern)
    start = {"": "", "/": "^", "~": f"^{re.escape(str(Path.home().resolve()).rstrip('/'))}"}[root]
    parts = (re.escape(name).replace(r"\*", "[^/]*").replace(r"\?", "[^/]") for name in names)
    return start + "".join("(?:/[^/]+)*" if part == "[^/]*[^/]*" else f"/{part}" for part in parts)
