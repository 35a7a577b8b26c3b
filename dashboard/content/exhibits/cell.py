"""Comparisons within one cell, or of one method: each function gives one tab of Compare."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import pandas as pd

from cpll_core.checks import UNKNOWN
from cpll_core.comparison.paper_tables import Summary
from cpll_core.comparison.ranking import leaderboard
from cpll_core.conformal.metrics import GROUPS
from cpll_core.conformal.rules import RULES
from cpll_core.conformal.temperature import FITTED, resolve_temperature
from cpll_core.trials.evaluation import ORACLE, Setup
from cpll_core.trials.summaries import SPLITS, summarise
from dashboard.content import tables
from dashboard.content.exhibits.exhibit import Exhibit
from dashboard.content.figures.comparison import (
    gap_chart,
    grouped_points,
    heat_map,
    reliability_diagram,
)
from dashboard.content.figures.style import look_of
from dashboard.model import compute
from dashboard.model.context import Context
from dashboard.model.entries import Entry, provenance
from dashboard.model.state import ALPHAS

HOW_TO_READ = (
    "The rank is by fair size: the size of lac sets at the fitted temperature, once the threshold "
    "covers exactly 1 − α. It differs from the paper's APS size because that mostly shows how "
    "sharp a softmax is. The score, the rule, the temperature and their options act "
    "on the last three columns only. Figures are means ± the standard deviation over "
    f"{SPLITS} splits, or the data's own, and over every training seed, whichever is chosen. "
    "Intervals are paired over the test images and those seeds; with one seed, they leave out the "
    "luck of training. Methods tie if their gap is unsure or under 1%."
)
SPREADS = f"Means ± the standard deviation over {SPLITS} splits, or the data's own."


def _summary(entry: Entry, setup: Setup, alpha: float) -> Summary:
    return summarise([compute.over_splits(entry, setup, alpha)], alpha)


def _points(summaries: Mapping[str, tuple[Summary, str]]) -> pd.DataFrame:
    """For each point's name, the `mean` and `std` of one metric of one summary."""
    points = {
        name: {"mean": summary[metric], "std": summary[f"{metric}_sd"]}
        for name, (summary, metric) in summaries.items()
    }
    return pd.DataFrame(points).T


def _board(context: Context, name: str, rivals: Mapping[Entry, Mapping[int, Entry]]) -> Exhibit:
    """Rank the entries, each by all its training seeds."""
    alpha = context.view.alpha
    setup = context.setup
    results = {}
    fair = {}
    used: list[Entry] = []
    for entry, seeds in rivals.items():
        found = context.each(seeds.values(), lambda e: compute.over_splits(e, setup, alpha))
        results[entry.key] = list(found.values())
        fair[entry.key] = {
            seed: compute.fair_sizes(e, setup, alpha) for seed, e in seeds.items() if e in found
        }
        used += found
    board = leaderboard(results, alpha, fair)
    by_key = {entry.key: entry for entry in rivals}
    ordered = [by_key[key] for key in board.index]
    gaps = board[["fair_gap", "fair_gap_low", "fair_gap_high"]].dropna()
    points = {look_of(by_key[key]): gap.tolist() for key, gap in gaps.iterrows()}
    splits = len(results[ordered[0].key][0])
    return Exhibit(
        f"leaderboard-{name}",
        context.setting(used) | {"splits": str(splits)},
        [gap_chart(points)] if len(points) > 1 else [],
        tables.leaderboard_table(board, ordered, context.view.score),
    )


def leaderboards(context: Context, entries: Sequence[Entry]) -> list[Exhibit]:
    """One for each profile."""
    boards = []
    if upload := context.shown_upload:
        boards.append(_board(context, "upload", {upload: {0: upload}}))
    runs = context.runs_among(entries)
    for profile in dict.fromkeys(run.profile for run in runs):
        rivals = [run for run in runs if run.profile == profile]
        seeds: dict[Entry, dict[int, Entry]] = {
            run: {other.seed: other for other in context.catalog.seeds_of(run)} for run in rivals
        }
        boards.append(_board(context, profile, seeds))
        if len(rivals) < len(runs):
            lead = f"{provenance(rivals)} Ranks compare runs of this profile only."
            boards[-1] = replace(boards[-1], lead=lead)
    return [*boards[:-1], replace(boards[-1], small_print=HOW_TO_READ)]


def heat_maps(context: Context, entries: Sequence[Entry]) -> list[Exhibit]:
    """One method's set size and coverage at every ε and ρ."""
    view = context.view
    if view.epsilon is None:
        return [Exhibit("grid", {}, notices=["This data has no models trained at several ε or ρ."])]
    focus = context.focus(entries)
    family = context.catalog.where(**view.family, key=focus.key, seed=view.training_seed)
    step = ALPHAS.index(view.alpha)
    results = context.each(family, lambda e: compute.curves(e, context.setup).table.iloc[step])
    cells = pd.DataFrame(
        [{"rho": e.rho, "epsilon": e.epsilon, **row} for e, row in results.items()]
    )
    size, coverage = (
        cells.pivot(index="rho", columns="epsilon", values=metric)
        for metric in ("mean_size", "coverage")
    )
    target = round(1 - view.alpha, 2)
    charts = [
        heat_map(f"Set size of {focus.title}", size, 2),
        heat_map(f"Coverage of {focus.title}: purple is under {target:.2f}", coverage, 3, target),
    ]
    exact = cells[["rho", "epsilon", "alpha", "coverage", "verdict", "mean_size"]]
    exact = exact.sort_values(["rho", "epsilon"])
    small_print = (
        "One split per cell, so the lightest purple may be noise; the CSV has each verdict. "
        f"Blank cells were not trained. {provenance(results)}"
    )
    table = tables.Table(exact, exact, is_drawn=False)
    return [Exhibit("grid", context.setting(results), charts, table, small_print=small_print)]


def head_to_tail(context: Context, entries: Sequence[Entry]) -> list[Exhibit]:
    """Coverage of the frequent, the middling and the rare classes."""
    view = context.view
    summaries = context.each(entries, lambda entry: _summary(entry, context.setup, view.alpha))
    points = {
        look_of(entry): _points({group: (summary, group) for group in GROUPS})
        for entry, summary in summaries.items()
    }
    if all(table["mean"].isna().all() for table in points.values()):
        missing = "This needs true labels and the training set's class sizes, which only runs have."
        return [Exhibit("groups", {}, notices=[missing])]
    small_print = (
        "Head, middle and tail are thirds of the classes, from the most training images to the "
        f"fewest. Coverage is promised on average, not for each of them. {SPREADS}"
    )
    if view.rho == 1 and view.epsilon is not None:
        small_print += " With ρ = 1 all classes are equally frequent."
    chart = grouped_points("Coverage by class frequency", "coverage", points, 1 - view.alpha)
    table = tables.groups_table(summaries)
    return [Exhibit("groups", context.setting(summaries), [chart], table, small_print=small_print)]


def rules_side_by_side(context: Context, entries: Sequence[Entry]) -> list[Exhibit]:
    """One method under every rule that its labels allow."""
    alpha = context.view.alpha
    setup = context.setup
    focus = context.focus(entries)
    split = compute.trial(focus, setup).split
    has_labels = (split.verified_labels() != UNKNOWN).any()
    rules = [name for name, rule in RULES.items() if has_labels or not rule.uses_labels]
    if split.labels is not None:
        rules.append(ORACLE)
    summaries = {rule: _summary(focus, setup.with_rule(rule), alpha) for rule in rules}
    size, coverage = (
        {look_of(focus): _points({rule: (found, metric) for rule, found in summaries.items()})}
        for metric in ("mean_size", "coverage")
    )
    charts = [
        grouped_points(f"Set size of {focus.title}", "labels per set", size),
        grouped_points(f"Coverage of {focus.title}", "coverage", coverage, 1 - alpha),
    ]
    setting = context.setting([focus]) | {"rule": ", ".join(rules)}
    small_print = f"{SPREADS} Rules that see no true label need the truth among the candidates."
    if has_labels:
        setting["verified"] = str(setup.verified or "all")
        small_print += f" The rules verified and assisted see {setting['verified']} true labels."
    notices = []
    if setup.class_conditional:
        setting["class_conditional"] = "cp-pll and oracle only"
        notices.append("One threshold per class acts on cp-pll and the oracle only.")
    table = tables.rules_table(focus, summaries)
    return [Exhibit("rules", setting, charts, table, notices=notices, small_print=small_print)]


def reliability_diagrams(context: Context, entries: Sequence[Entry]) -> list[Exhibit]:
    """The probabilities as stored, and at the chosen temperature or else the fitted one."""
    choice = context.setup.temperature or FITTED
    before = {}
    after = {}
    rows = {}
    for entry in entries:
        trial = compute.trial(entry, context.setup)
        if not trial.split.labelled_test_rows:
            return [Exhibit("reliability", {}, notices=["This needs test rows with true labels."])]
        temperature = resolve_temperature(choice, trial.split.probs, trial.split.candidates) or 1
        before[look_of(entry)], stored = trial.reliability(None)
        after[look_of(entry)], scaled = trial.reliability(temperature)
        scaled = {f"{name}_after": value for name, value in scaled.items()}
        rows[entry] = {"temperature": temperature} | stored | scaled
    title = "At the fitted temperature" if choice == FITTED else f"At temperature {choice}"
    charts = [reliability_diagram("As stored", before), reliability_diagram(title, after)]
    setting = context.setting(entries, replace(context.setup, temperature=choice))
    small_print = (
        "One split, in 15 bins of equally many test rows. Above the diagonal, a model is too "
        "timid. A fitted temperature uses the calibration rows' candidates and no true label. "
        "α, the score and the rule do not act here."
    )
    table = tables.reliability_table(rows)
    return [Exhibit("reliability", setting, charts, table, small_print=small_print)]


CELL_TABS = {
    "leaderboard": leaderboards,
    "grid": heat_maps,
    "groups": head_to_tail,
    "rules": rules_side_by_side,
    "reliability": reliability_diagrams,
}
