"""Who sent a request, as its transport knows them."""

from collections.abc import Callable

import msgspec

from onplan.core.call import Caller
from onplan.core.structs import replace
from onplan.mediator.admission.runs import Scope
from onplan.server.auth.known_keys import KeyCheck
from onplan.server.auth.lease import Lease


class Sender(msgspec.Struct, frozen=True):
    """An authenticated caller, with the run that its connection belongs to."""

    caller: Caller
    run: str | None = None
    """The run of the process or session. A stateless request has none of its own."""
    joined_run: str | None = None
    """The run that an `Onplan-Run` header names."""
    credential_is_valid: Callable[[], bool] = lambda: True
    """False once the caller's key is revoked, which ends its sessions."""

    def credential_has_expired(self) -> bool:
        """Whether the caller's access token has expired. Its sessions stay open, and wait for the next token."""
        return isinstance(self.credential_is_valid, Lease) and not self.credential_is_valid.is_current()

    async def credential_lasts(self) -> bool:
        """`credential_is_valid`, for what stays open on an event loop."""
        check = self.credential_is_valid
        return await check.lasts() if isinstance(check, KeyCheck) else check()

    def may_act(self) -> bool:
        """For a transaction."""
        return not self.credential_has_expired() and self.credential_is_valid()

    def bound(self, scope: Scope) -> Scope:
        """The scope, with an authority that lasts only as long as this sender's credential."""
        has_expired = self.credential_has_expired
        return replace(scope, credential_is_valid=self.may_act, credential_has_expired=has_expired, authenticated=True)
