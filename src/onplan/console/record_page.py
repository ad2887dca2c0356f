"""One record's own page."""

from contextlib import suppress

import msgspec

from onplan.admin import export_log, record_words, run_history
from onplan.console.page_context import PageContext
from onplan.console.plans import DisplayLimit, plan_state_of, plan_view
from onplan.console.sign_in import not_found
from onplan.core.jsonvalue import JsonObject
from onplan.store.index.blocks import awaits_outcome
from onplan.store.tables.records import record_of

_LIMIT = DisplayLimit(200, 100_000)


def record_page(page: PageContext) -> JsonObject:
    entry = page.tx.log.get(page.record_id("id", 0))
    if entry is None or not page.viewer.sees((record := record_of(entry)).tenant):
        raise not_found("record")
    fields = {"bytes": entry.body.decode(errors="backslashreplace")}
    with suppress(ValueError, RecursionError):
        fields = msgspec.json.decode(entry.body, type=dict)
    if tenant := page.viewer.tenant:
        fields = export_log.for_a_tenant(entry, page.installation.keys.record_ids, tenant)
    other = run_history.other_half(page.records, record)
    call, outcome = (other, record) if record.kind == "outcome" else (record, other)
    plan = plan_state_of(page, record.plan) if record.kind == "plan" else None
    run = page.tx.runs.get(plan.signed.claims.run) if plan else None
    is_own = run and run.id == record.run and page.viewer.sees(run.owner.tenant)
    return {
        "record": record,
        "call": call if call and record_words.is_call(call) else None,
        "outcome": outcome,
        "has_run": awaits_outcome(record),
        "plan": plan_view(page, plan, _LIMIT) if plan and is_own else None,
        "fields": fields,
        "leaf": None if tenant else entry.leaf.hex(),  # trying each number against the hash would find it
    }
