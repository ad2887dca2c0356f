"""The `database` commands, which back up, restore, move to PostgreSQL and drop old records."""

import sys
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from onplan.admin import backup as backups
from onplan.admin import cleanup, retention
from onplan.cli.keys import key_rows, print_keys
from onplan.cli.options import ConfigOption, command_group, config_flag, login_name, open_installation, read_config
from onplan.cli.terminal import progress_bar, say
from onplan.core.errors import OnplanError
from onplan.core.text.wording import counted
from onplan.mediator.state.timestamps import iso_time

app = command_group("Backups, retention, and the move to PostgreSQL.")

_DAY = 86400
_FORGOTTEN = """The backup ends at {end}. Whatever happened later is forgotten, so do it again before you confirm:
- API keys that were revoked later will work. Revoke each with `onplan keys revoke NAME`.
- Runs that were stopped later will go on. Stop each with `onplan stop RUN`.
- Pins are the backup's, and a server that was added later is pinned as it is. See `onplan tools diff`.
- A repeat of a later call will run again despite its idempotency key. Let such retries end first.
- Later calls count towards no rate, and later denials are gone.
Plans, holds and console sign-ins from before have ended."""


@app.command()
def backup(folder: Annotated[Path, typer.Argument(help="A new folder.")], config: ConfigOption = None) -> None:
    """Copy the database and the signing keys, while onplan runs."""
    with open_installation(config) as installation:
        copied = backups.back_up(installation, folder.absolute(), progress_bar)
    say(f"Backed up and verified {copied.size} records. {folder} holds the signing keys, so keep it secret.", "green")


@app.command()
def restore(folder: Annotated[Path, typer.Argument(help="A backup.")], config: ConfigOption = None) -> None:
    """Fill an installation that has no records from a backup."""
    copied = backups.restore(read_config(config), folder.absolute(), login_name(), progress_bar)
    say(f"Restored and verified {copied.size} records.", "green")
    say(f"No call runs and no key works until you run `onplan database confirm{config_flag(config)}`.", "yellow")


@app.command()
def confirm(
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False, config: ConfigOption = None
) -> None:
    """Show what a restore gives back, and then let calls run again."""
    with open_installation(config) as installation:
        with installation.store.read() as tx:
            end, keys = tx.metadata.get("backed_up"), key_rows(tx)
        if not end:
            say("No restore waits to be confirmed.")
            return
        say(_FORGOTTEN.format(end=end))
        if keys:
            say("\nThese API keys will work:")
            print_keys(keys)
        if not (yes or (sys.stdin.isatty() and typer.confirm("Let calls run again?"))):
            raise OnplanError("Nothing was confirmed. When you are ready, run this command with --yes.")
        installation.store.write(lambda tx: backups.confirm(installation, tx, login_name())).result()
    say("Confirmed. Calls run again, in running processes too.", "green")


@app.command()
def move(config: ConfigOption = None) -> None:
    """Move the state folder's SQLite database to the config's `database_url`."""
    copied = backups.move(read_config(config), login_name(), progress_bar)
    say(f"Moved and verified {copied.size} records. The old file is now moved-onplan.db. Restart onplan.", "green")


@app.command()
def prune(
    days: Annotated[float | None, typer.Option(min=0, max=36500, help="Default: `audit_retention_days`.")] = None,
    before: Annotated[datetime | None, typer.Option(help="A date or time in UTC, in place of --days.")] = None,
    config: ConfigOption = None,
) -> None:
    """Drop the content of records, plans and holds that are older than that. It cannot be undone."""
    if before and days is not None:
        raise OnplanError("Give either --days or --before.")
    with open_installation(config) as installation:
        days = installation.config.settings.audit_retention_days if days is None else days
        now = time.time()
        if before:
            wanted = cut = before.replace(tzinfo=UTC).timestamp()
            if cut > now:
                raise OnplanError(f"{iso_time(cut)} is in the future. Give --before a time that has passed.")
        elif days is None:
            raise OnplanError("Say what to keep, with --days, --before or `audit_retention_days`.")
        else:
            wanted = now - days * _DAY
            cut = max(0, cleanup.confirmed_time(installation) - days * _DAY) if days else now
        dropped = retention.prune(installation, cut, login_name())
        is_behind = cut < wanted and retention.has_record_before(installation, wanted - _DAY)
    say(f"Dropped the content of {counted(dropped, 'record')}. The hashes stay, so the log can still be verified.")
    if is_behind:
        say(
            f"The clock says {iso_time(now)}, and onplan has not seen it run for an hour lately, so it kept more than "
            f"you asked. If the clock is right, drop the rest with --before {iso_time(wanted).removesuffix('Z')}.",
            "yellow",
        )
