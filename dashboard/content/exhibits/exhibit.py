"""One result, ready to be drawn or exported."""

from collections.abc import Sequence
from dataclasses import dataclass

from cpll_core.trials.captions import CaptionFields
from dashboard.content import markup
from dashboard.content.exports import File, table_files
from dashboard.content.figures.style import Chart
from dashboard.content.tables import Table


@dataclass(frozen=True)
class Exhibit:
    """`kind` starts the names of its files, and is unique on its page.

    `setting` is its table's, and that of any chart without an origin of its own.
    """

    kind: str
    setting: CaptionFields
    charts: Sequence[Chart] = ()
    table: Table | None = None
    lead: str = ""
    notices: Sequence[str] = ()
    small_print: str = ""
    second_lead: str = ""
    more_files: Sequence[File] = ()  # of figures that the table sums up

    @property
    def files(self) -> list[File]:
        """Its downloads, apart from the charts'."""
        own = table_files(self.kind, self.table, self.setting) if self.table else []
        return [*own, *self.more_files]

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
