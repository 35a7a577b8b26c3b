"""Your data's preview of a file, and the choices that say how to read it."""

from collections.abc import Sequence

import pandas as pd
import streamlit as st

from cpll_core.readers.outputs.layout import ROLES
from cpll_core.readers.tables.table import Table
from cpll_core.readers.votes.columns import column_names
from dashboard.content import markup
from dashboard.content.control_names import CONTROLS
from dashboard.ui.session import action
from dashboard.ui.uploads import PREVIEW_ROWS, Source, read_source

SHOWN_COLUMNS = 30
LONGEST_CELL = 40
CHOICES = {
    "id": CONTROLS["--id-column"],
    "label": CONTROLS["--label-column"],
    "split": CONTROLS["--split-column"],
    "candidates": CONTROLS["--candidates-column"],
    "class": CONTROLS["--class-columns"],
    "ignore": CONTROLS["--ignore-columns"],
}
SINGLE_ROLES = ("id", "label", "split")
ENCODINGS = {
    "cp1252": "Western European",
    "cp1250": "Central European",
    "cp1251": "Cyrillic",
    "cp1253": "Greek",
    "cp1254": "Turkish",
    "cp1257": "Baltic",
    "iso8859-2": "Central European, ISO",
    "mac-roman": "old Macintosh",
    "cp932": "Japanese",
    "gb18030": "Chinese",
    "cp949": "Korean",
}
AUTOMATIC = "Automatic"


def preview(table: Table, roles: Sequence[str] = ()) -> str:
    """A line for each column, with any role. Classes come last, since a wide table has many."""
    first_rows = pd.DataFrame(table.take(slice(PREVIEW_ROWS)).rows())
    cells = [" · ".join(first_rows[position].str[:LONGEST_CELL]) for position in first_rows]
    lines = pd.DataFrame({"Column": column_names(table), "First rows": cells})
    if roles:
        lines.insert(1, "Read as", [ROLES[role] for role in roles])
        lines = lines.iloc[sorted(lines.index, key=lambda position: roles[position] == "class")]
    shown = markup.table(lines.head(SHOWN_COLUMNS))
    more = len(lines) - SHOWN_COLUMNS
    return shown + markup.paragraph(f"And {more:,} more columns.", "small") if more > 0 else shown


def _choose_columns(source: Source, titles: Sequence[str], role: str) -> None:
    key = f"columns_{role}"
    given = source.options.get("columns", {})

    def choose() -> None:
        others = {title: held for title, held in given.items() if held != role}
        read_source(columns=others | dict.fromkeys(st.session_state[key], role) or None)

    st.session_state[key] = [title for title, held in given.items() if held == role]
    st.multiselect(
        CHOICES[role],
        list(dict.fromkeys(titles)),
        placeholder=AUTOMATIC,
        max_selections=1 if role in SINGLE_ROLES else None,
        width=280,
        key=key,
        on_change=action(choose),
    )


def _option(source: Source, name: str, default: object) -> dict:
    """Arguments that tie a widget to one keyword of `read_outputs`."""
    key = f"option_{name}"
    st.session_state[key] = source.options.get(name, default)

    def choose() -> None:
        value = st.session_state[key]
        read_source(**{name: None if value == default else value})

    return {"key": key, "on_change": action(choose)}


def draw_reading(source: Source, is_open: bool) -> None:
    """What was understood, column by column, and how to say otherwise."""
    with st.expander("How the file is read", expanded=is_open):
        if source.preview:
            st.html(preview(source.preview, source.roles))
        with st.container(horizontal=True, vertical_alignment="bottom"):
            if source.preview:
                for role in CHOICES:
                    _choose_columns(source, source.preview.header, role)
            if not source.name.lower().endswith(".npz"):
                st.selectbox(
                    f"{CONTROLS['--encoding']}, if it is not Unicode",
                    list(ENCODINGS),
                    format_func=lambda name: f"{name}: {ENCODINGS[name]}",
                    width=280,
                    **_option(source, "encoding", "cp1252"),
                )
                st.toggle(CONTROLS["--logits"], **_option(source, "logits", False))
            st.radio(
                f"{CONTROLS['--label-base']}: the number of the first class",
                [AUTOMATIC, 0, 1],
                horizontal=True,
                **_option(source, "label_base", AUTOMATIC),
            )
