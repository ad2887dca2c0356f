"""The transactions that take a notice out of the outbox: to send it, or because it will never be sent."""

import logging
import time
from collections.abc import Callable
from functools import partial
from typing import TypeVar

import msgspec

from onplan.core.limits import MAX_WAITING_NOTICES, NOTICE_HOURS
from onplan.core.structs import replace
from onplan.mediator.state.notices.installation import Installation
from onplan.mediator.state.notices.notice import Notice, StoredNotice
from onplan.store import Transaction
from onplan.store.tables.outbox import Choice, Delivery

T = TypeVar("T")

logger = logging.getLogger("onplan")

_CLAIM_SECONDS = 60  # well above the time-outs of a try
_LATE_SECONDS = 60  # from this age on, `opened` is checked against its hold
_KEPT_SECONDS = NOTICE_HOURS * 3600
_ROWS_AT_A_TIME = 100

_decode = msgspec.json.Decoder(StoredNotice).decode


def write(installation: Installation, key: str, work: Callable[[Transaction], T]) -> T:
    """Runs `work` under the target's own lock, so that it waits for no call, person or other target."""
    return installation.store.write(work, run=f"outbox {key}").result()


def claim_next(
    installation: Installation, key: str, claim: str, choice: Choice, tx: Transaction
) -> tuple[Delivery | None, Notice | None]:
    """The next row and what to send for it. With no notice, the row was out of date and is deleted."""
    now = time.time()
    delivery = tx.outbox.claim(key, claim, now, now + _CLAIM_SECONDS, choice)
    if delivery is None:
        return None, None
    if _is_too_old(delivery.made, now):
        give_up(installation, tx, delivery, _too_old(delivery))
        return delivery, None
    stored = _decode(delivery.body)
    if stored.event != "opened":
        return delivery, stored.notice
    hold = tx.holds.without_args(delivery.hold, now)
    if hold and hold.asked:  # the host has put it to its own user since
        tx.outbox.delete(delivery)
        return delivery, None
    if now - delivery.made < _LATE_SECONDS or (hold and hold.state == "pending"):
        return delivery, stored.notice
    if hold and tx.outbox.is_followed(delivery):  # the receiver hears next how it ended
        return delivery, replace(stored.notice, data={**stored.notice.data, "state": hold.state})
    _end(installation, tx, delivery, "dropped", "its hold no longer waits")
    return delivery, None


def give_up(installation: Installation, tx: Transaction, delivery: Delivery, why: str) -> None:
    _end(installation, tx, delivery, "failed", why)
    message = "onplan: %s got no notice of hold %s: %s. The hold stands. Try the target with `onplan notify test`."
    tx.after_commit(partial(logger.warning, message, delivery.name, delivery.hold, why))


def prune(installation: Installation) -> None:
    """Gives up on what is too old or too much, also for targets that no config has any more."""
    for backlog in installation.store.peek(lambda tx: tx.outbox.backlogs()):
        if backlog.size > MAX_WAITING_NOTICES or _is_too_old(backlog.oldest, time.time()):
            while write(installation, backlog.target, partial(_prune_some, installation, backlog.target)):
                pass


def _prune_some(installation: Installation, key: str, tx: Transaction) -> bool:
    """False once no more is left to prune."""
    now, excess = time.time(), tx.outbox.size(key) - MAX_WAITING_NOTICES
    oldest = tx.outbox.oldest(key, now, _ROWS_AT_A_TIME)
    for index, delivery in enumerate(oldest):
        if _is_too_old(delivery.made, now):
            give_up(installation, tx, delivery, _too_old(delivery))
        elif index < excess:
            give_up(installation, tx, delivery, f"{MAX_WAITING_NOTICES:,} later notices wait for it")
        else:
            return False
    return len(oldest) == _ROWS_AT_A_TIME


def _is_too_old(made: float, now: float) -> bool:
    """A row from far in the future counts too: a wrong clock has made it, and it would never be due."""
    return abs(now - made) > _KEPT_SECONDS


def _too_old(delivery: Delivery) -> str:
    return f"it was not delivered in {NOTICE_HOURS} hours" + (f" ({delivery.failure})" if delivery.failure else "")


def _end(installation: Installation, tx: Transaction, delivery: Delivery, status: str, why: str) -> None:
    stored = _decode(delivery.body)
    tx.outbox.delete(delivery)
    facts = {**stored.facts, "hold_id": delivery.hold, "event": stored.event, "target": delivery.name}
    installation.record(tx, "notice", **facts, status=status, detail=why)
