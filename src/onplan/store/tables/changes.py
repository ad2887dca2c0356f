"""What has lately changed, by topic, so that whoever waits for a change need not read the tables again and again.

A row says only where to look, and gives no authority. `store.change_feed` reads the rows.
"""

import math
import time
from collections.abc import Callable

from onplan.config import posix
from onplan.store.cached_sql import CachedSql, Table

KEPT_SECONDS = 600
EVERYTHING = "everything"
ANY_HOLD = "holds"
ANY_PIN = "pins"
CHANNEL = "'onplan_' || md5(current_schema())"
"""PostgreSQL's expression for the channel on which an installation says that there are new rows."""

Cursor = tuple[int, str]
"""How far the rows have been read: the highest position so far and, in PostgreSQL, the snapshot."""

# SQLite's writers take turns, so a counter orders their rows. PostgreSQL's commit in any order, so a row's position is
# its transaction, and the new rows are those which the last read's snapshot could not see.
_INSERT = {
    "sqlite": "INSERT INTO changes SELECT (SELECT coalesce(max(position), 0) + 1 FROM changes), topic, ? FROM ({})",
    "postgres": "INSERT INTO changes SELECT txid_current(), topic, ? FROM ({}) AS new "
    f"RETURNING pg_notify({CHANNEL}, '')",
}
_SINCE = {
    "sqlite": "SELECT top, '', topic FROM (SELECT coalesce(max(position), 0) AS top FROM changes) "
    "LEFT JOIN changes ON position > ? AND ? IS NOT NULL",
    "postgres": "SELECT txid_snapshot_xmax(new), CAST(new AS text), topic "
    "FROM (SELECT txid_current_snapshot() AS new, ?, CAST(CAST(? AS text) AS txid_snapshot) AS old) AS snapshots "
    "LEFT JOIN changes ON position >= txid_snapshot_xmin(old) "
    "AND NOT txid_visible_in_snapshot(position, old) AND txid_visible_in_snapshot(position, new)",
}
_AT_A_TIME = 200


def of_hold(hold_id: str) -> str:
    return f"hold {hold_id}"


def of_run(run: str) -> str:
    return f"run {run}"


def of_results(run: str) -> str:
    return f"results {run}"


def of_denials(run: str) -> str:
    return f"denials {run}"


def of_tool(name: str) -> str:
    return f"tool {name}"


def of_key(name: str) -> str:
    return f"key {name}"


def of_reply(idempotency_key: str) -> str:
    return f"reply {idempotency_key}"


readers: set[Callable[[], None]] = set()
"""Each is called when this process has announced something, which it thus learns without the database's help."""
posix.at_fork(after_in_child=readers.clear)


class Changes(Table):
    """Announcements are saved last in their transaction. Those of a job that is undone only cause a needless look.

    In PostgreSQL each saved row sends a NOTIFY, which takes a lock on the whole database at the commit. So what
    happens in every call is announced only if something waits for it, which the same statement finds out.
    """

    _pruned = -math.inf

    def __init__(self, sql: CachedSql, after_commit: Callable[[Callable[[], object]], None]) -> None:
        super().__init__(sql)
        self._after_commit = after_commit
        self._topics: set[str] = set()
        self._of_runs: dict[Callable[[str], str], set[str]] = {}

    def announce(self, *topics: str) -> None:
        """For what is rare, such as a person's answer."""
        self._topics.update(topics)

    def announce_if_waiting(self, topic_of: Callable[[str], str], run: str) -> None:
        """For what is frequent in a run, if a call of it waits. The transaction must hold the run's lock."""
        self._of_runs.setdefault(topic_of, set()).add(run)

    def announce_reply(self, key: str) -> None:
        """If a repeat of the call waits for it. Store the reply first, since that locks the row."""
        self._save("SELECT CAST(? AS TEXT) AS topic FROM keyed_calls WHERE key = ? AND awaited = 1", of_reply(key), key)

    def flush(self) -> None:
        while self._of_runs:
            topic_of, runs = self._of_runs.popitem()
            waiting = f"state = 'waiting' AND deadline > ? AND run IN ({', '.join('?' * len(runs))})"
            query = f"SELECT DISTINCT CAST(? AS TEXT) || run AS topic FROM waits WHERE {waiting}"
            self._save(query, topic_of(""), time.time() - KEPT_SECONDS, *runs)
        if self._topics:
            topics, self._topics = list(self._topics), set()
            for start in range(0, len(topics), _AT_A_TIME):
                some = topics[start : start + _AT_A_TIME]
                self._save(" UNION ALL ".join(["SELECT CAST(? AS TEXT) AS topic"] * len(some)), *some)
            self._prune()
            self._after_commit(_tell_readers)

    def since(self, cursor: Cursor | None) -> tuple[Cursor, set[str]]:
        """The topics announced after `cursor`, in one query. Where that cannot be known, it is EVERYTHING."""
        rows = list(self._sql.rows(_SINCE[self._sql.connection.dialect], *(cursor or (0, None))))
        reached: Cursor = rows[0][0], rows[0][1]
        if cursor is None or reached[0] < cursor[0]:  # a fail-over or a restore has taken the database back
            return reached, {EVERYTHING}
        return reached, {topic for _, _, topic in rows if topic}

    def _save(self, query: str, *values: object) -> None:
        self._sql.run(_INSERT[self._sql.connection.dialect].format(query), time.time(), *values, keeps_cache=True)

    def _prune(self) -> None:
        """It follows an announcement, so the highest position always stays."""
        if time.monotonic() - Changes._pruned > KEPT_SECONDS / 10:
            Changes._pruned = time.monotonic()
            self._sql.run("DELETE FROM changes WHERE at < ?", time.time() - KEPT_SECONDS, keeps_cache=True)


def _tell_readers() -> None:
    for tell in readers.copy():
        tell()
