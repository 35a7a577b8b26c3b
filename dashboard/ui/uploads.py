"""A visitor's files and choices, kept in one `Source` from which their upload is read again."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import streamlit as st

from cpll_core.errors import InputError
from cpll_core.models.reading import read_outputs
from cpll_core.models.sheet import read_sheet
from cpll_core.readers.outputs.layout import find_layout
from cpll_core.readers.outputs.table import open_output_table
from cpll_core.readers.tables.by_id import TextTable
from cpll_core.readers.votes.annotations import read_annotations
from cpll_core.readers.votes.options import VoteOptions
from cpll_core.runs.outputs import Outputs
from dashboard.content.control_names import in_page_terms
from dashboard.model.entries import Upload
from dashboard.model.state import UPLOAD
from dashboard.ui.session import change

JOINED_TABLES = {"annotations": read_annotations, "sheet": read_sheet}
PREVIEW_ROWS = 3
log = logging.getLogger(__name__)


@dataclass
class Source:
    """A file of outputs and those joined to it, the choices for each, and how reading went."""

    name: str
    content: bytes
    options: dict[str, Any] = field(default_factory=dict)  # keywords of `read_outputs`
    error: str = ""
    header: list[str] = field(default_factory=list)
    first_rows: list[list[str]] = field(default_factory=list)
    roles: list[str] = field(default_factory=list)  # one per column, if they were understood
    as_read: Outputs | None = None
    files: dict[str, tuple[str, bytes]] = field(default_factory=dict)  # by `JOINED_TABLES`' names
    tables: dict[str, TextTable] = field(default_factory=dict)  # those files, as far as read
    errors: dict[str, str] = field(default_factory=dict)  # why one of them is not joined
    min_votes: int = 1
    votes: VoteOptions = field(default_factory=VoteOptions)


@contextmanager
def _on_disk(name: str, content: bytes) -> Iterator[Path]:
    with TemporaryDirectory() as folder:
        path = Path(folder) / Path(name).name[-60:]
        path.write_bytes(content)
        yield path


def _failure(name: str, read: Callable[[], object]) -> str:
    """Call `read`, and return why it failed, if it did. No file may take the page down."""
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
        source.header = table.header
        source.first_rows = table.take(slice(PREVIEW_ROWS)).rows()
        source.roles = list(find_layout(table, columns, source.options.get("logits", False)).roles)


def _join(source: Source, upload: Upload, part: str) -> None:
    """Make the session's upload one that has this table too, unless that cannot be used."""
    name, content = source.files[part]
    with _on_disk(name, content) as path:
        source.tables[part] = JOINED_TABLES[part](path, source.options.get("encoding"))
    table: dict[str, Any] = {part: source.tables[part]}
    joined = replace(upload, **table)
    joined.load()
    st.session_state["upload"] = joined


def _assemble(source: Source | None) -> None:
    """Make the session's upload anew."""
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
    for part in JOINED_TABLES:
        if part in source.files:
            name, _ = source.files[part]
            source.errors[part] = _failure(name, partial(_join, source, state["upload"], part))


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
    """No earlier votes or sheet can belong to another file of outputs."""
    _renew(*JOINED_TABLES)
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


def take_table(part: str) -> None:
    """Join the "annotations" or the "sheet" that is now in its uploader, or take it away again."""
    state = st.session_state
    if not (source := state.get("source")):
        return
    source.files.pop(part, None)
    if file := state.get(widget_key(part)):
        source.files[part] = (Path(file.name).name, file.getvalue())
    if part == "annotations":
        source.votes = VoteOptions()  # they named another file's columns
    _assemble(source)


def remove_table(part: str) -> None:
    """Take the "annotations" or the "sheet" away."""
    _renew(part)
    take_table(part)


def _with_votes() -> Source | None:
    """The source, if it has votes. Their widgets can still fire as another file takes its place."""
    source = st.session_state.get("source")
    return source if source and "annotations" in source.files else None


def take_min_votes() -> None:
    """Count the annotations again, with the minimum that was just chosen."""
    if source := _with_votes():
        source.min_votes = st.session_state[widget_key("min_votes")]
        _assemble(source)


def take_vote_options(**changes: Any) -> None:
    """Count the annotations again, with these fields of their `VoteOptions` changed."""
    if source := _with_votes():
        source.votes = replace(source.votes, **changes)
        _assemble(source)
