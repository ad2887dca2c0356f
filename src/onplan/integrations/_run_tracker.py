"""Watches a conversation in order to expose its run when needed, and declares the program's plan exactly once."""

from collections.abc import Iterable

from onplan.core.errors import InvalidPlan
from onplan.core.plans import plan_tool
from onplan.core.plans.declaration import WrittenPlan
from onplan.integrations._state import RunMemory
from onplan.mediator.admission.request import Request
from onplan.mediator.planner.function_tools import FunctionTools
from onplan.mediator.state.installation import logger
from onplan.sdk.session_pair import SessionPair


class RunTracker:
    """Exposes the run if the model is given a result that did not come through the guard, or an unseen history.

    The methods block, so an event loop calls them on a thread.
    """

    def __init__(
        self, session: SessionPair, memory: RunMemory, plan: WrittenPlan | None, functions: FunctionTools
    ) -> None:
        self._session = session
        self._memory = memory
        self._plan = plan
        self._functions = functions

    def expect_result(self, call_id: str | None) -> None:
        """Notes that this call's result comes through the guard, so the decision says whether it exposes the run."""
        if not self._memory.is_exposed:
            self._memory.own_calls.add(call_id)

    def before_model(self, *, has_replies: bool, results: Iterable[str | None]) -> None:
        """`has_replies` says that the model has spoken before. `results` are the ids of the tool results it gets."""
        memory = self._memory
        with memory.lock:
            # Even with its tool results cut out, an earlier reply can repeat what they said.
            if (has_replies and not memory.has_begun) or not memory.own_calls.issuperset(results):
                self.expose()
            self._begin()

    def before_call(self) -> None:
        with self._memory.lock:
            if not self._memory.has_begun:  # the call is from a turn that this guard did not see
                self.expose()
                self._begin()

    def expose(self) -> None:
        with self._memory.lock:
            if not self._memory.is_exposed:
                self._session.expose_run()
                self._memory.is_exposed = True
                self._memory.own_calls.clear()

    def _begin(self) -> None:
        if not self._memory.has_begun and self._plan is not None and not self._session.has_plan():
            self._declare(self._plan)
        self._memory.has_begun = True

    def _declare(self, plan: WrittenPlan) -> None:
        try:
            self._session.blocking.start_plan(self._functions.checked(plan).as_declared, plan.goal)
        except InvalidPlan as error:
            request = Request.of("tool", plan_tool.NAME, {"steps": plan.steps, "goal": plan.goal})
            if not self._session.refuse(request, "invalid_arguments", str(error)).allowed:
                raise
            logger.warning("onplan: the guard's plan is not declared, and observe mode goes on without it. %s", error)
