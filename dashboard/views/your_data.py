"""Your data: upload a model's outputs, see what was understood, and get its sets."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import streamlit as st

from cpll_core.errors import InputError
from cpll_core.experiments.predictions import named_predictor, sets_table
from cpll_core.experiments.report import evaluation_report
from cpll_core.files.export import to_csv
from cpll_core.readers import read_outputs
from cpll_core.readers.description import describe
from cpll_core.readers.labels import AmbiguousLabelsError
from dashboard import compute, controls, markup
from dashboard.assets import web_file
from dashboard.entries import Entry, Upload
from dashboard.session import Context, change, notice
from dashboard.state import UPLOAD, settle
from dashboard.wording import fixed, threshold_text

FORMATS = ["csv", "tsv", "txt", "xlsx", "xlsm", "ods", "parquet", "npz"]
INTRODUCTION = (
    "Upload a model's outputs on rows that it was not trained on: a table with a column of "
    "probabilities per class and a “candidates” column such as cat|dog, or an .npz with “probs” or "
    "“logits”. The columns “label”, “split” and “id” are optional. Only this browser tab sees the "
    "file, and reloading the page forgets it."
)


def _read_upload(ask_again: bool) -> None:
    state = st.session_state
    for key in ("upload", "upload_error", *(["label_base", "ambiguous"] if ask_again else [])):
        state.pop(key, None)
    change(dataset=UPLOAD)
    if (file := state.get("upload_file")) is None:
        return
    base = state.get("label_base")
    name = Path(file.name).name
    try:
        with TemporaryDirectory() as folder:
            path = Path(folder) / name[-60:]
            path.write_bytes(file.getbuffer())
            state["upload"] = Upload(name, read_outputs(path, base))
    except AmbiguousLabelsError:
        state["ambiguous"] = True
    except (InputError, OSError) as error:
        state["upload_error"] = str(error)


def _results(context: Context, entry: Entry) -> None:
    view = context.view
    controls.sidebar(context)
    controls.alpha_slider(view)
    trial = compute.trial(entry, context.setup)
    report = evaluation_report(trial, view.alpha)
    predictor = named_predictor(trial, view.alpha)
    if report["epsilon"] is not None:
        notice(
            f"The file has no candidates, so they are drawn at ε = {report['epsilon']:g}. "
            "Change it under More settings.",
            "info",
        )
    for warning in report["warnings"]:
        notice(warning)
    facts = {
        "Rule": f"{view.score}, {view.rule}",
        "Threshold Q": threshold_text(predictor.tail_mass),
    }
    if audit := report["audit"]:
        facts["Set size"] = fixed(report["mean_size"], 2)
        if report["coverage_source"] == "labels":
            facts["Coverage"] = fixed(report["coverage"])
        facts["Audited coverage (95% interval)"] = (
            f"{fixed(audit['estimate'])} ({audit['low']:.3f} to {audit['high']:.3f})"
        )
    st.html(markup.table(pd.DataFrame([facts])))
    with st.container(horizontal=True):
        st.download_button(
            "Download the sets",
            lambda: to_csv(sets_table(predictor, trial.outputs, trial)),
            "sets.csv",
            "text/csv",
            type="primary",
            on_click="ignore",
        )
        st.download_button(
            "Download the predictor", predictor.to_json(), "predictor.json", on_click="ignore"
        )
        for page in ("explore", "compare", "images"):
            st.button(
                f"Open in {page.title()}", on_click=change, kwargs={"page": page, "dataset": UPLOAD}
            )


def draw(context: Context) -> None:
    """Draw the page."""
    state = st.session_state
    controls.text(INTRODUCTION)
    st.download_button(
        "Download a template",
        web_file("template.csv"),
        "template.csv",
        "text/csv",
        on_click="ignore",
    )
    st.file_uploader(
        "Your model's outputs", FORMATS, key="upload_file", on_change=_read_upload, args=(True,)
    )
    if state.get("ambiguous") and state.get("upload_file"):
        question = (
            "The class numbers fit counting from 0 and from 1. Which number is the first class?"
        )
        st.radio(
            question, [0, 1], index=None, key="label_base", on_change=_read_upload, args=(False,)
        )
    if error := state.get("upload_error"):
        notice(error, "error")
    if upload := context.upload:
        understood = [f"Read {upload.title}.", *describe(upload.outputs)]
        st.html("".join(map(markup.paragraph, understood)))
        view = settle(replace(context.view, dataset=UPLOAD), context.catalog, upload)
        _results(Context(view, context.catalog, upload), upload)
