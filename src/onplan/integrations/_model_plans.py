"""Declares the plans that the acting model writes with `declare_plan`: its first plan, and its amendments."""

from collections.abc import Sequence

from onplan.core.errors import InvalidPlan, Refused
from onplan.core.jsonvalue import digest
from onplan.core.plans import plan_tool
from onplan.core.plans.declaration import as_json
from onplan.integrations._replies import GuardRefusal
from onplan.integrations._state import CallKey, Declared, RunMemory, Turn
from onplan.mediator.admission.request import Request
from onplan.mediator.planner.function_tools import FunctionTools
from onplan.sdk.session_pair import SessionPair

_ONE_PLAN = "Not declared: a turn takes one plan, and this turn has one. Put all the steps in one plan."
_PLAN_WAITS = (
    f"Not run: the plan of this turn needed a person's answer. See what {plan_tool.NAME} returned, "
    "and make this call again if the plan is approved."
)


class ModelPlans:
    """A turn's plan is declared before the turn's other calls, whose results the model has not seen.

    While that plan is a question to a person, or was denied, the other calls do not run: each would ask again.
    """

    def __init__(self, session: SessionPair, memory: RunMemory, functions: FunctionTools) -> None:
        self._session = session
        self._memory = memory
        self._functions = functions

    def start_turn(self, calls: Sequence[Request]) -> None:
        """Declares the turn's first valid plan. The model is told the outcome when the framework runs that call."""
        with self._memory.lock:
            self._memory.turn = None
            for request in calls:
                if request.name == plan_tool.NAME and isinstance(declared := self._declare(request), Declared):
                    self._memory.turn = Turn(key_of(request), declared, frozenset(map(key_of, calls)))
                    return

    def outcome(self, request: Request) -> Declared | GuardRefusal:
        """What has become of this plan by now. Declaring an amendment again only asks for its answer."""
        with self._memory.lock:
            turn, key = self._memory.turn, key_of(request)
            if turn and key == turn.plan and turn.declared.hold_id is None:
                return turn.declared
            if turn and key != turn.plan and key in turn.calls:
                return GuardRefusal("not_in_plan", _ONE_PLAN)
            return self._declare(request)

    def refusal_beside(self, request: Request) -> GuardRefusal | None:
        """Why a call cannot run beside the plan of its turn, if it cannot."""
        turn = self._memory.turn
        if turn and (turn.declared.hold_id or turn.declared.is_refused) and key_of(request) in turn.calls:
            return GuardRefusal("not_in_plan", _PLAN_WAITS)
        return None

    def _declare(self, request: Request) -> Declared | GuardRefusal:
        try:
            if request.args_problem:
                raise InvalidPlan(f"The arguments are refused: {request.args_problem}.")
            plan = self._functions.checked(self._functions.with_real_names(as_json(request.args, None)))
            token = self._session.blocking.start_plan({"steps": plan.steps, "goal": plan.goal})
        except InvalidPlan as error:
            return GuardRefusal("invalid_arguments", f"{error} Correct the plan and declare it again.")
        except Refused as refused:
            return Declared(str(refused), is_refused=True)
        return Declared(token.message, token.hold_id)


def key_of(request: Request) -> CallKey:
    return request.name, digest(request.args)
