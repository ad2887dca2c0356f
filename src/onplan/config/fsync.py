"""Waits until a file is on the disk itself, so that a loss of power does not undo a write."""

import os
import sys
from contextlib import suppress
from pathlib import Path

if sys.platform != "win32":
    import fcntl


def sync(path: Path) -> None:
    """Sync a file after writing it, and its folder after creating or renaming it."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        # On macOS, fsync leaves the data in the drive's cache. Some of its file systems refuse the full sync.
        if sys.platform != "win32" and (full_sync := getattr(fcntl, "F_FULLFSYNC", None)):
            with suppress(OSError):
                fcntl.fcntl(descriptor, full_sync)
                return
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
