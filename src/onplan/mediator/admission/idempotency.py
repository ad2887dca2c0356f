"""Idempotency keys: a repeat of a call gets the first one's reply, and runs nothing."""

import math
import time

import msgspec

from onplan.core.call import Call
from onplan.core.errors import ConfigError, UpstreamError
from onplan.core.given import Given
from onplan.core.jsonvalue import JsonObject, digest
from onplan.mediator.admission import labelling
from onplan.mediator.admission.runs import Scope, enter, expose, identity
from onplan.mediator.state.hold_waiting import Wait
from onplan.mediator.state.installation import Installation
from onplan.protocol import messages
from onplan.store import Transaction
from onplan.store.tables import changes
from onplan.store.tables.sightings import Mark

KEPT_SECONDS = 86400
# A repeat waits this long past the first call's time-out before it concludes that its process has died.
_SLACK_SECONDS = 5


class Repeated(Exception):
    """The call is a repeat, and `result` is the first one's."""

    def __init__(self, result: JsonObject) -> None:
        self.result = result


class FirstCall:
    """The call that used a key first. It may still be running, perhaps in another process."""

    def __init__(self, key: str, fields: JsonObject) -> None:
        """`fields` are those of the repeat's record."""
        self._key = key
        self._fields = fields

    async def wait_for_reply(self, installation: Installation) -> None:
        """Raises Repeated with its result, or its UpstreamError. Returns if it turns out never to have been sent."""
        while True:
            since = installation.store.changes.mark
            first = await installation.store.look(lambda tx: tx.idempotency.keyed_call(self._key, time.time()))
            if first is None:
                return
            if first.reply is not None:
                reply = messages.decode(first.reply)
                await labelling.store_given(installation, self._fields, msgspec.convert(reply.get("given", {}), Given))
                raise UpstreamError(*reply["error"]) if "error" in reply else Repeated(reply["result"])
            if time.time() > first.deadline:
                raise _without_result()
            wait = Wait(topics=(changes.of_reply(self._key),), until=first.deadline)
            await installation.hold_waiter.sleep(wait, since, math.inf)


def stored_key(scope: Scope, key: str) -> str:
    """The key under its caller's name. The run is left out: a host that lost a reply may have lost its session too."""
    return digest([scope.caller.key, key])


def repeat(
    installation: Installation, tx: Transaction, scope: Scope, call: Call, key: str, first: str, now: float
) -> FirstCall:
    """Records a repeat, which exposes and labels its run as the call would. `first` is the first call's digest."""
    if first != _digest_of(call):
        raise ConfigError("That idempotency key was used for another call. Give each call its own.")
    run, caller = enter(installation, tx, scope, now)
    if call.target.exposes:
        expose(installation, tx, run, f"it was given the result of {call.target.name}")
    tx.sightings.add(run.id, [Mark.UNSEEN], now)  # the first call may have been another run's
    fields = {**identity(run.id, caller), "server": call.target.server, "tool": call.target.name}
    installation.record(tx, "repeat", **fields)
    labelling.add_configured(installation, tx, run, call.target)
    tx.idempotency.await_reply(key)
    return FirstCall(key, fields)


def begin(tx: Transaction, call: Call, key: str, timeout: float, now: float) -> None:
    tx.idempotency.begin_call(key, _digest_of(call), now + timeout + _SLACK_SECONDS, now + KEPT_SECONDS)


def encoded(result: JsonObject | None, error: UpstreamError | None, given: Given) -> bytes:
    """A call's end, in the form in which it is kept for repeats."""
    found = {"given": msgspec.to_builtins(given)} if given else {}
    if result is not None:
        return messages.encode({"result": result, **found})
    error = error or _without_result()
    return messages.encode({"error": [str(error), error.server, error.kind, True, error.code, error.data], **found})


def _without_result() -> UpstreamError:
    message = "The first call with this idempotency key has no result, and may have run. Check what it did."
    return UpstreamError(message, kind="disconnected")


def _digest_of(call: Call) -> str:
    return digest([call.target.kind, call.target.name, call.args_digest])
