"""The `policy` commands, which test, explain, draft and replay rules."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated

import typer

from onplan.authoring.cases import read_cases, run_case
from onplan.authoring.replay import Replay, Replayed, decisions, untried_settings
from onplan.authoring.rule_drafts import Drafts, as_yaml
from onplan.authoring.targets import Targets
from onplan.cli.explain import Offline, explain, open_targets, ruling_report, say_that_checks_are_not_run
from onplan.cli.options import ConfigOption, JsonOption, command_group, open_installation
from onplan.cli.terminal import complain, print_json, print_table, progress_bar, say
from onplan.config import Config
from onplan.config.loading import load_config, load_draft
from onplan.core.errors import OnplanError
from onplan.core.jsonvalue import JsonObject
from onplan.core.structs import replace
from onplan.core.text.visible import visible
from onplan.core.text.wording import counted
from onplan.mediator.files.own_files import OwnFiles
from onplan.mediator.servers import unmatched_rules
from onplan.mediator.state.installation import Installation

Since = Annotated[datetime | None, typer.Option(help="Only calls from this local time on.")]
OfAgent = Annotated[str, typer.Option("--agent", help="Only the calls of this agent. A glob.")]
OfTool = Annotated[str, typer.Option("--tool", help="Only the calls to this tool. A glob.")]

_EXAMPLES = 3

app = command_group("Write rules with confidence. None of these commands runs a tool.")
app.command()(explain)


@app.command()
def test(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Cases, in YAML, JSON or TOML.")],
    offline: Offline = False,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Decide each case, and fail if one is not as it expects. Stored standing approvals are not used."""
    cases = {place: case for file in files for place, case in read_cases(file).items()}
    targets = open_targets(config, offline=offline)
    own_files, policy = OwnFiles(targets.config), targets.config.policy.all_enforced()
    _say_what_is_assumed(targets.config)
    say_that_checks_are_not_run(targets.config)
    results = [run_case(place, case, targets, own_files, policy) for place, case in cases.items()]
    failed = [result for result in results if result.failure]
    if as_json:
        print_json(
            [
                {"id": each.place, "name": each.case.name, "passed": not each.failure, "failure": each.failure}
                | ruling_report(each.ruling)
                for each in results
            ]
        )
    else:
        for each in failed:
            say(visible(f"FAILED {each.place} {each.case.name or each.case.subjects[0][1]}: {each.failure}"), "red")
            say(visible(f"       line {each.ruling.line}: {each.ruling.decision.message}"))
        say(f"{len(results) - len(failed)} of {len(results)} cases pass.", "" if failed else "green")
        decisive = {each.ruling.decision.rule for each in results}
        if untested := [rule.id for rule in targets.config.policy.rules if rule.id not in decisive]:
            say(visible(f"No case is decided by: {', '.join(untested)}"), "yellow")
    if failed:
        raise OnplanError(
            f"{counted(len(failed), 'case')} failed. `onplan policy explain` shows what each rule made of a call."
        )


@app.command()
def suggest(
    since: Since = None,
    agent: OfAgent = "*",
    tool: OfTool = "*",
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Draft the narrowest allow rules for the calls that observe mode would have held."""
    drafts = Drafts()
    with open_installation(config) as installation:
        for replayed in _replayed(installation, installation.config, since, agent, tool):
            drafts.add(replayed)
    rules = list(drafts.rules({rule.id for rule in installation.config.policy.rules}))
    if as_json:
        print_json([rule for rule, _ in rules])
    elif rules:
        print("# Drafted from what agents did, hijacked or not. Read each rule before you add it to your config.")
        print(as_yaml(rules), end="")
    if drafts.unnamed:
        complain(
            f"onplan: the record hides part of the URI of {counted(drafts.unnamed, 'observed call')}. "
            "Write that rule by hand."
        )
    elif not rules:
        complain(
            "onplan: no observed call needs a rule. To observe, name your agents under `observe`, and let them work."
        )
    if drafts.stopped_otherwise:
        complain(
            f"onplan: a rule or a plan stops {counted(drafts.stopped_otherwise, 'observed call')}, "
            "and no allow rule overrides that. See `onplan audit list`."
        )


@app.command()
def replay(
    file: Annotated[
        Path | None, typer.Argument(help="A new config, or only its `policy`. Default: the config as it is now.")
    ] = None,
    added: Annotated[bool, typer.Option("--add", help="Try the file's rules beside the config's own.")] = False,
    since: Since = None,
    agent: OfAgent = "*",
    tool: OfTool = "*",
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show which recorded decisions a policy would change."""
    total, unlabelled, listed = 0, 0, []
    counts: Counter[tuple[str, ...]] = Counter()
    examples: dict[tuple[str, ...], list[str]] = {}
    with open_installation(config) as installation:
        draft = load_draft(file, installation.config, added=added) if file else installation.config
        if file and (untried := untried_settings(load_config(file, offline=True), installation.config)):
            complain(f"onplan: replay does not try the file's {', '.join(untried)}. Calls keep what they had.")
        _say_what_is_assumed(draft)
        draft = replace(draft, policy=draft.policy.all_enforced())
        for replayed in _replayed(installation, draft, since, agent, tool):
            total += 1
            unlabelled += replayed.hinges_on_labels
            if replayed.may_differ and as_json:
                listed.append(_change(replayed))
            elif replayed.may_differ:
                counts[row := _row(_change(replayed))] += 1
                if counts[row] <= _EXAMPLES:
                    examples.setdefault(row, []).append(str(replayed.record.id))
    if as_json:
        print_json(listed)
        return
    if counts:
        rows = ((count, *row, " ".join(examples[row])) for row, count in counts.most_common())
        print_table(("calls", "tool", "was", "would be", "because", "records such as"), rows)
    unsure = sum(count for row, count in counts.items() if " or " in row[2])
    say(f"{counts.total() - unsure} of {counted(total, 'recorded decision')} would change.")
    if masked := unsure - unlabelled:
        say(f"For {masked} more there is no telling: a rule reads a value that the record masks or shortens.", "yellow")
    if unlabelled:
        say(f"For {unlabelled} more there is no telling: they are from before a run's labels were recorded.", "yellow")


def _say_what_is_assumed(config: Config) -> None:
    if config.policy.unenforced:
        rules = ", ".join(rule.id for rule in config.policy.unenforced.rules)
        complain(f"onplan: these rules have `enforce: false`, and are tried here as if they were enforced: {rules}")


def _replayed(
    installation: Installation, draft: Config, since: datetime | None, agent: str, tool: str
) -> Iterator[Replayed]:
    targets = Targets.pinned(installation, draft)
    for warning in unmatched_rules.warnings(draft, targets.catalogue):
        complain(f"onplan: {warning}")
    decide_again, last = Replay(installation, targets).decide_again, installation.store.log_size()
    # A local time near the year 1 or 9999 may have no timestamp, so the year is clamped.
    start = since.replace(year=min(max(since.year, 1972), 9996)).timestamp() if since else 0
    needs_all = draft.policy.reads_run_labels or any(rule.rate for rule in draft.policy.rules)
    with progress_bar("Reading the log", last) as reached:
        for record in decisions(installation, last, reached):
            # Calls that are left out still count toward a rate, and give their run labels.
            wanted = (
                record.time.timestamp() >= start
                and fnmatchcase(record.agent or "", agent)
                and fnmatchcase(record.tool or "", tool)
            )
            if (wanted or needs_all) and (replayed := decide_again(record)) and wanted:
                yield replayed


def _change(replayed: Replayed) -> JsonObject:
    record, by_action = replayed.record, {ruling.decision.action: ruling for ruling in replayed.rulings}
    return {
        "id": record.id,
        "tool": record.tool,
        "agent": record.agent,
        "was": {"action": record.action, "reason": record.reason, "rule": record.rule, "line": record.line},
        "certain": replayed.is_certain,
        "would_be": [ruling_report(by_action[action]) for action in replayed.actions],
        "redacted": list(record.redacted),
        **({"labels_unknown": True} if replayed.hinges_on_labels else {}),
    }


def _row(change: JsonObject) -> tuple[str, ...]:
    outcomes = change["would_be"]
    causes = dict.fromkeys(f"rule {each['rule']}" if each["rule"] else each["reason"] for each in outcomes)
    actions = " or ".join(each["action"] for each in outcomes)
    return change["tool"], change["was"]["action"], actions, " or ".join(causes)
