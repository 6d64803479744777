import pytest


@pytest.fixture
async def server(world):
    return await world.start("server", server=True)
