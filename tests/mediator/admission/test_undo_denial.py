"""Taking a denial back: who may, and that it approves nothing."""

import pytest

from onplan.core.holds import Approver, HoldError
from onplan.mediator.admission.approvals import Answerer
from tests.amendments import LONGER, exposed_under
from tests.installation import outcome
from tests.mediator.admission.test_approvers import Approvers
from tests.mediator.admission.test_holds import MAIL, hold_of
from tests.receivers import Receiver


def answer(people, who, verb, *arguments):
    answerer = Answerer(people.opened, Approver(who) if isinstance(who, str) else who, "cli")
    return people.opened.store.write(lambda tx: getattr(answerer, verb)(tx, *arguments)).result()


def test_the_call_waits_again_without_its_earlier_approval(installation):
    hook = Receiver(installation)
    session = installation.configure(notify=[hook.webhook(events=["opened", "denied"])]).session(unplanned="ask")
    hold, people = hold_of(session), Approvers(installation)
    with pytest.raises(HoldError, match="no denial to take back"):
        answer(people, "Ann", "undo_denial", hold)
    people.approve(hold, "Ann")
    people.deny(hold, "Ann")
    assert outcome(session.check("app__send", MAIL)) == ("block", "denied")

    waiting = answer(people, "Bob", "undo_denial", hold)
    assert (waiting.state, waiting.approvers, waiting.denied_by) == ("pending", (), None)
    assert hold_of(session) == hold
    record = installation.records("answer")[-1]
    assert (record["answer"], record["by"], record["detail"]) == ("undo", "Bob", "Ann's denial was taken back")
    assert [notice["type"] for notice in hook.verified(3)] == ["hold.opened", "hold.denied", "hold.opened"]
    people.approve(hold, "Ann")
    assert outcome(session.check("app__send", MAIL)) == ("allow", "approved")


def test_under_a_rule_only_whoever_denied_can_take_it_back(installation):
    rule = {"effect": "hold", "approvers": ["ops"], "quorum": 2, "self_approval": False}
    session = installation.configure(policy=[rule]).client().session(unplanned="ask", user="dee")
    hold, people = hold_of(session), Approvers(installation)
    people.approve(hold, "bob", "ops")
    people.deny(hold, "ann@example.com")
    for other in ("dee", "ann", Approver("bob", ("ops",)), Approver("eve", aliases=("ann@example.com",))):
        with pytest.raises(HoldError, match=r"only ann@example\.com can take back"):
            answer(people, other, "undo_denial", hold)
    answer(people, "ann@example.com", "undo_denial", hold)
    assert people.approve(hold, "cy", "ops").state == "pending"

    answer(people, Approver("dee").speaking_for("cy", ()), "deny", hold, None)
    with pytest.raises(HoldError, match="only cy can"):
        answer(people, "dee", "undo_denial", hold)


def test_a_full_queue_or_a_stopped_run_keeps_the_denial(installation):
    session = installation.configure(max_pending_holds=1).session(unplanned="ask")
    first, people = hold_of(session), Approvers(installation)
    people.deny(first, "Ann")
    hold_of(session, args={"to": "bob"})
    with pytest.raises(HoldError, match="Too many requests"):
        answer(people, "Ann", "undo_denial", first)
    installation.cli("stop", session.run)
    with pytest.raises(HoldError, match="is stopped"):
        answer(people, "Ann", "undo_denial", first)
    assert people.find(first).state == "denied"


def test_a_plan_that_the_run_has_left_is_no_longer_offered(installation):
    session = installation.session([{"tool": "app__send", "args": "any"}], exposed=True)
    hold, people = hold_of(session), Approvers(installation)
    assert people.deny(hold, "Ann").plan
    session.start_plan([{"tool": "app__pay", "args": "any"}])
    assert answer(people, "Ann", "undo_denial", hold).plan is None


def test_a_denied_plan_may_be_declared_again_and_is_asked_about_anew(installation):
    session = exposed_under(installation)
    first, people = session.start_plan(LONGER).hold_id, Approvers(installation)
    people.deny(first, "Ann")
    assert answer(people, "Ann", "undo_denial", first).state == "expired"
    assert session.start_plan(LONGER).hold_id not in (None, first)
    assert not session.check("app__send", {"to": "bo@example.com", "body": "Paid"}).allowed


def test_denying_several_leaves_alone_what_was_answered_meanwhile(installation):
    session, people = installation.session(unplanned="ask"), Approvers(installation)
    first, second = hold_of(session), hold_of(session, args={"to": "bob"})
    people.approve(first, "Bob")
    assert [hold.id for hold in answer(people, "Ann", "deny_waiting", [first, second, second], None)] == [second]
    assert people.find(first).state == "approved"
