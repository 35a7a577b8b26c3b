"""Comparisons within one cell, or of one method: each function gives one tab of Compare."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from cpll_core.checks import UNKNOWN
from cpll_core.comparison.paper_tables import Summary
from cpll_core.comparison.rule_tables import rules_over_splits
from cpll_core.comparison.slices import cell_title
from cpll_core.conformal.metrics import GROUPS
from cpll_core.conformal.reliability import probability_metrics, reliability
from cpll_core.conformal.rules import AUTO, RULES
from cpll_core.conformal.temperature import FITTED
from cpll_core.runs.catalog import RunEntry, by_profile
from cpll_core.trials.captions import caption
from cpll_core.trials.evaluation import ORACLE, PAPER_SETUP, Setup
from cpll_core.trials.summaries import SPLITS, summarise
from dashboard.content import tables, wording
from dashboard.content.doubts import attributed
from dashboard.content.exhibits.boards import in_every_profile, leaderboards, tables_by_seed
from dashboard.content.exhibits.exhibit import Exhibit
from dashboard.content.figures.comparison import grouped_points, heat_map, reliability_diagram
from dashboard.content.figures.curves import against_alpha
from dashboard.content.figures.style import look_of
from dashboard.model import compute
from dashboard.model.caching import per_entry
from dashboard.model.context import Context
from dashboard.model.entries import Entry, profiles_text, provenance
from dashboard.model.state import ALPHAS

SPREADS = (
    f"Figures are means ± the standard deviation over every training seed and {SPLITS} splits, or "
    "the data's own split."
)


def _summary(context: Context, entry: Entry) -> Summary:
    """An entry's figures over all its training seeds."""
    by_seed = tables_by_seed(context, context.seeds_of([entry]))
    return summarise(list(by_seed.values()), context.view.alpha)


def _mean_curves(context: Context, entry: Entry) -> pd.DataFrame:
    """The means of `_summary` at every step of α."""
    by_seed = context.each(
        context.seeds_of([entry]), lambda run: compute.mean_curves(run, context.setup, SPLITS).table
    )
    columns = ["alpha", "coverage", "mean_size", "low", "high"]
    return pd.concat(by_seed.values())[columns].groupby(level=0).mean()


def _points(summaries: Mapping[str, tuple[Summary, str]]) -> pd.DataFrame:
    """For each point's name, the `mean` and `std` of one metric of one summary."""
    points = {
        name: {"mean": summary[metric], "std": summary[f"{metric}_sd"]}
        for name, (summary, metric) in summaries.items()
    }
    return pd.DataFrame(points).T


def _with_doubts(exhibit: Exhibit, doubts: Mapping[str, Sequence[str]]) -> Exhibit:
    """Put warnings that apply to all its rows above the exhibit, and the others below it."""
    notes = attributed(doubts)
    shared = [note for note in notes if all(note in texts for texts in doubts.values())]
    below = [exhibit.small_print, *(note for note in notes if note not in shared)]
    below.append(f"Setting: {caption(exhibit.fields)}")
    return replace(exhibit, notices=[*shared, *exhibit.notices], small_print=" ".join(below))


def _doubts(entry: Entry, setup: Setup, alpha: float) -> list[str]:
    cautions = compute.curves(entry, setup).cautions[ALPHAS.index(alpha)]
    return [*compute.data_warnings(entry, setup), *cautions]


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
    doubts = context.each(family, lambda run: _doubts(run, context.setup, view.alpha))
    results = {run: compute.curves(run, context.setup).table.iloc[step] for run in doubts}
    cells = pd.DataFrame(
        [{"rho": e.rho, "epsilon": e.epsilon, **row} for e, row in results.items()]
    )
    size, coverage = (
        cells.pivot(index="rho", columns="epsilon", values=metric)
        for metric in ("mean_size", "coverage")
    )
    target = round(1 - view.alpha, 2)
    charts = [
        heat_map(f"Set size of {focus.title} by ε and ρ", size, 2),
        heat_map(f"Coverage of {focus.title}: purple is under {target:.2f}", coverage, 3, target),
    ]
    small_print = (
        "One split per cell, so the lightest purple may be noise; the CSV has each verdict. "
        f"Blank cells were not trained. {provenance(results)}"
    )
    table = tables.grid_table(cells)
    exhibit = Exhibit(
        "grid", context.origin(results).fields, charts, table, small_print=small_print
    )
    return [_with_doubts(exhibit, {cell_title(run): texts for run, texts in doubts.items()})]


def head_to_tail(context: Context, entries: Sequence[Entry]) -> list[Exhibit]:
    """Coverage of the frequent, the middling and the rare classes."""
    view = context.view
    summaries = context.each(entries, lambda entry: _summary(context, entry))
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
    fields = context.origin(context.seeds_of(summaries), splits=SPLITS).fields
    return [Exhibit("groups", fields, [chart], table, small_print=small_print)]


@per_entry(100)
def _under_rules(entry: Entry, setups: tuple[Setup, ...], alpha: float) -> dict[str, pd.DataFrame]:
    return rules_over_splits(compute.outputs_of(entry), alpha, setups)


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
    setups = tuple(map(context.setup_under, rules))
    by_seed = context.each(context.seeds_of([focus]), lambda run: _under_rules(run, setups, alpha))
    summaries = {
        rule: summarise([by_rule[rule] for by_rule in by_seed.values()], alpha) for rule in rules
    }
    size, coverage = (
        {look_of(focus): _points({rule: (found, metric) for rule, found in summaries.items()})}
        for metric in ("mean_size", "coverage")
    )
    charts = [
        grouped_points(f"Set size of {focus.title} by rule", "labels per set", size),
        grouped_points(f"Coverage of {focus.title} by rule", "coverage", coverage, 1 - alpha),
    ]
    origin = context.origin(by_seed, context.setup_under(PAPER_SETUP.rule), SPLITS)
    fields = origin.having(rule=", ".join(rules)).fields
    small_print = (
        f"{provenance([focus])} {SPREADS} Rules that see no true label need the truth among the "
        "candidates."
    )
    if has_labels:
        with_labels = [one for one in setups if one.sees_labels(split.outputs)]
        seen = split.verified_labels(with_labels[-1].verified)
        fields["verified"] = str(np.count_nonzero(seen != UNKNOWN))
        seeing = wording.with_and([one.rule for one in with_labels])
        small_print += f" The rules {seeing} see {fields['verified']} true labels."
    under_auto = compute.mean_curves(focus, context.setup_under(AUTO), SPLITS)
    small_print += f" {wording.choice_note(under_auto, alpha)}"
    notices = []
    if setup.confidence:
        acting = wording.with_and([rule for rule in rules if setup.with_rule(rule).confidence])
        fields["confidence"] = f"{setup.confidence:g} for {acting}"
    if setup.class_conditional:
        acting = wording.with_and(
            [rule for rule in rules if setup.with_rule(rule).class_conditional]
        )
        fields["class_conditional"] = f"{acting} only"
        notices.append(f"One threshold per class acts on {acting} only.")
    table = tables.rules_table(focus, summaries)
    exhibit = Exhibit("rules", fields, charts, table, notices=notices, small_print=small_print)
    return [_with_doubts(exhibit, {one.rule: _doubts(focus, one, alpha) for one in setups})]


def reliability_diagrams(context: Context, entries: Sequence[Entry]) -> list[Exhibit]:
    """The probabilities as stored, and at the chosen or fitted temperature, with any offsets."""
    choice = context.setup.temperature or FITTED
    setup = replace(context.setup, temperature=choice)
    before = {}
    after = {}
    rows = {}
    for entry in entries:
        trial = compute.trial(entry, setup)
        if not trial.split.labelled_test_rows:
            return [Exhibit("reliability", {}, notices=["This needs test rows with true labels."])]
        before[look_of(entry)], stored = trial.reliability(None)
        scored = trial.curves.scored
        labels = trial.split.partial_test_labels
        known = (scored.probs[labels != UNKNOWN], labels[labels != UNKNOWN])
        after[look_of(entry)] = reliability(*known)
        scaled = {f"{name}_after": value for name, value in probability_metrics(*known).items()}
        rows[entry] = {"temperature": scored.temperature or 1} | stored | scaled
    temperature = "the fitted temperature" if choice == FITTED else f"temperature {choice}"
    title = f"Reliability at {temperature}"
    if setup.offsets:
        title += ", with class offsets"
    as_stored = context.origin(entries, Setup(seed=setup.seed)).of_probabilities()
    charts = [reliability_diagram("Reliability before any correction", before).made_by(as_stored)]
    charts.append(reliability_diagram(title, after))
    fields = context.origin(entries, setup).of_probabilities().fields
    small_print = (
        "One split, in 15 bins of equally many test rows. Above the diagonal, a model is "
        "underconfident. A fitted temperature uses the calibration candidates and no true label. "
        f"α, the score and the rule change nothing here. {provenance(entries)} "
        f"Setting: {caption(fields)}"
    )
    table = tables.reliability_table(rows)
    return [Exhibit("reliability", fields, charts, table, small_print=small_print)]


def profiles_side_by_side(context: Context, entries: Sequence[Entry]) -> list[Exhibit]:
    """One method in each profile that has it, such as frozen and small. Nothing is ranked."""
    view = context.view
    focus = context.focus(entries)
    if not isinstance(focus, RunEntry):
        return [
            Exhibit(
                "profiles", {}, notices=["Only stored runs have profiles, and an upload has none."]
            )
        ]
    profiles = by_profile(run for run in in_every_profile(context) if run.method == focus.method)
    runs = [min(found, key=lambda run: abs(run.seed - focus.seed)) for found in profiles.values()]
    curves = context.each(runs, lambda run: _mean_curves(context, run))
    summaries = {run: _summary(context, run) for run in curves}
    origin = context.origin(context.seeds_of(curves), splits=SPLITS)
    lines = {look_of(run): table for run, table in curves.items()}
    charts = [
        against_alpha(metric, lines, cursor=False).made_by(origin.without("alpha"))
        for metric in ("mean_size", "coverage")
    ]
    notices = []
    if len(curves) == 1:
        notices.append(
            f"{focus.name} has one profile in this cell. cpll-train run --profile trains another."
        )
    exhibit = Exhibit(
        "profiles",
        replace(origin, has_fair_sizes=True).fields,
        charts,
        tables.profiles_table(summaries, view.score),
        lead=f"{focus.name} in each profile. The networks differ, so nothing is ranked.",
        notices=notices,
        small_print=f"{profiles_text(list(curves))} {SPREADS}",
    )
    return [
        _with_doubts(
            exhibit, {run.title: _doubts(run, context.setup, view.alpha) for run in curves}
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
