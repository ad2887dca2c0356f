"""People at the console, in Chromium and over bare HTTP."""

import http.client
import json
from contextlib import closing
from functools import cached_property

from playwright.sync_api import expect

from onplan.admin import credentials
from onplan.config import load_config
from onplan.core.call import Caller
from onplan.mediator.state.installation import Installation
from tests.server.hosts import Served

expect.set_options(timeout=30_000)


def new_key(installation, name, role="approver", **identity):
    """In this process, since each command costs a second."""
    with Installation(load_config(installation.file)) as home:
        return home.store.write(
            lambda tx: credentials.create(home, tx, Caller(name, **identity), role, "t", 0)
        ).result()


class BrowserSession:
    """Notes every script error, dialog, breach of the content security policy and outside request as a fault."""

    def __init__(self, installation, browser):
        self.installation, self.browser = installation, browser
        self.contexts, self.faults = [], []

    @cached_property
    def served(self):
        return Served(self.installation)

    def stranger(self, **options):
        context = self.browser.new_context(**options)
        context.set_default_timeout(30_000)
        self.contexts.append(context)
        page = context.new_page()
        page.on("pageerror", self.faults.append)
        page.on("dialog", lambda dialog: (self.faults.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda line: "Content Security Policy" in line.text and self.faults.append(line.text))
        page.on("request", lambda sent: sent.url.startswith("http://127.0.0.1:") or self.faults.append(sent.url))
        return page

    def person(self, name="ann", role="approver", path="/", options=None, **identity):
        page = self.stranger(**(options or {}))
        page.goto(self.served.url + path)
        page.get_by_label("key").fill(new_key(self.installation, name, role, **identity))
        page.get_by_role("button", name="Sign in").click()
        expect(page.locator("main[data-live]")).to_be_visible()
        return page


NOTE_THE_CLICK = """button => {
    button.addEventListener("click", () => (button.wasTaken = !button.hasAttribute("aria-disabled")));
    button.wasTaken = false;
}"""


def click(button):
    """Clicks until the page takes it, as a person would. The page ignores a button that moved under the click."""
    if not button.evaluate("button => button.matches('[data-act], form[data-act] *')"):
        return button.click()
    for _ in range(5):
        element = button.element_handle()
        element.evaluate(NOTE_THE_CLICK)
        button.click()
        if element.evaluate("button => button.wasTaken || !button.isConnected"):
            return None
    raise AssertionError(f"The page took none of five clicks on {button}.")


def press(page, name):
    click(page.get_by_role("button", name=name, exact=True))


def press_and_confirm(page, name):
    press(page, name)
    click(page.locator("button[data-asking]"))


class Visitor:
    def __init__(self, port, **credentials):
        self.port, self.headers = port, {}
        if credentials:
            status, text, headers = self.post("/sign-in", credentials)
            assert status == 200, text
            self.headers = {
                "Cookie": headers["Set-Cookie"].partition(";")[0],
                "Onplan-Proof": json.loads(text)["proof"],
            }

    def get(self, path, **headers):
        return self._send("GET", path, None, headers)

    def page(self, path):
        status, text, _ = self.get(path)
        assert status == 200, text
        return text

    def post(self, path, body, **headers):
        return self._send("POST", path, body if isinstance(body, bytes) else json.dumps(body), headers)

    def act(self, action, **fields):
        return self.post("/act", {"action": action, **fields})[:2]

    def _send(self, method, path, body, headers):
        named = {name.replace("_", "-"): value for name, value in headers.items()}
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=90)) as connection:
            connection.request(method, path, body, {"Content-Type": "application/json"} | self.headers | named)
            response = connection.getresponse()
            return response.status, response.read().decode(), response.headers
