import subprocess
import sys

SCRIPT = """
import dns.resolver, trio

def no_name_server(*_, **__):
    raise dns.resolver.NoResolverConfiguration

dns.resolver.BaseResolver.__init__ = no_name_server
from overlay.net import libp2p_transport
from overlay.wire.identity import Identity

async def main():
    async with libp2p_transport(listen=["/ip4/127.0.0.1/tcp/0"], server=True)(Identity()) as node:
        assert node.addrs

trio.run(main)
"""


def test_a_host_starts_on_a_machine_with_no_name_server():
    subprocess.run([sys.executable, "-c", SCRIPT], check=True, timeout=120)
