"""Notices wait in the database: through restarts, outages and backups, and among replicas."""

import json
import threading
import time
from email.utils import formatdate

import pytest

from onplan.config import load_config
from onplan.core.limits import MAX_WAITING_NOTICES
from onplan.mediator.state.installation import Installation
from onplan.mediator.state.notices import sender
from tests.installation import eventually
from tests.mediator.admission.test_holds import MAIL, hold_of
from tests.receivers import Receiver
from tests.server import hosts
from tests.telemetry.test_metrics import scrape

ALL = ["opened", "approved", "denied"]


def leave_holds(installation, count=1):
    """A program that ends after its calls were held."""
    with installation.client() as client:
        session = client.session(unplanned="ask")
        return [hold_of(session, "bank__pay", {"amount": amount}) for amount in range(count)]


def pass_time(installation, seconds):
    installation.sql(f"UPDATE outbox SET made = made - {seconds}, due = due - {seconds}, paused_until = 0")


def send_the_rest(installation):
    with installation.client():
        eventually(lambda: not installation.count("outbox"))


def recover(receiver):
    receiver.got.clear()
    receiver.statuses = (200,)


def events(receiver):
    return [(each["type"], each["data"]["id"], each["data"]["state"]) for each in receiver.verified()]


def next_try(installation):
    """In how many seconds the only target is tried again."""
    with Installation(load_config(installation.file)) as opened:
        (key,) = opened.outbox.targets()
        return opened.store.peek(lambda tx: tx.outbox.next_try(key)) - time.time()


def test_a_notice_outlives_a_killed_gateway_and_its_claim_lapses(installation):
    receiver = Receiver(installation)
    receiver.answering.clear()
    installation.configure(notify=[receiver.webhook()], hold_wait=0, auth={"anonymous": True})
    killed = hosts.Served(installation)
    hold = hosts.hold_of(hosts.HttpHost(killed, None).call("app__send", MAIL))
    receiver.verified(1)
    assert scrape(killed)["onplan_waiting_notices"] == 1
    killed.process.kill()
    killed.process.wait()
    receiver.answering.set()

    installation.client().close()
    assert len(receiver.got) == 1, "the claim holds for a while"
    pass_time(installation, 5 * 3600)
    restarted = hosts.Served(installation)
    eventually(lambda: not installation.count("outbox"))
    assert events(receiver) == [("hold.opened", hold, "pending")] * 2
    assert len({(headers["Webhook-Id"], body) for headers, body in receiver.got}) == 1
    figures = scrape(restarted)
    assert (figures["onplan_waiting_notices"], figures["onplan_oldest_waiting_notice_seconds"]) == (0, 0)


def test_a_running_process_tries_again_with_the_same_id_and_a_new_signature(installation):
    receiver = Receiver(installation, 503, 200)
    hold_of(installation.configure(notify=[receiver.webhook()]).session(unplanned="ask"))
    receiver.verified(2)
    first, second = (headers for headers, _ in receiver.got)
    assert first["Webhook-Id"] == second["Webhook-Id"]
    assert first["Webhook-Timestamp"] < second["Webhook-Timestamp"]


def test_replicas_send_each_notice_once_and_a_hold_s_events_in_order(installation, cluster):
    receiver = Receiver(installation, 503)
    url = cluster.new_url()
    installation.configure(notify=[receiver.webhook(events=ALL)], database_url=url, mcp_servers={})
    with installation.client() as client:
        session = client.session(unplanned="ask")
        holds = [hold_of(session, "bank__pay", {"amount": amount}) for amount in range(8)]
        for hold in holds:
            client.approve(hold, by="ann")
            client.deny(hold, by="bob")
    assert {each["type"] for each in receiver.verified()} == {"hold.opened"}
    # The later events have the earlier times, as if their replica's clock were behind.
    installation.sql("UPDATE outbox SET made = made - position, due = made - position")
    recover(receiver)
    receiver.answering.clear()
    replicas = [installation.client() for _ in range(2)]
    receiver.verified(2)  # each replica has one under way
    receiver.answering.set()
    eventually(lambda: not installation.count("outbox"))
    for replica in replicas:
        replica.close()
    for hold in holds:
        assert [kind for kind, of, _ in events(receiver) if of == hold] == [f"hold.{event}" for event in ALL]


def test_a_late_notice_does_not_say_that_an_answered_hold_waits(installation):
    everything, openings = Receiver(installation, 503), Receiver(installation, 503)
    installation.configure(notify=[everything.webhook(events=ALL), openings.webhook()])
    answered, waiting = leave_holds(installation, 2)
    installation.cli("deny", answered)
    pass_time(installation, 1800)
    status = installation.cli("status")
    assert "Notices are not getting through" in status
    assert "3 waiting for notify[0] (webhook)" in status
    assert "it answered HTTP 503" in status

    # Each keeps its notices in another place in the list.
    installation.configure(notify=[openings.webhook(), everything.webhook(events=ALL)])
    recover(everything)
    recover(openings)
    send_the_rest(installation)
    assert events(openings) == [("hold.opened", waiting, "pending")]
    told = [event for event in events(everything) if event[1] == answered]
    assert told == [("hold.opened", answered, "denied"), ("hold.denied", answered, "denied")]
    assert [(each["hold_id"], each["status"]) for each in installation.records("notice")] == [(answered, "dropped")]


def test_a_command_tries_its_own_hold_first_and_the_rest_only_if_the_target_works(installation):
    receiver = Receiver(installation, 503)
    other, hold = leave_holds(installation.configure(notify=[receiver.webhook(events=ALL)]), 2)
    pass_time(installation, 30)
    receiver.got.clear()
    installation.cli("approve", hold)
    assert events(receiver) == [("hold.opened", hold, "pending")] * 3
    recover(receiver)
    installation.cli("deny", hold)
    told = [(kind, of) for kind, of, _ in events(receiver)]
    assert told == [("hold.opened", hold), ("hold.opened", other), ("hold.approved", hold), ("hold.denied", hold)]


@pytest.mark.parametrize(
    ("header", "seconds"), [("900", 900), (900, 900), ("9" * 400, 3600), ("-1", None), ("1 Jan 99999999999 1:1", None)]
)
def test_retry_after_pauses_the_whole_target(installation, header, seconds):
    header = header if isinstance(header, str) else formatdate(time.time() + header, usegmt=True)
    receiver = Receiver(installation, 429, retry_after=header)
    leave_holds(installation.configure(notify=[receiver.webhook()]), 2)
    assert len(receiver.got) == (1 if seconds else 6)
    assert next_try(installation) == pytest.approx(seconds or 0, abs=120)


def test_the_back_off_grows_to_minutes_and_has_jitter():
    for tries, longest in ((1, 2), (5, 32), (10, 600), (10_000, 600)):
        pauses = {sender.back_off(tries) for _ in range(20)}
        assert len(pauses) > 1
        assert longest / 2 <= min(pauses) < max(pauses) <= longest


def test_a_target_that_hangs_delays_no_other(installation):
    hung, good = Receiver(installation), Receiver(installation)
    hung.answering.clear()
    session = installation.configure(notify=[hung.webhook(), good.webhook()]).session(unplanned="ask")
    holds = [hold_of(session, "bank__pay", {"amount": amount}) for amount in range(5)]
    assert [each["data"]["id"] for each in good.verified(5)] == holds
    hung.answering.set()
    assert {each["data"]["id"] for each in hung.verified(5)} == set(holds)


def test_the_outbox_is_bounded_in_size_and_age_even_for_a_target_that_is_gone(installation):
    (hold,) = leave_holds(installation.configure(notify=[Receiver(installation, 503).webhook()]))
    installation.sql(
        f"WITH RECURSIVE counted (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM counted WHERE n <= {MAX_WAITING_NOTICES})"
        " INSERT INTO outbox (target, id, name, hold, position, made, due, tries, body)"
        " SELECT target, 'n_' || n, name, 'h_' || n, 1, made + n, due, 0, body FROM outbox, counted"
    )
    other = Receiver(installation)
    with installation.configure(notify=[other.webhook()]).client():
        eventually(lambda: installation.count("outbox") == MAX_WAITING_NOTICES)
    why = {each["hold_id"]: each["detail"] for each in installation.records("notice")}
    assert why == dict.fromkeys((hold, "h_1"), "10,000 later notices wait for it")
    assert "10,000 waiting for a target that this config lacks" in installation.cli("status")

    installation.sql("DELETE FROM outbox WHERE id <> 'n_2'")
    pass_time(installation, 25 * 3600)
    send_the_rest(installation)
    assert "not delivered in 24 hours" in installation.records("notice")[-1]["detail"]
    assert not other.got


def test_a_restored_backup_sends_no_old_notice(installation):
    receiver = Receiver(installation, 503)
    leave_holds(installation.configure(notify=[receiver.webhook()]))
    installation.cli("database", "backup", backup := installation.folder / "backup")
    assert installation.count("outbox") == 1
    installation.configure(notify=[receiver.webhook()], state_dir="restored").cli("database", "restore", backup)
    with Installation(load_config(installation.file)) as restored:
        assert restored.store.peek(lambda tx: tx.outbox.backlogs()) == []


def test_two_entries_with_one_url_each_get_their_events(installation):
    receiver = Receiver(installation)
    leave_holds(installation.configure(notify=[receiver.webhook(), receiver.webhook(events=ALL)]))
    assert len(receiver.verified()) == 2


def test_nothing_looks_for_notices_until_the_config_has_a_target(installation):
    def senders():
        return {thread for thread in threading.enumerate() if thread.name == "onplan-notices"}

    receiver = Receiver(installation, 503)
    leave_holds(installation.configure(notify=[receiver.webhook()]))
    with_target, before = load_config(installation.file), senders()
    pass_time(installation, 30)
    recover(receiver)
    with Installation(load_config(installation.configure().file)) as opened:
        opened.outbox.watch()
        assert senders() <= before
        opened.reconfigure(with_target)
        assert json.loads(eventually(lambda: receiver.got)[0][1])["type"] == "hold.opened"
