"""The paper's Tables 1–4 and Figures 3–6, recomputed beside the published sizes."""

from collections.abc import Iterable
from dataclasses import replace
from statistics import median

import pandas as pd

from cpll_core.comparison.published import FIGURE_CELLS, published_sizes, script_table
from cpll_core.data.candidates import USUAL_KIND
from cpll_core.runs.catalog import Catalog, RunEntry, by_profile
from cpll_core.runs.profiles import USUAL_PROFILE, profile_named
from cpll_core.trials.evaluation import PAPER_SETUP
from dashboard.content import tables
from dashboard.content.exhibits.exhibit import Exhibit
from dashboard.content.figures.curves import add_published, against_alpha
from dashboard.content.figures.style import look_of
from dashboard.model import compute
from dashboard.model.caching import per_entry
from dashboard.model.context import Context
from dashboard.model.entries import provenance

TABLE_ALPHA = 0.1
NEAR = 0.3  # a share of the published size; it is wide because our networks differ from theirs
FIGURE_ALPHAS = [0.1, 0.2, 0.3, 0.4, 0.5]
SCRIPT_NOTE = "These sets are NOT the paper's Eq. 6: they are cut as its authors' script cuts."


@per_entry(600)
def _both_ways(entry: RunEntry, seed: int) -> dict[bool, pd.DataFrame]:
    """Tables with a row per α: under False by the paper's Eq. 6, and under True by its script."""
    trial = compute.trial(entry, replace(PAPER_SETUP, seed=seed))
    return {False: trial.table(FIGURE_ALPHAS), True: script_table(trial, FIGURE_ALPHAS)}


def _size(entry: RunEntry, seed: int, script_cut: bool) -> float:
    """The mean set size at `TABLE_ALPHA`, which is the first of `FIGURE_ALPHAS`."""
    return _both_ways(entry, seed)[script_cut]["mean_size"].iloc[0]


def _runs_to_show(entries: list[RunEntry], published: set[str], profile: str) -> list[RunEntry]:
    """One cell's runs of the profile, and those of the usual profile if it lacks a method.

    If the usual profile is chosen, any runs on the paper's own network are preferred to it.
    """
    first_seeds: dict[tuple[str, str], RunEntry] = {}
    for entry in sorted(entries, key=lambda entry: entry.seed):
        first_seeds.setdefault((entry.profile, entry.method), entry)
    shown = [entry for entry in entries if entry in first_seeds.values() and not entry.is_baseline]
    closest = [entry for entry in shown if entry.profile == profile]
    if profile == USUAL_PROFILE:
        closest = [entry for entry in shown if profile_named(entry.profile).is_published]
    if published <= {entry.method for entry in closest}:
        return closest
    return closest + [entry for entry in shown if entry.profile == USUAL_PROFILE]


def _table_entries(
    catalog: Catalog, dataset: str, published: pd.DataFrame, profile: str
) -> list[RunEntry]:
    """The runs that stand beside a published table, cell by cell."""
    methods = set(published["method"])
    chosen = []
    for rho, epsilon in sorted(set(zip(published["rho"], published["epsilon"], strict=True))):
        in_cell = catalog.where(dataset=dataset, candidates=USUAL_KIND, rho=rho, epsilon=epsilon)
        chosen += _runs_to_show(in_cell, methods, profile)
    return chosen


def _fullest_profile(entries: Iterable[RunEntry], methods: Iterable[str]) -> list[RunEntry]:
    """The runs of the first profile that has the most of these methods."""
    wanted = set(methods)
    groups = by_profile(entries).values()
    return max(groups, key=lambda runs: len(wanted & {run.method for run in runs}))


def _cell_text(entry: RunEntry) -> str:
    return f"ε = {entry.epsilon:g}" + (f", ρ = {entry.rho:g}" if entry.rho > 1 else "")


def _reason(entry: RunEntry, seed: int, published: float) -> str:
    whole, cut = (_size(entry, seed, script_cut) for script_cut in (False, True))
    return (
        "The paper defines a set as every label whose score is at most the threshold (its Eq. 6). "
        "The authors' script does more: it stops each test image's set at the best candidate of an "
        "unrelated calibration image, and always keeps the top label. For "
        f"{entry.title} at {_cell_text(entry)}, Eq. 6 gives our model {whole:.2f} labels and the "
        f"script's cut {cut:.2f}, against the published {published:.2f}."
    )


def _explained(entries: Iterable[RunEntry], seed: int, published: pd.DataFrame) -> str:
    """Which methods' published sizes the script's cut comes near, over a whole table."""
    known = published.set_index(["rho", "epsilon", "method"])["mean_set_size"].dropna().to_dict()
    ratios: dict[str, list[float]] = {}
    for entry in entries:
        if theirs := known.get((entry.rho, entry.epsilon, entry.method)):
            ratios.setdefault(entry.title, []).append(_size(entry, seed, script_cut=True) / theirs)
    near: list[str] = []
    far: list[str] = []
    for title, found in ratios.items():
        ratio = median(found)
        (near if abs(ratio - 1) <= NEAR else far).append(f"{title} ({ratio:.2f})")
    words = (
        f"In the median cell of this table, the cut brings our size within {NEAR:.0%} of the "
        f"published one for {', '.join(near) or 'no method'}."
    )
    if far:
        words += f" It does not explain the sizes of {', '.join(far)}."
    return (
        f"{words} In brackets is our size over theirs. That the tables came from this script is "
        "our inference."
    )


def paper_exhibits(context: Context) -> list[Exhibit]:
    """The chosen table, with an explanation of the published sizes, and then its figure."""
    view = context.view
    figure = view.table + 2
    cell = FIGURE_CELLS[figure]
    published = published_sizes().query("table == @view.table")
    results = context.each(
        _table_entries(context.catalog, cell.dataset, published, view.profile),
        lambda entry: _both_ways(entry, view.seed)[view.script_cut],
    )
    cut = " (script cut)" if view.script_cut else ""
    at_figure = [e for e in results if (e.rho, e.epsilon) == (cell.rho, cell.epsilon)]
    plotted = _fullest_profile(at_figure, published["method"])
    in_cell = published.query("rho == @cell.rho and epsilon == @cell.epsilon")
    theirs = in_cell.set_index("method")["mean_set_size"].dropna()
    sizes = {entry: theirs[entry.method] for entry in plotted if entry.method in theirs}

    setup = replace(PAPER_SETUP, seed=view.seed)

    def fields(entries: list[RunEntry], alphas: str) -> dict[str, str]:
        found = context.origin(entries, setup).having(alpha=alphas).fields
        return found | {"cut": "authors' script"} if view.script_cut else found

    rows = {entry: table.iloc[0] for entry, table in results.items()}
    example = next(iter(sizes))
    notices = [SCRIPT_NOTE] if view.script_cut else []
    if view.profile != USUAL_PROFILE and any(entry.profile == USUAL_PROFILE for entry in results):
        notices.append(
            f"Where the profile “{view.profile}” lacks runs, “{USUAL_PROFILE}” is shown. The last "
            "column names each row's models."
        )
    table = Exhibit(
        f"table-{view.table}",
        fields(list(results), f"{TABLE_ALPHA:g}"),
        table=tables.paper_table(rows, published, f"our size{cut}"),
        lead=_reason(example, view.seed, sizes[example]),
        second_lead=_explained(results, view.seed, published),
        notices=notices,
        small_print=f"{provenance(results)} One split, seed {view.seed}. {tables.PAPER_MARKS}",
    )

    lines = {look_of(entry): results[entry] for entry in plotted}
    size = against_alpha("mean_size", lines, cursor=False)
    coverage = against_alpha("coverage", lines, cursor=False)
    add_published(size, TABLE_ALPHA, {look_of(entry): value for entry, value in sizes.items()})
    size.title = f"Figure {figure}, recomputed{cut}: set size at {_cell_text(example)}"
    coverage.title = f"Coverage of the sets in Figure {figure}{cut}, at {_cell_text(example)}"
    alphas = ", ".join(map(str, FIGURE_ALPHAS))
    models = f"Profile “{plotted[0].profile}”, {tables.training_text(plotted)}."
    return [table, Exhibit("paper", fields(plotted, alphas), [size, coverage], small_print=models)]
