"""Two gateways on one database, one of them with two workers, and calls that race through all three processes.

On PostgreSQL the gateways have separate state folders, and a delay in each round trip keeps the races open for longer.
"""

import copy
import itertools
import shutil
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from tests.installation import ON_POSTGRES, TempInstallation, eventually
from tests.postgres import shared_cluster
from tests.postgres_proxy import PostgresProxy
from tests.server.hosts import Served

RACERS, PENDING_HOLDS = 24, 5
SEND = {"tool": "app__send", "args": "any", "uses": "unlimited"}
POLICY = [
    {"effect": "block", "agent": "rated", "over": "7/hour"},
    {"effect": "hold", "agent": "held*", "tool": "app__send"},
]


class Replicas:
    def __init__(self, installation, **settings):
        self.installation, other = installation, copy.copy(installation)
        if ON_POSTGRES:
            settings["database_url"] = installation.open.enter_context(
                PostgresProxy(shared_cluster().new_url(), delay=0.002)
            ).url
        self.admin = installation.configure(**settings).cli("keys", "create", "admin", "--role", "admin").strip()
        if ON_POSTGRES:
            other.file = installation.folder / "other.json"
            (installation.folder / "other").mkdir(0o700)
            shutil.copy(installation.state / "keys.json", installation.folder / "other")
            other.configure(**settings, state_dir="other")
        self.gateways = [Served(installation, "--workers", "2"), Served(other)]
        self.key = self.gateways[0].key

    def post(self, key, path, body, number=0):
        """To the gateway whose turn it is. Returns the status and the reply."""
        return self.gateways[number % 2].http("POST", f"/v1/{path}", body, key)[:2]

    def declare(self, key, session, steps, **more):
        status, reply = self.post(key, "plans", {"session": session, "steps": steps, **more})
        assert status == 200, reply
        return reply["token"]

    def call(self, key, session, number, tool="app__send", args=None, **more):
        """Returns "ran", or the reason for its refusal."""
        status, reply = self.post(key, "calls", {"session": session, "name": tool, "args": args or {}, **more}, number)
        return "ran" if status == 200 else reply["error"]["decision"]["reason"]

    def ran(self, to):
        """The arguments of the calls to this recipient that reached the server."""
        return [call["arguments"] for call in self.installation.calls() if call["arguments"].get("to") == to]

    def holds(self, agent):
        return [hold for hold in self.gateways[1].http("GET", "/v1/holds", key=self.admin)[1] if hold["agent"] == agent]


@pytest.fixture(scope="module")
def replicas(tmp_path_factory):
    installation = TempInstallation(tmp_path_factory.mktemp("replicas"))
    with pytest.MonkeyPatch.context() as patch, installation.open:
        patch.setenv("HOME", str(installation.folder))
        yield Replicas(installation, policy=POLICY, max_pending_holds=PENDING_HOLDS)
        assert "verifies" in installation.cli("audit", "verify")


def race(attempt, racers=RACERS):
    """Starts `attempt(number)` for all racers at once, and counts what they return."""
    start = threading.Barrier(racers)

    def racer(number):
        start.wait()
        return attempt(number)

    with ThreadPoolExecutor(racers) as pool:
        return Counter(pool.map(racer, range(racers)))


def test_a_total_is_exact(replicas):
    key, session, payment = replicas.key("payer"), {"run": "total"}, {"to": "total", "amount": 15}
    replicas.declare(
        key, session, [{"tool": "app__pay", "uses": 99, "args": {"to": "total", "amount": {"total": 100}}}]
    )
    assert race(lambda number: replicas.call(key, session, number, "app__pay", payment))["ran"] == 6
    assert replicas.ran("total") == [payment] * 6


def test_a_rules_rate_is_exact_across_runs(replicas):
    key, sessions = replicas.key("rated"), [{"run": f"rated-{number}"} for number in range(RACERS)]
    for session in sessions:
        replicas.declare(key, session, [SEND])
    ends = race(lambda number: replicas.call(key, sessions[number], number, args={"to": "rate"}))
    assert ends == {"ran": 7, "rate_limited": RACERS - 7}
    assert len(replicas.ran("rate")) == 7


def test_sub_agents_together_spend_no_more_than_their_parent_has(replicas):
    key, parent, step = replicas.key("lead"), {"run": "delegating"}, {**SEND, "uses": 9}
    replicas.declare(key, parent, [step])
    agents = [(key, parent)] + [
        (replicas.key(name), {"token": replicas.declare(key, parent, [step], delegate_to=name)})
        for name in ("clerk", "scribe")
    ]
    ends = race(lambda number: replicas.call(*agents[number % 3], number, args={"to": "delegated"}))
    assert ends == {"ran": 9, "uses_spent": RACERS - 9}
    assert len(replicas.ran("delegated")) == 9


@pytest.mark.parametrize("what", ["token", "run"])
def test_nothing_is_allowed_after_a_revocation(replicas, what):
    name, is_revoked = f"revoked-{what}", threading.Event()
    key, helper_key, parent = replicas.key(name), replicas.key(f"helper-{what}"), {"run": name}
    token = replicas.declare(key, parent, [SEND])
    agents = [(key, {"token": token})]
    agents.append((helper_key, {"token": replicas.declare(key, parent, [SEND], delegate_to=f"helper-{what}")}))

    def call_or_revoke(number):
        if number == 8:
            eventually(lambda: len(replicas.ran(name)) > 16)
            status, _ = replicas.post(key, "revocations", {"token": token if what == "token" else name})
            is_revoked.set()
            return status
        while True:
            is_late, end = is_revoked.is_set(), replicas.call(*agents[number // 4], number, args={"to": name})
            if is_late:
                return end

    assert race(call_or_revoke, 9) == {200: 1, "token_revoked": 8}
    # The records of one run are in the order of its transactions.
    records = sorted(
        replicas.installation.json("audit", "list", "--run", name, "--limit", "5000"), key=lambda r: r["id"]
    )
    after = list(itertools.dropwhile(lambda record: record["kind"] != "revocation", records))
    assert {record["action"] for record in after if record["kind"] == "decision"} == {"block"}


def test_two_runs_that_race_for_one_approval_run_one_call(replicas):
    key, sessions = replicas.key("held-once"), [{"run": f"approved-{number}", "unplanned": "ask"} for number in (0, 1)]

    def send(number):
        return replicas.call(key, sessions[number // 2 % 2], number, args={"to": "approved"})

    assert "ran" not in race(send)
    hold = replicas.holds("held-once")[0]
    answers = race(
        lambda n: replicas.post(replicas.admin, "answers", {"hold": hold["id"], "answer": "approve"}, n)[0], 4
    )
    assert answers[200]
    assert [record["hold_id"] for record in replicas.installation.records("answer")] == [hold["id"]]
    assert race(send)["ran"] == len(replicas.ran("approved")) == 1


def test_one_idempotency_key_runs_once_across_runs(replicas):
    key, sessions = replicas.key("repeater"), [{"run": f"keyed-{number}"} for number in range(6)]
    for session in sessions:
        replicas.declare(key, session, [SEND])

    def send(name, number):
        return replicas.call(key, sessions[number], number, args={"to": name}, idempotency_key=name)

    for name in ("key-1", "key-2", "key-3", "key-4"):
        assert race(partial(send, name), len(sessions)) == {"ran": len(sessions)}
        assert len(replicas.ran(name)) == 1


def test_the_cap_on_pending_holds_is_exact_across_runs(replicas):
    key = replicas.key("held-often")
    ends = race(lambda n: replicas.call(key, {"run": f"capped-{n}", "unplanned": "ask"}, n, args={"to": f"cap-{n}"}))
    assert ends == {"policy": PENDING_HOLDS, "too_many_holds": RACERS - PENDING_HOLDS}
    assert len(replicas.holds("held-often")) == PENDING_HOLDS


def test_the_first_use_of_a_run_name_makes_one_run_for_each_owner(replicas):
    keys, step = [replicas.key(name) for name in ("ann", "bo")], {**SEND, "uses": 1}

    def start_and_send(number):
        owner, session = number // 2 % 2, {"run": "nightly"}
        status, reply = replicas.post(keys[owner], "plans", {"session": session, "steps": [step]}, number)
        assert status == 200, reply
        return owner, replicas.call(keys[owner], session, number, args={"to": "nightly"})

    ends = race(start_and_send)
    assert (ends[0, "ran"], ends[1, "ran"], len(replicas.ran("nightly"))) == (1, 1, 2)
    decisions = replicas.installation.json("audit", "list", "--kind", "decision", "--limit", "5000")
    runs = {(record["agent"], record["run"]) for record in decisions if record["agent"] in ("ann", "bo")}
    assert len(runs) == len({run for _, run in runs}) == 2
