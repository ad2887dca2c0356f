"""PostgreSQL's own cases, and moving, backing up and pruning either database."""

import json
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

import onplan
from onplan.config import load_config
from onplan.mediator.state.installation import Installation
from tests.console.browser_session import Visitor, new_key
from tests.installation import eventually, outcome
from tests.postgres import PASSWORD, Cluster
from tests.server.hosts import Served

pytestmark = pytest.mark.sqlite  # each names its own database
PLAN = [{"tool": "app__send", "args": "any", "uses": 2}]


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.external)])
def new_url(request):
    return request.getfixturevalue("cluster").new_url if request.param == "postgres" else lambda: None


def at_work(installation):
    session = installation.session(unplanned="ask")
    session.start_plan(PLAN, goal="An old goal \0")
    session.dispatch("app__send", {"to": "old-friend"})
    installation.cli("approve", session.check("app__pay", {"to": "old-friend"}).hold_id)
    (kept := installation.folder / "kept").write_text(installation.cli("audit", "checkpoint"))
    return session, kept


def test_an_installation_moves_to_postgres_whole(installation, cluster):
    session, kept = at_work(installation)
    key, log = installation.cli("keys", "create", "bot").strip(), installation.cli("audit", "export")
    installation.configure(database_url=cluster.new_url())
    assert "onplan database move" in installation.fails("status")
    assert "Moved and verified" in installation.cli("database", "move")
    with pytest.raises(onplan.StoreError, match="removed"):
        session.dispatch("app__send", {})

    assert installation.cli("audit", "export").startswith(log)
    assert "unchanged" in installation.cli("audit", "verify", "--checkpoint", kept)
    again = installation.session(run=session.run, unplanned="ask")
    for tool, args in (("app__send", {}), ("app__pay", {"to": "old-friend"})):
        again.dispatch(tool, args)
        assert again.check(tool, args).action == "hold"
    assert Served(installation).client(key).tools()
    keys = json.loads((installation.state / "keys.json").read_text())
    dump = subprocess.check_output([shutil.which("pg_dump") or "pg_dump", cluster.url], text=True)
    assert not [secret for secret in (*keys["plan_keys"], *keys["log_keys"], key) if secret in dump]


def test_a_backup_restores_the_log_and_no_authority(installation, new_url, cluster):
    installation.configure(database_url=new_url())
    session, kept = at_work(installation)
    backup, log = installation.folder / "backup", installation.cli("audit", "export")
    installation.cli("database", "backup", backup)
    assert "exists already" in installation.fails("database", "backup", backup)
    assert "has records already" in installation.fails("database", "restore", backup)
    for state, url in (("one", None), ("other", cluster.new_url())):
        installation.configure(state_dir=state, database_url=url)
        installation.cli("database", "restore", backup)
        installation.cli("database", "confirm", "--yes")
        assert installation.cli("audit", "export").startswith(log)
        assert "unchanged" in installation.cli("audit", "verify", "--checkpoint", kept)
        assert outcome(installation.session(run=session.run).check("app__send", {})) == ("block", "token_revoked")
        assert installation.session(unplanned="ask").check("app__pay", {"to": "old-friend"}).action == "hold"


def test_retention_drops_old_content_and_the_log_still_verifies(installation, new_url):
    installation.configure(database_url=new_url())
    session, kept = at_work(installation)
    assert "of 0 records" in installation.cli("database", "prune", "--days", "1")
    installation.sql("UPDATE plans SET expires = 1; UPDATE holds SET expires = 1")
    installation.cli("database", "prune", "--days", "0")
    session.dispatch("app__read", {"name": "new"})
    assert "unchanged" in installation.cli("audit", "verify", "--checkpoint", kept)
    exported = installation.cli("audit", "export")
    assert ("old-friend" in exported or "old goal" in exported, json.loads(exported.partition("\n")[0])["kind"]) == (
        False,
        "dropped",
    )
    assert [record["kind"] for record in installation.json("audit", "list")] == ["retention", "decision", "outcome"]
    assert [installation.count(table) for table in ("holds", "plan_texts", "steps")] == [0, 0, 0]
    assert session.check("app__send", {}).action == "hold"

    last = installation.records("decision")[0]["id"]
    installation.sql(f"UPDATE audit SET body = replace(body, 'new', 'wen') WHERE id = {last}")
    assert f"record {last} was edited" in installation.fails("database", "prune", "--days", "0")


def test_replicas_that_start_together_migrate_once_and_need_the_same_keys(installation, cluster):
    installation.cli("holds")
    url = cluster.new_url()

    def start(number):
        (state := installation.folder / f"replica{number}").mkdir()
        shutil.copy(installation.state / "keys.json", state)
        (file := state / "onplan.json").write_text(json.dumps({"state_dir": ".", "database_url": url}))
        command = [sys.executable, "-m", "onplan", "keys", "create", f"key{number}", "--config", file]
        return subprocess.run(command, capture_output=True, check=False).returncode

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(start, range(4))) == [0] * 4
    assert "record 4," in installation.configure(state_dir="replica0", database_url=url).cli("audit", "verify")
    assert "Copy it from a replica" in installation.configure(state_dir="new", database_url=url).fails("holds")
    installation.configure(state_dir="other", database_url=cluster.new_url()).cli("holds")
    assert "belongs to other keys" in installation.configure(state_dir="other", database_url=url).fails("holds")
    assert "is empty, though" in installation.configure(state_dir="other", database_url=cluster.new_url()).fails(
        "holds"
    )
    installation.configure(state_dir="replica0", database_url=url).sql("INSERT INTO onplan_format VALUES (999)")
    assert "Upgrade onplan" in installation.fails("holds")
    for wrong in (url.replace("onplan:", "nobody:"), f"{url}&{PASSWORD}"):
        assert PASSWORD not in installation.configure(state_dir="replica0", database_url=wrong).fails("holds")


def test_a_database_that_hangs_is_given_up_on_and_taken_up_again(installation, cluster):
    own = Cluster()
    installation.open.callback(own.remove)
    served = Served(installation.configure(database_url=own.url))
    session = served.client(served.key("bot")).session(unplanned="ask")
    session.dispatch("app__read")
    own.signal(signal.SIGSTOP)
    try:
        with pytest.raises(onplan.OnplanError, match="database cannot be used"):
            session.dispatch("app__read")
        served.said("No call runs without its record")
        assert [served.http("GET", path)[0] for path in ("/healthz", "/readyz")] == [200, 503]
    finally:
        own.signal(signal.SIGCONT)
    eventually(lambda: served.http("GET", "/v1/holds", key="unknown")[0] == 401)
    session.dispatch("app__read")
    assert len(installation.calls()) == 2


def test_a_connection_that_can_only_read_is_replaced(installation, cluster):
    """As after a fail-over, when the old primary comes back as a standby before its address has moved."""
    with psycopg.connect(cluster.url, autocommit=True) as admin:
        admin.execute("CREATE DATABASE demoted")
        url = f"{cluster.url.removesuffix('postgres')}demoted"
        session = installation.configure(database_url=url).session(unplanned="ask")
        session.dispatch("app__read")
        admin.execute("ALTER DATABASE demoted SET default_transaction_read_only = on")
        admin.execute("SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE datname = 'demoted'")
        with pytest.raises(onplan.StoreError, match="read-only"):
            session.dispatch("app__read")
        admin.execute("ALTER DATABASE demoted RESET default_transaction_read_only")
    session.dispatch("app__read")
    assert len(installation.calls()) == 2


def test_what_one_replica_prunes_leaves_another_s_search_index(installation, cluster):
    at_work(installation.configure(database_url=(url := cluster.new_url())))
    key, first = new_key(installation, "ann"), installation.file
    shutil.copytree(installation.state, installation.folder / "other")
    installation.file = installation.folder / "other.json"
    ann = Visitor(Served(installation.configure(state_dir="other", database_url=url)).port, key=key)
    eventually(lambda: "An old goal" in ann.page("/runs"))
    installation.file = first
    installation.cli("database", "prune", "--days", "0")
    eventually(lambda: "An old goal" not in ann.page("/runs"))


def test_a_connection_that_is_left_unusable_is_replaced(tmp_path, cluster):
    with Installation(load_config({"state_dir": str(tmp_path), "database_url": cluster.new_url()})) as opened:
        opened.store.write(lambda tx: tx.sql.connection._db.pgconn.exit_pipeline_mode()).result()
        with pytest.raises(onplan.StoreError):
            opened.store.write(lambda tx: opened.record(tx, "config")).result()
        opened.store.write(lambda tx: opened.record(tx, "config")).result()
        assert opened.store.log_size() == 1
