"""onplan through a real PgBouncer in transaction mode, where each transaction may get another connection."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from tests.installation import eventually
from tests.released.test_released_data import DATA, assert_the_log_is_whole, configure
from tests.server.hosts import MODERN, HttpHost, Served, decision

pytestmark = pytest.mark.sqlite  # each names its own database


def test_calls_holds_revocation_and_the_log_work_through_a_pooler(installation, cluster, pooler):
    with pooler(cluster.new_url()) as bouncer:
        served = Served(installation.configure(database_url=bouncer.url, hold_wait=90))
        key = served.key("bot")
        client, host = served.client(key), HttpHost(served, key, MODERN)

        def one_run(_):
            session = client.session()
            session.start_plan([{"tool": "app__pay", "args": {"amount": 1}, "uses": 6}])
            for _ in range(6):
                session.dispatch("app__pay", {"amount": 1})
            return session.check("app__pay", {"amount": 1}).allowed

        with ThreadPoolExecutor(8) as pool:
            assert not any(pool.map(one_run, range(8)))
            approved, revoked = (pool.submit(host.call, "app__send", {"to": to}) for to in ("ann", "bo"))
            holds = eventually(lambda: len(found := installation.json("holds")) == 2 and found)
            installation.cli("approve", next(hold["id"] for hold in holds if hold["args"] == {"to": "ann"}))
            assert decision(approved.result(timeout=60)) is None
            installation.cli("keys", "revoke", "bot")
            assert decision(revoked.result(timeout=60)) == ("block", "invalid_token")
        assert len(installation.calls()) == len(installation.records("outcome")) == 49
        served.stop()
        installation.cli("audit", "verify")
        installation.cli("database", "backup", installation.folder / "backup")


def test_a_released_database_migrates_through_a_pooler(installation, cluster, pooler):
    shutil.copytree(DATA / "state", installation.state, ignore=shutil.ignore_patterns("onplan.db"))
    with psycopg.connect(cluster.url, autocommit=True) as admin:
        admin.execute("CREATE DATABASE pooled")
    with psycopg.connect(url := f"{cluster.url.removesuffix('postgres')}pooled") as loading:
        loading.execute((DATA / "postgres.sql").read_bytes())
    with pooler(url) as bouncer:
        configure(installation, database_url=bouncer.url)
        assert_the_log_is_whole(installation)
        installation.cli("keys", "create", "new")
        assert_the_log_is_whole(installation)
