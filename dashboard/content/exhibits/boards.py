"""The leaderboards of one cell."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TypeGuard

import pandas as pd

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
    "luck of training that the shipped runs with three show. Methods tie if their gap is unsure or "
    "under 1%."
)


def in_every_profile(context: Context) -> list[RunEntry]:
    """The runs of the view's cell, whatever their profile and training seed."""
    return context.catalog.where(**{name: getattr(context.view, name) for name in CELL_FIELDS})


def _has_offsets(entry: Entry) -> TypeGuard[RunEntry]:
    return isinstance(entry, RunEntry) and is_long_tailed(entry)


def tables_by_seed(context: Context, seeds: Iterable[Entry]) -> dict[Entry, pd.DataFrame]:
    """Every metric by split, for each that can be read. Long tails add the size with offsets."""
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


def _board(context: Context, name: str, rivals: Mapping[Entry, Mapping[int, Entry]]) -> Exhibit:
    """Rank the entries, each by all its training seeds."""
    alpha = context.view.alpha
    setup = context.setup
    results = {}
    fair = {}
    with_offsets = {}
    used: list[Entry] = []
    for entry, seeds in rivals.items():
        found = tables_by_seed(context, seeds.values())
        readable = {seed: run for seed, run in seeds.items() if run in found}
        results[entry.key] = list(found.values())
        fair[entry.key] = {s: compute.fair_sizes(run, setup, alpha) for s, run in readable.items()}
        if corrected := {s: run for s, run in readable.items() if _has_offsets(run)}:
            with_offsets[entry.key] = {
                seed: sizes_of(run, alpha, True, setup) for seed, run in corrected.items()
            }
        used += found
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
        origin.setting | {"splits": str(origin.splits)},
        _gap_charts(board, by_key, origin),
        tables.leaderboard_table(board, ordered, context.view.score),
        notices=lone_notes(runs, in_every_profile(context)),
    )


def leaderboards(context: Context, entries: Sequence[Entry]) -> list[Exhibit]:
    """One for each profile. A link can name the methods of several."""
    boards = []
    if upload := context.shown_upload:
        boards.append(_board(context, "upload", {upload: {0: upload}}))
    runs = context.runs_among(entries)
    for profile, rivals in by_profile(runs).items():
        seeds: dict[Entry, dict[int, Entry]] = {
            run: {other.seed: other for other in context.catalog.seeds_of(run)} for run in rivals
        }
        boards.append(_board(context, profile, seeds))
        if len(rivals) < len(runs):
            lead = f"{provenance(rivals)} Ranks compare runs of this profile only."
            boards[-1] = replace(boards[-1], lead=lead)
    small_print = (
        f"{HOW_TO_READ} {OFFSETS_MEANING}" if any(map(_has_offsets, runs)) else HOW_TO_READ
    )
    return [*boards[:-1], replace(boards[-1], small_print=small_print)]
