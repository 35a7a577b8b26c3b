"""A text file's bytes as text."""

import codecs
import gzip
import zlib
from pathlib import Path

import charset_normalizer

from cpll_core.errors import InputError
from cpll_core.files import limits
from cpll_core.readers.tables.table import TextFile

CHUNK_BYTES = 1 << 18
USUAL_ENCODING = "cp1252"
OTHER_ENCODING = "choose another with --encoding, such as cp1250 for Central Europe"


def _unpacked(path: Path) -> bytes:
    """A gzip file's content. It is measured first, so that an oversized one is never held."""
    try:
        with gzip.open(path) as file:
            size = 0
            lines = 0
            while chunk := file.read(CHUNK_BYTES):
                size += len(chunk)
                lines += chunk.count(b"\n") or chunk.count(b"\r")
                if ".json" not in path.suffixes:  # indented JSON has many lines for each record
                    limits.check_lines(path.name, lines)
                if size > limits.MAX_FILE_BYTES:
                    raise InputError(
                        f"{path.name} unpacks to too much; the limit is {limits.MAX_FILE_BYTES:,}."
                    )
            file.seek(0)
            return file.read(size)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path.name} is truncated or is not a gzip file ({error}).") from error


def read_text(path: Path, encoding: str | None) -> tuple[TextFile, tuple[str, ...]]:
    """The file's text, and a note if it is not Unicode. Only then does `encoding` apply."""
    try:
        assumed = codecs.lookup(encoding or USUAL_ENCODING).name
    except LookupError as error:
        raise InputError(f"There is no encoding '{encoding}'. Try a name like cp1250.") from error
    content = _unpacked(path) if path.suffix.lower() == ".gz" else path.read_bytes()
    matches = charset_normalizer.from_bytes(
        content, cp_isolation=["utf_8", "utf_16", assumed], threshold=1.0
    )
    # The tidiest text comes first, but no other encoding is valid UTF-8 by accident.
    match = min(matches, key=lambda match: match.encoding != "utf_8", default=None)
    if match and (match.encoding != "utf_8" or match.bom):
        content = str(match).encode()
    if match is None or b"\0" in content:
        raise InputError(
            f"{path.name} is not a text table in Unicode or {assumed}. If it is text, "
            f"{OTHER_ENCODING}. If not, use CSV, TSV, xlsx, Parquet or .npz."
        )
    found = codecs.lookup(match.encoding).name
    if found.startswith("utf"):
        return TextFile(content, "utf-8-sig" if found == "utf-8" and match.bom else found), ()
    note = (
        f"{path.name} is not Unicode, so the encoding {assumed} was assumed. If letters look "
        f"wrong, {OTHER_ENCODING}."
    )
    return TextFile(content, found), (note,)
