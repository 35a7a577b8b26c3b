"""The lesson's steps. Their text is fixed, and `findings` adds the sentences about results."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from cpll_core.data.registry import DATASETS
from cpll_core.trials.captions import CaptionFields
from cpll_core.trials.summaries import SPLITS
from dashboard.content.figures.style import Json
from dashboard.content.lesson import findings
from dashboard.content.panels import along_epsilon
from dashboard.content.scenes import pack
from dashboard.content.stories import FAILURE_EPSILON, TEACHING_METHOD, teaching_view
from dashboard.model.caching import current_catalog, per_entry
from dashboard.model.context import Context
from dashboard.model.entries import Entry, provenance
from dashboard.model.state import LESSON_EPSILONS, View

FAILURE = {"score": "lac", "epsilon": FAILURE_EPSILON, "chart": "shortfall"}


@dataclass(frozen=True)
class Step:
    """One step. Its button, labelled `invitation`, opens the view changed by `destination`."""

    name: str
    idea: str
    show: Callable[[Context], Json]
    invitation: str = ""
    destination: dict[str, Any] = field(default_factory=dict)
    fields: CaptionFields = field(default_factory=dict)  # where its captions differ from the view


STEPS = (
    Step(
        "One label is not enough",
        "A model gives every label a probability, and usually answers with the likeliest. That "
        "answer looks the same whether the model is sure or guessing. A set of labels can say "
        "more: one label for an easy picture, and several for a hard one.",
        findings.one_label,
    ),
    Step(
        "Prediction sets",
        "Give each label a score, 1 − its probability, so that low is good. This score is called "
        "lac. Set aside calibration pictures, and choose α, the share of misses to allow. The "
        "threshold Q is the score that all but α of their true labels stay under. A new picture's "
        "set is every label that scores at most Q. The true one is bold. Click a picture.",
        findings.ordinary_sets,
        fields={"score": "lac", "rule": "oracle"},
    ),
    Step(
        "Coverage",
        "Coverage is the share of sets that hold the true label. The method of the last step, "
        "conformal prediction, promises at least 1 − α. That is an average over splits: ways to "
        "divide the pictures into calibration ones and new ones. A single split can land under it.",
        findings.many_splits,
        fields={"score": "lac", "rule": "oracle", "splits": str(findings.MANY_SPLITS)},
    ),
    Step(
        "Candidates and ŷ",
        "In partial-label learning, nobody says what a picture shows. It comes with candidates: "
        "the true label, and each false one with a chance of ε. This project studies a paper that "
        "finds Q from ŷ, the candidate that the model likes best. We call that the paper's rule. "
        "Only you can see the true label, in bold.",
        findings.candidates,
        "Browse more candidates",
        {"page": "images", "show": "calibration"},
    ),
    Step(
        "The paper's score",
        "The paper uses another score, APS: line up the labels from the likeliest down, and add "
        "up their probabilities until you reach the label. The top label's score is then its own "
        "probability. When that is over Q, the set is empty, so empty sets go to the pictures "
        "that the model is surest of.",
        findings.aps_sets,
        "See the sets of all methods",
    ),
    Step(
        "The failure",
        "The paper claims coverage of at least 1 − α. But ŷ never scores worse than the true "
        "label, so its Q is never higher than the true labels' Q, and can be far lower. Here is "
        "the score lac at α = 0.1, with a model trained and calibrated at each ε.",
        findings.failure,
        "Try it on all methods",
        FAILURE,
        {"score": "lac", "epsilon": "as marked", "splits": str(SPLITS)},
    ),
    Step(
        "The repair",
        "If every false label is equally likely to be a candidate, a set that misses the truth "
        "tends to overlap the candidates less than one that holds it. The debiased rule turns "
        "that overlap into an estimate of the share of misses, and moves Q until the estimate is "
        "α. It needs no true label.",
        findings.repair,
        "Try it on all methods",
        FAILURE | {"rule": "debiased"},
        {"score": "lac", "rule": "as marked", "epsilon": "as marked", "splits": str(SPLITS)},
    ),
    Step(
        "Real candidates",
        "People's wrong labels are not equally likely: they look like the right one. Candidates "
        "alone then cannot tell the coverage, and the debiased rule has no promise. What still "
        "works is to verify the true label of some random pictures, and calibrate with those.",
        findings.real_candidates,
        "Do this for your own model",
        {"page": "data", "flips": "uniform"},
        {"rule": "as marked", "splits": str(SPLITS)},
    ),
)


def lesson_epsilons(number: int) -> list[float]:
    """The values of a step's ε slider, if it has one."""
    return LESSON_EPSILONS if STEPS[number - 1].show is findings.candidates else []


def lesson_context(context: Context) -> Context:
    """One model on ten classes. Of the choices made on other pages, only the profile is kept."""
    view = context.view
    plain = replace(teaching_view(context), step=view.step)
    if lesson_epsilons(view.step):
        plain = replace(plain, lesson_epsilon=view.lesson_epsilon)
    lesson = context.showing(plain)
    if STEPS[view.step - 1].show is findings.real_candidates:
        lesson = lesson.showing(findings.real_view(lesson))
    keys = [run.key for run in lesson.runs_among(lesson.offered) if run.method == TEACHING_METHOD]
    return lesson.showing(replace(lesson.view, methods=tuple(keys)))


def lesson_scene(lesson: Context) -> tuple[Json, CaptionFields]:
    """The scene of a `lesson_context`."""
    view = lesson.view
    step = STEPS[view.step - 1]
    entry = lesson.entries[0]
    plain = replace(view, methods=(), step=View.step, lesson_epsilon=View.lesson_epsilon)
    if lesson_epsilons(view.step):
        plain = replace(plain, calibration_epsilon=view.lesson_epsilon)
    invitation = {
        "label": step.invitation,
        "change": {"link": plain.changed(**step.destination).link()},
    }
    text = {"names": [other.name for other in STEPS], "number": view.step, "idea": step.idea}
    has_met_epsilon = any(seen.show is findings.candidates for seen in STEPS[: view.step])
    trained = f" at ε = {view.epsilon:g}" if has_met_epsilon else ""
    entries = [entry]
    if "epsilon" in step.fields:
        trained = ""
        entries = [cell.entries[0] for cell in along_epsilon(lesson).values()]
    scene = {
        "look": "lesson",
        "lesson": text,
        "onward": text | {"invitation": invitation if step.invitation else None},
        "small": f"The model was trained on {lesson.dataset_titles[view.dataset]}{trained}, by a "
        f"method called {entry.title}. {provenance(entries)} The arrow keys turn the page.",
    }
    return scene | step.show(lesson), lesson.origin([entry]).fields | step.fields


@per_entry(60)
def _packed_step(entry: Entry, view: View, *_files: object) -> str:
    return pack(*lesson_scene(Context(view, current_catalog())))


def packed_step(context: Context) -> str:
    """The scene of the view's step, made once for as long as the downloads stay the same."""
    lesson = lesson_context(context)
    return _packed_step(lesson.entries[0], lesson.view, *map(lesson.has_pictures, DATASETS))
