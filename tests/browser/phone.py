"""The testnet's phone, with what only tests need: it notes faults, sleeps, and checks its screens."""

import os
import shutil
from contextlib import contextmanager, suppress

import psutil

from testnet.drivers import phone
from tests.web import looks
from tests.web.stage import JARGON

_MAKE_DATABASE = "new Promise((done) => (indexedDB.open('home').onsuccess = () => done()))"


class Phone(phone.Phone):
    """`faults` collects script errors, refusals by the site's policy, and requests to anywhere else."""

    def __init__(self, *args, **options):
        super().__init__(*args, **options)
        self.faults = []

    def start(self):
        super().start()
        ours = self.site, "blob:"
        self.context.on("request", lambda sent: sent.url.startswith(ours) or self.faults.append(sent.url))
        self.context.on("weberror", lambda failed: self.faults.append(failed.error))
        self.context.on("console", self._heard)
        return self.page

    def _heard(self, line):
        print("console:", line.text)
        if any(sign in line.text for sign in ("Content Security", "Traceback", "] bug ", "Error: ")):
            self.faults.append(line.text)

    @contextmanager
    def asleep(self):
        processes = self.processes()
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.suspend()
        try:
            yield
        finally:
            for process in processes:
                with suppress(psutil.NoSuchProcess):
                    process.resume()
        self.page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")

    def wipe(self):
        self.kill()
        shutil.rmtree(self.folder)

    def use_database(self):
        """As if its home had been begun before it had private files. Then it stays in IndexedDB."""
        self.open(self.site + "icon.svg").evaluate(_MAKE_DATABASE)

    def go(self, path):
        self.page.evaluate("(path) => location.assign(`#/${path}`)", path)

    def card(self, text):
        return self.page.get_by_role("article").filter(has_text=text)

    def look(self, name):
        """The screen is accessible, and speaks plainly."""
        looks.check_accessible(self.page)
        assert not JARGON.search(self.page.locator("body").inner_text())
        if folder := os.environ.get("SCREENSHOTS"):
            self.page.screenshot(path=f"{folder}/{name}.png")
