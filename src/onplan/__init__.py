"""onplan keeps an AI agent on plan: only the tool calls that it declared reach a server."""

from importlib import import_module
from typing import TYPE_CHECKING

from onplan.core.decision import Decision
from onplan.core.errors import (
    ApprovalRequired,
    ConfigError,
    IntentMismatch,
    InvalidPlan,
    InvalidToken,
    OnplanError,
    PolicyBlocked,
    Refused,
    StoreError,
    TokenExpired,
    TokenRevoked,
    UpstreamError,
)
from onplan.core.version import __version__

__all__ = [
    "ApprovalRequired",
    "AsyncClient",
    "AsyncSession",
    "Check",
    "Client",
    "ConfigError",
    "Decision",
    "IntentMismatch",
    "IntentToken",
    "InvalidPlan",
    "InvalidToken",
    "OnplanError",
    "PlannedTask",
    "Planner",
    "PolicyBlocked",
    "Refused",
    "RequireAttestation",
    "Result",
    "SeenStore",
    "Session",
    "StoreError",
    "Subscription",
    "TokenExpired",
    "TokenRevoked",
    "UpstreamError",
    "__version__",
    "verify_call",
]

if TYPE_CHECKING:
    from onplan.attestation import RequireAttestation, SeenStore, verify_call
    from onplan.sdk import (
        AsyncClient,
        AsyncSession,
        Check,
        Client,
        IntentToken,
        PlannedTask,
        Planner,
        Result,
        Session,
        Subscription,
    )
else:

    def __getattr__(name: str) -> object:
        # Loaded on first use, so that a command which needs no client starts quickly.
        if name in ("RequireAttestation", "SeenStore", "verify_call"):
            return getattr(import_module("onplan.attestation"), name)
        if name in __all__:
            return getattr(import_module("onplan.sdk"), name)
        raise AttributeError(f"module 'onplan' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
