"""One result, ready to be drawn or exported."""

from collections.abc import Sequence
from dataclasses import dataclass

from cpll_core.experiments.captions import Setting
from dashboard.figures.style import Chart
from dashboard.tables import Table


@dataclass(frozen=True)
class Exhibit:
    """`kind` starts the names of its files, and is unique on its page."""

    kind: str
    setting: Setting
    charts: Sequence[Chart] = ()
    table: Table | None = None
    lead: str = ""
    notices: Sequence[str] = ()
    small_print: str = ""
