"""What becomes of the picture files that phones, scanners and editors write."""

import io
import random
import struct

import numpy as np
import PIL.Image
import pillow_heif
import pytest
from PIL import ImageDraw, ImageFont, ImageSequence

from overlay.social.images import Image, prepare_avatar, prepare_picture
from overlay.wire import limits
from recsys.errors import UserError

RED, GREEN, BLUE = COLOURS = (220, 40, 40), (40, 200, 40), (40, 40, 220)
P3_RED, BT2020_RED = (202, 58, 51), (181, 73, 53)  # RED, as those spaces write it


def saved(image, kind, **options):
    file = io.BytesIO()
    if kind == "HEIF":
        pillow_heif.from_pillow(image).save(file, quality=95, **options)
    else:
        image.save(file, kind, **options)
    return file.getvalue()


def plain(colour, mode="RGB", size=(64, 64)):
    return PIL.Image.new(mode, size, colour)


def opened(data):
    return PIL.Image.open(io.BytesIO(data), formats=["WEBP"])


def middle(image):
    return image.convert("RGB").getpixel((image.width // 2, image.height // 2))


def near(colour):
    return pytest.approx(colour, abs=5)


@pytest.fixture(params=["picture", "avatar"])
def shown(request):
    prepare = prepare_avatar if request.param == "avatar" else lambda file: prepare_picture(file).data
    return lambda file: opened(prepare(file))


def xyz(*values):
    return b"XYZ " + bytes(4) + struct.pack(">3i", *(round(value * 65536) for value in values))


def gamma(power):
    return b"curv" + struct.pack(">4xIH2x", 1, round(power * 256))


def profile(space, tags, device=b"mntr", connection=b"XYZ "):
    white = xyz(0.9642, 1, 0.8249)
    tags, table, data = {b"wtpt": white, **tags}, b"", b""
    start = 132 + 12 * len(tags)
    for name, value in tags.items():
        table, data = table + name + struct.pack(">II", start + len(data), len(value)), data + value
    header = struct.pack(">I4xI", start + len(data), 0x02100000) + device + space + connection
    header += bytes(12) + b"acsp" + bytes(28) + white[8:]
    return header.ljust(128, b"\0") + struct.pack(">I", len(tags)) + table + data


ADOBE_RED = (190, 44, 44)
ADOBE = profile(
    b"RGB ",
    {
        b"rXYZ": xyz(0.6097, 0.3111, 0.0195),
        b"gXYZ": xyz(0.2053, 0.6257, 0.0609),
        b"bXYZ": xyz(0.1492, 0.0632, 0.7446),
        **dict.fromkeys((b"rTRC", b"gTRC", b"bTRC"), gamma(2.2)),
    },
)
LINEAR_GREY = profile(b"GRAY", {b"kTRC": gamma(1)})


def test_a_heic_photo_is_read_upright_and_without_its_metadata():
    photo = plain(RED, size=(128, 64))
    photo.paste(BLUE, (64, 0, 128, 64))
    exif = PIL.Image.Exif()
    exif[0x010F], exif[0x0112] = "secret camera", 6  # the maker, and a quarter turn
    picture = prepare_picture(saved(photo, "HEIF", exif=exif.tobytes()))
    image = opened(picture.data)
    assert (picture.width, picture.height) == image.size == (64, 128)
    assert (image.getpixel((32, 20)), image.getpixel((32, 108))) == (near(RED), near(BLUE))
    assert b"secret" not in picture.data


def test_a_heic_of_ten_bits_is_read(shown):
    levels = np.full((64, 64, 3), RED, "<u2") * 257
    pillow_heif.from_bytes("RGB;16", (64, 64), levels.tobytes()).save(file := io.BytesIO(), quality=95)
    assert middle(shown(file.getvalue())) == near(RED)


def test_a_file_of_several_photos_gives_its_main_one_and_does_not_move(shown):
    burst = pillow_heif.from_pillow(plain(BLUE))
    burst.add_from_pillow(plain(RED))
    burst.save(file := io.BytesIO(), primary_index=1, quality=95)
    for data in file.getvalue(), saved(plain(RED), "MPO", save_all=True, append_images=[plain(BLUE)]):
        assert (shown(data).n_frames, middle(shown(data))) == (1, near(RED))


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "AVIF", "HEIF"])
def test_a_colour_profile_is_converted_to_srgb(shown, kind):
    image = shown(saved(plain(ADOBE_RED), kind, icc_profile=ADOBE))
    assert middle(image) == near(RED) and not image.info.get("icc_profile")


def test_a_profile_applies_to_a_palette_to_grey_and_under_transparency(shown):
    assert middle(shown(saved(plain(ADOBE_RED).quantize(), "PNG", icc_profile=ADOBE))) == near(RED)
    for grey in plain(55, "L"), plain((55, 255), "LA"), plain(55 * 257, "I;16"):
        assert middle(shown(saved(grey, "PNG", icc_profile=LINEAR_GREY))) == near((128, 128, 128))
    veiled = shown(saved(plain((*ADOBE_RED, 128), "RGBA"), "PNG", icc_profile=ADOBE))
    assert veiled.getpixel((9, 9)) == near((*RED, 128))


def test_a_printer_s_profile_is_converted(shown):
    # This press prints black with black ink, and with any other the grey whose lightness is 50.
    ramp, identity = bytes(range(256)), struct.pack(">9i", *(65536 * np.eye(3, dtype=int).ravel()))
    corners = bytes([128, 128, 128, 0, 128, 128]) * 8
    table = b"mft1" + bytes([0, 0, 0, 0, 4, 3, 2, 0]) + identity + ramp * 4 + corners + ramp * 3
    press = profile(b"CMYK", {b"A2B0": table}, b"prtr", b"Lab ")
    assert middle(shown(saved(plain((0, 255, 255, 0), "CMYK"), "JPEG", icc_profile=press))) == near([119] * 3)


@pytest.mark.parametrize(("primaries", "colour"), [(1, RED), (12, P3_RED), (9, BT2020_RED)])
def test_a_heic_that_only_names_its_colours_is_converted(primaries, colour):
    file = saved(plain(colour), "HEIF", color_primaries=primaries, transfer_characteristics=13)
    assert middle(opened(prepare_picture(file).data)) == near(RED)


def test_a_heic_in_hdr10_is_refused_with_the_cause():
    with pytest.raises(UserError, match="HDR10"):
        prepare_picture(saved(plain(RED), "HEIF", color_primaries=9, transfer_characteristics=16))


@pytest.mark.parametrize("unusable", [b"junk", ADOBE[:150], LINEAR_GREY], ids=len)
def test_an_unusable_profile_is_ignored(unusable):
    assert middle(opened(prepare_picture(saved(plain(RED), "PNG", icc_profile=unusable)).data)) == near(RED)


def test_grey_of_16_bits_keeps_its_ramp_and_its_transparency(shown):
    ramp = PIL.Image.fromarray(np.tile(np.linspace(0, 65535, 160).astype(np.uint16), (160, 1)))
    levels = np.array(shown(saved(ramp, "PNG")).convert("L"))[80]
    assert levels.tolist() == near(np.linspace(0, 255, 160).tolist())
    clear = shown(saved(ramp, "PNG", transparency=65535))
    assert (clear.getpixel((159, 80))[3], clear.getpixel((80, 80))) == (0, near((128, 128, 128, 255)))


def screenshot(width, height):
    """Full of text, as a long conversation is."""
    page, chance, font = plain("white", size=(width, height)), random.Random(0), ImageFont.load_default(34)
    for top in range(0, height, 50):
        line = "".join(chance.choices("etaoinshrdlucmfw   ", k=width // 17))
        ImageDraw.Draw(page).text((20, top), line, fill="black", font=font)
    return page


@pytest.mark.parametrize(("size", "least"), [((1080, 2400), 1080), ((1080, 11000), 800), ((9000, 700), 700)])
def test_a_long_picture_stays_legible(size, least):
    page = screenshot(*size)
    picture = prepare_picture(saved(page, "PNG", compress_level=1))
    assert min(picture.width, picture.height) >= least and len(picture.data) <= limits.MAX_PICTURE - 16
    ink, kept = (np.array(each.convert("L").resize(size)) < 128 for each in (page, opened(picture.data)))
    assert (ink & kept).sum() / (ink | kept).sum() > 0.85


def test_a_picture_longer_than_webp_allows_is_shrunk_or_refused():
    picture = prepare_picture(saved(plain(1, "1", (600, 20000)), "PNG"))
    assert (picture.width, picture.height) == (491, 16383)
    with pytest.raises(UserError, match="Cut it into parts"):
        prepare_picture(saved(plain(1, "1", (700, 60000)), "PNG"))


def animation(kind, frames=None, **options):
    first, *others = frames or map(plain, COLOURS)
    return saved(first, kind, save_all=True, append_images=others, **options)


def played(image):
    return [(middle(frame), frame.info["duration"]) for frame in ImageSequence.Iterator(image)]


@pytest.mark.parametrize("kind", ["GIF", "PNG", "WEBP", "AVIF"])
def test_an_animation_moves_at_its_own_pace(shown, kind):
    image = shown(animation(kind, duration=[50, 200, 700], loop=0))
    assert played(image) == [(near(RED), 50), (near(GREEN), 200), (near(BLUE), 700)]
    assert image.info["loop"] == 0


def test_an_animation_plays_as_a_browser_would_play_it(shown):
    assert [shown(animation("GIF", **loop)).info["loop"] for loop in ({}, {"loop": 2})] == [1, 3]
    assert [lasts for _, lasts in played(shown(animation("GIF", duration=10)))] == [100] * 3
    stand_in = shown(animation("PNG", duration=80, default_image=True))
    assert played(stand_in) == [(near(GREEN), 80), (near(BLUE), 80)]


def test_a_sticker_leaves_no_trail():
    frames = [plain((0, 0, 0, 0), "RGBA") for _ in range(2)]
    for left, frame in zip((0, 32), frames, strict=True):
        frame.paste((*RED, 255), (left, 0, left + 32, 64))
    image = opened(prepare_picture(animation("GIF", frames, disposal=2)).data)
    seen = [[frame.getpixel((x, 9))[3] for x in (9, 50)] for frame in ImageSequence.Iterator(image)]
    assert seen == [[255, 0], [0, 255]]


def static(count, side):
    noise = np.random.default_rng(0).integers(0, 256, (count, side, side), np.uint8)
    return [PIL.Image.fromarray(frame) for frame in noise]


def test_a_heavy_animation_is_shrunk_and_keeps_its_length():
    picture = prepare_picture(animation("GIF", static(60, 300), duration=40))
    assert len(picture.data) <= limits.MAX_PICTURE - 16
    lengths = [lasts for _, lasts in played(opened(picture.data))]
    assert len(lengths) >= 20 and sum(lengths) == 2400


def test_an_animation_that_cannot_fit_is_refused():
    file = animation("GIF", static(120, 120), duration=200)
    with pytest.raises(UserError, match="too long to fit"):
        prepare_picture(file)
    with pytest.raises(UserError, match="too long for a profile picture"):
        prepare_avatar(file)
    with pytest.raises(UserError, match="over 1,000 frames"):
        prepare_picture(animation("GIF", static(1001, 4)))


@pytest.mark.parametrize("kind", ["HEIF", "GIF", "PNG", "WEBP", "AVIF"])
def test_a_damaged_file_gives_a_picture_or_one_line(kind):
    whole = saved(plain(RED), kind, icc_profile=ADOBE) if kind == "HEIF" else animation(kind)
    chance, refused = random.Random(0), 0
    for _ in range(40):
        file = bytearray(whole[: chance.choice([len(whole), chance.randrange(1, len(whole))])])
        file[chance.randrange(len(file))] = chance.randrange(256)
        try:
            opened(prepare_picture(bytes(file)).data).load()
        except UserError as error:
            refused += 1
            assert "\n" not in str(error)
    assert refused


async def test_a_friend_gets_long_and_moving_pictures_but_none_too_large_to_show(world):
    alice, bob = await world.star("alice", "bob")
    good = [prepare_picture(saved(plain(1, "1", (1080, 16383)), "PNG")), prepare_picture(animation("GIF"))]
    vast = plain(RED, size=(5000, 4100))
    bad = [saved(vast, "WEBP", method=0, **how) for how in ({}, {"lossless": True}, {"xmp": b"extended"})]
    assert [data[12:16] for data in bad] == [b"VP8 ", b"VP8L", b"VP8X"]
    posts = [alice.posts.publish("", pictures=each) for each in (good, [Image(data, 9, 9) for data in bad])]
    await world.settle()
    fine, refused = [(await bob.reading.thread(post)).pictures for post in posts]
    assert [await bob.reading.picture(posts[0], each.id) for each in fine] == [each.data for each in good]
    for each in refused:
        with pytest.raises(UserError, match="too large to show"):
            await bob.reading.picture(posts[1], each.id)
