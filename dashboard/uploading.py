"""Taking a visitor's files into their session. A file that cannot be used changes nothing else."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import streamlit as st

from cpll_core.errors import InputError
from cpll_core.readers import read_outputs
from cpll_core.readers.annotations import read_annotations
from cpll_core.readers.labels import AmbiguousLabelsError
from cpll_core.readers.sheet import read_sheet
from dashboard.entries import Upload
from dashboard.session import change
from dashboard.state import UPLOAD, View

TABLE_FORMATS = ["csv", "tsv", "txt", "xlsx", "xlsm", "ods", "parquet"]
JOINED_TABLES = {"annotations": read_annotations, "sheet": read_sheet}


@contextmanager
def _on_disk(file: Any) -> Iterator[Path]:
    with TemporaryDirectory() as folder:
        path = Path(folder) / Path(file.name).name[-60:]
        path.write_bytes(file.getbuffer())
        yield path


def take_outputs(is_new_file: bool) -> None:
    """Read the file of outputs, or read it again under the label base that was just chosen."""
    state = st.session_state
    forgotten = ["upload", "upload_error", *(f"{part}_error" for part in JOINED_TABLES)]
    if is_new_file:
        forgotten += ["label_base", "ambiguous"]
    for key in forgotten:
        state.pop(key, None)
    state["uploads"] = state.get("uploads", 0) + 1
    change(dataset=UPLOAD)
    if (file := state.get("upload_file")) is None:
        return
    try:
        with _on_disk(file) as path:
            state["upload"] = Upload(
                Path(file.name).name, read_outputs(path, state.get("label_base"))
            )
    except AmbiguousLabelsError:
        state["ambiguous"] = True
    except (InputError, OSError) as error:
        state["upload_error"] = str(error)


def widget_key(part: str) -> str:
    """New outputs get new widgets, so that no earlier sheet seems to be theirs."""
    return f"{part}_{st.session_state.get('uploads', 0)}"


def _amend(part: str, **values: Any) -> bool:
    """Change the upload, and say whether that worked. If not, the error is kept under `part`."""
    state = st.session_state
    amended = replace(state["upload"], **values)
    state.pop(f"{part}_error", None)
    try:
        amended.load()
    except InputError as error:
        state[f"{part}_error"] = str(error)
        return False
    state["upload"] = amended
    change(dataset=UPLOAD)
    return True


def take_table(part: str) -> None:
    """Join the "annotations" or the "sheet" to the upload, or take it away again."""
    table = None
    if file := st.session_state[widget_key(part)]:
        try:
            with _on_disk(file) as path:
                table = JOINED_TABLES[part](path)
        except (InputError, OSError) as error:
            st.session_state[f"{part}_error"] = str(error)
            return
    if _amend(part, **{part: table}) and part == "sheet":
        setup = st.session_state["view"].setup
        if not table:
            change(rule=View.rule)
        elif not setup.uses_labels:
            change(rule="assisted")


def take_min_votes() -> None:
    """Count the annotations again, with the minimum that was just chosen."""
    _amend("annotations", min_votes=st.session_state[widget_key("min_votes")])
