"""The one decoder of picture files."""

import io
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image
from PIL.JpegImagePlugin import JpegImageFile

from fisherd.domain import Array, Box, Frame, Size
from fisherd.errors import MediaError, TooLargeError
from fisherd.media import formats, jpeg, memory
from fisherd.media.excerpts import with_ending
from fisherd.media.plain_files import open_plain_file

MAX_BYTES = 200_000_000
WORKING_SIDE = 2800  # a photo is halved until its longer side is below this, but twice at most
MOST_WORKING_PIXELS = 34_000_000
PANORAMA = 2.4  # times as long as it is high
BAND_PIXELS = 1_000_000  # a larger picture is converted a band at a time, to spare a copy of it

_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_loading = threading.Lock()


def _shrinking(size: Size) -> int:
    """How many times smaller a picture is worked on. A panorama counts as a row of photos."""
    (short, long), shrunk = sorted(size), 1
    side = long if long < PANORAMA * short else short * 4 / 3
    while (side >= WORKING_SIDE * shrunk and shrunk < 4) or (
        short * long > MOST_WORKING_PIXELS * shrunk**2
    ):
        shrunk *= 2
    return shrunk


def _bands(picture: Image.Image, multiple: int = 1) -> Iterator[tuple[int, Image.Image]]:
    rows = multiple * max(1, BAND_PIXELS // (picture.width * multiple))
    for top in range(0, picture.height, rows):
        yield top, picture.crop((0, top, picture.width, min(top + rows, picture.height)))


def white_for(top: float) -> float:
    """The level of white, in a picture with more than eight bits whose highest value is `top`."""
    return next((limit for limit in (1, 255, 1023, 4095, 65535) if top <= limit), top)


def to_bytes(values: Array, white: float) -> Array:
    scaled = np.asarray(values, np.float32) * (255 / white) + 0.5
    return scaled.clip(0, 255).astype(np.uint8)


def _white_of(picture: Image.Image) -> float | None:
    if not picture.mode.startswith(("I", "F")):
        return None
    tops = [float(np.asarray(band).max()) for _, band in _bands(picture)]
    if not np.isfinite(tops).all():
        raise MediaError("the picture holds values that are not numbers")
    return white_for(max(tops))


def _eight_bit(picture: Image.Image, mode: str, white: float | None) -> Image.Image:
    if white:  # Pillow would clip these
        picture = Image.fromarray(to_bytes(np.asarray(picture), white))
    elif picture.mode == "LAB":  # Pillow converts it to nothing else
        picture = picture.convert("RGB")
    elif picture.has_transparency_data:
        picture = (picture.convert("LA") if picture.mode == "La" else picture).convert("RGBA")
        backdrop = Image.new(mode, picture.size, "grey")
        backdrop.paste(picture, mask=picture)
        return backdrop
    return picture if picture.mode == mode else picture.convert(mode)


def _converted(picture: Image.Image, mode: str, shrink: int) -> Image.Image:
    """In this mode, `shrink` times smaller, and turned as its EXIF tag says."""
    white, turn = _white_of(picture), None
    with suppress(SyntaxError, ValueError, TypeError):  # broken EXIF, whole picture
        turn = _UPRIGHT.get(picture.getexif().get(ExifTags.Base.Orientation, 1))
    if shrink == 1 and (picture.width * picture.height <= BAND_PIXELS or picture.mode == mode):
        result = _eight_bit(picture, mode, white)
    else:
        result = Image.new(mode, [-(-side // shrink) for side in picture.size])
        for top, band in _bands(picture, shrink):
            result.paste(_eight_bit(band, mode, white).reduce(shrink), (0, top // shrink))
    return result if turn is None else result.transpose(turn)


@contextmanager
def _as_media_errors() -> Iterator[None]:
    try:
        yield
    except MediaError:
        raise
    except Image.DecompressionBombError as error:  # some of Pillow's readers apply its own limit
        raise TooLargeError(f"too large: {str(error).partition(', could be')[0]}") from None
    except MemoryError:
        raise MediaError("there is not enough free memory to decode it") from None
    except Exception as error:  # Pillow's decoders raise many kinds
        raise MediaError(f"the picture is truncated or damaged: {error}") from None


class Picture:
    """A picture file whose header has been checked. Its pixels take no memory until asked for."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._length = file, file.seek(0, os.SEEK_END)
        if self._length == 0:
            raise MediaError("the file is empty")
        self._format, self._jpeg = formats.format_of(file), None
        self._opening_bytes = 2 * self._length  # some readers take in the whole file, and copy it
        with _as_media_errors():
            if self._format == "JPEG":
                self._jpeg = jpeg.layout_of(file, MAX_BYTES)
                self._length, self._opening_bytes = self._jpeg.length, 3 * self._jpeg.header_bytes
            if self._length > MAX_BYTES:
                raise TooLargeError(f"too large: over the limit of {MAX_BYTES // 10**6} MB")
            with memory.room_for(self._opening_bytes):
                self._read_header()

    def _read_header(self) -> None:
        image = self._open()
        self._size, self._shrunk = image.size, _shrinking(image.size)
        self._loading_bytes = formats.decoding_bytes(image)
        if self._jpeg and self._jpeg.can_shrink:
            self._loading_bytes //= self._shrunk**2
        if self._jpeg:
            self._loading_bytes += self._jpeg.decoder_bytes
        if self._jpeg or self._format in ("WEBP", "AVIF", "HEIF", "PNG", "TIFF"):
            self._loading_bytes += self._opening_bytes // 2
        memory.check(self._loading_bytes, f"this {self._format} of {image.width}x{image.height}")
        is_small = self._opening_bytes + self._loading_bytes <= memory.FREE_BYTES
        self._opened = image if is_small else None  # a large one may have to wait its turn

    @property
    def suffix(self) -> str:
        return {"JPEG": ".jpg", "HEIF": ".heic"}.get(self._format, f".{self._format.lower()}")

    def grey(self) -> Frame:
        """Its `in_colour` reads the file again, so it works only while that is open."""
        return Frame(np.asarray(self._decode("L")), self._shrunk, in_colour=self.colour)

    def colour(self) -> Image.Image:
        """Decode in colour, at the same size as `grey`."""
        return self._decode("RGB")

    def _open(self, ending: bytes | None = None) -> Image.Image:
        file, layout = self._file, self._jpeg
        if layout and not layout.has_end_marker:
            if layout.awaited or not layout.scans:
                raise MediaError("the picture is truncated: a part of it is missing")
            # One scan needs no marker, only a few bytes to read ahead. If it runs dry, Pillow says.
            ending = ending or (jpeg.END if layout.scans > 1 else bytes(16))
            file = with_ending(file, layout.length, ending)
        return formats.open_image(file, self._format, layout)

    def _decode(self, mode: str) -> Image.Image:
        pixels = self._size[0] * self._size[1] // self._shrunk**2
        needed = self._loading_bytes + pixels * (2 if mode == "L" else 8)
        with _as_media_errors(), memory.room_for(needed):
            picture = self._load(mode)
            if self._jpeg and self._jpeg.scans > 1 and not self._jpeg.has_end_marker:
                # The last of several scans is whole if what comes after it changes nothing.
                other = self._load(mode, bytes(range(255)) * 4 + jpeg.END)
                if picture.tobytes() != other.tobytes():
                    raise MediaError("the picture is truncated: its last scan is cut short")
            return picture

    def _load(self, mode: str, ending: bytes | None = None) -> Image.Image:
        picture, self._opened = self._opened or self._open(ending), None
        width, height = self._size
        picture.draft(mode, (width // self._shrunk, height // self._shrunk))
        remaining = self._shrunk // round(width / picture.width)
        picture.load()
        return _converted(picture, mode, remaining)


def decode(file: BinaryIO) -> Frame:
    return replace(Picture(file).grey(), in_colour=None)


def decode_colour(file: BinaryIO) -> Image.Image:
    return Picture(file).colour()


def colour_of(frame: Frame) -> Image.Image:
    """In colour, if it can be had so."""
    picture: Image.Image = frame.in_colour() if frame.in_colour else Image.fromarray(frame.image)
    return picture


def _unread_jpeg(picture: Image.Image) -> bytes | None:
    """Its file, if it is a JPEG that is just as it was opened."""
    if not (isinstance(picture, JpegImageFile) and picture.tile and picture.fp):
        return None
    if picture.decoderconfig or picture.tell():  # it is to be shrunk, or is a later frame
        return None
    picture.fp.seek(0)
    return picture.fp.read(MAX_BYTES + 1)


def from_image(picture: Image.Image) -> Frame:
    """As `decode`, for a picture that someone else has opened. It is not changed."""
    if not (picture.width and picture.height):
        raise MediaError(f"the picture is empty: its size is {picture.width}x{picture.height}")
    formats.check_size(picture.size)
    with _as_media_errors():
        with _loading:  # threads may share a picture whose file is not read yet
            if not (data := _unread_jpeg(picture)):
                picture.load()
        if data:  # its own grey is quicker to get than one from its colours, and differs a little
            return decode(io.BytesIO(data))
        shrunk = _shrinking(picture.size)
        return Frame(np.asarray(_converted(picture, "L", shrunk)), shrunk)


def read(path: Path) -> Frame:
    with open_plain_file(path) as file:
        return decode(file)


def around(box: Box, width: int, height: int) -> tuple[int, int, int, int]:
    """Left, top, right and bottom of a crop with room for the face to be found again."""
    more = 0.4 * box.size
    left, top = max(int(box.x - more), 0), max(int(box.y - more), 0)
    right, bottom = int(box.x + box.width + more), int(box.y + box.height + more)
    return left, top, min(right, width), min(bottom, height)


def to_jpeg(picture: Image.Image, longest_side: int, quality: int = 92) -> bytes:
    if max(picture.size) > longest_side:
        scale = longest_side / max(picture.size)
        picture = picture.resize([max(1, round(scale * side)) for side in picture.size])
    buffer = io.BytesIO()
    picture.save(buffer, "JPEG", quality=quality)
    return buffer.getvalue()
