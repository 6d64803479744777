"""python -m tests.fuzz records|messages|frames|history|http [SECONDS]. Needs atheris."""

import logging
import sys
import tempfile
import threading
from concurrent.futures import Future
from pathlib import Path

import atheris
import structlog
import trio
from trio.testing import MockClock

INSTRUMENTED = ["overlay", "recsys.pooling", "recsys.describers"]
if sys.argv[1:2] == ["http"]:
    INSTRUMENTED += ["h11", "h2", "hpack", "hypercorn", "hyperframe", "starlette", "wsproto"]

with atheris.instrument_imports(include=INSTRUMENTED):
    from overlay.wire import limits
    from tests.fuzz.targets import TARGETS, trust_signatures
    from tests.kit.world import World


def main(name, seconds="600"):
    limits.WORK_BURST = limits.REQUEST_BURST = limits.BYTE_BURST = 10**15  # junk would be made to wait
    target, ready = TARGETS[name](), Future()
    # The fuzzer's own pauses between inputs are shorter than this, so time jumps only when an input waits.
    clock = MockClock(autojump_threshold=0.01)
    folder = Path(tempfile.mkdtemp(prefix=f"fuzz-{name}-"))
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger(logging.ERROR))

    async def host():
        async with trio.open_nursery() as nursery:
            ready.set_result((await target.start(World(folder, nursery)), trio.lowlevel.current_trio_token()))
            await trio.sleep_forever()

    async def feed(data):
        clock.jump(0.1)
        await target.feed(data)

    async def run_here(function, *arguments, **options):
        return function(*arguments)

    trio.to_thread.run_sync = run_here  # the virtual clock would race ahead of a thread
    # libFuzzer wants the main thread.
    threading.Thread(target=lambda: trio.run(host, clock=clock), daemon=True).start()
    seeds, token = ready.result(timeout=300)
    trust_signatures(target, setattr)
    (corpus := folder / "corpus").mkdir()
    for number, seed in enumerate(seeds):
        (corpus / str(number)).write_bytes(seed)
    options = [f"-max_total_time={seconds}", "-timeout=10", "-max_len=8192", f"-artifact_prefix={folder}/"]
    atheris.Setup(
        [name, str(corpus), *options], lambda data: trio.from_thread.run(feed, data, trio_token=token)
    )
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
