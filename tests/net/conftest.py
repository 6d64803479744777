import pytest
from structlog.testing import capture_logs

from tests.net.hosts import Hosts


@pytest.fixture
async def hosts(nursery):
    """A failure that production would only log fails the test."""
    with capture_logs() as logs:
        yield Hosts(nursery)
    assert not logs
