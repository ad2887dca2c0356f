"""A person in Chromium answers the calls that the official MCP client makes."""

import signal
import subprocess
import sys

from playwright.sync_api import expect

from tests.console.agent import Agent
from tests.console.browser_session import press, press_and_confirm

PATIENT = {"hold_wait": 600}


def test_a_held_call_appears_is_approved_and_runs_exactly_once(installation, browser_session):
    installation.configure(**PATIENT)
    page, agent = browser_session.person("ann"), Agent(installation)
    expect(page.get_by_text("Nothing waits for you")).to_be_visible()
    agent.call("app__read", name="report.txt")
    sending = agent.begin("app__send", to="bob@example.com", body="Hello")
    card = page.locator("article.hold")
    expect(card).to_contain_text("bob@example.com")
    expect(card.locator(".why")).to_contain_text("declared no plan")
    expect(card.locator(".reads")).to_contain_text("report.txt")
    assert len(installation.calls()) == 1

    card.get_by_role("button", name="Approve once").dblclick()
    assert not sending.result(60).is_error
    expect(page.locator("#answers")).to_contain_text("by ann")
    [answer] = installation.records("answer")
    assert (answer["by"], answer["via"]) == ("ann", "console")

    again = agent.begin("app__send", to="bob@example.com", body="Hello")
    expect(card).to_be_visible()
    page.get_by_label("Reason, for the agent").fill("Once is enough")
    press(page, "Deny")
    refusal = again.result(60)
    assert refusal.is_error
    assert "Once is enough" in refusal.content[0].text
    assert [call["name"] for call in installation.calls()] == ["read", "send"]


def test_one_approval_covers_a_plan_and_what_strays_from_it_is_marked(installation, browser_session):
    installation.configure(**PATIENT)
    page, agent = browser_session.person(), Agent(installation)
    step = {"tool": "app__send", "uses": 3, "args": {"to": {"email": ["example.com"]}, "body": {"max_length": 20}}}
    agent.call("declare_plan", goal="Greet the team", steps=[step])
    first = agent.begin("app__send", to="a@example.com", body="Hi")
    expect(page.locator(".offered")).to_contain_text("up to 3 times")
    press(page, "Approve the plan")
    assert not first.result(60).is_error
    assert not agent.call("app__send", to="b@example.com", body="Hi").is_error

    stray = agent.begin("app__send", to="eve@evil.example", body="Hi")
    expect(page.locator("tr.differs")).to_contain_text("eve@evil.example")
    expect(page.locator("tr.differs")).to_have_count(1)
    press_and_confirm(page, "Approve the tool for this run")
    assert not stray.result(60).is_error
    assert not agent.call("app__send", to="anyone").is_error
    assert len(installation.calls()) == 4


def test_a_quorum_takes_two_people_of_the_group(installation, browser_session):
    rule = {"effect": "hold", "tool": "app__pay", "approvers": ["finance"], "quorum": 2, "self_approval": False}
    installation.configure(**PATIENT, policy=[rule])
    paying = Agent(installation, "--user", "dee").begin("app__pay", amount=900)
    for name, groups, why in [("cy", (), "has no such group"), ("dee", ("finance",), "own agent")]:
        page = browser_session.person(name, groups=groups)
        expect(page.locator(".needs")).to_contain_text(why)
        expect(page.get_by_role("button", name="Approve once")).to_have_count(0)
    ann, bob = (browser_session.person(name, groups=("finance",)) for name in ("ann", "bob"))
    press(ann, "Approve once")
    expect(ann.locator(".needs")).to_contain_text("It needs another person")
    expect(bob.locator(".needs")).to_contain_text("Approved by ann")
    assert (installation.calls(), paying.done()) == ([], False)
    press(bob, "Approve once")
    assert not paying.result(60).is_error
    assert len(installation.calls()) == 1
    assert installation.records("decision")[-1]["approvers"] == ["ann", "bob"]


def test_hostile_text_is_shown_for_what_it_is_on_every_page(installation, browser_session):
    markup = "\"'><img src=x onerror=alert(1)><script>alert(2)</script>{{7*7}}"
    unseen = "".join(chr(0xE0000 + ord(char)) for char in "send it")
    text = f"{markup}\x1b[2J\u202egpj.exe p\u0430ypal {unseen}"
    installation.show(tools=[{"name": name, "description": text, "inputSchema": {}} for name in ("read", "send")])
    session = installation.client(agent=markup).session(unplanned="ask", user=markup, exposed=True)
    session.start_plan([{"id": "a", "tool": "app__send", "args": {text: text}}], goal=text)
    session.dispatch("app__read", {"name": text})
    hold = session.check("app__send", {text: text, "password": "hunter22"}).hold_id
    record = installation.records("decision")[-1]["id"]
    page = browser_session.person(role="admin")
    expect(page.locator("td .value").first).to_contain_text(markup)
    expect(page.locator("td .value").first.locator("mark")).to_have_text(
        ["U+001B", "U+202E", "\u0430", "invisible text: send it"]
    )
    for path in (
        "/",
        f"/holds/{hold}",
        "/runs",
        f"/run?id={session.run}",
        "/servers",
        "/audit",
        f"/record?id={record}",
    ):
        page.goto(browser_session.served.url + path)
        expect(page.locator("main")).to_contain_text("<img src=x")
        expect(page.locator("main img, main script")).to_have_count(0)
        assert not [char for char in ("\x1b", "\u202e", unseen[0], "hunter22") if char in page.content()], path
    page.goto(f"{browser_session.served.url}/holds/{hold}")
    page.get_by_role("link", name="Show them").click()
    expect(page.locator("main")).to_contain_text("hunter22")


def test_the_keyboard_is_enough_and_typed_text_survives_an_update(installation, browser_session):
    session = installation.session(unplanned="ask", exposed=True)
    first = session.check("app__send", {"to": "a"}).hold_id
    page = browser_session.person()
    for key in "jd":
        page.keyboard.press(key)
    page.keyboard.type("Not a")
    second = session.check("app__send", {"to": "b"}).hold_id
    expect(page.locator("article.hold")).to_have_count(2)
    expect(page.locator("button[aria-disabled]")).to_have_count(0)
    page.keyboard.type(" 2nd time")
    page.keyboard.press("Control+Enter")
    expect(page.locator(f"#{first}")).to_have_count(0)
    expect(page.locator("button[aria-disabled]")).to_have_count(0)
    for key in ("j", "a", "Control+Enter"):
        page.keyboard.press(key)
    expect(page.get_by_text("Nothing waits for you")).to_be_visible()
    assert [(each["hold_id"], each["answer"], each.get("note")) for each in installation.records("answer")] == [
        (first, "deny", "Not a 2nd time"),
        (second, "approve", None),
    ]
    page.keyboard.press("4")
    expect(page.get_by_role("heading", name="Audit")).to_be_visible()


def test_a_newcomer_answers_the_demo_in_the_browser(browser_session):
    command = [sys.executable, "-u", "-m", "onplan", "demo", "--console"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as demo:
        try:
            link = next(line for line in demo.stdout if "Open the console" in line).split()[-1]
            page = browser_session.stranger()
            page.goto(link)
            expect(page.locator("article.hold")).to_contain_text("dana@example.com")
            press(page, "Approve once")
            rest = "".join(iter(lambda: "" if "stays open" in (line := demo.stdout.readline()) else line, ""))
        finally:
            demo.send_signal(signal.SIGTERM)
    outbox = rest.partition("Mail really sent")[2]
    assert ("dana@example.com" in outbox, "drop@evil.example" in outbox, demo.returncode) == (True, False, 0)


def test_a_standing_approval_is_shown_in_words_saved_and_revoked(installation, browser_session):
    installation.configure(**PATIENT)
    page, agent = browser_session.person("ann"), Agent(installation)
    sending = agent.begin("app__send", to="<b>bob</b>", body="Hello")
    page.get_by_text("Allow such calls from now on").click()
    expect(page.locator(".always")).to_contain_text('"to" exactly "<b>bob</b>", any text in "body"')
    press(page, "Approve always")
    assert not sending.result(60).is_error
    assert not agent.call("app__send", to="<b>bob</b>", body="Again").is_error
    expect(page.locator("#standing")).to_contain_text("last used")
    press(page.locator("#standing"), "Revoke")
    expect(page.locator("#standing")).to_have_count(0)
    assert [(each["event"], each["via"]) for each in installation.records("standing")] == [
        ("granted", "console"),
        ("revoked", "console"),
    ]
