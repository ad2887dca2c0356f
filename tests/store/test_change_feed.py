"""Announced changes reach other processes: none is lost, and PostgreSQL is not polled where LISTEN works."""

import threading
from contextlib import closing

import psycopg
import pytest

from onplan.store import open_state
from onplan.store.postgres import Postgres
from onplan.store.tables import changes
from tests.installation import eventually

pytestmark = pytest.mark.sqlite  # each names its own database
ANNOUNCE = f"INSERT INTO changes VALUES (txid_current(), %s, 4e9) RETURNING pg_notify({changes.CHANNEL}, '')"


def opened(installation, url):
    store = installation.open.enter_context(closing(open_state(installation.state, url)[1]))
    eventually(lambda: not store.changes.has_changed([], store.changes.mark))
    return store


@pytest.mark.parametrize("database", ["sqlite", pytest.param("postgres", marks=pytest.mark.external)])
def test_a_change_between_the_read_and_the_watch_wakes_only_its_watchers(installation, database, request):
    store = opened(installation, request.getfixturevalue("cluster").new_url() if database == "postgres" else None)
    since, woken = store.changes.mark, []
    store.write(lambda tx: tx.changes.announce(*map(str, range(700)))).result()
    eventually(lambda: store.changes.has_changed(["699"], since))
    for topic, mark in [("0", since), ("700", since), ("1", store.changes.mark)]:
        with store.changes.watch([topic], mark, lambda topic=topic: woken.append(topic)):
            pass
    assert woken == ["0"]


def test_a_transaction_that_commits_after_a_later_one_is_not_passed_over(installation, cluster):
    store = opened(installation, url := cluster.new_url())
    since = store.changes.mark
    with psycopg.connect(url) as slow:
        slow.execute(ANNOUNCE, ["slow"])
        with psycopg.connect(url) as quick:
            quick.execute(ANNOUNCE, ["quick"])
        eventually(lambda: store.changes.has_changed(["quick"], since))
        since = store.changes.mark
    eventually(lambda: store.changes.has_changed(["slow"], since))
    assert not store.changes.has_changed(["quick"], since)


def test_a_listener_has_a_channel_for_its_schema_and_comes_back_after_a_lost_connection(cluster):
    url, rung = cluster.new_url(), threading.Semaphore(0)
    with (
        closing(Postgres(f"{url}&application_name=listening")) as database,
        closing(database.listen(rung.release)) as listener,
        psycopg.connect(url, autocommit=True) as other,
    ):
        for _ in range(2):
            assert rung.acquire(timeout=60)  # the probe has arrived
            assert listener.pause > 1
            other.execute(f"SELECT pg_notify({changes.CHANNEL}, '')")
            assert rung.acquire(timeout=60)
            other.execute("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'listening'")
            assert rung.acquire(timeout=60)
            assert listener.pause < 1
        with psycopg.connect(cluster.new_url()) as elsewhere:
            assert len({each.execute(f"SELECT {changes.CHANNEL}").fetchone() for each in (other, elsewhere)}) == 2


def test_behind_a_pooler_the_listener_keeps_the_pause_short_and_leaves_only_the_probes_channel(cluster, pooler):
    def channels():
        return [name for (name,) in pooled.execute("SELECT pg_listening_channels()")]

    with (
        pooler(url := cluster.new_url(), connections=1) as bouncer,
        closing(Postgres(bouncer.url)) as database,
        closing(database.listen(lambda: None)) as listener,
        psycopg.connect(bouncer.url, autocommit=True, prepare_threshold=None) as pooled,
        psycopg.connect(url, autocommit=True) as direct,
    ):
        [(channel,)] = direct.execute(f"SELECT {changes.CHANNEL}")
        eventually(channels)
        for _ in range(50):  # the probe shares the one connection with these
            assert channels() == [f"{channel}_probe"]
        assert listener.pause < 1
