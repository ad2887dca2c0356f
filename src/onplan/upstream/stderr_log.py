"""A server's stderr, and what is no JSON-RPC on its stdout, masked: a bounded private file, and its last lines."""

import hashlib
import os
import re
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from onplan.config import posix
from onplan.core.limits import MIB
from onplan.core.text.masking import MASK, Masker
from onplan.protocol.framing import LineSplitter
from onplan.upstream.reporter import printable

MAX_LOG_BYTES = MIB
MAX_LINE_BYTES = 64 * 1024
TAIL_LINES = 20
_TAIL_LINE_CHARS = 500
_KEY_BEGINS = re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY(?: BLOCK)?-----")
# Room for any key, so that a server which prints only the first line is not silenced for good.
_MAX_KEY_LINES = 200


class StderrLog:
    """One server's log, which lasts across its restarts."""

    def __init__(self, folder: Path, server: str, masker: Masker, env: Mapping[str, str]) -> None:
        self.path = folder / file_name(server)
        self.tail: deque[str] = deque(maxlen=TAIL_LINES)
        self._masker = masker
        # Output arrives line by line, so a secret of several lines may never be seen whole.
        self.line_masker = Masker(
            line.strip() for value in env.values() if "\n" in value for line in value.splitlines()
        )

    def write(self, lines: list[str], prefix: str = "") -> list[str]:
        """Masks and stores the lines. Returns the last few, cut to a length that can be shown."""
        text = self._masker.mask(self.line_masker.mask_configured(printable("\n".join(lines))))
        if prefix:
            text = prefix + text.replace("\n", f"\n{prefix}")
        last = [line[:_TAIL_LINE_CHARS] for line in text.split("\n")[-TAIL_LINES:] if line.strip()]
        self.tail.extend(last)
        # A full disk must not stop the server, and the tail is still in memory.
        with suppress(OSError):
            self._append(f"{text}\n".encode())
        return last

    def _append(self, data: bytes) -> None:
        # Opened afresh each time, because another onplan process may have rotated the file.
        make_folder(self.path)
        with suppress(FileNotFoundError):
            if self.path.stat().st_size + len(data) > MAX_LOG_BYTES:
                self.path.replace(self.path.with_suffix(".log.1"))
        flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT
        with os.fdopen(posix.open_no_follow(self.path, flags), "ab") as file:
            file.write(data[-MAX_LOG_BYTES:])


def make_folder(log_file: Path) -> None:
    for folder in (log_file.parent.parent, log_file.parent):  # an owner's logs lie one folder deeper
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)


def file_name(server: str) -> str:
    safe = re.sub(r"[^a-z0-9_-]", "_", server.lower())[:48]
    if safe != server:
        safe += "." + hashlib.sha256(server.encode(errors="backslashreplace")).hexdigest()[:8]
    return f"{safe}.log"


class StderrReader:
    """Feeds one process's stderr to the log in whole lines, since half a secret cannot be recognised."""

    def __init__(self, log: StderrLog, prefix: str = "") -> None:
        """`prefix` goes before each line in the log."""
        self._log = log
        self._prefix = prefix
        self._splitter = LineSplitter(MAX_LINE_BYTES)
        self._keys = PrivateKeyLines()
        self.last_lines: deque[str] = deque(maxlen=8)

    def feed(self, chunk: bytes) -> None:
        lines = []
        for frame in self._splitter.feed(chunk):
            if isinstance(frame, bytes):
                lines.append(self._keys.masked(frame.decode(errors="replace")))
            elif frame.tail is None:
                lines.append(f"[a line of more than {MAX_LINE_BYTES:,} bytes was left out]")
        if lines:
            self.last_lines.extend(self._log.write(lines, self._prefix))

    def finish(self) -> None:
        if self._splitter.line_bytes:
            self.feed(b"\n")


class PrivateKeyLines:
    """Masks the private keys in one stream of lines."""

    def __init__(self) -> None:
        self._key_lines_left = 0

    def masked(self, line: str) -> str:
        if begins := _KEY_BEGINS.search(line):
            self._key_lines_left = _MAX_KEY_LINES
        if not self._key_lines_left:
            return line
        self._key_lines_left = 0 if "-----END " in line else self._key_lines_left - 1
        return line[: begins.start() if begins else 0] + MASK
