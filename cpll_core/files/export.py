"""Tables as text, CSV, Markdown or LaTeX. Users' text stays text in each."""

import codecs
import re
import textwrap
from collections.abc import Callable, Collection, Iterable

import numpy as np
import pandas as pd

Marks = Collection[tuple[int, str]]  # the row and column of each marked cell

TEXT_WIDTH = 345  # points, in LaTeX's plain `article`
COLUMN_PADDING = 3  # points on either side
BOLD_WIDENING = 1.16
LINE_LENGTHS = (32, 18, 12, 9)  # characters in a line of a cell, tried in this order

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


def _letter_width(letter: str) -> float:
    """An upper bound on a character's width in points, in LaTeX's standard font at 8 points."""
    if letter in " .,:il":
        return 2.9
    if letter.isdigit() or letter in "acefgjrstz()-":
        return 4.3
    if letter in "mwMW%&#@∞✓—":
        return 8.8
    return 4.8 if letter.islower() and letter.isascii() else 6.7


def _lines(text: str, length: int) -> list[str]:
    """A cell's text in lines of about this length. Figures such as "0.9 ± 0.1" stay on one."""
    if not any(map(str.isalpha, text)):
        return [text]
    lines = textwrap.wrap(text, length, break_long_words=False)
    return [part for line in lines for part in textwrap.wrap(line, LINE_LENGTHS[0])]


def _column_widths(table: pd.DataFrame, bold: Marks, length: int) -> np.ndarray:
    widths = np.zeros(table.shape[1])
    for row, cells in enumerate(_rows(table, str), start=-1):
        for column, text in enumerate(cells):
            width = max(sum(map(_letter_width, line)) for line in _lines(text, length))
            if (row, table.columns[column]) in bold:
                width *= BOLD_WIDENING
            widths[column] = max(widths[column], width)
    return widths + 2 * COLUMN_PADDING


def _blocks(table: pd.DataFrame, widths: np.ndarray) -> list[list[int]]:
    """The columns in groups that each fit the page. Each starts with those that name the rows."""
    naming = 1
    while table.iloc[:, :naming].duplicated().any() and naming < len(widths):
        if widths[: naming + 1].sum() > TEXT_WIDTH / 2:
            break
        naming += 1
    blocks = [list(range(naming))]
    for column in range(naming, len(widths)):
        if widths[blocks[-1]].sum() + widths[column] > TEXT_WIDTH and len(blocks[-1]) > naming:
            blocks.append(list(range(naming)))
        blocks[-1].append(column)
    return blocks


def _tabular(table: pd.DataFrame, bold: Marks, length: int | None) -> str:
    """With a `length`, text is broken into lines of that many characters."""
    sides = "l" + "r" * (table.shape[1] - 1)

    def cell(row: int, column: int, text: str) -> str:
        lines = list(map(_escape_latex, _lines(text, length) if length else [text]))
        latex = r"\\".join(lines)
        if len(lines) > 1:
            anchor = (
                "b" if row < 0 else "t"
            )  # titles stand on the rule, and cells hang from the top
            latex = (
                rf"\begin{{tabular}}[{anchor}]{{@{{}}{sides[column]}@{{}}}}{latex}\end{{tabular}}"
            )
        return rf"\textbf{{{latex}}}" if (row, table.columns[column]) in bold else latex

    header, *body = (
        " & ".join(cell(row, column, text) for column, text in enumerate(cells)) + r" \\"
        for row, cells in enumerate(_rows(table, str), start=-1)
    )
    begin = rf"\begin{{tabular}}{{{sides}}}"
    lines = [begin, r"\toprule", header, r"\midrule", *body, r"\bottomrule", r"\end{tabular}"]
    return "\n".join(lines) + "\n"


def to_latex(table: pd.DataFrame, caption: str = "", bold: Marks = ()) -> str:
    """A booktabs tabular. With a caption, it is a float that fits the text width of `article`.

    To fit, text is broken into ever shorter lines. If that is not enough, the last columns continue
    in further tabulars below the first. No package but booktabs is needed.
    """
    if not caption:
        return _tabular(table, bold, None)
    for length in LINE_LENGTHS:
        widths = _column_widths(table, bold, length)
        if widths.sum() <= TEXT_WIDTH:
            break
    else:
        length = LINE_LENGTHS[1]
        widths = _column_widths(table, bold, length)
    tabulars = [_tabular(table.iloc[:, block], bold, length) for block in _blocks(table, widths)]
    opening = [
        r"\begin{table}[!htbp]",
        rf"\centering\footnotesize\setlength{{\tabcolsep}}{{{COLUMN_PADDING}pt}}",
        rf"\caption{{{_escape_latex(caption)}}}",
        "\\par\\medskip\n".join(tabulars),
    ]
    return "\n".join(opening) + "\\end{table}\n"


FORMATS: dict[str, Callable[[pd.DataFrame], str]] = {
    "text": to_text,
    "csv": to_csv,
    "markdown": to_markdown,
    "latex": to_latex,
}
