import io
import os
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from cpll_core.data.store import load_pictures
from cpll_core.errors import InputError
from cpll_core.readers.examples.copies import fingerprint, group_copies
from cpll_core.readers.examples.picture_files import count_line, list_folder
from cpll_core.readers.examples.picture_table import find_files, listed_files
from cpll_core.readers.examples.pictures import (
    UnreadablePictureError,
    picture_levels,
    read_picture,
    shared_levels,
    thumbnail,
)
from cpll_core.readers.tables.reading import read_table

GREYS = np.kron([[0, 80], [160, 255], [40, 200]], np.ones((16, 16))).astype(np.uint8)
UPRIGHT = Image.fromarray(GREYS)
ON_WHITE = Image.fromarray(np.dstack([np.zeros((48, 32, 3), np.uint8), 255 - GREYS]))


TURNED_WITH_TEXT_FOR_A_NUMBER = (
    b"Exif\0\0II*\0"
    + struct.pack("<IH", 8, 2)
    + struct.pack("<HHIHH", 0x0112, 3, 1, 6, 0)
    + struct.pack("<HHI4s", 0x011A, 2, 3, b"72")
    + bytes(4)
)


def turned():
    exif = Image.Exif()
    exif[0x0112] = 6
    return UPRIGHT.rotate(90, expand=True), {"exif": exif}


FORMS = {
    "grey.jpg": (UPRIGHT, {}),
    "cmyk.jpg": (UPRIGHT.convert("CMYK"), {}),
    "cmyk.tif": (UPRIGHT.convert("CMYK"), {}),
    "colour.webp": (UPRIGHT.convert("RGB"), {"lossless": True}),
    "palette.gif": (UPRIGHT.convert("P"), {}),
    "deep.png": (Image.fromarray(GREYS.astype(np.uint16) * 257), {}),
    "deep.tif": (Image.fromarray(GREYS.astype(np.uint16) * 257), {}),
    "float.tif": (Image.fromarray(GREYS.astype(np.float32) / 255), {}),
    "transparent.png": (ON_WHITE, {}),
    "grey-transparent.png": (ON_WHITE.convert("LA"), {}),
    **{f"turned.{suffix}": turned() for suffix in ("jpg", "png", "webp", "tif")},
    **{f"other.{suffix}": (UPRIGHT, {}) for suffix in ("pgm", "ppm", "jp2", "jpe", "tga", "pcx")},
    "phone.heic": (UPRIGHT.convert("RGB"), {"quality": 95}),
    "turned.heic": (
        turned()[0].convert("RGB"),
        {"quality": 95, "exif": turned()[1]["exif"].tobytes()},
    ),
    "turned.avif": (turned()[0].convert("RGB"), {"quality": 95, **turned()[1]}),
    "no-suffix": (UPRIGHT, {"format": "JPEG"}),
    "large-profile.png": (UPRIGHT.convert("RGB"), {"icc_profile": bytes(2_000_000)}),
    "faulty-tag.jpg": (turned()[0], {"exif": TURNED_WITH_TEXT_FOR_A_NUMBER}),
    "cut-exif.jpg": (UPRIGHT, {"exif": b"Exif\0\0II"}),
    "cut-exif.png": (UPRIGHT, {"exif": b"Exif\0\0II"}),
    "cut-exif.webp": (UPRIGHT, {"exif": b"Exif\0\0II", "lossless": True}),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_of_a_picture_reads_as_that_picture(tmp_path, name):
    image, options = FORMS[name]
    image.save(tmp_path / name, **options)
    (path,) = list_folder(tmp_path).pictures
    read = np.asarray(read_picture(path, 32, shared_levels([picture_levels(path)])))
    assert read.shape == (48, 32, 3)
    assert np.abs(read - GREYS[..., None].astype(int)).mean() < 2


def test_a_png_with_a_damaged_text_is_read(tmp_path):
    UPRIGHT.save(path := tmp_path / "a.png")
    content = path.read_bytes()
    path.write_bytes(content[:33] + b"\0\0\0\3tEXta\0b" + bytes(4) + content[33:])
    assert np.array_equal(read_picture(path).convert("L"), GREYS)


def save_deep(path, values):
    """Pillow cannot write 16-bit colour."""
    height, width = values.shape[:2]
    if values.ndim == 2:
        Image.fromarray(values).save(path)
    elif path.suffix == ".png":
        lines = b"".join(b"\0" + line.astype(">u2").tobytes() for line in values)
        header = struct.pack(">IIBBBBB", width, height, 16, 2, 0, 0, 0)
        chunks = [b"IHDR" + header, b"IDAT" + zlib.compress(lines), b"IEND"]
        framed = [struct.pack(f">I{len(c)}sI", len(c) - 4, c, zlib.crc32(c)) for c in chunks]
        path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(framed))
    else:
        pixels = values.astype("<u2").tobytes()
        is_packed = "packed" in path.name
        pixels = zlib.compress(pixels) if is_packed else pixels
        tags = {256: width, 257: height, 258: 16, 259: 8 if is_packed else 1, 262: 2, 273: 122}
        tags |= {277: 3, 278: height, 279: len(pixels)}
        entries = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
        path.write_bytes(b"II*\0" + struct.pack("<IH", 8, 9) + entries + bytes(4) + pixels)


@pytest.mark.parametrize("bits", [10, 12, 16])
@pytest.mark.parametrize(
    "name", ["grey.png", "grey.tif", "grey.pgm", "colour.png", "colour.tif", "colour-packed.tif"]
)
def test_deep_pictures_share_one_scale_that_fits_their_bits(tmp_path, name, bits):
    colours = np.dstack([GREYS, GREYS[::-1], GREYS] if "colour" in name else [GREYS])
    pictures = {tmp_path / f"bright-{name}": colours, tmp_path / f"dim-{name}": colours // 4}
    for path, values in pictures.items():
        save_deep(path, values.squeeze().astype(np.uint16) << (bits - 8))
    levels = shared_levels([picture_levels(path) for path in pictures])
    assert levels == (0, 2**bits)
    for path, values in pictures.items():
        assert (np.asarray(read_picture(path, levels=levels)) == values).all()


def test_a_scale_that_leaves_most_pictures_black_is_pointed_out():
    with pytest.warns(UserWarning, match="nearly black"):
        assert shared_levels([(0, 4096), None, (0, 4096), (0, 65536)]) == (0, 65536)


def resaved(picture, quality):
    picture.save(content := io.BytesIO(), "JPEG", quality=quality)
    return Image.open(content)


def test_copies_are_grouped_and_distinct_pictures_of_one_class_are_not():
    trousers = np.asarray(load_pictures("fashion-mnist"))[1000:1300].squeeze()
    pictures = [Image.fromarray(pixels).convert("RGB") for pixels in trousers]
    assert len(set(group_copies(list(map(fingerprint, pictures))))) >= 294
    copies = [resaved(picture, 50) for picture in pictures]
    copies += [resaved(picture.resize((90, 90)), 75) for picture in pictures]
    groups = group_copies(list(map(fingerprint, pictures + copies))).reshape(3, -1)
    assert (groups == groups[0]).all()


def test_pictures_of_a_fixed_scene_are_not_one_group():
    frames = [UPRIGHT.convert("RGB") for _ in range(30)]
    for position, frame in enumerate(frames):
        frame.putpixel((position, 8), (60, 130, 60))
    with pytest.warns(UserWarning, match="fixed camera"):
        groups = group_copies(list(map(fingerprint, [*frames, frames[0]])))
    assert groups.tolist() == [*range(30), 0]


@pytest.mark.parametrize("name", ["large.jpg", "large.png"])
def test_a_large_picture_shrinks_and_its_thumbnail_tells_nothing_more(tmp_path, name):
    exif = Image.Exif()
    exif[0x010F] = "my camera"
    UPRIGHT.resize((900, 1350)).save(tmp_path / name, exif=exif, comment="my camera")
    picture = read_picture(tmp_path / name, 400)
    assert picture.size == (450, 675)
    assert Image.open(io.BytesIO(thumbnail(picture))).size == (256, 384)
    assert b"my camera" not in thumbnail(picture)


def test_what_cannot_be_read_says_why(tmp_path):
    UPRIGHT.resize((200, 300)).save(tmp_path / "whole.jpg")
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "whole.jpg").read_bytes()[:-300])
    (tmp_path / "text.png").write_text("not found")
    os.mkfifo(tmp_path / "pipe.png")
    causes = {
        "cut.jpg": "truncated",
        "text.png": "not in a picture format",
        "pipe.png": "no such file",
    }
    for name, cause in causes.items():
        with pytest.raises(UnreadablePictureError, match=cause):
            read_picture(tmp_path / name)


def touch(folder, names):
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True, parents=True)
        (folder / name).touch()


def test_stray_and_hidden_files_are_no_pictures(tmp_path):
    pictures = ["a.JPG", "b.heic", "sub/c.tiff"]
    touch(tmp_path, [*pictures, "._a.JPG", ".trash/d.jpg", "Thumbs.db", "odd.jpg/notes.txt"])
    assert list_folder(tmp_path).pictures == [tmp_path / name for name in pictures]


def test_links_are_followed_once_and_all_that_is_skipped_is_counted(tmp_path):
    folder = tmp_path / "new"
    touch(
        tmp_path, ["new/z/a.png", "new/@eaDir/a.png/THUMB.jpg", "new/run.eps", "far/b.png", "c.png"]
    )
    links = {
        "more": "far",
        "twice": "far",
        "again": "new/z",
        "z/loop": "new",
        "up": ".",
        "x": "gone",
    }
    for name, target in links.items():
        (folder / name).symlink_to(tmp_path / target)
    listing = list_folder(folder)
    assert listing.pictures == [folder / "more/b.png", folder / "z/a.png"]
    assert count_line(2, listing.skipped) == (
        "Read 2 pictures and skipped 7: a link that repeats a file or folder (4), not a picture "
        "(1), a thumbnail or system folder (1), a broken link (1)."
    )


def test_a_name_that_fits_two_files_names_both(tmp_path):
    touch(tmp_path, ["monday/0000.png", "tuesday/0000.png", "0001.png"])
    with pytest.raises(InputError, match=r"fits both monday/0000\.png and tuesday/0000\.png"):
        find_files(tmp_path, ["0000.png"])
    with pytest.raises(InputError, match=r"both fit 0001\.png"):
        find_files(tmp_path, ["a/0001.png", "b/0001.png"])


def test_a_name_finds_its_file_where_only_one_fits(tmp_path):
    files = ["sub/A.JPG", "sub/two  spaces.png", "cafe\u0301.png", "17.png", "x/b.png", "y/b.png"]
    touch(tmp_path, files)
    table = "Photo,note\na.jpg,1\nsub\\two  spaces.png,2\ncaf\xe9.png,3\n17,4\n"
    (tmp_path / "list.csv").write_text(table, encoding="utf-8")
    found = listed_files(read_table(tmp_path / "list.csv"), tmp_path)[1]
    assert found == [tmp_path / name for name in files[:4]]
