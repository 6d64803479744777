"""Turning a person's image file into a small picture that holds nothing but its pixels."""

import io
from dataclasses import dataclass

from overlay.wire import limits
from recsys.errors import UserError

MEDIA_TYPE = "image/webp"
MAX_FILE = 40 * limits.MIB
MAX_PIXELS = 80_000_000
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "AVIF", "BMP")


@dataclass(frozen=True, slots=True)
class Image:
    data: bytes
    width: int
    height: int
    alt: str = ""


def prepare_picture(file: bytes, alt: str = "") -> Image:
    """Takes up to a second, so a running peer calls it in a thread."""
    return _shrink(file, 1600, limits.MAX_PICTURE - 16, alt, square=False)  # 16 for the cipher's tag


def prepare_avatar(file: bytes) -> bytes:
    return _shrink(file, 160, limits.MAX_AVATAR, "", square=True).data


def _shrink(file: bytes, side: int, size: int, alt: str, square: bool) -> Image:
    import PIL.Image
    from PIL import ImageOps

    if len(file) > MAX_FILE:
        raise UserError(f"That picture is over {MAX_FILE // limits.MIB} MB. Choose a smaller one.")
    too_many = UserError(f"That picture has over {MAX_PIXELS // 10**6} million pixels. Choose a smaller one.")
    try:
        with PIL.Image.open(io.BytesIO(file), formats=_FORMATS) as source:
            source.draft("RGB", (side, side))
            if source.width * source.height > MAX_PIXELS:
                raise too_many
            image = ImageOps.exif_transpose(source).convert("RGBA" if source.has_transparency_data else "RGB")
    except PIL.Image.DecompressionBombError:
        raise too_many from None
    except (OSError, ValueError, SyntaxError, EOFError):
        raise UserError("That file is damaged, or is no picture. Use JPEG, PNG, WebP, GIF or AVIF.") from None
    image.info.clear()
    if square:
        image = ImageOps.fit(image, (side, side))
    while True:
        image.thumbnail((side, side))
        image.save(encoded := io.BytesIO(), "WEBP", quality=82, method=2)
        if encoded.tell() <= size:
            return Image(encoded.getvalue(), image.width, image.height, alt)
        side = side * 3 // 4
