"""Reading a picture file as upright 8-bit RGB, whatever its format and bit depth."""

import io
import re
import struct
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import IO, TypeVar

import numpy as np
from PIL import ExifTags, Image, ImageFile
from pillow_heif import register_heif_opener

from cpll_core.errors import InputError

register_heif_opener()

# Pillow identifies the first five but cannot decode them. It would hand EPS to Ghostscript, which
# runs the file as a program.
_UNDECODED_FORMATS = ("BUFR", "GRIB", "HDF5", "MPEG", "WMF", "EPS")
PICTURE_SUFFIXES = frozenset(
    suffix
    for suffix, name in Image.registered_extensions().items()
    if name not in _UNDECODED_FORMATS
)
FORMATS = tuple(name for name in Image.OPEN if name not in _UNDECODED_FORMATS)
THUMBNAIL_SIDE = 384
PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
PNG_PIXEL_CHUNKS = (b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"IEND")
NEARLY_BLACK = 1 / 8
# What makes a picture upright, by its EXIF orientation
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_DEEP_COLOUR = re.compile(r"(RGB[AX]?;16)([BLN])")

# A deep picture has more than 8 bits a value. Its levels are the values shown as black and white.
Levels = tuple[float, float]
Result = TypeVar("Result")


class UnreadablePictureError(InputError):
    """The message is the cause alone, such as "no such file"."""


def _png_without_metadata(file: IO[bytes]) -> io.BytesIO:
    """The chunks that hold a PNG's pixels. The file is positioned just after its signature."""
    kept = [PNG_SIGNATURE]
    while len(start := file.read(8)) == 8:
        length, kind = struct.unpack(">I4s", start)
        if kind in PNG_PIXEL_CHUNKS:
            kept += [start, file.read(length + 4)]  # the 4 are its checksum
        else:
            file.seek(length + 4, io.SEEK_CUR)
    return io.BytesIO(b"".join(kept))


def _read(path: Path, decode: Callable[[IO[bytes]], Result]) -> Result:
    """Decode a file, or raise an `UnreadablePictureError`."""
    if not path.is_file():  # reading a pipe would wait for ever
        raise UnreadablePictureError("no such file")
    try:
        # Given a path, Pillow maps a plain TIFF into memory, and scrambles it if it is turned.
        with path.open("rb") as file:
            try:
                return decode(file)
            except (OSError, ValueError, SyntaxError):
                # Pillow refuses a whole PNG for a large or damaged colour profile or text.
                file.seek(0)
                if file.read(len(PNG_SIGNATURE)) != PNG_SIGNATURE:
                    raise
                return decode(_png_without_metadata(file))
    except Image.UnidentifiedImageError as error:
        raise UnreadablePictureError("not in a picture format that can be read") from error
    except Exception as error:  # each of Pillow's decoders has its own errors for a damaged file
        cause = getattr(error, "strerror", None) or str(error) or "a damaged file"
        raise UnreadablePictureError(cause.strip().rstrip(".")) from error


def _upright(image: Image.Image) -> Image.Image:
    """Pillow's `exif_transpose` also rewrites the other tags, and fails on a faulty one."""
    image.load()
    try:
        return image.transpose(_TURNS[image.getexif()[ExifTags.Base.Orientation]])
    except (KeyError, OSError, SyntaxError, TypeError, ValueError, struct.error):
        return image


def _has_deep_colour(image: ImageFile.ImageFile) -> bool:
    return any(_DEEP_COLOUR.search(str(tile.args)) for tile in image.tile)


def _low_bytes(file: IO[bytes]) -> np.ndarray:
    """Pillow keeps only the high byte of 16-bit colour. The opposite byte order gives the other."""

    def swapped(mode: str) -> str:
        return _DEEP_COLOUR.sub(lambda found: found[1] + ("L" if found[2] == "B" else "B"), mode)

    image = Image.open(file, formats=FORMATS)
    image.tile = [
        tile._replace(args=(swapped(tile.args[0]), *tile.args[1:]))
        if isinstance(tile.args, tuple)
        else tile._replace(args=swapped(str(tile.args)))
        for tile in image.tile
    ]
    return np.asarray(_upright(image))


def _deep_values(file: IO[bytes]) -> np.ndarray | None:
    """A deep picture's values, as height × width or height × width × channels. Otherwise None."""
    image = Image.open(file, formats=FORMATS)
    if _has_deep_colour(image):
        return np.asarray(_upright(image)).astype(np.uint16) << 8 | _low_bytes(file)
    if image.mode == "F" or image.mode.startswith("I"):
        return np.nan_to_num(np.asarray(_upright(image)), posinf=0, neginf=0)
    return None


def _own_levels(values: np.ndarray) -> Levels:
    """Whole numbers get the fewest bits that hold them, and others their own range."""
    values = values[..., :3] if values.ndim == 3 else values
    if values.dtype.kind == "f" or values.min() < 0:
        return float(values.min()), float(values.max())
    return 0.0, 2.0 ** max(8, int(values.max()).bit_length())


def picture_levels(path: Path) -> Levels | None:
    """The levels that suit this one picture, or None if it has 8 bits a value."""
    values = _read(path, _deep_values)
    return None if values is None else _own_levels(values)


def shared_levels(each: Sequence[Levels | None]) -> Levels | None:
    """One scale for all the deep pictures of a set, so that a dim picture stays dimmer."""
    deep = np.array([levels for levels in each if levels])
    if not len(deep):
        return None
    black = float(deep[:, 0].min())
    white = float(deep[:, 1].max())
    if np.median(deep[:, 1]) - black < NEARLY_BLACK * (white - black):
        warnings.warn(
            f"The pictures with over 8 bits share one scale, from {black:g} to {white:g}, on which "
            "most of them are nearly black. Leave out the few that are far brighter, or save all "
            "of them at one bit depth.",
            stacklevel=2,
        )
    return black, white


def _eight_bit(values: np.ndarray, levels: Levels | None) -> Image.Image:
    if levels:
        black, white = levels
        scaled = (values.astype(np.float32) - black) * (256 / (white - black or 1))
        if values.ndim == 3:
            scaled[..., 3:] = values[..., 3:] >> 8  # opacity has its full range
    elif values.dtype.itemsize == 2:
        scaled = values >> 8
    else:
        above_darkest = values.astype(np.float32) - values.min()
        scaled = (above_darkest * (255 / (above_darkest.max() or 1))).round()
    return Image.fromarray(scaled.clip(0, 255).astype(np.uint8))


def _on_white(image: Image.Image) -> Image.Image:
    """RGB, with white behind any transparency, since transparent pixels can hold any colour."""
    if not image.has_transparency_data:
        return image if image.mode == "RGB" else image.convert("RGB")
    layer = image if image.mode == "RGBA" else image.convert("RGBA")
    white = Image.new("RGB", image.size, "white")
    white.paste(layer, mask=layer)
    return white


def _decode(file: IO[bytes], least_side: int | None, levels: Levels | None) -> Image.Image:
    if (values := _deep_values(file)) is not None:
        picture = _on_white(_eight_bit(values, levels))
    else:
        image = Image.open(file, formats=FORMATS)
        if least_side:  # a JPEG then decodes at down to an eighth of its size
            image.draft(None, (least_side, least_side))
        picture = _on_white(_upright(image))
    return picture.reduce(max(1, min(picture.size) // least_side) if least_side else 1)


def read_picture(
    path: Path, least_side: int | None = None, levels: Levels | None = None
) -> Image.Image:
    """A file's first frame. With `least_side`, a large one is shrunk, but never below that.

    A deep picture is scaled by `levels`. Without them, 16 bits are taken at their full range and
    32 bits at the picture's own, which is what model folders of version 1 were fitted on.
    """
    return _read(path, partial(_decode, least_side=least_side, levels=levels))


def thumbnail(picture: Image.Image) -> bytes:
    """The whole picture as a small JPEG, without the file's metadata, such as its location."""
    small = picture.copy()
    small.info = {}
    small.thumbnail((THUMBNAIL_SIDE, THUMBNAIL_SIDE))
    content = io.BytesIO()
    small.save(content, "JPEG", quality=85)
    return content.getvalue()
