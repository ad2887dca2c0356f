"""Copies a whole installation from one database to another: backup, restore, and the move to PostgreSQL."""

import shutil
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, closing
from pathlib import Path
from tempfile import TemporaryDirectory

from onplan.admin import verify_log
from onplan.config import Config
from onplan.config.fsync import sync
from onplan.core.call import Target
from onplan.core.errors import OnplanError
from onplan.core.log.checkpoint import Checkpoint
from onplan.core.structs import replace
from onplan.mediator.state import destination
from onplan.mediator.state.installation import Installation
from onplan.mediator.state.timestamps import iso_time
from onplan.store import Store, Transaction, open_state
from onplan.store.folder import DATABASE_FILE, KEY_FILE, folder_lock, has_content, is_set_up, postgres
from onplan.store.joining import join_all
from onplan.store.keyring import KeyRing
from onplan.store.sqlite import Sqlite
from onplan.store.tables.records import record_of

Progress = Callable[[str, int], AbstractContextManager[Callable[[int], None]]]

_SECRETS_FILE = "secrets.env"
_MAKE_ROOM = (
    "Nothing is overwritten. With SQLite, stop onplan and move the `state_dir` folder aside. "
    "With PostgreSQL, point `database_url` at an empty database."
)


def back_up(installation: Installation, folder: Path, progress: Progress) -> Checkpoint:
    """Writes a state folder with SQLite, in which nothing runs until `confirm`. Calls go on during the backup."""
    if folder.exists():
        raise OnplanError(f"{folder} exists already. Name a new folder.")
    try:
        with (
            TemporaryDirectory(dir=folder.parent, prefix=f".{folder.name}.") as name,
            installation.store.read() as source,
        ):
            draft = Path(name, "state")
            draft.mkdir(mode=0o700)
            source.log.size()  # fixes the snapshot, so that the keys are no older than it
            _copy_files(installation.config.state_dir, draft)
            (draft / DATABASE_FILE).touch(mode=0o600)
            with closing(Store(Sqlite(draft / DATABASE_FILE), installation.keys)) as target:
                copied = target.write(lambda tx: _copy_unconfirmed(tx, source, installation.keys, progress)).result()
            draft.rename(folder)
            sync(folder.parent)
    except OSError as error:
        raise OnplanError(f"{folder} cannot be written ({error.strerror}). Name a folder you can create.") from None
    return copied


def restore(config: Config, folder: Path, by: str, progress: Progress) -> Checkpoint:
    """Copies a backup in. What was spent or revoked since is unknown, so its plans end and keys wait for `confirm`."""
    if not has_content(folder / DATABASE_FILE):
        raise OnplanError(f"{folder} is no backup. Name a folder that `onplan database backup` wrote.")
    keys, backup = open_state(folder)
    with closing(backup), backup.read() as source:
        with progress("Verifying the backup", source.log.size()) as reached:
            verify_log.verify(source, keys.log, None, reached)
        _create_target(config, folder, keys)
        with Installation(config) as installation:

            def fill(tx: Transaction) -> Checkpoint:
                copied = _copy_unconfirmed(tx, source, keys, progress)
                _end_plans_and_holds(tx)
                installation.record(tx, "database", event="restored", size=copied.size, by=by)
                return copied

            return installation.store.write(fill).result()


def confirm(installation: Installation, tx: Transaction, by: str) -> None:
    """Lets calls run again after a restore, and the backup's API keys work. Earlier tickets and sign-ins end."""
    if not tx.metadata.get("backed_up"):
        raise OnplanError("No restore waits to be confirmed.")
    tx.maintenance.lock_all()
    _end_plans_and_holds(tx)  # the backup's folder may have been put in place without `restore`
    tx.api_keys.resume_all()
    tx.metadata.set("backed_up", "")
    tx.metadata.set("confirmed", str(int(time.time())))
    installation.record(tx, "database", event="confirmed", size=tx.log.size(), by=by)


def _end_plans_and_holds(tx: Transaction) -> None:
    """Pending holds end too: since the backup, they may have been denied, or approved and run."""
    tx.maintenance.revoke_all()
    tx.standing.end_all(time.time())
    for hold in tx.holds.unfinished():
        if hold.state != "denied":
            tx.holds.save(hold.after("lapse"))


def _copy_unconfirmed(tx: Transaction, source: Transaction, keys: KeyRing, progress: Progress) -> Checkpoint:
    copied = _copy(tx, source, keys, progress)
    if not tx.metadata.get("backed_up"):
        last = tx.log.get(copied.size)
        tx.metadata.set("backed_up", iso_time(record_of(last).time.timestamp() if last and last.body else time.time()))
    tx.api_keys.suspend_all()
    tx.outbox.clear()  # the installation that was copied goes on to send these
    return copied


def _create_target(config: Config, backup: Path, keys: KeyRing) -> None:
    """Gives the installation the backup's keys, and a database for them."""
    state, url = config.state_dir, config.database_url
    with folder_lock(state):
        if (state / KEY_FILE).exists():
            if KeyRing(state / KEY_FILE).log.origin != keys.log.origin:
                raise OnplanError(f"{state / KEY_FILE} is another installation's. Name a new `state_dir`.")
        elif has_content(state / DATABASE_FILE) or (url and is_set_up(url)):
            raise OnplanError(f"This installation has a database already. {_MAKE_ROOM}")
        _copy_files(backup, state)
        if not url:
            (state / DATABASE_FILE).touch(mode=0o600)
        Store(postgres(url) if url else Sqlite(state / DATABASE_FILE), keys).close()


def move(config: Config, by: str, progress: Progress) -> Checkpoint:
    """Moves from SQLite to PostgreSQL. It holds SQLite's write lock, so no running process can write what is lost."""
    file, url = config.state_dir / DATABASE_FILE, config.database_url
    if not url:
        raise OnplanError("The config has no `database_url`. Add the PostgreSQL database to move to.")
    if not has_content(file):
        raise OnplanError(f"There is no {file} to move. Check `state_dir`.")
    with Installation(replace(config, database_url=None)) as old, closing(Store(postgres(url), old.keys)) as target:

        def hand_over(source: Transaction) -> Checkpoint:
            def fill(tx: Transaction) -> Checkpoint:
                copied = _copy(tx, source, old.keys, progress)
                _carry_holds_over(tx, old.config, config)
                old.record(tx, "database", event="moved", size=copied.size, by=by)
                return copied

            copied = target.write(fill).result()
            for part in list(file.parent.glob(f"{DATABASE_FILE}*")):
                part.rename(part.with_name(f"moved-{part.name}"))
            return copied

        return old.store.write(hand_over).result()


def _carry_holds_over(tx: Transaction, old: Config, new: Config) -> None:
    """Rewrites the holds' destinations, which leave out a server's default folder once replicas share the database."""

    def target(config: Config, server: str) -> Target:
        folder, launch = destination.folder_of(config, server), destination.launch_of(config, server)
        return Target("tool", "", folder=folder, launch=launch)

    moved = {target(old, server).destination: target(new, server) for server in new.servers}
    for hold in tx.holds.unfinished():
        if (to := moved.get(hold.destination or "")) and to.destination != hold.destination:
            tx.holds.save(replace(hold, folder=to.folder, destination=to.destination))


def _copy(tx: Transaction, source: Transaction, keys: KeyRing, progress: Progress) -> Checkpoint:
    """Copies every table, and verifies the copy's audit log. A failure raises, which rolls the copy back."""
    tx.maintenance.lock_all()
    if tx.log.size() or tx.pending.oldest(1):
        raise OnplanError(f"The database to copy to has records already. {_MAKE_ROOM}")
    with progress("Copying", source.log.size()) as reached:
        tx.maintenance.copy_from(source.maintenance, reached)
    join_all(tx)
    with progress("Verifying", tx.log.size()) as reached:
        return verify_log.verify(tx, keys.log, None, reached)


def _copy_files(source: Path, target: Path) -> None:
    """Copies the keys and secrets. A file that is there already stays, since it may have keys of a later rotation."""
    for name in (KEY_FILE, _SECRETS_FILE):
        if (source / name).exists() and not (target / name).exists():
            (target / name).touch(mode=0o600)
            shutil.copyfile(source / name, target / name)
            sync(target / name)
    sync(target)
