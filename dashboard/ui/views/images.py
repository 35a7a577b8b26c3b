"""Images: find the hard cases, and open one."""

import pandas as pd
import streamlit as st

from cpll_core.errors import InputError
from cpll_core.trials.evaluation import Trial
from dashboard.content import cards, markup, wording
from dashboard.content.detail import row_detail, row_summary
from dashboard.content.figures.style import look_of
from dashboard.content.scenes import chart_scene
from dashboard.model import compute
from dashboard.model.context import Context
from dashboard.model.entries import Entry, provenance
from dashboard.model.state import FILTERS
from dashboard.ui import controls, downloads, notices
from dashboard.ui.live import show_panel
from dashboard.ui.session import action, bind, change, notice

PER_PAGE = 32
MEANINGS = {
    "all": "test examples",
    "miss": "sets that miss the true label",
    "empty": "empty sets",
    "large": "sets among the largest tenth",
    "disagree": "examples whose top label differs between methods",
    "calibration": "calibration examples, with their likeliest candidate ŷ",
}


def _detail(context: Context, trials: dict[Entry, Trial], row: int) -> None:
    try:
        details = [
            row_detail(trial, look_of(entry), row, [context.view.alpha])
            for entry, trial in trials.items()
        ]
    except InputError as error:
        notice(str(error), "error")
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        if context.pictures is not None and (picture := cards.row_picture(context.pictures, row)):
            st.html(f'<img class="cpll-picture" alt="" src="{picture}">', width="content")
        controls.text(row_summary(next(iter(trials.values())), row), "lead")
    facts = pd.DataFrame([detail.facts for detail in details])
    st.html(markup.table(facts, list(map(look_of, trials))))
    reasons = [
        f"{detail.facts['Method']}: {detail.texts[0]}" for detail in details if detail.texts[0]
    ]
    lines = ["A label is in the set while its score is at most Q.", *reasons]
    st.html("".join(markup.paragraph(line, "small") for line in lines))
    origin = context.origin(trials).having(row=str(row))
    charts = [
        detail.chart.made_by(origin.of([entry]))
        for entry, detail in zip(trials, details, strict=True)
    ]
    show_panel("detail", chart_scene(charts), origin.fields)


def _heading(show: str, count: int, trial: Trial, methods: int) -> str:
    labelled = trial.split.labelled_test_rows
    if show == "miss" and not labelled:
        return "No test row has a true label, so misses cannot be known. Verify some on Your data."
    if show == "disagree" and methods < 2:
        return "Only one method is shown, so there is nothing to disagree with."
    among = ""
    if show == "miss" and labelled < len(trial.split.test_rows):
        among = f", among the {labelled:,} rows that have one"
    advice = "Click one." if count else "Try another filter."
    return f"{count:,} {MEANINGS[show]}{among}. {advice}"


def draw(context: Context) -> None:
    """Draw the page."""
    view = context.view
    controls.sidebar(context, with_cell=True)
    if context.lacks_votes:
        downloads.votes_offer()
        return
    trials = context.each(context.entries, lambda entry: compute.trial(entry, context.setup))
    controls.cell_controls(context)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        focus = controls.focus_control(context, list(trials))
        trial = trials[focus]
        classes = {-1: "All classes", **dict(enumerate(trial.outputs.class_names))}
        label = view.label if view.label in classes else None
        if label != view.label:
            context.skipped[f"There is no class {view.label}, so this shows all classes."] = None
        chosen = bind("label", -1 if label is None else label, lambda k: None if k == -1 else k)
        st.selectbox("Class", list(classes), format_func=classes.__getitem__, width=150, **chosen)
        controls.choice("Show", "show", view.show, FILTERS)
    compared = list(trials) if view.show == "disagree" else [focus]
    notices.choices_and_warnings(context, compared, has_sets=view.show != "disagree")
    with st.container():  # always there, so that an offer does not rebuild what follows
        downloads.picture_offer(context)
    positions = cards.matching_positions(trial, list(trials.values()), view.show, view.alpha, label)
    pages = max(1, -(-len(positions) // PER_PAGE))
    page = min(view.sheet, pages)
    shown = positions[(page - 1) * PER_PAGE : page * PER_PAGE]
    if view.show == "calibration":
        found = cards.candidate_cards(trial, shown)
    elif view.show == "disagree":
        found = cards.disagreement_cards({e.title: t for e, t in trials.items()}, shown)
    else:
        found = cards.set_cards(trial, shown, [view.alpha])
    has_empty = any(card["by_alpha"][0].get("is_empty") for card in found)
    gallery = {
        "title": _heading(view.show, len(positions), trial, len(trials)),
        "cards": cards.with_pictures(found, context.pictures),
        "notes": [wording.empty_set_reason(view.score) if has_empty else ""],
        "clickable": True,
    }
    show_panel("images", {"gallery": gallery}, context.origin([focus]).fields)
    if pages > 1:
        st.number_input(f"Page, of {pages}", 1, pages, width=170, **bind("sheet", page))
    controls.text(provenance(compared), "small")
    if view.image is not None:
        close = action(change, image=None)
        dialog = st.dialog("One example in detail", width="large", on_dismiss=close)
        dialog(_detail)(context, trials, view.image)
