"""A gateway that is told to stop waits for its running calls, and for nothing else."""

import asyncio

import pytest

from onplan.config import load_config
from onplan.server.gateway import Gateway


@pytest.mark.parametrize("turns", range(3))
def test_a_call_that_ends_just_as_the_gateway_stops_is_not_waited_for(installation, turns):
    waits = []

    async def call():
        pass

    async def main():
        gateway = Gateway(load_config(installation.configure().file))
        gateway.spawn(call())
        for _ in range(turns):
            await asyncio.sleep(0)
        await gateway.drain(lambda: waits.append(None) or len(waits) > 100)
        await gateway.close()

    asyncio.run(main())
    assert len(waits) <= 1
