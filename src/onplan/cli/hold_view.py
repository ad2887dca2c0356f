"""Prints holds in the terminal, in the order of a card: what will happen, the call, its origins, and the plan."""

import shlex
from itertools import groupby

import msgspec

from onplan.cli.call_view import print_call
from onplan.cli.plan_view import step_lines
from onplan.cli.terminal import compact, local_time, say
from onplan.core import hold_words
from onplan.core.holds import Hold, Requirement, answerer_label
from onplan.core.jsonvalue import JsonObject
from onplan.core.plans import phrases
from onplan.core.text.visible import visible
from onplan.core.text.wording import counted

_OFFER_CHARS = 600


def print_by_run(reports: list[JsonObject], flag: str, *, folded: bool, suggests_denying: bool = True) -> None:
    """Prints holds that are sorted by run. `flag` is the `--config` for the commands that this suggests."""
    for run, grouped in groupby(reports, lambda report: report["run"]):
        own = list(grouped)
        _print_run(own[0])
        if suggests_denying and (waiting := sum(report["state"] == "pending" for report in own)) > 1:
            say(visible(f"{waiting} requests wait. To deny them: `onplan deny --run {shlex.quote(run)}{flag}`."))
        say()
        for report in own:
            _print_request(report, flag, folded=folded)


def print_hold(report: JsonObject, flag: str = "") -> None:
    """Prints one hold, with whose it is and with nothing folded."""
    _print_run(report)
    _print_request(report, flag, folded=False)


def whose(report: JsonObject) -> str:
    who = "".join(f" {word} {report[key]}" for word, key in (("for", "user"), ("of tenant", "tenant")) if report[key])
    return f"The agent {report['agent']}{who}"


def _print_run(report: JsonObject) -> None:
    say(visible(f"{whose(report)}, in run {report['run']}"), "bold underline")
    if task := report["task"]:
        say(visible(f"{task['label']}: {compact(task['goal'])}"))


def _print_request(report: JsonObject, flag: str, *, folded: bool) -> None:
    this = f"onplan holds {report['id']}"
    say(f"{report['id']}  {report['summary']['action']}", "bold")
    _line("why", report["summary"]["unusual"])
    if report["remark"]:
        _line("note", report["remark"], "yellow")
    if report["kind"] == "plan":
        _print_steps(report, report["args"]["goal"])
    else:
        _line(report["kind"], report["tool"])
        print_call(report["tool"], report["args"], report["folder"], this + flag if folded else None)
    if hidden := len(report["redacted"]):
        _line("hidden", f"{counted(hidden, 'value')}, as possibly secret: `{this} --reveal{flag}`")
    for origin in report["origins"]["targets"]:
        is_suspect = origin["source"] in ("result", "nowhere")
        _line("origin", f"{compact(origin['value'])}: {origin['sentence']}", "yellow" if is_suspect else "")
    if more := report["origins"]["more"]:
        _line("origin", f"Not looked up: {more:,} more.")
    if report["agent_status"] and not report["remark"]:
        _line("agent", report["agent_status"]["sentence"])
    if report["kind"] != "plan":
        _print_steps(report, report.get("goal"))
    if report["reason"] == "unbound_target" and report["offers_plan"] and report["state"] == "pending":
        _line("", phrases.APPROVING_OPEN_TARGETS)
    _print_answers(report, flag, folded=folded)
    say()


def _print_steps(report: JsonObject, goal: str | None) -> None:
    if goal and goal != (report["task"] or {}).get("goal"):
        _line("goal", f"{goal} (in the agent's words)")
    for number, lines in step_lines(report):
        for index, text in enumerate(lines):
            _line("" if index else f"step {number}", text)


def _print_answers(report: JsonObject, flag: str, *, folded: bool) -> None:
    """Who has answered, who must, and what an answer can cover."""
    if report["delegators"]:
        _line("sent by", ", ".join(report["delegators"]))
    for need in report["requirements"]:
        _line("needs", str(msgspec.convert(need, Requirement)))
    if report["approvers"]:
        _line("approved", ", ".join(answerer_label(each["name"], each["through"]) for each in report["approvers"]))
    if report["denied_by"]:
        _line("denied", answerer_label(report["denied_by"], report["denied_through"]))
    if report["replaced_by"]:
        _line("replaced", f"The agent has declared another plan: `onplan holds {report['replaced_by']}{flag}`")
    covers = [] if report["remark"] else report["always"]["covers"]
    if folded and any(len(text) > _OFFER_CHARS for text in covers):
        covers = [f"To read what it would cover: `onplan holds {report['id']}{flag}`"]
    for text in covers:
        _line("--always", text)
    until = f", until {local_time(report['expires'])}" if report["state"] in ("pending", "approved", "denied") else ""
    _line("state", hold_words.STATES[report["state"]] + until)


def print_changed_servers(servers: list[str], flag: str) -> None:
    for server in servers:
        say(visible(f"The server {server} has changed what it tells agents. Review that: `onplan tools diff{flag}`."))


def print_ending(hold: Hold) -> None:
    """Tells someone who is looking at a hold why it is not waiting any more."""
    if hold.denied_by:
        ending = f"was denied by {hold.denier}"
    elif hold.replaced_by:
        ending = f"was replaced by {hold.replaced_by}, since the agent declared another plan"
    elif hold.state == "asked":
        ending = "was put to the user in the agent's own window"
    elif hold.state != "expired":
        ending = f"was approved by {', '.join(approver.label for approver in hold.approvers)}"
    else:
        ending = "has expired, its run was stopped, or its call ran on other grounds"
    say(visible(f"{hold.id} {ending}."), "yellow")


def _line(label: str, text: str, style: str = "") -> None:
    say(f"  {label:<9} {visible(text)}", style)
