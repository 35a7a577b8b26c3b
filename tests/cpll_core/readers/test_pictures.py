import io
import os

import numpy as np
import pytest
from PIL import Image

from cpll_core.readers.examples.picture_files import list_folder
from cpll_core.readers.examples.picture_table import listed_files
from cpll_core.readers.examples.pictures import (
    UnreadablePictureError,
    read_picture,
    thumbnail,
)
from cpll_core.readers.tables.reading import read_table

GREYS = np.kron([[0, 80], [160, 255], [40, 200]], np.ones((16, 16))).astype(np.uint8)
UPRIGHT = Image.fromarray(GREYS)
ON_WHITE = Image.fromarray(np.dstack([np.zeros((48, 32, 3), np.uint8), 255 - GREYS]))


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
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_of_a_picture_reads_as_that_picture(tmp_path, name):
    image, options = FORMS[name]
    image.save(tmp_path / name, **options)
    read = np.asarray(read_picture(tmp_path / name, 32))
    assert read.shape == (48, 32, 3)
    assert np.abs(read - GREYS[..., None].astype(int)).mean() < 2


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
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).touch()


def test_stray_and_hidden_files_are_no_pictures(tmp_path):
    pictures = ["a.JPG", "b.heic", "sub/c.tiff"]
    touch(tmp_path, [*pictures, "._a.JPG", ".trash/d.jpg", "Thumbs.db", "odd.jpg/notes.txt"])
    assert list_folder(tmp_path).pictures == [tmp_path / name for name in pictures]


def test_a_name_finds_its_file_where_only_one_fits(tmp_path):
    files = ["sub/A.JPG", "sub/two  spaces.png", "cafe\u0301.png", "17.png", "x/b.png", "y/b.png"]
    touch(tmp_path, files)
    table = "Photo,note\na.jpg,1\nsub\\two  spaces.png,2\ncaf\xe9.png,3\n17,4\n"
    (tmp_path / "list.csv").write_text(table, encoding="utf-8")
    found = listed_files(read_table(tmp_path / "list.csv"), tmp_path)[1]
    assert found == [tmp_path / name for name in files[:4]]
