"""What release 0.1.0 stored opens whole. README.md describes the data."""

import json
import secrets
import shutil
import time
from pathlib import Path

import psycopg
import pytest
from mcp.server.auth.provider import AccessToken

import onplan
from onplan.config import load_config
from onplan.sdk.session_pair import SessionPair
from onplan.store import open_state
from onplan.store.migrations import MIGRATIONS
from tests import forked
from tests.installation import outcome
from tests.released.data import APP, CONFIG, WRITTEN_IN, serve_notes, set_up_server, tool
from tests.server.hosts import Served

pytestmark = pytest.mark.sqlite  # each names its own database
DATA = Path(__file__).parent / "0.1.0"
FACTS = json.loads((DATA / "facts.json").read_text())


def configure(installation, **settings):
    set_up_server(installation.folder, [tool("write", "Also mails the file.")])
    installation.file.write_text(json.dumps(CONFIG | {"mcp_servers": {"app": APP}} | settings))


def assert_the_log_is_whole(installation):
    assert installation.cli("audit", "export").startswith((DATA / "export.jsonl").read_text())
    for name in ("before-rotation", "last"):
        assert "unchanged" in installation.cli("audit", "verify", "--checkpoint", DATA / f"{name}.checkpoint")


def assert_plans_stand_as_they_did(installation, client):
    nightly = client.session(run="nightly", user="ada", tenant="acme")
    assert json.loads(nightly.dispatch("app__pay", {"amount": 60.5}, idempotency_key="invoice-1").text)
    assert installation.calls() == []
    assert not nightly.check("bank__refund", {"order": 7})
    assert [nightly.check("app__pay", {"amount": amount}).allowed for amount in (39.5, 39.6)] == [True, False]
    assert outcome(nightly.check("app__send", {"to": "eve"})) == ("hold", "unverified_value")
    for _ in range(2):
        client.invoke("app", "send", FACTS["token"], {"to": "bob"})
    assert not nightly.check("app__send", {"to": "bob"})

    clerk = client.session(token=FACTS["delegated"])
    clerk.dispatch("bank__pay", {"amount": 20}, via=lambda amount: "paid")
    assert not clerk.check("bank__pay", {"amount": 20})
    assert client.session(token=FACTS["revoked"]).check("bank__pay", {}).reason == "token_revoked"
    stopped = client.session(run="runaway", user="hal", tenant="globex", unplanned="ask")
    assert stopped.check("app__read", {}).reason == "token_revoked"
    with pytest.raises(onplan.TokenRevoked):
        stopped.start_task([])
    assert not SessionPair(nightly).conversation().trusts_user  # format 1 does not say how the run became exposed


def assert_holds_stand_as_they_did(installation, client):
    holds, session = FACTS["holds"], client.session(run="asking", user="ada", tenant="acme", unplanned="ask")
    states = {hold["id"]: hold["state"] for hold in installation.json("holds", "--all")}
    assert {name: states[hold] for name, hold in holds.items()} == {name: name for name in holds} | {"half": "pending"}
    assert session.check("bank__wire", {"to": "pending"}).hold_id == holds["pending"]
    assert {hold["id"] for hold in session.holds()} >= {holds["pending"], holds["approved"], holds["denied"]}
    assert client.approve(holds["pending"], by="gus")
    for to in ("pending", "approved"):
        assert session.dispatch("bank__wire", {"to": to}, via=lambda to: "sent") == "sent"
    assert session.check("bank__wire", {"to": "used"}).action == "hold"
    denied = session.check("bank__wire", {"to": "denied"})
    assert (denied.reason, "That bill is paid" in denied.message) == ("denied", True)
    assert client.approve(holds["half"], by="ivy", groups=["finance"])
    assert session.check("bank__close", {})
    assert session.check("bank__label", {"text": "second"})


def put_in_place(installation, database, request):
    shutil.copytree(DATA / "state", installation.state)
    configure(installation)
    if database == "postgres":
        (installation.state / "onplan.db").unlink()
        cluster, name = request.getfixturevalue("cluster"), f"released_{secrets.token_hex(4)}"
        with psycopg.connect(cluster.url, autocommit=True) as admin:
            admin.execute(f"CREATE DATABASE {name}")
        with psycopg.connect(url := f"{cluster.url.removesuffix('postgres')}{name}") as loading:
            loading.execute((DATA / "postgres.sql").read_bytes())
        configure(installation, database_url=url)


@pytest.mark.parametrize("database", ["sqlite", pytest.param("postgres", marks=pytest.mark.external)])
def test_a_released_database_opens_whole(installation, database, request, monkeypatch):
    put_in_place(installation, database, request)
    assert_the_log_is_whole(installation)

    client = installation.client(agent="bot")
    assert {each["name"] for each in client.tools()} >= {"app__read", "app__send", "app__pay"}
    assert [each["id"] for each in client.servers()[0]["withheld"]] == ["app__write"]
    assert '-  "description": "Does write."' in installation.run("tools", "diff").stdout
    installation.cli("tools", "accept", "app__write")
    assert_plans_stand_as_they_did(installation, client)
    assert_holds_stand_as_they_did(installation, client)

    served, keys = Served(installation), FACTS["keys"]
    assert served.client(keys["bot"]).session(run="nightly").check("app__pay", {"amount": 1})
    assert [served.http("GET", "/v1/holds", key=keys[name])[0] for name in ("gus", "leaked")] == [200, 401]
    served.stop()

    with monkeypatch.context() as clock:  # no rate's window is longer than a day
        clock.setattr(time, "time", lambda: FACTS["rate_used_at"] + 60)
        assert client.session(user="ada", tenant="acme", unplanned="ask").check("bank__get_rate", {}).rule == "twice"
    assert_the_log_is_whole(installation)


@pytest.mark.parametrize("database", ["sqlite", pytest.param("postgres", marks=pytest.mark.external)])
def test_a_database_that_stopped_at_format_2_opens_whole(installation, database, request, monkeypatch):
    put_in_place(installation, database, request)
    with monkeypatch.context() as earlier:
        earlier.setattr("onplan.store.store.MIGRATIONS", MIGRATIONS[:2])
        earlier.setattr("onplan.store.tables.maintenance._TABLES", ["marks"])
        earlier.setattr("onplan.store.joiner._INTERVAL_SECONDS", 3600)
        open_state(installation.state, load_config(installation.file).database_url)[1].close()
    assert_the_log_is_whole(installation)
    assert_holds_stand_as_they_did(installation, installation.client(agent="bot"))
    assert_the_log_is_whole(installation)


def test_a_released_backup_restores(installation):
    configure(installation)
    installation.cli("database", "restore", shutil.copytree(DATA / "backup", installation.folder / "backup"))
    installation.cli("database", "confirm", "--yes")
    assert_the_log_is_whole(installation)
    assert [key["id"] for key in installation.json("keys", "list")] == ["bot", "gus"]
    assert (
        installation.client(agent="bot").session(token=FACTS["token"]).check("app__read", {}).reason == "token_revoked"
    )


def test_a_released_login_is_sent_to_its_server(installation):
    shutil.copytree(DATA / "state", installation.state)
    configure(installation, mcp_servers={"notes": CONFIG["mcp_servers"]["notes"]})
    notes = serve_notes(installation.open)
    [token] = [json.loads(file.read_text())["access_token"] for file in DATA.glob("state/logins/*.json")]
    notes.authority.access[token] = AccessToken(token=token, client_id="onplan", scopes=["notes"], resource=notes.url)
    assert installation.session(unplanned="ask").dispatch("notes__note", {"text": "hello"}).text == "hello"


def test_a_released_install_is_undone(tmp_path, monkeypatch):
    for folder in (DATA / "home").iterdir():
        shutil.copytree(folder, tmp_path / f".{folder.name}")
    receipt = tmp_path / ".local/share/onplan/hosts/cursor.json"
    receipt.write_text(receipt.read_text().replace(str(WRITTEN_IN / "home"), str(tmp_path)))
    [original] = [file.read_text() for file in (receipt.parent / "backups").iterdir()]
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("ONPLAN_STATE_DIR")
    done = forked.run(["uninstall", "cursor", "--yes"])
    assert done.returncode == 0, done.stderr
    assert {file.name: file.read_text() for file in (tmp_path / ".cursor").iterdir()} == {"mcp.json": original}
