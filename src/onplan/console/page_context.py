"""What a page is built from: the viewer, the query, and snapshots of the store and the search index."""

from collections.abc import Mapping
from dataclasses import dataclass

from onplan.admin.search_log import Row, rows_of
from onplan.console.sign_in import Viewer
from onplan.mediator.state.installation import Installation
from onplan.server.rejected import Rejected
from onplan.store import Transaction
from onplan.store.index import IndexReader, Search, Selection
from onplan.store.tables.records import Record, record_of

LAST = 2**62


@dataclass(frozen=True, slots=True)
class PageContext:
    installation: Installation
    viewer: Viewer
    query: Mapping[str, str]
    tx: Transaction
    index: IndexReader
    now: float

    def find(self, limit: int, *, last: int = LAST, oldest_first: bool = False, **filters: str) -> list[Record]:
        return self.records(Search(filters, last=last), limit, oldest_first=oldest_first)

    def records(self, search: Search, limit: int, *, oldest_first: bool = False) -> list[Record]:
        """The index only gives ids. Each record, and the tenant that decides who may see it, is read from the log."""
        ids = self.index.find(search.within(self.viewer.tenant), limit, oldest_first=oldest_first)
        records = map(record_of, filter(None, map(self.tx.log.get, ids)))
        return [record for record in records if self.viewer.sees(record.tenant)]

    def select(self, search: Search) -> Selection:
        """The rows that match, in which a call and its outcome are one."""
        return self.index.select(search.within(self.viewer.tenant))

    def rows(self, found: Selection, limit: int, *, last: int = LAST) -> list[Row]:
        rows = rows_of(self.tx, found, limit, last)
        return [row for row in rows if all(self.viewer.sees(record.tenant) for record in row if record)]

    def number(self, name: str, default: int) -> int:
        text = self.query.get(name)
        if text and not (text.isascii() and text.isdigit() and len(text) < 19):
            raise Rejected(400, f"`{name}` in the address must be a number. Go back, and follow a link.")
        return int(text) if text else default

    def record_id(self, name: str, default: int) -> int:
        """The number of the record that the address names. A person with a tenant must give its opaque id."""
        text = self.query.get(name)
        if not text or (text.isdigit() and not self.viewer.tenant):
            return self.number(name, default)
        if (number := self.installation.keys.record_ids.number_of(text)) is None:
            raise Rejected(400, f"`{name}` in the address is not a record's id. Go back, and follow a link.")
        return number
