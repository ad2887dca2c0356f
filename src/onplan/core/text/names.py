"""Checks on names. A label or a name may be mistyped in a way that nobody would see, and so would never match."""

from collections.abc import Iterable


def require_single_names(names: Iterable[str]) -> None:
    """Raises ValueError. Patterns come with their braces expanded."""
    for name in names:
        if "," in name:
            listed = ", ".join(part.strip() for part in name.split(","))
            raise ValueError(f"{name!r} would be one name. For several, write a list, as in [{listed}].")
        if not name or name != name.strip() or not name.isprintable():
            raise ValueError(f"{name!r} is empty, or has a stray space or an invisible character. Type it again.")


def starting_as_a_word(tool: str) -> str:
    """The tool's name for Gemini, which wants a letter or an underscore first."""
    return f"_{tool}" if tool[:1].isdigit() or tool.startswith("-") else tool
