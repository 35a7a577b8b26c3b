"""CSV and its kin, as numbered rows of cells."""

import codecs
import csv
import gzip
import io
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import charset_normalizer
import numpy as np

from cpll_core.errors import InputError
from cpll_core.files import limits

Row = tuple[int, Sequence[Any]]  # its number in the file, and its cells

SEPARATORS = (",", ";", "\t", "|")
USUAL_ENCODING = "cp1252"
TRIED_LINES = 200
CHUNK_BYTES = 1 << 18
MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
OTHER_ENCODING = "choose another with --encoding, such as cp1250 for Central Europe"
CLOSE_THE_QUOTE = "Close that quote, or remove it."


@dataclass(frozen=True, eq=False)
class Text:
    """A text file's content as UTF-8, and what it takes to write it back as it was."""

    content: bytes
    encoding: str
    mark: bytes  # the byte-order mark that the file starts with, if any
    separator: str = SEPARATORS[0]

    def lines(self) -> Iterator[str]:
        """Each line, with its own line break."""
        return iter(io.TextIOWrapper(io.BytesIO(self.content), "utf-8", newline=""))

    def rows(self) -> Iterator[Row]:
        """The rows of cells, numbered by their first line."""
        lines = (line.rstrip("\r\n") for line in self.lines())
        return _without_swallowed_rows(_parsed(lines, self.separator), self.separator)

    @cached_property
    def _end(self) -> int:
        """Where the last line with anything on it ends."""
        tail = self.content[-CHUNK_BYTES:]
        return len(self.content) - len(tail) + len(tail.rstrip(b"\r\n"))

    @cached_property
    def last_line(self) -> int:
        """That line's number, from 1."""
        return _line_breaks(self.content, self._end) + 1

    def from_line(self, line: int) -> memoryview:
        """The content from this line on, with no empty line at its end."""
        start = sum(len(above.encode()) for above in islice(self.lines(), line - 1))
        return memoryview(self.content)[start : self._end]


def _line_breaks(content: bytes, end: int) -> int:
    """How many of \\n, \\r\\n and \\r stand before the position `end`."""
    codes = np.frombuffer(content, np.uint8, end)
    has_returns = b"\r" in content
    breaks = 0
    for start in range(0, end, CHUNK_BYTES):  # in pieces that fit the processor's cache
        piece = codes[start : start + CHUNK_BYTES]
        breaks += int(np.count_nonzero(piece == ord("\n")))
        if has_returns:
            following = np.append(codes[start + 1 : start + CHUNK_BYTES + 1], 0)[: len(piece)]
            breaks += int(np.count_nonzero((piece == ord("\r")) & (following != ord("\n"))))
    return breaks


def _unpacked(path: Path, is_table: bool) -> bytes:
    """A gzip file's content. It is measured first, so that an oversized one is never held."""
    try:
        with gzip.open(path) as file:
            size = 0
            lines = 0
            while chunk := file.read(CHUNK_BYTES):
                size += len(chunk)
                if is_table:
                    lines += chunk.count(b"\n") or chunk.count(b"\r")
                    limits.check_lines(path.name, lines)
                if size > limits.MAX_FILE_BYTES:
                    raise InputError(
                        f"{path.name} unpacks to too much; the limit is {limits.MAX_FILE_BYTES:,}."
                    )
            file.seek(0)
            return file.read(size)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path.name} is truncated or is not a gzip file ({error}).") from error


def read_text(path: Path, encoding: str | None, is_table: bool = True) -> tuple[Text, list[str]]:
    """The file's text, and a note if it is not Unicode. `encoding` is assumed only then."""
    try:
        assumed = codecs.lookup(encoding or USUAL_ENCODING).name
    except LookupError as error:
        raise InputError(f"There is no encoding '{encoding}'. Try a name like cp1250.") from error
    content = _unpacked(path, is_table) if path.suffix.lower() == ".gz" else path.read_bytes()
    if content.isascii() and b"\0" not in content:  # spares a large table its decoding
        return Text(content, "utf-8", b""), []
    fitting = charset_normalizer.from_bytes(
        content, cp_isolation=["utf_8", "utf_16", assumed], threshold=1.0
    )
    # They come with the tidiest text first, but no other encoding is valid UTF-8 by accident.
    decoded = min(fitting, key=lambda match: match.encoding != "utf_8", default=None)
    if decoded is None or "\0" in (text := str(decoded)):
        raise InputError(
            f"{path.name} is not a text table in Unicode or {assumed}. If it is text, "
            f"{OTHER_ENCODING}. If not, use CSV, TSV, xlsx, Parquet or .npz."
        )
    mark = next((mark for mark in MARKS if content.startswith(mark)), b"")
    if not mark and decoded.encoding == "utf_8":
        return Text(content, "utf-8", mark), []
    if mark or decoded.encoding.startswith("utf") or text.isascii():
        return Text(text.encode(), MARKS.get(mark, "utf-8"), mark), []
    note = (
        f"{path.name} is not Unicode, so the encoding {assumed} was assumed. If letters look "
        f"wrong, {OTHER_ENCODING}."
    )
    return Text(text.encode(), assumed, mark), [note]


def _parsed(lines: Iterable[str], separator: str) -> Iterator[Row]:
    reader = csv.reader((line + "\n" for line in lines), delimiter=separator, skipinitialspace=True)
    first = 1
    try:
        for cells in reader:
            yield first, cells
            first = reader.line_num + 1
    except csv.Error as error:
        advice = f" It opens a quote. {CLOSE_THE_QUOTE}" if reader.line_num > first else ""
        raise InputError(f"Row {first} cannot be read: {error}.{advice}") from error


def _without_swallowed_rows(rows: Iterator[Row], separator: str) -> Iterator[Row]:
    """A stray quote makes one cell of the rows after it, with a whole row's separators."""
    for line, cells in rows:
        if "\n" in "".join(cells):
            whole_row = max(len(cells) - 1, 1)
            if any("\n" in cell and cell.count(separator) >= whole_row for cell in cells):
                raise InputError(
                    f"Row {line} opens a quote that runs on over the next rows. {CLOSE_THE_QUOTE}"
                )
        yield line, cells


def likeliest_separator(
    lines: Iterable[str],
    likeness: Callable[[Iterator[Row]], Any],
    separators: Sequence[str] = SEPARATORS,
) -> str:
    """The separator that gives the first rows the highest `likeness`."""
    first_lines = [line.rstrip("\r\n") for line in islice(lines, TRIED_LINES)]
    scores = {}
    for separator in separators:
        with suppress(InputError):  # under a wrong separator, a wide row is one oversized cell
            scores[separator] = likeness(_parsed(first_lines, separator))
    return max(scores, key=scores.__getitem__, default=separators[0])
