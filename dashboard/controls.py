"""The widgets that several pages share."""

import secrets
from collections.abc import Sequence

import pandas as pd
import streamlit as st

from cpll_core.conformal.rules import RULES
from cpll_core.conformal.scores import SCORES
from cpll_core.data import DATASETS, dataset_title, download_dataset, pictures_path
from cpll_core.errors import InputError
from cpll_core.experiments.splits import FLIPS
from cpll_core.files.export import to_csv, to_latex
from dashboard import compute, markup
from dashboard.entries import Entry, provenance
from dashboard.figures.style import look_of
from dashboard.markup import Alarms
from dashboard.session import Context, bind, change, notice
from dashboard.state import ALPHAS, MAX_CALIBRATION, MAX_SEED, View
from dashboard.tables import Table

EPSILON_LABEL = "ε, the chance that a false label is a candidate"
RULE_HELP = "\n\n".join(f"**{name}**: {rule.summary}" for name, rule in RULES.items())
SCORE_HELP = (
    "How poorly a label fits an image. **aps**, the paper's, adds up the probabilities down to "
    "that label. **lac** is 1 − its probability. The others are randomized kinds of aps."
)


def text(words: str, kind: str = "") -> None:
    """A paragraph. `kind` is "", "small" or "lead"."""
    st.html(markup.paragraph(words, kind))


def _new_split() -> None:
    change(seed=secrets.randbelow(MAX_SEED) + 1)


def cell_controls(context: Context, with_alpha: bool = False) -> None:
    """The row of controls that choose a cell and a split."""
    view = context.view
    catalog = context.catalog
    rhos = catalog.values("rho", dataset=view.dataset)
    epsilons = catalog.values("epsilon", dataset=view.dataset, rho=view.rho)
    titles = context.dataset_titles
    with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
        st.selectbox(
            "Data set",
            list(titles),
            format_func=titles.__getitem__,
            width=170,
            **bind("dataset", view.dataset),
        )
        if len(rhos) > 1:
            st.selectbox(
                "ρ, imbalance",
                rhos,
                format_func=lambda rho: "1 (even)" if rho == 1 else f"{rho:g}",
                width=130,
                help="The largest training class over the smallest.",
                **bind("rho", view.rho),
            )
        if len(epsilons) > 1:
            # Its own key per list of options: the widget remembers a position, not a value.
            st.select_slider(
                EPSILON_LABEL,
                epsilons,
                width=320,
                **bind("epsilon", view.epsilon, key=f"widget_epsilon_{epsilons}"),
            )
        if with_alpha:
            alpha_slider(view)
        st.button(
            "New split", on_click=_new_split, help="Draw other calibration rows and candidates."
        )


def alpha_slider(view: View) -> None:
    """α, on pages that do not follow it live."""
    st.slider(
        "α, the share of misses allowed",
        ALPHAS[0],
        ALPHAS[-1],
        step=0.01,
        width=220,
        **bind("alpha", view.alpha),
    )


def sidebar(context: Context) -> None:
    """The methods, the score, the rule and further settings."""
    view = context.view
    entries = context.offered
    titles = {entry.key: entry.title for entry in entries}
    with st.sidebar:
        if len(titles) > 1:
            chosen = bind(
                "methods",
                list(view.methods or titles),
                lambda keys: () if len(keys) == len(titles) else tuple(keys),
            )
            st.pills(
                "Methods",
                list(titles),
                selection_mode="multi",
                format_func=titles.__getitem__,
                **chosen,
            )
        st.selectbox("Score", list(SCORES), help=SCORE_HELP, **bind("score", view.score))
        st.selectbox("Calibration rule", list(RULES), help=RULE_HELP, **bind("rule", view.rule))
        more = st.expander("More settings", key="more_settings", on_change="rerun")
        if more.open:
            with more:
                _secondary_controls(context)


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
    seeds = context.catalog.values("seed", dataset=view.dataset, rho=view.rho, epsilon=view.epsilon)
    if len(seeds) > 1:
        st.selectbox("Training seed", seeds, **bind("training_seed", view.training_seed))
    upload = context.shown_upload
    if view.epsilon is not None or (upload and upload.outputs.candidates is None):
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
        kinds = {"uniform": "Uniform", "instance": "Resemble the image"}
        st.radio(
            "False candidates",
            list(FLIPS),
            format_func=kinds.__getitem__,
            help=FLIPS["instance"],
            **bind("flips", view.flips),
        )
    st.toggle("Always keep the top label", **bind("keep_top", view.keep_top))
    st.toggle(
        "One threshold per class",
        disabled=view.rule != "cp-pll",
        help="For long tails, with the rule cp-pll.",
        **bind("class_conditional", view.class_conditional),
    )


def setting_notes(context: Context, entries: list[Entry], more: str = "") -> None:
    """The profile and epochs, and anything unusual about the calibration candidates."""
    view = context.view
    parts = [markup.paragraph(f"{provenance(entries)} {more}", "small")]
    if view.epsilon is not None and view.calibration_epsilon not in (None, view.epsilon):
        differs = (
            f"Calibration ε = {view.calibration_epsilon:g} differs from the training ε = "
            f"{view.epsilon:g}. The band uses the calibration ε."
        )
        parts.append(markup.notice(differs, "info"))
    warnings = context.each(entries, lambda entry: compute.flip_warning(entry, context.setup))
    parts += [markup.notice(warning) for warning in warnings.values() if warning][:1]
    st.html("".join(parts))


def focus_control(context: Context, entries: list[Entry]) -> Entry:
    """Choose one of the entries, and return it."""
    titles = {entry.key: entry.title for entry in entries}
    focus = context.focus(entries)
    st.selectbox(
        "Method",
        list(titles),
        format_func=titles.__getitem__,
        width=170,
        **bind("focus", focus.key),
    )
    return focus


def choice(label: str, name: str, value: object, options: dict) -> None:
    """A row of buttons for the view's field `name`. `options` maps its values to titles."""
    st.segmented_control(
        label,
        list(options),
        format_func=options.__getitem__,
        required=True,
        wrap=True,
        label_visibility="collapsed",
        **bind(name, value),
    )


def table_downloads(name: str, table: Table, caption: str) -> None:
    """CSV has every digit. LaTeX has the table as shown, under a comment with its setting."""
    latex = f"% {' '.join(caption.split())}\n{to_latex(table.shown)}"
    files = {
        "CSV": (f"{name}.csv", "text/csv", to_csv(table.exact)),
        "LaTeX": (f"{name}.tex", "text/plain", latex),
    }
    with st.container(horizontal=True):
        for label, (file, kind, content) in files.items():
            st.download_button(
                label, content, file, kind, key=file, on_click="ignore", icon=":material/download:"
            )


def method_table(frame: pd.DataFrame, entries: Sequence[Entry], alarms: Alarms = ()) -> None:
    """A table with one row per entry, headed by its method's mark."""
    st.html(markup.table(frame, [look_of(entry) for entry in entries], alarms))


def picture_offer(dataset: str) -> None:
    """A button that fetches missing pictures. Nothing is fetched unasked."""
    if dataset not in DATASETS or pictures_path(dataset):
        return
    if st.button(
        f"Download the {dataset_title(dataset)} pictures from their authors (about 170 MB)"
    ):
        try:
            with st.spinner("Downloading…", show_time=True):
                download_dataset(dataset)
        except InputError as error:
            notice(str(error), "error")
        else:
            st.rerun()
