"""`Outbox`: stores notices with the event that they tell of, and has them sent in the background."""

import hmac
import threading
import time
from collections import Counter
from functools import partial
from typing import TYPE_CHECKING

from onplan.config.model import NoticeTarget
from onplan.core.jsonvalue import dumps
from onplan.mediator.state.notices.installation import Installation
from onplan.mediator.state.notices.notice import StoredNotice
from onplan.store import Transaction
from onplan.store.tables.outbox import Delivery

if TYPE_CHECKING:
    from onplan.mediator.state.notices.sender import Sender


class Outbox:
    """Each target has a sender with its own thread, so a dead one delays no other.

    A sender starts with the first notice for its target, or with `watch`. Until then nothing is read.
    """

    def __init__(self, installation: Installation) -> None:
        self._installation = installation
        self._senders: dict[str, Sender] = {}
        self._lock = threading.Lock()
        self._is_watching = self._is_closed = False

    def targets(self) -> dict[str, NoticeTarget]:
        """The config's targets, by the key of their rows. A new secret or place in the list keeps the key."""
        secret, seen = self._installation.keys.sightings, Counter[str]()
        targets = {}
        for target in self._installation.config.notify:
            seen[target.url] += 1
            named = f"notice target {seen[target.url]} {target.url}".encode(errors="surrogatepass")
            targets[hmac.digest(secret, named, "sha256")[:16].hex()] = target
        return targets

    def post(self, tx: Transaction, hold_id: str, stored: StoredNotice) -> None:
        """Adds a row for each target that wants the event. It reads nothing and takes no lock."""
        body, now = dumps(stored), time.time()
        for key, target in self.targets().items():
            if stored.event in target.events:
                tx.outbox.add(Delivery(key, stored.notice.id, target.name, hold_id, now, body))
                tx.after_commit(partial(self._wake, key, hold_id))

    def watch(self) -> None:
        """For a process that stays: it also sends what other processes have left."""
        self._is_watching = True
        self.follow_config()

    def follow_config(self) -> None:
        if self._is_watching:
            for key in self.targets():
                self._wake(key)

    def close(self) -> None:
        """Waits a few seconds at most for what is due. The rest stays stored for the next process."""
        with self._lock:
            self._is_closed = True
        deadlines = [(sender, sender.finish()) for sender in self._senders.values()]
        for sender, deadline in deadlines:
            sender.stop(deadline)

    def _wake(self, key: str, hold_id: str | None = None) -> None:
        from onplan.mediator.state.notices.sender import Sender  # most processes send nothing

        with self._lock:
            if not self._is_closed:
                if key not in self._senders:
                    self._senders[key] = Sender(self._installation, key, self.targets)
                self._senders[key].wake(hold_id, takes_any=self._is_watching)
