"""Features of picture files, cached by content: a file is embedded once, wherever it is moved."""

import hashlib
import sqlite3
import warnings
from collections import ChainMap, Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from PIL import ImageOps
from torch import nn

from cpll_core.errors import InputError
from cpll_core.files.storage import check_writable, data_folder
from cpll_core.readers.examples.copies import fingerprint
from cpll_core.readers.examples.pictures import (
    NEARLY_BLACK,
    THUMBNAIL_SIDE,
    Levels,
    UnreadablePictureError,
    picture_levels,
    read_picture,
    shared_levels,
    thumbnail,
)
from training.data import augment
from training.data.backbones import Backbone
from training.engine.progress import progress

THUMBNAILS = "thumbnails-v1"
CPU_BATCH = 8  # small enough for a CPU's cache
GPU_BATCH = 128
MOST_READERS = 3  # each can hold 450 MB, for a PNG of 50 megapixels


class Store:
    """Bytes by key, in SQLite. Whatever `put` was given survives a kill."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection = connection
        connection.execute("CREATE TABLE IF NOT EXISTS kept (digest TEXT PRIMARY KEY, value BLOB)")

    def __contains__(self, key: str) -> bool:
        found = self.connection.execute("SELECT 1 FROM kept WHERE digest = ?", [key])
        return found.fetchone() is not None

    def __getitem__(self, key: str) -> bytes:
        found = self.connection.execute("SELECT value FROM kept WHERE digest = ?", [key])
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


@dataclass(frozen=True)
class PictureRecipe:
    """How pictures are prepared for the backbone. A model keeps the recipe that it was fitted with.

    Attributes:
        is_whole: whether the backbone sees the whole picture. Model folders of version 1 show it
            the centre square, and scale each deep picture by itself.
        levels: the values shown as black and white in pictures with over 8 bits a value.
    """

    is_whole: bool = True
    levels: Levels | None = None


@dataclass(frozen=True, eq=False)
class Embedded:
    """Those n of the given files that could be read."""

    rows: np.ndarray  # (n,) positions among the given files
    digests: list[str]  # of the files' bytes
    keys: list[str]  # in the stores
    features: np.ndarray  # n × features, as a head takes them
    recipe: PictureRecipe  # with its levels, if any picture needed them
    skipped: Counter[str]  # how many files could not be read, by cause


class Decoded(NamedTuple):
    """One picture as the backbone's input, and what the thumbnail store keeps of it."""

    pixels: np.ndarray
    previews: dict[str, bytes]


@cache
def load_network(backbone: Backbone, device: torch.device) -> nn.Module:
    """The backbone's network, loaded once per process."""
    return backbone.load(device)


def fingerprint_key(key: str) -> str:
    """Where the store of thumbnails keeps the fingerprint of the picture with this key."""
    return f"{key} fingerprint"


@dataclass(frozen=True)
class _Extractor:
    """Fills the store of `features` and, if there is one, the store of `thumbnails`."""

    backbone: Backbone
    recipe: PictureRecipe
    device: torch.device
    features: Store
    thumbnails: Store | None

    def has(self, key: str) -> bool:
        has_previews = self.thumbnails is None or fingerprint_key(key) in self.thumbnails
        return has_previews and key in self.features

    def decode(self, key: str, path: Path) -> Decoded | UnreadablePictureError:
        side = self.backbone.side
        try:
            picture = read_picture(path, max(2 * side, THUMBNAIL_SIDE), self.recipe.levels)
        except UnreadablePictureError as error:
            return error
        if self.recipe.is_whole:
            scaled = picture.resize(self.backbone.input_size(*picture.size))
        else:
            scaled = ImageOps.fit(picture, (side, side))
        previews = {}
        if self.thumbnails is not None:
            previews = {key: thumbnail(picture), fingerprint_key(key): fingerprint(picture)}
        return Decoded(np.asarray(scaled), previews)

    @torch.no_grad()
    def keep(self, batch: Mapping[str, Decoded]) -> None:
        keys_by_shape = defaultdict(list)
        for key, decoded in batch.items():
            if key not in self.features:
                keys_by_shape[decoded.pixels.shape].append(key)
        for keys in keys_by_shape.values():
            pixels = torch.from_numpy(np.stack([batch[key].pixels for key in keys]))
            network = load_network(self.backbone, self.device)
            found = self.backbone.embed(network, augment.to_float(pixels.to(self.device)))
            rows = found.half().cpu().numpy()
            self.features.put({key: row.tobytes() for key, row in zip(keys, rows, strict=True)})
        if self.thumbnails is not None:
            self.thumbnails.put(ChainMap(*(decoded.previews for decoded in batch.values())))

    def extract(self, files: Mapping[str, Path]) -> dict[str, str]:
        """Fill the stores for these files, by key. Returns why some could not be read."""
        size = CPU_BATCH if self.device.type == "cpu" else GPU_BATCH
        keys = list(files)
        causes = {}
        title = f"Extracting features with {self.backbone.title}"
        with (
            ThreadPoolExecutor(min(MOST_READERS, torch.get_num_threads())) as readers,
            progress(title, len(files), "pictures") as advance,
        ):
            for start in range(0, len(keys), size):
                batch = keys[start : start + size]
                results = readers.map(self.decode, batch, map(files.get, batch))
                decoded = {}
                for key, result in zip(batch, results, strict=True):
                    if isinstance(result, Decoded):
                        decoded[key] = result
                    else:
                        causes[key] = str(result)
                self.keep(decoded)
                advance(len(batch))
        return causes


def _inspect(
    files: Sequence[Path],
) -> tuple[dict[int, str], dict[int, Levels | None], dict[int, str]]:
    """By position: the readable files' digests and own levels, and why the others are not."""
    digests = {}
    levels = {}
    skipped = {}
    with progress("Checking files", len(files), "files") as advance:
        for row, path in enumerate(files):
            try:
                levels[row] = picture_levels(path)
                with path.open("rb") as file:
                    digests[row] = hashlib.file_digest(file, "sha256").hexdigest()[:32]
            except UnreadablePictureError as error:
                skipped[row] = str(error)
            advance(1)
    return digests, levels, skipped


def _warn_of_other_levels(given: PictureRecipe, own: Sequence[Levels | None]) -> None:
    """Warn of new pictures that the scale of a model's recipe does not suit."""
    deep = [levels for levels in own if levels]
    if not deep or not given.is_whole:
        return
    if given.levels is None:
        message = (
            f"{len(deep):,} pictures have over 8 bits a value, and none of the fit's had. They are "
            "scaled by their own range."
        )
    else:
        black, white = given.levels
        too_bright = sum(top - black >= 2 * (white - black) for _, top in deep)
        too_dark = sum(top - black < NEARLY_BLACK * (white - black) for _, top in deep)
        if not too_bright and too_dark <= len(deep) / 2:
            return
        message = (
            f"The model shows values from {black:g} to {white:g}. On that scale, {too_bright:,} of "
            f"these pictures are too bright and {too_dark:,} nearly black. Save them at the bit "
            "depth of the fit's pictures."
        )
    warnings.warn(message, stacklevel=2)


def embed_files(
    files: Sequence[Path],
    backbone: Backbone,
    device: torch.device,
    recipe: PictureRecipe | None = None,
    thumbnails: Store | None = None,
) -> Embedded:
    """Each readable file's features, by a model's `recipe` or else by one that suits these files.

    A store of `thumbnails` also gets each picture's thumbnail and fingerprint.
    """
    digests, own_levels, skipped = _inspect(files)
    if recipe:
        _warn_of_other_levels(recipe, list(own_levels.values()))
    recipe = recipe or PictureRecipe()
    if recipe.is_whole and recipe.levels is None:
        recipe = replace(recipe, levels=shared_levels(list(own_levels.values())))
    # A deep picture has other features on another scale.
    keys = {
        row: f"{digest} {recipe.levels}" if own_levels[row] and recipe.levels else digest
        for row, digest in digests.items()
    }
    with open_store(backbone.cache_name + ("-whole" if recipe.is_whole else "")) as features:
        extractor = _Extractor(backbone, recipe, device, features, thumbnails)
        new = {key: files[row] for row, key in keys.items() if not extractor.has(key)}
        causes = extractor.extract(new) if new else {}
        skipped |= {row: causes[key] for row, key in keys.items() if key in causes}
        rows = [row for row in keys if row not in skipped]
        if not rows:
            raise InputError(
                f"None of the {len(files):,} pictures can be read. The first is {files[0]}: "
                f"{skipped[0]}."
            )
        for row in sorted(skipped):
            warnings.warn(f"Skipped {files[row]}: {skipped[row]}.", stacklevel=2)
        cached = np.stack([np.frombuffer(features[keys[row]], np.float16) for row in rows])
    return Embedded(
        rows=np.array(rows),
        digests=[digests[row] for row in rows],
        keys=[keys[row] for row in rows],
        features=backbone.prepare(torch.from_numpy(cached)).numpy(),
        recipe=recipe,
        skipped=Counter(skipped.values()),
    )
