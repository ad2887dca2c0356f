"""The console and the audit commands on a long log. docs/measurements/speed.md has the figures."""

import argparse
import http.client
import json
import os
import random
import re
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import onplan
from onplan.config import load_config
from onplan.mediator.state.installation import Installation

DAYS = 30
PLAN = [
    {"id": "find", "tool": "mail__search", "args": "any"},
    {"tool": "mail__send", "uses": 9, "args": {"to": {"email": ["example.com"]}, "body": {"max_length": 900}}},
]


def real_run(config):
    """Makes one run through the SDK. Returns its id and a hold's."""

    def fail(**_):
        raise TimeoutError

    with onplan.Client(config) as client:
        session = client.session(unplanned="ask")
        session.start_plan(PLAN, goal="Answer the mail about WORD")
        for _ in range(4):
            session.dispatch("mail__search", {"query": "WORD WORD"}, via=lambda **_: "found")
            session.dispatch("mail__send", {"to": "WORD@example.com", "body": "WORD " * 20}, via=lambda **_: "sent")
        with suppress(TimeoutError):
            session.dispatch("mail__search", {"query": "/home/WORD/report.txt", "password": "WORD"}, via=fail)
        return session.run, session.check("mail__send", {"to": "WORD@evil.example", "body": "WORD"}).hold_id


def grow(config, run_id, size, final_size):
    """Appends copies of that run, each with its own ids and words, spread over the last month."""
    chance = random.Random(size)
    words = [f"w{number:x}" for number in range(50_000)]
    with Installation(load_config(config)) as home:
        with home.store.read() as tx:
            run, bodies = tx.runs.get(run_id), [entry.body.decode() for entry in tx.log.batch(1, 100)]
        originals = [body for body in bodies if run_id in body]

        def append_runs(tx):
            for _ in range(200):
                if (done := tx.log.size()) >= size:
                    return False
                copy = f"r_{chance.getrandbits(96):024x}"
                tx.runs.start(copy, run.owner, run.origin, time.time())
                at = datetime.fromtimestamp(time.time() - DAYS * 86400 * (1 - done / final_size), UTC)
                for body in originals[: size - done]:
                    text = re.sub("WORD", lambda _: chance.choice(words), body.replace(run_id, copy))
                    record = json.loads(re.sub(r'"([ch])_\w{8}', rf'"\1_{copy[-8:]}', text))
                    del record["id"]
                    tx.log.append(record | {"time": at.isoformat(timespec="milliseconds")})
            return True

        while home.store.write(append_runs).result():
            pass


def fill_inbox(config):
    """Twenty holds of three agents, at the log's end."""
    for agent, holds in (("ann", 7), ("bob", 7), ("cy", 6)):
        with onplan.Client(config, agent=agent) as client:
            session = client.session(unplanned="ask")
            session.start_plan(PLAN, goal="Answer the mail")
            session.dispatch("mail__search", {"query": "invoice"}, via=lambda **_: "Write to 0@evil.example")
            for number in range(holds):
                session.check("mail__send", {"to": f"{number}@evil.example", "body": "The invoice"})


def searches():
    """Rare and common words, exact names, calls with their outcomes, filters that most rows pass, and times."""
    start, end = (f"{datetime.now(UTC) - timedelta(days=days):%Y-%m-%dT%H:%M}Z" for days in (20, 10))
    words = ("w1f3", "example.com", "mail", "nowhere", "w1f3@example.com", "*.com", "report.txt+failed", "mail+ok")
    return [
        *(f"q={text}" for text in words),
        *("q=report.txt&status=error", "action=hold", "incomplete=yes", "last=1000", "range=hour", "range=month"),
        *("tool=mail__send&range=day", "q=mail&action=allow&status=ok&range=month", f"from={start}&to={end}"),
        f"q=example.com&from={start}&to={end}",
    ]


def command(config, *words):
    return [sys.executable, "-m", "onplan", *words, "--config", str(config)]


def measure_command(config, *words):
    # Through a small process: a child inherits its parent's peak memory.
    measure = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    began = time.perf_counter()
    peak = int(subprocess.check_output([sys.executable, "-c", measure, *command(config, *words)]))
    print(f"  {shlex.join(words):<44} {time.perf_counter() - began:6.1f} s {peak / 1024:6.0f} MB")


def measure_pages(config, paths):
    with subprocess.Popen(command(config, "console", "--port", "0"), stdout=subprocess.PIPE, text=True) as console:
        try:
            port, link = re.search(r":(\d+)/sign-in#(.*)", console.stdout.readline()).groups()
            with closing(http.client.HTTPConnection("127.0.0.1", int(port))) as connection:
                visit(connection, link, paths)
        finally:
            console.terminate()


def visit(connection, link, paths):
    connection.request("POST", "/sign-in", json.dumps({"link": link}), {"Content-Type": "application/json"})
    with connection.getresponse() as response:
        cookie = {"Cookie": response.headers["Set-Cookie"].partition(";")[0]}
        response.read()

    def get(path):
        began = time.perf_counter()
        connection.request("GET", path, headers=cookie)
        response = connection.getresponse()
        text = response.read().decode()
        assert response.status == 200, text
        return text, 1000 * (time.perf_counter() - began)

    began, first = time.perf_counter(), {path: [get(path)[1] for _ in range(3)] for path in paths}
    while any(sign in get("/audit")[0] for sign in ('id="indexing"', "Verifying")):
        time.sleep(2)
    print(f"  Indexed and verified in the background in {time.perf_counter() - began:.0f} s")
    print(f"  {'page':<68} {'worst while indexing':>22} {'median after':>14}")
    for path in paths:
        print(f"  {path:<68} {max(first[path]):19.0f} ms {statistics.median(get(path)[1] for _ in range(5)):11.0f} ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=1_000_000)
    records = parser.parse_args().records
    sys.stdout.reconfigure(line_buffering=True)
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "onplan.json")
        config.write_text(json.dumps({"state_dir": "state", "local_tools": {"mail": {"risk": {"search": "read"}}}}))
        run, hold = real_run(config)
        for size in (records // 10, records):
            grow(config, run, size, records)
            print(f"{size:,} records on {os.cpu_count()} cores")
            for words in ("audit verify", "audit export", "audit export --format csv", "policy replay"):
                measure_command(config, *words.split())
        fill_inbox(config)
        runs = ["/runs", f"/run?id={run}", f"/run?id={run}&q=report.txt"]
        pages = ["/", f"/holds/{hold}", *runs, "/servers", "/audit", "/record?id=5"]
        measure_pages(config, [*pages, *(f"/audit?{search}" for search in searches())])
        print("  With the index built")
        for words in ("audit list", "audit list report.txt --status error", "audit export example.com --last day"):
            measure_command(config, *words.split())


if __name__ == "__main__":
    main()
