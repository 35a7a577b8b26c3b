"""The widgets that several pages share."""

import secrets
from collections.abc import Sequence
from typing import Any

import streamlit as st

from cpll_core.conformal.rules import RULES
from cpll_core.conformal.scores import SCORES, score_kind
from cpll_core.conformal.temperature import FITTED
from cpll_core.data.candidates import KINDS
from cpll_core.runs.profiles import PROFILES
from cpll_core.trials.captions import idle_choices
from cpll_core.trials.evaluation import Setup
from cpll_core.trials.summaries import SPLITS, has_other_splits
from dashboard.content import markup
from dashboard.content.exhibits.exhibit import Exhibit, File
from dashboard.content.scenes import chart_scene
from dashboard.model.context import Context
from dashboard.model.entries import Entry
from dashboard.model.state import (
    ALPHAS,
    CONFIDENCE,
    MAX_CALIBRATION,
    MAX_SEED,
    MAX_SPLITS,
    PEOPLE,
    TEMPERATURES,
    VERIFIED_COUNTS,
    View,
    candidate_kinds,
    default_dataset,
)
from dashboard.ui.live import show_panel
from dashboard.ui.session import action, bind, bind_many, change

EPSILON_LABEL = "ε, the chance that a false label is a candidate"
SLIDERS_WIDTH = 680
DOWNLOAD: dict[str, Any] = {"on_click": "ignore", "icon": ":material/download:"}


def _described(descriptions: dict[str, str]) -> str:
    return "\n\n".join(f"**{name}**: {words}" for name, words in descriptions.items())


RULE_HELP = _described({name: rule.description for name, rule in RULES.items()})
SCORE_HELP = "How poorly a label fits an image.\n\n" + _described(
    {name: score_kind(name).summary for name in SCORES}
)


def text(words: str, kind: str = "") -> None:
    """A paragraph. `kind` is "", "small" or "lead"."""
    st.html(markup.paragraph(words, kind))


def profile_control(context: Context, width: Any = 170, among: Sequence[str] = ()) -> None:
    """The choice of a profile, if there are several. It changes the data set if it has to.

    `among` lists the profiles that the page can show, if it cannot show all.
    """
    catalog = context.catalog
    profiles = among or catalog.profiles()
    if len(profiles) < 2:
        return

    def changes(profile: str) -> dict[str, str]:
        if catalog.where(dataset=context.view.dataset, profile=profile):
            return {"profile": profile}
        return {"profile": profile, "dataset": default_dataset(catalog, profile)}

    shown = context.view.profile if context.view.profile in profiles else profiles[0]
    described = [f"**{name}**: {PROFILES[name]}." for name in profiles if name in PROFILES]
    st.selectbox(
        "Profile",
        profiles,
        width=width,
        help="\n\n".join(["The kind of network. Each is ranked separately.", *described]),
        **bind_many("widget_profile", shown, changes),
    )


def _cell_choices(context: Context, width: Any) -> None:
    view = context.view
    catalog = context.catalog
    titles = context.dataset_titles
    st.selectbox(
        "Data set",
        list(titles),
        format_func=titles.__getitem__,
        width=width,
        **bind("dataset", view.dataset),
    )
    if not context.shown_upload:
        profile_control(context, width)
    if len(kinds := candidate_kinds(view.dataset, catalog, profile=view.profile)) > 1:
        st.selectbox(
            "Trained on",
            kinds,
            format_func=lambda name: KINDS[name].title,
            width=width,
            **bind("candidates", view.candidates),
        )
    if len(rhos := catalog.values("rho", **view.family)) > 1:
        st.selectbox(
            "ρ, imbalance",
            rhos,
            format_func=lambda rho: "1 (even)" if rho == 1 else f"{rho:g}",
            width=width,
            help="The largest training class over the smallest.",
            **bind("rho", view.rho),
        )
    if view.calibrated_on.is_voted and context.has_votes:
        _people_slider(view)
    is_uniform = view.epsilon is not None and view.calibrated_on.is_uniform
    if not context.shown_upload and (context.setup.rule_record.accepts_labels or not is_uniform):
        _verified_slider(context.setup)


def cell_controls(context: Context) -> None:
    """Sliders for α and ε on pages without live ones, unless they change nothing there."""
    idle = context.view.ignored_fields
    with st.container(horizontal=True, wrap=False, gap="medium", width=SLIDERS_WIDTH):
        if "alpha" not in idle:
            alpha_slider(context.view, "stretch")
        if "epsilon" not in idle and len(epsilons := context.epsilons) > 1:
            # The widget remembers a position and not a value, so each list gets its own key.
            chosen = bind("epsilon", context.view.epsilon, key=f"widget_epsilon_{epsilons}")
            st.select_slider(EPSILON_LABEL, epsilons, **chosen)


def _people_slider(view: View) -> None:
    counts = [*sorted({*PEOPLE, view.people or PEOPLE[0]}), "all"]
    st.select_slider(
        "People asked",
        counts,
        width=200,
        help="Every label that one of them gave is a candidate. About 50 saw each image.",
        **bind(
            "people",
            view.people or "all",
            lambda count: None if count == "all" else count,
            key=f"widget_people_{counts}",
        ),
    )


def _verified_slider(setup: Setup) -> None:
    """The number of verified labels. It also changes the rule, if that cannot use the number."""
    rule = setup.rule_record
    counts = sorted({0, *VERIFIED_COUNTS, setup.verified or 0})
    shown = (setup.verified or 0) if rule.accepts_labels else 0

    def changes(count: int) -> dict[str, Any]:
        if count:
            return {"verified": count, "rule": setup.rule if rule.accepts_labels else "assisted"}
        return {"verified": None, "rule": View.rule if rule.uses_labels else setup.rule}

    st.select_slider(
        "Verified labels",
        counts,
        width=200,
        help="Let the rule see the true labels of this many random calibration rows.",
        **bind_many(f"widget_verified_{counts}", shown, changes),
    )


def alpha_slider(view: View, width: Any = 220) -> None:
    """α, on pages that do not follow it live."""
    st.slider(
        "α, the share of misses allowed",
        ALPHAS[0],
        ALPHAS[-1],
        step=0.01,
        width=width,
        **bind("alpha", view.alpha),
    )


def _method_choices(context: Context) -> None:
    view = context.view
    listed = [entry for entry in context.offered if entry in (*context.usual, *context.entries)]
    titles = {entry.key: entry.title for entry in listed}
    # A method of another profile is offered only for as long as the view names it.
    has_other_profiles = any(run.profile != view.profile for run in context.runs_among(listed))
    usual = None if has_other_profiles else {entry.key for entry in context.usual}

    def to_view(keys: list[str]) -> tuple[str, ...]:
        if not keys:  # a page needs a method, so the last one stays selected
            return view.methods
        return () if set(keys) == usual else tuple(keys)

    if len(titles) > 1:
        st.pills(
            "Methods",
            list(titles),
            selection_mode="multi",
            format_func=titles.__getitem__,
            **bind("methods", [entry.key for entry in context.entries], to_view),
        )
    if context.missing_outputs or view.baselines or not all(e.is_default for e in context.offered):
        st.toggle("Baselines and ceiling", **bind("baselines", view.baselines))


def _can_average(context: Context) -> bool:
    upload = context.shown_upload
    return not upload or (upload.accuracy is not None and has_other_splits(upload.outputs))


def _seed_acts(context: Context) -> bool:
    upload = context.shown_upload
    return not upload or "split_seed" not in idle_choices(context.setup, upload.outputs)


def sidebar(context: Context, with_cell: bool = False) -> None:
    """The methods, the score, the rule and further settings. `with_cell` adds the data set."""
    view = context.view
    with st.sidebar:
        if with_cell:
            _cell_choices(context, width="stretch")
        _method_choices(context)
        scores = sorted(SCORES, key=lambda name: score_kind(name).is_rare)
        st.selectbox("Score", scores, help=SCORE_HELP, **bind("score", view.score))
        rules = sorted(RULES, key=lambda name: RULES[name].is_rare)
        st.selectbox("Calibration rule", rules, help=RULE_HELP, **bind("rule", view.rule))
        text(RULES[view.rule].description, "small")
        if RULES[view.rule].takes_confidence or view.confidence:
            sure = bind("confidence", bool(view.confidence), lambda on: CONFIDENCE if on else None)
            st.toggle(f"Be {view.confidence or CONFIDENCE:.0%} sure to reach 1 − α", **sure)
        if with_cell and view.page == "explore" and _can_average(context):
            counts = sorted({1, SPLITS, MAX_SPLITS, view.splits})
            st.selectbox("Splits to average", counts, **bind("splits", view.splits))
        if with_cell and _seed_acts(context):
            st.button(
                "New split",
                on_click=action(change, seed=secrets.randbelow(MAX_SEED) + 1),
                help="Draw other calibration rows and candidates.",
            )
        _temperature_controls(view)
        more = st.expander("More settings", key="more_settings", on_change="rerun")
        if more.open:
            with more:
                _secondary_controls(context)


def _temperature_controls(view: View) -> None:
    choices = {"none": None, "fitted": FITTED, "a number": 1.0}
    if view.offsets:  # offsets are always fitted together with a temperature
        del choices["none"]
    is_number = isinstance(view.temperature, float)
    chosen = "a number" if is_number else view.setup.temperature or "none"
    st.selectbox(
        "Temperature",
        list(choices),
        help="Divides the logits. The paper uses none; **fitted** needs only the candidates.",
        **bind("temperature", chosen, choices.__getitem__),
    )
    if is_number:
        number = bind("temperature", view.temperature, key="widget_temperature_number")
        st.number_input("Divide the logits by", *TEMPERATURES, step=0.1, **number)
    st.toggle(
        "Class offsets",
        help="Adds a number to each class's logit, fitted to the candidates alone. That corrects "
        "a model whose training classes were less even than the calibration rows are.",
        **bind("offsets", view.offsets),
    )


def _candidate_controls(context: Context) -> None:
    view = context.view
    kinds = {name: kind for name, kind in KINDS.items() if kind.exists_for(view.dataset)}
    if view.trained_on.is_plain:
        st.radio(
            "Calibration candidates (not training's)",
            list(kinds),
            format_func=lambda name: kinds[name].title,
            help=_described({kind.title: kind.description for kind in kinds.values()}),
            **bind("flips", view.flips),
        )
    if not view.calibrated_on.has_epsilon:
        return
    drawn_at = view.epsilon if context.setup.epsilon is None else context.setup.epsilon
    epsilon = bind(
        "calibration_epsilon", float(drawn_at or 0), lambda e: None if e == view.epsilon else e
    )
    st.slider(
        "Calibration ε",
        0.0,
        1.0,
        step=0.01,
        help="Changes the calibration candidates, not the model.",
        **epsilon,
    )


def _secondary_controls(context: Context) -> None:
    view = context.view
    size = bind(
        "calibration_size",
        view.calibration_size or MAX_CALIBRATION,
        lambda n: None if n == MAX_CALIBRATION else n,
    )
    st.slider(
        "Calibration rows, at most", 1, MAX_CALIBRATION, help=f"{MAX_CALIBRATION} uses all.", **size
    )
    st.number_input("Seed", 0, MAX_SEED, **bind("seed", view.seed))
    seeds = context.catalog.values("seed", **view.family, rho=view.rho, epsilon=view.epsilon)
    if len(seeds) > 1:
        st.selectbox("Training seed", seeds, **bind("training_seed", view.training_seed))
    upload = context.shown_upload
    if view.epsilon is not None or (upload and upload.outputs.candidates is None):
        _candidate_controls(context)
    st.toggle("Always keep the top label", **bind("keep_top", view.keep_top))
    st.toggle(
        "One threshold per class",
        disabled=not (RULES[view.rule].allows_per_class or view.class_conditional),
        help="Each class is covered 1 − α of the time, given enough verified rows of it. This "
        "needs the rule auto or verified.",
        **bind("class_conditional", view.class_conditional),
    )


def focus_control(context: Context, entries: list[Entry]) -> Entry:
    """Choose one of the entries, and return it."""
    titles = {entry.key: entry.title for entry in entries}
    focus = context.focus(entries)
    st.selectbox(
        "Method",
        list(titles),
        format_func=titles.__getitem__,
        width=150,
        **bind("focus", focus.key),
    )
    return focus


def choice(label: str, name: str, value: object, options: dict) -> None:
    """A row of buttons for the view's field `name`. `options` maps its values to titles."""
    st.pills(
        label,
        list(options),
        format_func=options.__getitem__,
        required=True,
        wrap=True,
        label_visibility="collapsed",
        **bind(name, value),
    )


def download_buttons(files: Sequence[File]) -> None:
    """A row of buttons, one for each file."""
    with st.container(horizontal=True):
        for file in files:
            st.download_button(file.label, file.content, file.name, key=file.name, **DOWNLOAD)


def show(exhibit: Exhibit) -> None:
    """Draw an exhibit: its lead, its charts, its table, its small print and its downloads."""
    if exhibit.above:
        st.html(exhibit.above)
    if exhibit.charts:
        show_panel(exhibit.kind, chart_scene(exhibit.charts), exhibit.fields)
    if exhibit.below:
        st.html(exhibit.below)
    if files := exhibit.files:
        download_buttons(files)
