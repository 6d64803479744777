"""Chromium as a phone: a narrow window, storage that outlasts it, and a kill that gives no warning."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import psutil

from testnet.drivers.chromium import CHROMIUM, FLAGS, PHONE

if TYPE_CHECKING:
    from playwright.sync_api import BrowserContext, Page, Playwright

_CALL = """async ([method, path, body]) => {
  const headers = { "Content-Type": "application/json" };
  const response = await fetch(`/api${path}`, { method, headers, body: body && JSON.stringify(body) });
  const text = await response.text();
  if (!response.ok) throw new Error(`${response.status} ${text}`);
  return text && JSON.parse(text);
}"""
_ERASE = """async () => {
  const root = await navigator.storage.getDirectory();
  for await (const name of root.keys()) await root.removeEntry(name, { recursive: true });
  await new Promise((done) => (indexedDB.deleteDatabase("home").onsuccess = done));
}"""
# In the form that overlay/browser/worker/disk.js keeps files.
_PLANT_HOME = """async (names) => {
  const folder = await (await navigator.storage.getDirectory()).getDirectoryHandle("home", {create: true});
  for (const [number, name] of names.entries()) {
    const file = await (await folder.getFileHandle(String(number), {create: true})).createWritable();
    await file.write(`${number + 1} ${name}`);
    await file.write({type: "write", position: 4096, data: await (await fetch(`home/${name}`)).blob()});
    await file.close();
  }
}"""


class Phone:
    """A browser that keeps its profile in `folder` and opens the site at the address `site`."""

    def __init__(
        self, playwright: "Playwright", folder: Path, site: str, flags: Sequence[str] = (), **options: Any
    ) -> None:
        self._playwright, self.folder, self.site, self._flags = playwright, folder, site, flags
        self._options: dict[str, Any] = {"viewport": PHONE, "reduced_motion": "reduce", **options}
        self.context: BrowserContext | None = None

    def start(self) -> "Page":
        self.context = self._playwright.chromium.launch_persistent_context(
            self.folder, executable_path=CHROMIUM, args=[*FLAGS, *self._flags], **self._options
        )
        self.context.set_default_timeout(120_000)
        self.page: Page = self.context.pages[0]
        return self.page

    def open(self, url: str | None = None) -> "Page":
        if not self.context:
            self.start()
        self.page.goto("about:blank")
        self.page.goto(url or self.site)
        return self.page

    def reopen(self) -> "Page":
        self.open()
        return self.wait_for_peer()

    def wait_for_peer(self) -> "Page":
        self.page.locator(".shell:not(.still)").wait_for()
        return self.page

    def join(self, name: str, link: str | None = None) -> "Page":
        """Make a new home, and go as far as the invite's own screen, if the `link` has an invite."""
        self.open(link).get_by_label("Your name").fill(name)
        self.page.get_by_role("button", name="Join", exact=True).first.click()
        self.wait_for_peer()
        self.id: str = self.get("/status")["peer_id"]
        return self.page

    def processes(self) -> list[psutil.Process]:
        mark = f"--user-data-dir={self.folder}"
        found: list[psutil.Process] = []
        for each in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                if mark in " ".join(each.cmdline()).split():
                    found += [each, *each.children(recursive=True)]
        return list(dict.fromkeys(found))

    def kill(self) -> None:
        if self.context:
            with self.context.expect_event("close"):
                for process in self.processes():
                    with suppress(psutil.NoSuchProcess):
                        process.kill()
            self.context = None

    def close(self) -> None:
        if self.context:
            self.context.close()
            self.context = None

    def erase_home(self) -> None:
        """The site's own files stay in the browser, so that they need not be unpacked again."""
        self.kill()
        self.open(self.site + "icon.svg").evaluate(_ERASE)

    def plant_home(self, home: Path) -> None:
        """Replace the browser's home with a stopped peer's, which the site must be serving under `home/`."""
        self.erase_home()
        self.page.evaluate(_PLANT_HOME, [path.name for path in home.iterdir()])

    def call(self, method: str, path: str, body: object = None) -> Any:
        """A request to the API of the browser's own peer. `path` is what follows `/api`."""
        return self.page.evaluate(_CALL, [method, path, body])

    def get(self, path: str) -> Any:
        return self.call("GET", path)

    def python(self, code: str) -> Any:
        """The value of the last line, run inside the peer's worker."""
        return self.page.workers[-1].evaluate("(code) => python.runPython(code)", code)
