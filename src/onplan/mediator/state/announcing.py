"""Which waiting calls an audit record concerns. A change of a hold itself is announced as the hold is saved."""

from onplan.core.jsonvalue import JsonObject
from onplan.core.plans import plan_tool
from onplan.store import Transaction
from onplan.store.tables import changes


def announce(tx: Transaction, record: JsonObject) -> None:
    """Call it with the record as it is before masking."""
    kind, run = record["kind"], record.get("run")
    if kind == "decision":
        return
    if kind == "outcome" and run:
        is_refunded = record.get("status") == "not_sent"
        tx.changes.announce_if_waiting(changes.of_run if is_refunded else changes.of_results, run)
    elif kind == "plan" and run:
        tx.changes.announce_if_waiting(changes.of_run, run)
    elif (kind in ("revocation", "stop", "handover") and run) or (
        kind == "answer" and run and _reaches_other_calls(record)
    ):
        tx.changes.announce(changes.of_run(run))
    elif kind == "answer" and run and record["approval"] == "denied":
        tx.changes.announce(changes.of_denials(run))
    elif kind == "pin":
        tx.changes.announce(changes.ANY_PIN, changes.of_tool(record["tool"] or ""))
    elif kind == "standing":
        tx.changes.announce(changes.of_tool(record["tool"]))
    elif kind == "key" and record["event"] == "revoked":
        tx.changes.announce(changes.of_key(record["agent"]))
    elif kind == "database" or (kind == "key" and record["event"] == "rotated"):
        tx.changes.announce(changes.EVERYTHING)


def _reaches_other_calls(answer: JsonObject) -> bool:
    """Whether the answer is about a plan or a whole tool, and not about one call."""
    return bool(answer.get("plan") or answer.get("whole_tool") or answer["tool"] == plan_tool.NAME)
