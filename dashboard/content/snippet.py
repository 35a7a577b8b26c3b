"""Python that reproduces a view with cpll_core."""

from collections.abc import Sequence

from cpll_core.readers.votes.options import VoteOptions
from dashboard.model import compute
from dashboard.model.context import Context
from dashboard.model.entries import Entry, Upload
from dashboard.model.origin import Origin


def _load(entry: Entry) -> str:
    if isinstance(entry, Upload):
        arguments = [repr(entry.title), *(f"{k}={v!r}" for k, v in entry.options.items())]
        if entry.annotations:
            arguments.append(f"annotations={entry.annotations.name!r}, min_votes={entry.min_votes}")
            if entry.votes != VoteOptions():
                arguments.append(f"votes={entry.votes!r}")
        if entry.sheet:
            arguments.append(f"verified={entry.sheet.name!r}")
        return f"read_outputs({', '.join(arguments)})"
    return (
        f"load_run({entry.dataset!r}, {entry.method!r}, epsilon={entry.epsilon}, "
        f"rho={entry.rho:g}, profile={entry.profile!r}, seed={entry.seed}, "
        f"candidates={entry.candidates!r})"
    )


def _loaders(origin: Origin) -> str:
    first = origin.entries[0]
    if not isinstance(first, Upload):
        return "load_run"
    return "read_outputs" if first.votes == VoteOptions() else "read_outputs, VoteOptions"


def _over_splits(origin: Origin, runs: str) -> str:
    return f"""from cpll_core import Setup, {_loaders(origin)}, repeat

runs = {{
{runs}}}
setup = {origin.setup!r}
for name, run in runs.items():
    by_split = repeat(run, alpha={origin.alpha}, setup=setup, splits={origin.splits})
    print(name, by_split[["coverage", "mean_size", "empty_rate"]].mean().to_dict())
"""


def _one_split(origin: Origin, runs: str) -> str:
    setup = origin.setup
    more = ""
    if setup.sees_labels(compute.outputs_of(origin.entries[0])):
        more = f"labels=split.verified_labels({setup.verified}), confidence={setup.confidence}, "
    if setup.rule_record.uses_votes:
        more = "votes=split.votes, "
    return f"""from cpll_core import audit, calibrate, draw_split, {_loaders(origin)}, set_metrics

runs = {{
{runs}}}
for name, run in runs.items():
    split = draw_split(
        run, seed={setup.seed}, epsilon={setup.epsilon},
        calibration_size={setup.calibration_size}, flips={setup.flips!r}, people={setup.people}
    )
    predictor = calibrate(
        split.probs, split.candidates, alpha={origin.alpha},
        score={setup.score!r}, rule={setup.rule!r},
        keep_top={setup.keep_top}, class_conditional={setup.class_conditional}, seed={setup.seed},
        {more}temperature={setup.temperature!r}, offsets={setup.offsets}, ids=split.ids,
    )
    sets = predictor.predict(split.test_probs, split.test_ids)
    print(name, set_metrics(sets, split.partial_test_labels))
    if not split.labelled_test_rows:
        print(audit(predictor, split.test_probs, split.test_candidates))
"""


def code_of(origin: Origin) -> str:
    """A script that prints each entry's figures."""
    runs = "".join(f"    {entry.title!r}: {_load(entry)},\n" for entry in origin.entries)
    return _over_splits(origin, runs) if origin.splits > 1 else _one_split(origin, runs)


def code_for(context: Context, entries: Sequence[Entry]) -> str:
    """`code_of` the entries in this view."""
    curves = compute.mean_curves(entries[0], context.setup, context.view.splits)
    return code_of(context.origin(entries, splits=curves.splits))
