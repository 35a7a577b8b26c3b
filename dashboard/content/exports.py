"""The files that a table downloads as."""

from dataclasses import dataclass

from cpll_core.files.export import to_latex
from cpll_core.trials.captions import CaptionFields, caption, captioned, file_stem
from dashboard.content.tables import Table


@dataclass(frozen=True)
class File:
    """A download, and the words on its button."""

    label: str
    name: str
    mime: str
    content: str


def latex_file(label: str, kind: str, setting: CaptionFields, content: str) -> File:
    """LaTeX that is written already."""
    return File(label, f"{file_stem(kind, setting)}.tex", "text/plain", content)


def table_files(kind: str, table: Table, setting: CaptionFields) -> list[File]:
    """CSV has every digit, and LaTeX is the table as shown. Both hold the setting."""
    title = f"{table.note} Setting: {caption(setting)}".lstrip()
    latex = to_latex(table.shown, title, table.bold)
    csv = captioned(table.exact, setting, "csv")
    return [
        File("CSV", f"{file_stem(kind, setting)}.csv", "text/csv", csv),
        latex_file("LaTeX", kind, setting, latex),
    ]
