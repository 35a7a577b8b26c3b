"""Paper: Tables 1–4 and Figures 3–6, recomputed beside the published sizes."""

import pandas as pd
import streamlit as st

from cpll_core.experiments.evaluation import Setup
from cpll_core.experiments.published import FIGURE_CELLS, published_sizes
from dashboard import compute, controls, markup, tables
from dashboard.entries import Entry, provenance
from dashboard.figures.curves import against_alpha
from dashboard.figures.style import look_of
from dashboard.live import chart_panel, show_panel
from dashboard.session import Context, bind, notice
from dashboard.state import View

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


def _measured(entry: Entry, view: View, alphas: tuple[float, ...]) -> pd.DataFrame:
    if view.script_cut:
        return compute.script_cut(entry, view.seed, alphas)
    table = compute.curves(entry, Setup(seed=view.seed)).table
    return table[table["alpha"].isin(alphas)]


def draw(context: Context) -> None:
    """Draw the page."""
    view = context.view
    figure = context.view.table + 2
    controls.text(INTRODUCTION)
    with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
        controls.choice(
            "Table", "table", view.table, {n: f"Table {n}: {name}" for n, name in TABLES.items()}
        )
        st.toggle("Cut sets as the authors' script does", **bind("script_cut", view.script_cut))
    if view.script_cut:
        notice(SCRIPT_NOTE)
    published = published_sizes().query("table == @view.table")
    cell = FIGURE_CELLS[figure]
    cells = set(zip(published["rho"], published["epsilon"], strict=True))
    entries = [
        entry
        for entry in context.catalog.where(dataset=cell.dataset, seed=0)
        if (entry.rho, entry.epsilon) in cells
    ]
    with st.spinner("Recomputing…"):
        rows = context.each(entries, lambda entry: _measured(entry, view, TABLE_ALPHA).iloc[0])
    caption = f"{provenance(rows)} One split, seed {view.seed}."
    cut = " (script cut)" if view.script_cut else ""
    table = tables.paper_table(rows, published, f"our size{cut}")
    controls.text(
        f"{caption} ▼ is below the claimed band. A dash is a value that we do not have.", "small"
    )
    st.html(markup.table(table.shown, alarms=table.alarms))
    controls.table_downloads(f"table-{view.table}", table, caption)

    plotted = [entry for entry in rows if (entry.rho, entry.epsilon) == (cell.rho, cell.epsilon)]
    curves = context.each(plotted, lambda entry: _measured(entry, view, FIGURE_ALPHAS))
    lines = {look_of(entry): table for entry, table in curves.items()}
    size, coverage = (
        against_alpha(metric, lines, cursor=False) for metric in ("mean_size", "coverage")
    )
    setting = f"ε = {cell.epsilon:g}" + (f", ρ = {cell.rho:g}" if cell.rho > 1 else "")
    size.title = f"Figure {figure}, recomputed{cut}: set size at {setting}"
    coverage.title = f"Coverage of the same sets{cut}"
    show_panel("paper", chart_panel([size, coverage]))
