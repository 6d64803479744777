"""A network namespace with no way out, a name server of its own, and a record of all that tries to leave.

`python -m tests.quiet.watch FOLDER COMMAND...` must be started by `unshare --net --mount`, as `watched` does.
"""

import json
import os
import shutil
import socket
import struct
import subprocess
import sys
import threading
from pathlib import Path

import dns.message
import dns.rcode
import dns.rdatatype
import dns.rrset

OWN, GATEWAY = "192.0.2.2", "192.0.2.1"
OWN6, GATEWAY6 = "2001:db8::2", "2001:db8::1"
SERVER_NAME = "feed.example.org"  # the one name that resolves, to OWN
_ROOT = Path(__file__).parents[2]
_HERE = {"127.0.0.1", "::1", OWN, OWN6}
_END = b"the command has ended"
# Both ends of the cable stay in the namespace. Programs see a way to the internet, and nobody is there.
_NETWORK = f"""
link set lo up
link add wan type veth peer name nowhere
link set wan up
link set nowhere up
addr add {OWN}/24 dev wan
addr add {OWN6}/64 dev wan nodad
neigh add {GATEWAY} lladdr 02:00:00:00:00:01 dev wan
neigh add {GATEWAY6} lladdr 02:00:00:00:00:01 dev wan
route add default via {GATEWAY}
route add default via {GATEWAY6}
"""


def why_unavailable():
    if sys.platform != "linux" or os.geteuid() or not shutil.which("ip"):
        return "network namespaces need root on Linux, and iproute2"
    if subprocess.run(["unshare", "--net", "--mount", "true"]).returncode:
        return "this machine allows no network namespaces"
    return None


def watched(folder, *arguments):
    """Run Python with `arguments` as a new user would. Returns the names looked up and the places dialled."""
    (home := folder / "user").mkdir()
    # Nothing else is passed on, since a variable such as CI can itself turn a library's reports off.
    kept = {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ}
    python = [sys.executable, "-m", "tests.quiet.watch", folder, sys.executable, *arguments]
    subprocess.run(
        ["unshare", "--net", "--mount", *python], env={**kept, "HOME": home}, cwd=_ROOT, check=True
    )
    seen = json.loads((folder / "seen.json").read_text())
    return set(seen["names"]), set(seen["dialled"])


def _serve_names(listener, names):
    while True:
        data, asker = listener.recvfrom(4096)
        query = dns.message.from_wire(data)
        question, reply = query.question[0], dns.message.make_response(query)
        names.add(name := question.name.to_text(omit_final_dot=True))
        if name != SERVER_NAME:
            reply.set_rcode(dns.rcode.NXDOMAIN)
        elif question.rdtype == dns.rdatatype.A:
            reply.answer.append(dns.rrset.from_text(question.name, 60, "IN", "A", OWN))
        listener.sendto(reply.to_wire(), asker)


def _note_packets(cable, dialled):
    """Each TCP or UDP packet for the outside, multicast included. The kernel's own chatter is neither."""
    while not (frame := cable.recv(65536)).endswith(_END):
        kind, packet = frame[12:14], frame[14:]
        if kind == b"\x08\x00":
            protocol, host, body = packet[9], socket.inet_ntoa(packet[16:20]), packet[(packet[0] & 15) * 4 :]
        elif kind == b"\x86\xdd":
            protocol, host, body = packet[6], socket.inet_ntop(socket.AF_INET6, packet[24:40]), packet[40:]
        elif kind == b"\x08\x06":  # ARP, which comes before a dial of a neighbour
            dialled.add(socket.inet_ntoa(packet[24:28]))
            continue
        else:
            continue
        if protocol in (socket.IPPROTO_TCP, socket.IPPROTO_UDP) and host not in _HERE:
            dialled.add(f"{host} port {struct.unpack_from('>H', body, 2)[0]}")


def main(folder, *command):
    assert [name for _, name in socket.if_nameindex() if name != "lo" and _is_up(name)] == [], "not isolated"
    subprocess.run(["ip", "-batch", "-"], input=_NETWORK.lstrip(), text=True, check=True)
    # The second file keeps look-ups from going to a caching daemon outside the namespace.
    for name, text in ("resolv.conf", "nameserver 127.0.0.1\n"), ("nsswitch.conf", "hosts: files dns\n"):
        (file := Path(folder, name)).write_text(text)
        subprocess.run(["mount", "--bind", file, f"/etc/{name}"], check=True)

    names, dialled = set(), set()
    listener = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    listener.bind(("127.0.0.1", 53))
    threading.Thread(target=_serve_names, args=(listener, names), daemon=True).start()
    cable = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
    cable.bind(("nowhere", 3))  # 3 stands for every protocol
    noting = threading.Thread(target=_note_packets, args=(cable, dialled), daemon=True)
    noting.start()

    status = subprocess.call(command)
    socket.socket(socket.AF_INET, socket.SOCK_DGRAM).sendto(_END, (GATEWAY, 9))
    noting.join()
    Path(folder, "seen.json").write_text(json.dumps({"names": list(names), "dialled": list(dialled)}))
    sys.exit(status)


def _is_up(interface):
    return bool(subprocess.check_output(["ip", "link", "show", "dev", interface, "up"]))


if __name__ == "__main__":
    main(*sys.argv[1:])
