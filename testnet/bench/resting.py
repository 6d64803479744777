"""What an idle `overlay-peer` process with 100 friends costs.

Two such peers sit behind masquerading routers in network namespaces, which needs root (`testnet.internet`).
One's friends stay online. The other's have all left, and a post waits for each. Every friend has 50 posts.
Reading the timeline begins a visit, with its cover, so that is measured apart from the idle time after it.
Bytes are whole Ethernet frames on the peer's own interface, in both directions.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import psutil
import trio

from overlay.social.notes.visits import VISIT_SECONDS
from testnet.internet.namespaces import SERVER_IP, Internet, internet
from testnet.network import open_testnet
from testnet.process import run

FRIENDS = 100
POSTS = 50
_LAST_ROUND_SECONDS = 30  # for the notes that end a visit
PEER = (sys.executable, "-c", "from overlay.cli import main; main()", "--json")


async def _be_friends() -> None:
    """Runs beside the servers. A line of input names a group, and gives each of its peers an invite."""
    async with open_testnet(servers=2, listen=[f"/ip4/{SERVER_IP}/tcp/0"]) as net:
        print(net.bootstrap[0], flush=True)
        while line := await trio.to_thread.run_sync(sys.stdin.readline, abandon_on_cancel=True):  # type: ignore[call-arg]
            group, invites = json.loads(line)
            names = [f"{group} {number}" for number in range(len(invites))]
            for peer, invite in zip(await net.start_all(names), invites, strict=True):
                with peer.context.db.transaction(durable=False):
                    for number in range(POSTS):
                        peer.posts.publish(f"Synthetic post {number}. " * 10)
                await peer.friends.accept(invite)
            await net.settle()
            await trio.sleep(5)
            if group == "offline":
                await net.each(names, net.stop)
            print("done", flush=True)


class _Subject:
    """A peer under measurement, in a namespace of its own."""

    def __init__(self, net: Internet, folder: Path, name: str, server: str) -> None:
        self.net, self.name, self.home = net, name, folder / name
        net.add_home(name)
        started = net.start(name, *PEER, "--home", self.home, "--bootstrap", server, stdout=subprocess.PIPE)
        assert started.stdout and json.loads(started.stdout.readline())["event"] == "ready"
        self.process = psutil.Process(started.pid)

    def command(self, *words: str) -> Any:
        return json.loads(self.net.run(self.name, *PEER, "--home", self.home, *words))

    def invites(self) -> Any:
        script = (
            "import json, sys; from overlay.cli.client import exchange; "
            "invite = lambda: exchange(sys.argv[1], 'POST', '/api/invites', None)['invite']; "
            f"print(json.dumps([invite() for _ in range({FRIENDS})]))"
        )
        return json.loads(self.net.run(self.name, sys.executable, "-c", script, self.home))

    def sample(self) -> tuple[float, float, int]:
        """Seconds, CPU-seconds and bytes so far."""
        (link,) = json.loads(self.net.run(self.name, "ip", "-json", "-stats", "link", "show", "lan"))
        traffic = link["stats64"]["rx"]["bytes"] + link["stats64"]["tx"]["bytes"]
        return time.monotonic(), sum(self.process.cpu_times()[:2]), traffic

    def report(self, start: tuple[float, float, int]) -> dict[str, float]:
        seconds, cpu, traffic = (now - then for now, then in zip(self.sample(), start, strict=True))
        return {
            "percent_of_a_core": 100 * cpu / seconds,
            "resident_mb": self.process.memory_info().rss / 1e6,
            "bytes_per_hour": traffic * 3600 / seconds,
        }


def resting_costs(seconds: float = 600) -> dict[str, dict[str, float]]:
    with tempfile.TemporaryDirectory() as folder, internet(Path(folder)) as net:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        friends = net.start("server", "env", f"TMPDIR={folder}", sys.executable, "-m", __name__, **pipes)
        assert friends.stdout
        server = friends.stdout.readline().strip()
        subjects = [_Subject(net, Path(folder), name, server) for name in ("offline", "online")]
        for subject in subjects:
            print(json.dumps([subject.name, subject.invites()]), file=friends.stdin, flush=True)
            done = friends.stdout.readline()
            assert done == "done\n"
            assert subject.command("status")["friends"] == FRIENDS
            assert len(subject.command("timeline")) > 0
            subject.command("post", "A synthetic post")
        figures = {}
        for phase, length in (("visit", VISIT_SECONDS + _LAST_ROUND_SECONDS), ("resting", seconds)):
            starts = [subject.sample() for subject in subjects]
            time.sleep(length)
            for subject, start in zip(subjects, starts, strict=True):
                figures[f"{phase}_friends_{subject.name}"] = subject.report(start)
        return figures


if __name__ == "__main__":
    run(_be_friends)
