"""The Python SDK: `Client` and `Session`, and their async counterparts.

Each public method hands a coroutine to the client's `LoopThread`, so it can be called from any thread or event loop.
The coroutine goes to a `Mode`, which decides the call in this process (`local`) or asks a gateway (`remote`). A program
gets the same decisions in every mode.
"""

from onplan.sdk.asynchronous import AsyncClient, AsyncSession
from onplan.sdk.checks import Check
from onplan.sdk.planned_task import PlannedTask
from onplan.sdk.planner import Planner
from onplan.sdk.subscription import Subscription
from onplan.sdk.synchronous import Client, Session
from onplan.sdk.values import IntentToken, Result

__all__ = [
    "AsyncClient",
    "AsyncSession",
    "Check",
    "Client",
    "IntentToken",
    "PlannedTask",
    "Planner",
    "Result",
    "Session",
    "Subscription",
]
