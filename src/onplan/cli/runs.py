"""The `runs` command, which lists runs, or shows one with its plan and its timeline."""

from collections.abc import Iterator
from datetime import datetime
from time import time
from typing import Annotated

import msgspec
import typer

from onplan.admin import record_words, run_history, search_log
from onplan.admin.deleted_runs import kept_or_recorded
from onplan.cli import plan_view
from onplan.cli.audit_search import indexed
from onplan.cli.options import ConfigOption, JsonOption, config_flag, open_installation
from onplan.cli.terminal import STYLES, print_json, print_table, say
from onplan.core.errors import OnplanError
from onplan.core.hold_words import as_text
from onplan.core.jsonvalue import JsonObject
from onplan.core.text.redaction import Redactor
from onplan.core.text.visible import visible
from onplan.core.text.wording import counted, quoted
from onplan.mediator.admission import run_names, step_outlook
from onplan.mediator.state.installation import Installation
from onplan.mediator.state.timestamps import iso_time
from onplan.store import Transaction
from onplan.store.index import IndexReader, Search
from onplan.store.index.search import LAST
from onplan.store.tables.records import ALTERED, Record, record_of
from onplan.store.tables.runs import Run

_COUNTS = ("allowed", "held", "blocked", "would_hold", "would_block")


def runs(
    run: Annotated[str | None, typer.Argument(help="A run's id or name. Without it, the runs are listed.")] = None,
    search: Annotated[str, typer.Option(help="Only the runs, or this run's records, with these words.")] = "",
    plan: Annotated[str | None, typer.Option(help="The id of the plan to show. Default: the one in force.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=100_000, help="The latest N runs, or records of the run.")] = 100,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the runs, or show one with its plan and its timeline."""
    if plan and not run:
        raise OnplanError("--plan needs its run: `onplan runs RUN --plan ID`.")
    with open_installation(config) as installation, indexed(installation) as index, installation.store.read() as tx:
        reading = _Reading(installation, tx, index, search.strip(), limit)
        if run is None:
            reading.print_list(config_flag(config), as_json=as_json)
        else:
            reading.print_run(run, plan, as_json=as_json)


class _Reading(msgspec.Struct):
    installation: Installation
    tx: Transaction
    index: IndexReader
    text: str
    limit: int

    def find(self, search: Search, limit: int) -> list[Record]:
        return [record_of(entry) for entry in map(self.tx.log.get, self.index.find(search, limit)) if entry]

    def print_list(self, flag: str, *, as_json: bool) -> None:
        found = (run for run_id in self._run_ids() if (run := kept_or_recorded(self.tx, self.index, run_id)))
        reports = [self._report(run) for run in found][::-1]
        if as_json:
            print_json(reports)
        elif reports:
            columns = ("id", "active", "agent", "state", "calls", "goal")
            rows = ({**each, "active": _local(each["active"]), "calls": _calls(each)} for each in reports)
            print_table(("run", *columns[1:]), ([row[name] for name in columns] for row in rows))
            say(f"To see one: `onplan runs RUN{flag}`.")
        else:
            say("No run matches. Try fewer words." if self.text else "No run has been recorded yet.")

    def print_run(self, name: str, plan_id: str | None, *, as_json: bool) -> None:
        run = kept_or_recorded(self.tx, self.index, name) or run_names.find_any(self.tx, name, lambda _: True)
        if run is None:
            raise OnplanError(f"No run has the id {quoted(name)}. `onplan runs` lists them.")
        report, plan = self._report(run), self._plan(run, plan_id)
        search = Search({"run": run.id}, self.text)
        found = self.index.select(search)
        events = search_log.rows_of(self.tx, found, self.limit)[::-1]
        if as_json:
            timeline = [{"record": each.record, "outcome": each.outcome} for each in events]
            print_json({**report, "plan": plan, "timeline": msgspec.to_builtins(timeline)})
            return
        say(visible(report["goal"] or "A run with no trusted goal"), "bold")
        who = "".join(f" {word} {report[key]}" for word, key in (("for", "user"), ("of", "tenant")) if report[key])
        say(visible(f"Run {run.id} of {report['agent']}{who}: {report['state']}. Calls: {_calls(report) or 'none'}."))
        for each in report["labels"]:
            say(visible(f"It got the label {each['label']} from {each['source']} (record {each['record']})."))
        _print_plan(plan, report["goal"])
        say("\nTimeline" + (", only what matches" if self.text else ""), "bold")
        if earlier := found.count - len(events):
            say(f"  {counted(earlier, 'earlier row')} not shown. Raise --limit to see more.")
        for event in events:
            _print_event(event, run)
        if not events:
            say("  Nothing in this run matches." if self.text else "  Nothing is on record.")
        if incomplete := search_log.unsearched(self.tx, self.index, search).incomplete:
            say(f"A match may hide in {counted(incomplete, 'row')} with shortened or masked text.", "yellow")

    def _run_ids(self) -> list[str]:
        if not self.text:
            return [summary.id for summary in self.index.runs(None, LAST, self.limit)]
        ids: dict[str, None] = {}
        last: int | None = LAST
        while last and len(ids) < self.limit:
            records, last = run_history.runs_matching(self.find, self.text, last, self.limit)
            ids |= dict.fromkeys(record.run for record in records if record.run)
        return list(ids)[: self.limit]

    def _report(self, run: Run) -> JsonObject:
        summary, owner = self.index.run(run.id), run.owner
        return {
            "id": run.id,
            "goal": summary.goal if summary else None,
            "agent": owner.agent,
            "user": owner.user,
            "tenant": owner.tenant,
            "state": run_history.state_of(run)[1],
            "labels": [{**each._asdict(), "at": iso_time(each.at)} for each in run_history.labels_of(self.tx, run.id)],
            "active": iso_time(summary.active) if summary else None,
            **{name: getattr(summary, name) if summary else 0 for name in _COUNTS},
        }

    def _plan(self, run: Run, asked: str | None) -> JsonObject | None:
        installation, tx = self.installation, self.tx
        plan_id = asked or run.backing_plan or run.current_plan
        if not (plan_id and plan_id.isprintable() and (flags := tx.plans.flags(plan_id)) and flags.run == run.id):
            if asked:
                raise OnplanError(f"This run has no plan {quoted(asked)}, or it is no longer kept. Leave out --plan.")
            return None
        plan, goal, masker = installation.plan_state(tx, plan_id), tx.plans.goal(plan_id), installation.config.masker
        return {
            "id": plan_id,
            "state": plan.in_words(is_expired=plan.signed.claims.has_expired(time())),
            "goal": goal and masker.mask_in_call(goal),
            "steps": Redactor(masker, shorten=False).redact(plan.signed.plan.documents, "steps"),
            "free": {str(position + 1): names for position, names in tx.plans.free_targets(plan_id).items()},
            "outlook": step_outlook.of_plan(installation, tx, plan),
        }


def _print_plan(plan: JsonObject | None, title: str | None) -> None:
    if plan is None:
        say("\nIt has no plan, or none that is still kept.")
        return
    say(f"\nPlan {plan['id']}: {plan['state']}", "bold")
    if plan["goal"] and plan["goal"] != title:
        say(visible(f"  Its goal: {plan['goal']}"))
    for number, (first, *rest) in plan_view.step_lines(plan):
        say(visible(f"  {f'step {number}':<9} {first}"))
        for line in rest:
            say(visible(f"{'':<12}{line}"))


def _print_event(event: search_log.Row, run: Run) -> None:
    record = event.record
    first, *rest = _lines(event, run)
    say(visible(f"  {record.id:>6}  {_local(record.time.isoformat())}  {first}"), STYLES.get(record.action or "", ""))
    for line in rest:
        say(visible(f"{'':<10}{line}"))
    for each in (record, event.outcome):
        if each and each.altered:
            say(f"{'':<10}ALTERED (record {each.id}): {ALTERED}", "red")


def _lines(event: search_log.Row, run: Run) -> Iterator[str]:
    record = event.record
    if not record_words.is_call(record):
        words, detail = record_words.sentence(record)
        yield " ".join(filter(None, [as_text(words), detail]))
        if record.kind == "plan":
            hold = f"Its hold is {record.hold_id}. " if record.hold_id else ""
            yield f"{hold}To see it, add --plan {record.plan}"
        return
    by = f" (by {record.agent})" if record.agent != run.owner.agent else ""
    yield f"{(record.verdict or '').replace('_', ' ')}: {as_text(record_words.action(record))}{by}"
    parts = [f"{as_text(record_words.reason(record))}."]
    parts += [as_text(record_words.ending(event.outcome))] if event.outcome else []
    parts += [f"Its hold is {record.hold_id}."] if record.hold_id and record.action != "allow" else []
    yield " ".join(parts)
    yield from (f"To see {words}, add --plan {plan}" for plan, words in record_words.causing_plans(record))


def _calls(report: JsonObject) -> str:
    return ", ".join(f"{report[name]:,} {name.replace('_', ' ')}" for name in _COUNTS if report[name])


def _local(when: str | None) -> str:
    return f"{datetime.fromisoformat(when).astimezone():%Y-%m-%d %H:%M:%S}" if when else ""
