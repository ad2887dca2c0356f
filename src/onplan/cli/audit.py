"""The `audit` commands, which list, checkpoint, verify and export the log."""

import logging
import sys
import time
from collections.abc import Iterator, Sequence
from itertools import islice, takewhile
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from onplan.admin import export_log, search_log, verify_log
from onplan.cli import audit_search
from onplan.cli.options import ConfigOption, JsonOption, command_group, open_installation
from onplan.cli.terminal import complain, print_json, progress_bar, say
from onplan.core.errors import OnplanError, StoreError
from onplan.core.jsonvalue import JsonObject
from onplan.core.log.checkpoint import Checkpoint, LogKeys
from onplan.core.text.visible import visible
from onplan.core.text.wording import counted
from onplan.mediator.state.installation import Installation
from onplan.store import Transaction
from onplan.store.index import IndexReader, Search
from onplan.store.tables.log import TAMPERED, LogEntry
from onplan.store.tables.records import DROPPED, verdict_of

app = command_group("The record of every plan, decision and outcome.")

_TABLE_ROWS = 50
_PLAIN_FILTERS = {"run", "tool", "agent", "user", "tenant", "action", "kind"}
_CHECKPOINT_CHARS = 100_000


@app.command("list")
def list_records(
    words: audit_search.Words = None,
    run: audit_search.Run = None,
    tool: audit_search.Tool = None,
    agent: audit_search.Agent = None,
    user: audit_search.User = None,
    tenant: audit_search.Tenant = None,
    action: audit_search.Action = None,
    status: audit_search.Status = None,
    kind: audit_search.Kind = None,
    incomplete: audit_search.Incomplete = False,
    start: audit_search.From = None,
    end: audit_search.To = None,
    last: audit_search.Last = None,
    limit: Annotated[int | None, typer.Option(min=1, help="The latest N. Default: 50, or all with --json.")] = None,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """List and search the records, oldest first. In the table, a call and its outcome are one row."""
    with open_installation(config) as installation:
        who = {"run": audit_search.run_id(installation, run), "agent": agent, "user": user, "tenant": tenant}
        what = {"tool": tool, "action": action, "status": status, "kind": kind}
        search = audit_search.search_of(words, who | what, (start, end, last), incomplete=incomplete)
        if as_json:
            print_json(_records(installation, search, limit))
        else:
            _print_rows(installation, search, limit or _TABLE_ROWS)


@app.command()
def checkpoint(
    key: Annotated[bool, typer.Option("--key", help="Print the public keys that verify checkpoints instead.")] = False,
    config: ConfigOption = None,
) -> None:
    """Print a signed checkpoint. Keep it on another machine: it is what shows a rollback."""
    with open_installation(config) as installation, installation.store.read() as tx:
        head = tx.log.head()
    if head is None:
        raise StoreError(TAMPERED)
    keys = installation.keys.log
    if key:
        text = "".join(f"{line}\n" for line in keys.verifier_keys())
    else:
        text = keys.sign(Checkpoint(head.size, head.root()))
    sys.stdout.buffer.write(text.encode())


@app.command()
def verify(
    kept: Annotated[
        Path | None, typer.Option("--checkpoint", help="A checkpoint that the log must still hold.")
    ] = None,
    config: ConfigOption = None,
) -> None:
    """Check every record, and name the first that was edited, removed or reordered."""
    with open_installation(config) as installation, installation.store.read() as tx:
        earlier = _read_checkpoint(kept, installation.keys.log) if kept else None
        with progress_bar("Verifying", tx.log.size()) as reached:
            found = verify_log.verify(tx, installation.keys.log, earlier, reached)
        size = installation.store.log_size()
    say(verify_log.in_words(found, size, time.time()), "green")
    if not found.size:
        folder = installation.config.state_dir
        say(f"Nothing was ever recorded in {folder}. Check `state_dir` if you expected records.", "yellow")
    if earlier:
        say(f"It holds the {earlier.size} records of the checkpoint unchanged.", "green")


@app.command()
def export(
    words: audit_search.Words = None,
    run: audit_search.Run = None,
    tool: audit_search.Tool = None,
    agent: audit_search.Agent = None,
    user: audit_search.User = None,
    tenant: audit_search.Tenant = None,
    action: audit_search.Action = None,
    status: audit_search.Status = None,
    kind: audit_search.Kind = None,
    incomplete: audit_search.Incomplete = False,
    start: audit_search.From = None,
    end: audit_search.To = None,
    last: audit_search.Last = None,
    form: Annotated[export_log.Format, typer.Option("--format", help="csv is safe in a spreadsheet.")] = "jsonl",
    config: ConfigOption = None,
) -> None:
    """Print every record, or those that a search finds. In a file or pipe, each JSON line is a leaf, byte for byte."""
    with open_installation(config) as installation:
        who = {"run": audit_search.run_id(installation, run), "agent": agent, "user": user, "tenant": tenant}
        what = {"tool": tool, "action": action, "status": status, "kind": kind}
        search = audit_search.search_of(words, who | what, (start, end, last), incomplete=incomplete)
        if search.is_everything:
            size = installation.store.log_size()
            batches = export_log.batches(installation.store, size)
        else:
            ids = _found_ids(installation, search)
            size, batches = len(ids), export_log.batches_of(installation.store, ids)
        with progress_bar("Exporting", size, shown=not sys.stdout.isatty()) as reached:
            sys.stdout.buffer.write(export_log.heading(form))
            done = 0
            for batch in batches:
                data = export_log.encoded(batch, form)
                sys.stdout.buffer.write(_for_a_screen(data) if sys.stdout.isatty() else data)
                reached(done := done + len(batch))


def _print_rows(installation: Installation, search: Search, limit: int) -> None:
    def is_enough(index: IndexReader) -> bool:
        """A look at the latest rows does not wait until a long log is indexed for the first time."""
        return search.is_everything and index.select(search).count > limit

    with audit_search.indexed(installation, is_enough) as index, installation.store.read() as tx:
        found = index.select(search)
        rows = [search_log.with_related(tx, index, row) for row in search_log.rows_of(tx, found, limit)]
        unsearched = search_log.unsearched(tx, index, search)
        total = f"{'at least ' if index.missing() else ''}{counted(found.count, 'row')}"
    if rows:
        audit_search.print_rows(rows[::-1], search)
        say(
            f"Found {total}." + (f" These are the latest {limit:,}: --limit shows more." if found.count > limit else "")
        )
    else:
        say("Nothing has been recorded yet." if search.is_everything else "No record matches.")
        if hint := search_log.hint_for(search):
            say(hint)
    for sentence in audit_search.what_may_hide(unsearched):
        say(sentence, "yellow")


def _found_ids(installation: Installation, search: Search) -> Sequence[int]:
    """Says on stderr how many there are, and what the search cannot see."""
    with audit_search.indexed(installation) as index, installation.store.read() as tx:
        found = index.select(search)
        ids, unsearched = found.record_ids(), search_log.unsearched(tx, index, search)
    complain(f"Found {counted(found.count, 'row')}, in {counted(len(ids), 'record')}.", logging.INFO)
    for sentence in audit_search.what_may_hide(unsearched):
        complain(sentence, logging.WARNING)
    return ids


def _records(installation: Installation, search: Search, limit: int | None) -> list[JsonObject]:
    """The latest records, oldest first. Filters that each record answers by itself need no index."""
    filters = search.filters
    if search == Search(filters) and filters.keys() <= _PLAIN_FILTERS and filters.get("kind") != DROPPED:
        with installation.store.read() as tx:
            return list(islice(_newest_first(tx, search), limit))[::-1]
    ids = _found_ids(installation, search)[-(limit or 0) :]
    batches = export_log.batches_of(installation.store, ids)
    return [_marked(_decoded(entry), entry) for batch in batches for entry in batch]


def _has(record: JsonObject, search: Search) -> bool:
    unenforced = [each["action"] for each in record.get("unenforced", ())]
    verdict = verdict_of(record.get("action"), record.get("enforced", True), unenforced)
    return all((verdict if name == "action" else record.get(name)) == value for name, value in search.filters.items())


def _for_a_screen(data: bytes) -> bytes:
    """Escapes what JSON leaves as it is and a terminal would obey, such as direction marks and C1 controls."""
    return visible(data.decode(errors="backslashreplace").replace("\r\n", "\n"), lines=True).encode()


def _newest_first(tx: Transaction, search: Search) -> Iterator[JsonObject]:
    for entry in takewhile(lambda entry: entry.body, tx.log.entries(newest_first=True)):
        if _has(record := _decoded(entry), search):
            yield _marked(record, entry)


def _marked(record: JsonObject, entry: LogEntry) -> JsonObject:
    return record if entry.is_intact else record | {"altered": True}


def _decoded(entry: LogEntry) -> JsonObject:
    try:
        return msgspec.json.decode(export_log.encoded([entry], "jsonl"), type=dict)
    except ValueError:
        raise verify_log.AuditFailure(f"record {entry.id} is not JSON") from None


def _read_checkpoint(file: Path, keys: LogKeys) -> Checkpoint:
    try:
        with file.open(encoding="utf-8-sig") as stream:
            return keys.verify(stream.read(_CHECKPOINT_CHARS))
    except OSError as error:
        cause = error.strerror
    except UnicodeDecodeError:
        cause = "it is not UTF-8 text"
    except ValueError as error:
        cause = str(error)
    raise OnplanError(
        f"The checkpoint {file} cannot be used: {cause}. Name a file that `onplan audit checkpoint` wrote."
    )
