"""The sheet of verified labels. Every page and command reads and writes it through `Sheet`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from cpll_core.checks import UNKNOWN, refuse_rows
from cpll_core.errors import InputError
from cpll_core.models.answers import (
    answer_text,
    answers_by_row,
    newer_or_older,
    read_answers,
    with_answers,
)
from cpll_core.models.fingerprints import FINGERPRINT, fingerprint
from cpll_core.models.sheet_file import SheetFile, edit_table
from cpll_core.readers.candidates import CANDIDATE_TITLES, ID_TITLES, LABEL_TITLES
from cpll_core.readers.ids import NO_ROW, IdMatcher, row_ids
from cpll_core.readers.labels import LabelReader, spelling_key, split_candidates
from cpll_core.readers.tables.reading import read_table
from cpll_core.readers.tables.table import Table
from cpll_core.runs.outputs import TEST, Outputs

# Each column of a new sheet, and the titles that it may have when it comes back
COLUMNS = {
    "id": ID_TITLES,
    "candidates": CANDIDATE_TITLES,
    "label": LABEL_TITLES,
    "fingerprint": ("fingerprint",),
}
# New votes add candidates to a row, and --min-votes takes some away. Few rows get both changes.
MOST_UNRELATED_SHARE = 0.15


def read_sheet(path: Path | str, encoding: str | None = None) -> Table:
    """Read a sheet's cells, in any format that a table of outputs can have."""
    titles = [title for titles in COLUMNS.values() for title in titles]
    table = read_table(Path(path).expanduser(), titles, encoding)
    if {"doubt", "best"} <= {title.casefold() for title in table.header}:
        raise InputError(
            f"{table.name} comes from `cpll narrow`, which picks doubtful rows. Those are not a "
            "random sample, so their labels cannot calibrate. Train on them with `cpll-train fit "
            "--corrections`, and let `cpll verify` pick the rows to verify."
        )
    table.require(*ID_TITLES)
    table.require(*LABEL_TITLES)
    return table


class Sheet:
    """A sheet whose lines are matched to the N rows of `outputs`. Another file's is refused.

    Args:
        outputs: the rows to verify.
        table: what `read_sheet` gives, or None for a new sheet.
        label_base: the number of the first class, for a sheet that is filled with numbers.
        digests: of each row's picture or vector, if the rows are a model folder's.
        outlasts_fits: whether this is that folder's own sheet. A new fit can drop rows and change
            candidates, so lines that no longer have a row are kept and passed over.
    """

    def __init__(
        self,
        outputs: Outputs,
        table: Table | None = None,
        label_base: int | None = None,
        digests: Sequence[str] | None = None,
        outlasts_fits: bool = False,
    ) -> None:
        self.outputs = outputs
        self.table = Table.of("the sheet", list(COLUMNS), []) if table is None else table
        self.digests = digests
        self.reader = LabelReader(outputs.class_names, self.table.name_row, label_base)
        positions = {name: self.table.position(*titles) for name, titles in COLUMNS.items()}
        self.positions = {name: at for name, at in positions.items() if at is not None}
        self.ids = row_ids(outputs)
        listed = self._cells("id")
        self.rows = IdMatcher(self.ids, by_file_name=False).find(listed)  # one for each line
        if not outlasts_fits and (is_lost := self.rows == NO_ROW).any():
            problem = (
                f"has the id '{listed[is_lost.argmax()][:80]}', which the outputs do not have."
            )
            refuse_rows(is_lost, problem, self.table.name_row)
        self._check_contents(compare_candidates=not outlasts_fits)

    def _cells(self, column: str) -> list[str]:
        if column not in self.positions:
            return [""] * len(self.table)
        return self.table.column(self.positions[column])

    @property
    def listed_rows(self) -> np.ndarray:
        """The rows that the sheet lists, from the top down."""
        return self.rows[self.rows != NO_ROW]

    @property
    def has_fingerprints(self) -> bool:
        """Whether any line has one. Sheets of earlier releases have none, nor do typed ones."""
        return any(map(FINGERPRINT.fullmatch, self._cells("fingerprint")))

    def _compare_fingerprints(self) -> tuple[np.ndarray, np.ndarray]:
        """Which lines have their row's fingerprint, and which have another of the same kind."""
        is_same = np.zeros(len(self.rows), dtype=bool)
        is_other = is_same.copy()
        for line, cell in enumerate(self._cells("fingerprint")):
            if self.rows[line] != NO_ROW and FINGERPRINT.fullmatch(cell := cell.lower()):
                now = fingerprint(self.outputs, self.digests, self.rows[line])
                is_same[line] = cell == now
                is_other[line] = cell != now and cell[0] == now[0]
        return is_same, is_other

    def _check_contents(self, compare_candidates: bool) -> None:
        """Refuse lines whose id now stands for another row than the one they were written for.

        A row with a name of its own gets other probabilities from each new model, so only its
        candidates can tell. A row number means nothing without the row's contents.
        """
        is_same, is_other = self._compare_fingerprints()
        is_numbered = any(
            self.ids == [str(first + row) for row in range(len(self.ids))] for first in (0, 1)
        )
        if self.digests is not None:
            is_answered = np.array(list(map(bool, self._cells("label"))), dtype=bool)
            self._refuse_changed(is_other & is_answered, "Clear those labels")
        elif is_numbered:
            advice = (
                "If the file was sorted anew, use it in its earlier order, or write a new sheet"
            )
            self._refuse_changed(is_other, advice)
        if compare_candidates:
            self._check_candidates(np.flatnonzero(~is_same if is_numbered else is_other))

    def _refuse_changed(self, is_changed: np.ndarray, advice: str) -> None:
        if is_changed.any():
            raise InputError(
                f"{self.table.name} has {is_changed.sum():,} rows whose content has changed since "
                f"they were listed, such as '{self.ids[self.rows[is_changed.argmax()]]}'. "
                f"{advice}. If the ids still stand for the same things, clear the sheet's column "
                "'fingerprint'."
            )

    def _check_candidates(self, lines: Iterable[int]) -> None:
        outputs = self.outputs
        if outputs.candidates is None:
            return
        names = np.array([spelling_key(name) for name in outputs.class_names])
        cells = self._cells("candidates")
        is_unrelated = []
        for line in lines:
            listed = set(map(spelling_key, split_candidates(cells[line], outputs.class_names)))
            listed &= set(names)  # a spreadsheet can garble a name
            now = set(names[outputs.candidates[self.rows[line]]])
            if listed and now:
                is_unrelated.append(not (listed <= now or now <= listed))
        if sum(is_unrelated) > max(MOST_UNRELATED_SHARE * len(is_unrelated), 2):
            raise InputError(
                f"{sum(is_unrelated):,} rows of {self.table.name} have other candidates than the "
                "outputs' row with that id. Is this the sheet of another file, or was the file "
                "sorted anew? If neither, delete the sheet's column 'candidates'."
            )

    @cached_property
    def _line_answers(self) -> np.ndarray:
        cells = zip(self._cells("label"), self.rows, strict=True)
        return read_answers(["" if row == NO_ROW else cell for cell, row in cells], self.reader)

    @cached_property
    def answers(self) -> np.ndarray:
        """(N,) answers, as `cpll_core.models.answers` numbers them."""
        return answers_by_row(self._line_answers, self.rows, len(self.ids), self.table.name_row)

    @property
    def notes(self) -> list[str]:
        """Sentences on what the sheet holds, and on how it was read."""
        name = self.table.name
        notes = []
        if lost := np.sum(self.rows == NO_ROW):
            notes.append(f"{lost:,} rows of {name} are not among this model's rows.")
        is_filled = self._line_answers[self.rows != NO_ROW] != UNKNOWN
        if not is_filled.any():
            return notes
        notes += [*self.table.notes, f"{name} verifies {np.sum(self.answers >= 0):,} rows."]
        notes += [note for note in self.reader.notes if note not in self.outputs.notes]
        had = self.outputs.labels
        if changed := np.sum((had != UNKNOWN) & (self.answers >= 0) & (had != self.answers)):
            notes.append(f"It changes the label of {changed:,} rows.")
        if skipped := np.sum(~is_filled[: np.flatnonzero(is_filled)[-1]]):
            notes.append(
                f"It has blank rows ({skipped:,}) between filled ones. If they were skipped for "
                "being hard, coverage will be lower than it seems. Answer “can't tell” instead."
            )
        return notes

    def require_answers(self) -> None:
        """Refuse a sheet that nobody has filled in."""
        if (self.answers == UNKNOWN).all():
            raise InputError(f"{self.table.name} has no label yet. Fill in its column 'label'.")

    def _by_position(self, cells: Mapping[str, str]) -> dict[int, str]:
        return {at: cells[name] for name, at in self.positions.items() if name in cells}

    def edited(self, rows: np.ndarray, answers: Mapping[int, int] | None = None) -> SheetFile:
        """The sheet with a new line for each of these rows that it lacks, and `answers` by row.

        A new line shows neither probabilities nor a label from the file, which would sway whoever
        fills it in.
        """
        outputs = self.outputs
        if outputs.candidates is None:
            raise InputError("The outputs have no candidates, so there is nothing to verify.")
        answers = answers or {}
        names = np.array(outputs.class_names, dtype=object)

        def answer_cells(row: int) -> dict[str, str]:
            return {
                "label": answer_text(answers.get(row, UNKNOWN), outputs.class_names),
                "fingerprint": fingerprint(outputs, self.digests, row),
            }

        changes = {
            line: self._by_position(answer_cells(row))
            for line, row in enumerate(self.rows)
            if row in answers
        }
        added = []
        for row in rows[~np.isin(rows, self.rows)]:
            cells = {"id": self.ids[row], "candidates": "|".join(names[outputs.candidates[row]])}
            added.append(self._by_position(cells | answer_cells(row)))
        return edit_table(self.table, changes, added, outputs.class_names)


def sheet_content(outputs: Outputs, rows: np.ndarray, earlier: Table | None = None) -> bytes:
    """A CSV file that lists these rows to verify, under all that an `earlier` sheet holds."""
    return Sheet(outputs, earlier).edited(rows).content


def _whole_test_labels(outputs: Outputs) -> np.ndarray:
    """The labels of a file's own test rows, if each has one. Nobody picked those rows."""
    if outputs.roles is None or (outputs.labels[outputs.roles == TEST] == UNKNOWN).any():
        return np.full(len(outputs.labels), UNKNOWN)
    return np.where(outputs.roles == TEST, outputs.labels, UNKNOWN)


def with_verified(outputs: Outputs, table: Table, label_base: int | None = None) -> Outputs:
    """A file's outputs with the labels of a sheet in place of their own.

    Nobody knows how the file's labelled rows were picked: they may be those where a person
    confirmed the model. So its labels become `other_labels`, which neither calibrate nor measure.
    """
    sheet = Sheet(outputs, table, label_base)
    sheet.require_answers()
    verified = with_answers(outputs, sheet.answers)
    kept = np.where(sheet.answers == UNKNOWN, _whole_test_labels(outputs), UNKNOWN)
    notes = [*outputs.notes, *sheet.notes]
    if unused := np.sum((outputs.labels != kept) & (sheet.answers == UNKNOWN)):
        notes.append(
            f"The file's own labels of {unused:,} further rows neither calibrate nor measure "
            "coverage, since those rows may not be a random sample."
        )
    candidates = outputs.candidates
    if candidates is not None:
        # A row with only a label keeps it as its candidate, and so keeps its place in the split.
        alone = np.flatnonzero((outputs.labels != UNKNOWN) & ~candidates.any(axis=1))
        candidates = candidates.copy()
        candidates[alone, outputs.labels[alone]] = True
    return replace(
        verified,
        labels=newer_or_older(verified.labels, kept),
        other_labels=outputs.labels,
        candidates=candidates,
        notes=tuple(notes),
    )
