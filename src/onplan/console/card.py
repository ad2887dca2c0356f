"""A card: all that a page shows of one hold."""

from dataclasses import dataclass

from onplan.admin import run_history
from onplan.console.amendments import AmendmentView, amendment_view
from onplan.console.page_context import PageContext
from onplan.console.plans import Comparison, DisplayLimit, PlanView, compare, plan_state_of, plan_view
from onplan.core import hold_words
from onplan.core.display.call import CallView, describe_call
from onplan.core.holds import Hold, HoldError
from onplan.core.text.redaction import Redactor
from onplan.mediator.admission import approvals, standing
from onplan.mediator.admission.hold_remarks import remark_on, require_its_tool
from onplan.mediator.origins.of_hold import Origins, origins_of
from onplan.mediator.state.agent_status import AgentStatus, agent_status
from onplan.store.tables.labels import RunLabel
from onplan.store.tables.records import Record


@dataclass(frozen=True, slots=True)
class Layout:
    """How much of a hold a card has room for."""

    args: int
    chars: int
    reads: int
    plan: DisplayLimit


IN_THE_INBOX = Layout(30, 40_000, 5, DisplayLimit(12, 6000))
ON_ITS_OWN_PAGE = Layout(1000, 300_000, 50, DisplayLimit(1000, 300_000))


@dataclass(frozen=True, slots=True, kw_only=True)
class Card:
    hold: Hold
    summary: hold_words.Summary
    state: str
    """The hold's state in words."""
    call: CallView | None
    amendment: AmendmentView | None
    """What the hold asks for, if it is a plan's. Such a card has no `call`."""
    hidden: int
    """How many values are masked."""
    has_plan: bool
    comparison: Comparison | None
    """With the nearest step of the run's plan. None if no step names the tool."""
    origins: Origins
    agent: AgentStatus | None
    remark: str | None
    """What has happened since, and changes what an answer does."""
    offered_plan: PlanView | None
    """The plan that can be approved together with the call."""
    always: list[str]
    """The standing approvals that the hold offers, in words. Empty if they are saved already."""
    exposure: Record | None
    labels: list[RunLabel]
    reads: list[Record]
    more_reads: bool
    cannot_approve: str | None
    is_decisive: bool
    """Whether this viewer's approval is the last that the hold needs."""
    cannot_undo: str | None
    stopped: bool


def card_of(page: PageContext, hold: Hold, layout: Layout, *, reveal: bool = False) -> Card:
    masker = page.installation.config.masker
    redactor = Redactor(masker, shorten=False)
    args = hold.args if reveal else redactor.redact(hold.args, "args")
    is_plan = hold.kind == "plan"

    run = page.tx.runs.get(hold.run)
    current = plan_state_of(page, hold.plan)
    reference = plan_state_of(page, run.backing_plan if run else None) or current
    offered = approvals.offered_plan(page.installation, page.tx, hold, page.now) if current else None

    opening = page.find(1, hold_id=hold.id, oldest_first=True)
    reads = page.find(layout.reads + 1, run=hold.run, action="allow", last=opening[0].id) if opening else []
    cannot_approve, is_decisive = _effect_of_approving(page, hold)
    offer = standing.offer_of(page.tx, hold, page.now)
    remark = remark_on(page.installation.config, page.tx, hold, page.now)
    return Card(
        hold=hold,
        summary=hold_words.summary(hold, None if reveal else masker),
        state=hold_words.STATES[hold.state],
        call=None
        if is_plan
        else describe_call(hold.tool, args, hold.folder, max_fields=layout.args, max_chars=layout.chars),
        amendment=amendment_view(args, layout.plan) if is_plan else None,
        hidden=len(redactor.changed),
        has_plan=reference is not None,
        comparison=compare(page, reference, hold.tool, hold.args) if reference and hold.kind == "tool" else None,
        origins=origins_of(page.installation, page.tx, hold),
        agent=None if remark else agent_status(page.tx, hold, page.now),
        remark=remark,
        offered_plan=plan_view(page, offered, layout.plan, reveal=reveal) if offered else None,
        always=standing.in_words(hold, offer) if not remark and standing.adds_to(page.tx, hold, offer) else [],
        exposure=next(iter(page.find(1, run=hold.run, kind="exposure")), None),
        labels=run_history.labels_of(page.tx, hold.run),
        reads=reads[: layout.reads][::-1],
        more_reads=len(reads) > layout.reads,
        cannot_approve=cannot_approve,
        is_decisive=is_decisive,
        cannot_undo=why_denial_stands(page, hold),
        stopped=bool(run and run.stopped),
    )


def why_denial_stands(page: PageContext, hold: Hold) -> str | None:
    """Why the viewer cannot take a denial of the hold back. None if they can."""
    try:
        approvals.without_denial(page.installation, page.tx, hold, page.viewer.approver, page.now)
    except HoldError as error:
        return str(error)
    return None


def _effect_of_approving(page: PageContext, hold: Hold) -> tuple[str | None, bool]:
    """Why the viewer cannot approve, if so, and whether their approval would let the call run."""
    try:
        require_its_tool(page.installation.config, page.tx, hold)
        return None, hold.approved_by(page.viewer.approver, hold.expires).state == "approved"
    except HoldError as error:
        return str(error), False
