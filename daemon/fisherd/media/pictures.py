"""The one decoder of picture files."""

import io
import os
import stat
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from fisherd.domain import Box, Frame, Grey
from fisherd.errors import MediaError, TooLargeError, UnknownFormatError

MAX_BYTES = 200_000_000
MAX_PIXELS = 65_000_000
WORKING_SIDE = 2800  # a picture is halved until its longer side is below this

Image.MAX_IMAGE_PIXELS = None  # our own limit is lower, and is checked before decoding
_FORMATS = ["JPEG", "PNG", "PPM", "BMP", "GIF", "WEBP", "TIFF", "AVIF"]
_HEIC_BRANDS = (b"heic", b"heix", b"hevc", b"mif1", b"msf1")
_one_large_picture = threading.Lock()  # bounds memory, however many workers there are


def open_plain_file(path: Path | str, *, follow_links: bool = True) -> BinaryIO:
    flags = os.O_RDONLY | os.O_NONBLOCK | (0 if follow_links else os.O_NOFOLLOW)
    try:
        if not stat.S_ISREG(os.stat(path).st_mode):
            raise MediaError("not an ordinary file")
        return os.fdopen(os.open(path, flags), "rb")
    except OSError as error:
        raise MediaError(f"cannot be read: {error.strerror}") from None


def _formats(head: bytes) -> list[str]:
    if head[4:8] != b"ftyp" or head[8:12] not in _HEIC_BRANDS or b"avif" in head:
        return _FORMATS
    try:
        import pi_heif
    except ImportError:
        raise MediaError('a HEIC picture needs the `heic` extra: pip install ".[heic]"') from None
    pi_heif.register_heif_opener()
    return ["HEIF"]


def _open(file: BinaryIO) -> Image.Image:
    size = file.seek(0, os.SEEK_END)
    if size == 0:
        raise MediaError("the file is empty")
    file.seek(max(0, size - 4096))
    tail = file.read()
    file.seek(0)
    head = file.read(32)
    try:
        picture = Image.open(file, formats=_formats(head))
    except UnidentifiedImageError:
        raise UnknownFormatError("not a picture in a known format, or cut short") from None
    if size > MAX_BYTES:
        limit = MAX_BYTES // 10**6
        raise TooLargeError(f"too large: {size // 10**6} MB, over the limit of {limit}")
    if picture.width * picture.height > MAX_PIXELS:
        sides = f"{picture.width}x{picture.height}"
        raise TooLargeError(f"too large: {sides} is over {MAX_PIXELS // 10**6} megapixels")
    # Windows shares reserve a file's space first, and a JPEG decoder takes the zeros for data.
    if picture.format == "JPEG" and tail.endswith(bytes(256)):
        file.seek(0)
        data = file.read()
        if data.rfind(b"\xff\xd9") < data.rfind(b"\xff\xda") and not any(tail):
            raise MediaError("the picture is truncated: it ends in zeros")
    return picture


def _eight_bit(picture: Image.Image, mode: str) -> Image.Image:
    if picture.mode.startswith(("I", "F")):  # Pillow would clip these to white
        values = np.asarray(picture, np.float32)
        top = float(values.max())
        white = next((limit for limit in (1, 255, 1023, 4095, 65535) if top <= limit), top)
        picture = Image.fromarray((values * (255 / white) + 0.5).clip(0, 255).astype(np.uint8))
    elif picture.has_transparency_data:
        picture = picture.convert("RGBA")
        backdrop = Image.new(mode, picture.size, "grey")
        backdrop.paste(picture, mask=picture)
        return backdrop
    return picture if picture.mode == mode else picture.convert(mode)


@contextmanager
def _as_media_errors() -> Iterator[None]:
    try:
        yield
    except MediaError:
        raise
    except Exception as error:  # Pillow's decoders raise many kinds
        raise MediaError(f"the picture is truncated or damaged: {error}") from None


class Picture:
    """A picture file whose header has been checked. It can be decoded once."""

    def __init__(self, file: BinaryIO) -> None:
        with _as_media_errors():
            self._image = _open(file)

    @property
    def suffix(self) -> str:
        kind = str(self._image.format).lower()
        return {"jpeg": ".jpg", "mpo": ".jpg", "heif": ".heic"}.get(kind, f".{kind}")

    def grey(self) -> Frame:
        image, shrunk = self._decode("L")
        return Frame(np.asarray(image), shrunk)

    def colour(self) -> Image.Image:
        """Decode in colour, at the same size as `grey`."""
        return self._decode("RGB")[0]

    def _decode(self, mode: str) -> tuple[Image.Image, int]:
        picture, shrunk = self._image, 1
        del self._image  # the full-size pixels go as soon as they are reduced
        width, height = picture.size
        while max(width, height) >= WORKING_SIDE * shrunk and min(width, height) >= 2 * shrunk:
            shrunk *= 2
        with _as_media_errors(), _one_large_picture if width * height > 16e6 else nullcontext():
            picture.draft(mode, (width // shrunk, height // shrunk))
            remaining = shrunk // round(width / picture.width)
            picture.load()
            with suppress(SyntaxError, ValueError, TypeError):  # broken EXIF, whole picture
                ImageOps.exif_transpose(picture, in_place=True)
            picture = _eight_bit(picture, mode)
            return picture.reduce(remaining) if remaining > 1 else picture, shrunk


def decode(file: BinaryIO) -> Frame:
    return Picture(file).grey()


def decode_colour(file: BinaryIO) -> Image.Image:
    return Picture(file).colour()


def read(path: Path) -> Frame:
    with open_plain_file(path) as file:
        return decode(file)


def around(box: Box, width: int, height: int) -> tuple[int, int, int, int]:
    """Left, top, right and bottom of a crop with room for the face to be found again."""
    more = 0.4 * box.size
    left, top = max(int(box.x - more), 0), max(int(box.y - more), 0)
    right, bottom = int(box.x + box.width + more), int(box.y + box.height + more)
    return left, top, min(right, width), min(bottom, height)


def reduced(image: Grey, times: int) -> Grey:
    return np.asarray(Image.fromarray(image).reduce(times))


def to_jpeg(picture: Image.Image, longest_side: int, quality: int = 92) -> bytes:
    if max(picture.size) > longest_side:
        picture = ImageOps.contain(picture, (longest_side, longest_side))
    buffer = io.BytesIO()
    picture.save(buffer, "JPEG", quality=quality)
    return buffer.getvalue()
