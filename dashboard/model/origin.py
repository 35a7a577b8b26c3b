"""What made a chart or a table. Its caption, its file names and its code all come from this."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from cpll_core.comparison.stored_sizes import SPLIT_CHOICES
from cpll_core.conformal.temperature import FITTED
from cpll_core.runs.catalog import RunEntry
from cpll_core.trials.captions import (
    DRAW_CHOICES,
    FAIR_SIZE,
    CaptionFields,
    idle_choices,
    procedure_fields,
    run_fields,
)
from cpll_core.trials.evaluation import Setup
from cpll_core.trials.summaries import split_setups
from dashboard.model import compute
from dashboard.model.entries import Entry, Upload


def _upload_setting(upload: Upload) -> CaptionFields:
    found = {"dataset": "upload", "method": upload.title}
    if upload.annotations:
        found["votes"] = " + ".join(table.name for table in upload.annotations)
        if upload.min_votes > 1:
            found["min_votes"] = str(upload.min_votes)
    if upload.sheet:
        found["sheet"] = upload.sheet.name
    return found


@dataclass(frozen=True)
class Origin:
    """The entries, setup, α and number of splits behind a figure.

    If a figure depends on less or more than that, `of`, `without` and `having` adjust the record.
    """

    entries: tuple[Entry, ...]
    setup: Setup
    alpha: float
    splits: int = 1
    overrides: dict[str, str | None] = field(default_factory=dict)  # None leaves a name out
    has_fair_sizes: bool = False  # fair sizes depend on the candidates under any rule

    def of(self, entries: Iterable[Entry]) -> "Origin":
        """The same for other entries."""
        return replace(self, entries=tuple(entries))

    def without(self, *names: str) -> "Origin":
        """For a figure that does not depend on these fields."""
        return replace(self, overrides=self.overrides | dict.fromkeys(names))

    def having(self, **texts: str) -> "Origin":
        """For a figure with fields of its own, such as a row, or several values of α."""
        return replace(self, overrides=self.overrides | texts)

    def over(self, splits: int) -> "Origin":
        """For a mean over that many splits, or over as many as the data has."""
        outputs = compute.outputs_of(self.entries[0])
        return replace(self, splits=len(split_setups(outputs, self.setup, splits)))

    def of_fair_sizes(self, offsets: bool = False) -> "Origin":
        """Fair sizes have a procedure of their own, and take only the split from the setup."""
        choices = {name: getattr(self.setup, name) for name in SPLIT_CHOICES}
        setup = Setup(**choices, offsets=offsets)
        return replace(self, setup=setup, has_fair_sizes=True).having(**FAIR_SIZE)

    def of_probabilities(self) -> "Origin":
        """For a figure of probabilities, which calibration rows change only through a fit."""
        setup = self.setup
        is_fitted = setup.temperature == FITTED or setup.offsets
        names = ["temperature", "offsets", *(SPLIT_CHOICES if is_fitted else ["seed"])]
        acting = Setup(**{name: getattr(setup, name) for name in names})
        return replace(self, setup=acting).without("alpha", "score", "rule")

    @property
    def fields(self) -> CaptionFields:
        """Every choice that the figure depends on, as text."""
        first = self.entries[0]
        if isinstance(first, Upload):
            found = _upload_setting(first)
        else:
            found = run_fields([entry for entry in self.entries if isinstance(entry, RunEntry)])
        outputs = compute.outputs_of(first)
        idle = idle_choices(self.setup, outputs)
        if not (self.has_fair_sizes or self.setup.reads_drawn_candidates(outputs)):
            idle.update(DRAW_CHOICES)
        procedure = procedure_fields(self.alpha, self.setup)
        found |= {name: text for name, text in procedure.items() if name not in idle}
        if self.splits > 1:
            found["splits"] = str(self.splits)
        return {name: text for name, text in (found | self.overrides).items() if text is not None}
