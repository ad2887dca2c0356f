"""Accepting all that a server has changed."""

from playwright.sync_api import expect

from tests.console.browser_session import click
from tests.server.hosts import Process
from tests.server.test_odd_servers import fourteen_tools


def test_all_of_a_server_s_changes_are_accepted_in_one_step(installation, browser_session):
    installation.show(tools=fourteen_tools())
    installation.cli("tools")
    installation.show(tools=fourteen_tools(" Returns a link."))
    console = Process(installation, "console", "--port", "0", "--as", "ann")
    page = browser_session.stranger()
    page.goto(console.process.stdout.readline().decode())
    page.get_by_role("link", name="Servers").click()
    click(page.get_by_role("button", name="Accept all 14"))
    expect(page.locator("article.change")).to_have_count(0)
    assert installation.json("tools", "diff") == []


def test_a_change_under_the_tools_lock_is_shown_and_cannot_be_accepted_here(installation, browser_session):
    installation.show(tools=fourteen_tools())
    installation.configure(tools_lock="onplan.lock.json").cli("tools", "lock")
    installation.show(tools=fourteen_tools(" Returns a link."))
    console = Process(installation, "console", "--port", "0", "--as", "ann")
    page = browser_session.stranger()
    page.goto(console.process.stdout.readline().decode())
    page.get_by_role("link", name="Servers").click()
    expect(page.locator("article.change").first).to_contain_text("The lock file does not have this definition")
    expect(page.get_by_role("button", name="Accept")).to_have_count(0)
