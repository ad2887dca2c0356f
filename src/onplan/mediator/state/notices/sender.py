"""`Sender`: the thread that delivers one target's stored notices, at least once each."""

import logging
import random
import secrets
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from onplan.config.model import NoticeTarget
from onplan.core.errors import StoreError
from onplan.core.limits import NOTICE_HOURS
from onplan.mediator.state.notices import deliveries
from onplan.mediator.state.notices.installation import Installation
from onplan.mediator.state.notices.notice import Notice
from onplan.store.tables.outbox import Choice, Delivery

logger = logging.getLogger("onplan")

_LOOK_SECONDS = 30  # how often an idle sender looks for what other processes have left
_PRUNE_SECONDS = 10
_OUTAGE_SECONDS = 5
_NOTHING_CLAIMED_SECONDS = 2
_LONGEST_BACK_OFF_SECONDS = 600
_LONGEST_RETRY_AFTER_SECONDS = 3600
_FAILING_TARGET_SECONDS = 1  # between failed retries, so that a backlog is no flood for a target that is down
# A process that ends tries its own latest notices this often, with no back-off, since no other may follow soon.
_QUICK_TRIES, _OWN_HOLDS_KEPT = 3, 100
_FINISH_OWN_SECONDS, _FINISH_OTHERS_SECONDS = 5, 1


def back_off(tries: int) -> float:
    """The pause after so many tries: up to 2 seconds, then twice as long each time, up to 10 minutes."""
    longest = min(2.0 ** min(tries, 20), _LONGEST_BACK_OFF_SECONDS)
    return random.uniform(longest / 2, longest)


class Sender:
    def __init__(self, installation: Installation, key: str, targets: Callable[[], dict[str, NoticeTarget]]) -> None:
        self._installation = installation
        self._key = key
        self._targets = targets
        self._own: dict[str, int] = {}
        """The holds that this process has announced last, with the quick tries that each has left."""
        self._own_lock = threading.Lock()
        self._woken, self._finishing = threading.Event(), threading.Event()
        self._is_stopped = self._takes_any = False
        self._pruned = -float("inf")
        self._thread = threading.Thread(target=self._work, name="onplan-notices", daemon=True)

    def wake(self, hold_id: str | None, *, takes_any: bool) -> None:
        """`hold_id` names a hold that this process has just announced. With `takes_any` it sends others' too."""
        if takes_any:
            self._takes_any = True
        if hold_id:
            with self._own_lock:
                self._own.pop(hold_id, None)
                self._own[hold_id] = _QUICK_TRIES
                if len(self._own) > _OWN_HOLDS_KEPT:
                    del self._own[next(iter(self._own))]
        self._woken.set()
        if self._thread.ident is None:
            with suppress(RuntimeError):  # no thread can be started, so the rows wait for another try or process
                self._thread.start()

    def finish(self) -> float:
        """Has the thread end once nothing is due. Returns the deadline for `stop`."""
        self._finishing.set()
        self._woken.set()
        return time.monotonic() + (_FINISH_OWN_SECONDS if self._own else _FINISH_OTHERS_SECONDS)

    def stop(self, deadline: float) -> None:
        """A notice that is still under way keeps its claim until that lapses, since it may yet arrive."""
        if self._thread.is_alive():
            self._thread.join(max(0, deadline - time.monotonic()))
        self._is_stopped = True

    def _work(self) -> None:
        while not self._is_stopped:
            self._woken.clear()
            is_finishing = self._finishing.is_set()
            try:
                pause = self._step(is_finishing)
            except StoreError:  # calls report the failure already
                pause = _OUTAGE_SECONDS
            except Exception:
                logger.exception("onplan could not send a notice.")
                pause = _LOOK_SECONDS
            if pause and is_finishing:
                return
            if pause and not self._finishing.is_set():
                self._woken.wait(pause)

    def _step(self, is_finishing: bool) -> float:
        """Deals with one notice. Returns how long there is nothing to do."""
        target = self._targets().get(self._key)
        if target is None:  # the config has dropped it
            return _LOOK_SECONDS
        if time.monotonic() > self._pruned + _PRUNE_SECONDS:
            deliveries.prune(self._installation)
            self._pruned = time.monotonic()
        due = self._installation.store.peek(lambda tx: tx.outbox.next_try(self._key))
        if due is None:
            return _LOOK_SECONDS
        choice = self._choice(is_finishing)
        if (wait := due - time.time()) > 0 and not choice.hurried:
            return min(wait, _LOOK_SECONDS)
        return 0 if self._send_next(target, choice) else _NOTHING_CLAIMED_SECONDS

    def _choice(self, is_finishing: bool) -> Choice:
        """Somebody waits for a hook or command, so it takes on what others have left only if the target works."""
        with self._own_lock:
            own = dict(self._own)
        only = None if self._takes_any else list(own)
        return Choice(only, [hold for hold, left in own.items() if is_finishing and left > 0])

    def _send_next(self, target: NoticeTarget, choice: Choice) -> bool:
        """False if there was none to claim."""
        claim = secrets.token_hex(8)
        work = partial(deliveries.claim_next, self._installation, self._key, claim, choice)
        delivery, notice = deliveries.write(self._installation, self._key, work)
        if delivery and notice:
            self._send(target, delivery, claim, notice)
        return delivery is not None

    def _send(self, target: NoticeTarget, delivery: Delivery, claim: str, notice: Notice) -> None:
        from onplan.mediator.state.notices.sending import Undelivered, send  # urllib is slow to load

        write = partial(deliveries.write, self._installation, self._key)
        try:
            send(target, notice)
        except Undelivered as failure:
            why, now = str(failure), time.time()
            if failure.is_permanent:
                return write(lambda tx: deliveries.give_up(self._installation, tx, delivery, why))
            paused_until = now + min(failure.retry_after, _LONGEST_RETRY_AFTER_SECONDS) if failure.retry_after else 0
            due = max(paused_until, now + back_off(delivery.tries))
            write(lambda tx: tx.outbox.postpone(delivery, claim, why, due, paused_until))
            return self._note_failure(target, delivery, why)
        self._takes_any = True
        return write(lambda tx: tx.outbox.delete(delivery))

    def _note_failure(self, target: NoticeTarget, delivery: Delivery, why: str) -> None:
        with self._own_lock:
            if delivery.hold in self._own:
                self._own[delivery.hold] -= 1
        if delivery.tries == _QUICK_TRIES:
            message = "onplan: %s has not got a notice of hold %s yet: %s. It is tried again for %s hours."
            logger.warning(message, target.name, delivery.hold, why, NOTICE_HOURS)
        if delivery.tries > 1:
            self._finishing.wait(_FAILING_TARGET_SECONDS)
