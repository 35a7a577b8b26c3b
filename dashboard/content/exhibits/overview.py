"""Compare's overview: which method has the smallest sets, over many cells."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import pandas as pd

from cpll_core.comparison.overview import (
    CAVEAT,
    OFFSETS_MEANING,
    TYPICAL_SIZE,
    Overview,
    comparable,
    overview_setting,
    overviews,
    ranks_by_slice,
)
from cpll_core.comparison.paper_tables import overview_tables
from cpll_core.comparison.ranking import lone_notes
from cpll_core.comparison.slices import SLICES
from cpll_core.comparison.stored_sizes import OVERVIEW_ALPHA, sizes_of, summarised
from cpll_core.errors import InputError
from cpll_core.runs.catalog import RunEntry
from cpll_core.trials.captions import file_stem, run_fields
from dashboard.content.exhibits.across_profiles import profile_exhibits
from dashboard.content.exhibits.exhibit import Exhibit, File
from dashboard.content.figures.comparison import critical_difference
from dashboard.content.figures.style import Chart, Look, look_of
from dashboard.content.tables import Table
from dashboard.model.context import Context
from dashboard.model.entries import profiles_text

HOW_TO_READ = (
    "In each cell, methods are ranked by fair size: the size of lac sets at the fitted temperature "
    f"and a coverage of exactly {1 - OVERVIEW_ALPHA:g}, whatever the other tabs are set to. Each "
    "method is compared with each other one in each cell. It wins or loses only if their sizes "
    "differ by more than noise explains, and by more than 1%."
)


def _looks(overview: Overview) -> dict[str, Look]:
    return {entry.title: look_of(entry) for entry in overview.entries}


def _chart(overview: Overview, title: str) -> Chart:
    looks = _looks(overview)
    ranks = {looks[method]: rank for method, rank in overview.mean_ranks.items()}
    tied = [overview.leader, *overview.close_rivals] if overview.can_decide else []
    return critical_difference(ranks, [looks[method] for method in tied if len(tied) > 1], title)


def _columns(overview: Overview) -> pd.DataFrame:
    """The shown figures, by method. The ceiling has a size and nothing else."""
    table = overview.table.set_index("method")
    shown = table[["wins", "ties", "losses"]].astype(str).rename(columns=str.capitalize)
    shown.insert(0, "Mean rank", table["mean_rank"].map("{:.2f}".format))
    shown = shown.reindex([*table.index, *overview.ceiling], fill_value="–")
    shown.loc[list(overview.ceiling), "Mean rank"] = "ceiling"
    return shown.assign(**{"Typical size": overview.typical_sizes.map("{:.2f}".format)})


def _exhibit(number: int, overview: Overview) -> Exhibit:
    fields = overview_setting(overview, overview.entries, OVERVIEW_ALPHA)
    shown = _columns(overview)
    charts = [_chart(overview, "Mean ranks by fair size")]
    notices = []
    if corrected := overview.with_offsets:
        both = _columns(corrected)[["Mean rank", "Typical size"]]
        shown = shown.join(both.add_suffix(" with offsets"))
        chart = _chart(corrected, "Mean ranks by fair size with class offsets")
        charts.append(replace(chart, fields={"offsets": "on long tails"}))
        notices.append(OFFSETS_MEANING)
    shown["Top-1"] = overview.accuracies.mean().map("{:.3f}".format)
    looks = [_looks(overview)[method] for method in shown.index]
    results = filter(None, [overview.answer, overview.offsets_answer, overview.test_results])
    table = Table(
        shown.reset_index(names="Method"), overview.full_table, looks=looks, note=" ".join(results)
    )
    sizes = overview_tables(overview, fields)
    stem = file_stem(f"sizes-{number}", fields)
    small_print = [overview.cells_named, HOW_TO_READ, TYPICAL_SIZE, overview.test_results]
    small_print += [*overview.pair_answers, CAVEAT]
    return Exhibit(
        f"overview-{number}",
        fields,
        charts,
        table,
        lead=overview.answer,
        second_lead=overview.offsets_answer,
        notices=notices,
        small_print=" ".join([*filter(None, small_print), profiles_text(overview.entries)]),
        more_files=[File("Each cell's sizes as LaTeX", f"{stem}.tex", sizes)],
    )


def _by_slice(entries: Sequence[RunEntry]) -> list[Exhibit]:
    exact = ranks_by_slice(entries)
    if exact["cells"].nunique() == 1:
        return []
    ranks = exact.drop(columns=["slice", "cells"]).round(2)
    shown = ranks.map(lambda rank: "–" if pd.isna(rank) else f"{rank:.2f}")
    shown.insert(0, "Cells", exact["cells"])
    shown.insert(0, "Slice", exact["slice"])
    is_best = ranks.eq(ranks.min(axis=1), axis=0).stack()
    lead = "Mean ranks in each slice; 1 is the best."
    table = Table(shown, exact, bold=is_best[is_best].index.tolist(), note=lead)
    fields = run_fields(entries) | {"alpha": f"{OVERVIEW_ALPHA:g}", "metric": "fair size"}
    return [Exhibit("ranks", fields, table=table, lead=lead)]


@lru_cache(maxsize=32)
def _exhibits(entries: tuple[RunEntry, ...], part: str) -> list[Exhibit]:
    found = enumerate(overviews(list(filter(SLICES[part].holds, entries))), start=1)
    return [*(_exhibit(number, overview) for number, overview in found), *_by_slice(entries)]


def overview_entries(context: Context) -> list[RunEntry]:
    """The runs of the view's profile, with the baselines and the ceiling if it asks for them."""
    view = context.view
    entries = summarised(context.catalog).where(profile=view.profile)
    return [entry for entry in comparable(entries) if entry.is_default or view.baselines]


def _across_profiles(context: Context) -> list[Exhibit]:
    view = context.view
    runs = filter(SLICES[view.slice].holds, comparable(context.catalog.entries))
    shown = tuple(run for run in runs if run.is_default or view.baselines)
    try:
        return profile_exhibits(shown, view.profile)
    except InputError as error:  # a damaged run
        context.skipped[str(error)] = None
        return []


def overview_exhibits(context: Context) -> list[Exhibit]:
    """An overview for each set of cells that some method has, and then the ranks in every slice.

    Last comes a comparison with the usual profile, if the chosen one shares cells with it.
    """
    readable = tuple(context.each(overview_entries(context), sizes_of))
    notes = lone_notes(readable, context.catalog.entries)
    advice = [Exhibit("advice", {}, notices=notes)] if notes else []
    try:
        return [*_exhibits(readable, context.view.slice), *_across_profiles(context), *advice]
    except InputError:
        if not advice:
            raise
        return advice
