"""Searches and time ranges, over HTTP and in the terminal, against a plain scan of the log."""

import csv
import os
import random
import re
import time
from datetime import datetime
from urllib.parse import urlencode

import pytest

from onplan.admin import retention
from onplan.config import load_config
from onplan.mediator.state.installation import Installation
from onplan.store.index import AuditIndex, Search
from tests.console.browser_session import Visitor, new_key
from tests.console.search_log import QUERIES, append, call, ending, lines, scan, seeded, stamp
from tests.server.hosts import Served

START = 1_700_000_000_000


def shown(page):
    """The count, the ids of the rows, and the figures of the charts."""
    count = int(re.search(r'id="count">([\d,]+) row', page)[1].replace(",", ""))
    figures = {name: int(n.replace(",", "")) for name, n in re.findall(r'legend (\w+)">[^<]*<b>([\d,]+)<', page)}
    return count, [int(each) for each in re.findall(r'<li id="record-(\d+)"', page)], figures


def drawn(page, label):
    return sum(int(n.replace(",", "")) for n in re.findall(rf"<g><title>[^<]*?\b([\d,]+) {label}", page))


def test_every_view_of_a_search_is_what_a_plain_scan_finds(installation):
    records, chance = seeded(16, 4500, START), random.Random(16)
    append(installation, records[:2300])
    installation.cli("audit", "list", "report.txt")  # indexed newest block first, so outcomes come before their calls
    append(installation, records[2300:])  # and these come after theirs
    ann = Visitor(Served(installation).port, key=new_key(installation, "ann"))
    ann.page("/export?action=hold")  # waits until the index is whole
    log = lines(ann.page("/export"))
    moments = [round(datetime.fromisoformat(record["time"]).timestamp() * 1000) for record in records]
    matched = 0
    for number, name in enumerate([*QUERIES, *[None] * 10]):
        start, end = sorted(chance.choice(moments) + chance.choice([0, 0, 1]) for _ in range(2))
        choices = {"start": start, "end": end, "tenant": "acme", "status": chance.choice(["error", "no_outcome"])}
        wanted = {key: value for key, value in choices.items() if chance.random() < 0.4}
        wanted |= {"name": name} if name else {"start": start, "end": end}
        calls = scan(log, **wanted)
        matched += bool(calls)
        options = {key: wanted[key] for key in ("tenant", "status") if key in wanted}
        options |= {option: stamp(wanted[key]) for key, option in (("start", "from"), ("end", "to")) if key in wanted}
        query = urlencode(options | ({"q": f'"{name}"' if " " in name or name.isalpha() else name} if name else {}))
        page = ann.page(f"/audit?{query}")
        count, ids, figures = shown(page)
        assert (count, ids) == (len(calls), [each[0]["id"] for each in calls][::-1][:50]), wanted
        allowed = sum(each[0]["action"] == "allow" for each in calls)
        failed = sum(each[-1].get("status") == "error" for each in calls)
        assert (figures.get("allow", 0), figures.get("block", 0)) == (allowed, count - allowed), wanted
        assert (figures.get("error", 0), drawn(page, "failed"), drawn(page, "allow")) == (failed, failed, allowed)
        expected = sorted((record for each in calls for record in each), key=lambda record: record["id"])
        assert lines(ann.page(f"/export?{query}")) == expected, wanted
        if number % 12 == 0:
            words = [*([name] if name else []), *(f"--{key}={value}" for key, value in options.items())]
            assert lines(installation.cli("audit", "export", *words)) == expected, wanted
            assert installation.json("audit", "list", *words) == expected, wanted
            assert f"Found {count} row" in installation.cli("audit", "list", *words), wanted
    assert matched > 40

    older = shown(ann.page(f"/audit?q=report.txt&last={scan(log, 'report.txt')[-51][0]['id']}"))
    assert older[:2] == (len(scan(log, "report.txt")), [each[0]["id"] for each in scan(log, "report.txt")][-51:-101:-1])
    for kind in ("decision", "outcome"):
        own = [record for each in scan(log, "report.txt") for record in each if record["kind"] == kind]
        assert lines(ann.page(f"/export?q=report.txt&kind={kind}")) == sorted(own, key=lambda record: record["id"])
    rival = Visitor(ann.port, key=new_key(installation, "rex", tenant="rival"))
    for times in ("from=0001-01-02T00:00Z&to=9999-12-30T00:00Z", "from=20231114T00Z", "from=2023-11-14&to=x"):
        assert ('id="problem"' in rival.page(f"/audit?{times}")) == times.endswith("x")
    page = rival.page("/audit?q=report.txt&tenant=acme")
    assert shown(page)[:2] == (len(scan(log, "report.txt", tenant="rival")), [])  # no row has a plain number
    assert f"may hide in {len(scan(log, tenant='rival', redacted=['args']))} rows" in page


RULES = [
    ("bob@acme.com", ["mailto:bob@acme.com?x", "bo\u200bb@acme.com"], ["bob@acme.com.evil.io", "jim.bob@acme.com"]),
    ("report.txt", ["/a/report.txt", "cat report.txt|wc", "See report.txt.", "请读report.txt文件"], ["old-report.txt"]),
    ("shop.org", ["https://shop.org:8/x", "a@shop.org"], ["www.shop.org", "shop.org.uk", "myshop.org"]),
    ("*.site.net", ["a.b.site.net", "*.site.net"], ["site.net", "mysite.net", "a.site.net.io"]),
    ("/srv/a", ["/srv/a/b", "file:///srv/a", "cd /srv/a"], ["/srv/ab", "/mnt/srv/a"]),
    ('"tax return.pdf"', ["/x/Tax  Return.pdf"], ["return.pdf tax", "tax-return.pdf"]),
    ("invoice", ["old_invoice.pdf", "INVOICE"], ["invoices"]),
    ('"Dockerfile"', ["./Dockerfile"], ["Dockerfile.old"]),
    ("café.md", ["cafe\u0301.md", "CAFÉ.md"], ["cafe.md"]),
    ("报告.doc", ["请读报告.doc"], ["报告.doc.bak", "告报.doc"]),
    ("किताब", ["यह किताब है"], ["किताबें", "कताब"]),
    ("rm && ls", ["rm x && ls"], ["rm x; ls"]),
    ('"say ""hi"""', ['say "hi"'], ["say hi"]),
    ("NEAR(a* OR", ["near(a* or"], ["near a or"]),
    ("lost.txt failed", ["lost.txt"], ["cat lost.txt"]),
    ("x" * 300 + ".a", ["x" * 300 + ".a"], ["x" * 300 + ".b"]),
]


def test_each_rule_of_a_search_in_the_manual(installation):
    texts = [text for _, found, missed in RULES for text in (*found, *missed)]
    records = [call(number, START, text) for number, text in enumerate(texts)]
    append(installation, [*records, ending(records[texts.index("lost.txt")], START, "error")])
    with Installation(load_config(installation.file)) as home:
        index = AuditIndex(installation.state, home.store)
        index.catch_up(None)
        with index.read() as reader:
            for query, found, _ in RULES:
                rows = reader.select(Search(text=query)).rows(99)
                assert [texts[row - 1] for row, _ in reversed(rows)] == found, query


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        (["x" * 1001], "at most 1,000 characters"),
        (['"my'], "does not close it"),
        (["a", "\u200b"], "only invisible characters"),
        (["--from", "monday"], "Write it as in"),
        (["--from", "2026-01-02", "--to", "2026-01-02"], "give the next day"),
    ],
)
def test_a_search_that_cannot_be_run_whole_is_refused(installation, words, advice):
    assert advice in installation.fails("audit", "export", *words)


def test_the_terminal_says_where_a_match_may_hide(installation):
    now = int(time.time() * 1000)
    append(installation, [call(0, START, "old.txt")])
    session = installation.session(unplanned="ask")
    session.check("app__send", {"body": "word " * 300 + "secret.txt"})
    append(installation, [call(1, now - 86_340_000, "day.txt"), call(2, now - 86_460_000, "day.txt")])
    with Installation(load_config(installation.file)) as home:
        assert retention.prune(home, START / 1000 + 1, "ann") == 1
    said = installation.cli("audit", "list", "secret.txt")
    assert all(part in said for part in ("No record matches", "may hide in 1 row ", "the oldest 1 record,"))
    assert "Found in:" not in installation.cli("audit", "list", "word")
    late = "a.txt.bak " * 15 + "then (A.txt) " + "more " * 20
    append(installation, [call(3, now, late)])
    assert f'Found in: "...{late[116:201]}..."' in installation.cli("audit", "list", "a.txt")
    assert [record["redacted"] for record in installation.json("audit", "list", "--incomplete")] == [["args.body"]]
    assert [record["id"] for record in installation.json("audit", "list", "--kind", "dropped")] == [1]
    [recent] = installation.json("audit", "list", "day.txt", "--last", "day")
    assert recent["request_id"] == "c_1"

    installation.sql(f"UPDATE audit SET body = replace(body, 'bot', 'bob') WHERE id = {recent['id']}")
    assert f"Record {recent['id']}: This record was changed" in installation.cli("audit", "list", "day.txt")
    assert [record["id"] for record in installation.json("audit", "list") if record.get("altered")] == [recent["id"]]
    exported = installation.cli("audit", "export", "day.txt", "--format", "csv")
    assert [row["altered"] for row in csv.DictReader(exported.splitlines())] == ["yes", ""]


def test_a_time_without_an_offset_is_local(installation):
    append(installation, [call(number, START + number * 3_600_000, "x") for number in range(3)])  # from 22:13 UTC
    words = ("audit", "list", "--from", "2023-11-15T04:30", "--to", "2023-11-15T05:30")
    said = installation.run(*words, env=os.environ | {"TZ": "IST-5:30"}).stdout
    assert "2023-11-15 04:43:20+05:30" in said
    assert "Found 1 row." in said


def test_a_run_s_title_is_its_latest_trusted_goal(installation):
    def plan(name, **fields):
        return {"time": stamp(START), "kind": "plan", "run": "r", "plan": name, "goal": name, **fields}

    def answer(word, **fields):
        return plan(None, kind="answer", tool="declare_plan", hold_id="h", answer=word) | fields

    steps = [
        ([plan("unasked")], None),
        ([plan("first", vouched=True), plan("hijacked"), plan("longer", hold_id="h")], "first"),
        ([answer("approve", plan="longer")], "longer"),
        ([answer("deny")], "first"),
    ]
    with Installation(load_config(installation.file)) as home:
        index = AuditIndex(installation.state, home.store)
        for records, title in steps:
            append(installation, records)
            index.catch_up(None)
            with index.read() as reader:
                assert reader.run("r").goal == title
