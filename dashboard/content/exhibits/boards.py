"""The leaderboards of one cell."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TypeGuard

import pandas as pd

from cpll_core.comparison.fair_sizes import FairSizes
from cpll_core.comparison.overview import OFFSETS_MEANING
from cpll_core.comparison.ranking import OFFSET_SIZE, leaderboard, lone_notes
from cpll_core.comparison.slices import is_long_tailed
from cpll_core.comparison.stored_sizes import seed_noise, sizes_of
from cpll_core.runs.catalog import RunEntry, by_profile
from cpll_core.trials.summaries import SPLITS
from dashboard.content import tables
from dashboard.content.exhibits.exhibit import Exhibit
from dashboard.content.figures.comparison import gap_chart
from dashboard.content.figures.style import Chart, look_of
from dashboard.model import compute
from dashboard.model.context import Context
from dashboard.model.entries import Entry, provenance
from dashboard.model.origin import Origin
from dashboard.model.state import CELL_FIELDS

HOW_TO_READ = (
    "The rank is by fair size: the size of lac sets at the fitted temperature, once the threshold "
    "covers exactly 1 − α. It differs from the paper's APS size because that mostly shows how "
    "sharp a softmax is. The score, the rule and the sidebar's temperature and offsets act "
    "on the last three columns only. Figures are means ± the standard deviation over "
    f"{SPLITS} splits, or the data's own, and over every training seed, whichever is chosen. "
    "Intervals are paired over the test images and those seeds; with one seed, they allow for the "
    "variation between seeds that the shipped runs show. Two methods tie if noise can explain "
    "their gap, or if it is under 1%."
)


def in_every_profile(context: Context) -> list[RunEntry]:
    """The runs of the view's cell, whatever their profile and training seed."""
    return context.catalog.where(**{name: getattr(context.view, name) for name in CELL_FIELDS})


def _has_offsets(entry: Entry) -> TypeGuard[RunEntry]:
    return isinstance(entry, RunEntry) and is_long_tailed(entry)


def tables_by_seed(context: Context, seeds: Iterable[Entry]) -> dict[Entry, pd.DataFrame]:
    """Each readable run's metrics by split. Long-tailed runs also get the size with offsets."""
    alpha = context.view.alpha

    def measure(entry: Entry) -> pd.DataFrame:
        table = compute.over_splits(entry, context.setup, alpha)
        if not _has_offsets(entry):
            return table
        return table.assign(**{OFFSET_SIZE: sizes_of(entry, alpha, True, context.setup).by_split})

    return context.each(seeds, measure)


def _gap_charts(board: pd.DataFrame, by_key: Mapping[str, Entry], origin: Origin) -> list[Chart]:
    titles = {
        "fair": "Fair size against the best",
        "offset": "Fair size with class offsets, against the best",
    }
    charts = []
    for name, title in titles.items():
        gaps = board.filter(like=f"{name}_gap").dropna()
        if gaps.size and len(gaps) > 1:
            points = {look_of(by_key[key]): gap.tolist() for key, gap in gaps.iterrows()}
            plotted = origin.of(entry for entry in origin.entries if entry.key in gaps.index)
            charts.append(gap_chart(points, title).made_by(plotted.of_fair_sizes(name == "offset")))
    return charts


def _board(context: Context, name: str, rivals: Sequence[Entry]) -> Exhibit:
    """Rank the entries, each by all its training seeds."""
    alpha = context.view.alpha
    setup = context.setup
    results = {}
    fair: dict[str, dict[int, FairSizes]] = {entry.key: {} for entry in rivals}
    with_offsets: dict[str, dict[int, FairSizes]] = {}
    used: list[Entry] = []
    for entry in rivals:
        found = tables_by_seed(context, context.seeds_of([entry]))
        results[entry.key] = list(found.values())
        used += found
    for run in used:
        fair[run.key][run.seed] = compute.fair_sizes(run, setup, alpha)
        if _has_offsets(run):
            with_offsets.setdefault(run.key, {})[run.seed] = sizes_of(run, alpha, True, setup)
    runs = context.runs_among(rivals)
    board = leaderboard(
        results,
        alpha,
        fair,
        with_offsets=with_offsets,
        seed_noise=seed_noise(runs[0]) if runs else 0,
        unranked=[run.key for run in runs if not run.is_rival],
    )
    by_key = {entry.key: entry for entry in rivals}
    ordered = [by_key[key] for key in board.index]
    origin = replace(context.origin(used, splits=SPLITS), has_fair_sizes=True)
    return Exhibit(
        f"leaderboard-{name}",
        origin.fields | {"splits": str(origin.splits)},
        _gap_charts(board, by_key, origin),
        tables.leaderboard_table(board, ordered, context.view.score),
        notices=lone_notes(runs, in_every_profile(context)),
    )


def leaderboards(context: Context, entries: Sequence[Entry]) -> list[Exhibit]:
    """A leaderboard for each profile, since a link can name methods of several profiles."""
    boards = []
    if upload := context.shown_upload:
        boards.append(_board(context, "upload", [upload]))
    runs = context.runs_among(entries)
    for profile, rivals in by_profile(runs).items():
        boards.append(_board(context, profile, rivals))
        if len(rivals) < len(runs):
            lead = f"{provenance(rivals)} Ranks compare runs of this profile only."
            boards[-1] = replace(boards[-1], lead=lead)
    small_print = (
        f"{HOW_TO_READ} {OFFSETS_MEANING}" if any(map(_has_offsets, runs)) else HOW_TO_READ
    )
    return [*boards[:-1], replace(boards[-1], small_print=small_print)]
