"""Standing approvals, and what each hold offers as one. An approval that has ended stays, for `policy replay`."""

import msgspec

from onplan.core.jsonvalue import dumps
from onplan.core.standing.pattern import Offer, StandingApproval
from onplan.core.structs import replace
from onplan.store.cached_sql import Table, cached
from onplan.store.sql import INSTALLATION_LOCK


class Standing(Table):
    def add(self, approval: StandingApproval) -> None:
        caller = approval.caller
        self._sql.lock(INSTALLATION_LOCK)
        self._sql.run(
            "INSERT INTO standing (id, pattern, caller, tenant, hold, granted, body) VALUES (?, ?, ?, ?, ?, ?, ?)",
            *(approval.id, approval.pattern.key(caller), caller.key, approval.tenant, approval.hold),
            *(approval.granted, dumps(approval)),
        )

    @cached
    def exist(self) -> bool:
        """Whether any approval is in force. While none is, a call need not look for one."""
        return self._sql.row("SELECT 1 FROM standing WHERE ended IS NULL LIMIT 1") is not None

    def ever_existed(self) -> bool:
        return self._sql.row("SELECT 1 FROM standing LIMIT 1") is not None

    @cached
    def with_key(self, key: str) -> list[StandingApproval]:
        """The approvals in force whose pattern has that key. Their `last_used` may be out of date."""
        return self._where("pattern = ? AND ended IS NULL", key)

    def with_key_at(self, key: str, then: float) -> list[StandingApproval]:
        return self._where("pattern = ? AND granted <= ? AND (ended IS NULL OR ended > ?)", key, then, then)

    def get(self, approval_id: str) -> StandingApproval | None:
        return next(iter(self._where("id = ?", approval_id)), None)

    def in_force(self, tenant: str | None) -> list[StandingApproval]:
        """Oldest first. None means all tenants."""
        return self._where("ended IS NULL") if tenant is None else self._where("ended IS NULL AND tenant = ?", tenant)

    def of_hold(self, hold_id: str) -> list[StandingApproval]:
        return self._where("hold = ? AND ended IS NULL", hold_id)

    def count(self, caller_key: str) -> int:
        query = "SELECT count(*) FROM standing WHERE caller = ? AND ended IS NULL"
        return int((self._sql.row(query, caller_key) or (0,))[0])

    def note_use(self, approval_id: str, now: float) -> None:
        self._sql.run("UPDATE standing SET last_used = ? WHERE id = ?", now, approval_id, keeps_cache=True)

    def end(self, approval_id: str, now: float) -> None:
        self._sql.run("UPDATE standing SET ended = ? WHERE id = ?", now, approval_id)

    def end_all(self, now: float) -> None:
        """Also withdraws the offers, so that no earlier hold brings an approval back."""
        self._sql.run("UPDATE standing SET ended = ? WHERE ended IS NULL", now)
        self._sql.run("DELETE FROM standing_offers")

    def keep_offer(self, hold_id: str, offer: Offer, now: float) -> None:
        """A hold's first offer stays, since a person may be reading it."""
        statement = "INSERT INTO standing_offers (hold, made, body) VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
        self._sql.run(statement, hold_id, now, dumps(offer), keeps_cache=True)

    def withdraw_offer(self, hold_id: str, refusal: str) -> None:
        self._sql.run("UPDATE standing_offers SET body = ? WHERE hold = ?", dumps(Offer(refusal=refusal)), hold_id)

    def offer(self, hold_id: str) -> Offer | None:
        row = self._sql.row("SELECT body FROM standing_offers WHERE hold = ?", hold_id)
        return msgspec.json.decode(row[0], type=Offer) if row else None

    def holds_since(self, since: float, most: int, tenant: str | None = None) -> list[str]:
        """The ids of the last holds for calls, newest first. None means all tenants."""
        own = "AND EXISTS (SELECT 1 FROM holds WHERE holds.id = standing_offers.hold AND holds.tenant = ?)"
        whose, values = (own, [tenant]) if tenant else ("", [])
        query = f"SELECT hold FROM standing_offers WHERE made > ? {whose} ORDER BY made DESC LIMIT ?"
        return [hold_id for (hold_id,) in self._sql.rows(query, since, *values, most)]

    def _where(self, condition: str, *values: object) -> list[StandingApproval]:
        rows = self._sql.rows(
            f"SELECT body, last_used, ended FROM standing WHERE {condition} ORDER BY granted", *values
        )
        return [
            replace(msgspec.json.decode(body, type=StandingApproval), last_used=last_used, ended=ended)
            for body, last_used, ended in rows
        ]
