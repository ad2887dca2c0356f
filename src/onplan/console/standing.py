"""The page of standing approvals: those in force, and those that the last day's answers offer."""

from onplan.console.page_context import PageContext
from onplan.core.jsonvalue import JsonObject
from onplan.core.standing.pattern import StandingApproval
from onplan.core.standing.words import described
from onplan.mediator.admission import standing

_PER_PAGE = 100
_OFFERS = 10


def approvals_page(page: PageContext) -> JsonObject:
    approvals = page.tx.standing.in_force(page.viewer.tenant)[::-1]
    skip = page.number("skip", 0)
    lately = standing.answered_lately(page.tx, page.now, page.viewer.tenant)
    return {
        "standing": in_words(page, approvals[skip : skip + _PER_PAGE]),
        "total": len(approvals),
        "skip": skip,
        "next_skip": skip + _PER_PAGE if len(approvals) > skip + _PER_PAGE else None,
        "offers": [
            (hold, standing.in_words(hold, standing.offer_of(page.tx, hold, page.now))) for hold in lately[:_OFFERS]
        ],
    }


def in_words(page: PageContext, approvals: list[StandingApproval]) -> list[tuple[StandingApproval, str, str | None]]:
    """Each approval, what it covers, and why it lets no call run, if so."""
    config = page.installation.config
    return [
        (each, described(each.pattern, each.caller, each.project), standing.why_idle(config, page.tx, each))
        for each in approvals
    ]
