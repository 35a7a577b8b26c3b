"""The contents of the live panel: everything at every step of α, for the browser to look up."""

from collections.abc import Callable, Collection, Mapping

import numpy as np
import pandas as pd

from cpll_core.conformal.rules import OrderStatistic
from cpll_core.errors import InputError
from cpll_core.experiments.captions import Setting
from cpll_core.experiments.evaluation import Setup
from dashboard import compute, gallery, wording
from dashboard.caching import per_entry
from dashboard.compute import Curves
from dashboard.entries import Entry
from dashboard.figures.curves import against_alpha, against_epsilon, against_verified, shade
from dashboard.figures.scores import score_histogram, size_histogram
from dashboard.figures.style import Chart, Json, look_of
from dashboard.session import Context
from dashboard.state import ALPHAS, CHARTS, VERIFIED_COUNTS, View

METRICS = ("mean_size", "coverage")


def slider(view: View) -> Json:
    """The live α slider."""
    return {"alphas": ALPHAS, "alpha": view.alpha, "captions": wording.alpha_captions()}


def cell_curves(context: Context) -> dict[Entry, Curves]:
    """The chosen entries' figures at every step of α."""
    return context.each(context.entries, lambda entry: compute.curves(entry, context.setup))


def alpha_charts(context: Context, results: Mapping[Entry, Curves]) -> list[Chart]:
    """Set size and coverage against α."""
    focus = context.focus(results)
    tables = {look_of(entry): c.table for entry, c in results.items()}
    oracle = None if (table := results[focus].oracle) is None else (look_of(focus), table)
    size, coverage = (against_alpha(metric, tables, oracle) for metric in METRICS)
    if (bounds := results[focus].bounds) is not None:
        shade(coverage, "what the candidates allow", look_of(focus), *bounds.T)
    if (draws := _draws(context, focus, results[focus].verified_rows)) is not None:
        ends = draws[["low", "high"]].to_numpy().T
        shade(coverage, f"{focus.title}, 95% of draws", look_of(focus), *ends)
    return [size, coverage]


def _draws(context: Context, entry: Entry, verified: int) -> pd.DataFrame | None:
    return compute.over_draws(entry, context.setup, verified) if verified else None


def verified_charts(context: Context, results: Mapping[Entry, Curves]) -> list[Chart]:
    """Set size and coverage against the number of verified labels."""
    focus = context.focus(results)
    counts = sorted({*VERIFIED_COUNTS, results[focus].verified_rows})
    found = {count: _draws(context, focus, count) for count in counts}
    tables = {count: table for count, table in found.items() if table is not None}
    return [against_verified(metric, look_of(focus), tables) for metric in METRICS]


def epsilon_charts(context: Context, results: Mapping[Entry, Curves]) -> list[Chart]:
    """Set size and coverage against the training ε."""
    view = context.view
    keys = {entry.key for entry in results}
    row = context.catalog.where(**view.family, rho=view.rho, seed=view.training_seed)
    found = context.each(
        (entry for entry in row if entry.key in keys),
        lambda entry: compute.curves(entry, context.setup),
    )
    tables: dict = {}
    for entry, curves in found.items():
        tables.setdefault(look_of(entry), {})[entry.epsilon] = curves.table
    focus = context.focus(results)
    oracles = {
        entry.epsilon or 0: c.oracle
        for entry, c in found.items()
        if entry.key == focus.key and c.oracle is not None
    }
    oracle = (look_of(focus), oracles) if oracles else None
    return [against_epsilon(metric, tables, view.epsilon or 0, oracle) for metric in METRICS]


@per_entry(100)
def histograms(entry: Entry, setup: Setup) -> list[Chart]:
    """The calibration scores with their threshold, and the sizes of the test sets."""
    trial = compute.trial(entry, setup)
    look = look_of(entry)
    calibration = trial.calibration
    tail_masses = trial.calibration.tail_masses(ALPHAS)
    scores = {"likeliest candidate ŷ": calibration.scored.of(calibration.labels)}
    if setup.rule != "cp-pll" and isinstance(calibration.thresholds, OrderStatistic):
        scored = "verified labels" if setup.uses_labels else f"{setup.rule} of the candidates"
        scores = {scored: calibration.thresholds.ascending}
    if trial.split.labels is not None:
        scores["true label"] = calibration.scored.of(trial.split.labels)
    test = trial.curves.scored
    sizes = (
        np.count_nonzero(test.sets(tail_mass, setup.keep_top), axis=1) for tail_mass in tail_masses
    )
    shares = np.stack([np.bincount(size, minlength=test.classes + 1) for size in sizes]) / test.rows
    return [
        score_histogram(look, scores, tail_masses if tail_masses.ndim == 1 else None),
        size_histogram(look, shares),
    ]


BUILDERS: dict[str, Callable[[Context, Mapping[Entry, Curves]], list[Chart]]] = {
    "alpha": alpha_charts,
    "epsilon": epsilon_charts,
    "verified": verified_charts,
    "scores": lambda context, results: histograms(context.focus(results), context.setup),
}


def pictures_for(context: Context) -> np.ndarray | None:
    """The data set's pictures, or None. A damaged file is reported."""
    try:
        return compute.pictures(context.view.dataset)
    except InputError as error:
        context.skipped[str(error)] = None
        return None


def preview(context: Context, results: Mapping[Entry, Curves]) -> Json:
    """The gallery under the charts."""
    view = context.view
    focus = context.focus(results)
    return {
        "title": f"Test examples: the true label, and the set from {focus.title}",
        "cards": gallery.with_pictures(
            gallery.preview_cards(focus, context.setup), pictures_for(context)
        ),
        "notes": wording.empty_set_notes(view, results[focus]),
    }


def explore_setting(context: Context, results: Mapping[Entry, Curves]) -> Setting:
    """What Explore's charts hold. Those against ε take every ε of the data set."""
    setting = context.setting(results)
    if context.view.chart == "epsilon" and context.view.epsilon is not None:
        epsilons = context.catalog.values("epsilon", **context.view.family, rho=context.view.rho)
        setting["epsilon"] = ", ".join(f"{epsilon:g}" for epsilon in epsilons)
    return setting


def explore_panel(context: Context, tabs: Collection[str] = ()) -> Json:
    """Charts are built for the open tab only, and for any in `tabs`."""
    view = context.view
    results = cell_curves(context)
    focus = context.focus(results)
    notes = wording.notes(view, results)
    offered = dict(CHARTS)
    if view.epsilon is None:
        del offered["epsilon"]
    verified = results[focus].verified_rows
    if (draws := _draws(context, focus, verified)) is None:
        del offered["verified"]
    else:
        for step, note in zip(notes, wording.draws_notes(focus, verified, draws), strict=True):
            step.append(note)
    tab = view.chart if view.chart in offered else "alpha"
    built = [key for key in offered if key == tab or key in tabs]
    return {
        "slider": slider(view),
        "tabs": offered,
        "tab": tab,
        "charts": {key: BUILDERS[key](context, results) for key in built},
        "headline": wording.headline(results) | {"focus": focus.key},
        "notes": notes,
        "gallery": preview(context, results),
    }
