"""Compare: a leaderboard, the ε × ρ grid, head to tail, and the rules side by side."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import pandas as pd
import streamlit as st

from cpll_core.conformal.metrics import GROUPS
from cpll_core.conformal.rules import RULES
from cpll_core.experiments.evaluation import ORACLE, Setup
from cpll_core.experiments.ranking import leaderboard
from dashboard import compute, controls, markup, tables
from dashboard.figures.comparison import grouped_points, heat_map
from dashboard.figures.style import look_of
from dashboard.live import chart_panel, show_panel
from dashboard.models import Model, outputs_of, provenance
from dashboard.session import Context, notice
from dashboard.state import ALPHAS, COMPARISONS

HOW_TO_READ = (
    "Means ± the standard deviation over {splits} splits, with that over training seeds in "
    "brackets where there are several. Data that brings its own split has only that one. "
    "Differences within the spread are ties. A method that "
    "undercovers gets no rank on size. Size at matched coverage moves each threshold until exactly "
    "1 − α of the true labels are covered, which makes it the fair ranking."
)


def _caption(context: Context, models: list[Model]) -> str:
    view = context.view
    return f"{provenance(models)} View: {view.link()}"


def _measured(context: Context, setup: Setup) -> Callable[[Model], pd.DataFrame]:
    return lambda model: compute.over_splits(model, setup, context.view.alpha)


def _spread(table: pd.DataFrame, digits: int) -> pd.DataFrame:
    return table.agg(["mean", "std"]).T.assign(digits=digits)


def _leaderboard(context: Context, models: list[Model]) -> None:
    view = context.view
    cell = context.shelf.where(dataset=view.dataset, rho=view.rho, epsilon=view.epsilon)
    for profile in dict.fromkeys(model.profile for model in models):
        rivals = {model.key: model for model in models if model.profile == profile}
        seeds = [
            m
            for m in cell
            if m.profile == profile and m.key in rivals and m.epochs == rivals[m.key].epochs
        ]
        results = context.each(seeds, _measured(context, view.setup))
        per_method = {key: [t for m, t in results.items() if m.key == key] for key in rivals}
        board = leaderboard({key: found for key, found in per_method.items() if found}, view.alpha)
        ordered = [rivals[key] for key in board.index]
        shown, exact = tables.leaderboard_table(board, ordered)
        if len(rivals) < len(models):
            controls.text(f"{provenance(ordered)} Ranks compare runs of this profile only.")
        controls.method_table(shown, ordered)
        controls.table_downloads(f"leaderboard-{profile}", shown, exact, _caption(context, ordered))
    controls.text(HOW_TO_READ.format(splits=compute.SPLITS), "small")


def _grid(context: Context, models: list[Model]) -> None:
    view = context.view
    if view.epsilon is None:
        notice("This data has no models trained at several ε or ρ.", "info")
        return
    focus = controls.focus_control(context, models)
    family = context.shelf.where(dataset=view.dataset, key=focus.key, seed=view.training_seed)
    results = context.each(
        family, lambda model: compute.curves(model, view.setup).table.iloc[ALPHAS.index(view.alpha)]
    )
    cells = pd.DataFrame(
        [{"rho": m.rho, "epsilon": m.epsilon, **row} for m, row in results.items()]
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
    controls.table_downloads("grid", exact, exact, _caption(context, list(results)))


def _summary(context: Context, name: str, summaries: dict[Model, pd.DataFrame]) -> None:
    shown, exact = tables.summary_table(summaries)
    controls.method_table(shown, list(summaries))
    controls.table_downloads(name, shown, exact, _caption(context, list(summaries)))


def _groups(context: Context, models: list[Model]) -> None:
    view = context.view
    results = context.each(models, _measured(context, view.setup))
    summaries = {model: _spread(table[list(GROUPS)], 3) for model, table in results.items()}
    if all(summary["mean"].isna().all() for summary in summaries.values()):
        notice(
            "This needs true labels and the training set's class sizes, which only runs have.",
            "info",
        )
        return
    points = {look_of(model): summary for model, summary in summaries.items()}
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
    _summary(context, "groups", summaries)


def _rules(context: Context, models: list[Model]) -> None:
    view, focus = context.view, controls.focus_control(context, models)
    rules = (
        [*RULES, ORACLE]
        if compute.trial(focus, view.setup).split.labels is not None
        else list(RULES)
    )
    setups = {rule: replace(view.setup, rule=rule, class_conditional=False) for rule in rules}
    results = {rule: _measured(context, setup)(focus) for rule, setup in setups.items()}
    size, coverage = (
        _spread(pd.DataFrame({rule: table[metric] for rule, table in results.items()}), digits)
        for metric, digits in (("mean_size", 2), ("coverage", 3))
    )
    charts = [
        grouped_points(f"Set size of {focus.title}", "labels per set", {look_of(focus): size}),
        grouped_points(
            f"Coverage of {focus.title}", "coverage", {look_of(focus): coverage}, 1 - view.alpha
        ),
    ]
    show_panel("rules", chart_panel(charts))
    shown, exact = tables.rules_table(focus, coverage, size)
    st.html(markup.table(shown))
    controls.table_downloads("rules", shown, exact, _caption(context, [focus]))


TABS = {"leaderboard": _leaderboard, "grid": _grid, "groups": _groups, "rules": _rules}


def draw(context: Context) -> None:
    view = context.view
    controls.cell_controls(context, with_alpha=True)
    controls.sidebar(context)
    models = list(context.each(context.models, outputs_of))
    audited = compute.curves(models[0], view.setup).audited
    estimate = " There are no true labels, so coverage is the audit's estimate." if audited else ""
    controls.setting_notes(context, models, f"Score {view.score}, rule {view.rule}.{estimate}")
    controls.choice("Comparison", "compare", view.compare, COMPARISONS)
    with st.spinner("Measuring…"):
        TABS[view.compare](context, models)
