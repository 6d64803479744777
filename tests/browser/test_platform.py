"""What differs in a browser: its Python, primitives, pictures and storage, and how it behaves as an app."""

import hashlib
import io
import json
import re
from pathlib import Path

import PIL.Image
import pytest
from playwright.sync_api import expect

from overlay.browser.contents import library_files, our_files
from overlay.browser.packages import BUILD, packages
from overlay.wire import primitives
from tests.cli.processes import eventually
from tests.conformance.spec import ROOT
from tests.web.samples import photo
from tests.web.stage import press

_UPLOAD = """async ([path, bytes]) => {
  const response = await fetch(`/api${path}`, { method: "POST", body: new Blob([new Uint8Array(bytes)]) });
  return response.json();
}"""
_BYTES = """async (path) => [...new Uint8Array(await (await fetch(`/api${path}`)).arrayBuffer())]"""
_AS_A_PLAYER = """(url) => new Promise((resolve) => {
  const request = Object.assign(new XMLHttpRequest(), { responseType: "arraybuffer" });
  request.open("GET", url);
  request.setRequestHeader("Range", "bytes=2000000-2000009");
  request.onloadend = () => resolve([request.status, [...new Uint8Array(request.response)]]);
  request.send();
})"""
_IPHONE = (
    "Mozilla/5.0 (iPhone; CPU iPhone OS 18_0 like Mac OS X) AppleWebKit/605.1.15 Version/18.0 Safari/604.1"
)


@pytest.fixture(scope="module")
def phone(phones):
    """Started twice, so that all here runs on memory that came from a snapshot."""
    phone = phones("ann")
    phone.join("Ann")
    eventually(
        lambda: phone.page.evaluate(
            "caches.open('snapshot').then((cache) => cache.keys()).then((k) => k.length)"
        )
    )
    phone.reopen()
    assert not phone.page.workers[-1].evaluate("python._api.config._makeSnapshot")
    return phone


def post(phone, text):
    phone.go("")
    phone.page.get_by_label("Your post").fill(text)
    press(phone.page.locator(".composer"), "Post")


def texts(phone):
    return [item["text"] for item in phone.get("/posts")["items"]]


def test_the_wheels_are_the_versions_that_the_other_tests_run_on():
    def pins(path):
        return set(re.findall(r"^[\w-]+==[\w.]+", path.read_text(), re.M))

    differing = pins(BUILD / "wheels.txt") - pins(ROOT / ".ci/constraints.txt")
    assert {pin.partition("==")[0] for pin in differing} <= {"numpy"}


def test_the_lock_file_pins_each_package_and_names_no_host():
    """npm adds addresses and funding links whenever it writes the file. Take them out again."""
    text = (BUILD / "package-lock.json").read_text()
    pinned = [package for name, package in json.loads(text)["packages"].items() if name]
    assert "://" not in text and all(each["version"] and each["integrity"] for each in pinned)


def test_every_wheel_is_shipped_with_its_licence(files):
    with packages() as cache:
        names = [name for name in library_files(cache) if re.search("(licen[cs]e|copying)[^/]*$", name, re.I)]
        wheels = [wheel.name.partition("-")[0].lower() for wheel in (cache / "wheels").iterdir()]
    assert [wheel for wheel in wheels if not any(f"/{wheel}-" in name.lower() for name in names)] == []


def test_the_spec_vectors_pass(phone):
    sources = {
        "overlay.conformance": "__path__ = []",
        "overlay.conformance.case": "Failure = AssertionError",
        **{
            f"overlay.conformance.{name}": ROOT / f"overlay/conformance/{name}.py"
            for name in ("ranges", "keys")
        },
        "vectors": ROOT / "tests/conformance/vectors.py",
    }
    sources = {
        name: each.read_text("utf-8") if isinstance(each, Path) else each for name, each in sources.items()
    }
    computed = phone.python(f"""
import sys, types
for name, source in {sources!r}.items():
    exec(source, vars(sys.modules.setdefault(name, types.ModuleType(name))))
import vectors
from overlay.conformance.keys import opened
from overlay.wire.envelope import unseal
from overlay.wire.schema.history_pb2 import KeyCopies
assert unseal(vectors.ALICE, vectors.ENVELOPE, vectors.BOB.peer_id) == vectors.LETTER
assert list(opened(vectors.BOB, vectors.SPACE, [KeyCopies.FromString(vectors.COPY)])) == [vectors.KEY.secret]
vectors.vectors()""")
    assert computed.count("\n") > 30 and computed in (ROOT / "docs/protocol.md").read_text("utf-8")


def test_the_primitives_take_and_refuse_the_same_as_a_computers(phone):
    signer, box = primitives.Signer(bytes(32)), primitives.Box(bytes(range(32)))
    signature, sealed = signer.sign(b"text"), primitives.seal(b"text", box.public, b"info")
    encrypted = primitives.Cipher(bytes(32)).encrypt(bytes(12), b"text", b"")
    calls = [
        *(f"p.is_signed({key!r}, b'text', {signature!r})" for key in (signer.public, bytes(32), b"")),
        *(f"p.is_signed({signer.public!r}, b'text', {each!r})" for each in (bytes(64), signature[1:])),
        *(
            f"p.Box(bytes(range(32))).open({each!r}, b'info')"
            for each in (sealed, sealed[:-1], bytes(48), b"")
        ),
        *(f"p.Cipher(bytes(32)).decrypt(bytes(12), {each!r}, b'')" for each in (encrypted, bytes(20), b"")),
        "p.Cipher(bytes(32)).decrypt(b'short', bytes(20), b'')",
        "p.box_key_of(bytes(32))",
        "p.seal(b'text', bytes(32), b'')",
        "p.seal(b'text', b'short', b'')",
        "hashlib.pbkdf2_hmac('sha512', b'words', b'salt', 2048)",
    ]
    everything = f"repr([{', '.join(calls)}])"
    theirs = phone.python(f"import hashlib, sys; p = sys.modules['overlay.wire.primitives']; {everything}")
    assert theirs == eval(everything, {"p": primitives, "hashlib": hashlib})


def test_every_module_that_is_shipped_can_be_imported(phone):
    """One that is imported late would otherwise fail only on a member's phone."""
    paths = [name.partition("site-packages/")[2] for name in our_files() if name.endswith(".py")]
    modules = [path.removesuffix(".py").removesuffix("/__init__").replace("/", ".") for path in paths]
    failed = phone.python(f"""
import importlib
failed = []
for name in {modules!r} + ["icalendar"]:
    try:
        importlib.import_module(name)
    except ImportError as error:
        failed.append(f"{{name}}: {{error}}")
"\\n".join(failed)""")
    assert failed == ""


def test_a_picture_is_turned_upright_and_loses_its_location_and_an_animation_moves(phone):
    def prepared(file):
        draft = phone.page.evaluate(_UPLOAD, ["/drafts", list(file)])
        if "error" in draft:
            return draft["error"]
        return PIL.Image.open(io.BytesIO(bytes(phone.page.evaluate(_BYTES, f"/drafts/{draft['draft']}"))))

    exif = PIL.Image.Exif()
    exif[0x0112], exif[0x8825] = 6, {2: (51.0, 30.0, 0.0)}
    upright = prepared(photo((320, 200), exif=exif))
    assert (upright.size, dict(upright.getexif())) == ((200, 320), {})
    red, blue = (PIL.Image.new("RGB", (40, 30), colour) for colour in ("red", "blue"))
    red.save(gif := io.BytesIO(), "GIF", save_all=True, append_images=[blue], duration=200, loop=0)
    moving = prepared(gif.getvalue())
    moving.seek(1)
    assert moving.n_frames == 2 and moving.convert("RGB").getpixel((9, 9))[2] > 240
    assert "no picture that this browser can read" in prepared(b"not a picture")


def test_a_file_comes_back_byte_for_byte(phone):
    data, page = hashlib.shake_128(b"minutes").digest(2_500_000), phone.page
    phone.go("")
    file = {"name": "minutes.pdf", "mimeType": "application/pdf", "buffer": data}
    page.locator(".composer input[type=file]:not([accept])").set_input_files(file)
    post(phone, "The minutes")
    with page.expect_download() as saving:
        phone.card("The minutes").get_by_role("button", name="Download").click()
    assert (saving.value.suggested_filename, saving.value.path().read_bytes()) == ("minutes.pdf", data)
    link = phone.call("POST", f"/posts/{phone.get('/posts')['items'][0]['id']}/files/1/link")["url"]
    assert page.evaluate(_AS_A_PLAYER, link) == [206, list(data[2_000_000:2_000_010])]


def test_pools_and_discover_ask_for_a_computer_and_every_other_screen_works(phone):
    for path in ("pools", "discover"):
        phone.go(path)
        expect(phone.page.get_by_text(f"{path.title()} needs programs")).to_be_visible()
    for path in ("circles", "messages", "notifications", "people", "privacy", "search", "settings"):
        phone.go(path)
        expect(phone.page.locator("main h1")).to_have_text(re.compile(path, re.I))
        expect(phone.page.locator(".view > .skeleton")).to_have_count(0)
        expect(phone.page.get_by_text("That did not load")).to_have_count(0)
    expect(phone.page.get_by_role("heading", name="This browser")).to_be_visible()
    phone.look("settings")


def test_a_full_disk_refuses_a_post_and_loses_nothing(phone):
    before, browser = texts(phone), phone.context.new_cdp_session(phone.page)
    origin = {"origin": phone.site.rstrip("/")}
    browser.send("Storage.overrideQuotaForOrigin", origin | {"quotaSize": 1})
    with pytest.raises(Exception, match=r"space|full"):
        for number in range(200):  # a file has some room in hand
            phone.call("POST", "/posts", {"text": (text := f"{number} " + "long " * 1000).strip()})
            before.insert(0, text.strip())
    browser.send("Storage.overrideQuotaForOrigin", origin)
    phone.call("POST", "/posts", {"text": "Room again"})
    assert texts(phone)[:10] == ["Room again", *before][:10]


def test_a_second_tab_takes_over_and_an_update_keeps_the_home(phone, server):
    first, style, worker = phone.page, server.files / "browser.css", server.files / "sw.js"
    old = style.read_bytes()
    style.write_bytes(new := old + b"body { --release: second; }")
    listing = worker.read_text("utf-8").replace(*(hashlib.sha256(each).hexdigest() for each in (old, new)))
    worker.write_text(listing.replace('VERSION = "', 'VERSION = "2'), "utf-8")

    phone.page = phone.context.new_page()
    phone.reopen()
    expect(first.get_by_role("heading", name="Overlay is now open in another tab")).to_be_visible()
    first.close()
    phone.call("POST", "/posts", {"text": "From the second tab"})
    phone.page.evaluate("navigator.serviceWorker.ready.then((registration) => void registration.update())")
    release = "getComputedStyle(document.body).getPropertyValue('--release')"
    assert phone.page.evaluate(release) == ""
    with phone.page.expect_navigation():
        press(phone.page, "Restart")
    phone.wait_for_peer()
    assert phone.page.evaluate(release) == "second"
    assert (phone.get("/status")["peer_id"], texts(phone)[0]) == (phone.id, "From the second tab")
    assert phone.context.new_cdp_session(phone.page).send("Page.getInstallabilityErrors") == {
        "installabilityErrors": []
    }
    phone.close()


def test_a_browser_that_could_not_keep_a_home_is_told_before_anything_is_made(phones):
    def agent(text):
        return f"Object.defineProperty(navigator, 'userAgent', {{value: {json.dumps(text)}}})"

    # Firefox and Safari refuse like this in a private window.
    private = "navigator.storage.getDirectory = () => Promise.reject(new DOMException('', 'SecurityError'))"
    visitor = phones("visitor")
    visitor.start()
    for script, title in [
        (agent(_IPHONE + " Instagram 300.0"), "Open this in your browser"),
        ("delete window.OffscreenCanvas", "This browser cannot run Overlay"),
        (private, "This window would forget you"),
        (agent(_IPHONE), "First, add Overlay to your home screen"),
        ("", "There is not enough room"),
    ]:
        page = visitor.page = visitor.context.new_page()
        page.add_init_script(script)
        if not script:
            quota = {"origin": visitor.site.rstrip("/"), "quotaSize": 50_000}
            visitor.context.new_cdp_session(page).send("Storage.overrideQuotaForOrigin", quota)
        page.goto(visitor.site + "#/accept/p2pcf1:x")
        expect(page.get_by_role("heading", level=1)).to_have_text(title)
        visitor.look(title.replace(" ", "-"))
    assert page.evaluate("navigator.storage.getDirectory().then((root) => root.keys().next())")["done"]
