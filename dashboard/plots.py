"""The dashboard's charts as Plotly figures, with no server."""

import plotly.graph_objects as go

from cpll_core.errors import InputError
from cpll_core.runs.catalog import scan_runs
from cpll_core.trials.captions import caption
from dashboard.content import panels
from dashboard.content.exhibits.cell import CELL_TABS
from dashboard.content.exhibits.exhibit import Exhibit
from dashboard.content.exhibits.overview import overview_exhibits
from dashboard.content.exhibits.paper import paper_exhibits
from dashboard.content.figures.style import CURSOR
from dashboard.model.context import Context
from dashboard.model.state import ALPHAS, parse


def _exhibits(context: Context) -> list[Exhibit]:
    view = context.view
    if view.page == "explore":
        scene, setting = panels.explore_scene(context)
        return [Exhibit("explore", setting, *scene["charts"].values())]
    if view.page == "paper":
        return paper_exhibits(context)
    if view.page != "compare":
        raise InputError(f"Figures come from explore, compare and paper, not from {view.page}.")
    if view.compare == "overview":
        return overview_exhibits(context)
    return CELL_TABS[view.compare](context, context.entries)


def figures(**parameters: object) -> list[go.Figure]:
    """The charts of the view with these URL parameters, as its SVG button saves them."""
    catalog = scan_runs()
    view, refused = parse({name: str(value) for name, value in parameters.items()}, catalog)
    if refused:
        raise InputError(refused[0])
    found = []
    for exhibit in _exhibits(Context(view, catalog)):
        for chart in exhibit.charts:
            still = chart.at(ALPHAS.index(view.alpha))
            layout = still.layout | chart.for_saving(caption(exhibit.setting | chart.setting))
            layout["shapes"] = [s for s in layout.get("shapes", []) if s.get("name") != CURSOR]
            found.append(go.Figure(still.data, layout | {"template": "none"}))
    return found
