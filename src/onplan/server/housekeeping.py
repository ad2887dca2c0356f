"""A gateway's background work. It marks lost outcomes, cleans up, applies retention, and announces expiry."""

import threading
from contextlib import suppress

from onplan.admin import cleanup, lost_outcomes, retention
from onplan.admin.verify_log import AuditFailure
from onplan.core.errors import StoreError
from onplan.mediator.admission.hold_expiry import ExpiryWatcher
from onplan.mediator.state.installation import Installation, logger

_PAUSE_SECONDS = 5
_DAY = 86400


class Housekeeping:
    def __init__(self, installation: Installation) -> None:
        self._installation = installation
        self._ended = threading.Event()
        self._pruned_before = 0.0
        self._cleared = 0
        self._sweeper = lost_outcomes.Sweeper(installation)
        installation.outbox.watch()
        self._expiry = ExpiryWatcher(installation)  # on its own thread, since pruning can take minutes
        self._cleaner = cleanup.Cleaner(installation)
        self._thread = threading.Thread(target=self._work, name="onplan-housekeeping", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._ended.set()
        self._expiry.close()
        self._cleaner.close()
        self._thread.join()

    def _is_running(self) -> bool:
        return not self._ended.is_set()

    def _work(self) -> None:
        while not self._ended.wait(_PAUSE_SECONDS):
            with suppress(StoreError):  # calls report the failure already, and the next pass tries again
                confirmed_time = cleanup.confirmed_time(self._installation)
                self._sweeper.sweep(confirmed_time, self._is_running)
                self._prune(confirmed_time)
                self._cleared = retention.clear_index(self._installation, self._cleared)

    def _prune(self, confirmed_time: float) -> None:
        days = self._installation.config.settings.audit_retention_days
        # The cut is at midnight UTC, so that all replicas cut at one place and the search index is rebuilt once a day.
        before = (confirmed_time // _DAY - days) * _DAY if days else 0
        if before > 0 and before != self._pruned_before:
            try:
                retention.prune(self._installation, before, "audit_retention_days", self._is_running)
            except AuditFailure as error:
                logger.error("onplan: retention has stopped. %s", error)
            self._pruned_before = before
