"""The audit page, and the export of what a search finds."""

from collections.abc import Iterator

from onplan.admin import export_log, search_log
from onplan.console import audit_query
from onplan.console.charts import charts
from onplan.console.page_context import LAST, PageContext
from onplan.console.sign_in import Viewer
from onplan.core.jsonvalue import JsonObject
from onplan.store import Store
from onplan.store.index import AuditIndex, Search, SearchError
from onplan.store.tables.records import record_of

_ROWS = 50


def audit_page(page: PageContext) -> JsonObject:
    """The list, the count and the charts all come from one selection. A search that cannot be run stays in the form."""
    asked = audit_query.asked(page)
    form = {"asked": asked}
    try:
        search = audit_query.search_of(page)
    except SearchError as error:
        return form | {"problem": str(error)}
    found = page.select(search)
    rows = page.rows(found, _ROWS + 1, last=page.number("last", LAST))
    return form | {
        "problem": None,
        "count": found.count,
        "rows": [search_log.with_related(page.tx, page.index, row) for row in rows[:_ROWS]],
        "hint": search_log.hint_for(search),
        "excerpts": {row.record.id: search_log.excerpt(row.record, search) for row in rows},
        "older": rows[_ROWS].record.id if len(rows) > _ROWS else None,
        "unsearched": search_log.unsearched(page.tx, page.index, search),
        "exported": audit_query.with_fixed_times(asked, search),
        "charts": charts(found),
    }


def exported(
    store: Store, index: AuditIndex, viewer: Viewer, search: Search, kind: export_log.Format
) -> Iterator[bytes]:
    yield export_log.heading(kind)
    if search.is_everything:
        batches = export_log.batches(store, store.log_size())
    else:
        with index.read() as reader:
            batches = export_log.batches_of(store, reader.select(search).record_ids())
    for batch in batches:
        visible = [entry for entry in batch if not viewer.tenant or viewer.sees(record_of(entry).tenant)]
        yield export_log.encoded(visible, kind)
