"""Every error that onplan raises. The class says who must act."""

from typing import Any, Literal

from onplan.core.decision import USE_A_NEW_TOKEN, Cause, Decision, Reason


class OnplanError(Exception):
    """The base of all onplan errors."""


class ConfigError(OnplanError):
    """The operator must fix the configuration, or the program how it sets onplan up."""


class InvalidPlan(OnplanError):
    """Whoever wrote the plan must fix it. The message is meant to be handed to the model."""


class StoreError(OnplanError):
    """The state cannot be read or written, so nothing is forwarded. The operator must act."""


UpstreamFailure = Literal[
    "unavailable",  # no connection could be made
    "unsupported",  # the server does not advertise what was asked for
    "overloaded",  # the server's queue is full
    "timeout",
    "disconnected",
    "http_error",
    "rpc_error",  # the server answered with a JSON-RPC error
    "malformed_reply",
    "too_large",
    "invalid_output",  # the result fails the tool's outputSchema
    "input_failed",  # a question from the server could not be answered
    "tool_changed",  # the definition changed between the decision and the send
    "withheld",  # the call ran, but the agent may not have its result
]


UNRECORDED = (
    "The call ran, but its result is withheld, since onplan could not record what it holds. "
    "Do not repeat the call. Tell the user to run `onplan status`."
)


class UpstreamError(OnplanError):
    """A server failed. `sent` is false only when the call provably never reached it."""

    def __init__(
        self,
        message: str,
        server: str = "",
        kind: UpstreamFailure = "unavailable",
        sent: bool = True,
        code: int | None = None,
        data: Any = None,
    ) -> None:
        super().__init__(message)
        self.server = server
        self.kind = kind
        self.sent = sent
        self.code = code
        self.data = data
        self._server_message: str | None = None
        """The `message` of a JSON-RPC error, as the server wrote it."""
        self._summary: str | None = None
        """What any caller of a shared server may be told. It completes "Server 'name' ..."."""

    def _restated(self, kind: UpstreamFailure, *, sent: bool) -> "UpstreamError":
        """A copy that reports the same cause as the failure of another call."""
        error = UpstreamError(str(self), self.server, kind, sent)
        error._summary = self._summary
        return error


class Refused(OnplanError):
    """The call was not run. `decision` says why."""

    def __init__(self, decision: Decision) -> None:
        super().__init__(decision)
        self.decision = decision

    def __str__(self) -> str:
        return self.decision.message


class ApprovalRequired(Refused):
    """The call is held for a person; `decision.hold_id` names the hold."""


class IntentMismatch(Refused):
    """The call does not fit the current plan."""


class InvalidToken(Refused):
    """The intent token or its proof is not good for this call."""


class TokenExpired(InvalidToken):
    """The plan's time is up."""


class TokenRevoked(InvalidToken):
    """The token, or one it was delegated from, was revoked."""


class PolicyBlocked(Refused):
    """Any other block: a rule, a rate, a person's denial, an unknown tool or bad arguments."""


_BLOCKS: dict[Reason, type[Refused]] = {
    "not_in_plan": IntentMismatch,
    "uses_spent": IntentMismatch,
    "invalid_token": InvalidToken,
    "token_expired": TokenExpired,
    "token_revoked": TokenRevoked,
}


def refusal(decision: Decision) -> Refused:
    """The error that the SDK raises for a held or blocked call."""
    if decision.action == "hold":
        return ApprovalRequired(decision)
    return _BLOCKS.get(decision.reason, PolicyBlocked)(decision)


def invalid_token(why: str, advice: str = USE_A_NEW_TOKEN) -> InvalidToken:
    return InvalidToken(Cause("invalid_token", why, advice=advice).decision("block"))


def needs_wsl(what: str) -> ConfigError:
    """For all that does not run on Windows."""
    return ConfigError(
        f"{what} needs Linux or macOS. On Windows, install and run onplan in WSL (`wsl --install`). "
        "A Windows program can use a gateway there, with Client(url=..., api_key=...)."
    )
