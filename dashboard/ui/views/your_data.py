"""Your data: upload a model's outputs, see what was understood, and get its sets."""

from dataclasses import replace
from functools import partial
from typing import Any

import streamlit as st

from cpll_core.conformal.rules import AUTO
from cpll_core.conformal.sampling import USUAL_LABELS
from cpll_core.errors import InputError
from cpll_core.files.export import to_csv
from cpll_core.models.sheet import sheet_content
from cpll_core.readers.outputs.description import describe
from cpll_core.trials.captions import file_stem
from cpll_core.trials.evaluation import Setup
from cpll_core.trials.narrowed import narrowed_summary, narrowed_table
from cpll_core.trials.predictions import named_predictor, sets_table
from cpll_core.trials.report import evaluation_report, unknown_coverage
from cpll_core.trials.splits import draw_split
from cpll_core.trials.verification import rows_to_verify, sample_size_advice
from dashboard.content import cards, markup, panels
from dashboard.content.control_names import CONTROLS, in_page_terms
from dashboard.content.wording import fixed, threshold_text
from dashboard.model import compute
from dashboard.model.context import Context
from dashboard.model.entries import Upload
from dashboard.model.state import UPLOAD
from dashboard.ui import controls
from dashboard.ui.live import save_button, show_panel
from dashboard.ui.session import action, change, notice
from dashboard.ui.uploads import Source, outputs_key, remove_outputs, take_outputs
from dashboard.ui.views.joined import draw_votes, file_line, joined_table
from dashboard.ui.views.reading import draw_reading
from dashboard.web.assets import web_file

INTRODUCTION = (
    "Upload a model's outputs on rows that it was not trained on: a table with a column of "
    "probabilities per class and a “candidates” column such as cat|dog, or an .npz with “probs” or "
    "“logits”. The columns “label”, “split” and “id” are optional. Only this browser tab sees the "
    "file, and reloading the page forgets it."
)
VERIFY = (
    "A few true labels give a promise that holds for any candidates. Download a sheet of random "
    "rows, and write each one's true label, from the top down and skipping none. It need not be a "
    "candidate, and “can't tell” and “none of these” are answers too. To extend a filled sheet, "
    "upload it and ask for more rows."
)
NO_SAMPLE = (
    "Doubtful rows are not a random sample. You may train your next model on labels that you give "
    "them, but keep those labels out of the sheet of verified labels."
)
DOUBTFUL_CARDS = 10


def _verification(context: Context, upload: Upload, source: Source) -> None:
    split = draw_split(upload.outputs, context.view.seed)
    available = len(split.calibration_rows)
    st.html(markup.heading("Verify some rows") + markup.paragraph(VERIFY))
    with st.container(horizontal=True, vertical_alignment="bottom"):
        usual = min(USUAL_LABELS, available)
        rows = st.number_input("Calibration rows", 1, available, usual, width=170)
        test_rows = st.number_input(
            "Test rows", 0, len(split.test_rows), width=170, help="These measure the coverage."
        )
        chosen = rows_to_verify(split, rows, test_rows)
        content = partial(sheet_content, upload.outputs, chosen, upload.sheet)
        save_button("Download the sheet", "sheet.csv", content)
    controls.text(" ".join(sample_size_advice(rows, context.view.alpha)), "small")
    joined_table(source, "sheet", "The filled sheet")


def _narrowing(context: Context, upload: Upload) -> None:
    outputs = upload.outputs
    alpha = context.view.alpha
    narrowed = compute.narrowed(upload, alpha)
    table = narrowed_table(outputs, narrowed)
    st.html(
        markup.heading("Narrow every row's candidates")
        + markup.paragraph(" ".join(narrowed_summary(outputs, narrowed)))
    )
    doubtful = cards.narrowed_cards(outputs, table.head(DOUBTFUL_CARDS))
    gallery = {
        "title": "The most doubtful rows",
        "cards": cards.with_pictures(doubtful, context.pictures),
        "notes": [""],
    }
    fields = context.origin([upload], Setup()).without("score", "rule", "split_seed").fields
    show_panel("narrowed", {"gallery": gallery}, fields)
    controls.text(NO_SAMPLE, "small")
    st.download_button(
        "Download the narrowed sets",
        lambda: to_csv(table),
        f"{file_stem('narrowed', fields)}.csv",
        on_click="ignore",
    )


def _range_text(low: float, high: float) -> str:
    return f"{low:.3f} to {high:.3f}"


def _facts(report: dict[str, Any], threshold: str) -> dict[str, str]:
    facts = {"Rule": "{score}, {rule}".format(**report), "Threshold Q": threshold}
    facts["Target"] = fixed(1 - report["alpha"], 2)
    if expected := report["expected_coverage"]:
        facts["Expected coverage (95% of draws)"] = _range_text(*expected)
    if audit := report["verified_audit"] or report["audit"]:
        facts["Set size"] = fixed(report["mean_size"], 2)
        if report["coverage_source"] == "labels":
            facts[f"Coverage on {report['labelled_test_rows']:,} rows"] = fixed(report["coverage"])
        if report["coverage_source"]:
            interval = _range_text(audit["low"], audit["high"])
            facts["Audited coverage (95% interval)"] = f"{fixed(audit['estimate'])} ({interval})"
    return facts


def _results(context: Context, upload: Upload) -> None:
    view = context.view
    controls.alpha_slider(view)
    trial = compute.trial(upload, context.setup)
    report = evaluation_report(trial, view.alpha)
    predictor = named_predictor(trial, view.alpha)
    fields = context.origin([upload]).fields
    messages = dict.fromkeys(map(in_page_terms, report["warnings"]), "warning")
    if lead := unknown_coverage(trial, view.alpha):
        messages = {lead: "info"} | messages
    if predictor.explanation:
        messages = {predictor.explanation: "info"} | messages
    if report["epsilon"] is not None:
        drawn = f"The file has no candidates, so they are drawn at ε = {report['epsilon']:g}."
        messages[f"{drawn} Change it under More settings."] = "info"
    facts = _facts(report, threshold_text(predictor.tail_mass))
    small_print = (
        f"These figures and the downloads are of the split with seed {view.seed}. "
        f"The rule's promise: {report['promise']}"
    )
    if trial.coverage_source:
        audit = report["verified_audit"] or report["audit"]
        show_panel("verdict", panels.verdict_scene(context, audit["low"], audit["high"]), fields)
    st.html(
        "".join(map(markup.notice, messages, messages.values()))
        + markup.facts(facts)
        + markup.paragraph(small_print, "small")
    )
    with st.container(horizontal=True):
        st.download_button(
            "Download the sets",
            lambda: to_csv(sets_table(predictor, trial.outputs, trial)),
            f"{file_stem('sets', fields)}.csv",
            on_click="ignore",
        )
        st.download_button(
            "Download the predictor",
            predictor.to_json(),
            f"{file_stem('predictor', fields)}.json",
            on_click="ignore",
        )
        for page in ("explore", "compare", "images"):
            st.button(
                f"Open in {page.title()}",
                on_click=action(change, page=page, dataset=UPLOAD, compare="leaderboard"),
            )


def _needs_reading(source: Source) -> bool:
    """Whether to open “How the file is read”. Two of its choices also apply to the other files."""
    errors = " ".join(source.errors.values())
    is_asked_for = CONTROLS["--label-base"] in errors or CONTROLS["--encoding"] in errors
    return bool(source.error or is_asked_for or source.options or "ignore" in source.roles)


def _uploader() -> None:
    controls.text(INTRODUCTION)
    st.download_button(
        "Download a template", web_file("template.csv"), "template.csv", on_click="ignore"
    )
    # Every file type is accepted here, so that the reader can explain what is wrong with it.
    label = "Your model's outputs: CSV, TSV, xlsx, ods, Parquet or .npz"
    st.file_uploader(label, key=outputs_key(), on_change=action(take_outputs))


def draw(context: Context) -> None:
    """Draw the page."""
    with st.expander("Upload another model's outputs") if context.model else st.container():
        _uploader()
    if source := st.session_state.get("source"):
        file_line("outputs", source.name, source.error, remove_outputs)
        draw_reading(source, is_open=_needs_reading(source))
    if upload := context.upload:
        _draw_upload(context, upload)


def _draw_upload(context: Context, upload: Upload) -> None:
    context = context.showing(replace(context.view, dataset=UPLOAD))
    controls.sidebar(context)
    lines = list(map(in_page_terms, describe(upload.outputs)))
    if upload.folder:
        lines.insert(0, f"{context.dataset_titles[UPLOAD]}.")
    st.html("".join(map(markup.paragraph, lines)))
    source = st.session_state.get("source")
    if source and not upload.folder:
        draw_votes(source, is_needed=upload.as_read.candidates is None)
    with st.container():
        try:
            _results(context, upload)
        except InputError as error:  # the sections below stay, since verifying may be the remedy
            notice(str(error), "error")
            if context.setup.needs_labels and upload.accuracy is None:
                st.button("Use the default rule", on_click=action(change, rule=AUTO))
    if upload.outputs.candidates is None:
        return
    if upload.folder:
        st.button("Verify some rows", on_click=action(change, page="verify"))
    elif source:
        _verification(context, upload, source)
    _narrowing(context, upload)
