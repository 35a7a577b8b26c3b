"""Images: find the hard cases, and open one."""

import pandas as pd
import streamlit as st

from cpll_core.errors import InputError
from cpll_core.experiments.evaluation import Trial
from dashboard import compute, controls, gallery, notices, panels, wording
from dashboard.detail import row_detail, row_summary
from dashboard.entries import Entry
from dashboard.figures.style import look_of
from dashboard.live import chart_panel, show_panel
from dashboard.session import Context, bind, change, notice
from dashboard.state import FILTERS

PER_SHEET = 32
MEANINGS = {
    "all": "test examples",
    "miss": "sets that miss the true label",
    "empty": "empty sets",
    "large": "sets among the largest tenth",
    "disagree": "examples whose top label differs between methods",
    "calibration": "calibration examples, with their likeliest candidate ŷ",
}


@st.dialog("One example in detail", width="large", on_dismiss=lambda: change(image=None))
def _detail(context: Context, trials: dict[Entry, Trial], row: int) -> None:
    try:
        details = [
            row_detail(trial, look_of(entry), row, context.view.alpha)
            for entry, trial in trials.items()
        ]
    except InputError as error:
        notice(str(error), "error")
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        if (pictures := panels.pictures_for(context)) is not None:
            st.html(
                f'<img class="cpll-picture" alt="" src="{gallery.picture_uri(pictures[row])}">',
                width="content",
            )
        controls.text(row_summary(next(iter(trials.values())), row), "lead")
    controls.method_table(pd.DataFrame([detail.facts for detail in details]), list(trials))
    controls.text(
        "A label is in the set while its score is at most Q. Hatched bars are left out.", "small"
    )
    setting = context.setting(trials) | {"row": str(row)}
    show_panel("detail", chart_panel([detail.chart for detail in details]), setting)


def draw(context: Context) -> None:
    """Draw the page."""
    view = context.view
    controls.cell_controls(context, with_alpha=True)
    controls.sidebar(context)
    trials = context.each(context.entries, lambda entry: compute.trial(entry, context.setup))
    notices.setting_notes(context, list(trials), f"Score {view.score}, rule {view.rule}.")
    filters = st.container(horizontal=True, vertical_alignment="bottom")
    with filters:
        trial = trials[controls.focus_control(context, list(trials))]
        classes = {-1: "All classes", **dict(enumerate(trial.outputs.class_names))}
        label = view.label if view.label in classes else None
        chosen = bind("label", -1 if label is None else label, lambda k: None if k == -1 else k)
        st.selectbox("Class", list(classes), format_func=classes.__getitem__, width=170, **chosen)
        controls.choice("Show", "show", view.show, FILTERS)
    positions = gallery.matching_positions(
        trial, list(trials.values()), view.show, view.alpha, label
    )
    sheets = max(1, -(-len(positions) // PER_SHEET))
    sheet = min(view.sheet, sheets)
    shown = positions[(sheet - 1) * PER_SHEET : sheet * PER_SHEET]
    if view.show == "calibration":
        cards = gallery.candidate_cards(trial, shown)
    else:
        cards = gallery.set_cards(trial, shown, [view.alpha])
    has_empty = any(card["faces"][0].get("is_empty") for card in cards)
    found = {
        "title": f"{len(positions):,} {MEANINGS[view.show]}. "
        + ("Click one." if cards else "Try another filter."),
        "cards": gallery.with_pictures(cards, panels.pictures_for(context)),
        "notes": [wording.empty_set_reason(view.score) if has_empty else ""],
        "clickable": True,
    }
    show_panel("images", {"gallery": found}, context.setting(trials))
    if sheets > 1:
        st.number_input(f"Page, of {sheets}", 1, sheets, width=170, **bind("sheet", sheet))
    notices.picture_offer(view.dataset)
    if view.image is not None:
        _detail(context, trials, view.image)
