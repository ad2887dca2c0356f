"""API keys. A key has 256 random bits, so a plain hash is all that its storage needs."""

from hashlib import sha256
from typing import Literal

import msgspec

from onplan.core.call import Caller
from onplan.core.holds import Approver
from onplan.core.jsonvalue import dumps
from onplan.store.cached_sql import Table, cached
from onplan.store.tables.metadata import UnconfirmedRestore

Role = Literal["agent", "approver", "admin"]

# The values of the column `revoked`. A backup's keys are suspended until an admin confirms its restore.
_LIVE, _REVOKED, _SUSPENDED = 0, 1, 2


class ApiKey(msgspec.Struct, frozen=True):
    role: Role
    caller: Caller
    """Who the key's holder acts as. `caller.agent` is also the key's name."""
    created: float
    on_behalf: bool = False
    """Its holder may state whom it acts for, within the tenant and groups of `caller`."""

    @property
    def approver(self) -> Approver:
        return Approver.of(self.caller)


def hash_of(secret: str) -> str:
    return sha256(secret.encode(errors="replace")).hexdigest()


class ApiKeys(Table):
    def add(self, secret: str, key: ApiKey) -> None:
        statement = "INSERT INTO api_keys (hash, name, revoked, body) VALUES (?, ?, 0, ?)"
        self._sql.run(statement, hash_of(secret), key.caller.agent, dumps(key))

    @cached
    def find(self, secret_hash: str) -> ApiKey | None:
        row = self._sql.row("SELECT revoked, body FROM api_keys WHERE hash = ?", secret_hash)
        if row and row[0] == _SUSPENDED:
            raise UnconfirmedRestore
        return msgspec.json.decode(row[1], type=ApiKey) if row and row[0] == _LIVE else None

    def named(self, name: str) -> ApiKey | None:
        row = self._sql.row("SELECT body FROM api_keys WHERE name = ? AND revoked = 0", name)
        return msgspec.json.decode(row[0], type=ApiKey) if row else None

    def live(self) -> dict[str, ApiKey]:
        """The keys that are not revoked, by name. Suspended keys are included."""
        rows = self._sql.rows("SELECT name, body FROM api_keys WHERE revoked <> ? ORDER BY name", _REVOKED)
        return {name: msgspec.json.decode(body, type=ApiKey) for name, body in rows}

    def revoke(self, name: str) -> None:
        self._sql.run("UPDATE api_keys SET revoked = ? WHERE name = ?", _REVOKED, name)

    def suspend_all(self) -> None:
        self._sql.run("UPDATE api_keys SET revoked = ? WHERE revoked = ?", _SUSPENDED, _LIVE)

    def resume_all(self) -> None:
        self._sql.run("UPDATE api_keys SET revoked = ? WHERE revoked = ?", _LIVE, _SUSPENDED)
