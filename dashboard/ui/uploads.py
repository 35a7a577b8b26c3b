"""Taking a visitor's files into their session. A file that cannot be used changes nothing else."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import streamlit as st

from cpll_core.errors import InputError
from cpll_core.readers import read_outputs
from cpll_core.readers.annotations import read_annotations
from cpll_core.readers.cells import text_of
from cpll_core.readers.layout import find_layout
from cpll_core.readers.sheet import read_sheet
from cpll_core.readers.table import TableOptions
from dashboard.model.entries import Upload
from dashboard.model.state import UPLOAD, View
from dashboard.ui.session import change

JOINED_TABLES = {"annotations": read_annotations, "sheet": read_sheet}
PREVIEW_ROWS = 3
log = logging.getLogger(__name__)


@dataclass
class Source:
    """The file of outputs, what its visitor said about it, and how reading it went."""

    name: str
    content: bytes
    options: dict[str, Any] = field(default_factory=dict)  # keywords of `read_outputs`
    error: str = ""
    header: list[str] = field(default_factory=list)
    first_rows: list[list[str]] = field(default_factory=list)
    roles: list[str] = field(default_factory=list)  # one per column, if they were understood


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
        return str(error)
    except Exception as error:
        log.exception("Reading an upload failed")
        return f"{name} could not be read ({type(error).__name__}). Try saving it as CSV."
    return ""


def _preview(source: Source, path: Path) -> None:
    options = TableOptions(**{k: v for k, v in source.options.items() if k != "label_base"})
    source.roles = []
    with suppress(InputError):  # reading the whole file says why
        table = options.open(path)
        source.header = table.header
        source.first_rows = [list(map(text_of, row)) for _, row in table.sample[:PREVIEW_ROWS]]
        layout = find_layout(table, options.columns, options.logits)
        source.roles = list(map(layout.role_at, range(len(table.header))))


def _forget(*keys: str) -> None:
    state = st.session_state
    for key in ("upload", *keys, *(f"{part}_error" for part in JOINED_TABLES)):
        state.pop(key, None)
    state["readings"] = state.get("readings", 0) + 1
    change(dataset=UPLOAD)


def read_source(**options: Any) -> None:
    """Read the file of outputs again, with these options changed."""
    source: Source = st.session_state["source"]
    source.options = {k: v for k, v in (source.options | options).items() if v is not None}
    _forget()

    def read() -> None:
        with _on_disk(source.name, source.content) as path:
            if path.suffix.lower() != ".npz":
                _preview(source, path)
            outputs = read_outputs(path, **source.options)
        st.session_state["upload"] = Upload(source.name, outputs, options=source.options)

    source.error = _failure(source.name, read)


def outputs_key() -> str:
    """The uploader's key. Removing a file gives it another, which empties it."""
    return f"outputs_{st.session_state.get('removals', 0)}"


def take_outputs() -> None:
    """Take the file that was just chosen, or taken out of the uploader."""
    if (file := st.session_state.get(outputs_key())) is None:
        _forget("source")
        return
    st.session_state["source"] = Source(Path(file.name).name, file.getvalue())
    read_source()


def remove_outputs() -> None:
    """Forget the file of outputs, and all that was joined to it."""
    _forget("source")
    st.session_state["removals"] = st.session_state.get("removals", 0) + 1


def widget_key(part: str) -> str:
    """New outputs get new widgets, so that no earlier sheet seems to be theirs."""
    return f"{part}_{st.session_state.get('readings', 0)}"


def _amend(part: str, values: Callable[[], dict[str, Any]]) -> bool:
    """Change the upload, and say whether that worked. If not, the error is kept under `part`."""
    state = st.session_state

    def amend() -> None:
        amended = replace(state["upload"], **values())
        amended.load()
        state["upload"] = amended
        change(dataset=UPLOAD)

    state[f"{part}_error"] = _failure("The table", amend)
    return not state[f"{part}_error"]


def take_table(part: str) -> None:
    """Join the "annotations" or the "sheet" to the upload, or take it away again."""
    file = st.session_state[widget_key(part)]

    def read() -> dict[str, Any]:
        if not file:
            return {part: None}
        encoding = st.session_state["upload"].options.get("encoding")
        with _on_disk(file.name, file.getvalue()) as path:
            return {part: JOINED_TABLES[part](path, encoding)}

    if _amend(part, read) and part == "sheet":
        setup = st.session_state["view"].setup
        if not file:
            change(rule=View.rule)
        elif not setup.uses_labels:
            change(rule="assisted")


def take_min_votes() -> None:
    """Count the annotations again, with the minimum that was just chosen."""
    _amend("annotations", lambda: {"min_votes": st.session_state[widget_key("min_votes")]})
