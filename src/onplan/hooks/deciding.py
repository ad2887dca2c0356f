"""What a hook does at each moment of a host's session: when it starts, at a prompt, and before and after a call."""

import time

from onplan.core.structs import replace
from onplan.hooks import sandbox_prompt, session_notes, tools
from onplan.hooks.events import Answer, Event
from onplan.hooks.gateway_calls import is_for_the_gateway
from onplan.hooks.guidance import guidance
from onplan.hooks.questions import APPROVED
from onplan.hooks.session import enter_session, named_by_the_user, scope_of_session
from onplan.mediator.admission import host_questions
from onplan.mediator.admission.runs import Scope
from onplan.mediator.state.installation import Installation
from onplan.store import Transaction


def answer(installation: Installation, event: Event) -> Answer:
    """The hook's answer to the host. An empty one means no objection, so the host's own permissions still apply."""
    scope = scope_of_session(installation.config, event)
    if event.moment in ("start", "prompt", "stop"):
        return _between_turns(installation, scope, event)
    if event.moment == "folder_added":
        installation.store.write(lambda tx: session_notes.note_folder(tx, scope.run, event), run=scope.run).result()
        return Answer()
    if event.moment == "permission":
        is_approved = installation.store.write(
            lambda tx: sandbox_prompt.take_approval(tx, scope.run, event), run=scope.run
        ).result()
        return APPROVED if is_approved and not sandbox_prompt.user_may_want_it(event) else Answer()
    if tools.is_internal(event):
        if event.moment == "after" and event.tool in tools.STARTS_AN_AGENT:
            installation.store.write(lambda tx: session_notes.note_agent(tx, scope.run, event), run=scope.run).result()
        return Answer()
    peek = installation.store.peek
    if event.tool == "SendMessage" and peek(lambda tx: session_notes.is_message_within(tx, scope.run, event)):
        return Answer()
    if tools.is_edit(event):
        event = replace(event, added_folders=peek(lambda tx: session_notes.added_folders(tx, scope.run)))
    return _about_a_call(installation, event)


def _about_a_call(installation: Installation, event: Event) -> Answer:
    # Only a call needs an event loop and the code that decides, which take a third of a hook's time to load.
    import asyncio

    if event.moment == "before" and (mcp_tool := event.mcp_tool) and is_for_the_gateway(event):
        from onplan.hooks.gateway_questions import GatewayCall

        return asyncio.run(GatewayCall(installation, event, mcp_tool[1]).answer())
    from onplan.hooks.running_calls import answer_about_call

    return asyncio.run(answer_about_call(installation, event))


def _between_turns(installation: Installation, scope: Scope, event: Event) -> Answer:
    named = named_by_the_user(installation, scope, event)

    def work(tx: Transaction) -> None:
        if event.moment != "stop":
            enter_session(installation, tx, scope, event)
        tx.sightings.add(scope.run, named, time.time())
        if event.text("source") != "compact":  # that happens in the middle of a turn
            host_questions.end_unanswered(installation, tx, scope.run, time.time())

    installation.store.write(work, run=scope.run).result()
    if event.moment == ("stop" if "stop" in event.dialect.events.values() else "start"):  # no call waits for it
        from onplan.admin.cleanup import clean_briefly

        clean_briefly(installation)
    if event.moment != event.dialect.guidance_moment:
        return Answer()
    return Answer("context", guidance(event, has_sandbox=scope.has_sandbox))
