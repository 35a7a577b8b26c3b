"""Python that reproduces a view with cpll_core."""

from collections.abc import Sequence

from dashboard.model.context import Context
from dashboard.model.entries import Entry, Upload


def _load(entry: Entry) -> str:
    if isinstance(entry, Upload):
        arguments = [repr(entry.title), *(f"{k}={v!r}" for k, v in entry.options.items())]
        if entry.annotations:
            arguments.append(f"annotations={entry.annotations.name!r}, min_votes={entry.min_votes}")
        if entry.sheet:
            arguments.append(f"verified={entry.sheet.name!r}")
        return f"read_outputs({', '.join(arguments)})"
    return (
        f"load_run({entry.dataset!r}, {entry.method!r}, epsilon={entry.epsilon}, "
        f"rho={entry.rho:g}, profile={entry.profile!r}, seed={entry.seed}, "
        f"candidates={entry.candidates!r})"
    )


def code_for(context: Context, entries: Sequence[Entry]) -> str:
    """A script that prints the entries' figures in this view."""
    view = context.view
    setup = context.setup
    runs = "".join(f"    {entry.title!r}: {_load(entry)},\n" for entry in entries)
    loader = "read_outputs" if context.shown_upload else "load_run"
    labels = ""
    if setup.uses_labels:
        labels = f"labels=split.verified_labels({setup.verified}), confidence={setup.confidence}, "
    remark = ""
    if view.splits > 1:
        remark = f"# The first of the {view.splits} splits; `repeat` gives them all.\n"
    return f"""{remark}from cpll_core import audit, calibrate, draw_split, {loader}, set_metrics

runs = {{
{runs}}}
for name, run in runs.items():
    split = draw_split(
        run, seed={setup.seed}, epsilon={setup.epsilon},
        calibration_size={setup.calibration_size}, flips={setup.flips!r}, people={setup.people}
    )
    predictor = calibrate(
        split.probs, split.candidates, alpha={view.alpha}, score={view.score!r}, rule={view.rule!r},
        keep_top={setup.keep_top}, class_conditional={setup.class_conditional}, seed={setup.seed},
        {labels}temperature={setup.temperature!r}, ids=split.ids,
    )
    sets = predictor.predict(split.test_probs, split.test_ids)
    print(name, set_metrics(sets, split.partial_test_labels))
    if not split.labelled_test_rows:
        print(audit(predictor, split.test_probs, split.test_candidates))
"""
