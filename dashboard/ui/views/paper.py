"""Paper: Tables 1–4 and Figures 3–6, recomputed beside the published sizes."""

import streamlit as st

from dashboard.content.exhibits.paper import paper_exhibits
from dashboard.model.context import Context
from dashboard.ui import controls
from dashboard.ui.session import bind

TABLES = {1: "CIFAR-10", 2: "CIFAR-100", 3: "CIFAR-10-LT", 4: "CIFAR-100-LT"}
INTRODUCTION = (
    "Gong, Bisht and Xu, “Conformal Prediction for Partial Label Learning”, report mean set sizes "
    "at α = 0.1, and no coverage. Ours are recomputed with their score and rule, but on our own "
    "models, and calibrated on 60% of the test images rather than on held-out training images. "
    "They are not a reproduction of the paper's numbers."
)


def draw(context: Context) -> None:
    """Draw the page."""
    view = context.view
    controls.text(INTRODUCTION)
    with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
        titles = {number: f"Table {number}: {name}" for number, name in TABLES.items()}
        controls.choice("Table", "table", view.table, titles)
        controls.profile_control(context)
        st.toggle("Cut sets as the authors' script does", **bind("script_cut", view.script_cut))
    with st.spinner("Recomputing…"):
        exhibits = paper_exhibits(context)
    for exhibit in exhibits:
        controls.show(exhibit)
