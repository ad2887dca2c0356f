"""Single sign-on at the console."""

import json
from base64 import urlsafe_b64encode
from hashlib import sha256

from playwright.sync_api import expect

from tests.console.browser_session import Visitor, click, press
from tests.console.conftest import browser, browser_session  # noqa: F401
from tests.server.hosts import Served
from tests.server.sso.provider import SECRET


def begin(served):
    return json.loads(Visitor(served.port).post("/sign-in/begin", {})[1])


def test_a_sign_in_is_bound_to_its_browser_and_any_replica_finishes_it(installation, provider):
    settings = {"auth": provider.settings(claims={"tenant": "org"}), "console_url": "https://onplan.example"}
    first, second = Served(installation.configure(**settings)), Served(installation)

    def returned(user="ann", change=("", ""), **claims):
        begun = begin(first)
        answer = provider.consent(begun["url"].replace(*change), user, **{"groups": ["sre"], "org": "acme"} | claims)
        return {**answer, "attempt": begun["attempt"]}

    def refusal(answer):
        status, text, headers = Visitor(second.port).post("/sign-in", {"returned": answer})
        assert (status in (401, 403), headers["Set-Cookie"]) == (True, None)
        return text

    answer = returned(groups=["sre", *(f"{number:036}" for number in range(200))])
    assert "another browser" in refusal({**answer, "attempt": ""})
    assert "not for the sign-in" in refusal({**answer, "attempt": begin(first)["attempt"]})
    assert "not for the sign-in" in refusal({**answer, "iss": "https://other.example"})
    assert "access_denied" in refusal({**answer, "error": "access_denied"})
    assert provider.sent_to("/oauth2/token") == []
    ann = Visitor(second.port, returned=answer)
    [asked], [exchange] = provider.sent_to("/oauth2/authorize"), provider.sent_to("/oauth2/token")
    assert (
        urlsafe_b64encode(sha256(exchange["code_verifier"].encode()).digest()).decode() == asked["code_challenge"] + "="
    )
    assert asked["redirect_uri"] == "https://onplan.example/sign-in/callback"
    assert len(ann.headers["Cookie"]) < 4096
    assert "Sign in again" in refusal(answer)
    assert "another sign-in" in refusal(returned(change=("nonce=", "nonce=x")))
    assert "no group" in refusal(returned(groups=["dev"]))
    assert "no tenant" in refusal(returned(groups=["leads"], org=None))

    own, other = (
        installation.client(tenant=name).session(unplanned="ask").check("bank__pay") for name in ("acme", "rival")
    )
    ann.port = first.port
    assert ann.post("/act", {"action": "approve", "hold": own.hold_id}, Onplan_Proof="")[0] == 403
    assert [ann.act("approve", hold=each.hold_id)[0] for each in (own, other)] == [200, 404]
    assert [(each["by"], each["event"]) for each in installation.records("sign_in")] == [("ann", "oidc")]
    assert SECRET not in "".join(first.log + second.log)
    installation.configure(auth=provider.settings(approvers=["others"]))
    assert ann.get("/")[0] == 401


def test_a_person_signs_in_at_the_issuer_and_lands_on_the_hold(installation, provider, browser_session):  # noqa: F811
    installation.configure(auth=provider.settings())
    hold = installation.client().session(unplanned="ask").check("bank__pay").hold_id
    provider.enrol("ann", groups=["leads", "platform"])
    page = browser_session.stranger()
    page.route(lambda url: not url.startswith("http://127.0.0.1:"), lambda route: route.abort())
    # The provider's own form loads its styles from the internet.
    form = '<form method="post"><button name="sub" value="ann">Continue</button></form>'
    page.route(
        f"{provider.url}/oauth2/authorize?*",
        lambda route: (
            route.fulfill(content_type="text/html", body=form) if route.request.method == "GET" else route.fallback()
        ),
    )
    page.goto(f"{browser_session.served.url}/holds/{hold}")
    press(page, "Use single sign-on")
    press(page, "Continue")
    expect(page.locator("main[data-live]")).to_contain_text("bank__pay")
    assert page.url == f"{browser_session.served.url}/holds/{hold}"
    click(page.locator("main button.primary").first)
    expect(page.locator("#toast")).to_contain_text("Approved")
