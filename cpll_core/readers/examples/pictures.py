"""Pictures as people have them, as upright 8-bit RGB."""

import io
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from cpll_core.errors import InputError

IMAGE_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF")
READ_SUFFIXES = (".jpg", ".jpeg", ".jfif", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff")
# These cannot be read. They are pictures all the same, so they are named, unlike a stray file.
OTHER_SUFFIXES = (".heic", ".heif", ".avif", ".jxl", ".dng", ".cr2", ".cr3", ".nef", ".arw")
THUMBNAIL_SIDE = 384


class UnreadablePictureError(InputError):
    """The message is the cause alone, such as "there is no such file"."""


def _eight_bit(image: Image.Image) -> Image.Image:
    """Pillow's own conversion would clip deeper greys to white."""
    if image.mode.startswith("I;16"):
        return Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.mode in ("I", "F"):  # these have no agreed range
        values = np.nan_to_num(np.asarray(image, dtype=np.float32), posinf=0, neginf=0)
        values -= values.min()
        values *= 255 / (values.max() or 1)
        return Image.fromarray(values.round().astype(np.uint8))
    return image


def _rgb(image: Image.Image) -> Image.Image:
    """What shows on white: transparent pixels hold any colour at all."""
    if not image.has_transparency_data:
        return image if image.mode == "RGB" else image.convert("RGB")
    layer = image if image.mode == "RGBA" else image.convert("RGBA")
    white = Image.new("RGB", image.size, "white")
    white.paste(layer, mask=layer)
    return white


def check_picture_file(path: Path) -> None:
    """Refuse what is not an ordinary file. Reading a pipe would wait for ever."""
    if not path.is_file():
        raise UnreadablePictureError("there is no such file")


def read_picture(path: Path, least_side: int | None = None) -> Image.Image:
    """A file's first frame. With `least_side`, a large one is shrunk, but never below that."""
    check_picture_file(path)
    try:
        # Given a path, Pillow maps a plain TIFF into memory, and scrambles it if it is turned.
        with path.open("rb") as file, Image.open(file, formats=IMAGE_FORMATS) as image:
            if least_side:  # a JPEG then decodes at down to an eighth of its size
                image.draft(None, (least_side, least_side))
            ImageOps.exif_transpose(image, in_place=True)
            picture = _rgb(_eight_bit(image))
            return picture.reduce(max(1, min(picture.size) // least_side) if least_side else 1)
    except Image.UnidentifiedImageError as error:
        raise UnreadablePictureError("it is not a JPEG, PNG, WebP, TIFF, BMP or GIF") from error
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise UnreadablePictureError(str(error).rstrip(".")) from error


def centre_square(picture: Image.Image, side: int) -> np.ndarray:
    """The picture scaled and cropped to uint8, side × side × 3."""
    return np.asarray(ImageOps.fit(picture, (side, side)))


def thumbnail(picture: Image.Image) -> bytes:
    """The whole picture as a small JPEG, without the file's metadata, such as its place."""
    small = picture.copy()
    small.info = {}
    small.thumbnail((THUMBNAIL_SIDE, THUMBNAIL_SIDE))
    content = io.BytesIO()
    small.save(content, "JPEG", quality=85)
    return content.getvalue()


def is_picture_name(path: Path) -> bool:
    """Whether the file's name ends as a picture's does."""
    return path.suffix.lower() in (*READ_SUFFIXES, *OTHER_SUFFIXES)


def find_pictures(folder: Path) -> list[Path]:
    """The pictures in a folder and its subfolders, by name. Hidden files and folders are not."""
    return sorted(
        path
        for path in folder.rglob("*")
        if is_picture_name(path)
        and not path.is_dir()
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )
