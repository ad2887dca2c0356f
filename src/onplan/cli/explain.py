"""The `policy explain` command."""

import re
import time
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import typer

from onplan.authoring.cases import Case
from onplan.authoring.replay import Replay, decisions
from onplan.authoring.rule_reports import LINES, rule_reports
from onplan.authoring.standing import with_standing
from onplan.authoring.targets import Targets
from onplan.cli.options import (
    ConfigOption,
    Group,
    JsonOption,
    Tenant,
    User,
    config_path,
    open_installation,
    read_arguments,
)
from onplan.cli.terminal import STYLES, compact, complain, print_json, print_table, progress_bar, say
from onplan.config import Config, load_config
from onplan.core.decide import Ruling
from onplan.core.errors import OnplanError
from onplan.core.jsonvalue import JsonObject
from onplan.core.standing.pattern import ID_PREFIX
from onplan.core.structs import replace
from onplan.core.text.visible import visible
from onplan.core.text.wording import quoted
from onplan.mediator.files.own_files import OwnFiles
from onplan.mediator.servers import unmatched_rules
from onplan.mediator.state.installation import Installation, logger
from onplan.store import Transaction
from onplan.store.tables.records import ALTERED, Record, record_of

Offline = Annotated[bool, typer.Option("--offline", help="Start no server: any server__NAME is then a tool.")]

_RECORDED = re.compile(r"[0-9]{1,18}|(?:c|h|rec)_[0-9a-f]+")


def explain(
    name: Annotated[str, typer.Argument(metavar="TOOL|ID", help="server__tool, or a record's, call's or hold's id.")],
    arguments: Annotated[str, typer.Argument(metavar="[JSON]", help="The arguments, or - to read them.")] = "{}",
    kind: Annotated[Literal["tool", "resource", "prompt"], typer.Option("--type", help="What it names.")] = "tool",
    server: Annotated[str | None, typer.Option(help="The server of a resource.")] = None,
    agent: Annotated[str, typer.Option(help="The agent that calls.")] = "default",
    user: User = None,
    group: Group = None,
    scope: Annotated[list[str] | None, typer.Option(help="A scope that it has. May be repeated.")] = None,
    tenant: Tenant = None,
    planned: Annotated[
        bool, typer.Option("--planned", help="The call is in a plan that was made before any read, or approved.")
    ] = False,
    clean: Annotated[bool, typer.Option("--clean", help="The run has read nothing untrusted.")] = False,
    run_label: Annotated[list[str] | None, typer.Option(help="A label that the run has. May be repeated.")] = None,
    offline: Offline = False,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show which line of the decision, and which rule, decides a call or decided a recorded one."""
    if _RECORDED.fullmatch(name):
        stated = (server, user, group, scope, tenant, planned, clean, run_label, offline)
        if any(stated) or (arguments, kind, agent) != ("{}", "tool", "default"):
            raise OnplanError("A recorded call is explained as it was. To try it otherwise, name its tool, not its id.")
        with open_installation(config) as installation:
            report, files = _of_record(installation, name), installation.config.rule_files
    elif kind == "tool" and "://" in name:
        raise OnplanError(f"{quoted(name)} is a URI, not a tool. Add --type resource.")
    else:
        case = Case(
            tool=name if kind == "tool" else None,
            resource=name if kind == "resource" else None,
            prompt=name if kind == "prompt" else None,
            server=server,
            args=read_arguments(arguments),
            agent=agent,
            user=user,
            tenant=tenant,
            groups=tuple(group or ()),
            scopes=tuple(scope or ()),
            exposed=not clean,
            run_labels=tuple(run_label or ()),
            planned=planned,
        )
        targets = open_targets(config, offline=offline)
        trial, policy = case.trial(targets, OwnFiles(targets.config)), targets.config.policy
        say_that_checks_are_not_run(targets.config)
        if not offline:
            with open_installation(config) as installation, installation.store.read() as tx:
                trial = replace(trial, facts=with_standing(tx, trial.facts, time.time()))
        files = targets.config.rule_files
        ruling, target = trial.decide_with(policy), trial.facts.call.target
        report = {
            "tool": target.name,
            "risk": ruling.risk,
            "reads_a_url": target.risk == "read" and ruling.risk == "write",
            "agent": agent,
            "exposed": not clean,
            "planned": planned,
            "run_labels": sorted(trial.facts.run_labels),
            "enforced": targets.config.settings.enforces(agent),
            "unenforced": msgspec.to_builtins(ruling.unenforced),
            **ruling_report(ruling),
            "rules": rule_reports(trial, policy, ruling.risk) if ruling.risk else [],
        }
    for rule in report["rules"]:
        rule["file"] = str(files[rule["id"]]) if rule["id"] in files else None
    print_json(report) if as_json else _print(report)


def open_targets(file: Path | None, *, offline: bool) -> Targets:
    if not offline:
        with open_installation(file) as installation:
            return Targets.live(installation)
    targets = Targets.offline(load_config(config_path(file), offline=True, stateless=True))
    for warning in unmatched_rules.warnings(targets.config, targets.catalogue):
        logger.warning("onplan: %s", warning)
    return targets


def say_that_checks_are_not_run(config: Config) -> None:
    if names := ", ".join(check.name for check in config.checks):
        complain(f"onplan: checks are not run here, and can still hold or block a call: {names}")


def ruling_report(ruling: Ruling) -> JsonObject:
    decision = ruling.decision
    return {key: getattr(decision, key) for key in ("action", "reason", "rule", "message")} | {"line": ruling.line}


def _of_record(installation: Installation, wanted: str) -> JsonObject:
    with installation.store.read() as tx:
        record = _decision(tx, wanted, installation.keys.record_ids.number_of(wanted))
    policy = installation.config.policy
    call_fields = ("id", "tool", "args", "risk", "agent", "exposed", "run_labels", "enforced")
    report = {key: getattr(record, key) for key in (*call_fields, "action", "reason", "rule", "message", "line")}
    report |= {"altered": True} if record.altered else {}
    report |= {"planned": bool(record.footing and not record.footing.unbacked), "rules": []}
    report["unenforced"] = msgspec.to_builtins(record.unenforced)
    replay = Replay(installation, Targets.pinned(installation, installation.config))
    changed = record.policy_revision != policy.revision
    about_it = (rule for rule in policy.rules if rule.names(record.type or "tool", record.tool or ""))
    if changed and any(rule.rate or rule.reads_run_labels for rule in about_it):
        with progress_bar("Counting earlier calls", record.id) as reached:
            for earlier in decisions(installation, record.id - 1, reached):
                replay.decide_again(earlier)
    if replayed := replay.decide_again(record):
        # One record does not show how many calls came before it, only whether that decided it.
        deciding = {record.rule, *(each.rule for each in record.unenforced)}
        trial = replayed.trial if changed else replace(replayed.trial, rate_exceeded=lambda r: r.id in deciding)
        report["rules"] = rule_reports(trial, policy, record.risk or "write", record.redacted, replayed.other_labels)
        if changed:
            report["today"] = replayed.actions
    return report


def _decision(tx: Transaction, wanted: str, number: int | None) -> Record:
    """The decision that an id names. An outcome's id gives its call's decision, and a hold's id its latest one.

    `number` is that of the record, if the id is one that a tenant was shown.
    """
    number = int(wanted) if wanted.isdigit() else number
    if number and (entry := tx.log.get(number)):
        record = record_of(entry)
        if record.kind == "decision":
            return record
        wanted = record.request_id or record.hold_id or wanted
    entries = () if wanted.isdigit() or wanted.startswith("rec_") else tx.log.entries(newest_first=True)
    for record in (record_of(entry) for entry in entries if wanted.encode() in entry.body):
        if record.kind == "decision" and wanted in (record.request_id, record.action == "hold" and record.hold_id):
            return record
    if wanted.isprintable() and (hold := tx.holds.as_stored(wanted)) and hold.kind == "plan":
        raise OnplanError(f"Hold {hold.id} is for a plan, not a call. `onplan holds {hold.id}` shows what it adds.")
    raise OnplanError(f"No decision has the id {quoted(wanted)}. `onplan audit list --kind decision` lists them.")


def _effect(rule: JsonObject) -> str:
    return f"{rule['effect']}{'' if rule.get('enforced', True) else ' (not enforced)'}"


def _print_call(report: JsonObject) -> None:
    if report.get("altered"):
        say(ALTERED, "red")
    state = "after it may have read outside content" if report["exposed"] else "before it read outside content"
    plan = "in a trusted plan" if report["planned"] else "in no trusted plan"
    if report["reason"] == "unbound_target":
        plan = "in a model's step that leaves a target open"
    risk = f" ({report['risk']})" if report["risk"] else ""
    say(visible(f"{report['tool']}{risk}, by {report['agent']} {state}, {plan}"), "bold")
    if report["run_labels"]:
        say(visible(f"The run has been given data labelled {', '.join(report['run_labels'])}."))
    if "args" in report:
        say(visible(compact(report["args"])))


def _print(report: JsonObject) -> None:
    _print_call(report)
    say()
    for number, line in enumerate(LINES[: (report["line"] or 1) - 1], 1):
        say(f"  {number:>2}  no   {line}", "dim")
    if report["line"]:
        say(f"  {report['line']:>2}  yes  {LINES[report['line'] - 1]}", "bold")
    rule = f", rule {quoted(report['rule'])}" if report["rule"] else ""
    say(f"\n{report['action']} ({report['reason']}{rule}) at line {report['line']}", STYLES.get(report["action"], ""))
    say(visible(report["message"] or ""))
    if report["reason"] == "approved" and (report["rule"] or "").startswith(ID_PREFIX):
        say("`policy test` uses no stored approval. To state this one in a case, add `approved_always: true`.")
    if report.get("reads_a_url"):
        say("It is a read that is given a URL. Once the agent may have read outside content, that counts as a write.")
    if not report["enforced"] and report["action"] != "allow" and (report["line"] or 0) >= 4:
        say("Observe mode (enforce: false, or observe) applies nothing from line 4 on.", "yellow")
    for each in report["unenforced"]:
        say(
            visible(f"Rule {quoted(each['rule'])} has `enforce: false`. It would {each['action']} this call."), "yellow"
        )
    if "today" in report:
        say(f"\nThe policy has changed since. Today's, shown below, would {' or '.join(report['today'])} it.", "yellow")
    if report["rules"]:
        words = {True: "yes", False: "no", None: "cannot tell"}
        say()
        print_table(
            ("rule", "effect", "matches", "why"),
            ((rule["id"], _effect(rule), words[rule["matches"]], rule["why"]) for rule in report["rules"]),
        )
    for rule in report["rules"]:
        if rule["file"]:
            say(visible(f"Rule {quoted(rule['id'])} is in {rule['file']}"), "dim")
