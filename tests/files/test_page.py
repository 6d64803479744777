import io
import wave
from pathlib import Path

import pytest

from overlay.history.files import Kept
from overlay.wire.limits import MAX_ATTACHMENT, PIECE
from tests.web.samples import photo
from tests.web.stage import press

expect = pytest.importorskip("playwright.sync_api").expect

RECORD_VIDEO = """async () => {
  const canvas = Object.assign(document.createElement("canvas"), { width: 160, height: 90 });
  const [recorder, pen] = [new MediaRecorder(canvas.captureStream()), canvas.getContext("2d")];
  const recorded = new Promise((resolve) => (recorder.ondataavailable = ({ data }) => resolve(data)));
  recorder.start();
  for (let frame = 0; frame < 12; frame++) {
    pen.fillStyle = `hsl(${160 + frame * 4} 50% 40%)`;
    pen.fillRect(0, 0, 160, 90);
    await new Promise((resolve) => setTimeout(resolve, 40));
  }
  recorder.stop();
  return [...new Uint8Array(await (await recorded).arrayBuffer())];
}"""


def recording(seconds):
    with wave.open(file := io.BytesIO(), "wb") as sound:
        sound.setparams((1, 2, 44100, 0, "NONE", ""))
        sound.writeframes(bytes(2 * 44100 * seconds))
    return file.getvalue()


def attach(page, *files):
    with page.expect_file_chooser() as chooser:
        press(page, "Add files")
    chooser.value.set_files(
        [
            each if isinstance(each, Path) else {"name": each[0], "mimeType": "", "buffer": each[1]}
            for each in files
        ]
    )


def posted(stage, author, files, text="From Tuesday"):
    added = [stage.do(author.attachments.add, data, name) for name, data in files.items()]
    return stage.post(author, text, files=added)


def test_files_are_attached_outlast_a_reload_and_are_posted(stage, tmp_path):
    page, score = stage.page, b"%PDF" + bytes(PIECE)
    stage.home()
    with (large := tmp_path / "concert.mov").open("wb") as file:
        file.truncate(MAX_ATTACHMENT + 1)
    attach(page, large)
    expect(page.get_by_text("is over 100 MB")).to_be_visible()
    page.route("**/api/uploads?*", lambda route: held.append(route), times=1)
    held = []
    attach(page, ("Ave verum.pdf", score))
    expect(page.get_by_role("progressbar", name="Adding")).to_be_visible()
    held[0].continue_()
    attach(page, ("Choir.jpg", photo()), ("wrong.txt", b"x"))
    expect(page.get_by_role("progressbar")).to_have_count(0)
    expect(page.get_by_text("It goes at full size")).to_be_visible()
    page.get_by_role("button", name="wrong.txt").click()
    page.reload()
    expect(page.get_by_role("list", name="Files to send").get_by_role("listitem")).to_have_count(2)
    stage.look("files-composer")
    press(page, "Post")
    expect(page.get_by_role("list", name="Files to send")).to_be_hidden()
    expect(page.get_by_role("article").first).to_contain_text("only while you are online")
    first, second = stage.until(lambda: stage.bob.files.newest("Choir", limit=1).files)
    assert (first.name, second.name) == ("Ave verum.pdf", "Choir.jpg")
    assert stage.do(lambda: stage.bob.files.open(first.post).read()) == score
    assert stage.do(stage.alice.history.files.size, Kept.STAGED) == 0


def test_recordings_play_in_place_and_a_photo_opens_at_full_size(stage):
    page = stage.page
    files = {
        "Kyrie.wav": recording(20),
        "Warm-up.webm": bytes(page.evaluate(RECORD_VIDEO)),
        "Choir.jpg": photo((3000, 2000)),
        "Broken.mp3": b"no sound",
        "<b>Notes.html": b"<script>document.title = 'run'</script>",
    }
    post = posted(stage, stage.bob, files)
    stage.go(f"post/{post}")
    card = stage.card(post)
    expect(card).to_contain_text("<b>Notes.html")
    assert [each.held for each in stage.do(stage.alice.files.status, post)] == [0] * 5
    for name, player in (("Kyrie", card.locator("audio")), ("Warm-up", card.locator("video"))):
        card.get_by_role("button", name=f"Play \u2068{name}").click()
        expect(player).to_have_js_property("readyState", 4)
    expect(card.locator("video")).to_have_js_property("videoWidth", 160)
    card.locator("audio").evaluate("(audio) => { audio.pause(); audio.currentTime = 17; }")
    expect(card.locator("audio")).to_have_js_property("seeking", False)
    expect(card.locator("audio")).to_have_js_property("currentTime", 17)
    card.get_by_role("button", name="Play \u2068Broken").click()
    expect(card).to_contain_text("This browser cannot play it")
    with page.expect_download() as download:
        card.get_by_role("button", name="Notes.html").click()
    assert download.value.path().read_bytes() == files["<b>Notes.html"]
    assert download.value.suggested_filename == "_b_Notes.html"
    stage.look("files-card")
    card.get_by_role("button", name="View").click()
    expect(page.get_by_role("dialog").get_by_role("img")).to_have_js_property("naturalWidth", 3000)
    stage.look("files-photo")
    press(page.get_by_role("dialog"), "Close")


def test_a_file_that_nobody_has_says_so_and_can_be_tried_again(stage):
    post = posted(stage, stage.carol, {"Gloria.wav": recording(1)})
    files, hidden = stage.carol.history.files, lambda held, file: None
    stage.go(f"post/{post}")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(files, "get_for", hidden)
        stage.card(post).get_by_role("button", name="Play").click()
        expect(stage.card(post)).to_contain_text("Gloria.wav cannot be fetched now")
    stage.card(post).get_by_role("button", name="Play").click()
    expect(stage.card(post).locator("audio")).to_have_js_property("duration", 1)
