"""The classes of a file that has no list of them, and names them only in its cells."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

from cpll_core.errors import InputError
from cpll_core.readers.labels import BITS, MISSING, abridged, bracketed_labels, spelling_key


def _pieces(text: str, separators: str) -> list[str]:
    return [piece.strip() for piece in re.split(f"[{separators}]", text) if piece.strip()]


def _split_cells(cells: Collection[str], whole_names: Collection[str]) -> list[list[str]]:
    """The labels in each cell. A comma can separate two labels or be part of one: "bag, purse".

    Where the file has another separator, a comma separates only labels that also stand alone.
    Elsewhere it separates unless the pieces never occur apart.
    """
    lists = {cell: None if "|" in cell else bracketed_labels(cell) for cell in cells}
    plain = [cell for cell, listed in lists.items() if listed is None]
    separator = next((mark for mark in "|;" if any(mark in cell for cell in plain)), None)
    parts = {cell: _pieces(cell, separator or "|") for cell in plain}
    distinct = {part for found in parts.values() for part in found} | set(whole_names)
    alone = set(map(spelling_key, distinct))
    uses = Counter(spelling_key(piece) for part in distinct for piece in _pieces(part, ";,"))

    def labels_in(part: str) -> list[str]:
        pieces = _pieces(part, ";,")
        keys = list(map(spelling_key, pieces))
        is_list = alone.issuperset(keys) if separator else any(uses[key] > 1 for key in keys)
        return pieces if is_list and part not in whole_names else [part]

    split = [[label for part in found for label in labels_in(part)] for found in parts.values()]
    return split + [listed for listed in lists.values() if listed is not None]


def _split_at_spaces(
    file: str, sets: list[list[str]], whole_names: Collection[str]
) -> list[list[str]]:
    """For a file with one label in every cell: split "cat dog" if "cat" and "dog" are labels."""
    names = sorted({label for labels in sets for label in labels} | set(whole_names))
    alone = set(map(spelling_key, names))
    uses = Counter(spelling_key(word) for name in names for word in name.split())
    words = {
        name: list(map(spelling_key, name.split()))
        for name in names
        if " " in name and name not in whole_names
    }
    lists = [n for n in words if all(key in alone or key.isdecimal() for key in words[n])]
    if len(lists) == len(words):
        return [name.split() if name in words else [name] for name in names]
    # Where spaces join candidates, each word also occurs in other cells.
    doubtful = [name for name in words if all(uses[key] > 1 for key in words[name])]
    if lists or len(doubtful) > len(words) / 2:
        raise InputError(
            f"In {file}, '{(lists or doubtful)[0][:80]}' could be one class, or several candidates "
            "joined by spaces. Join candidates with |, as in cat|dog. If it is one class, put a | "
            "after it in any one cell."
        )
    return sets


def _one_name_per_class(sets: Sequence[Sequence[str]]) -> tuple[list[str], tuple[str, ...]]:
    """Spellings that differ in letter case are one class, unless the file tells them apart."""
    spellings: dict[str, dict[str, None]] = defaultdict(dict)
    case_counts = False
    for labels in sets:
        written = dict.fromkeys(unicodedata.normalize("NFC", label) for label in labels)
        case_counts |= len(set(map(str.casefold, written))) < len(written)
        for label in written:
            spellings[spelling_key(label)][label] = None
    respelled = [list(found) for found in spellings.values() if len(found) > 1]
    pairs = abridged([" and ".join(f"'{name}'" for name in found) for found in respelled])
    if case_counts or any(len(found[0]) == 1 and found[0].isalpha() for found in respelled):
        names = [name for found in spellings.values() for name in found]
        return names, (f"These are read as different classes, by their letter case: {pairs}.",)
    warning = f"These spellings are read as one class each: {pairs}. If they differ, rename one."
    return [next(iter(found)) for found in spellings.values()], (warning,) if respelled else ()


def find_class_names(
    file: str, cells: Sequence[str], labels: Sequence[str] = ()
) -> tuple[list[str], tuple[str, ...]]:
    """The sorted names in the `cells` of candidates and in the true `labels`, and any warnings."""
    whole_names = dict.fromkeys(label for label in labels if spelling_key(label) not in MISSING)
    sets = _split_cells(dict.fromkeys(cells), whole_names)
    if all(len(found) < 2 for found in sets) and not any(
        "|" in cell or "[" in cell for cell in cells
    ):
        sets = _split_at_spaces(file, sets, whole_names)
    keys = {spelling_key(label) for found in sets for label in found}
    if keys - MISSING <= BITS.keys() and max(map(len, sets), default=0) > 2:  # such as [1, 0, 1]
        return [str(number) for number in range(max(map(len, sets)))], ()
    # "NA" alone in a cell marks a gap. Beside another candidate, it is a class.
    gaps = MISSING - {"none"} - (keys if keys == {"-1", "1"} else set())
    sets = [found for found in sets if len(found) != 1 or spelling_key(found[0]) not in gaps]
    names, warnings = _one_name_per_class([*sets, *([name] for name in whole_names)])
    for name in names:
        if re.match(r"\[?\{.*:", name):
            raise InputError(
                f"In {file}, the cell {name[:80]} does not say which of its fields holds the "
                "labels. Write them as cat|dog."
            )
    return sorted(filter(None, names), key=str.casefold), warnings
