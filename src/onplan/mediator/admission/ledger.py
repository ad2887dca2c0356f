"""What a decision reads from the database: spent uses, `from` values and rates, in a bounded number of queries."""

from collections.abc import Collection

from onplan.core.call import Caller
from onplan.core.constraints.results import ECHO_MARK, Progress
from onplan.core.limits import MAX_SOURCE_QUERIES, MAX_SOURCE_VALUES
from onplan.core.plans.budget import TooMuchWork
from onplan.core.plans.fitting import Lack
from onplan.core.plans.spending import NOTHING, Spent
from onplan.core.rules.rule import Rule
from onplan.store import Transaction
from onplan.store.tables.runs import Run

# Past this many steps, each plan's spending is read at once.
_STEPS_READ_SINGLY = 16
_VALUES_PER_QUERY = 500
_FURTHEST_FIRST: tuple[Progress, ...] = ("has_values", "no_match", "unreadable")


class RunLedger:
    """The `Ledger` of one decision. It raises TooMuchWork before it would keep the run's lock for long."""

    def __init__(self, tx: Transaction, run: Run | None, now: float) -> None:
        self._tx = tx
        self._run = run
        self._now = now
        self._steps_read = self._values_asked = self._queries = 0
        self._spent: dict[str, dict[int, Spent]] = {}
        self._seen: dict[tuple[str, str], dict[str, bool]] = {}

    def spent(self, plan_id: str, position: int) -> Spent:
        self._steps_read += 1
        if self._steps_read <= _STEPS_READ_SINGLY:
            return self._tx.plans.spent(plan_id, position)
        if plan_id not in self._spent:
            self._spent[plan_id] = self._tx.plans.all_spent(plan_id)
        return self._spent[plan_id].get(position, NOTHING)

    def lack_of(self, plan_id: str, source_key: str, value_digests: Collection[str]) -> Lack | None:
        self._values_asked += len(value_digests)
        known = self._seen.setdefault((plan_id, source_key), {})
        if self._values_asked > MAX_SOURCE_VALUES:
            raise TooMuchWork
        unknown = [value for value in (*value_digests, *_FURTHEST_FIRST) if value not in known]
        for start in range(0, len(unknown), _VALUES_PER_QUERY):
            self._queries += 1
            if self._queries > MAX_SOURCE_QUERIES:
                raise TooMuchWork
            values = unknown[start : start + _VALUES_PER_QUERY]
            seen = self._tx.plans.seen_among(plan_id, source_key, values)
            known.update((value, value in seen) for value in values)
        if (missing := next((value for value in value_digests if not known[value]), None)) is None:
            return None
        if (echo := ECHO_MARK + missing) not in known and self._queries < MAX_SOURCE_QUERIES // 2:  # it only explains
            self._queries += 1
            known[echo] = self._tx.plans.has_seen(plan_id, source_key, echo)
        if known.get(echo):
            return Lack(missing, "echoed")
        return Lack(missing, next((progress for progress in _FURTHEST_FIRST if known[progress]), "not_run"))

    def rate_exceeded(self, rule: Rule) -> bool:
        if rule.rate is None or self._run is None:
            return False
        return self._tx.rates.exceeded(rate_counter(rule, self._run.owner), rule.rate, self._now)


def rate_counter(rule: Rule, owner: Caller) -> str:
    return f"{rule.digest[:32]}:{owner.key[:32]}"
