"""Every feature once, by its commands: `python -m tests.quiet.tour FOLDER MODEL`, in a watched namespace."""

import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import PIL.Image

from testnet.drivers.chromium import launch
from tests.cli.processes import PeerProcess, eventually, overlay_peer
from tests.evaluation.logs import community, write_log
from tests.items.samples import two_tastes, write_ratings
from tests.quiet.watch import OWN, SERVER_NAME

# onnxruntime, left to itself, looks up its server some seconds after it is loaded.
_REPORT_SECONDS = 30
_SCREENS = ("", "notifications", "people", "circles", "pools", "discover", "privacy", "settings")


def recsys(folder):
    def run(*arguments):
        program = [sys.executable, "-c", "import recsys.cli; recsys.cli.main()"]
        subprocess.run([*program, *arguments], check=True, stdout=subprocess.DEVNULL)

    log, ratings, queries = write_log(community(), folder / "log"), folder / "all.csv", folder / "queries.csv"
    write_ratings(ratings, two_tastes())
    queries.write_text("user,time\nu01,1700900000\n")
    run("evaluate", *log, "--ranker", "private", "--report", folder / "report")
    run("rank", *log, "--queries", queries, "--out", folder / "top.csv")
    run("fit", folder / "log", "--sample", "50")
    run("items", ratings, "--out", folder / "picks.csv")
    run("evaluate-items", ratings)


def posts(folder, alice, bob):
    bob("accept", alice("invite")["invite"])
    PIL.Image.new("RGB", (64, 64), "teal").save(picture := folder / "teal.png")
    alice("profile", "--picture", picture)
    post = alice("post", "Rye bread: https://bakery.example.com/rye", "--public", "--image", picture)["id"]
    eventually(lambda: bob("timeline"))
    bob("picture", post, folder / "teal.webp")
    bob("react", post, "like")
    bob("reply", post, "See http://mill.example.com")
    eventually(lambda: alice("reactions", post))
    eventually(lambda: bob("search", "bread"))
    bob("similar", post)
    bob("discover", "people")


def groups(folder, alice, bob):
    alice("circle", "create", "Choir")
    bob("accept", alice("circle", "invite", "Choir")["invite"], "--yes")
    alice("post", "Friday", "--circle", "Choir")
    (films := folder / "films.csv").write_text("item,title\n1,Up\n2,Heat\n3,Ran\n")
    alice("pool", "create", "films", films)
    bob("pool", "join", alice("pool", "invite", "films")["invite"])
    bob("pool", "rate", "films", "Up", "4")
    bob("pool", "status", "films")


def page(peer):
    """The browser resolves no name, for its maker's services would. So its requests are checked instead."""
    from playwright.sync_api import sync_playwright

    origin, requests = peer.ready["url"].partition("/#")[0], []
    with sync_playwright() as playwright, launch(playwright) as browser:
        tab = browser.new_page()
        tab.on("request", lambda request: requests.append(request.url))
        tab.goto(peer.ready["url"])
        tab.get_by_role("heading", name="Home").wait_for()
        tab.goto(f"{origin}/#/post/{peer('search', 'bread')[0]['id']}")
        tab.locator(".gallery img").wait_for()
        for screen in _SCREENS:
            tab.goto(f"{origin}/#/{screen}")
            tab.locator(".skeleton").first.wait_for(state="detached")
    assert [url for url in requests if not url.removeprefix("blob:").startswith(origin + "/")] == []


def upkeep(folder, peer):
    peer("export", folder / "export")
    peer("metrics")
    assert overlay_peer("--home", peer.home, "--json", "doctor").stdout
    for home, command in (peer.home, "backup"), (folder / "restored", "restore"):
        done = overlay_peer("--home", home, command, folder / "backup", input="rye " * 6)
        assert done.returncode == 0, done.stderr


def main(folder, model):
    server, alice, bob = peers = [PeerProcess(folder / name) for name in ("server", "alice", "bob")]
    with ExitStack() as stack:
        for peer in peers:
            stack.callback(peer.kill)
        server.start("--bootstrap", "--listen", f"/ip4/{OWN}/tcp/4001").wait_ready()
        for peer in alice, bob:
            address = f"/dns4/{SERVER_NAME}/tcp/4001/p2p/{server.id}"
            peer.start("--bootstrap", address, "--listen", "/ip4/0.0.0.0/tcp/0")
        for peer in alice, bob:
            peer.wait_ready()("discover", "on", "--model", model)
        loaded = time.monotonic()
        posts(folder, alice, bob)
        groups(folder, alice, bob)
        page(bob)
        upkeep(folder, alice)
        recsys(folder)
        time.sleep(max(loaded + _REPORT_SECONDS - time.monotonic(), 0))
        for peer in peers:  # A library may also report as its process ends.
            peer.process.terminate()
            peer.process.wait()


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
