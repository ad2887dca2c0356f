"""`rate_limit` is one limit for all workers and replicas. Its periods here are so long that no token comes back."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from tests.installation import eventually
from tests.postgres_proxy import PostgresProxy, round_trips
from tests.server.hosts import HttpHost, Served


def statuses(gateways, key, count):
    with ThreadPoolExecutor(8) as pool:
        return Counter(
            pool.map(lambda n: gateways[n % len(gateways)].http("GET", "/v1/tools", key=key)[0], range(count))
        )


def draws(transactions):
    return [each for each in transactions if b"request_buckets" in each.sent]


def test_workers_share_the_limit_and_a_relayed_request_counts_once(installation):
    served = Served(installation.configure(rate_limit="60/day"), "--workers", "2")
    key, hosts, greetings = served.key("bot"), {}, served.key("greeter")
    assert statuses([served], key, 100) == {200: 60, 429: 40}

    installation.configure(rate_limit="100000/second")
    with ThreadPoolExecutor(8) as pool:
        while len(hosts) < 2:
            new = pool.map(HttpHost, [served] * 8, [greetings] * 8)
            hosts |= {host.headers["Mcp-Session-Id"][:2]: host for host in new}
    installation.configure(rate_limit="20/day")
    seen = Counter()
    # One connection belongs to one worker, so one of the two sessions is always the other's.
    with closing(served.connect()) as connection:
        for host in [*hosts.values()] * 15:
            headers = {"Authorization": f"Bearer {greetings}", "Content-Type": "application/json", **host.headers}
            connection.request("POST", "/mcp", '{"jsonrpc": "2.0", "id": 1, "method": "ping"}', headers)
            with connection.getresponse() as reply:
                seen[reply.status] += bool(reply.read())
    assert seen == {200: 20, 429: 10}


def test_replicas_share_the_limit_at_little_cost_to_the_database(installation, cluster):
    with PostgresProxy(cluster.new_url()) as proxy:
        url = proxy.url
        installation.configure(database_url=url, rate_limit="40/day")
        one, other = Served(installation), Served(installation)
        even, uneven, calm = (one.key(name) for name in ("even", "uneven", "calm"))
        assert statuses([one, other], even, 60) == {200: 40, 429: 20}
        assert statuses([other], uneven, 1) + statuses([one], uneven, 45) == {200: 40, 429: 6}
        with proxy.recording() as seen:
            assert statuses([one, other], even, 100) == {429: 100}
            assert statuses([one, other], "onplan_made_up", 20) == {401: 20}
        assert len(draws(seen)) <= 1  # by a replica that has yet to find the bucket empty
        assert installation.count("request_buckets") == 2

        installation.configure(database_url=url)
        with proxy.recording() as seen:
            assert {one.http("GET", "/v1/tools", key=calm)[0] for _ in range(200)} == {200}
        assert 0 < round_trips(draws(seen)) <= 200 * 0.04
        assert other.http("GET", "/v1/tools", key=even)[0] == 200

        installation.configure(database_url=url, rate_limit="3/day")
        installation.sql("ALTER TABLE request_buckets RENAME TO gone")
        assert (one.http("POST", "/mcp", {}, uneven)[0], one.http("GET", "/healthz")[0]) == (503, 200)
        assert statuses([one], uneven, 5) == {200: 3, 429: 2}
        installation.sql("ALTER TABLE gone RENAME TO request_buckets")
        installation.configure(database_url=url)
        assert one.http("GET", "/v1/tools", key=uneven)[0] == 200

        live = "request_batches WHERE lapses > extract(epoch FROM now())"
        eventually(lambda: installation.count(live) == 3)
        one.stop()
        other.process.kill()
        assert installation.count(live) == 1
        installation.open.close()
