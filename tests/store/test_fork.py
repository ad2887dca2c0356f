"""A program forks while its client is open, as gunicorn's preload and multiprocessing do."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.server.hosts import Served

pytestmark = pytest.mark.sqlite  # each names its own database


def play(installation, scene, **options):
    options = json.dumps(options or {"config": str(installation.file)})
    command = [sys.executable, "-W", "ignore::DeprecationWarning", Path(__file__).with_name("forking_program.py")]
    done = subprocess.run([*command, scene, options], capture_output=True, text=True, check=False, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.splitlines()


def payments(installation):
    return len(installation.json("audit", "list", "--tool", "bank__pay", "--action", "allow"))


def test_a_child_s_records_and_spent_uses_outlast_its_parent_s_client(installation):
    assert play(installation.configure(mcp_servers={}), "parent_closes") == ["5", "0"]
    assert payments(installation) == 5


@pytest.mark.parametrize("database", ["sqlite", pytest.param("postgres", marks=pytest.mark.external), "gateway"])
def test_children_come_and_go_while_the_parent_calls(installation, database, request):
    options = {}
    if database == "postgres":
        installation.configure(database_url=request.getfixturevalue("cluster").new_url())
    elif database == "gateway":
        served = Served(installation)
        options = {"url": served.url, "api_key": served.key("bot")}
    *refusals, paid = play(installation, "parent_works", **options)
    assert refusals == ["A client does not survive fork(). Make a new one in the child process."] * 2
    assert (payments(installation), len(installation.calls())) == (int(paid), 1)
    installation.cli("audit", "verify")


def test_a_fork_waits_for_the_client_s_thread_to_end_its_step(installation):
    assert play(installation, "parent_is_starting_a_server") == ["True"]


def test_a_child_that_inherits_a_transaction_is_refused(installation):
    [refusal] = play(installation.configure(mcp_servers={}), "parent_is_in_a_transaction")
    assert "forked while its parent was in a transaction" in refusal
