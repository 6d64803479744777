"""A phone's first journey in Firefox and WebKitGTK, through WebDriver. docs/engines.md says how to run it.

Its name keeps it out of the suite, which has the same journey in Chromium.
"""

import io
import shutil
from contextlib import suppress
from functools import partial
from pathlib import Path

import PIL.Image
import psutil
import pytest
from selenium import webdriver
from selenium.common import WebDriverException
from selenium.webdriver.support.wait import WebDriverWait

from testnet.drivers.served import open_site
from tests.browser.conftest import files  # noqa: F401
from tests.hosting.club import club_server
from tests.web.samples import photo

pytestmark = pytest.mark.timeout(1800)


def firefox(folder, private=False):
    options = webdriver.FirefoxOptions()
    options.binary_location, options.accept_insecure_certs = shutil.which("firefox-esr"), True
    for argument in ("-profile", str(folder)):
        options.add_argument(argument)
    options.set_preference("browser.privatebrowsing.autostart", private)
    options.set_preference("devtools.console.stdout.content", True)
    service = webdriver.FirefoxService(shutil.which("geckodriver"), log_output=f"{folder}.log")
    driver = webdriver.Firefox(options, service)
    driver.set_window_size(390, 844)
    return driver


def webkit(folder, command=()):
    program, *arguments = command or (
        "/usr/bin/python3",
        Path(__file__).with_name("webkit_window.py"),
        folder,
    )
    options = webdriver.WebKitGTKOptions()
    options.binary_location, options.accept_insecure_certs = program, True
    for argument in arguments:
        options.add_argument(str(argument))
    service = webdriver.WebKitGTKService(shutil.which("WebKitWebDriver"), log_output=f"{folder}.log")
    return webdriver.WebKitGTK(options=options, service=service)


def minibrowser(folder):
    [program] = Path("/usr/lib").glob("*/webkit2gtk-4.1/MiniBrowser")
    return webkit(folder, [str(program), "--automation"])


class Phone:
    def __init__(self, launch, folder):
        self._launch, self._folder, self.driver = launch, folder, None
        folder.mkdir()

    def open(self, url):
        self.driver = self._launch(self._folder)
        print(self.driver.capabilities["browserName"], self.driver.capabilities["browserVersion"])
        self.driver.get(url)

    def kill(self):
        if self.driver:
            root = psutil.Process(self.driver.service.process.pid)
            for process in [*root.children(recursive=True), root]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            self.driver = None

    def until(self, what, found):
        try:
            return WebDriverWait(self.driver, 240, 1, [WebDriverException]).until(lambda driver: found())
        except WebDriverException:
            pytest.fail(f"No {what} in: {self.driver.execute_script('return document.body.innerText')}")

    def find(self, path):
        """The first element that this XPath gives and that is shown."""
        every = self.driver.find_elements
        return self.until(
            path, lambda: next((each for each in every("xpath", path) if each.is_displayed()), None)
        )

    def press(self, label, within=""):
        path = f"{within}//*[self::button or self::a][normalize-space()='{label}' or @aria-label='{label}']"
        button = self.find(path)
        self.driver.execute_script("arguments[0].scrollIntoView({block: 'center'})", button)
        self.until(f"press of {path}", lambda: self.find(path).click() or True)

    def type(self, label, text):
        self.find(f"//*[@aria-label='{label}' or @id=//label[.='{label}']/@for]").send_keys(text)

    def go(self, path):
        self.driver.execute_script("location.hash = arguments[0]", f"#/{path}")

    def wait_for_peer(self):
        self.find("//*[contains(@class, 'shell') and not(contains(@class, 'still'))]")

    def shows_picture(self, card):
        picture = self.find(f"{card}//*[contains(@class, 'gallery')]//img")
        self.until("decoded picture", lambda: picture.get_property("naturalWidth"))

    def join(self, name, link):
        self.open(link)
        self.type("Your name", name)
        self.press("Join")
        self.wait_for_peer()
        self.press("Continue")
        self.press("Join", "//dialog")
        self.until("end of the dialog", lambda: not self.driver.find_elements("css selector", "dialog[open]"))
        self.go("")


def card(text):
    return f"//article[contains(., '{text}')]"


@pytest.fixture(params=[firefox, webkit])
def engine(request):
    return request.param


@pytest.fixture
def phones(engine, tmp_path):
    made = [Phone(engine, tmp_path / name) for name in ("ann", "ben")]
    yield made
    for phone in made:
        phone.kill()


def test_the_first_journey(phones, files, tmp_path):  # noqa: F811
    ann, ben = phones
    with club_server(tmp_path / "server", "--files", files) as server, open_site(tmp_path) as site:
        alice = site.start("alice").peer
        site.do(alice.friends.accept, server.ready["invite"])
        site.do(alice.circles.create, "Choir")
        earlier = site.do(alice.posts.publish, "Rehearsal is on Tuesday", circle="Choir")
        site.until(lambda: alice.delivery.site.url)
        link = site.do(alice.circles.invite, "Choir")

        ann.join("Ann", link)
        ann.press("Like", card("Rehearsal"))
        ann.press("Reply", card("Rehearsal"))
        ann.type("Write a reply", "I will be there")
        ann.press("Send", card("Rehearsal") + "//form")
        ann.find("//*[.='Reply added.']")
        (picture := tmp_path / "hall.jpg").write_bytes(photo((2400, 1500)))
        ann.driver.find_element("css selector", ".composer input[accept*=image]").send_keys(str(picture))
        ann.find("//img[@alt='Your picture']")
        ann.type("Your post", "Our new hall")
        ann.press("Post", "//*[contains(@class, 'composer')]")
        ann.shows_picture(card("Our new hall"))

        def shown(text):
            return next(
                (each for each in alice.timeline.page(order="newest").items if each.text == text), None
            )

        seen = site.until(lambda: shown("Our new hall"))
        site.until(lambda: shown("Rehearsal is on Tuesday").replies)
        site.until(lambda: alice.ratings.of(earlier))
        with PIL.Image.open(
            io.BytesIO(site.do(alice.reading.picture, seen.id, seen.pictures[0].id))
        ) as image:
            assert abs(image.width / image.height - 1.6) < 0.01

        ann.kill()
        server.kill()
        ann.open(server.url)
        ann.wait_for_peer()
        ann.shows_picture(card("Our new hall"))
        ann.go(f"post/{earlier}")
        ann.find(card("Rehearsal") + "//button[@aria-pressed='true']")
        ann.find("//*[contains(text(), 'I will be there')]")
        ann.kill()

        server.start("--files", files).wait_ready()
        ben.join("Ben", link)
        ben.shows_picture(card("Our new hall"))
        ben.go(f"messages/{seen.author}")
        ben.type("Your message", "Can you give me a lift?")
        ben.press("Send")
        ben.find("//*[@role='log']//*[contains(text(), 'Sent')]")
        ben.kill()
        ann.open(server.url + "#/messages")
        ann.find("//*[contains(text(), 'Can you give me a lift?')]")


@pytest.mark.parametrize("launch", [partial(firefox, private=True), minibrowser], ids=["firefox", "webkit"])
def test_a_private_window_is_told_so(launch, files, tmp_path):  # noqa: F811
    phone = Phone(launch, tmp_path / "phone")
    with club_server(tmp_path / "server", "--files", files) as server:
        try:
            phone.open(server.ready["invite"])
            phone.find("//h1[.='This window would forget you']")
        finally:
            phone.kill()
