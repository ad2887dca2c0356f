"""What notices need of the installation that owns their outbox."""

from typing import Protocol

from onplan.config import Config
from onplan.core.jsonvalue import Json
from onplan.store import Store, Transaction
from onplan.store.keyring import KeyRing


class Installation(Protocol):
    config: Config
    keys: KeyRing
    store: Store

    def record(self, tx: Transaction, kind: str, /, **fields: Json) -> int: ...
