"""What a record of the audit log says, in a sentence. The console and the terminal both show these."""

from typing import NamedTuple

from onplan.core import hold_words
from onplan.core.hold_words import Value, Words
from onplan.core.plans import plan_tool
from onplan.store.tables.records import DROPPED, UNREADABLE, Record

_NAME_CHARS = 200
_VERDICTS = {
    "allow": "onplan allowed this call",
    "hold": "onplan held this call for a person",
    "block": "onplan blocked this call",
    "would_hold": "This call ran, since onplan only observes. It would have been held",
    "would_block": "This call ran, since onplan only observes. It would have been blocked",
}
_ENDINGS = {
    "ok": "It succeeded",
    "error": "It failed",
    "not_sent": "It was never sent",
    "unknown": "Nobody knows how it ended, so it may have run",
}
_PLAIN = {
    "exposure": "From here on, the run may have read outside content",
    "handover": "An approved plan moved here from an earlier run",
    "replacement": "The agent declared another plan, so a new hold took the place of the last",
    "round": "A call waits for its client's input, or goes on as a task",
    "repeat": "A repeated call was given the result of the first, and did not run again",
    "notice": "A notice could not be sent",
    "retention": "The content of old records was dropped",
    "revocation": "Plans were revoked",
    "sign_in": "Signed in to the console",
    DROPPED: "This record is too old to be kept",
    UNREADABLE: "This record cannot be read",
}
_SUBJECTS = {
    "key": "A key",
    "config": "An edit of the config",
    "standing": "A standing approval",
    "database": "The database",
    "pin": "A definition",
    "transport": "A server's connection",
}
_PLAN_REASONS = (
    *("not_in_plan", "uses_spent", "unverified_value", "unvouched_plan", "unbound_target"),
    *("token_expired", "token_revoked"),
)


class Sentence(NamedTuple):
    words: Words
    detail: str | None = None
    """Text from the record that follows the words. It may hold hidden characters."""


def is_call(record: Record) -> bool:
    return record.kind in ("decision", "refusal")


def sentence(record: Record) -> Sentence:
    if is_call(record) and record.action == "allow" and record.unenforced:
        return Sentence(("This call ran, since a rule that would stop it is not enforced: ", *action(record), "."))
    if is_call(record):
        return Sentence((f"{_VERDICTS.get(record.verdict or '', 'A call was made')}: ", *action(record), "."))
    if record.kind == "outcome":
        return Sentence(("A call to ", _value(record.tool), " ended. ", *ending(record)))
    if record.kind == "plan":
        return Sentence((_of_a_plan(record), *((", with the goal ", _value(record.goal)) if record.goal else ()), "."))
    if record.kind == "answer":
        said = f"They said: {record.note}" if record.note else record.detail
        return Sentence(_of_an_answer(record), said)
    by = (", by ", *_by(record)) if record.by else ()
    detail = record.detail and f"{record.detail[:1].upper()}{record.detail[1:].removesuffix('.')}."
    return Sentence((*_of_an_event(record), *by, "."), detail)


def action(record: Record) -> Words:
    """What the call of a decision or a refusal does."""
    args = record.args if isinstance(record.args, dict) else {}
    if record.kind == "refusal" and record.tool in (plan_tool.NAME, "start_task"):
        return ("Change the plan" if record.tool == plan_tool.NAME else "Start a new task",)
    return hold_words.action(record.type or "tool", record.tool or "", args, None)


def reason(record: Record) -> Words:
    """Why a call was allowed or stopped, and what unenforced rules would have done, with no full stop."""
    words = _cause(record)
    for each in record.unenforced:
        since = ", since it cannot be evaluated" if each.reason == "policy_error" else ""
        words = (*words, ". If enforced, the rule ", _value(each.rule), f" would {each.action} it{since}")
    return words


def unenforced(record: Record) -> str:
    """The same for a row of a list: "would block (no-mail)"."""
    return ", ".join(f"would {each.action} ({each.rule})" for each in record.unenforced)


def _cause(record: Record) -> Words:
    if record.reason == "policy" and record.rule and record.rule.startswith("check:"):
        return "By the check ", _value(record.rule.removeprefix("check:"))
    if record.reason == "policy" and record.rule:
        is_a_file = record.rule.startswith("protected:")
        return ("It reaches a protected file",) if is_a_file else ("By the rule ", _value(record.rule))
    if record.reason == "not_in_plan" and not record.plan:
        return ("No plan was in force",)
    labels = {str(code): label for code, label in hold_words.REASONS.items()}
    return (labels.get(record.reason or "") or _value(record.reason),)


def ending(outcome: Record) -> Words:
    if outcome.error_class == "withheld":
        return ("It ran, and a check kept its result from the agent.",)
    ms = outcome.duration_ms
    took = "" if ms is None or outcome.status not in ("ok", "error") else f" after {duration(ms)}"
    masked = " Values in its result were masked." if outcome.masked else ""
    error = (" (", _value(outcome.error_class), ")") if outcome.error_class else ()
    return f"{_ENDINGS.get(outcome.status or '', 'It ended')}{took}", *error, f".{masked}"


def duration(ms: float) -> str:
    return f"{ms:.2g} ms" if ms < 10 else f"{ms:.0f} ms" if ms < 1000 else f"{ms / 1000:,.1f} s"


def causing_plans(record: Record) -> list[tuple[str, str]]:
    """For a call that was stopped on account of a plan: each plan that bears on that, as its id and a few words."""
    if not is_call(record) or record.action == "allow" or record.reason not in _PLAN_REASONS:
        return []
    plan, backing = record.plan, record.backing
    if plan and backing and backing != plan and record.line == 11:
        plans = [(backing, "the trusted plan"), (plan, "the later plan")]
        return plans[::-1] if record.reason == "unvouched_plan" else plans
    return [(plan, "the plan")] if plan else []


def _of_a_plan(record: Record) -> str:
    if record.vouched:
        return "A trusted plan was declared"
    if record.hold_id:
        return "The agent asked to add to its plan"
    if record.parent:
        return "A sub-agent's plan was declared"
    return "A plan was declared after the run may have read outside content"


def _of_an_answer(record: Record) -> Words:
    is_plan = record.tool == plan_tool.NAME
    what = ("A change of the plan",) if is_plan else ("A call to ", _value(record.tool))
    if record.answer == "undo":
        return "A denial was taken back by ", _value(record.by), "."
    if record.answer != "approve":
        return *what, " was denied by ", *_by(record), "."
    more = (
        ", with its plan" if record.plan and not is_plan else "",
        ", with its tool for the whole run" if record.whole_tool else "",
        ", and more people must approve" if record.approval == "pending" else "",
    )
    return *what, " was approved by ", *_by(record), *more, "."


def _by(record: Record) -> Words:
    return _value(record.by), *((" through the key ", _value(record.through)) if record.through else ())


def _of_an_event(record: Record) -> Words:
    if record.kind == "label":
        return "The run was given data labelled ", _value(record.label), ", from ", _value(record.tool)
    if record.kind == "stop":
        return ("The run was let go on" if record.event == "undone" else "The run was stopped",)
    if record.kind == "question":
        return ("The host asked its user" if record.event == "asked" else "The host's question ended without a yes",)
    if record.kind in _PLAIN:
        return (_PLAIN[record.kind],)
    of = (" (", _value(about), ")") if (about := record.tool or record.server) else ()
    event = (": ", _value(record.event.replace("_", " "))) if record.event else ()
    return _SUBJECTS.get(record.kind) or _value(record.kind), *of, *event


def _value(text: str | None) -> Value:
    text = text or "?"
    return Value(text if len(text) <= _NAME_CHARS else f"{text[:_NAME_CHARS]}…")
