"""Compare: a leaderboard, the ε × ρ grid, head to tail, and the rules side by side."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import pandas as pd
import streamlit as st

from cpll_core.checks import UNKNOWN
from cpll_core.conformal.metrics import GROUPS
from cpll_core.conformal.rules import RULES
from cpll_core.experiments.evaluation import ORACLE, Setup
from cpll_core.experiments.ranking import leaderboard
from cpll_core.experiments.summaries import SPLITS, summarise
from dashboard import compute, controls, markup, notices, tables, wording
from dashboard.compute import outputs_of
from dashboard.entries import Entry, provenance
from dashboard.figures.comparison import grouped_points, heat_map
from dashboard.figures.style import look_of
from dashboard.live import chart_panel, show_panel
from dashboard.session import Context, notice
from dashboard.state import ALPHAS, COMPARISONS

HOW_TO_READ = (
    f"Means ± the standard deviation over {SPLITS} splits, and over the training seeds where there "
    "are several. Data that brings its own split has only that one. Differences within the spread "
    "are ties. A method that undercovers gets no rank on size. Size at matched coverage moves each "
    "threshold until exactly 1 − α of the true labels are covered, which makes it the fair ranking."
)


def _caption(context: Context, entries: Sequence[Entry]) -> str:
    view = context.view
    return f"{provenance(entries)} View: {view.link()}"


def _summary(entry: Entry, setup: Setup, alpha: float) -> tables.Summary:
    return summarise([compute.over_splits(entry, setup, alpha)], alpha)


def _board(context: Context, name: str, seeds: Mapping[Entry, Sequence[Entry]]) -> None:
    """Rank the entries, each by all its training seeds."""
    alpha = context.view.alpha
    rivals = {entry.key: entry for entry in seeds}
    results = {}
    for key, entry in rivals.items():
        found = context.each(seeds[entry], lambda e: compute.over_splits(e, context.setup, alpha))
        results[key] = list(found.values())
    board = leaderboard(results, alpha)
    ordered = [rivals[key] for key in board.index]
    table = tables.leaderboard_table(board, ordered)
    controls.method_table(table.shown, ordered, table.alarms)
    controls.table_downloads(f"leaderboard-{name}", table, _caption(context, ordered))


def _leaderboard(context: Context, entries: list[Entry]) -> None:
    if upload := context.shown_upload:
        _board(context, "upload", {upload: [upload]})
    runs = [run for run in context.catalog.entries if run in entries]
    for profile in dict.fromkeys(run.profile for run in runs):
        rivals = [run for run in runs if run.profile == profile]
        if len(rivals) < len(runs):
            controls.text(f"{provenance(rivals)} Ranks compare runs of this profile only.")
        _board(context, profile, {run: context.catalog.seeds_of(run) for run in rivals})
    controls.text(HOW_TO_READ, "small")


def _grid(context: Context, entries: list[Entry]) -> None:
    view = context.view
    if view.epsilon is None:
        notice("This data has no models trained at several ε or ρ.", "info")
        return
    focus = controls.focus_control(context, entries)
    family = context.catalog.where(**view.family, key=focus.key, seed=view.training_seed)
    results = context.each(
        family,
        lambda entry: compute.curves(entry, context.setup).table.iloc[ALPHAS.index(view.alpha)],
    )
    cells = pd.DataFrame(
        [{"rho": entry.rho, "epsilon": entry.epsilon, **row} for entry, row in results.items()]
    )
    by_cell = partial(cells.pivot, index="rho", columns="epsilon")
    charts = [
        heat_map(f"Set size of {focus.title}", by_cell(values="mean_size"), 2),
        heat_map(
            f"Coverage of {focus.title}: purple is under {1 - view.alpha:.2f}",
            by_cell(values="coverage"),
            3,
            1 - view.alpha,
        ),
    ]
    show_panel("grid", chart_panel(charts))
    controls.text(
        f"One split per cell. Blank cells were not trained. {provenance(results)}", "small"
    )
    exact = cells[["rho", "epsilon", "alpha", "coverage", "verdict", "mean_size"]].sort_values(
        ["rho", "epsilon"]
    )
    controls.table_downloads("grid", tables.Table(exact, exact), _caption(context, list(results)))


def _points(summaries: Mapping[str, tuple[tables.Summary, str]]) -> pd.DataFrame:
    """For each point's name, the `mean` and `std` of one metric of one summary."""
    points = {
        name: {"mean": summary[metric], "std": summary[f"{metric}_sd"]}
        for name, (summary, metric) in summaries.items()
    }
    return pd.DataFrame(points).T


def _groups(context: Context, entries: list[Entry]) -> None:
    view = context.view
    summaries = context.each(entries, lambda entry: _summary(entry, context.setup, view.alpha))
    points = {
        look_of(entry): _points({group: (summary, group) for group in GROUPS})
        for entry, summary in summaries.items()
    }
    if all(table["mean"].isna().all() for table in points.values()):
        notice(
            "This needs true labels and the training set's class sizes, which only runs have.",
            "info",
        )
        return
    show_panel(
        "groups",
        chart_panel(
            [grouped_points("Coverage by class frequency", "coverage", points, 1 - view.alpha)]
        ),
    )
    even = (
        " With ρ = 1 all classes are equally frequent; choose a larger ρ."
        if view.rho == 1 and view.epsilon is not None
        else ""
    )
    controls.text(
        "Head, middle and tail are thirds of the classes, from the most training images to the "
        f"fewest. Coverage is promised on average, not for each of them.{even}",
        "small",
    )
    table = tables.groups_table(summaries)
    controls.method_table(table.shown, list(summaries))
    controls.table_downloads("groups", table, _caption(context, list(summaries)))


def _rules(context: Context, entries: list[Entry]) -> None:
    view = context.view
    focus = controls.focus_control(context, entries)
    split = compute.trial(focus, context.setup).split
    has_labels = (split.verified_labels() != UNKNOWN).any()
    rules = [name for name, rule in RULES.items() if has_labels or not rule.uses_labels]
    if split.labels is not None:
        rules.append(ORACLE)
    plain = replace(context.setup, class_conditional=False)
    setups = {rule: plain.with_rule(rule) for rule in rules}
    summaries = {rule: _summary(focus, setup, view.alpha) for rule, setup in setups.items()}
    size = _points({rule: (summary, "mean_size") for rule, summary in summaries.items()})
    coverage = _points({rule: (summary, "coverage") for rule, summary in summaries.items()})
    charts = [
        grouped_points(f"Set size of {focus.title}", "labels per set", {look_of(focus): size}),
        grouped_points(
            f"Coverage of {focus.title}", "coverage", {look_of(focus): coverage}, 1 - view.alpha
        ),
    ]
    show_panel("rules", chart_panel(charts))
    table = tables.rules_table(focus, summaries)
    st.html(markup.table(table.shown))
    if has_labels:
        seen = f"{plain.verified:,} true labels" if plain.verified else "all the known labels"
        controls.text(
            f"The rules verified and assisted see {seen}. The others but the oracle see none, and "
            "need the truth among the candidates.",
            "small",
        )
    controls.table_downloads("rules", table, _caption(context, [focus]))


TABS = {"leaderboard": _leaderboard, "grid": _grid, "groups": _groups, "rules": _rules}


def draw(context: Context) -> None:
    """Draw the page."""
    view = context.view
    controls.cell_controls(context, with_alpha=True)
    controls.sidebar(context)
    entries = list(context.each(context.entries, outputs_of))
    sampling = wording.sampling_note(context.setup, compute.curves(entries[0], context.setup))
    notices.setting_notes(context, entries, sampling)
    controls.choice("Comparison", "compare", view.compare, COMPARISONS)
    with st.spinner("Measuring…"):
        TABS[view.compare](context, entries)
