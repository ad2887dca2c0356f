"""A plan's marks, a run's page, a record's page and the log's verification, in Chromium."""

import re

from playwright.sync_api import expect

from tests.console.browser_session import press
from tests.runs import GOAL, alter, hijacked, read_bill


def test_a_run_keeps_its_title_and_leads_from_a_refusal_to_its_plan(installation, browser_session):
    session, hold = hijacked(installation)
    read_bill(installation.session(unplanned="ask"), "gas.pdf")
    page = browser_session.person(path=f"/holds/{hold}")
    expect(page.locator(".additions > li .chip")).to_have_text("changes")
    expect(page.locator(".additions .free")).to_have_text("Left free, so the agent chooses: note")
    expect(page.locator(".additions .stop")).to_have_text("The rule large will still ask.")

    page.get_by_role("link", name="Runs").click()
    expect(page.locator("#runs > li")).to_have_count(2)
    page.get_by_label("Search the runs").fill("drop@evil.example")
    press(page, "Search")
    expect(page.locator("#runs > li")).to_have_count(1)
    page.get_by_role("link", name=GOAL).click()
    expect(page.locator("h1")).to_have_text(GOAL)
    refusal = page.locator("#events > li[aria-current]")
    expect(refusal).to_contain_text("drop@evil.example")
    assert not re.search(r"(?i)vouch|expos|backing|unbound|not_in_plan|[{}]", page.locator("main").inner_text())

    refusal.get_by_role("link", name="the later plan").click()
    expect(page.locator("#plan header .chip")).to_have_text("not approved")
    expect(page.locator("#plan .steps > .added")).to_contain_text(["eve"])
    expect(page.locator("#plan .steps > .added")).to_have_count(1)
    expect(page.locator("h1")).to_have_text(GOAL)
    refusal.get_by_role("link", name="the trusted plan").click()
    expect(page.locator("#plan header .chip")).to_have_text("trusted")
    expect(page.locator("#plan .steps .chip")).to_have_text(["reads", *["changes"] * 4, "reads", "destroys"])
    stops = ["large will still ask", "large may still ask", "not-mallory will refuse", "SSH", "a protected file"]
    expect(page.locator("#plan .stop")).to_contain_text(stops)

    installation.cli("approve", hold, "--as", "bo")
    page.goto(f"{browser_session.served.url}/run?id={session.run}")
    expect(page.locator("#standing")).to_contain_text("Approved by bo")
    page.goto(f"{page.url}&plan=p_gone")
    expect(page.locator("#plan")).to_contain_text("no longer kept")


def test_a_long_run_opens_at_a_record_and_can_be_searched(installation, browser_session):
    session, _ = hijacked(installation)
    for number in range(420):
        read_bill(session, f"bill-{number}.pdf")
    call = next(each for each in installation.records("decision") if each["args"] == {"name": "bill-60.pdf"})
    page = browser_session.person(path=f"/record?id={call['id']}")
    expect(page.locator("#story .lead")).to_contain_text("onplan allowed this call: Get bill")
    expect(page.locator("#story table.call")).to_contain_text("bill-60.pdf")
    expect(page.locator("#fields table")).to_be_hidden()
    expect(page.locator("#outcome")).to_contain_text("It succeeded")
    page.locator("#outcome a").click()
    expect(page.locator("#story .lead")).to_contain_text("A call to bank__get_bill ended")
    expect(page.locator("#story table.call")).to_contain_text("bill-60.pdf")

    page.get_by_role("link", name="Its run").click()
    chosen = page.locator("#events > li[aria-current]")
    expect(chosen).to_have_id(f"record-{call['id']}")
    expect(chosen).to_be_in_viewport()
    page.get_by_role("link", name="Newer").click()
    expect(page.locator("#events > li").first).to_contain_text("bill-160.pdf")
    page.get_by_role("link", name="Older").click()
    expect(page.locator("#events > li").last).to_contain_text("bill-159.pdf")

    page.get_by_label("Search this run").fill("bill-7.pdf")
    press(page, "Search")
    expect(page.locator("#events > li")).to_have_text([re.compile(r"bill-7\.pdf.*It succeeded", re.DOTALL)])
    page.get_by_role("link", name="See it in the whole run").click()
    expect(chosen).to_contain_text("bill-7.pdf")
    expect(chosen).to_be_in_viewport()


def test_verified_says_how_far_and_an_altered_record_is_marked_as_it_is_read(installation, browser_session):
    session, _ = hijacked(installation, tenant="acme")
    other = installation.session(unplanned="ask", tenant="globex")
    read_bill(other, "gas.pdf")
    url, theirs = browser_session.served.url, installation.records("outcome")[-1]["id"]
    page = browser_session.person(path="/runs")
    tenant = browser_session.person("bo", path="/runs", tenant="globex")
    size, log = installation.count("audit"), installation.json("audit", "list")
    their_last = max(record["id"] for record in log if record.get("tenant") == "globex")
    page.goto(f"{url}/audit")
    expect(page.locator("#verification")).to_contain_text(f"verified up to record {size}, just now.")
    read_bill(session, "water.pdf")
    expect(page.locator("#verification")).to_contain_text("2 records came since")
    tenant.goto(f"{url}/audit")
    expect(tenant.locator("#verification")).to_contain_text(re.compile(r"up to record rec_\w+, just now"))
    link = tenant.locator("#verification a").get_attribute("href")
    assert f"<h1>Record {their_last}</h1>" in page.request.get(f"{url}/{link}").text()
    expect(tenant.locator("#verification")).not_to_contain_text("since")

    read = next(record["id"] for record in log if record.get("args") == {"name": "rent.pdf"})
    alter(installation, read, "rent.pdf", "cats.pdf")
    hold = installation.records("decision")[1]["hold_id"]
    for path in (
        f"/run?id={session.run}",
        f"/holds/{hold}",
        f"/record?id={read}",
        "/audit",
    ):
        page.goto(url + path)
        expect(page.locator(".chip.altered")).to_have_attribute("href", re.compile(rf"record\?id={read}$"))
    expect(page.locator("#verification")).not_to_contain_text("verified")
    press(page, "Verify again")
    expect(page.locator("#failure")).to_contain_text(f"record {read} was edited")
    expect(tenant.locator("#failure")).to_contain_text("Tell the operator")
    expect(tenant.locator("#failure")).not_to_contain_text(re.compile(r"record \d"))
    expect(tenant.locator(".chip.altered")).to_have_count(0)

    installation.sql(f"UPDATE audit SET body = '' WHERE id = {theirs}")
    page.goto(f"{url}/record?id={theirs}")
    expect(page.locator("#altered")).to_contain_text("do not trust what it says")
    expect(page.locator("#story")).not_to_contain_text("too old")
