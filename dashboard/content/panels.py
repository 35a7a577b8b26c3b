"""Explore's scenes: everything at every step of α, for the browser to look up."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from cpll_core.conformal.rules import RULES, OrderStatistic
from cpll_core.data.registry import DATASETS
from cpll_core.trials.captions import CaptionFields
from cpll_core.trials.evaluation import PAPER_SETUP, Setup, Trial
from dashboard.content import cards, wording
from dashboard.content.detail import row_detail
from dashboard.content.doubts import doubts
from dashboard.content.figures.curves import (
    against_alpha,
    against_epsilon,
    against_verified,
    shade,
    shortfall,
    spread_name,
    spread_of,
)
from dashboard.content.figures.scores import score_histogram, size_histogram
from dashboard.content.figures.style import Chart, Json, Look, look_of
from dashboard.content.scenes import ALPHA_SLIDER, epsilon_slider, pack
from dashboard.content.stories import FAILURE_EPSILON, story_links
from dashboard.model import compute
from dashboard.model.caching import current_catalog, per_entry
from dashboard.model.compute import Curves
from dashboard.model.context import Context, E
from dashboard.model.entries import Entry, Upload, provenance
from dashboard.model.origin import Origin
from dashboard.model.state import ALPHAS, CHARTS, VERIFIED_COUNTS, View

Examples = tuple[list[Json], dict[int, Json]]  # cards, and what a click on each opens, by row

METRICS = ("mean_size", "coverage")
FIRST_ROW = len(cards.DIFFICULTIES)
EXAMPLES = 12
INTRODUCTION = (
    "Each model learnt from candidate labels alone. Its sets should hold the true label (bold) "
    "1 − α of the time. The pictures go from easy to hard."
)
OWN_INTRODUCTION = (
    "Your model answers each row with a set that should hold its true label (bold, where known) "
    "1 − α of the time. The first four rows go from easy to hard."
)


def _curves(context: Context, entries: Collection[E]) -> dict[E, Curves]:
    splits = context.view.splits
    return context.each(entries, lambda entry: compute.mean_curves(entry, context.setup, splits))


def cell_curves(context: Context) -> dict[Entry, Curves]:
    """The chosen entries' figures at every step of α."""
    return _curves(context, context.entries)


def alpha_charts(context: Context, results: Mapping[Entry, Curves]) -> list[Chart]:
    """Set size and coverage against α."""
    focus = context.focus(results)
    tables = {look_of(entry): c.table for entry, c in results.items()}
    oracle = None if (table := results[focus].oracle) is None else (look_of(focus), table)
    size, coverage = (against_alpha(metric, tables, oracle) for metric in METRICS)
    if (bounds := results[focus].bounds) is not None:
        shade(coverage, "what the candidates allow", look_of(focus), *bounds.T)
    if results[focus].samples_verified_rows:
        shade(
            coverage, spread_name(look_of(focus)), look_of(focus), *spread_of(results[focus].table)
        )
    return [size, coverage]


def shortfall_charts(context: Context, results: Mapping[Entry, Curves]) -> list[Chart]:
    """Set size against α, and coverage minus its target."""
    tables = {look_of(entry): curves.table for entry, curves in results.items()}
    return [alpha_charts(context, results)[0], shortfall(tables, look_of(context.focus(results)))]


def verified_charts(context: Context, results: Mapping[Entry, Curves]) -> list[Chart]:
    """Set size and coverage against the number of verified labels, over the verdict's splits."""
    focus = context.focus(results)
    tables: dict[float, pd.DataFrame] = {results[focus].verified_rows: results[focus].table}
    for count in VERIFIED_COUNTS:
        if count < results[focus].labelled_calibration_rows:
            setup = replace(context.setup, verified=count)
            tables[count] = compute.mean_curves(focus, setup, context.view.splits).table
    ascending = dict(sorted(tables.items()))
    return [against_verified(metric, look_of(focus), ascending) for metric in METRICS]


def epsilon_charts(context: Context, results: Mapping[Entry, Curves]) -> list[Chart]:
    """Set size and coverage against the training ε."""
    view = context.view
    found = _curves(context, context.along_epsilon(results))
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
    scores = {"likeliest candidate ŷ": calibration.scored.of(calibration.likeliest_candidates)}
    rule = calibration.choice(View.alpha).rule
    fitted = calibration.thresholds_at(View.alpha)
    if rule != PAPER_SETUP.rule and isinstance(fitted, OrderStatistic):
        scored = "verified labels" if RULES[rule].uses_labels else f"{rule} of the candidates"
        scores = {scored: fitted.ascending}
    if trial.split.labels is not None:
        scores["true label"] = calibration.scored.of(trial.split.labels)
    thresholds = {"Q": tail_masses} if tail_masses.ndim == 1 else {}
    return [
        score_histogram(look, scores, thresholds, stretch=setup.score != "lac"),
        size_histogram(look, trial.curves.size_shares(tail_masses)),
    ]


BUILDERS: dict[str, Callable[[Context, Mapping[Entry, Curves]], list[Chart]]] = {
    "alpha": alpha_charts,
    "shortfall": shortfall_charts,
    "epsilon": epsilon_charts,
    "verified": verified_charts,
    "scores": lambda context, results: histograms(context.focus(results), context.setup),
}


def details_of(trial: Trial, look: Look, shown: list[Json]) -> dict[int, Json]:
    """What a click on each of these cards opens, by its row."""
    details = {}
    for card in shown:
        detail = row_detail(trial, look, card["row"], ALPHAS)
        detail.chart.title += f" ({card['title']})"
        details[card["row"]] = {"chart": detail.chart, "texts": detail.texts}
    return details


@per_entry(60)
def _easy_to_hard(entry: Entry, setup: Setup) -> list[int]:
    return cards.easy_to_hard(compute.trial(entry, setup))


@per_entry(60)
def _examples(entry: Entry, setup: Setup, first: tuple[int, ...]) -> Examples:
    trial = compute.trial(entry, setup)
    positions = list(dict.fromkeys([*first, *range(len(trial.split.test_rows))]))
    shown = cards.set_cards(trial, np.array(positions[:EXAMPLES]), ALPHAS)
    return shown, details_of(trial, look_of(entry), shown)


def examples(context: Context, entry: Entry) -> Examples:
    """The cards and details of four test rows from easy to hard, and then of random ones.

    One run decides what is hard, so that the pictures stay the same as ε or the method changes.
    """
    runs = context.along_epsilon(context.offered[:1])
    runs.sort(key=lambda run: abs((run.epsilon or 0) - FAILURE_EPSILON))
    judges: list[Entry] = [*runs[:1], entry]  # the second is used if the first is damaged
    first, *_ = context.each(judges, lambda judge: _easy_to_hard(judge, context.setup)).values()
    return _examples(entry, context.setup, tuple(first))


def explore_origin(context: Context, results: Mapping[Entry, Curves]) -> Origin:
    """What makes Explore's table."""
    return context.origin(results, splits=next(iter(results.values())).splits)


def subject(context: Context, profile: str = "") -> list[str]:
    """The main choices behind what is shown. The sidebar has them too, but a phone hides it."""
    view = context.view
    parts = {"dataset": context.dataset_titles[view.dataset]}
    if view.rho > 1:
        parts["rho"] = f"ρ = {view.rho:g}"
    if not view.trained_on.is_plain:
        parts["candidates"] = f"trained on {view.trained_on.title.lower()}"
    if not context.shown_upload:
        parts["profile"] = f"{profile or view.profile} profile"
    parts |= {"score": view.score, "rule": view.rule}
    return [text for name, text in parts.items() if name not in view.ignored_fields]


def _offered_tabs(context: Context, curves: Curves) -> dict[str, str]:
    is_offered = {
        "epsilon": context.view.epsilon is not None,
        "shortfall": curves.coverage_source is not None,
        "verified": curves.samples_verified_rows,
    }
    return {key: title for key, title in CHARTS.items() if is_offered.get(key, True)}


def _chart_origins(context: Context, results: Mapping[Entry, Curves], tab: str) -> list[Origin]:
    """What makes each of a tab's two charts."""
    every = explore_origin(context, results)
    first_split = context.origin([context.focus(results)])
    if tab == "scores":
        scores = first_split.without("keep_top")
        if context.setup.class_conditional:  # no Q is drawn
            scores = scores.without("alpha")
        return [scores, first_split]
    if tab == "verified":
        return [every.of(first_split.entries).having(verified="as marked")] * 2
    if tab == "epsilon":
        return [every.having(epsilon=", ".join(f"{value:g}" for value in context.epsilons))] * 2
    return [every.without("alpha")] * 2


def with_origins(details: Mapping[int, Json], origin: Origin) -> dict[int, Json]:
    """The result of `details_of`, with the row's number in each chart's caption."""
    return {
        row: detail | {"chart": detail["chart"].made_by(origin.having(row=str(row)))}
        for row, detail in details.items()
    }


def explore_scene(context: Context, tabs: Collection[str] = ()) -> tuple[Json, CaptionFields]:
    """Explore at one ε, and its caption. Only the open tab and any `tabs` get their charts."""
    view = context.view
    results = cell_curves(context)
    focus = context.focus(results)
    curves = results[focus]
    shown, details = examples(context, focus)
    shown = cards.with_pictures(shown, context.pictures)
    notes = wording.notes(view, results, has_larger_epsilon=view.epsilon != context.epsilons[-1])
    offered = _offered_tabs(context, curves)
    opened = view.chart if view.chart in offered else "alpha"
    charts = {}
    for tab in offered:
        if tab == opened or tab in tabs:
            origins = _chart_origins(context, results, tab)
            charts[tab] = list(map(Chart.made_by, BUILDERS[tab](context, results), origins))
    sliders = [ALPHA_SLIDER]
    if len(context.epsilons) > 1:
        sliders.append(epsilon_slider("epsilon", context.epsilons))
    sampling = wording.sampling_note(context.setup, curves)
    warnings = doubts(context, list(results))
    is_warned = any(note["kind"] == "warning" for note in warnings)
    scene = {
        "look": "explore",
        "stories": story_links(context),
        "introduction": OWN_INTRODUCTION if context.shown_upload else INTRODUCTION,
        "subject": {
            "usual": subject(context, "" if isinstance(focus, Upload) else focus.profile),
            "unusual": wording.unusual_settings(view),
            "isDoubtful": [is_warned or bool(cautions) for cautions in curves.cautions],
        },
        "sliders": sliders,
        "verdict": wording.verdict_lines(context.setup, focus, curves),
        "pictures": {"cards": shown[:FIRST_ROW]},
        "details": with_origins(details, context.origin([focus])),
        "tabs": offered,
        "charts": charts,
        "headline": wording.headline(results) | {"focus": focus.key},
        "warnings": warnings,
        "notes": notes,
        "gallery": {
            "title": f"More test examples, with the sets of {focus.title}",
            "cards": shown[FIRST_ROW:],
            "notes": wording.empty_set_notes(view, curves),
        },
        "small": f"{provenance(results)} {sampling}",
    }
    return scene, explore_origin(context, results).fields


def verdict_scene(context: Context, low: float, high: float) -> Json:
    """Explore's verdict at the view's α, for sets whose coverage lies from `low` to `high`."""
    alpha = context.view.alpha
    results = cell_curves(context)
    focus = context.focus(results)
    lines = wording.verdict_lines(context.setup, focus, results[focus])
    line = wording.beside_interval(lines[ALPHAS.index(alpha)], low, high, 1 - alpha)
    return {"verdict": [line]}


@per_entry(200)
def _packed_scene(entry: Entry, view: View, *_files: object) -> str:
    upload = entry if isinstance(entry, Upload) else None
    return pack(*explore_scene(Context(view, current_catalog(), upload)))


def packed_scene(context: Context) -> str:
    """The view's packed scene. It is cached until a run or a download changes."""
    view = replace(context.view, alpha=View.alpha, image=None)
    runs = tuple(context.catalog.where(dataset=view.dataset, rho=view.rho))
    return _packed_scene(context.entries[0], view, runs, *map(context.has_pictures, DATASETS))


def packed_preview(context: Context) -> str | None:
    """The first split's scene, to show meanwhile if `packed_scene` would take seconds."""
    view = context.view
    needed = [*context.entries]
    if view.chart == "epsilon":
        needed += context.along_epsilon(context.entries)
    slow = context.each(needed, lambda e: compute.is_slow_to_average(e, context.setup, view.splits))
    if not any(slow.values()):
        return None
    scene, fields = explore_scene(context.showing(replace(view, splits=1)))
    waiting = {"verdict": "", "badge": f"averaging {view.splits} splits…", "action": None}
    scene["verdict"] = [line | waiting for line in scene["verdict"]]
    return pack(scene | {"notes": None, "isPreview": True}, fields)


def along_epsilon(context: Context) -> dict[float | None, Context]:
    """The view at each value of its ε slider, the nearest first."""
    view = context.view
    epsilons = context.epsilons
    position = epsilons.index(view.epsilon)
    nearest = sorted(epsilons, key=lambda epsilon: abs(epsilons.index(epsilon) - position))
    return {epsilon: context.showing(replace(view, epsilon=epsilon)) for epsilon in nearest}
