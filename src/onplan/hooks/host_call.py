"""A call of a host's own tool, as admission sees it. The host runs it, so a later hook must find it again."""

import re
import time

from onplan.core.call import Call, Target
from onplan.core.errors import ConfigError
from onplan.core.holds import Hold
from onplan.core.jsonvalue import digest
from onplan.core.risk import host_tools, shell
from onplan.core.structs import replace
from onplan.hooks import sandbox_prompt, tools
from onplan.hooks.events import Event
from onplan.hooks.questions import host_can_ask, may_skip_its_prompt, question_about
from onplan.hooks.session import enter_session, scope_of_session
from onplan.mediator.admission import approvals, host_questions, labelling
from onplan.mediator.admission.admit import IncomingCall
from onplan.mediator.admission.admitted import Admission
from onplan.mediator.admission.examination import examine
from onplan.mediator.admission.hold_notices import targets_for
from onplan.mediator.admission.request import Request
from onplan.mediator.admission.runs import expose
from onplan.mediator.admission.tickets import Ticket, unsealed
from onplan.mediator.state.catalogue import Catalogue
from onplan.mediator.state.installation import Installation
from onplan.store import Transaction
from onplan.store.tables.hook_calls import HookCall

_SAME_CALL_SECONDS = 60
_TRIMS_OUTPUT = r"(?:head|tail)(?: -n)?(?: -?[0-9]+)?"


class AllowedAlready(Exception):
    """Another hook has allowed this very call. A host runs both the user's hook and the project's."""


class HostCall(IncomingCall):
    """The event's call, under the name and arguments that rules and plans use for every host."""

    can_replace = False

    def __init__(self, installation: Installation, event: Event) -> None:
        if host_tools.GROUP not in installation.config.tool_groups:
            raise ConfigError(f"A server is named {host_tools.GROUP!r}, as a host's own tools are. Rename it.")
        given = event.tool_input
        is_text = isinstance(given, str) and not given.lstrip().startswith("{")
        request = Request.of("tool", "", {"input": given} if is_text else given)
        self.event, self._common = event, tools.common_call(installation.config, event, request.args)
        request = replace(request, name=self._common.name, args=self._common.args)
        super().__init__(installation, scope_of_session(installation.config, event), request)
        # Without a call id, it is known by its arguments. An id is safer: a command can change the working folder.
        self.key = digest([self.scope.run, event.text("tool_use_id") or [request.name, digest(request.args)]])
        """What the hooks before and after the call both know it by."""
        if event.is_escalation:
            self.key = self._escalation_key

    async def find_target(self) -> Target:
        target = Catalogue(self.installation.config).find("tool", self.request.name).target
        return replace(target, folder=self._common.folder, launch=self._common.launch)

    def examine(self, target: Target) -> Call:
        """The arguments are not converted, since the host runs them as they are."""
        workspaces = [str(root) for root in tools.workspaces(self.event)]
        call = examine(self.request, target, self.installation.own_files, workspaces, self._common.written_as)
        call.context.written_as = self._common.written_as
        return call

    def take_ticket(self, tx: Transaction) -> tuple[Ticket, Admission, Hold | None] | None:
        """What the hook before the call noted, once. The hold is the one that the host asked its user about."""
        keys = (self._escalation_key, self.key) if self.event.dialect.host == "codex" else (self.key,)
        noted = next((each for key in keys for each in tx.hook_calls.find(key)), None)
        ticket = unsealed(self.installation, noted.ticket, "outcome", noted.call) if noted else None
        if noted is None or ticket is None:
            return None
        tx.hook_calls.forget(noted)
        hold = None if noted.state == "allowed" else approvals.find(tx, ticket.hold or "", time.time())
        return ticket, ticket.admission(self.installation, tx), hold

    def take_approval(self, tx: Transaction) -> bool:
        """Whether this command has just been approved, or allowed with the access for which Codex now asks its user."""
        found = tx.hook_calls.find(self._approval_key, time.time() - _SAME_CALL_SECONDS)
        for approval in found:
            tx.hook_calls.forget(approval)
        return bool(found)

    @property
    def _approval_key(self) -> str:
        command = self.request.args.get("command")
        return digest([self.scope.run, self.event.text("turn_id"), self._common.folder, command])

    @property
    def _escalation_key(self) -> str:
        """What Codex's request for more access is known by, since it names no call."""
        return digest([self._approval_key, host_tools.ESCALATED])


class CallBeforeItRuns(HostCall):
    """A call that the host is about to run. If it is held and the host can ask its user, it waits for nobody else."""

    question: str | None = None
    """What the host is to ask its user."""
    is_approved = False
    """A person has approved the call, so the host need not ask again."""

    def before_decision(self, tx: Transaction, call: Call, now: float) -> Call:
        enter_session(self.installation, tx, self.scope, self.event)
        if self.event.dialect.host == "codex" and not self.event.is_escalation:
            for refused in tx.hook_calls.find(self._escalation_key):  # else this call's outcome would count as a Yes
                tx.hook_calls.forget(refused)
        self._id = digest([self.key, call_id(self.event), call.target.name, call.args_digest])
        noted = tx.hook_calls.find(self.key, now - _SAME_CALL_SECONDS)
        if any((each.id, each.state) == (self._id, "allowed") for each in noted):
            raise AllowedAlready
        return call

    def after_decision(self, tx: Transaction, call: Call, admission: Admission, now: float) -> Admission:
        decision, event, run_id = admission.decision, self.event, self.scope.run
        self.question, self.is_approved = None, False
        # Nobody has approved a command that only reads, so the host may still want to ask about it.
        if may_skip_its_prompt(self.installation.config, event) and (decision.hold_id or _reads_no_more(call)):
            self.is_approved = host_questions.is_approved_by_a_person(self.installation, tx, admission)
        if admission.wait and host_can_ask(self.installation.config, event):
            hold = approvals.find(tx, decision.hold_id or "", now)
            self.question = question_about(self.installation, tx, hold, run_id)
            if self.question:
                host_questions.ask(self.installation, tx, hold, run_id)
        if self.question and (run := tx.runs.get(run_id)):
            labelling.add_configured(self.installation, tx, run, call.target)
            if call.target.exposes:
                expose(self.installation, tx, run, f"it may be given the result of {call.target.name}")
        if decision.allowed or self.question:
            ticket = Ticket.of("outcome", self.key, admission, now).sealed(self.installation)
            tx.hook_calls.save(
                HookCall(self._id, self.key, run_id, "asked" if self.question else "allowed", now, ticket)
            )
        sandbox_prompt.note_decision(tx, run_id, event, is_approved=self.is_approved)
        is_settled = decision.hold_id or call.args.get(host_tools.ESCALATED)
        is_approved_command = decision.allowed and is_settled and call.target.name == host_tools.SHELL
        if is_approved_command and event.dialect.host == "codex" and not event.is_escalation:
            tx.hook_calls.save(HookCall(self._approval_key, self._approval_key, run_id, "allowed", now))
        return replace(admission, wait=None) if self.question else admission

    async def on_recorded(self, admission: Admission) -> None:
        if admission.wait:
            from onplan.mediator.state.notices import desktop  # most calls are not held

            hold_id = admission.decision.hold_id or ""
            is_shown = desktop.show_hold(self.installation.config, hold_id, "tool", self.request.name)
            self.waits = is_shown or bool(targets_for(self.installation, "opened"))


class CallApprovedInHost(HostCall):
    """A held call that the host asked its user about and then ran. The approval is stored and spent in one step."""

    has_run = True

    def __init__(self, installation: Installation, event: Event, hold: Hold) -> None:
        if event.dialect.host == "codex":  # it asks only about a request for more access
            event = replace(event, fields={**event.fields, "hook_event_name": "PermissionRequest"})
        super().__init__(installation, event)
        if hold.folder not in (None, self._common.folder):  # a command can change the shell's folder
            super().__init__(installation, replace(event, fields={**event.fields, "cwd": hold.folder}))
        self._hold_id = hold.id

    def before_decision(self, tx: Transaction, call: Call, now: float) -> Call:
        host_questions.approve_call(self.installation, tx, self._hold_id, call, self.scope.caller)
        return call


def call_id(event: Event) -> str:
    """Gemini CLI's calls have no id, but it tells every hook of one call the same time."""
    return event.text("tool_use_id") or event.text("timestamp") or str(time.time_ns())


def _reads_no_more(call: Call) -> bool:
    """Whether a line has nothing beside its `parts` but commands that trim their output, such as `tail -5`."""
    acting = {part.args["command"] for part in call.other_parts}
    texts = (" ".join(each.written) for each in shell.split(call.context.command_line or "") or ()) if acting else ()
    return all(text in acting or re.fullmatch(_TRIMS_OUTPUT, text) for text in texts)
