"""Nothing is looked up or dialled that the user did not name."""

import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from overlay.discover.model import NAME, download
from testnet.drivers.chromium import CHROMIUM
from tests.quiet.watch import GATEWAY, GATEWAY6, SERVER_NAME, watched, why_unavailable

isolated = pytest.mark.skipif(bool(reason := why_unavailable()), reason=reason or "")

TALKER = f"""
import contextlib, socket
with contextlib.suppress(OSError):
    socket.getaddrinfo("reports.example.com", 443)
with contextlib.suppress(OSError):
    socket.create_connection(("{GATEWAY}", 443), timeout=0.2)
socket.socket(socket.AF_INET6, socket.SOCK_DGRAM).sendto(b"hello", ("{GATEWAY6}", 123))
"""


@isolated
def test_the_watch_sees_a_look_up_and_a_dial(tmp_path):
    dialled = {f"{GATEWAY} port 443", f"{GATEWAY6} port 123"}
    assert watched(tmp_path, "-c", TALKER) == ({"reports.example.com"}, dialled)


@isolated
@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
@pytest.mark.timeout(600)
def test_no_feature_reaches_for_anything_but_the_server_that_was_named(tmp_path):
    assert watched(tmp_path, "-m", "tests.quiet.tour", tmp_path, download()) == ({SERVER_NAME}, set())
    assert [path for path in (tmp_path / "user").rglob("*") if "onnxruntime" in str(path).lower()] == []


def test_the_model_s_download_asks_for_the_model_and_reports_nothing(tmp_path):
    requests = []

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            requests.append((self.path, self.headers["User-Agent"]))
            self.send_error(404)

        do_GET = do_POST = do_HEAD

    with HTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        settings = {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HOME": str(tmp_path)}
        settings |= {name: os.environ[name] for name in ("PYTHONPATH", "SYSTEMROOT") if name in os.environ}
        script = "from overlay.discover.model import download; download()"
        result = subprocess.run([sys.executable, "-c", script], env=settings, capture_output=True, text=True)
        hub.shutdown()
    assert "Could not download" in result.stderr and requests
    assert [path for path, _ in requests if not path.startswith(f"/{NAME}/")] == []
