"""Processes that draw batches from one bucket, beside an exact token bucket, on a clock that the test moves."""

import random
from contextlib import closing

import pytest

from onplan.config import load_config
from onplan.core.rules.rule import Rate
from onplan.store import open_state
from onplan.store.tables.request_buckets import BATCH_SECONDS, RequestBuckets

RATE = Rate(500, 60)


class Fleet:
    """Processes that spend their batches as a gateway does, in one transaction."""

    now = 1e9

    def __init__(self, tx):
        self.table, self.held = tx.request_buckets, {}

    def admitted(self, process, requests):
        left, lapses = self.held.get(process, (0, 0))
        left *= Fleet.now < lapses
        if requests < left:
            self.held[process] = left - requests, lapses
            return requests
        drawn = self.table.draw("bucket", RATE, process, waiting=requests - left, kept=0)
        self.held[process] = drawn.batch, Fleet.now + BATCH_SECONDS
        return left + drawn.admitted


@pytest.fixture
def with_fleet(installation, monkeypatch):
    monkeypatch.setattr(Fleet, "now", 1e9)
    monkeypatch.setattr(RequestBuckets, "_now", property(lambda _: f"CAST({Fleet.now} AS DOUBLE PRECISION)"))
    config = load_config(installation.file)
    with closing(open_state(config.state_dir, config.database_url)[1]) as store:
        yield lambda work: store.write(lambda tx: work(Fleet(tx))).result()


@pytest.mark.parametrize("processes", [1, 3, 30])
def test_no_more_is_admitted_than_by_one_bucket_and_a_refusal_comes_only_near_its_end(with_fleet, processes):
    def work(fleet):
        chance, exact, refusals = random.Random(processes), RATE.calls, 0
        for _ in range(600):
            passed = chance.choices([0, 0.5, 20, BATCH_SECONDS - 1], [60, 30, 8, 2])[0]
            Fleet.now += passed
            exact = min(RATE.calls, exact + passed * RATE.calls / RATE.seconds)
            requests = chance.choice([1, 1, 5, 9, 150])
            admitted = fleet.admitted(f"p{chance.randrange(processes)}", requests)
            exact -= admitted
            assert exact > -1e-6
            if admitted < requests:
                refusals += 1
                assert exact < 1 + RATE.calls * min(0.02 * processes, 0.2)
        assert refusals

    with_fleet(work)


def test_dead_processes_do_not_slow_a_caller_and_their_batches_lapse(with_fleet):
    def work(fleet):
        assert sum(fleet.admitted(f"dead{number}", 1) for number in range(40)) == 40
        for _ in range(200):
            Fleet.now += 3
            assert fleet.admitted("alive", 25) == 25
        Fleet.now += BATCH_SECONDS + RATE.seconds
        assert fleet.admitted("alive", 1000) == RATE.calls

    with_fleet(work)


def test_a_clock_that_is_set_back_neither_fills_nor_stops_a_bucket_and_only_idle_rows_go(with_fleet, installation):
    def work(fleet):
        assert fleet.admitted("other", 1) + fleet.admitted("one", 1000) == 490
        Fleet.now -= 1e6
        assert fleet.admitted("one", 1000) == 0
        Fleet.now += 6
        fleet.table.delete_idle()
        assert fleet.admitted("one", 1000) == 50
        Fleet.now += BATCH_SECONDS + RATE.seconds
        assert fleet.admitted("one", 1000) == RATE.calls
        Fleet.now += 2 * 86400
        fleet.table.delete_idle()

    with_fleet(work)
    assert (installation.count("request_buckets"), installation.count("request_batches")) == (0, 0)
