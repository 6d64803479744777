"""A small internet in network namespaces of its own: a server, and homes behind masquerading routers.

Nothing joins it to this machine's network.
"""

import os
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

SERVER_IP = "198.51.100.1"
_TOOLS = ("ip", "nft", "vde_switch", "wirefilter")
_ROUTER = """
table ip router {{
  chain nat {{ type nat hook postrouting priority 100; oifname "wan" masquerade {ports}; }}
  chain input {{ type filter hook input priority 0; iifname "wan" drop; }}
  chain forward {{
    type filter hook forward priority 0;
    iifname "wan" ct state new drop
    numgen random mod 100 < {loss} drop
  }}
  chain partition {{ type filter hook forward priority -1; }}
}}
"""


def why_unavailable():
    if sys.platform != "linux" or os.geteuid():
        return "network namespaces need root on Linux"
    if not all(map(shutil.which, _TOOLS)):
        return "needs iproute2, nftables, vde-switch and vde-wirefilter"
    if not os.access("/dev/net/tun", os.W_OK) or subprocess.run(["unshare", "--net", "true"]).returncode:
        return "this machine allows no network namespaces or tap devices"
    return None


class Internet:
    def __init__(self, stack, folder):
        self._stack = stack
        self._folder = folder
        self._homes = 0
        for name in ("internet", "server"):
            self._add(name)
        self._ip("internet", "link add core type bridge", "link set core up")
        self._wire("internet", "server", "wan")
        self._ip("internet", "link set cable master core")
        self._ip("server", f"addr add {SERVER_IP}/24 dev wan")

    def add_home(self, name, *, delay_ms, loss_percent, keeps_ports):
        """The delay and the loss apply in each direction of the home's line."""
        self._homes += 1
        router, line = f"{name}-router", f"line{self._homes}"
        for each in (name, router):
            self._add(each)
        self._wire(router, name, "lan")
        self._ip(router, "addr add 192.168.1.1/24 dev cable")
        self._ip(name, "addr add 192.168.1.2/24 dev lan", "route add default via 192.168.1.1")
        self._delayed_line(line, delay_ms)
        self._ip("internet", f"link set {line} master core up", f"link set {line}far netns {_full(router)}")
        self._ip(router, f"link set {line}far down name wan", "link set wan up")
        self._ip(router, f"addr add 198.51.100.{10 + self._homes}/24 dev wan")
        self.run(router, "sh", "-c", "echo 1 > /proc/sys/net/ipv4/ip_forward")
        rules = _ROUTER.format(ports="" if keeps_ports else "fully-random", loss=loss_percent)
        self.run(router, "nft", "-f", "-", input=rules)

    @contextmanager
    def partitioned(self, name):
        self.run(f"{name}-router", "nft", "add rule ip router partition drop")
        yield
        self.run(f"{name}-router", "nft", "flush chain ip router partition")

    def run(self, name, *command, **options):
        done = subprocess.run(_inside(name, command), capture_output=True, text=True, timeout=60, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def start(self, name, *command, **options):
        process = self._stack.enter_context(subprocess.Popen(_inside(name, command), text=True, **options))
        self._stack.callback(process.kill)
        return process

    def _delayed_line(self, line, delay_ms):
        """Two tap devices with wirefilter between them, as not every kernel has netem."""
        self._ip("internet", f"tuntap add {line} mode tap", f"tuntap add {line}far mode tap")
        hub = self._folder / line
        quiet = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self.start("internet", "vde_switch", "--hub", "--tap", f"{line}far", "--sock", hub, **quiet)
        wait_until(lambda: (hub / "ctl").exists())
        self.start("internet", "wirefilter", "-v", f"{hub}:tap://{line}", "-d", delay_ms, **quiet)
        self._ip("internet", f"link set {line} up", f"link set {line}far up")
        wait_until(lambda: self.run("internet", "ip", "link").count("NO-CARRIER") == 0)

    def _add(self, name):
        subprocess.run(["ip", "netns", "add", _full(name)], check=True)
        self._stack.callback(subprocess.run, ["ip", "netns", "delete", _full(name)])
        self._ip(name, "link set lo up")

    def _wire(self, near, far, device):
        self._ip(near, f"link add cable type veth peer name {device} netns {_full(far)}", "link set cable up")
        self._ip(far, f"link set {device} up")

    def _ip(self, name, *commands):
        self.run(name, "ip", "-batch", "-", input="\n".join(commands) + "\n")


@contextmanager
def internet(folder):
    with ExitStack() as stack:
        yield Internet(stack, folder)


def wait_until(condition, seconds=10, pause=0.05):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(pause)


def _full(name):
    return f"p2pcf-{os.getpid()}-{name}"


def _inside(name, command):
    return ["ip", "netns", "exec", _full(name), *map(str, command)]
