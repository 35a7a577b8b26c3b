"""What each step of the lesson shows. Every sentence about a result is made from that result."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from cpll_core.conformal.sampling import USUAL_LABELS
from cpll_core.data.human import HUMAN_DATASET
from cpll_core.trials.evaluation import ORACLE, Setup, Trial
from cpll_core.trials.summaries import SPLITS
from cpll_core.trials.verdict import NOISE_ALLOWANCE
from dashboard.content import cards, panels
from dashboard.content.figures.comparison import grouped_points
from dashboard.content.figures.curves import split_by_split
from dashboard.content.figures.scores import score_histogram
from dashboard.content.figures.style import OTHER_STYLES, Chart, Json, Look, look_of
from dashboard.content.scenes import ALPHA_SLIDER, chart_scene, epsilon_slider
from dashboard.content.stories import FAILURE_EPSILON
from dashboard.content.wording import percent, threshold_text, with_spread
from dashboard.model import compute
from dashboard.model.context import Context
from dashboard.model.state import ALPHAS, LESSON_EPSILONS, View

EXAMPLES = 8
MANY_SPLITS = 20
STEP = ALPHAS.index(View.alpha)  # the α of lesson steps that have no slider
# The lesson has no band, so its verdicts speak of the target alone.
OUTCOMES = {
    "inside": "on target",
    "below": "under the target",
    "above": "well over the target",
    "noisy": "too noisy to tell",
}
RULE_TITLES = {
    "cp-pll": "the paper's rule",
    "debiased": "the debiased rule",
    "assisted": f"{USUAL_LABELS} verified labels",
}


def _trial(context: Context, setup: Setup) -> Trial:
    return compute.trial(context.entries[0], setup)


def _look(context: Context) -> Look:
    """The lesson has one model, whose method's name would only distract."""
    return replace(look_of(context.entries[0]), name="the model")


def _as_verdict(*texts: str) -> list[Json]:
    return [{"text": text} for text in texts]


def _with_some_special(is_special: np.ndarray, count: int) -> np.ndarray:
    """The first positions, with about a quarter of special ones if there are any."""
    special = np.flatnonzero(is_special)[: count // 4]
    return np.sort([*special, *np.flatnonzero(~is_special)[: count - len(special)]])


def _examples(context: Context, trial: Trial, positions: np.ndarray) -> Json:
    found = cards.set_cards(trial, positions, ALPHAS, with_candidates=False)
    details = panels.details_of(trial, _look(context), found)
    return {
        "sliders": [ALPHA_SLIDER],
        "pictures": {"cards": cards.with_pictures(found, context.pictures)},
        "details": panels.with_origins(details, context.origin(context.entries[:1], trial.setup)),
    }


def one_label(context: Context) -> Json:
    """The top label of some pictures, a few of them wrong."""
    trial = _trial(context, context.setup)
    split = trial.split
    is_wrong = trial.curves.scored.probs.argmax(axis=1) != split.partial_test_labels
    found = cards.top_label_cards(trial, split.test_rows[_with_some_special(is_wrong, EXAMPLES)])
    return {
        "verdict": _as_verdict(
            f"This model's likeliest label is wrong for {1 - trial.outputs.accuracy:.0%} of "
            "pictures that it has not seen. These examples are picked to show some of each."
        ),
        "pictures": {"cards": cards.with_pictures(found, context.pictures)},
    }


def ordinary_sets(context: Context) -> Json:
    """Ordinary conformal sets: the score lac, calibrated on true labels."""
    setup = replace(context.setup, score="lac", rule=ORACLE)
    trial = _trial(context, setup)
    calibration = trial.calibration
    scores = {"true label": calibration.scored.of(calibration.likeliest_candidates)}
    thresholds = {"Q": calibration.tail_masses(ALPHAS)}
    chart = score_histogram(_look(context), scores, thresholds, stretch=False)
    chart.title = f"The true label's score in {calibration.scored.rows:,} calibration pictures"
    texts = [
        f"Q = {threshold_text(row.tail_mass)}. Of {len(trial.split.test_rows):,} new pictures, "
        f"{percent(row.coverage)} get a set with their true label. The mean set size is "
        f"{row.mean_size:.2f}."
        for row in compute.curves(context.entries[0], setup).table.itertuples()
    ]
    is_unsure = trial.sets(View.alpha).sum(axis=1) > 1
    examples = _examples(context, trial, _with_some_special(is_unsure, panels.FIRST_ROW))
    return chart_scene([chart]) | examples | {"verdict": _as_verdict(*texts)}


def _average_text(mean: Any, by_split: np.ndarray) -> str:
    """`mean` is one step of a table of means."""
    points = 100 * NOISE_ALLOWANCE * mean.noise
    text = (
        f"The target is {mean.low:.0%}. These {len(by_split)} splits cover from "
        f"{percent(by_split.min())} to {percent(by_split.max())}, and {percent(mean.coverage)} on "
        f"average. Chance moves an average of so few by up to {points:.1f} points"
    )
    if mean.verdict == "below":
        return f"{text}, and by more once in a hundred times, as here."
    return f"{text}, so this agrees with the promise."


def many_splits(context: Context) -> Json:
    """The same procedure's coverage, split after split."""
    entry = context.entries[0]
    setup = replace(context.setup, score="lac", rule=ORACLE)
    found = [compute.curves(entry, replace(setup, seed=seed)) for seed in range(MANY_SPLITS)]
    coverage = np.column_stack([curves.table["coverage"] for curves in found])
    means = compute.mean_curves(entry, setup, MANY_SPLITS).table
    texts = list(map(_average_text, means.itertuples(), coverage))
    chart = split_by_split(_look(context), coverage, means["low"].to_numpy())
    return chart_scene([chart]) | {"sliders": [ALPHA_SLIDER], "verdict": _as_verdict(*texts)}


def candidates(context: Context) -> Json:
    """Candidates at the lesson's own ε, and ŷ."""
    trial = _trial(context, replace(context.setup, epsilon=context.view.lesson_epsilon))
    found = cards.candidate_cards(trial, np.arange(EXAMPLES))
    return {
        "sliders": [epsilon_slider("lesson_epsilon", LESSON_EPSILONS)],
        "verdict": _as_verdict(
            f"The mean number of candidates is {trial.calibration.candidates.sum(1).mean():.1f}, "
            f"and ŷ is the true label for {trial.label_accuracy:.1%} of the calibration pictures."
        ),
        "pictures": {"cards": cards.with_pictures(found, context.pictures)},
    }


def aps_sets(context: Context) -> Json:
    """The paper's procedure, on a sure picture and on less sure ones."""
    trial = _trial(context, context.setup)
    by_confidence = np.argsort(-trial.curves.scored.probs.max(axis=1))
    positions = by_confidence[
        (np.linspace(0.005, 0.95, panels.FIRST_ROW) * len(by_confidence)).astype(int)
    ]
    texts = [
        f"Q = {threshold_text(row.tail_mass)}. The mean set size is {row.mean_size:.2f}, and "
        f"{row.empty_rate:.1%} of the sets are empty. The pictures go from sure to unsure."
        for row in compute.curves(context.entries[0], context.setup).table.itertuples()
    ]
    opened = int(trial.split.test_rows[positions[-1]])
    return _examples(context, trial, positions) | {"verdict": _as_verdict(*texts), "opened": opened}


def _mean(context: Context, setup: Setup) -> pd.Series:
    return compute.mean_curves(context.entries[0], setup, SPLITS).table.iloc[STEP]


def _judged(row: pd.Series) -> str:
    unbroken = with_spread(row["coverage"], row["coverage_sd"]).replace(" ", "\N{NO-BREAK SPACE}")
    return f"{unbroken} ({OUTCOMES[row['verdict']]})"


def _points(context: Context, title: str, rows: dict[str, dict[str, pd.Series]]) -> Chart:
    """`rows` has, for each rule, a row of means per point."""
    look = _look(context)
    looks = {
        "cp-pll": replace(look, name=RULE_TITLES["cp-pll"]),
        "debiased": Look(RULE_TITLES["debiased"], *OTHER_STYLES[-1]),
    }
    tables = {}
    for rule, points in rows.items():
        spreads = [(row["coverage"], row["coverage_sd"]) for row in points.values()]
        tables[looks.get(rule, look)] = pd.DataFrame(spreads, list(points), ["mean", "std"])
    title = f"{title}: mean ± standard deviation over {SPLITS} splits"
    return grouped_points(title, "coverage", tables, 1 - View.alpha)


def _by_epsilon(context: Context, rule: str) -> dict[str, pd.Series]:
    setup = replace(context.setup, score="lac", rule=rule)
    cells = sorted(panels.along_epsilon(context).items(), key=lambda item: item[0] or 0)
    return {f"ε = {epsilon:g}": _mean(cell, setup) for epsilon, cell in cells}


def failure(context: Context) -> Json:
    """The scores of ŷ beside the true label's, and what that does to coverage."""
    cell = context.showing(replace(context.view, epsilon=FAILURE_EPSILON))
    trial = _trial(cell, replace(cell.setup, score="lac"))
    guessed = trial.calibration
    true = trial.with_rule(ORACLE).calibration
    histogram = score_histogram(
        _look(context),
        {
            "ŷ": guessed.scored.of(guessed.likeliest_candidates),
            "true label": true.scored.of(true.likeliest_candidates),
        },
        {"Q from ŷ": guessed.tail_masses(ALPHAS), "Q from the truth": true.tail_masses(ALPHAS)},
        stretch=False,
    ).at(STEP)
    histogram.title = f"Calibration scores at ε = {cell.view.epsilon:g}"
    histogram = histogram.made_by(cell.origin(cell.entries[:1], trial.setup))
    rows = _by_epsilon(context, "cp-pll")
    names = list(rows)
    text = (
        f"Against a target of {1 - View.alpha:g}, coverage is {_judged(rows[names[0]])} at "
        f"{names[0]}, and {_judged(rows[names[-1]])} at {names[-1]}."
    )
    charts = [histogram, _points(context, "Coverage by ε", {"cp-pll": rows})]
    return chart_scene(charts) | {"verdict": _as_verdict(text)}


def repair(context: Context) -> Json:
    """Both rules at every ε."""
    rows = {rule: _by_epsilon(context, rule) for rule in ("cp-pll", "debiased")}
    places: dict[str, list[str]] = {}
    for name, row in rows["debiased"].items():
        places.setdefault(OUTCOMES[row["verdict"]], []).append(name)
    judged = "; ".join(f"{verdict} at {', '.join(names)}" for verdict, names in places.items())
    text = (
        f"Allowing for noise, the debiased rule is {judged}. The bars show how far one split "
        "strays, so a point a little under the line can be chance."
    )
    return chart_scene([_points(context, "Coverage by ε", rows)]) | {"verdict": _as_verdict(text)}


def real_view(context: Context) -> View:
    """People's votes if they are at hand, and otherwise candidates that resemble the picture."""
    cell = {"dataset": HUMAN_DATASET, "profile": context.view.profile, "candidates": "uniform"}
    if context.has_votes and context.catalog.where(**cell, rho=1):
        return replace(context.view, dataset=HUMAN_DATASET, flips="human", score="lac")
    return replace(context.view, flips="instance", score="lac")


def real_candidates(context: Context) -> Json:
    """Three rules on candidates that are not uniform."""
    rows = {title: _mean(context, context.setup_under(r)) for r, title in RULE_TITLES.items()}
    source = "Here a simulation stands in for people: false candidates resemble the picture."
    if context.view.calibrated_on.is_voted:
        source = "These candidates are the labels that about 50 people gave (CIFAR-10H)."
    results = "; ".join(f"{_judged(row)} with {title}" for title, row in rows.items())
    found = cards.candidate_cards(_trial(context, context.setup), np.arange(panels.FIRST_ROW))
    return chart_scene([_points(context, "Coverage by rule", {"": rows})]) | {
        "verdict": _as_verdict(
            f"{source} The target is {1 - View.alpha:g}. Coverage is {results}."
        ),
        "pictures": {"cards": cards.with_pictures(found, context.pictures)},
    }
