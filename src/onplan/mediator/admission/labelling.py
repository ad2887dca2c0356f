"""Stores what a run has been given: its labels, and the hashes of its credentials."""

import time
from collections.abc import Mapping
from functools import partial

from onplan.core.call import Target
from onplan.core.errors import UNRECORDED, OnplanError, UpstreamError
from onplan.core.given import Given
from onplan.core.jsonvalue import JsonObject
from onplan.core.limits import MAX_NAME_CHARS
from onplan.core.text.wording import quoted
from onplan.mediator.admission import carrying, run_names
from onplan.mediator.admission.runs import identity
from onplan.mediator.state.installation import Installation, log_unwritten
from onplan.store import Transaction
from onplan.store.tables.credentials import UNKNOWN, Credential
from onplan.store.tables.labels import RunLabel
from onplan.store.tables.runs import Run


def add_configured(installation: Installation, tx: Transaction, run: Run, target: Target) -> None:
    """Gives the run the `labels` of a target's server. Call it before the run can get anything from that target."""
    if target.labels:
        fields = {**identity(run.id, run.owner), "server": target.server, "tool": target.name}
        cause = f"the config gives that label to {quoted(target.server)}"
        _add(installation, tx, fields, dict.fromkeys(target.labels, cause))


def add_checked(installation: Installation, tx: Transaction, fields: JsonObject, labels: Mapping[str, str]) -> None:
    """Gives the run the labels that checks gave a call which is about to run. `labels` has each one's check."""
    causes = {label: f"check {quoted(check)} gave the call that label" for label, check in labels.items()}
    _add(installation, tx, fields, causes)


def add_given(installation: Installation, tx: Transaction, fields: JsonObject, given: Given) -> bool:
    """Stores what detectors and checks have found in a result. `fields` are those of its call's records.

    False if the run was deleted while the call ran. It would come back without them, so it must not get the result.
    """
    if run_names.may_be_deleted(tx, fields["run"] or ""):
        return False
    causes = {
        label: f"check {quoted(check)} gave it that label" if check else "a detector found such a value in it"
        for label, check in given.labels.items()
    }
    _add(installation, tx, fields, causes)
    issuer, source = carrying.issuer_of(fields["server"], fields["tool"]), _source(installation, fields)
    hashed = [carrying.stored(installation, digest, issuer, source) for digest in given.credentials]
    more = [Credential(UNKNOWN, 0, issuer, source)] if given.has_more else []
    tx.credentials.add(fields["run"], hashed + more, time.time())
    return True


def read_ahead(run: str, tx: Transaction) -> None:
    """What `add_given` reads."""
    run_names.may_be_deleted(tx, run)
    tx.labels.of_run(run)
    tx.credentials.of_run(run)


async def store_given(installation: Installation, fields: JsonObject, given: Given) -> None:
    """As `add_given`, for what reaches the agent with no outcome. Raises `unrecorded` unless it is on disk."""
    run = fields["run"] or ""
    try:
        is_stored = not given or await installation.write(
            lambda tx: add_given(installation, tx, fields, given), run=run, reads=partial(read_ahead, run)
        )
    except OnplanError as error:
        log_unwritten(error)
        is_stored = False
    if not is_stored:
        raise unrecorded(fields["server"])


def unrecorded(server: str | None) -> UpstreamError:
    """What the agent gets in place of a result whose labels could not be stored."""
    return UpstreamError(UNRECORDED, server or "", "withheld")


def inherit(installation: Installation, tx: Transaction, earlier: str, later: str) -> None:
    """Gives a run all that another was given, where both are one conversation. Its model still knows all that."""
    if earlier == later or not tx.labels.of_run(earlier) or (run := tx.runs.get(later)) is None:
        return
    if not tx.labels.of_run(earlier) <= tx.labels.of_run(later):
        for each in tx.labels.with_sources(earlier):
            fields = {**identity(run.id, run.owner), "tool": each.source}
            _add(installation, tx, fields, {each.label: f"the same conversation was given it in the run {earlier}"})
    tx.credentials.add(later, tx.credentials.of_run(earlier), time.time())


def _add(installation: Installation, tx: Transaction, fields: JsonObject, causes: Mapping[str, str]) -> None:
    known = tx.labels.of_run(fields["run"])
    for label, cause in causes.items():
        if label not in known:
            record = installation.record(tx, "label", **fields, label=label, detail=cause)
            tx.labels.add(fields["run"], RunLabel(label, _source(installation, fields), time.time(), record))


def _source(installation: Installation, fields: JsonObject) -> str:
    """A resource's name is a URI that the model wrote, so it can hold anything."""
    return installation.config.masker.mask_in_call(fields["tool"], limit=MAX_NAME_CHARS).replace("\0", "")
