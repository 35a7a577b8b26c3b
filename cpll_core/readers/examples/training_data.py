"""Reading a user's training data from any kind of file: rows of features, or named pictures."""

import re
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import ImageOps

from cpll_core.checks import UNKNOWN
from cpll_core.data.examples import Examples
from cpll_core.data.registry import DATASETS
from cpll_core.errors import InputError
from cpll_core.files import limits
from cpll_core.readers.candidates import (
    CANDIDATE_TITLES,
    ID_TITLES,
    LABEL_TITLES,
    MASK_PREFIX,
    TICKS,
    Labels,
)
from cpll_core.readers.examples import features
from cpll_core.readers.examples.copies import fingerprint, group_copies
from cpll_core.readers.examples.features import Features
from cpll_core.readers.examples.mat import read_mat
from cpll_core.readers.examples.picture_files import is_picture
from cpll_core.readers.examples.picture_table import (
    FILE_TITLES,
    LabelledPictures,
    VoteReading,
    labelled_pictures,
    voted_pictures,
)
from cpll_core.readers.examples.pictures import (
    UnreadablePictureError,
    picture_levels,
    read_picture,
    shared_levels,
)
from cpll_core.readers.labels import abridged, spelling_key
from cpll_core.readers.tables.reading import read_table
from cpll_core.readers.tables.table import Table
from cpll_core.readers.votes.columns import holds_votes
from cpll_core.readers.votes.files import JSON_SUFFIXES, read_vote_table
from cpll_core.runs.outputs import CALIBRATION, TEST
from cpll_core.runs.run import check_name

MIN_ROWS = 8
IMAGE_SIDE = 128
RARE_ROWS = 2  # a class that is a candidate no more often than this may be a misspelling
ARRAY_SUFFIXES = (".mat", ".npz")
TITLES = (*FILE_TITLES, *ID_TITLES, *CANDIDATE_TITLES, *LABEL_TITLES)


@dataclass(frozen=True, eq=False)
class LabelledFeatures:
    """N rows of features, with their labels and candidates."""

    features: Features
    labels: Labels
    training_rows: int | None = None  # the first rows, if a .mat file brings its own split


def held_out_roles(rows: int) -> np.ndarray:
    """Of the held-out rows, the first half calibrates and the second tests."""
    return np.where(np.arange(rows) < rows / 2, CALIBRATION, TEST).astype(np.int8)


def own_name(path: Path, name: str | None = None) -> str:
    """The data set's name in runs: the one given, or else the file's."""
    from_file = re.sub(r"[^a-z0-9.+_]+", "-", path.stem.lower()).strip("-._+") or "own"
    checked = check_name("data set", name or from_file)
    if checked in DATASETS:
        raise InputError(f"'{checked}' is a built-in data set. Give yours another name.")
    return checked


def check_reading_options(
    path: Path, images: Path | None, variables: Mapping[str, str] | None
) -> None:
    """Refuse an option that is meant for another kind of file."""
    holds_arrays = path.suffix.lower() in ARRAY_SUFFIXES
    if images and holds_arrays:
        raise InputError(f"--images would have no effect: {path.name} lists no pictures.")
    if variables and not holds_arrays:
        raise InputError("--variables would have no effect: only .mat and .npz files have them.")


def open_table(path: Path, encoding: str | None, more_titles: Sequence[str] = ()) -> Table:
    """Read a table of pictures or features, and warn of what had to be assumed about it."""
    if path.suffix.lower() in JSON_SUFFIXES:
        table = read_vote_table(path, encoding)
    else:
        table = read_table(path, [*TITLES, *more_titles], encoding)
    for note in table.notes:
        warnings.warn(note, stacklevel=2)
    return table


def _lists_pictures(table: Table, folder: Path) -> bool:
    """Whether a table's rows are pictures, whatever other columns of numbers it has."""
    if (position := table.position(*FILE_TITLES)) is not None:
        files = [folder / name for name in table.column(position)]
        # Names such as 7.wav are only the ids of rows of features.
        return not all(file.suffix for file in files) or any(map(is_picture, files))
    if (position := table.position(*ID_TITLES)) is None:
        return False
    files = [folder / name for name in table.column(position)]
    with suppress(OSError):  # an id may be too long for a file's name
        if any(file.is_file() and is_picture(file) for file in files):
            return True
    others = features.feature_columns(table)
    if len(others) == len(table.header) - 1:  # they may be a 0/1 column for each class
        return all(spelling_key(cell) in TICKS for at in others for cell in set(table.column(at)))
    return not others


def _read_arrays(
    path: Path, variables: Mapping[str, str] | None, needs_candidates: bool
) -> LabelledFeatures:
    if path.suffix.lower() == ".mat":
        read = read_mat(path, variables, needs_candidates)
        labels = Labels(read.class_names, read.labels, read.candidates)
        return LabelledFeatures(Features(read.values, read.ids), labels, read.training_rows)
    arrays = features.read_arrays(path, variables)
    rows = features.array_features(arrays)
    return LabelledFeatures(rows, features.array_labels(arrays, path.name))


def _read_table(
    path: Path, images: Path | None, encoding: str | None, votes: VoteReading | None
) -> LabelledPictures | LabelledFeatures:
    """Read the table by its kind. With `votes`, one that has no candidates may hold votes."""
    table = open_table(path, encoding)
    folder = images or path.parent
    has_list = table.position(*CANDIDATE_TITLES) is not None
    has_candidates = has_list or any(map(MASK_PREFIX.match, table.header))
    are_votes_asked_for = votes not in (None, VoteReading())
    if votes and not has_candidates:
        as_votes = read_vote_table(path, encoding)
        if are_votes_asked_for or holds_votes(as_votes) or path.suffix.lower() in JSON_SUFFIXES:
            return voted_pictures(as_votes, folder, votes, encoding)
    if are_votes_asked_for:
        raise InputError(f"{path.name} has its own candidates, so leave out the flags for votes.")
    if images or _lists_pictures(table, folder):
        pictures = labelled_pictures(table, folder)
        if not any(map(Path.is_file, pictures.files)):
            raise InputError(
                f"No picture that {path.name} names, such as '{pictures.ids[0]}', is in {folder}. "
                "Give their folder with --images. For a table of features, call that column 'id'."
            )
        return pictures
    rows = features.table_features(table)
    return LabelledFeatures(rows, features.table_labels(table, rows))


def _checked_candidates(found: Labels, file: str, needs_candidates: bool) -> np.ndarray:
    """The file's N × K candidates or, where they are not needed, its labels in their place."""
    for message in (*found.notes, *found.warnings):
        warnings.warn(message, stacklevel=2)
    if len(found.class_names) < 2 or (found.candidates is None and needs_candidates):
        advice = ""
        if found.candidates is None and (found.labels != UNKNOWN).any():
            advice = (
                " If its labels are people's votes, give `fit` --votes-labels label. To draw "
                "candidates from true labels, give `run` --epsilon."
            )
        raise InputError(
            f"{file} needs 'candidates', such as cat|dog, that name at least two classes.{advice}"
        )
    if found.candidates is None:
        return np.arange(len(found.class_names)) == found.labels[:, None]
    return found.candidates


def _warn_of_gaps(names: tuple[str, ...], candidates: np.ndarray) -> None:
    if rare := [f"'{names[k]}'" for k in np.flatnonzero(candidates.sum(axis=0) <= RARE_ROWS)]:
        warnings.warn(
            f"These classes are candidates in {RARE_ROWS} rows or fewer, so they can hardly be "
            f"learnt. Check their spelling: {abridged(rare)}.",
            stacklevel=2,
        )
    if blank := np.sum(~candidates.any(axis=1)):
        message = f"{blank:,} rows have no candidates, so every class counts as one."
        warnings.warn(message, stacklevel=2)


def read_training_data(
    path: Path,
    images: Path | None = None,
    variables: Mapping[str, str] | None = None,
    encoding: str | None = None,
    needs_candidates: bool = True,
    votes: VoteReading | None = None,
) -> LabelledPictures | LabelledFeatures:
    """Read a .mat or .npz file, or a table of features or of pictures. Every row gets candidates.

    Args:
        path: the file.
        images: the folder of a table's pictures, by default the table's own.
        variables: the names of the "data", "candidates" and "labels" in a .mat or .npz file.
        encoding: that of a table that is not Unicode.
        needs_candidates: if false, a file may have only true labels, which are then the candidates.
        votes: how to count the file, if it holds people's votes on pictures.
    """
    if path.is_dir():
        raise InputError(
            f"{path} is a folder. Name the table that lists its pictures, with the columns 'file' "
            "and 'candidates'."
        )
    check_reading_options(path, images, variables)
    votes = votes or VoteReading()
    read: LabelledPictures | LabelledFeatures
    if path.suffix.lower() not in ARRAY_SUFFIXES:
        read = _read_table(path, images, encoding, votes if needs_candidates else None)
    elif votes == VoteReading():
        read = _read_arrays(path, variables, needs_candidates)
    else:
        raise InputError(f"{path.name} holds no votes, so leave out the flags for votes.")
    candidates = _checked_candidates(read.labels, path.name, needs_candidates)
    if path.suffix.lower() != ".mat":  # its classes are columns, which cannot be misspelled
        _warn_of_gaps(read.labels.class_names, candidates)
    filled = candidates | ~candidates.any(axis=1, keepdims=True)
    return replace(read, labels=replace(read.labels, candidates=filled))


def _centre_squares(pictures: LabelledPictures, side: int) -> np.ndarray:
    """Every picture as uint8, scaled and cropped to side × side × 3."""
    limits.check_unpacked_size(len(pictures.files) * side * side * 3)
    own_levels = []
    squares = []
    fingerprints = []
    try:
        for file in pictures.files:
            own_levels.append(picture_levels(file))
        levels = shared_levels(own_levels)
        for file in pictures.files:
            picture = read_picture(file, levels=levels)
            squares.append(np.asarray(ImageOps.fit(picture, (side, side))))
            fingerprints.append(fingerprint(picture))
    except UnreadablePictureError as error:
        raise InputError(f"The table names {file}, which cannot be read: {error}.") from error
    if copies := len(squares) - len(set(group_copies(fingerprints))):
        warnings.warn(
            f"{copies:,} pictures are copies of others. A run may train on one and test on its "
            "copy, and then looks better than it is. Remove the copies, or use `cpll-train fit`, "
            "which keeps them together.",
            stacklevel=2,
        )
    return np.stack(squares)


def as_examples(read: LabelledPictures | LabelledFeatures, side: int = IMAGE_SIDE) -> Examples:
    """The data as one array for a run. Pictures are scaled and cropped to side × side."""
    found = read.labels
    if len(found.labels) < MIN_ROWS:
        raise InputError(f"Training needs {MIN_ROWS} rows or more; there are {len(found.labels)}.")
    classes = (np.asarray(found.candidates), found.labels.astype(np.intp), found.class_names)
    if isinstance(read, LabelledPictures):
        return Examples(_centre_squares(read, side), *classes, read.ids)
    return Examples(read.features.values, *classes, read.features.ids, read.training_rows)


def read_examples(
    path: Path, images: Path | None = None, variables: Mapping[str, str] | None = None
) -> Examples:
    """A file's training data, as `cpll-train run --data` reads it by default."""
    return as_examples(read_training_data(path, images, variables))
