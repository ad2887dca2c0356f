"""A run's name belongs to its owner, so two owners can both have a run named `nightly`.

Tokens, holds and records name a run by its id, which is unique. For a tenant's run, that of a key which acts on behalf
of others, or where another owner has the name already, the id is `NAME@HASH`. Otherwise it is the name itself. The id
of a deleted run is never given to a program again: it counts as a name, whose run has the id `NAME@HASH`.
"""

from collections.abc import Callable

from onplan.core.call import Caller
from onplan.core.errors import OnplanError, invalid_token
from onplan.core.jsonvalue import digest
from onplan.core.limits import MAX_NAME_CHARS
from onplan.core.text.lazy_regex import LazyRegex
from onplan.core.text.wording import quoted
from onplan.store import Transaction
from onplan.store.tables.runs import Run, date_of

_GENERATED = LazyRegex(r"r_[0-9a-f]{24}(?:[0-9a-f]{4})?")
_SUFFIX = LazyRegex(r"@[0-9a-f]{16}\Z")
_STEM_CHARS = MAX_NAME_CHARS - 17
_NAMESAKES_SHOWN = 10


def is_generated(name: str) -> bool:
    return _GENERATED.fullmatch(name) is not None


def may_be_deleted(tx: Transaction, run_id: str) -> bool:
    """Whether no run has this id, though one may have had it before it finished and was deleted."""
    date = date_of(run_id)
    return date is not None and tx.runs.get(run_id) is None and date <= tx.metadata.runs_deleted()


def has_name(run_id: str, name: str) -> bool:
    return run_id == name or (_SUFFIX.search(run_id) is not None and run_id[:-17] == name[:_STEM_CHARS])


def find_own(
    tx: Transaction, name: str, caller: Caller, is_open: Callable[[Run], bool], *, any_tenant: bool
) -> Run | None:
    """The caller's run with this name or id. `any_tenant` is for a program that may leave its tenant unsaid."""
    if (run := tx.runs.get(name)) and is_open(run):
        return run
    if (run := tx.runs.get(id_for(name, caller))) and is_open(run):
        return run
    if caller.user is not None and not any_tenant:
        return None
    # A caller who leaves out its user may join a run that has one.
    prefix = f"{name[:_STEM_CHARS]}@" if any_tenant else id_for(name, caller)[:-8]
    runs = [run for run in tx.runs.starting_with(prefix) if run.id == id_for(name, run.owner) and is_open(run)]
    if len(runs) > 1:
        raise invalid_token(f"several users or tenants have a run named {quoted(name)}", "Say whose it is.")
    return runs[0] if runs else None


def id_for_new_run(tx: Transaction, name: str, caller: Caller) -> str:
    """A tenant's id never depends on which names are taken, so it tells nothing about other tenants."""
    is_plain = caller.tenant is None and not (_SUFFIX.search(name) or is_generated(name)) and tx.runs.get(name) is None
    return name if is_plain else id_for(name, caller)


def likely_id(name: str, caller: Caller) -> str:
    """A guess at the id of the caller's run with this name or id."""
    return name if caller.tenant is None or _SUFFIX.search(name) else id_for(name, caller)


def find_any(tx: Transaction, name: str, is_visible: Callable[[Run], bool]) -> Run | None:
    """For a person, who may give a run's id, or a name that only one run has."""
    if (run := tx.runs.get(name)) and is_visible(run):
        return run
    namesakes = tx.runs.starting_with(f"{name[:_STEM_CHARS]}@")
    runs = [run for run in namesakes if run.id == id_for(name, run.owner) and is_visible(run)]
    if len(runs) > 1:
        ids = "; ".join(f"{quoted(run.id)} of {run.owner.owner}" for run in runs[:_NAMESAKES_SHOWN])
        raise OnplanError(f"{len(runs)} runs are named {quoted(name)}. Give the id of one: {ids}.")
    return runs[0] if runs else None


def id_for(name: str, caller: Caller) -> str:
    """The user's part comes last, so that the runs of one agent and tenant can be found together."""
    return f"{name[:_STEM_CHARS]}@{digest([name, caller.tenant, caller.agent])[:8]}{digest([name, caller.key])[:8]}"
