"""Your data's preview of a file, and the choices that say how to read it."""

import pandas as pd
import streamlit as st

from cpll_core.readers.outputs.layout import ROLES
from dashboard.content import markup
from dashboard.content.control_names import CONTROLS
from dashboard.ui.uploads import Source, read_source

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


def _preview(source: Source) -> str:
    """A row per column. Classes come last, since a wide table has many."""
    roles = source.roles or [""] * len(source.header)
    positions = sorted(range(len(roles)), key=lambda position: roles[position] == "class")
    rows = []
    for position in positions[:SHOWN_COLUMNS]:
        cells = [row[position][:LONGEST_CELL] for row in source.first_rows if position < len(row)]
        title = source.header[position] or "(no title)"
        rows.append((title, ROLES.get(roles[position], "not understood"), " · ".join(cells)))
    shown = markup.table(pd.DataFrame(rows, columns=["Column", "Read as", "First rows"]))
    more = len(positions) - len(rows)
    return shown + markup.paragraph(f"And {more:,} more columns.", "small") if more else shown


def _choose_columns(source: Source, role: str) -> None:
    key = f"columns_{role}"
    given = source.options.get("columns", {})

    def choose() -> None:
        others = {title: held for title, held in given.items() if held != role}
        read_source(columns=others | dict.fromkeys(st.session_state[key], role) or None)

    st.session_state[key] = [title for title, held in given.items() if held == role]
    st.multiselect(
        CHOICES[role],
        list(dict.fromkeys(source.header)),
        placeholder=AUTOMATIC,
        max_selections=1 if role in SINGLE_ROLES else None,
        width=280,
        key=key,
        on_change=choose,
    )


def _option(source: Source, name: str, default: object) -> dict:
    """Arguments that tie a widget to one keyword of `read_outputs`."""
    key = f"option_{name}"
    st.session_state[key] = source.options.get(name, default)

    def choose() -> None:
        value = st.session_state[key]
        read_source(**{name: None if value == default else value})

    return {"key": key, "on_change": choose}


def draw_reading(source: Source, is_open: bool) -> None:
    """What was understood, column by column, and how to say otherwise."""
    with st.expander("How the file is read", expanded=is_open):
        if source.header:
            st.html(_preview(source))
        with st.container(horizontal=True, vertical_alignment="bottom"):
            for role in CHOICES if source.header else ():
                _choose_columns(source, role)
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
