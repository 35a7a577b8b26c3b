"""Your data's files beside the outputs: people's votes, with how to read them, and the sheet."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import streamlit as st

from cpll_core.readers.tables.table import Table
from cpll_core.readers.votes.columns import column_names
from cpll_core.readers.votes.options import NO_COLUMN, REVOTES
from dashboard.content import markup
from dashboard.content.control_names import CONTROLS
from dashboard.ui.session import action, notice
from dashboard.ui.uploads import (
    Source,
    remove_joined_file,
    take_joined_files,
    take_vote_options,
    widget_key,
)
from dashboard.ui.views.reading import AUTOMATIC, preview

VOTE_SHAPES = (
    "One or more files of votes: tables, or exports of Label Studio, Labelbox, Mechanical Turk, "
    "Prodigy, SageMaker Ground Truth or Zooniverse"
)
WIDTH = 280


def _file_state(key: str, name: str, is_used: bool, remove: Callable[[], None]) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        state = "is in use" if is_used else "is not used"
        st.html(markup.paragraph(f"{name} {state}."), width="content")
        st.button("Remove it", key=f"remove_{key}", on_click=action(remove))


def file_line(part: str, name: str, error: str, remove: Callable[[], None]) -> None:
    """Whether a file is in use. Its uploader forgets it when the visitor leaves the page."""
    _file_state(part, name, not error, remove)
    if error:
        notice(error, "error")


def joined_table(source: Source, part: str, label: str) -> None:
    """The uploader of the "annotations" or of the "sheet", and a line for each of its files."""
    st.file_uploader(
        label,
        accept_multiple_files=part == "annotations",
        key=widget_key(part),
        on_change=action(take_joined_files, part),
    )
    error = source.errors.get(part, "")
    for name in source.files.get(part, ()):
        _file_state(f"{part}_{name}", name, not error, partial(remove_joined_file, part, name))
    if error:
        notice(error, "error")


def _option(source: Source, name: str) -> dict[str, Any]:
    """Arguments that tie a widget to `min_votes`, or to one field of the `VoteOptions`."""
    key = f"votes_{name}"
    value = source.min_votes if name == "min_votes" else getattr(source.votes, name)
    st.session_state[key] = list(value) if isinstance(value, tuple) else value
    choose = action(lambda: take_vote_options(**{name: st.session_state[key]}))
    return {"key": key, "on_change": choose}


def _vote_choices(source: Source, tables: Sequence[Table]) -> None:
    names = [name for table in tables for name in column_names(table)]
    named = source.votes.named_columns  # a widget must offer what was chosen for an earlier file
    titles = list(dict.fromkeys([*names, *named]))
    optional = [*titles, NO_COLUMN]
    blank: dict[str, Any] = {"placeholder": AUTOMATIC, "width": WIDTH}
    st.number_input(CONTROLS["--min-votes"], 1, width=WIDTH, **_option(source, "min_votes"))
    for name, label in (
        ("id_column", CONTROLS["--votes-id"]),
        ("annotator_column", CONTROLS["--votes-annotator"]),
    ):
        st.selectbox(label, optional, index=None, **blank, **_option(source, name))
    for name, label in (
        ("label_columns", CONTROLS["--votes-labels"]),
        ("count_columns", CONTROLS["--votes-counts"]),
    ):
        st.multiselect(label, titles, **blank, **_option(source, name))
    st.multiselect(
        CONTROLS["--leave-out"],
        source.votes.leave_out,
        placeholder="Type one, such as Skip",
        accept_new_options=True,
        width=WIDTH,
        **_option(source, "leave_out"),
    )
    st.number_input(
        CONTROLS["--votes-first-id"],
        value=None,
        step=1,
        **blank,
        **_option(source, "first_id"),
    )
    st.selectbox(
        CONTROLS["--revotes"],
        list(REVOTES),
        index=None,
        format_func=lambda name: f"{name}: {REVOTES[name]}",
        **blank,
        **_option(source, "revotes"),
    )
    st.toggle(CONTROLS["--partial-votes"], **_option(source, "partial"))


def draw_votes(source: Source, is_needed: bool) -> None:
    """The uploader of people's votes, and the choices that say how to read them."""
    is_open = is_needed or bool(source.files.get("annotations"))
    with st.expander("Take the candidates from people's votes", expanded=is_open):
        joined_table(source, "annotations", VOTE_SHAPES)
        if not (tables := source.tables.get("annotations")):
            return
        st.html(preview(tables[0]))
        with st.container(horizontal=True, vertical_alignment="bottom"):
            _vote_choices(source, tables)
