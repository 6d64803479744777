"""Opens the home when the page says how, and then serves the page until the worker ends."""

from overlay.browser.peer import platform  # noqa: F401

# isort: split
import gc
import json
import math
import random
import re
import sys
import traceback
from pathlib import Path
from typing import Any

import numpy.random  # noqa: F401 (what is imported by now is in the snapshot)
import outcome
import trio

from overlay.browser.peer import pictures, serving
from overlay.browser.peer.arriving import options_for, server_at
from overlay.browser.peer.bridge import bridge
from overlay.browser.peer.loop import Loop
from overlay.browser.peer.transport import Network
from overlay.opening import open_peer
from overlay.peer import Peer
from overlay.web.access import Access
from overlay.web.guard import Guard
from recsys.errors import UserError

serving.leave_out_routes()
from overlay.web.api import attach, build_api  # noqa: E402

_app = build_api()


class Worker:
    """Its public attributes are what worker/main.js calls."""

    peer: Peer

    def __init__(self, home: Path) -> None:
        self._home = home
        orders, self._orders = trio.open_memory_channel[dict[str, Any]](math.inf)
        requests, self._requests = trio.open_memory_channel[Any](math.inf)
        self.hear = lambda order: orders.send_nowait(json.loads(order))
        self.request = requests.send_nowait
        loop = Loop()
        self.turn, self.time_up, self.settle = loop.turn, loop.time_up, bridge.settle
        loop.run(self._run, self._ended)

    async def _run(self) -> None:
        async for order in self._orders:
            if "open" in order:
                try:
                    await self._serve(**order["open"])
                except UserError as error:
                    if hasattr(self, "peer"):
                        raise
                    _tell(refused=str(error))

    async def _serve(self, site: str, **typed: str) -> None:
        options, network = await options_for(site, _device_name(), **typed), Network(server_at(site))
        # A peer waits for its servers as it starts, and a phone's connection may be slow to fail. So it
        # starts as if it were offline, and then wakes.
        network.dialler.paused = asleep = not typed.keys() & {"link", "words"}
        async with open_peer(self._home, transport=network.running, asleep=asleep, **options) as peer:
            self.peer, access = peer, Access(0)
            peer.delivery.site.came_from(site)
            attach(_app, peer, access)
            _app.state.prepare_picture = pictures.prepare_picture
            _app.state.prepare_avatar = pictures.prepare_avatar
            peer.context.spawn(self._answer_all, Guard(_app, access), access)
            await bridge.flush()
            _tell(opened=True)
            network.dialler.paused, network.on_change = False, peer.wake
            peer.wake()
            async for order in self._orders:
                with peer.context.contained("following the page"):
                    if order.get("awake"):
                        network.links.check()
                        peer.wake()
                    else:
                        # A phone may kill a hidden page with no warning, so this may be the last chance.
                        peer.save_counts()
                        peer.context.spawn(peer.finish_sending)

    async def _answer_all(self, app: Guard, access: Access) -> None:
        async for exchange in self._requests:
            self.peer.context.spawn(serving.answer, app, access, exchange)

    def _ended(self, result: outcome.Error) -> None:
        traceback.print_exception(result.error)
        _tell(failed=type(result.error).__name__)


def finish_importing() -> str:
    """Gives, as JSON, the files that will not be read again."""
    gc.collect()
    gc.freeze()  # collections then skip the imports' objects, and full ones come sooner
    paths = [getattr(module, "__file__", None) or "" for module in list(sys.modules.values())]
    return json.dumps([path for path in paths if path.endswith((".pyc", ".so"))])


def start(home: str, js: Any) -> Worker:
    global worker
    bridge.js = js
    random.seed()  # each start from one snapshot would otherwise draw the same numbers
    worker = Worker(Path(home))
    return worker


def _device_name() -> str:
    system = re.search("iPhone|iPad|Android|Windows|Mac|Linux", bridge.js.userAgent.replace("Linux; ", ""))
    return f"Browser on {system[0]}" if system else "Browser"


def _tell(**news: object) -> None:
    bridge.js.tell(json.dumps(news))


worker: Worker
