"""What a call asks of PostgreSQL, as a proxy between the two sees it."""

from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from tests.installation import eventually
from tests.postgres_proxy import PostgresProxy, round_trips
from tests.server.hosts import MODERN, HttpHost, Served, decision

PLAN = [{"tool": "app__pay", "uses": 99, "args": {"to": "ann", "amount": {"total": 1000}}}]
PAYMENT = {"to": "ann", "amount": 5}


@pytest.fixture
def proxy(installation, cluster):
    proxy = installation.open.enter_context(PostgresProxy(cluster.new_url(), delay=0.002))
    installation.configure(database_url=proxy.url)
    return proxy


def test_an_allowed_call_takes_at_most_four_round_trips(installation, proxy):
    served = Served(installation)
    key = served.key("payer")
    client, counts = served.client(key), {"first": [], "later": []}
    for _ in range(6):
        session = client.session()
        session.start_plan(PLAN)
        host = HttpHost(served, key, MODERN, Onplan_Run=session.run)
        for each in counts.values():
            with proxy.recording() as seen:
                assert decision(host.call("app__pay", PAYMENT)) is None
            each.append(round_trips(one for one in seen if not one.joins_the_tree))
    # Housekeeping, or a new connection's sign-in, may fall within a call, but not within most of them.
    for name, each in counts.items():
        assert 2 <= sorted(each)[2] <= 4, (name, each)


def test_an_outcome_checks_its_key_with_its_ticket(installation, proxy):
    served, call = Served(installation), {"session": {"run": "job", "unplanned": "ask"}, "name": "app__read"}
    key, counts = served.key("reader"), []
    tickets = [served.http("POST", "/v1/admissions", call, key)[1]["ticket"] for _ in range(7)]

    def report():
        return served.http("POST", "/v1/outcomes", {"ticket": tickets.pop(), "status": "unknown"}, key)[0]

    for _ in range(6):
        with proxy.recording() as seen:
            assert report() == 200
        counts.append(round_trips(one for one in seen if not one.joins_the_tree))
    assert sorted(counts)[2] <= 3, counts
    with psycopg.connect(proxy.url, autocommit=True) as database:  # so that the gateway does not hear of it
        database.execute("DELETE FROM api_keys")
    assert (report(), len(installation.records("outcome"))) == (401, 6)


def test_a_run_whose_transaction_is_stuck_delays_no_other_run(installation, proxy):
    client = installation.client()
    stuck, *others = client.session(), client.session(), installation.client().session()
    for session in (stuck, *others):
        session.start_plan(PLAN)
    with ThreadPoolExecutor(1) as pool:
        with proxy.stalling(stuck.run) as is_stuck:
            late = pool.submit(stuck.dispatch, "app__pay", PAYMENT)
            eventually(is_stuck.is_set)
            for session in others:
                session.dispatch("app__pay", PAYMENT)
            assert {record["run"] for record in installation.records("outcome")} == {each.run for each in others}
            assert not late.done()
        # Had the others waited until PostgreSQL ended the idle transaction, this call would now fail.
        assert not late.result().is_error
    assert len(installation.calls()) == 3
