"""The dashboard's charts as Plotly figures, with no server."""

from __future__ import annotations

import plotly.graph_objects as go
from numpy.typing import ArrayLike

from cpll_core.checks import as_candidates, as_partial_labels, as_probs
from cpll_core.errors import InputError
from cpll_core.runs.catalog import scan_runs
from cpll_core.runs.outputs import Outputs
from cpll_core.trials.captions import caption
from dashboard.content import panels
from dashboard.content.exhibits.cell import CELL_TABS
from dashboard.content.exhibits.exhibit import Exhibit
from dashboard.content.exhibits.overview import overview_exhibits
from dashboard.content.exhibits.paper import paper_exhibits
from dashboard.content.figures.style import CURSOR
from dashboard.model.context import Context
from dashboard.model.entries import Upload
from dashboard.model.state import ALPHAS, UPLOAD, parse


def exhibits_of(context: Context) -> list[Exhibit]:
    """What a view of Explore, Compare or Paper shows."""
    view = context.view
    if view.page == "explore":
        scene, fields = panels.explore_scene(context)
        return [Exhibit("explore", fields, *scene["charts"].values())]
    if view.page == "paper":
        return paper_exhibits(context)
    if view.page != "compare":
        raise InputError(f"Figures come from explore, compare and paper, not from {view.page}.")
    if view.compare == "overview":
        return overview_exhibits(context)
    return CELL_TABS[view.compare](context, context.entries)


def figures(outputs: Outputs | None = None, /, **parameters: object) -> list[go.Figure]:
    """The charts of the view with these URL parameters, as its SVG button saves them.

    With `outputs`, such as `read_outputs` gives, they are of your model, as if it were uploaded.
    """
    catalog = scan_runs()
    upload = None
    if outputs is not None:
        upload = Upload("Your model", outputs)
        parameters["dataset"] = UPLOAD
    asked = {name: str(value) for name, value in parameters.items()}
    view, refused = parse(asked, catalog, upload)
    if refused:
        raise InputError(refused[0])
    found = []
    for exhibit in exhibits_of(Context(view, catalog, upload)):
        for chart in exhibit.charts:
            still = chart.at(ALPHAS.index(view.alpha))
            layout = still.layout | chart.for_saving(caption(chart.described(exhibit.fields)))
            layout["shapes"] = [s for s in layout.get("shapes", []) if s.get("name") != CURSOR]
            found.append(go.Figure(still.data, layout | {"template": "none"}))
    return found


def own_figures(
    probs: ArrayLike,
    candidates: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    **parameters: object,
) -> list[go.Figure]:
    """`figures` for your own arrays, on N rows that the model did not train on.

    Args:
        probs: N × K probabilities.
        candidates: an N × K mask. Without it, they are drawn from the labels.
        labels: (N,) true classes from 0, with −1 where there is none.
        parameters: URL parameters, such as `score="lac"` or `chart="scores"`.
    """
    checked = as_probs(probs)
    rows, classes = checked.shape
    outputs = Outputs(
        probs=checked,
        labels=as_partial_labels(labels, rows, classes),
        class_names=tuple(map(str, range(classes))),
        candidates=None if candidates is None else as_candidates(candidates, checked.shape),
    )
    return figures(outputs, **parameters)
