"""Features of picture files, cached by content: a file is embedded once, wherever it is moved."""

import hashlib
import sqlite3
import warnings
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np
import torch
from torch import nn

from cpll_core.errors import InputError
from cpll_core.files.storage import check_writable, data_folder
from cpll_core.readers.examples.pictures import (
    THUMBNAIL_SIDE,
    UnreadablePictureError,
    centre_square,
    check_picture_file,
    read_picture,
    thumbnail,
)
from training.data import augment
from training.data.backbones import Backbone
from training.engine.progress import progress

THUMBNAILS = "thumbnails-v1"
CPU_BATCH = 8  # small enough for a CPU's cache
MOST_READERS = 3  # each can hold 450 MB, for a PNG of 50 megapixels


class Store:
    """Bytes by a picture's digest. Whatever `put` was given survives a kill."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection = connection
        connection.execute("CREATE TABLE IF NOT EXISTS kept (digest TEXT PRIMARY KEY, value BLOB)")

    def __contains__(self, digest: str) -> bool:
        found = self.connection.execute("SELECT 1 FROM kept WHERE digest = ?", [digest])
        return found.fetchone() is not None

    def __getitem__(self, digest: str) -> bytes:
        found = self.connection.execute("SELECT value FROM kept WHERE digest = ?", [digest])
        return found.fetchone()[0]

    def put(self, values: Mapping[str, bytes]) -> None:
        """Keep these, in one transaction."""
        with self.connection:
            self.connection.executemany("REPLACE INTO kept VALUES (?, ?)", values.items())


@contextmanager
def open_store(name: str) -> Iterator[Store]:
    """A backbone's features, or the thumbnails."""
    path = data_folder() / "features" / f"pictures-{name}.sqlite"
    check_writable(path.parent)
    try:
        with closing(sqlite3.connect(path, timeout=60)) as connection:
            yield Store(connection)
    except sqlite3.Error as error:
        raise InputError(
            f"The cache of pictures in {path.parent} cannot be used ({error}). Its .sqlite files "
            "are safe to delete."
        ) from error


@dataclass(frozen=True, eq=False)
class Embedded:
    """The n of the given files that could be read."""

    rows: np.ndarray  # (n,) positions among the given files
    digests: list[str]
    features: np.ndarray  # n × features, as a head takes them
    skipped: dict[int, str]  # why, by position


@cache
def load_network(backbone: Backbone, device: torch.device) -> nn.Module:
    """The backbone's network, loaded once per process."""
    return backbone.load(device)


def _digest(path: Path) -> str | UnreadablePictureError:
    try:
        check_picture_file(path)
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:32]
    except (OSError, UnreadablePictureError) as error:
        return UnreadablePictureError(getattr(error, "strerror", error))


def _decode(path: Path, side: int, small: bool) -> tuple[np.ndarray, bytes] | str:
    """The backbone's input and, if `small`, a thumbnail. Or else why there is none."""
    try:
        picture = read_picture(path, max(2 * side, THUMBNAIL_SIDE))
    except UnreadablePictureError as error:
        return str(error)
    return centre_square(picture, side), thumbnail(picture) if small else b""


def _embed(
    squares: Mapping[str, np.ndarray], backbone: Backbone, device: torch.device
) -> dict[str, bytes]:
    if not squares:
        return {}
    images = augment.to_float(torch.from_numpy(np.stack(list(squares.values()))).to(device))
    with torch.no_grad():
        features = backbone.embed(load_network(backbone, device), images).half().cpu().numpy()
    return dict(zip(squares, map(np.ndarray.tobytes, features), strict=True))


def _extract(
    files: Mapping[str, Path],
    backbone: Backbone,
    device: torch.device,
    features: Store,
    thumbnails: Store | None,
) -> dict[str, str]:
    """Fill the stores for these files, by digest. Returns why some could not be read."""
    size = CPU_BATCH if device.type == "cpu" else 128
    digests = list(files)
    decode = partial(_decode, side=backbone.side, small=thumbnails is not None)
    causes = {}
    with (
        ThreadPoolExecutor(min(MOST_READERS, torch.get_num_threads())) as readers,
        progress(f"Extracting features with {backbone.title}", len(files), "pictures") as advance,
    ):
        for start in range(0, len(digests), size):
            batch = digests[start : start + size]
            squares = {}
            small = {}
            for digest, read in zip(batch, readers.map(decode, map(files.get, batch)), strict=True):
                if isinstance(read, str):
                    causes[digest] = read
                    continue
                small[digest] = read[1]
                if digest not in features:
                    squares[digest] = read[0]
            features.put(_embed(squares, backbone, device))
            if thumbnails is not None:
                thumbnails.put(small)
            advance(len(batch))
    return causes


def _digests(files: Sequence[Path]) -> list[str | UnreadablePictureError]:
    digests = []
    with progress("Looking for pictures that are new here", len(files), "files") as advance:
        for file in files:
            digests.append(_digest(file))
            advance(1)
    return digests


def embed_files(
    files: Sequence[Path], backbone: Backbone, device: torch.device, thumbnails: Store | None = None
) -> Embedded:
    """Each readable file's features. With a store of `thumbnails`, that gets the files' too."""
    found = _digests(files)
    digests = {row: digest for row, digest in enumerate(found) if isinstance(digest, str)}
    skipped = {row: str(error) for row, error in enumerate(found) if row not in digests}
    with open_store(backbone.cache_name) as features:
        stores = [features] if thumbnails is None else [features, thumbnails]
        new = {
            digest: files[row]
            for row, digest in digests.items()
            if not all(digest in store for store in stores)
        }
        causes = _extract(new, backbone, device, features, thumbnails) if new else {}
        skipped |= {row: causes[digest] for row, digest in digests.items() if digest in causes}
        rows = [row for row in digests if row not in skipped]
        if not rows:
            raise InputError(
                f"None of the {len(files):,} pictures can be read. The first is {files[0]}: "
                f"{skipped[0]}."
            )
        cached = np.stack([np.frombuffer(features[digests[row]], np.float16) for row in rows])
    prepared = backbone.prepare(torch.from_numpy(cached)).numpy()
    return Embedded(np.array(rows), [digests[row] for row in rows], prepared, skipped)


def warn_of_skipped(ids: Sequence[str], skipped: Mapping[int, str]) -> None:
    """Name each picture that was left out, with its cause."""
    for row in sorted(skipped):
        warnings.warn(f"Skipped {ids[row]}: {skipped[row]}.", stacklevel=2)
