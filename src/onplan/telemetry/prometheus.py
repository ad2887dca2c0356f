"""The series of `/metrics`. Workers keep theirs in files of one folder, so any of them can answer for all."""

from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Iterator, Mapping

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, disable_created_metrics
from prometheus_client.exposition import generate_latest
from prometheus_client.metrics_core import GaugeMetricFamily, Metric
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from onplan.core.errors import ConfigError
from onplan.telemetry.suppress_errors import suppress_errors
from onplan.telemetry.waiting import Waiting

_DECISION_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)
_CALL_BUCKETS = (0.001, 0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60, 300)
_SERVER_UP = "onplan_server_up"
_MEMORY = "process_resident_memory_bytes"

Pending = deque[tuple[tuple[str, ...], float]]
"""Events that are not in the series yet, each as its labels and its duration in seconds."""


class Meters:
    """The series of one process.

    A call only appends to `decisions` or `outcomes`, from any thread. `count` moves those into the series, which costs
    less for many at a time. It runs periodically, and before each scrape.
    """

    def __init__(self, workers_folder: str | None) -> None:
        self.decisions: Pending = deque()
        self.unenforced: Pending = deque()
        self.outcomes: Pending = deque()
        self.has_workers = workers_folder is not None
        try:
            self._declare(workers_folder)
        except (OSError, ValueError):
            raise ConfigError("PROMETHEUS_MULTIPROC_DIR is no folder that onplan can write in. Unset it.") from None

    def _declare(self, workers_folder: str | None) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        own = CollectorRegistry()
        self._source: Collector = own
        self._process = ProcessCollector(registry=None if self.has_workers else own)
        self._memory = None
        if self.has_workers:
            self._source = MultiProcessCollector(None, workers_folder)  # type: ignore[no-untyped-call]
            self._memory = Gauge(_MEMORY, "Resident memory of all workers.", registry=own, multiprocess_mode="livesum")

        self._decisions = Counter(
            "onplan_decisions", "Decisions that were recorded.", ["action", "reason", "server"], registry=own
        )
        self._unenforced = Counter(
            "onplan_unenforced", "What rules with `enforce: false` would have done.", ["action", "rule"], registry=own
        )
        self._outcomes = Counter("onplan_outcomes", "Allowed calls that ended.", ["server", "status"], registry=own)
        self._call_seconds = Histogram(
            "onplan_call_duration_seconds", "From decision to outcome.", ["server"], registry=own, buckets=_CALL_BUCKETS
        )
        self._decision_seconds = Histogram(
            "onplan_decision_duration_seconds", "Deciding and recording.", registry=own, buckets=_DECISION_BUCKETS
        )
        self.rejected = Counter("onplan_rejected_requests", "HTTP requests turned away.", ["status"], registry=own)
        self.database_errors = Counter("onplan_database_errors", "Failures of the database.", registry=own)
        self._open_requests = Gauge(
            "onplan_open_requests", "HTTP requests and streams.", registry=own, multiprocess_mode="livesum"
        )
        self._server_up = Gauge(
            _SERVER_UP, "1 if every worker is connected to it.", ["server"], registry=own, multiprocess_mode="livemin"
        )
        Gauge("onplan_workers", "Processes that serve.", registry=own, multiprocess_mode="livesum").set(1)

    @suppress_errors
    def count(self) -> None:
        for labels, durations in _drain(self.decisions).items():
            self._decisions.labels(*labels).inc(len(durations))
            for seconds in durations:
                self._decision_seconds.observe(seconds)
        for labels, calls in _drain(self.unenforced).items():
            self._unenforced.labels(*labels).inc(len(calls))
        for (server, status), durations in _drain(self.outcomes).items():
            self._outcomes.labels(server, status).inc(len(durations))
            if status != "not_sent":
                histogram = self._call_seconds.labels(server)
                for seconds in durations:
                    histogram.observe(seconds)

    @suppress_errors
    def publish(self, open_requests: int, servers_up: Mapping[str, bool]) -> None:
        """Sets the gauges to this process's present state."""
        self._open_requests.set(open_requests)
        for server, is_up in servers_up.items():
            self._server_up.labels(server).set(is_up)
        if self._memory:
            self._memory.set(sum(each.samples[0].value for each in self._process.collect() if each.name == _MEMORY))

    @suppress_errors
    def page(self, servers: Collection[str], waiting: Waiting | None) -> bytes:
        """The text of `/metrics`. It may read the workers' files, so keep it off an event loop."""
        return generate_latest(_Page(self._source.collect(), servers, waiting))


def _drain(pending: Pending) -> dict[tuple[str, ...], list[float]]:
    by_labels = defaultdict(list)
    for _ in range(len(pending)):
        labels, seconds = pending.popleft()
        by_labels[labels].append(seconds)
    return by_labels


class _Page(Collector):
    def __init__(self, metrics: Iterable[Metric], servers: Collection[str], waiting: Waiting | None) -> None:
        self._metrics = metrics
        self._servers = servers
        self._waiting = waiting

    def collect(self) -> Iterator[Metric]:
        for metric in self._metrics:
            if metric.name == _SERVER_UP:  # a worker's file cannot forget a server that the config has dropped
                metric.samples = [sample for sample in metric.samples if sample.labels["server"] in self._servers]
            yield metric
        if self._waiting:
            holds, notices, seconds = self._waiting
            yield GaugeMetricFamily("onplan_pending_holds", "Calls that wait for a person.", holds)
            yield GaugeMetricFamily("onplan_waiting_notices", "Notices that a target has not got yet.", notices)
            yield GaugeMetricFamily("onplan_oldest_waiting_notice_seconds", "The age of the oldest, or 0.", seconds)
