"""Breaking a peer of ours on purpose, to show that a case can fail."""

from tests.conformance.targets import run_in_memory


class Faults(dict):
    """A decorator that collects faults by name, each with the section or case that must catch it."""

    def __call__(self, section):
        def register(fault):
            self[fault.__name__] = section, fault

        return register


def nothing(*arguments, **options):
    return None


async def expect_caught(world, patch, section, fault):
    peer = await world.start("target", server=True)
    fault(peer, patch)
    failures = [result for result in await run_in_memory(world, peer, section) if result.outcome == "failed"]
    assert failures
    assert all(result.requirement and result.expected != result.actual for result in failures)
