"""`cpll compare`: which method is better, and where."""

import warnings
from argparse import Namespace
from collections.abc import Sequence
from typing import Any

import pandas as pd

from cpll_core.checks import check_alpha
from cpll_core.cli.command_line import add_command
from cpll_core.cli.selection import add_selection, selected
from cpll_core.comparison.across_profiles import against_usual_profile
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
from cpll_core.comparison.slices import EVERYTHING, SINGLE_SLICES, SLICES, overlap
from cpll_core.comparison.stored_sizes import OVERVIEW_ALPHA, with_summaries
from cpll_core.errors import InputError
from cpll_core.files.export import FORMATS, escape_markdown, to_csv
from cpll_core.runs.catalog import (
    Catalog,
    RunEntry,
    by_profile,
    lacking_outputs,
    list_runs,
    load_whole,
)
from cpll_core.trials.captions import captioned, with_fields


def add_commands(commands: Any) -> None:
    """Add this module's commands to argparse's subcommands."""
    compare = add_command(commands, "compare", _compare, "Say which method is better, and where.")
    add_selection(compare)
    compare.add_argument(
        "--slice",
        nargs="+",
        type=str.lower,
        choices=list(SLICES),
        default=[EVERYTHING],
        metavar="NAME",
        help=f"the cells that are in all of these: {', '.join(SINGLE_SLICES)}",
    )
    compare.add_argument("--alpha", type=float, default=OVERVIEW_ALPHA)
    compare.add_argument(
        "--pairs",
        action="store_true",
        help="print only the test of every two methods, with p-values",
    )


def _measurable(entries: Sequence[RunEntry], alpha: float) -> list[RunEntry]:
    """The entries, less damaged runs and runs whose sizes are shipped only for another α."""
    lacking = [entry for entry in entries if not entry.has_outputs and alpha != OVERVIEW_ALPHA]
    if lacking:
        left_out = f"Some runs are left out at α = {alpha:g}. {lacking_outputs(lacking)}"
        warnings.warn(left_out, stacklevel=2)
    return [e for e in entries if e not in lacking and (e.source != "user" or load_whole([e]))]


def _say(form: str, *sentences: str) -> None:
    for sentence in filter(None, sentences):
        print(escape_markdown(sentence) if form == "markdown" else sentence)
    print()


def _print_overview(overview: Overview, alpha: float, form: str) -> None:
    setting = overview_setting(overview, overview.entries, alpha)
    if form == "latex":
        print(overview_tables(overview, setting))
    else:
        words = (overview.answer, overview.offsets_answer, overview.test_results)
        _say(form, *words, *overview.pair_answers, overview.cells_named)
    table = overview.table.round(2)
    table = table.drop(columns=table.filter(like="offset_").columns)
    table["accuracy"] = table["method"].map(overview.accuracies.mean().map("{:.3f}".format))
    print(captioned(table, setting, form))
    if overview.with_offsets:
        corrected = overview.with_offsets.table.round(2)
        print(captioned(corrected, {"offsets": "on the long tails"} | setting, form))


def _print_pairs(found: Sequence[Overview], form: str) -> None:
    tests = [one.pair_tests.assign(profile=one.profile) for one in found if len(one.pair_tests)]
    if not tests:
        raise InputError(found[0].pair_answers[0])
    print(FORMATS[form](pd.concat(tests)), end="")


def _compare(arguments: Namespace) -> None:
    alpha = check_alpha(arguments.alpha)
    form = arguments.format
    runs = list_runs()
    chosen = Catalog(selected(with_summaries(runs), arguments)).entries
    everything = _measurable(comparable(chosen), alpha)
    if chosen and not comparable(chosen):
        raise InputError("Runs on people's labels have no overview. Use `cpll table` for them.")
    entries = list(filter(overlap([SLICES[name] for name in arguments.slice]).holds, everything))
    for note in lone_notes(entries, Catalog(runs).entries):
        warnings.warn(note, stacklevel=2)
    found = overviews(entries, alpha)
    if arguments.pairs:
        _print_pairs(found, form)
        return
    if form == "csv":
        tables = [with_fields(o.full_table, overview_setting(o, entries, alpha)) for o in found]
        print(to_csv(pd.concat(tables)), end="")
        return
    profiles = list(dict.fromkeys(overview.profile for overview in found))
    for profile in profiles:
        if len(profiles) > 1 and form != "latex":
            _say(form, f"Profile “{profile}”")
        for overview in found:
            if overview.profile == profile:
                _print_overview(overview, alpha, form)
        by_slice = ranks_by_slice(by_profile(everything)[profile], alpha).round(2)
        if form != "latex" and by_slice["cells"].nunique() > 1:
            print("Mean ranks by slice:", "", FORMATS[form](by_slice), sep="\n")
        if form != "latex" and (paired := against_usual_profile(entries, profile, alpha)):
            _say(form, paired.coverage_answer, paired.ranking_answer, paired.cells_named)
            print(*(FORMATS[form](t.round(3)) for t in (paired.coverage, paired.ranks)), sep="\n")
    if form != "latex":
        has_offsets = any(overview.with_offsets for overview in found)
        _say(form, TYPICAL_SIZE, OFFSETS_MEANING if has_offsets else "", CAVEAT)
