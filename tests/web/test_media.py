"""Pictures and links, through the page and the commands."""

import io
import json

import httpx
import PIL.Image
from click.testing import CliRunner

from overlay.cli.program import program
from overlay.social.images import prepare_avatar, prepare_picture
from testnet.drivers.chromium import PHONE
from tests.cli.processes import eventually
from tests.core.test_pictures import ADOBE, ADOBE_RED, RED, animation, middle, near, opened, plain, saved
from tests.web.looks import check_accessible


def command(served, *arguments):
    arguments = ["--home", str(served.peer.home), "--json", *map(str, arguments)]
    return json.loads(CliRunner().invoke(program, arguments, catch_exceptions=False).stdout)


def avatar(served, peer):
    return httpx.get(f"{served.origin}/api/avatars/{peer.peer_id}", headers=served.headers, trust_env=False)


def test_the_commands_post_a_heic_and_an_animation_and_give_links(site, tmp_path):
    alice, photo, moving = site.start("alice"), tmp_path / "IMG_1.HEIC", tmp_path / "wave.gif"
    photo.write_bytes(saved(plain(ADOBE_RED), "HEIF", icc_profile=ADOBE))
    moving.write_bytes(animation("GIF"))
    post = command(alice, "post", "“https://example.net/a”", "--image", photo, "--image", moving)["id"]
    for number in 1, 2:
        command(alice, "picture", post, tmp_path / f"{number}.webp", "--number", number)
    assert middle(opened((tmp_path / "1.webp").read_bytes())) == near(RED)
    assert opened((tmp_path / "2.webp").read_bytes()).n_frames == 3
    assert command(alice, "show", post)["links"] == [{"url": "https://example.net/a", "start": 1, "end": 22}]
    command(alice, "profile", "--picture", photo)
    assert middle(opened(avatar(alice, alice.peer).content)) == near(RED)


def test_an_avatar_too_large_to_show_does_not_reach_the_browser(site):
    alice, bob = site.start("alice"), site.start("bob")
    vast = saved(plain(RED, size=(5000, 4100)), "WEBP", lossless=True, method=0)
    site.do(bob.peer.profile.update, avatar=vast)
    site.befriend(alice, bob)
    eventually(lambda: site.do(alice.peer.profile.avatar, bob.peer.peer_id) == vast)
    assert avatar(alice, bob.peer).status_code == 204


def test_the_page_takes_a_heic_and_shows_a_tall_picture_legibly(site, visit):
    from playwright.sync_api import expect

    page = visit(site.start("alice"))
    picker = page.locator(".composer input[accept^=image]")
    assert {".heic", ".heif"} <= set(picker.get_attribute("accept").split(","))
    files = {"a.heic": saved(plain(RED), "HEIF"), "b.png": saved(plain(RED, size=(1080, 9000)), "PNG")}
    picker.set_input_files([{"name": name, "mimeType": "", "buffer": data} for name, data in files.items()])
    expect(page.get_by_alt_text("Your picture")).to_have_count(2)
    page.locator(".composer").get_by_role("button", name="Post", exact=True).click()
    pictures = page.locator(".gallery img")
    expect(pictures).to_have_count(2)
    expect(pictures.first).to_have_js_property("naturalWidth", 64)
    pictures.last.click()
    enlarged = page.get_by_role("dialog").locator("img")
    expect(enlarged).to_have_js_property("naturalWidth", 1080)
    assert enlarged.bounding_box()["width"] > 800
    page.set_viewport_size(PHONE)
    box = enlarged.bounding_box()
    assert 280 < box["width"] < PHONE["width"] and box["height"] > 8 * box["width"]
    check_accessible(page)


def test_with_reduced_motion_an_animation_plays_only_when_opened(site, visit):
    alice = site.start("alice")
    site.do(alice.peer.profile.update, avatar=prepare_avatar(animation("GIF")))
    site.do(alice.peer.posts.publish, "", pictures=[prepare_picture(animation("GIF"))])
    page = visit(alice, f"person/{alice.peer.peer_id}")

    # The page's policy forbids fetching a blob's address, so each blob is kept as it gets one.
    page.add_init_script("""{
        const create = URL.createObjectURL;
        window.blobs = {};
        URL.createObjectURL = (blob) => { const url = create(blob); blobs[url] = blob; return url; };
    }""")
    page.reload()

    def frames(selector):
        read = "async (image) => [...new Uint8Array(await blobs[image.src].arrayBuffer())]"
        return PIL.Image.open(io.BytesIO(bytes(page.locator(selector).first.evaluate(read)))).n_frames

    assert (frames(".gallery img"), frames(".avatar img")) == (1, 1)
    page.locator(".gallery img").click()
    assert frames("dialog img") == 3
    page.emulate_media(reduced_motion="no-preference")
    page.reload()
    assert (frames(".gallery img"), frames(".avatar img")) == (3, 3)


def test_links_end_in_the_right_place_on_every_screen(site, visit):
    from playwright.sync_api import expect

    alice, bob = site.start("alice"), site.start("bob")
    text = "🦉🦉 Https://example.net’s page, 詳細はhttps://example.net/a。(https://example.net/b_(c))"
    addresses = ["https://example.net/", "https://example.net/a", "https://example.net/b_(c)"]
    post = site.do(alice.peer.posts.publish, text)
    site.befriend(alice, bob)
    site.do(bob.peer.timeline.fetch)
    site.do(bob.peer.reactions.add, post, "comment", text)
    site.do(bob.peer.replies.add, post, text)
    # Its notification ends in the middle of the host's name.
    pinned = "." * 480 + " https://example.network"
    site.do(bob.peer.posts.publish, pinned, pinned_until=bob.peer.context.clock() + 999)

    for served, path, texts, count in (
        (bob, f"post/{post}", [text] * 3, 3),
        (alice, f"post/{post}", [text] * 3, 3),
        (alice, "notifications", [pinned[:500], text, text], 2),
    ):
        page = visit(served, path)
        expect(page.locator(".prose")).to_have_count(3)
        assert sorted(page.locator(".prose").all_text_contents()) == texts
        assert page.locator(".prose a").evaluate_all("(all) => all.map((a) => a.href)") == addresses * count
