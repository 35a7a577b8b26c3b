"""Comparisons within one cell, or of one method: each function gives one tab of Compare."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TypeGuard

import pandas as pd

from cpll_core.checks import UNKNOWN
from cpll_core.comparison.overview import OFFSETS_MEANING
from cpll_core.comparison.paper_tables import Summary
from cpll_core.comparison.ranking import OFFSET_SIZE, leaderboard, lone_notes
from cpll_core.comparison.slices import is_long_tailed
from cpll_core.comparison.stored_sizes import seed_noise, sizes_of
from cpll_core.conformal.metrics import GROUPS
from cpll_core.conformal.rules import RULES
from cpll_core.conformal.temperature import FITTED, resolve_temperature
from cpll_core.runs.catalog import RunEntry, by_profile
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
from dashboard.content.figures.curves import against_alpha
from dashboard.content.figures.style import Chart, look_of
from dashboard.model import compute
from dashboard.model.context import Context
from dashboard.model.entries import Entry, profiles_text, provenance
from dashboard.model.state import ALPHAS, CELL_FIELDS

HOW_TO_READ = (
    "The rank is by fair size: the size of lac sets at the fitted temperature, once the threshold "
    "covers exactly 1 − α. It differs from the paper's APS size because that mostly shows how "
    "sharp a softmax is. The score, the rule, the temperature and their options act "
    "on the last three columns only. Figures are means ± the standard deviation over "
    f"{SPLITS} splits, or the data's own, and over every training seed, whichever is chosen. "
    "Intervals are paired over the test images and those seeds; with one seed, they allow for the "
    "luck of training that the shipped runs with three show. Methods tie if their gap is unsure or "
    "under 1%."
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


def _has_offsets(entry: Entry) -> TypeGuard[RunEntry]:
    return isinstance(entry, RunEntry) and is_long_tailed(entry)


def _over_splits(context: Context, seeds: Iterable[Entry]) -> dict[Entry, pd.DataFrame]:
    """Every metric by split, for each that can be read. Long tails add the size with offsets."""
    alpha = context.view.alpha

    def measure(entry: Entry) -> pd.DataFrame:
        table = compute.over_splits(entry, context.setup, alpha)
        if not _has_offsets(entry):
            return table
        return table.assign(**{OFFSET_SIZE: sizes_of(entry, alpha, True, context.setup).by_split})

    return context.each(seeds, measure)


def _gap_charts(board: pd.DataFrame, by_key: Mapping[str, Entry]) -> list[Chart]:
    titles = {"fair": "Fair size against the best", "offset": "With offsets, against the best"}
    charts = []
    for name, title in titles.items():
        gaps = board.filter(like=f"{name}_gap").dropna()
        if gaps.size and len(gaps) > 1:
            points = {look_of(by_key[key]): gap.tolist() for key, gap in gaps.iterrows()}
            charts.append(gap_chart(points, title))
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
        found = _over_splits(context, seeds.values())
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
    splits = len(results[ordered[0].key][0])
    notices = lone_notes(runs, in_every_profile(context))
    if with_offsets:
        notices.append(OFFSETS_MEANING)
    return Exhibit(
        f"leaderboard-{name}",
        context.setting(used) | {"splits": str(splits)},
        _gap_charts(board, by_key),
        tables.leaderboard_table(board, ordered, context.view.score),
        notices=notices,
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
    return [*boards[:-1], replace(boards[-1], small_print=HOW_TO_READ)]


def heat_maps(context: Context, entries: Sequence[Entry]) -> list[Exhibit]:
    """One method's set size and coverage at every ε and ρ."""
    view = context.view
    if view.epsilon is None:
        return [Exhibit("grid", {}, notices=["This data has no models trained at several ε or ρ."])]
    focus = context.focus(entries)
    family = context.catalog.where(
        dataset=view.dataset, candidates=view.candidates, key=focus.key, seed=view.training_seed
    )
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


def in_every_profile(context: Context) -> list[RunEntry]:
    """The runs of the view's cell, whatever their profile and training seed."""
    return context.catalog.where(**{name: getattr(context.view, name) for name in CELL_FIELDS})


def profiles_side_by_side(context: Context, entries: Sequence[Entry]) -> list[Exhibit]:
    """One method in each profile that has it, such as frozen and end to end. Nothing is ranked."""
    view = context.view
    focus = context.focus(entries)
    if not isinstance(focus, RunEntry):
        return [Exhibit("profiles", {}, notices=["An upload has no profile. Only runs have."])]
    namesakes = by_profile(run for run in in_every_profile(context) if run.method == focus.method)
    runs = [min(found, key=lambda run: abs(run.seed - focus.seed)) for found in namesakes.values()]
    curves = context.each(runs, lambda run: compute.curves(run, context.setup).table)
    summaries = {
        run: summarise(
            list(_over_splits(context, context.catalog.seeds_of(run)).values()), view.alpha
        )
        for run in curves
    }
    lines = {look_of(run): table for run, table in curves.items()}
    charts = [against_alpha(metric, lines, cursor=False) for metric in ("mean_size", "coverage")]
    notices = []
    if len(curves) == 1:
        notices.append(
            f"{focus.name} has one profile in this cell. cpll-train run --profile trains another."
        )
    return [
        Exhibit(
            "profiles",
            context.setting(curves),
            charts,
            tables.profiles_table(summaries, view.score),
            lead=f"{focus.name} in each profile. The networks differ, so nothing is ranked.",
            notices=notices,
            small_print=f"{profiles_text(list(curves))} The charts show one split and one training "
            f"seed. The table pools the seeds. {SPREADS}",
        )
    ]


CELL_TABS = {
    "leaderboard": leaderboards,
    "grid": heat_maps,
    "groups": head_to_tail,
    "rules": rules_side_by_side,
    "reliability": reliability_diagrams,
    "profiles": profiles_side_by_side,
}
