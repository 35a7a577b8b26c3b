"""One result, ready to be drawn or exported."""

from collections.abc import Sequence
from dataclasses import dataclass

from cpll_core.files.export import to_latex
from cpll_core.trials.captions import CaptionFields, caption, captioned, file_stem
from dashboard.content import markup
from dashboard.content.figures.style import Chart
from dashboard.content.tables import Table


@dataclass(frozen=True)
class File:
    """A download, and the words on its button."""

    label: str
    name: str
    content: str


@dataclass(frozen=True)
class Exhibit:
    """Charts and a table, with the text around them.

    `kind` starts the names of its files, and must be unique on its page. `fields` caption the
    table, and any chart that has no origin of its own.
    """

    kind: str
    fields: CaptionFields
    charts: Sequence[Chart] = ()
    table: Table | None = None
    lead: str = ""
    notices: Sequence[str] = ()
    small_print: str = ""
    second_lead: str = ""
    more_files: Sequence[File] = ()  # with the figures that the table summarises

    @property
    def files(self) -> list[File]:
        """Its table as CSV with every digit, and as LaTeX as it is shown, and any `more_files`."""
        if not (table := self.table):
            return []
        stem = file_stem(self.kind, self.fields)
        title = f"{table.note} Setting: {caption(self.fields)}".lstrip()
        return [
            File("CSV", f"{stem}.csv", captioned(table.exact, self.fields, "csv")),
            File("LaTeX", f"{stem}.tex", to_latex(table.shown, title, table.bold)),
            *self.more_files,
        ]

    @property
    def above(self) -> str:
        """The HTML before its charts."""
        lead = "".join(
            markup.paragraph(words, "lead") for words in (self.lead, self.second_lead) if words
        )
        return lead + "".join(markup.notice(words, "info") for words in self.notices)

    @property
    def below(self) -> str:
        """The HTML after them."""
        parts = []
        if (table := self.table) and table.is_drawn:
            parts.append(markup.table(table.shown, table.looks, table.alarms, table.bold))
        if self.small_print:
            parts.append(markup.paragraph(self.small_print, "small"))
        return "".join(parts)
