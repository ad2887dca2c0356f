"""The list of runs, and one run with its plans and its timeline."""

from onplan.admin import run_history, search_log
from onplan.admin.deleted_runs import kept_or_recorded
from onplan.console.page_context import LAST, PageContext
from onplan.console.plans import DisplayLimit, plan_state_of, plan_view
from onplan.console.sign_in import not_found
from onplan.core.jsonvalue import JsonObject
from onplan.store.index import Search
from onplan.store.tables.records import Record
from onplan.store.tables.runs import Run

_RUNS = 50
_RECORDS = 200
_PLANS = 20
_LIMIT = DisplayLimit(200, 100_000)


def runs(page: PageContext) -> JsonObject:
    text, last = page.query.get("q", "").strip(), page.record_id("last", LAST)
    matches: dict[str | None, Record] = {}
    if text:
        records, older = run_history.runs_matching(page.records, text, last, _RUNS)
        matches = {record.run: record for record in records}
        found = [summary for record in records if (summary := page.index.run(record.run or ""))]
    else:
        found = page.index.runs(page.viewer.tenant, last, _RUNS + 1)
        older = found.pop().last if len(found) > _RUNS else None
    rows = [(each, kept_or_recorded(page.tx, page.index, each.id), matches.get(each.id)) for each in found]
    return {
        "rows": [(summary, run, match) for summary, run, match in rows if run and page.viewer.sees(run.owner.tenant)],
        "older": older,
        "q": text,
    }


def run_page(page: PageContext) -> JsonObject:
    run = kept_or_recorded(page.tx, page.index, page.query.get("id", ""))
    if run is None or not page.viewer.sees(run.owner.tenant):
        raise not_found("run")
    text, at = page.query.get("q", "").strip(), _row_of(page, run, page.record_id("at", 0))
    last = page.record_id("last", 0) or (_end_of_page(page, run, at, _RECORDS // 2) if at else LAST)
    newer = LAST if text or last == LAST else _end_of_page(page, run, last + 1, _RECORDS)
    search = Search({"run": run.id}, text).within(page.viewer.tenant)
    found = page.select(search)
    rows = page.rows(found, _RECORDS + 1, last=last)
    exposure = next(iter(page.find(1, run=run.id, kind="exposure")), None)
    return {
        "run": run,
        "is_kept": page.tx.runs.get(run.id) is not None,
        "summary": page.index.run(run.id),
        **_plans(page, run),
        "labels": run_history.labels_of(page.tx, run.id),
        "approved_tools": page.tx.runs.approved_tools(run.id),
        "events": rows[:_RECORDS][::-1],
        "count": found.count,
        "incomplete": search_log.unsearched(page.tx, page.index, search).incomplete,
        "exposed_from": exposure.id if exposure else LAST,
        "older": rows[_RECORDS].record.id if len(rows) > _RECORDS else None,
        "newer": newer if newer != LAST else None,
        "is_latest": last == LAST,
        "q": text,
        "at": at,
    }


def _row_of(page: PageContext, run: Run, record_id: int) -> int:
    """The id of the timeline's row that shows a record. An outcome is shown with its decision."""
    found = page.records(Search({"run": run.id}, first=record_id, last=record_id), 1) if record_id else []
    call = run_history.other_half(page.records, found[0]) if found and found[0].kind == "outcome" else None
    return call.id if call else record_id


def _end_of_page(page: PageContext, run: Run, first: int, rows: int) -> int:
    """The id at which a page ends that has so many of the run's rows from `first` on."""
    later = page.records(Search({"run": run.id}, first=first), 2 * rows + 1, oldest_first=True)
    starts = [record.id for record in later if record.kind != "outcome"]
    if len(starts) > rows:
        return starts[rows - 1]
    return later[-1].id if len(later) > 2 * rows else LAST


def _plans(page: PageContext, run: Run) -> JsonObject:
    """The plan to show, which is the one that the address names if it names any, and the run's other plans."""
    asked = page.query.get("plan")
    declared = [record.plan for record in page.find(_PLANS, run=run.id, kind="plan")]
    ids = dict.fromkeys([asked, run.backing_plan, run.current_plan, *declared])
    plans = [plan for plan_id in ids if (plan := plan_state_of(page, plan_id)) and plan.signed.claims.run == run.id]
    shown = plans.pop(0) if plans and (not asked or plans[0].signed.id == asked) else None
    answers = page.find(_PLANS, run=run.id, kind="answer") if shown and shown.approved else []
    return {
        "plan": plan_view(page, shown, _LIMIT) if shown else None,
        "approval": next((each for each in answers if shown and each.plan == shown.signed.id), None),
        "asked_plan": asked,
        "has_declared": bool(declared),
        "others": [plan_view(page, plan, DisplayLimit(0, 0)) for plan in plans],
    }
