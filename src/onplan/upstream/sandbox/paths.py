"""Small questions about absolute paths."""

from collections.abc import Iterable
from pathlib import Path

SET_ASIDE = ".set-aside-by-onplan-"
"""Follows the name of a steering file that a server may have made. It is read-only, so only the user can undo that."""
_MAX_LINKS = 40


def is_within(path: Path, folders: Iterable[Path]) -> bool:
    return any(map(path.is_relative_to, folders))


def outermost(paths: Iterable[Path]) -> list[Path]:
    """The paths that are in none of the others."""
    unique = set(paths)
    return sorted(path for path in unique if unique.isdisjoint(path.parents))


def links_to(path: Path) -> list[Path]:
    """Each symbolic link that is followed on the way to the path, by its own real place."""
    links: list[Path] = []
    here, names = Path("/"), list(path.parts)
    while names and len(links) < _MAX_LINKS:
        name = names.pop(0)
        step = here.parent if name == ".." else here / name
        if step.is_symlink():
            links.append(step)
            names[:0] = step.readlink().parts
        else:
            here = step
    return links
