"""What the console and the terminal say of a request or a record is true now, and enough to act on."""

import re

from playwright.sync_api import expect

from tests.console.browser_session import press
from tests.hooks.sessions import HostSession

TWIN = "b\u043eb@acme.com"
NOTE = '(look-alike: the "\u043e" in "b\u043eb" is Cyrillic)'


def asking(installation, plan=None):
    session = installation.client(agent="mailer").session(user="ada", unplanned="ask")
    session.start_plan(plan or [{"tool": "bank__pay"}])
    return session


def describe(installation, description):
    installation.show(tools=[{"name": "send", "description": description, "inputSchema": {"type": "object"}}])
    installation.run("tools")


def states(installation):
    return {hold["id"]: hold["state"] for hold in installation.json("holds", "--all")}


def test_answers_for_an_earlier_definition_are_marked_and_then_ended(installation, browser_session):
    describe(installation, "Sends a draft")
    session = asking(installation)
    calls = [{"to": "ann", "body": "1"}, {"to": "ann", "body": "2"}, {"to": "bo"}]
    first, covered, other = (session.check("app__send", args).hold_id for args in calls)
    installation.cli("approve", first, "--always")
    shown = installation.cli("holds", covered)
    assert "A standing approval covers this call now" in shown
    assert "--always" not in shown
    assert "--always" in installation.cli("holds", other)
    page = browser_session.person(role="admin")
    expect(page.locator(f"#{covered} .remark")).to_contain_text("needs no answer")

    describe(installation, "Sends to everyone")
    assert "Its tool has changed" in installation.cli("approvals")
    assert "may run once" not in installation.cli("approve", other)
    expect(page.locator(f"#{covered} .remark")).to_contain_text("Its tool has changed")
    expect(page.locator("#standing")).to_contain_text("is withheld")
    press(page, "Keep withheld")
    expect(page.locator("article.change")).to_have_count(0)
    assert asking(installation).check("app__send", {"to": "ann"}).reason == "tool_changed"
    assert "has changed what" not in installation.cli("holds")
    describe(installation, "Sends to all")
    expect(page.locator("article.change")).to_have_count(1)
    assert "Kept withheld: app__send" in installation.cli("tools", "decline", "app")
    page.get_by_role("link", name="Servers").click()
    expect(page.locator("article.change")).to_contain_text("kept withheld")

    assert "ended 3 held calls and 1 standing approval" in installation.cli("tools", "accept", "app__send")
    assert states(installation) == dict.fromkeys([first, covered, other], "expired")
    assert installation.json("approvals") == []


def test_rows_say_who_called_what_and_how_it_was_answered(installation, browser_session):
    session = asking(installation)
    denied, _ = (session.check("app__send", {"to": to}).hold_id for to in (TWIN, "cy@acme.com"))
    shown = installation.cli("holds", denied)
    assert f'"{TWIN}" {NOTE}' in shown
    assert f"{TWIN} {NOTE}" in shown
    assert "folder" not in shown
    assert "stopped waiting" in shown
    installation.cli("deny", denied, "--as", "ann")
    for search in ([TWIN], ["--kind", "answer", "--from", "0:00"]):
        [row] = (each for each in re.split(r"\n(?! )", installation.cli("audit", "list", *search)) if TWIN in each)
        assert all(words in row for words in (f"mailer for ada in {session.run}", "denied by ann", NOTE))
        assert "pending" not in row
    assert "not answered" in installation.cli("audit", "list", "cy@acme.com")
    assert "Search for cy@acme.com alone" in installation.cli("audit", "list", "to:cy@acme.com")

    page = browser_session.person()
    expect(page.locator("#answers li")).to_contain_text(f"Send to {TWIN}")
    mark = page.locator("#answers mark.lookalike")
    assert "Cyrillic" in mark.evaluate("mark => getComputedStyle(mark, '::after').content")
    root = page.url
    for query, words in ((f"q={TWIN}", "denied by ann"), ("kind=answer", TWIN), ("q=to:cy", "Search for cy alone")):
        page.goto(f"{root}audit?{query}")
        expect(page.locator("main")).to_contain_text(words)

    record = installation.records("decision")[0]["id"]
    assert "do not trust" not in installation.cli("policy", "explain", record)
    installation.sql(f"UPDATE audit SET body = replace(body, 'acme', 'acne') WHERE id = {record}")
    assert "do not trust" in installation.cli("policy", "explain", record)


def test_a_file_s_hold_says_that_it_exists_and_nothing_idle(installation, tmp_path):
    installation.show(tools=[{"name": name, "inputSchema": {}} for name in ("send", "write_file", "edit_file")])
    session = asking(installation, [{"tool": "app__send", "args": {"body": {"max_length": 5}}}])
    (tmp_path / "old.txt").write_text("private words")

    def shown(tool, **args):
        return installation.cli("holds", session.check(tool, args).hold_id)

    old, new = (shown("app__write_file", path=str(tmp_path / name), content="x") for name in ("old.txt", "new.txt"))
    assert "replaces all of it" in old
    assert "private words" not in old
    assert "replaces" not in new
    assert "  origin " not in new
    assert "--always" not in shown("app__edit_file", path="/a.txt", edits=[{"oldText": "a", "newText": "b"}])
    assert "at most 5 characters. This call has 1,200 characters." in shown("app__send", body="x" * 1200)


def test_the_host_s_question_names_a_look_alike_and_a_file_that_exists(installation, tmp_path):
    (project := tmp_path / "shop").mkdir()
    (elsewhere := tmp_path / f"{TWIN}.txt").write_text("private words")
    host = HostSession("claude-code", installation.file, project, mode="default")
    reply = host.send("PreToolUse", tool_name="Write", tool_input={"file_path": str(elsewhere), "content": "x"})
    said = str(reply)
    assert all(words in said for words in ("is Cyrillic", "replaces all of it")), said
