"""API keys. A key has 256 random bits, so a plain hash is all that its storage needs."""

from hashlib import sha256
from typing import Literal

import msgspec

from onplan.core.call import Caller
from onplan.core.holds import Approver
from onplan.core.jsonvalue import dumps
from onplan.store.remembering import Table

Role = Literal["agent", "approver", "admin"]


class ApiKey(msgspec.Struct, frozen=True):
    role: Role
    caller: Caller
    """Its agent is the key's name."""
    created: float

    @property
    def approver(self) -> Approver:
        return Approver.of(self.caller)


def hash_of(secret: str) -> str:
    return sha256(secret.encode(errors="replace")).hexdigest()


class ApiKeys(Table):
    def add(self, secret: str, key: ApiKey) -> None:
        statement = "INSERT INTO api_keys (hash, name, revoked, body) VALUES (?, ?, 0, ?)"
        self._sql.run(statement, hash_of(secret), key.caller.agent, dumps(key))

    def find(self, secret_hash: str) -> ApiKey | None:
        return self._sql.recall("api_keys", self._find, secret_hash)

    def _find(self, secret_hash: str) -> ApiKey | None:
        row = self._sql.row("SELECT body FROM api_keys WHERE hash = ? AND revoked = 0", secret_hash)
        return msgspec.json.decode(row[0], type=ApiKey) if row else None

    def named(self, name: str) -> ApiKey | None:
        row = self._sql.row("SELECT body FROM api_keys WHERE name = ? AND revoked = 0", name)
        return msgspec.json.decode(row[0], type=ApiKey) if row else None

    def live(self) -> dict[str, ApiKey]:
        rows = self._sql.rows("SELECT name, body FROM api_keys WHERE revoked = 0 ORDER BY name")
        return {name: msgspec.json.decode(body, type=ApiKey) for name, body in rows}

    def revoke(self, name: str) -> None:
        self._sql.run("UPDATE api_keys SET revoked = 1 WHERE name = ?", name)
