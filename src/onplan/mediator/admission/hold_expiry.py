"""Ends the holds that get no answer, and sends `hold.expired` for them.

A hold's time runs out by the clock alone, so no transaction is there to announce it. Where a webhook asks for the
event, each long-running process looks for such holds. The first to store a hold as expired announces it.
"""

import threading
import time
from contextlib import suppress
from functools import partial

from onplan.core.errors import StoreError
from onplan.core.holds import Hold
from onplan.mediator.admission.hold_notices import send_notices, targets_for
from onplan.mediator.state.installation import Installation
from onplan.mediator.state.notices.notice import Ending
from onplan.store import Transaction
from onplan.store.tables import changes

_PAUSE_SECONDS = 1
# A backlog goes out at this rate, so that it does not overflow a target's queue.
_HOLDS_PER_PASS = 20
# Older holds are left alone, or a webhook that is added later would be sent the installation's whole history.
_LOOK_BACK_SECONDS = 7 * 86400


def end_unanswered(
    installation: Installation, tx: Transaction, hold: Hold, ending: Ending, replaced_by: str | None = None
) -> None:
    """Ends a pending hold before its time."""
    now = time.time()
    ended = hold.after("overtake" if ending == "overtaken" else "lapse", expires=now, replaced_by=replaced_by)
    tx.holds.save(ended)
    send_notices(installation, tx, ended, now, ending=ending)


def is_wanted(installation: Installation) -> bool:
    return bool(targets_for(installation, "expired"))


class ExpiryWatcher:
    """A thread that announces expired holds until it is closed. While no webhook wants that, it reads nothing."""

    def __init__(self, installation: Installation) -> None:
        self._installation = installation
        self._ended = threading.Event()
        self._thread = threading.Thread(target=self._work, name="onplan-hold-expiry", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._ended.set()
        self._thread.join()

    def _work(self) -> None:
        """It asks the database only when a hold has changed, or the next one's time has run out."""
        store, since, due = self._installation.store, 0, 0.0
        while True:
            if is_wanted(self._installation) and (
                store.changes.has_changed([changes.ANY_HOLD], since) or time.time() >= due
            ):
                with suppress(StoreError):  # calls report the failure already, and the next pass tries again
                    since, due = store.changes.mark, 0.0
                    self._announce()
                    due = store.peek(lambda tx: tx.holds.next_lapse(time.time() - _LOOK_BACK_SECONDS))
            if self._ended.wait(_PAUSE_SECONDS):
                return

    def _announce(self) -> None:
        store = self._installation.store
        if store.peek(_lapsed):  # most passes find nothing, and so take no lock
            store.write(partial(_store_as_expired, self._installation)).result()


def _lapsed(tx: Transaction) -> list[Hold]:
    now = time.time()
    return tx.holds.lapsed_unanswered(now - _LOOK_BACK_SECONDS, now, _HOLDS_PER_PASS)


def _store_as_expired(installation: Installation, tx: Transaction) -> None:
    for hold in [each.after("lapse") for each in _lapsed(tx)]:
        tx.holds.save(hold)
        send_notices(installation, tx, hold, hold.expires, ending="timeout")
