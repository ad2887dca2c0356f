"""Typing in the wrong window, and clicking in the wrong tab, answer no hold."""

import random

from playwright.sync_api import expect

from tests.console.browser_session import new_key, press
from tests.mediator.admission.test_approvers import Approvers as Colleague

WORDS = ["wrong", "project,", "ask", "Ben", "just", "a", "ja", "jd", "add", "deny", "ok", "Maja", "adjust", "and", "k"]


def holds_of(installation, count):
    session = installation.session(unplanned="ask", exposed=True)
    return [session.check("app__send", {"to": str(number)}).hold_id for number in range(count)]


def answered(installation):
    return [(record["hold_id"], record["answer"], record["by"]) for record in installation.records("answer")]


def settled(page, cards):
    expect(page.locator("article.hold")).to_have_count(cards)
    expect(page.locator("button[aria-disabled]")).to_have_count(0)


def test_typing_after_your_own_answer_answers_nothing(installation, browser_session):
    first, _ = holds_of(installation, 2)
    page = browser_session.person()
    press(page.locator(f"#{first}"), "Approve once")
    settled(page, 1)
    page.keyboard.type("wrong project, ask Ben\n")
    page.keyboard.press("Control+Enter")
    assert answered(installation) == [(first, "approve", "ann")]
    expect(page.locator("main")).to_be_focused()


def test_typing_a_reason_while_a_colleague_answers_answers_nothing(installation, browser_session):
    first, second = holds_of(installation, 2)
    page = browser_session.person()
    page.locator(f"#{first} input").click()
    page.keyboard.type("This is the ")
    Colleague(installation).deny(first, "Bob")
    settled(page, 1)
    page.keyboard.type("wrong project, ask Ben\n")
    assert answered(installation) == [(first, "deny", "Bob")]
    expect(page.locator("main")).to_be_focused()

    page.locator(f"#{second} input").click()
    page.keyboard.type("Not now\n")
    settled(page, 0)
    assert installation.records("answer")[-1]["note"] == "Not now"


def test_no_sentences_answer_a_hold_wherever_the_focus_is(installation, browser_session):
    holds_of(installation, 2)
    page, chance, sent = browser_session.person(), random.Random(3), []
    page.on("request", lambda request: request.method == "POST" and sent.append(request.post_data))
    # Enter on a link or in the menu would leave the page, and the rest of the text would test nothing.
    page.evaluate("() => addEventListener('click', (e) => e.target.closest('a, summary') && e.preventDefault())")
    for place in ("main", "article.hold", "button.primary", "button[data-sure]", "input[name=reason]", "button.danger"):
        for _ in range(2):
            page.keyboard.press("Escape")
            page.locator(place).first.focus()
            for word in chance.choices(WORDS, k=4):
                page.keyboard.type(word)
                for key in chance.choices(["Space", "Enter", "Tab", "Shift+Tab"], [4, 3, 3, 1], k=chance.randint(1, 2)):
                    page.keyboard.press(key)
    assert (sent, answered(installation)) == ([], [])


def test_a_page_never_acts_under_another_name_than_it_shows(installation, browser_session):
    [hold] = holds_of(installation, 1)
    gus = browser_session.person("gus")
    other = gus.context.new_page()

    def sign_in(key):
        other.goto(f"{browser_session.served.url}/sign-in")
        other.get_by_label("key").fill(key)
        press(other, "Sign in")
        expect(other.locator("main[data-live]")).to_be_visible()

    hals_key = new_key(installation, "hal")
    sign_in(hals_key)
    expect(gus.locator("#replaced:visible")).to_contain_text("signed in as hal")
    press(gus, "Approve once")
    expect(gus.locator("#toast")).not_to_be_empty()
    assert answered(installation) == []
    gus.locator(".menu summary").click()
    with gus.expect_response("**/sign-out") as refusal:
        press(gus, "Sign out")
    assert refusal.value.status == 409

    gus.get_by_role("link", name="Reload it").click()
    expect(gus.locator(".menu summary")).to_have_text("hal")
    sign_in(hals_key)  # the same person again, which stops no page
    press(gus, "Approve once")
    expect(gus.get_by_text("Nothing waits for you")).to_be_visible()
    assert answered(installation) == [(hold, "approve", "hal")]
