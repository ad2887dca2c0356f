"""Prints to the terminal, and opens a browser. Arguments and results may be hostile, so their controls are escaped."""

import json
import logging
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import cache
from typing import TYPE_CHECKING

from onplan.core.jsonvalue import Json
from onplan.core.text import lookalikes
from onplan.core.text.visible import visible
from onplan.telemetry import logs

if TYPE_CHECKING:
    from rich.console import Console

STYLES = {
    **dict.fromkeys(("allow", "ready", "ok", "approved"), "green"),
    **dict.fromkeys(("hold", "new", "pending", "connecting"), "yellow"),
    **dict.fromkeys(("block", "down", "changed", "denied", "unusable", "destructive"), "red"),
}
_SHARED_LINE_COLUMNS = 120


@cache
def screen() -> "Console":
    """The console for stdout. Rich is imported only by a command that prints with it. Piped output is not wrapped."""
    from rich.console import Console

    return Console(markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 100_000)


def say(text: str = "", style: str = "") -> None:
    from rich.text import Text

    screen().print(Text(visible(text, lines=True), style), soft_wrap=True)


def complain(text: str, level: int = logging.ERROR) -> None:
    if logs.is_json():
        logs.say(level, text)
    else:
        print(visible(text, lines=True), file=sys.stderr)


def compact(value: Json) -> str:
    return json.dumps(value, ensure_ascii=False)


def literal(value: Json) -> str:
    """A value as JSON, with a note on any look-alike letters."""
    return (text := compact(value)) + lookalikes.note_on(text)


def local_time(iso_time: str) -> str:
    return f"{datetime.fromisoformat(iso_time).astimezone():%Y-%m-%d %H:%M %Z}"


def print_json(value: Json) -> None:
    print(json.dumps(value, indent=2))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False)
    for heading in headings:
        table.add_column(heading.upper(), overflow="fold")
    for row in rows:
        cells = ["" if cell is None else str(cell) for cell in row]
        table.add_row(*(Text(visible(cell), STYLES.get(cell, "")) for cell in cells))
    screen().print(table)


def print_entries(headings: Sequence[str], entries: Iterable[tuple[Sequence[object], Sequence[str]]]) -> None:
    """A table whose rows each have long notes, which go below the row. A column with nothing in it is left out."""
    from rich.cells import cell_len
    from rich.text import Text

    rows = [([visible("" if cell is None else str(cell)) for cell in cells], notes) for cells, notes in entries]
    widths = {
        column: max(widest, len(heading))
        for column, heading in enumerate(headings)
        if (widest := max((cell_len(cells[column]) for cells, _ in rows), default=0))
    }

    def print_row(cells: Sequence[str], style: str = "") -> None:
        line = Text(style=style)
        for column, width in widths.items():
            line.append(cells[column], STYLES.get(cells[column], ""))
            line.append(" " * (width - cell_len(cells[column]) + 2))
        line.rstrip()
        screen().print(line, soft_wrap=True)

    print_row([heading.upper() for heading in headings], "bold")
    indent = " " * (next(iter(widths.values()), 0) + 2)
    for cells, notes in rows:
        print_row(cells)
        parts = [visible(note) for note in notes if note]
        fits = cell_len(together := "  ".join(parts)) + len(indent) <= min(screen().width, _SHARED_LINE_COLUMNS)
        for note in [together] if parts and fits else parts:
            # Every line of a note is indented, so that hostile text cannot pass for a row.
            for line in Text(note).wrap(screen(), max(screen().width - len(indent), 1), overflow="fold"):
                say(indent + line.plain.rstrip())


@contextmanager
def progress_bar(job: str, total: int, *, shown: bool = True) -> Iterator[Callable[[int], None]]:
    """Shows a bar on stderr, if that is a terminal. Yields a function that takes how much is done."""
    from rich.console import Console
    from rich.progress import Progress

    hidden = not (shown and sys.stderr.isatty())
    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False, disable=hidden) as bar:
        task = bar.add_task(job, total=total)
        yield lambda done: bar.update(task, completed=done)


def has_screen() -> bool:
    """Without a screen, Python would pick a browser for terminals, in which few pages work."""
    return sys.platform == "darwin" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))


def open_in_browser(url: str, *, daemon: bool) -> None:
    import webbrowser

    # Some browsers return only once they are closed.
    threading.Thread(target=webbrowser.open, args=[url], daemon=daemon).start()


class Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        complain(record.getMessage())
