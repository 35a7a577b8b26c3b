"""Paper: Tables 1–4 and Figures 3–6, recomputed beside the published sizes."""

import pandas as pd
import streamlit as st

from cpll_core.conformal.band import verdict
from cpll_core.experiments.evaluation import Setup
from cpll_core.experiments.published import FIGURE_CELLS, published_sizes
from dashboard import compute, controls, markup, tables
from dashboard.figures.curves import against_alpha
from dashboard.figures.style import look_of
from dashboard.live import chart_panel, show_panel
from dashboard.models import Model, provenance
from dashboard.session import Context, bind, notice
from dashboard.state import ALPHAS, View

TABLES = {1: "CIFAR-10", 2: "CIFAR-100", 3: "CIFAR-10-LT", 4: "CIFAR-100-LT"}
TABLE_ALPHA = (0.1,)
FIGURE_ALPHAS = (0.1, 0.2, 0.3, 0.4, 0.5)
INTRODUCTION = (
    "Gong, Bisht and Xu, “Conformal Prediction for Partial Label Learning”, report mean set sizes "
    "at α = 0.1, and no coverage. Ours are recomputed with their score and rule, but on our own "
    "models, and calibrated on 60% of the test images rather than on held-out training images. "
    "They are no reproduction of the paper's numbers."
)
SCRIPT_NOTE = (
    "These sets are NOT the paper's Eq. 6. As in the authors' script (kalpiree/CP-PLL), each test "
    "image borrows the candidates of an unrelated calibration image, and its set stops at the best "
    "of those; the top label is always kept. Size then depends mostly on ε. That the published "
    "tables came from this script is our inference."
)


def _measured(model: Model, view: View, alphas: tuple[float, ...]) -> pd.DataFrame:
    table = compute.curves(model, Setup(seed=view.seed)).table.iloc[
        [ALPHAS.index(a) for a in alphas]
    ]
    if not view.script_cut:
        return table
    cut = compute.script_cut(model, view.seed, alphas)
    coverage, size = cut["coverage"].to_numpy(), cut["mean_size"].to_numpy()
    placed = verdict(coverage, table["low"], table["high"], table["noise"])
    return table.assign(coverage=coverage, mean_size=size, verdict=placed)


def draw(context: Context) -> None:
    view, figure = context.view, context.view.table + 2
    controls.text(INTRODUCTION)
    with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
        controls.choice(
            "Table", "table", view.table, {n: f"Table {n}: {name}" for n, name in TABLES.items()}
        )
        st.toggle("Cut sets as the authors' script does", **bind("script_cut", view.script_cut))
    if view.script_cut:
        notice(SCRIPT_NOTE)
    published, cell = published_sizes().query("table == @view.table"), FIGURE_CELLS[figure]
    cells = set(zip(published["rho"], published["epsilon"], strict=True))
    models = [
        m for m in context.shelf.where(dataset=cell.dataset, seed=0) if (m.rho, m.epsilon) in cells
    ]
    with st.spinner("Recomputing…"):
        rows = context.each(models, lambda model: _measured(model, view, TABLE_ALPHA).iloc[0])
    caption = f"{provenance(rows)} One split, seed {view.seed}."
    cut = " (script cut)" if view.script_cut else ""
    shown, exact = tables.paper_table(rows, published, f"our size{cut}")
    controls.text(
        f"{caption} ▼ is below the claimed band. A dash is a value that we do not have.", "small"
    )
    st.html(markup.table(shown))
    controls.table_downloads(f"table-{view.table}", shown, exact, caption)

    plotted = [model for model in rows if (model.rho, model.epsilon) == (cell.rho, cell.epsilon)]
    curves = context.each(plotted, lambda model: _measured(model, view, FIGURE_ALPHAS))
    lines = {look_of(model): table for model, table in curves.items()}
    size, coverage = (
        against_alpha(metric, lines, cursor=False) for metric in ("mean_size", "coverage")
    )
    setting = f"ε = {cell.epsilon:g}" + (f", ρ = {cell.rho:g}" if cell.rho > 1 else "")
    size.title = f"Figure {figure}, recomputed{cut}: set size at {setting}"
    coverage.title = f"Coverage of the same sets{cut}"
    show_panel("paper", chart_panel([size, coverage]))
