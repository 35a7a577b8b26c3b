"""Which method, when?"""

from collections.abc import Sequence
from functools import lru_cache

import pandas as pd

from cpll_core.comparison.overview import (
    CAVEAT,
    SLICES,
    Overview,
    comparable,
    overview_setting,
    overviews,
    ranks_by_slice,
)
from cpll_core.comparison.paper_tables import paper_tables
from cpll_core.comparison.stored_sizes import OVERVIEW_ALPHA, sizes_of
from cpll_core.runs.catalog import RunEntry
from cpll_core.trials.captions import runs_setting
from dashboard.content.exhibits.exhibit import Exhibit
from dashboard.content.figures.comparison import critical_difference
from dashboard.content.figures.style import look_of
from dashboard.content.tables import Table
from dashboard.model.context import Context
from dashboard.model.entries import profiles_text

HOW_TO_READ = (
    "In each cell, methods are ranked by fair size: the size of lac sets at the fitted temperature "
    f"and a coverage of exactly {1 - OVERVIEW_ALPHA:g}, whatever the other tabs are set to. Each "
    "meets each rival in each cell, and wins or loses only if the gap is sure and over 1%."
)
MIXED_PROFILES = "These runs have different profiles, so more than the method may differ."


def _exhibit(number: int, overview: Overview, entries: Sequence[RunEntry]) -> Exhibit:
    held = [entry for entry in entries if entry.title in overview.sizes]
    looks = {entry.title: look_of(entry) for entry in held}
    ranks = {looks[method]: rank for method, rank in overview.mean_ranks.items()}
    groups = [[looks[method] for method in group] for group in overview.groups]
    setting = overview_setting(overview, entries, OVERVIEW_ALPHA)
    shown = overview.table.assign(mean_rank=overview.table["mean_rank"].map("{:.2f}".format))
    shown.columns = ["Method", "Mean rank", "Wins", "Ties", "Losses"]
    latex = paper_tables(overview.summaries, ["fair_size"], setting)
    return Exhibit(
        f"overview-{number}",
        setting,
        [critical_difference(ranks, groups)],
        Table(shown, overview.table, looks=list(ranks), latex=latex),
        lead=overview.answer,
        notices=[MIXED_PROFILES] if len({entry.profile for entry in held}) > 1 else [],
        small_print=f"{HOW_TO_READ} {overview.test_results} {CAVEAT} {profiles_text(held)}",
    )


def _by_slice(entries: Sequence[RunEntry]) -> Exhibit:
    exact = ranks_by_slice(entries)
    ranks = exact.drop(columns=["slice", "cells"]).round(2)
    shown = ranks.map(lambda rank: "–" if pd.isna(rank) else f"{rank:.2f}")
    shown.insert(0, "Cells", exact["cells"])
    shown.insert(0, "Slice", exact["slice"])
    is_best = ranks.eq(ranks.min(axis=1), axis=0).stack()
    table = Table(shown, exact, bold=is_best[is_best].index.tolist())
    setting = runs_setting(entries) | {"alpha": f"{OVERVIEW_ALPHA:g}", "metric": "fair size"}
    return Exhibit("ranks", setting, table=table, lead="Mean ranks in each slice; 1 is the best.")


@lru_cache(maxsize=32)
def _exhibits(entries: tuple[RunEntry, ...], part: str) -> list[Exhibit]:
    chosen = [entry for entry in entries if SLICES[part].holds(entry)]
    found = enumerate(overviews(chosen), start=1)
    return [*(_exhibit(number, one, chosen) for number, one in found), _by_slice(entries)]


def overview_exhibits(context: Context) -> list[Exhibit]:
    """The chosen slice, once more for each method with cells of its own, and then every slice."""
    readable = context.each(comparable(context.catalog.entries), sizes_of)
    return _exhibits(tuple(readable), context.view.slice)
