"""HTML fragments. Everything is escaped here, so users' text stays text."""

import re
from collections.abc import Mapping
from html import escape

import pandas as pd

from cpll_core.files.export import Marks
from dashboard.content.figures.style import Look


def _prose(text: str) -> str:
    """Escape the text, and show any `cpll` command in backticks as code."""
    return re.sub(r"`(cpll[^`]*)`", r"<code>\1</code>", escape(text))


def notice(text: str, kind: str = "warning") -> str:
    """A boxed message. `kind` is "info", "warning" or "error"."""
    return f'<p class="cpll-note {kind}" role="status">{_prose(text)}</p>'


def paragraph(text: str, kind: str = "") -> str:
    """Plain text. `kind` is "", "small" or "lead"."""
    return f'<p class="cpll-text {kind}">{_prose(text)}</p>'


def heading(text: str) -> str:
    """A section's title."""
    return f'<h2 class="cpll-heading">{escape(text)}</h2>'


def facts(values: Mapping[str, str]) -> str:
    """Named values in a row, which wraps on a narrow screen."""
    items = "".join(
        f"<div><dt>{escape(name)}</dt><dd>{escape(value)}</dd></div>"
        for name, value in values.items()
    )
    return f'<dl class="cpll-facts">{items}</dl>'


def _swatch(look: Look) -> str:
    return f'<span class="swatch" style="color:{look.colour}">{look.glyph}</span>'


def table(
    frame: pd.DataFrame, looks: list[Look] | None = None, alarms: Marks = (), bold: Marks = ()
) -> str:
    """The first column heads the rows, with each method's mark if `looks` are given."""
    header = "".join(f'<th scope="col">{escape(str(name))}</th>' for name in frame.columns)
    rows = []
    for position, (first, *cells) in enumerate(frame.astype(str).to_numpy()):
        swatch = _swatch(looks[position]) if looks else ""
        body = ""
        for column, cell in zip(frame.columns[1:], cells, strict=True):
            style = " class=best" if (position, column) in bold else ""
            if (position, column) in alarms:
                style = " class=below"
            body += f"<td{style}>{escape(cell)}</td>"
        rows.append(f'<tr><th scope="row">{swatch}{escape(first)}</th>{body}</tr>')
    return (
        f'<div class="cpll-table" tabindex="0"><table><thead><tr>{header}</tr></thead>'
        f"<tbody>{''.join(rows)}</tbody></table></div>"
    )
