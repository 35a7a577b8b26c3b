"""Learn: six steps on real pictures, with one idea and one control each."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import streamlit as st

from cpll_core.data import DATASETS
from cpll_core.experiments.evaluation import Trial
from dashboard import compute, controls, gallery, markup, panels, wording
from dashboard.detail import row_detail
from dashboard.entries import provenance
from dashboard.figures.style import Json, look_of
from dashboard.live import chart_panel, show_panel
from dashboard.session import Context, bind, change
from dashboard.state import ALPHAS, LESSON_STEPS, View, default_dataset, settle

EXAMPLES = 8


def _trial(context: Context) -> Trial:
    return compute.trial(context.entries[0], context.setup)


def _show(context: Context, panel: Json) -> None:
    show_panel("lesson", panel, context.setting(context.entries))


def _drawn_at(view: View) -> float:
    return float(
        (view.epsilon or 0) if view.calibration_epsilon is None else view.calibration_epsilon
    )


def _candidate_gallery(context: Context, with_guess: bool, title: Callable[[Trial], str]) -> None:
    st.slider(
        controls.EPSILON_LABEL,
        0.0,
        1.0,
        step=0.01,
        width=480,
        **bind("calibration_epsilon", _drawn_at(context.view), key="lesson_epsilon"),
    )
    trial = _trial(context)
    cards = gallery.candidate_cards(trial, np.arange(2 * EXAMPLES), with_guess)
    pictured = gallery.with_pictures(cards, panels.pictures_for(context))
    _show(context, {"gallery": {"title": title(trial), "cards": pictured}})


def _candidates(context: Context) -> None:
    _candidate_gallery(
        context,
        False,
        lambda t: (
            f"A picture has {t.calibration.candidates.sum(1).mean():.1f} candidates on average."
        ),
    )


def _guess(context: Context) -> None:
    _candidate_gallery(
        context,
        True,
        lambda t: f"ŷ is the true label for {t.label_accuracy:.1%} of the calibration pictures.",
    )


def _score(context: Context) -> None:
    trial = _trial(context)
    # From a sure picture to an unsure one, so that the sums climb at different speeds
    by_doubt = np.argsort(-trial.calibration.scored.ascending[:, -1])
    positions = by_doubt[(np.linspace(0.55, 0.995, EXAMPLES) * len(by_doubt)).astype(int)]
    cards = gallery.with_pictures(
        gallery.candidate_cards(trial, positions), panels.pictures_for(context)
    )
    shown = next((card for card in cards if card["row"] == context.view.image), cards[-2])
    chart = row_detail(trial, look_of(context.entries[0]), shown["row"], None).chart
    chart.title = f"The probabilities and their running sum, for the {shown['title']}"
    choices = {
        "title": "Click a picture.",
        "cards": cards,
        "clickable": True,
        "chosen": shown["row"],
    }
    _show(context, chart_panel([chart]) | {"gallery": choices})


def _quantile(context: Context) -> None:
    histogram = panels.histograms(context.entries[0], context.setup)[0]
    _show(context, chart_panel([histogram]) | {"slider": panels.slider(context.view)})


def _sets(context: Context) -> None:
    results = panels.cell_curves(context)
    panel = {"slider": panels.slider(context.view), "headline": wording.headline(results)}
    _show(context, panel | {"gallery": panels.preview(context, results)})


def _failure(context: Context) -> None:
    rules = {"cp-pll": "The paper's rule", "debiased": "The debiased rule"}
    controls.choice("Rule", "rule", context.view.rule, rules)
    chart = panels.epsilon_charts(context, panels.cell_curves(context))[1].at(
        ALPHAS.index(context.view.alpha)
    )
    chart.title = f"Coverage with the score lac, at α = {context.view.alpha:g}"
    chart.layout["shapes"] = []
    chart.layout["yaxis"]["range"] = [max(0, 0.7 - context.view.alpha), 1.01]
    _show(context, chart_panel([chart]))


@dataclass(frozen=True)
class Step:
    """One step of the lesson. `destination` is the view that its `invitation` opens."""

    name: str
    idea: str
    draw: Callable[[Context], None]
    invitation: str
    destination: dict[str, Any]


STEPS = (
    Step(
        "Candidates",
        "In partial-label learning, nobody says what a picture shows. It comes with candidates: "
        "the true label, hidden among false ones. Raise ε, and more false labels slip in. You can "
        "see the true label in bold; the model never does.",
        _candidates,
        "Browse more candidate sets",
        {"page": "images", "show": "calibration"},
    ),
    Step(
        "The calibration label",
        "To learn how far to trust a trained model, we set aside pictures that it has not seen. "
        "They have no true labels either, so the paper takes the candidate that the model likes "
        "best, ŷ. Raise ε, and the model's own mistakes get picked more often.",
        _guess,
        "See ŷ for every calibration picture",
        {"page": "images", "show": "calibration"},
    ),
    Step(
        "The score",
        "Line up the labels from the likeliest down, and add up their probabilities. A label's "
        "score is the running sum when you reach it: how much belief you must collect to get that "
        "far. Each calibration picture gives one number, the score of its ŷ.",
        _score,
        "Open the pictures that the methods disagree on",
        {"page": "images", "show": "disagree"},
    ),
    Step(
        "The quantile",
        "Here are all those scores. Choose α, the share of misses that you accept. The threshold "
        "Q is the score that all but α of them stay under. Fewer misses push Q towards 1.",
        _quantile,
        "Explore the scores of all methods",
        {"chart": "scores"},
    ),
    Step(
        "The set",
        "For a new picture, keep every label whose score is at most Q. That is its prediction "
        "set. New pictures are like the calibration ones, so about 1 − α of the sets should hold "
        "the true label. A smaller α buys more hits with larger sets.",
        _sets,
        "Compare the sets of all methods",
        {},
    ),
    Step(
        "When the promise fails",
        "Q was fitted to ŷ, which never scores worse than the true label. When ŷ is often wrong, "
        "Q is too low and coverage drops out of the claimed band, above all with the score lac, "
        "which is 1 − the probability. The debiased rule estimates the real miss rate from the "
        "candidates instead. It needs false candidates to be uniform, as they are here.",
        _failure,
        "Watch it fail for all methods",
        {"chart": "epsilon"},
    ),
)


def _lesson_context(context: Context) -> Context:
    """One plain model with pictures, whatever was chosen on the other pages."""
    view = context.view
    catalog = context.catalog
    has_pictures = view.dataset in DATASETS and panels.pictures_for(context) is not None
    last = view.step == LESSON_STEPS
    lesson = View(
        dataset=view.dataset if has_pictures else default_dataset(catalog),
        methods=("proden",),
        alpha=view.alpha,
        seed=view.seed,
        image=view.image,
        calibration_epsilon=view.calibration_epsilon if view.step <= 2 else None,
        score="lac" if last else "aps",
        rule="debiased" if last and view.rule == "debiased" else "cp-pll",
    )
    return Context(settle(lesson, catalog), catalog, skipped=context.skipped)


def draw(context: Context) -> None:
    """Draw the page."""
    number = context.view.step
    lesson = _lesson_context(context)
    step = STEPS[number - 1]
    controls.choice("Step", "step", number, {i: f"{i} · {s.name}" for i, s in enumerate(STEPS, 1)})
    controls.text(step.idea, "lead")
    step.draw(lesson)
    with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
        if number < LESSON_STEPS:
            st.button(
                f"Next: {STEPS[number].name.lower()}",
                type="primary",
                on_click=change,
                kwargs={"step": number + 1},
            )
        destination = replace(lesson.view, methods=(), image=None, **step.destination)
        st.html(markup.link(step.invitation, destination.link()), width="content")
    entry = lesson.entries[0]
    trained = "" if number == LESSON_STEPS else f", trained at ε = {lesson.view.epsilon:g}"
    dataset = lesson.dataset_titles[lesson.view.dataset]
    controls.text(f"{entry.title} on {dataset}{trained}. {provenance([entry])}", "small")
