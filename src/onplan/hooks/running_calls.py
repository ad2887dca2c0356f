"""What a hook does before and after a call that the host runs itself."""

import time

from onplan.core.errors import UpstreamError
from onplan.core.risk import host_tools
from onplan.core.structs import replace
from onplan.hooks import results, sandbox_prompt
from onplan.hooks.events import Answer, Event
from onplan.hooks.host_call import AllowedAlready, CallApprovedInHost, CallBeforeItRuns, HostCall
from onplan.hooks.questions import APPROVED
from onplan.mediator.admission.admit import admit
from onplan.mediator.admission.outcomes import Outcome, settle
from onplan.mediator.origins.searching import UNSEEN
from onplan.mediator.state.installation import Installation

# A host gives a hook 60 seconds, as `install` sets it up.
_LONGEST_WAIT_SECONDS = 45


async def answer_about_call(installation: Installation, event: Event) -> Answer:
    if event.is_escalation and await _takes_approval(HostCall(installation, event)):
        return Answer()  # Codex's own question follows, so a second hold would ask twice
    if event.moment == "before":
        return await _before_the_call(installation, event)
    return await _after_the_call(installation, event)


async def _takes_approval(call: HostCall) -> bool:
    return await call.installation.write(call.take_approval, run=call.scope.run)


async def _before_the_call(installation: Installation, event: Event) -> Answer:
    call = CallBeforeItRuns(installation, event)
    try:
        admission = await admit(call, min(installation.config.settings.hold_wait, _LONGEST_WAIT_SECONDS))
    except AllowedAlready:
        return Answer()
    decision = admission.decision
    if decision.allowed:
        return APPROVED if call.is_approved else Answer()
    if call.question:
        return Answer("ask", call.question, sandbox_prompt.hidden_offer(event, call.question))
    if admission.wait is None:
        return Answer("deny", f"onplan: {decision.message}")
    advice = f"They can run `onplan approve {decision.hold_id}` or use the console. Then repeat the same call."
    return Answer("deny", f"onplan: {decision.message} {advice}")


async def _after_the_call(installation: Installation, event: Event) -> Answer:
    """Screens and records the outcome. If the host asked its user, that the call ran is the only sign of a yes."""
    from onplan.mediator.screening import screened  # a hook before a call needs no detectors
    from onplan.mediator.servers.sanitize import Screen

    call = HostCall(installation, event)
    found = await installation.write_prepared(call.scope.caller.key, call.take_ticket, run=call.scope.run)
    if found is None:
        return Answer()
    ticket, admission, hold = found
    if hold:
        admission = await admit(CallApprovedInHost(installation, event, hold))
    response = results.response_of(event)
    outcome = Outcome("ok", time.time() - ticket.began, result={"content": [], "structuredContent": response})
    if event.moment == "failed" or (isinstance(response, dict) and response.get("error")):
        outcome = replace(outcome, status="error", error_class="tool_error", error_text=event.text("error"))
    elif response is None or _is_media(response):
        outcome = replace(outcome, mentioned=UNSEEN)
    supplied = {"as_sent": event.tool_input, "as_decided": call.request.args}  # a ticket has no arguments
    screen = replace(Screen.of(installation.config, host_tools.GROUP), is_hosts=True)
    outcome = await screened(outcome, screen, admission, can_replace=results.can_replace(event))
    try:
        await settle(installation, replace(admission, args=supplied), outcome)
    except UpstreamError as unrecorded:
        return results.withheld(event, str(unrecorded))
    shown = outcome.result or {}
    if outcome.is_withheld:
        return results.withheld(event, shown["content"][0]["text"])
    return Answer() if shown["structuredContent"] == response else results.replaced(event, shown["structuredContent"])


def _is_media(response: object) -> bool:
    """Whether it is a picture or a PDF, as Claude Code's `Read` gives one."""
    return isinstance(response, dict) and response.get("type") in ("image", "pdf")
