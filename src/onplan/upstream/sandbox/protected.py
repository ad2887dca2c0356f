"""Finds the secrets and steering files that lie in what a server is given, by the lists in `protected_paths`."""

import glob
import os
import stat
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from onplan.core.risk import protected_paths as lists
from onplan.core.risk.path_list import PathList, has_wildcard, split
from onplan.core.risk.protected_paths import Entry
from onplan.upstream.sandbox.engine import CannotConfine
from onplan.upstream.sandbox.off_limits import OffLimits
from onplan.upstream.sandbox.paths import SET_ASIDE, is_within, links_to, outermost

MAX_ENTRIES = 1_000_000
# What is in these came from a registry, and has test keys that are nobody's secret.
PACKAGE_FOLDERS = frozenset(("node_modules", "site-packages", "__pycache__"))
_FILES_ONLY = frozenset(entry.pattern for entry in lists.WORKSPACE_SECRETS)
_NOT_SECRETS = PathList(Entry(pattern, "") for pattern in lists.NOT_SECRETS)
# In a repository's own folder, each of these tells git what to run or where its settings are.
GIT_STEERING = ("config", "config.worktree", "commondir", "hooks")
_PEM_BYTES = 64 * 1024


@dataclass
class Protected:
    """Real paths. A steering file may not exist yet."""

    secrets: set[Path] = field(default_factory=set)
    steering: set[Path] = field(default_factory=set)
    links: set[Path] = field(default_factory=set)
    """The symbolic links that lead to steering files. No mount can keep a link from being replaced."""


class Search:
    """One search of the disk, for one start of a server."""

    def __init__(self, limits: OffLimits) -> None:
        self.found = Protected()
        self._home = str(Path.home().resolve())
        self._secret_entries = limits.lists.secret_entries
        self._steering_entries = [entry for entry in limits.lists.steering_entries if entry.for_sandbox]
        self._added = limits.lists.secrets
        self._secrets = PathList(self._secret_entries, _FILES_ONLY)
        self._steering = PathList(self._steering_entries, _FILES_ONLY)
        self._exempt = PathList(Entry(pattern, "") for pattern in limits.lists.exempt)
        self._entries = 0
        own = [limits.state_dir, *limits.config_files, *(file for each in limits.env_files for file in _glob(each))]
        fixed = self._fixed(entry for entry in self._secret_entries if entry.for_sandbox)
        self.found.secrets.update(path.resolve() for path in (*own, *fixed))
        self._add_steering(self._fixed(self._steering_entries))
        self._hard_links = {(each.st_dev, each.st_ino) for each in _linked_twice(self.found.secrets)}

    def look_in(self, roots: Iterable[Path], writable: Sequence[Path]) -> None:
        for root in writable:
            names = (entry.pattern for entry in self._steering_entries if not split(entry.pattern)[0])
            self._add_steering(root / name for name in names if not has_wildcard(name) and root.is_dir())
        for root in outermost(roots):
            if not root.is_dir():
                self._look_at(str(root), is_folder=False, is_writable=is_within(root, writable))
            elif root.name not in PACKAGE_FOLDERS:
                self._walk(root, tuple(f"{folder}/" for folder in writable))

    def _fixed(self, entries: Iterable[Entry]) -> Iterator[Path]:
        """The places of the patterns that start at the home folder or the root, also where a variable moves them."""
        moved = [(os.environ.get(name, ""), start) for name, start in lists.MOVED_BY.items()]
        for pattern in (entry.pattern for entry in entries):
            for place, start in [("", ""), (self._home, "~"), *(each for each in moved if each[0][:1] == "/")]:
                if f"{pattern}/".startswith(f"{start}/"):
                    rest = pattern[len(start) :]
                    paths = _glob(glob.escape(place) + rest) if has_wildcard(rest) else [Path(place + rest)]
                    yield from (path for path in paths if not self._is_exempt(str(path)))

    def _is_exempt(self, path: str) -> bool:
        at_home = [f"~{path[len(self._home) :]}"] if path.startswith(f"{self._home}/") else []
        return any(map(self._exempt.find, [path, *at_home]))

    def _add_steering(self, paths: Iterable[Path]) -> None:
        for path in paths:
            if not self._is_exempt(str(path)):
                self.found.steering.add(Path(os.path.realpath(path)))
                self.found.links.update(links_to(path))

    def _walk(self, root: Path, writable: tuple[str, ...]) -> None:
        folders, hidden = [str(root)], set(map(str, self.found.secrets))
        inodes = {inode for _, inode in self._hard_links}
        while folders:
            folder = folders.pop()
            try:
                with os.scandir(folder) as listing:
                    entries = {entry.name: entry for entry in listing}
            except FileNotFoundError:
                continue
            except OSError:  # the server might be able to make it readable
                self.found.secrets.add(Path(folder))
                continue
            self._entries += len(entries)
            if self._entries > MAX_ENTRIES:
                too_many = f"{root} has too many files to search for secrets (over {MAX_ENTRIES:,})."
                raise CannotConfine(f"{too_many} Grant the folders in it that the server needs.")
            is_writable = f"{folder}/".startswith(writable)
            if "/.git/" in f"{folder}/" and "HEAD" in entries and entries.keys() & {"objects", "commondir"}:
                self._add_steering(Path(folder, name) for name in GIT_STEERING if is_writable)
                entries = {name: entry for name, entry in entries.items() if _is_searched_in_git(name)}
            for name, entry in entries.items():
                is_folder = entry.is_dir(follow_symlinks=False)
                if entry.path in hidden or (is_folder and name in PACKAGE_FOLDERS):
                    continue
                if entry.inode() in inodes and (entry.stat().st_dev, entry.inode()) in self._hard_links:
                    self.found.secrets.add(Path(entry.path))
                elif self._look_at(entry.path, is_folder=is_folder, is_writable=is_writable) and is_folder:
                    folders.append(entry.path)
                elif is_writable and entry.is_symlink() and self._steering.find_below(name):
                    self._add_steering(self._named_below(Path(entry.path)))

    def _named_below(self, folder: Path) -> Iterator[Path]:
        """The steering files whose patterns begin with the folder's name, as some do with `.claude`."""
        for start, _, rest in (entry.pattern.partition("/") for entry in self._steering_entries):
            if start.casefold() == folder.name.casefold() and not has_wildcard(rest):
                yield folder / rest

    def _look_at(self, path: str, *, is_folder: bool, is_writable: bool) -> bool:
        """Notes the path if it is protected. False if it is a secret."""
        if (entry := self._secrets.find(path)) and self._is_secret(Path(path), entry):
            self.found.secrets.add(Path(os.path.realpath(path)))
            return False
        # A `.git` that is a file names the repository's folder, and so its settings.
        is_git_file = not is_folder and path.endswith("/.git")
        if is_writable and (is_git_file or (self._steering.find(path) and not self._steering.find(_folder_of(path)))):
            self._add_steering([Path(path)])
        elif is_writable and SET_ASIDE in path.rpartition("/")[2] and not Path(path).is_symlink():
            self.found.steering.add(Path(path))
        return True

    def _is_secret(self, path: Path, entry: Entry) -> bool:
        if self._is_exempt(str(path)):
            return False
        if entry.pattern in self._added:
            return True
        if entry.pattern in _FILES_ONLY and (not os.path.isfile(path) or _NOT_SECRETS.find(path.name)):  # noqa: PTH113
            return False
        if entry.for_sandbox:
            return True
        with suppress(OSError), path.open("rb") as file:  # a .pem file is as often a certificate
            return b"PRIVATE KEY" in file.read(_PEM_BYTES)
        return True


def _is_searched_in_git(name: str) -> bool:
    return name in ("modules", "worktrees") or SET_ASIDE in name


def _folder_of(path: str) -> str:
    return path.rpartition("/")[0] or "/"


def _glob(pattern: str) -> list[Path]:
    return [Path(path) for path in glob.glob(pattern, recursive=True, include_hidden=True)]  # noqa: PTH207


def _linked_twice(secrets: Iterable[Path]) -> Iterator[os.stat_result]:
    """The secret files, and the files right in secret folders, that have a second name by a hard link."""
    for secret in secrets:
        with suppress(OSError):
            for status in map(os.lstat, secret.iterdir() if secret.is_dir() else [secret]):
                if stat.S_ISREG(status.st_mode) and status.st_nlink > 1:
                    yield status
