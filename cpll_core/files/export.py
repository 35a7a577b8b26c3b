"""Tables as text, CSV, Markdown or LaTeX. Users' text stays text in each."""

import codecs
import re
from collections.abc import Callable, Collection, Iterable

import numpy as np
import pandas as pd

Marks = Collection[tuple[int, str]]  # the row and column of each marked cell

_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # after \\, a bracket or a star would be read as its option
    "*": "{*}",
    "\n": " ",
    "α": r"$\alpha$",
    "ε": r"$\epsilon$",
    "ρ": r"$\rho$",
    "ŷ": r"$\hat{y}$",
    "±": r"$\pm$",
    "−": "$-$",
    "▼": r"$\downarrow$",
    "△": r"$\uparrow$",
    "✓": r"$\surd$",
    "≥": r"$\geq$",
    "≤": r"$\leq$",
    "×": r"$\times$",
    "∞": r"$\infty$",
} | {character: "\\" + character for character in "&%$#_{}"}
_PLAIN_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


def escape_markdown(text: str) -> str:
    """One line that Markdown shows as it is."""
    return re.sub(r"([\\`*_\[\]<>|$~:#&!])", r"\\\1", " ".join(text.split()))


def escape_spreadsheet(value: object) -> object:
    """A leading apostrophe stops a spreadsheet from running text as a formula."""
    is_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if is_formula and not _PLAIN_NUMBER.fullmatch(str(value)) else value


def _cell(value: object) -> str:
    if isinstance(value, float):
        return "" if np.isnan(value) else f"{value:.4g}"
    return "" if value is None else str(value)


def _rows(table: pd.DataFrame, escape: Callable[[str], str]) -> list[list[str]]:
    return [
        [escape(_cell(value)) for value in row] for row in [table.columns, *table.to_numpy(object)]
    ]


def to_text(table: pd.DataFrame) -> str:
    """Aligned columns, for a terminal."""
    rows = _rows(table, str)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "".join("  ".join(map(str.ljust, row, widths)).rstrip() + "\n" for row in rows)


def to_csv(table: pd.DataFrame) -> str:
    """CSV with every digit."""
    escaped = table.map(escape_spreadsheet).rename(columns=escape_spreadsheet)
    return escaped.to_csv(index=False, lineterminator="\n")


def for_excel(text: str, class_names: Iterable[str] = ()) -> bytes:
    """A CSV file that people will fill in with these names.

    Excel needs a byte-order mark to read UTF-8, and to save it so. ASCII does without.
    """
    is_ascii = text.isascii() and all(map(str.isascii, class_names))
    return (b"" if is_ascii else codecs.BOM_UTF8) + text.encode()


def to_markdown(table: pd.DataFrame) -> str:
    """A pipe table."""
    header, *body = _rows(table, escape_markdown)
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *body])


def _escape_latex(text: str) -> str:
    return text.translate(str.maketrans(_LATEX))


def to_latex(table: pd.DataFrame, caption: str = "", bold: Marks = ()) -> str:
    """A booktabs tabular, in a table of its own if it has a caption."""
    rows = _rows(table, _escape_latex)
    for row, column in bold:
        cells = rows[row + 1]
        position = table.columns.get_loc(column)
        cells[position] = rf"\textbf{{{cells[position]}}}"
    header, *body = (" & ".join(row) + r" \\" for row in rows)
    begin = rf"\begin{{tabular}}{{l{'r' * (table.shape[1] - 1)}}}"
    lines = [begin, r"\toprule", header, r"\midrule", *body, r"\bottomrule", r"\end{tabular}"]
    if caption:
        title = rf"\caption{{{_escape_latex(caption)}}}"
        compact = r"\centering\footnotesize\setlength{\tabcolsep}{3pt}"  # so that 8 columns fit
        lines = [r"\begin{table}[!htbp]", compact, title, *lines, r"\end{table}"]
    return "\n".join(lines) + "\n"


FORMATS: dict[str, Callable[[pd.DataFrame], str]] = {
    "text": to_text,
    "csv": to_csv,
    "markdown": to_markdown,
    "latex": to_latex,
}
