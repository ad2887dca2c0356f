"""Opens or sets up the state folder, which has the keys and the SQLite database. Only their owner can read them."""

import errno
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import IO

from onplan.config import posix
from onplan.config.fsync import sync
from onplan.core.errors import ConfigError, StoreError
from onplan.store.keyring import KeyRing, create_keys, owner_only
from onplan.store.sql import SharedDatabase
from onplan.store.sqlite import Sqlite
from onplan.store.store import Store

KEY_FILE, DATABASE_FILE = "keys.json", "onplan.db"

_USED_POSTGRES = "uses-postgres"
_LOCK_WAIT_SECONDS = 60
_LOCK_POLL_SECONDS = 0.005


def open_state(folder: Path, database_url: str | None = None, pool_size: int = 1) -> tuple[KeyRing, Store]:
    key_file, file = folder / KEY_FILE, folder / DATABASE_FILE
    with folder_lock(folder):
        if database_url:
            return _open_with_postgres(folder, database_url, pool_size)
        if not key_file.exists():
            _set_up(key_file, file)
        if not has_content(file):
            raise StoreError(
                f"{file} is missing or empty, with its audit log. Restore it from a backup, set `database_url` "
                f"if it was moved to PostgreSQL, or remove {key_file} too for a fresh start."
            )
        keys = KeyRing(key_file)
        return keys, Store(Sqlite(file), keys)


@contextmanager
def folder_lock(folder: Path) -> Iterator[None]:
    """Creates and locks the folder, so that processes that start together all end up with the same keys."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with open(folder / "open.lock", "a", opener=owner_only) as lock:
            _acquire(lock)
            try:
                yield
            finally:
                posix.flock(lock, "release")  # closing is not enough if a forked child has the file open too
    except OSError as error:
        is_full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        advice = "Free some space." if is_full else "Set `state_dir` to a folder you can write."
        raise StoreError(f"The state folder {folder} cannot be used ({error.strerror}). {advice}") from error


def _acquire(lock: IO[str]) -> None:
    deadline = time.monotonic() + _LOCK_WAIT_SECONDS
    while True:
        try:
            return posix.flock(lock, "exclusive")
        except BlockingIOError:
            if time.monotonic() >= deadline:
                raise StoreError(
                    f"Another process has kept {lock.name} locked for {_LOCK_WAIT_SECONDS:g} s. It may be paused "
                    "(by Ctrl-Z or a debugger). Resume or end it: `lsof` lists the processes that use the file."
                ) from None
            time.sleep(_LOCK_POLL_SECONDS)


def has_content(file: Path) -> bool:
    return file.exists() and file.stat().st_size > 0


def postgres(url: str, pool_size: int = 1) -> SharedDatabase:
    try:
        from onplan.store.postgres import Postgres
    except ImportError:
        raise ConfigError("`database_url` needs psycopg. Install onplan with its extra `postgres`.") from None
    return Postgres(url, pool_size)


def is_set_up(url: str) -> bool:
    with closing(postgres(url)) as database, closing(database.connect()) as connection, connection.reading():
        return connection.format_version() > 0


def _open_with_postgres(folder: Path, url: str, pool_size: int) -> tuple[KeyRing, Store]:
    key_file, used = folder / KEY_FILE, folder / _USED_POSTGRES
    if has_content(folder / DATABASE_FILE):
        raise StoreError(
            f"{folder / DATABASE_FILE} has this installation's state and audit log. Run `onplan database move` to "
            "take them to PostgreSQL, or name another `state_dir` for a fresh start."
        )
    if not is_set_up(url):
        if used.exists():
            raise StoreError(
                f"The database is empty, though {folder} has been used with one. Check `database_url`, run "
                f"`onplan database restore`, or remove {used} for a fresh start."
            )
        if not key_file.exists():
            create_keys(key_file.with_suffix(".new"))
            key_file.with_suffix(".new").replace(key_file)
            sync(folder)
    elif not key_file.exists():
        raise StoreError(f"{key_file} is missing, and the database needs it. Copy it from a replica or a backup.")
    keys = KeyRing(key_file)
    store = Store(postgres(url, pool_size), keys)
    used.touch(mode=0o600)
    return keys, store


def _set_up(key_file: Path, database: Path) -> None:
    """The key file gets its final name last, so that keys without a database always mean that it was lost."""
    draft = key_file.with_suffix(".new")
    if not has_content(database):
        create_keys(draft)
        database.touch(mode=0o600)
    elif not draft.exists():
        raise StoreError(f"{key_file} is missing, and {database} needs it. Restore it from a backup.")
    Store(Sqlite(database), KeyRing(draft)).close()
    draft.replace(key_file)
    sync(key_file.parent)
