import json
import logging
import re
import subprocess
import sys

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

import onplan
from onplan.core.holds import Approver
from onplan.mediator.admission import approvals
from tests.installation import eventually
from tests.mediator.admission.test_approvers import Approvers
from tests.mediator.admission.test_holds import MAIL, hold_of
from tests.receivers import SECRET, Mailbox, Receiver
from tests.server import hosts

TOKEN = "t0ken4theChatRoom9x"
EVERY_EVENT = ["opened", "approved", "denied"]


def test_a_hold_is_announced_once_with_a_signature_and_a_link_and_no_argument(installation):
    receiver = Receiver(installation)
    rule = {"id": "mail", "effect": "hold", "approvers": "ops", "self_approval": False}
    installation.configure(notify=[receiver.webhook()], console_url="https://onplan.example/team/", policy=[rule])
    with installation.client(agent="bot") as client:
        hold = hold_of(client.session(unplanned="ask", user="ann", run="first"))
        assert hold_of(client.session(unplanned="ask", user="ann")) == hold

    (notice,) = receiver.verified()
    assert (notice["v"], notice["type"]) == (1, "hold.opened")
    assert notice["data"] == {
        "id": hold,
        "link": f"https://onplan.example/team/holds/{hold}",
        "state": "pending",
        "kind": "tool",
        "tool": "app__send",
        "agent": "bot",
        "user": "ann",
        "tenant": None,
        "run": "first",
        "reason": "policy",
        "rule": "mail",
        "expires": installation.json("holds")[0]["expires"],
        "needs": [{"groups": ["ops"], "quorum": 1, "self_approval": False, "on_behalf": True}],
        "approvers": [],
        "denied_by": None,
    }
    headers, body = receiver.got[0]
    with pytest.raises(WebhookVerificationError):
        Webhook(SECRET).verify(body.replace(b"bot", b"eve"), headers)


def test_a_resource_s_uri_stays_out_of_a_notice(installation):
    hook, chat = Receiver(installation), Receiver(installation)
    installation.show(resources=[{"uri": "note://salaries", "name": "salaries"}])
    client = installation.configure(
        notify=[hook.webhook(), f"json://{chat.address}"], policy=[{"effect": "hold"}]
    ).client()
    with pytest.raises(onplan.ApprovalRequired):
        client.session().read_resource("note://salaries")
    assert "salaries" not in json.dumps([hook.bodies(1), chat.bodies(1)])


def test_a_card_stays_out_of_a_notice(installation):
    hook, chat, card = Receiver(installation), Receiver(installation), "4929 1847 3625 9013"
    notify = [hook.webhook(events=EVERY_EVENT), f"json://{chat.address}"]
    with installation.configure(notify=notify).client() as client:
        hold = hold_of(client.session(unplanned="ask"), args={"to": card, "body": f"Charge {card}"})
    installation.cli("deny", hold, "--reason", f"Not with {card}")
    assert card[:14] not in json.dumps([hook.bodies(2), chat.bodies(1), installation.records("answer")])


def test_a_webhook_may_ask_for_answers_and_hears_of_a_hold_that_waits_again(installation):
    receiver = Receiver(installation)
    notify = [receiver.webhook(events=EVERY_EVENT)]
    with installation.configure(notify=notify).client() as client:
        hold = hold_of(client.session(unplanned="ask"))
    installation.cli("approve", hold, "--as", "Ann")
    with installation.configure(notify=notify, policy=[{"effect": "hold", "quorum": 3}]).client() as client:
        hold_of(client.session(unplanned="ask"))
    approvers = Approvers(installation)
    approvers.approve(hold, "Bob")
    approvers.deny(hold, "Cy")
    assert [(each["type"], each["data"]["approvers"], each["data"]["denied_by"]) for each in receiver.verified(4)] == [
        ("hold.opened", [], None),
        ("hold.approved", ["Ann"], None),
        ("hold.opened", ["Ann"], None),
        ("hold.denied", ["Ann", "Bob"], "Cy"),
    ]


def test_nothing_is_announced_that_was_not_committed(installation):
    receiver = Receiver(installation)
    hold = hold_of(
        installation.configure(notify=[receiver.webhook(events=["approved", "denied"])]).session(unplanned="ask")
    )
    approvers = Approvers(installation)

    def approve_and_fail(tx):
        approvals.Answerer(approvers.opened, Approver("Ann"), "cli").approve(tx, hold)
        raise OSError("the disk is full")

    assert approvers.opened.store.write(approve_and_fail).exception()
    approvers.deny(hold, "Bob")
    assert [notice["type"] for notice in receiver.verified(1)] == ["hold.denied"]


def test_both_gateways_announce(installation):
    receiver = Receiver(installation)
    installation.configure(notify=[receiver.webhook()], hold_wait=0, auth={"anonymous": True})
    served, host = hosts.Served(installation), hosts.StdioHost(installation)
    over_http = hosts.hold_of(hosts.HttpHost(served, None).call("app__send", MAIL))
    assert receiver.verified(1)[0]["data"]["link"] == f"{served.url}/holds/{over_http}"
    over_stdio = hosts.hold_of(host.call("app__send", MAIL))
    host.process.stdin.close()
    host.process.wait(60)
    assert receiver.verified()[1]["data"]["id"] == over_stdio


def test_a_script_that_dies_of_its_hold_still_sends_the_notices(installation):
    hook, chat = Receiver(installation, 503, 200), Receiver(installation, 503, 200)
    installation.configure(notify=[hook.webhook(), f"json://{chat.address}"])
    script = "import onplan, sys; onplan.Client(sys.argv[1]).session(unplanned='ask').dispatch('app__send', {})"
    done = subprocess.run(
        [sys.executable, "-c", script, installation.file], capture_output=True, text=True, check=False
    )
    assert "ApprovalRequired" in done.stderr
    assert "no notice" not in done.stderr
    assert (len(hook.verified()), len(chat.got)) == (2, 2)
    assert len({headers["Webhook-Id"] for headers, _ in hook.got}) == 1


@pytest.mark.sqlite
def test_a_failed_notice_is_recorded_and_loses_no_hold_and_no_secret(installation, caplog):
    caplog.set_level(1)
    good = Receiver(installation)
    broken, gone, chat = Receiver(installation, 500), Receiver(installation, 410), Receiver(installation, 403)
    moved = Receiver(installation, 302, location=f"http://{good.address}/elsewhere")
    hooks = [receiver.webhook(TOKEN) for receiver in (broken, gone, moved)]
    installation.configure(notify=[*hooks, f"mmost://{chat.address}/{TOKEN}", good.webhook()])
    args = {"quoted": [hooks[0]["webhook"], SECRET, f"the key is {TOKEN}"]}
    with installation.client() as client:
        hold = hold_of(client.session(unplanned="ask"), args=args)

    assert [len(receiver.got) for receiver in (broken, gone, moved, chat, good)] == [3, 1, 1, 3, 1]
    assert sum(record.levelno == logging.WARNING and hold in record.getMessage() for record in caplog.records) == 4
    stored = b"".join(file.read_bytes() for file in installation.state.glob("onplan.db*")).decode("latin-1")
    installation.sql("UPDATE outbox SET made = made - 90000")
    with installation.client():
        eventually(lambda: not installation.count("outbox"))
    failures = {
        record["target"]: record["detail"] for record in installation.records("notice") if record["hold_id"] == hold
    }
    assert failures == {
        "notify[0] (webhook)": "it was not delivered in 24 hours (it answered HTTP 500)",
        "notify[1] (webhook)": "it answered HTTP 410",
        "notify[2] (webhook)": "it answered HTTP 302",
        "notify[3] (mmost)": "it was not delivered in 24 hours (the service cannot be reached, or refused it)",
    }
    assert hold in stored
    assert not re.search(f"{TOKEN}|{SECRET[6:30]}|{broken.address}|{chat.address}", caplog.text + stored)

    Approvers(installation).approve(hold, "Ann")
    assert not installation.session(unplanned="ask").dispatch("app__send", args).is_error


def test_hostile_names_make_no_markup_mention_or_link(installation):
    chat, page, mail = Receiver(installation), Receiver(installation), Mailbox(installation)
    notify = [
        f"mmost://{chat.address}/{TOKEN}",
        f"json://{page.address}?format=html",
        f"mailto://{mail.address}?from=onplan@example.com&to=ann@example.com",
    ]
    agent, user = "<!channel> @all *bold* `x`", "<a href=//evil.test>[ok](https://evil.test)"
    with installation.configure(notify=notify).client(agent=agent) as client:
        hold = hold_of(client.session(unplanned="ask", user=user), "bank__www.evil.test", {"memo": "private words"})
    texts = [chat.bodies()[0]["text"], page.bodies()[0]["message"], mail.got[0].get_body().get_content()]
    for text in texts:
        assert f"http://127.0.0.1:8751/holds/{hold}" in text
        assert "www(dot)evil(dot)test" in text
        assert not re.search(r"evil\.test|<!|<a |@all|\*bold|`|\]\(|private", text)


def test_notify_test_tries_each_target(installation):
    good, gone = Receiver(installation), Receiver(installation, 404)
    assert "no `notify`" in installation.fails("notify", "test")
    done = installation.configure(notify=[good.webhook(), gone.webhook()]).run("notify", "test")
    assert done.returncode == 1
    assert done.stdout.splitlines() == ["notify[0] (webhook): sent", "notify[1] (webhook): it answered HTTP 404"]
    assert eventually(good.verified)[0]["type"] == "test"


@pytest.mark.parametrize(
    ("entry", "says"),
    [
        (f"slakc://{TOKEN}", "cannot use this slakc:// URL"),
        (f"slack://{TOKEN}!", "apprise --details"),
        (TOKEN, "expected an Apprise URL"),
        (f"http://127.0.0.1/{TOKEN}", "write {webhook"),
        ({f"slack://{TOKEN}": None}, "in quotes"),
        ({"webhook": f"ftp://127.0.0.1/{TOKEN}", "secret": SECRET}, "webhook: expected an http"),
        ({"webhook": f"http://ann:{TOKEN}@127.0.0.1/", "secret": SECRET}, "user or password"),
        ({"webhook": "http://127.0.0.1/"}, "openssl rand"),
        ({"webhook": "http://127.0.0.1/", "secret": TOKEN}, "24 or more"),
        ({"webhook": "http://127.0.0.1/", "secret": SECRET, "events": ["aproved"]}, "Did you mean 'approved'"),
    ],
)
def test_a_bad_target_is_a_config_error_that_does_not_quote_it(installation, caplog, entry, says):
    caplog.set_level(1)
    with pytest.raises(onplan.ConfigError, match=r"notify\[0\]") as error:
        installation.configure(notify=[entry]).client()
    assert says in str(error.value)
    assert TOKEN not in str(error.value) + caplog.text


def test_console_url_must_be_a_base_for_links(installation):
    for url in ("onplan.example", "javascript:alert(1)", "https://onplan.example/?key=1"):
        with pytest.raises(onplan.ConfigError, match="console_url"):
            installation.configure(console_url=url).client()


def test_codex_s_own_notify_is_left_alone(tmp_path):
    (tmp_path / "config.toml").write_text('notify = ["notify-send", "Codex"]\nstate_dir = "state"\n[mcp_servers]\n')
    with onplan.Client(tmp_path / "config.toml") as client:
        assert client.tools() == []
