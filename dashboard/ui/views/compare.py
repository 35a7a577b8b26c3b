"""Compare: which method wins where, and then one cell at a time."""

import streamlit as st

from cpll_core.comparison.slices import SLICES
from cpll_core.comparison.stored_sizes import summarised
from cpll_core.trials.summaries import DRAWS, is_averaged_over_draws
from dashboard.content import wording
from dashboard.content.exhibits.boards import in_every_profile
from dashboard.content.exhibits.cell import CELL_TABS
from dashboard.content.exhibits.exhibit import Exhibit
from dashboard.content.exhibits.overview import overview_entries, overview_exhibits
from dashboard.model import compute
from dashboard.model.context import Context
from dashboard.model.entries import provenance
from dashboard.model.state import COMPARISONS
from dashboard.ui import controls, downloads, notices
from dashboard.ui.session import bind

ONE_METHOD_TABS = ("grid", "rules", "profiles")
PLAIN_TABS = ("leaderboard", "groups")  # these show the view's own runs and rule
DRAWN_TABS = (*PLAIN_TABS, "rules", "profiles")
MANY_DRAWS = (
    f"This data has its own split, so the table is a mean over {DRAWS} draws of the verified rows "
    "and of any random scores. Explore, and every chart against α, show the first draw alone."
)


def _overview(context: Context) -> list[Exhibit]:
    view = context.view
    entries = overview_entries(context)
    slices = [name for name, part in SLICES.items() if any(map(part.holds, entries))]
    with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
        controls.profile_control(context)
        st.selectbox(
            "Slice of the grid",
            slices if view.slice in slices else [*slices, view.slice],
            format_func=lambda name: SLICES[name].title,
            width=380,
            **bind("slice", view.slice),
        )
        if summarised(context.catalog).where(profile=view.profile, is_default=False):
            st.toggle("Add the baselines and the ceiling", **bind("baselines", view.baselines))
    with st.spinner("Measuring…"):
        return overview_exhibits(context)


def _one_cell(context: Context) -> list[Exhibit]:
    tab = context.view.compare
    controls.sidebar(context, with_cell=True)
    if context.lacks_votes:
        downloads.votes_offer()
        return []
    entries = list(context.each(context.entries, compute.outputs_of))
    with st.container(horizontal=True, vertical_alignment="bottom"):
        controls.cell_controls(context)
        if tab in ONE_METHOD_TABS:
            entries = [controls.focus_control(context, entries)]
    notices.choices_and_warnings(context, entries, has_sets=tab in PLAIN_TABS)
    with st.spinner("Measuring…"):
        exhibits = CELL_TABS[tab](context, entries)
    outputs = compute.outputs_of(entries[0])
    if tab in DRAWN_TABS and is_averaged_over_draws(outputs, context.setup):
        exhibits = [*exhibits, Exhibit("draws", {}, small_print=MANY_DRAWS)]
    if tab not in PLAIN_TABS:
        return exhibits
    sampling = wording.sampling_note(context.setup, compute.curves(entries[0], context.setup))
    return [*exhibits, Exhibit("sampling", {}, small_print=f"{provenance(entries)} {sampling}")]


def draw(context: Context) -> None:
    """Draw the page."""
    tabs = dict(COMPARISONS)
    has_profiles = len({run.profile for run in in_every_profile(context)}) > 1
    if not has_profiles and context.view.compare != "profiles":
        del tabs["profiles"]
    controls.choice("Comparison", "compare", context.view.compare, tabs)
    exhibits = _overview(context) if context.view.compare == "overview" else _one_cell(context)
    for exhibit in exhibits:
        controls.show(exhibit)
