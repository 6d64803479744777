"""Timing a home in Chromium, where the page asks the peer in its worker through the same routes."""

import base64
import json
import shutil
import socket
from collections.abc import AsyncIterator, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import psutil
import trio
from playwright.sync_api import sync_playwright

from recsys.errors import UserError
from testnet.bench.actions.computer import rest
from testnet.bench.actions.scene import Action, Scene
from testnet.bench.actions.timing import Face, NotOffered, Times, time_actions, while_working
from testnet.bench.five_years.homes import OWNER, SERVER, open_copy
from testnet.drivers.phone import Phone
from testnet.drivers.static import serve_folder
from testnet.network import Testnet

# The clock is the page's, so that the way to Playwright and back does not count.
_REQUEST = """async ([method, path, type, encoded, wanted]) => {
  const body = type ? Uint8Array.from(atob(encoded), (letter) => letter.charCodeAt(0)) : undefined;
  const headers = type ? { "Content-Type": type } : {};
  const began = performance.now();
  const response = await fetch(`/api${path}`, { method, body, headers });
  const kind = response.headers.get("Content-Type") ?? "";
  let text = "";
  if (kind.startsWith("text/event-stream")) {
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    while (!(await reader.read()).value.includes("data"));
    await reader.cancel();
  } else text = await response.text();
  const ms = performance.now() - began;
  return [response.status, ms, !response.ok || (wanted && kind.includes("json")) ? text : ""];
}"""
_STARTED = "performance.getEntriesByName('peer')[0].startTime"
_PEER = "__import__('sys').modules['overlay.browser.peer.main'].worker.peer"


class Tab:
    """Playwright works only in the thread that started it, so any thread's calls are passed to that one."""

    def __init__(self, thread: ThreadPoolExecutor, phone: Phone) -> None:
        self._thread, self._phone = thread, phone
        self._renderers: list[psutil.Process] = []

    def open(self) -> Times:
        """In a browser that has just been started. Gives the time until the peer works."""
        self._do(self._phone.close)
        page = self._do(self._phone.reopen)
        self._renderers = [each for each in self._phone.processes() if _is_renderer(each)]
        return Times(self._do(page.evaluate, _STARTED), 1000 * self.cpu_seconds())

    def ask(self, route: str, body: object) -> Any:
        return json.loads(self._request(route, body, wanted=True)[1] or "null")

    async def act(self, scene: Scene, action: Action) -> float:
        route, body = scene.fill(action.route), scene.fill(action.body)
        return (await trio.to_thread.run_sync(self._request, route, body))[0]

    async def holds(self, condition: str) -> bool:
        """`condition` is Python, about `peer`."""
        code = f"(lambda peer: bool({condition}))({_PEER})"
        return bool(await trio.to_thread.run_sync(self._do, self._phone.python, code))

    def cpu_seconds(self) -> float:
        """Of the page and its worker. The system counts it in steps of 10 ms."""
        spent = 0.0
        for process in self._renderers:
            with suppress(psutil.NoSuchProcess):
                spent += sum(process.cpu_times()[:2])
        return spent

    def _request(self, route: str, body: object, wanted: bool = False) -> tuple[float, str]:
        kind = (
            ""
            if body is None
            else "application/octet-stream"
            if isinstance(body, bytes)
            else "application/json"
        )
        encoded = base64.b64encode(body if isinstance(body, bytes) else json.dumps(body).encode()).decode()
        status, ms, text = self._do(
            self._phone.page.evaluate, _REQUEST, [*route.split(), kind, encoded, wanted]
        )
        if status == 403 and "needs a computer" in text:
            raise NotOffered
        if status >= 400:
            raise UserError(f"{route} gave {status}: {text}")
        return float(ms), text

    def _do(self, work: Callable[..., Any], *arguments: object) -> Any:
        return self._thread.submit(work, *arguments).result()


def _is_renderer(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return "--type=renderer" in " ".join(process.cmdline())
    return False


async def time_in_browser(
    folder: Path, site: Path, actions: Mapping[str, Action], rounds: int
) -> dict[str, Times]:
    """`site` holds the site's files."""
    async with open_copy(folder) as (net, facts):
        # One start tells the home of its server's WebSocket address, as an invite would have.
        home = (await net.start(OWNER, bootstrap=net.servers[SERVER].addrs)).home
        await net.stop(OWNER)
        async with _open_tab(home, site, net.folder / "profile") as tab:
            start = await trio.to_thread.run_sync(tab.open)
            with trio.fail_after(300):
                while not await tab.holds("peer.delivery.servers.live"):
                    await trio.sleep(0.2)
            await _rest(net, tab)
            figures = {"start/browser": start._replace(then=1000 * tab.cpu_seconds() - start.cpu)}
            face = Face(_is_offered, tab.act, tab.cpu_seconds)
            with socket.create_server(("127.0.0.1", 0)) as listener:
                scene, label = Scene(net, facts, tab.ask, listener), f"Timing {folder.name} in Chromium"
                return figures | await time_actions(
                    scene, actions, {"browser": face}, partial(_rest, net, tab), rounds, label
                )


def _is_offered(action: Action) -> bool:
    return bool(action.route) and action.in_browser and not action.on_server


async def _rest(net: Testnet, tab: Tab) -> None:
    await rest(net)
    busy = partial(tab.holds, "peer.history.busy or peer.delivery.outbox.sending")
    await while_working(busy, tab.cpu_seconds, 0.1)


@asynccontextmanager
async def _open_tab(home: Path, site: Path, profile: Path) -> AsyncIterator[Tab]:
    """Moves `home` into a browser, which has saved its snapshot of Python by then."""

    def prepare() -> None:
        phone.join(OWNER)
        shutil.move(home, site / "home")
        phone.plant_home(site / "home")
        shutil.rmtree(site / "home")
        phone.reopen()

    with ThreadPoolExecutor(1) as thread, serve_folder(site) as (url, _):
        playwright = thread.submit(lambda: sync_playwright().start()).result()
        phone = Phone(playwright, profile, url)
        try:
            await trio.to_thread.run_sync(thread.submit(prepare).result)
            yield Tab(thread, phone)
        finally:
            thread.submit(phone.close)
            thread.submit(playwright.stop)
