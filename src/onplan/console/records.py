"""The audit page, and the export of what a search finds."""

from collections.abc import Iterable, Iterator

from onplan.admin import export_log, search_log
from onplan.console import audit_query
from onplan.console.charts import charts
from onplan.console.page_context import LAST, PageContext
from onplan.console.sign_in import Viewer
from onplan.core.jsonvalue import JsonObject
from onplan.mediator.state.installation import Installation
from onplan.store.index import AuditIndex, Search, SearchError
from onplan.store.tables.records import record_of

_ROWS = 50
_PIECE_BYTES = 500_000


def audit_page(page: PageContext) -> JsonObject:
    """The list, the count and the charts all come from one selection. A search that cannot be run stays in the form."""
    asked = audit_query.asked(page)
    form = {"asked": asked}
    try:
        search = audit_query.search_of(page)
    except SearchError as error:
        return form | {"problem": str(error)}
    found = page.select(search)
    rows = page.rows(found, _ROWS + 1, last=page.record_id("last", LAST))
    return form | {
        "problem": None,
        "count": found.count,
        "rows": [search_log.with_related(page.tx, page.index, row) for row in rows[:_ROWS]],
        "named": _named_record(page, search.text),
        "hint": search_log.hint_for(search),
        "excerpts": {row.record.id: search_log.excerpt(row.record, search) for row in rows},
        "older": rows[_ROWS].record.id if len(rows) > _ROWS else None,
        "unsearched": search_log.unsearched(page.tx, page.index, search),
        "exported": audit_query.with_fixed_times(asked, search),
        "charts": charts(found),
    }


def _named_record(page: PageContext, text: str) -> int | None:
    """The number of the record whose opaque id is searched for, if the viewer may see it."""
    number = page.installation.keys.record_ids.number_of(text)
    entry = page.tx.log.get(number) if number else None
    return number if entry and page.viewer.sees(record_of(entry).tenant) else None


def exported(
    installation: Installation, index: AuditIndex, viewer: Viewer, search: Search, kind: export_log.Format
) -> Iterator[bytes]:
    yield export_log.heading(kind)
    store, ids = installation.store, installation.keys.record_ids
    if search.is_everything:
        batches = export_log.batches(store, store.log_size())
    else:
        with index.read() as reader:
            batches = export_log.batches_of(store, reader.select(search).record_ids())
    if tenant := viewer.tenant:
        own = ([entry for entry in batch if record_of(entry).tenant == tenant] for batch in batches)
        yield from _in_even_pieces(export_log.encoded_for_a_tenant(batch, kind, ids, tenant) for batch in own)
    else:
        yield from (export_log.encoded(batch, kind) for batch in batches)


def _in_even_pieces(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """Each piece is a chunk of the response, and where a batch ends depends on other tenants' records."""
    waiting = bytearray()
    for piece in pieces:
        waiting += piece
        while len(waiting) >= _PIECE_BYTES:
            yield bytes(waiting[:_PIECE_BYTES])
            del waiting[:_PIECE_BYTES]
    yield bytes(waiting)
