"""Reads a person's answer at a terminal, and nothing that they typed before the question."""

import os
import select
import sys
import time
from collections.abc import Callable

from onplan.core.text.visible import visible

POLL_SECONDS = 0.25

# Keys that were meant for the last question can still be on their way when the next appears.
_SETTLE_SECONDS = 0.7
_LINE_BYTES = 4096


def has_person() -> bool:
    return bool(sys.stdin and sys.stdin.isatty() and sys.stdout.isatty())


def discard_typing() -> bool:
    """Discards what was typed so far. Call it after printing the subject of the next question.

    Returns whether the person is in the middle of a line, since the rest of that line is no answer either.
    """
    import termios  # Windows lacks both, and `--help` loads this module there too
    import tty

    time.sleep(_SETTLE_SECONDS)
    # A terminal hands over an unfinished line only outside its line mode.
    by_line, by_key = termios.tcgetattr(sys.stdin), termios.tcgetattr(sys.stdin)
    by_key[tty.LFLAG] &= ~termios.ICANON
    by_key[tty.CC][termios.VMIN] = by_key[tty.CC][termios.VTIME] = 0
    termios.tcsetattr(sys.stdin, termios.TCSANOW, by_key)
    try:
        typed = os.read(sys.stdin.fileno(), _LINE_BYTES)
    finally:
        termios.tcsetattr(sys.stdin, termios.TCSAFLUSH, by_line)
    return bool(typed) and not typed.endswith(b"\n")


def ask(prompt: str, check: Callable[[], None]) -> str:
    """Reads one line. `check` is called during the wait, and can end it by raising. Raises EOFError on Ctrl-D."""
    print(visible(prompt), end=" ", flush=True)
    try:
        while not select.select([sys.stdin], [], [], POLL_SECONDS)[0]:
            check()
        # Bypass Python's buffer, which would keep later lines where `discard_typing` cannot reach them.
        line = os.read(sys.stdin.fileno(), _LINE_BYTES)
        if not line.endswith(b"\n"):
            raise EOFError
    except BaseException:
        print()
        raise
    return line.decode(errors="replace").strip()
