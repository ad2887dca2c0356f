"""One hook process, from its input to its answer.

A host lets a call run if its hook fails, so every failure here becomes a denial. Most imports are inside functions,
so that a failure to load them is one too.
"""

import os
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from onplan.core.errors import UNRECORDED, OnplanError, needs_wsl
from onplan.core.structs import replace
from onplan.hooks.events import DIALECTS, Answer, BadEvent, Event

# The hook denies the call by itself before the host's time-out, which `install` sets to 60 seconds.
_DEADLINE_SECONDS = 55


def run(host: str, config: Path | None) -> NoReturn:
    event = Event(DIALECTS[host])

    def give_up(*_: object) -> None:
        _finish(event, _failure(event, f"it took more than {_DEADLINE_SECONDS} seconds"))

    if sys.platform != "win32":
        signal.signal(signal.SIGALRM, give_up)
        signal.alarm(_DEADLINE_SECONDS)
    try:
        event = Event.of(host, _read_input())
        answer = _answer(event, config) if event.moment else Answer()
    except (OnplanError, BadEvent) as error:
        answer = _failure(event, str(error))
    except BaseException as error:  # noqa: BLE001 - its text could hold an argument, so only its class is told
        answer = _failure(event, f"it failed with {type(error).__name__}")
    _finish(event, answer)


def _read_input() -> object:
    from onplan.core import jsonvalue
    from onplan.core.limits import MAX_MESSAGE_BYTES

    data = sys.stdin.buffer.read(MAX_MESSAGE_BYTES + 1)
    if len(data) > MAX_MESSAGE_BYTES:
        raise BadEvent(f"its input is larger than {MAX_MESSAGE_BYTES:,} bytes")
    try:
        return jsonvalue.loads(data.decode("utf-8-sig"))
    except (jsonvalue.BadJson, UnicodeDecodeError) as error:
        raise BadEvent(f"its input is refused: {error}") from None


def _answer(event: Event, config: Path | None) -> Answer:
    if sys.platform == "win32":
        raise needs_wsl("the hook")

    from onplan.hooks.gateway_calls import is_for_the_gateway

    if event.moment in ("after", "failed") and is_for_the_gateway(event):
        return Answer()  # the gateway records the outcomes of its own calls

    from onplan.config import load_config
    from onplan.config.known_hosts import HOSTS
    from onplan.hooks.deciding import answer
    from onplan.hooks.sandbox import note_session_end, note_session_start
    from onplan.hooks.sandbox_reminder import take_reminder
    from onplan.mediator.state.installation import Installation

    with Installation(load_config(config, offline=True, host=event.dialect.host, defer_when=True)) as installation:
        if Path(event.cwd).is_dir():  # where the relative paths of a command start
            os.chdir(event.cwd)
        if event.name == "SessionEnd":
            note_session_end(installation.config, event)
        if event.moment != "start":
            return answer(installation, event)
        note_session_start(installation.config, event)
        reply, host = answer(installation, event), HOSTS[event.dialect.host]
        # Cursor shows the person nothing from this hook.
        return replace(reply, for_person=take_reminder(installation.config, host) if host.name != "cursor" else None)


def _failure(event: Event, cause: str) -> Answer:
    text = f"onplan's hook cannot decide, so nothing runs: {cause.rstrip('.')}. Tell the user to run `onplan status`."
    if event.moment in ("before", "prompt"):
        return Answer("deny", text)
    print(text, file=sys.stderr)
    with suppress(Exception):
        if event.moment == "after":
            return _about_an_unrecorded_result(event)
    return Answer()


def _about_an_unrecorded_result(event: Event) -> Answer:
    """A result in which a detector finds something is withheld, since its run would lack the label."""
    from onplan.core.detectors.scan import scan
    from onplan.hooks import results

    if not scan(results.response_of(event)).labels:
        return Answer()
    return results.withheld(event, UNRECORDED)


def _finish(event: Event, answer: Answer) -> NoReturn:
    if sys.platform != "win32":
        signal.alarm(0)
    sys.stdout.write(event.reply(answer))
    sys.stdout.flush()
    sys.stderr.flush()
    # At the deadline a thread may be stuck, and an orderly exit would wait for it.
    os._exit(0)
