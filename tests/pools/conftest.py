import pytest
import trio


@pytest.fixture(autouse=True)
def no_threads(request, monkeypatch):
    """The virtual clock would race ahead while a thread computes."""

    async def run_here(function, *arguments, **options):
        await trio.lowlevel.checkpoint()
        return function(*arguments)

    if "world" in request.fixturenames:
        monkeypatch.setattr(trio.to_thread, "run_sync", run_here)
