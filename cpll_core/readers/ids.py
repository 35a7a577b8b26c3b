"""Matching the ids in one file to the ids, or the file names, in another."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np
import pandas as pd

from cpll_core.errors import InputError
from cpll_core.readers.labels import spelling_key
from cpll_core.runs.outputs import Outputs

NO_ROW = -1
# Label Studio puts eight random digits before an uploaded file's name, and ?d= before a local one.
_UPLOAD_PREFIX = re.compile(r"^(.*/)?upload/(\d+/)?[0-9a-f]{8}-")
_LOCAL_PREFIX = re.compile(r"^.*/local-files/?\?d=")
_SUFFIX = re.compile(r"\.[a-z][a-z0-9]{1,4}$")


class _FileName(NamedTuple):
    """The parts of a path or a web address, in lower case."""

    folders: list[str]
    stem: str
    suffix: str
    is_upload: bool

    @classmethod
    def of(cls, name: str) -> "_FileName":
        path, uploads = _UPLOAD_PREFIX.subn("", name)
        path = _LOCAL_PREFIX.sub("", path)
        if "://" in path:
            path = path.partition("?")[0]
        *folders, file = spelling_key(unquote(path)).replace("\\", "/").split("/")
        stem = _SUFFIX.sub("", file)
        folders = [folder for folder in folders if folder not in ("", ".")]
        return cls(folders, stem.replace(" ", "_"), file.removeprefix(stem), uploads > 0)

    @property
    def stored_stem(self) -> str:
        """The stem as Label Studio stores an upload's: "photo (1)" becomes "photo_1"."""
        return spelling_key(re.sub(r"[^-\w.]", "", self.stem))

    def fits(self, other: "_FileName") -> bool:
        """Of two names with one `stored_stem`: whether each part that both have is the same."""
        shared_folders = zip(reversed(self.folders), reversed(other.folders), strict=False)
        is_upload = self.is_upload or other.is_upload
        return (
            all(own == theirs for own, theirs in shared_folders)
            and (is_upload or spelling_key(self.stem) == spelling_key(other.stem))
            and (self.suffix == other.suffix or "" in (self.suffix, other.suffix))
        )


class IdMatcher:
    """Finds ids among the `known` ones, which are all different.

    An id fits letter for letter, or else as a spreadsheet respells it, such as 7 for 007. With
    `by_file_name`, it may also have folders, a suffix or an upload prefix that the other lacks.
    """

    def __init__(self, known: Sequence[str], by_file_name: bool = True) -> None:
        self.known = known
        self.by_file_name = by_file_name
        self._exact = {name: row for row, name in enumerate(known)}

    @cached_property
    def _by_spelling(self) -> dict[str, list[int]]:
        rows = defaultdict(list)
        for row, name in enumerate(self.known):
            rows[spelling_key(name)].append(row)
        return dict(rows)

    @cached_property
    def _by_stem(self) -> dict[str, list[tuple[int, _FileName]]]:
        rows = defaultdict(list)
        for row, file in enumerate(map(_FileName.of, self.known)):
            rows[file.stored_stem].append((row, file))
        return dict(rows)

    def fitting(self, name: str) -> list[int]:
        """The positions of all the known ids that fit this one best."""
        if name in self._exact:
            return [self._exact[name]]
        respelled = self._by_spelling.get(spelling_key(name), [])
        if respelled or not name or not self.by_file_name:
            return respelled
        file = _FileName.of(name)
        alike = [pair for pair in self._by_stem.get(file.stored_stem, []) if file.fits(pair[1])]
        same_stem = [pair for pair in alike if pair[1].stem == file.stem and not file.is_upload]
        return [row for row, _ in same_stem or alike]

    def find(self, wanted: Sequence[str] | np.ndarray) -> np.ndarray:
        """The position of each wanted id among the known ones, or NO_ROW unless just one fits."""
        codes, names = pd.factorize(np.array(wanted, dtype=object))
        rows = np.array([self._exact.get(name, NO_ROW) for name in names], dtype=np.intp)
        inexact = np.flatnonzero(rows == NO_ROW)
        for position in inexact:
            if len(found := self.fitting(names[position])) == 1:
                rows[position] = found[0]
        # Where a/1.jpg and b/1.jpg both fit the row 1.jpg, neither is known to be it.
        is_disputed = pd.Series(rows).duplicated(keep=False).to_numpy()
        rows[inexact[is_disputed[inexact]]] = NO_ROW
        return rows[codes]


def row_ids(outputs: Outputs) -> list[str]:
    """Every row's id, once no two are the same. Without ids, rows are numbered from 0."""
    ids = list(outputs.ids or map(str, range(len(outputs.labels))))
    if len(set(ids)) < len(ids):
        repeated, count = Counter(ids).most_common(1)[0]
        raise InputError(
            f"{count} rows of the outputs have the id '{repeated[:80]}', so they cannot be told "
            "apart. Give each row its own id, or remove that column."
        )
    return ids
