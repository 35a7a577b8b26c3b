"""A visitor's files and choices. They are kept in a `Source`, and read again on each change."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import streamlit as st

from cpll_core.errors import InputError
from cpll_core.models.reading import read_outputs
from cpll_core.models.sheet import read_sheet
from cpll_core.readers.outputs.layout import find_layout
from cpll_core.readers.outputs.table import open_output_table
from cpll_core.readers.tables.table import Table
from cpll_core.readers.votes.files import read_vote_table
from cpll_core.readers.votes.options import VoteOptions
from cpll_core.runs.outputs import Outputs
from dashboard.content.control_names import in_page_terms
from dashboard.model.entries import Upload
from dashboard.model.state import UPLOAD
from dashboard.ui.session import change

# The kinds of file that are joined to the outputs, by their field of `Upload`
JOINED_READERS = {"annotations": read_vote_table, "sheet": read_sheet}
PREVIEW_ROWS = 3
log = logging.getLogger(__name__)


@dataclass
class Source:
    """A file of outputs and those joined to it, the choices for each, and how reading went."""

    name: str
    content: bytes
    options: dict[str, Any] = field(default_factory=dict)  # keywords of `read_outputs`
    error: str = ""
    preview: Table | None = None  # the first rows
    roles: list[str] = field(default_factory=list)  # one per column, if they were understood
    as_read: Outputs | None = None
    # For each of `JOINED_READERS`: its files' contents by name, their tables, and any error
    files: dict[str, dict[str, bytes]] = field(default_factory=dict)
    tables: dict[str, list[Table]] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)
    min_votes: int = 1
    votes: VoteOptions = field(default_factory=VoteOptions)


@contextmanager
def _on_disk(name: str, content: bytes) -> Iterator[Path]:
    with TemporaryDirectory() as folder:
        path = Path(folder) / Path(name).name[-60:]
        path.write_bytes(content)
        yield path


def _failure(name: str, read: Callable[[], object]) -> str:
    """Call `read`, and return why it failed, if it did. No file may crash the page."""
    try:
        read()
    except (InputError, OSError) as error:
        return in_page_terms(str(error))
    except Exception as error:
        log.exception("Reading an upload failed")
        return f"{name} could not be read ({type(error).__name__}). Try saving it as CSV."
    return ""


def _preview(source: Source, path: Path) -> None:
    columns = source.options.get("columns", {})
    source.roles = []
    with suppress(InputError):  # reading the whole file says why
        table = open_output_table(path, columns, source.options.get("encoding"))
        source.preview = table.take(np.arange(len(table))[:PREVIEW_ROWS])
        source.roles = list(find_layout(table, columns, source.options.get("logits", False)).roles)


def _join(source: Source, upload: Upload, part: str) -> None:
    """Add the votes or the sheet to the session's upload. On an error, it stays as it is."""
    tables = source.tables[part] = []
    for name, content in source.files[part].items():
        with _on_disk(name, content) as path:
            tables.append(JOINED_READERS[part](path, source.options.get("encoding")))
    if part == "sheet":
        joined = replace(upload, sheet=tables[0])
    else:
        joined = replace(upload, annotations=tables)
    joined.load()
    st.session_state["upload"] = joined


def _assemble(source: Source | None) -> None:
    """Build the session's upload again from its files."""
    state = st.session_state
    state.pop("upload", None)
    change(dataset=UPLOAD)
    if source is None or source.as_read is None:
        return
    state["upload"] = Upload(
        source.name,
        source.as_read,
        min_votes=source.min_votes,
        options=source.options,
        votes=source.votes,
    )
    source.tables = {}
    source.errors = {}
    for part in JOINED_READERS:
        if names := ", ".join(source.files.get(part, ())):
            source.errors[part] = _failure(names, partial(_join, source, state["upload"], part))


def read_source(**options: Any) -> None:
    """Read all the files again, with these options of the outputs changed."""
    source: Source = st.session_state["source"]
    source.options = {k: v for k, v in (source.options | options).items() if v is not None}
    source.as_read = None

    def read() -> None:
        with _on_disk(source.name, source.content) as path:
            if path.suffix.lower() != ".npz":
                _preview(source, path)
            source.as_read = read_outputs(path, **source.options)

    source.error = _failure(source.name, read)
    _assemble(source)


def widget_key(part: str) -> str:
    """A widget's key. `_renew` gives it another, which is the only way to empty an uploader."""
    return f"{part}_{st.session_state.get('renewals', {}).get(part, 0)}"


def _renew(*parts: str) -> None:
    st.session_state.setdefault("renewals", Counter()).update(parts)


def outputs_key() -> str:
    """The key of the outputs' uploader."""
    return widget_key("outputs")


def _take_source(source: Source | None) -> None:
    """Start again with these outputs. Any earlier votes and sheet belonged to other outputs."""
    _renew(*JOINED_READERS)
    st.session_state["source"] = source
    if source:
        read_source()
    else:
        _assemble(None)


def take_outputs() -> None:
    """Take the file that was just chosen, or taken out of the uploader."""
    file = st.session_state.get(outputs_key())
    _take_source(Source(Path(file.name).name, file.getvalue()) if file else None)


def remove_outputs() -> None:
    """Forget the file of outputs, and all that was joined to it."""
    _renew("outputs")
    _take_source(None)


def take_joined_files(part: str) -> None:
    """Take the files that are now in the uploader of the "annotations" or of the "sheet".

    Files of votes add up, apart from one that has an earlier file's name. A sheet replaces the
    earlier sheet. The uploader is then emptied, since the page lists the files itself.
    """
    source = st.session_state.get("source")
    chosen = st.session_state.get(widget_key(part))
    if not source or not chosen:
        return
    if part == "sheet":
        source.files[part] = {Path(chosen.name).name: chosen.getvalue()}
    else:
        added = {Path(file.name).name: file.getvalue() for file in chosen}
        source.files[part] = source.files.get(part, {}) | added
    _assemble(source)
    _renew(part)  # last, since a repeat of this action must still find the files


def remove_joined_file(part: str, name: str) -> None:
    """Take one file of votes, or the sheet, away."""
    if source := st.session_state.get("source"):
        source.files.get(part, {}).pop(name, None)
        if not source.files.get("annotations"):
            source.votes = VoteOptions()  # they named the columns of files that are gone
        _assemble(source)


def take_vote_options(min_votes: int | None = None, **changes: Any) -> None:
    """Count the votes again, with this minimum or with these fields of their `VoteOptions`."""
    source = st.session_state.get("source")
    # The votes' widgets can still fire while another file of outputs takes the place of theirs.
    if source and source.files.get("annotations"):
        source.min_votes = min_votes or source.min_votes
        source.votes = replace(source.votes, **changes)
        _assemble(source)
