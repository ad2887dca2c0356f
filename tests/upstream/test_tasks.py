"""A bounded wait ends when it is cancelled. One that went on would hold up a shutdown."""

import asyncio

import pytest

from onplan.upstream.tasks import is_set_within


@pytest.mark.parametrize("turns", range(4))
def test_a_wait_that_is_cancelled_just_after_its_event_is_set_still_ends(turns):
    async def wait_again_and_again(event):
        while await is_set_within(event, 1):
            event.clear()

    async def main():
        event = asyncio.Event()
        waiting = asyncio.create_task(wait_again_and_again(event))
        await asyncio.sleep(0.01)
        event.set()
        for _ in range(turns):
            await asyncio.sleep(0)
        waiting.cancel()
        await asyncio.wait([waiting])
        return waiting.cancelled()

    assert asyncio.run(main())
