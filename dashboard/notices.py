"""What stands above a page's results: their setting, reasons for doubt, and missing downloads."""

from collections.abc import Callable, Sequence

import streamlit as st

from cpll_core.conformal.auditing import CANNOT_BE_KNOWN, NEXT_STEP
from cpll_core.data import DATASETS, dataset_title, download_dataset, pictures_path
from cpll_core.data.human import VOTES, download_human
from cpll_core.errors import InputError
from cpll_core.experiments.report import unknown_coverage
from dashboard import compute, markup
from dashboard.entries import Entry, provenance
from dashboard.session import Context, notice
from dashboard.state import ALPHAS

MISSING_VOTES = (
    "People's votes on the test images (CIFAR-10H) are not on this machine, so these sets are "
    "calibrated on uniform candidates instead. Download the votes below or, offline, run: "
    "cpll data import cifar10h cifar10h-counts.npy"
)


def data_warnings(context: Context, entries: Sequence[Entry], live: bool) -> list[str]:
    """The first entry's with any. Where α is `live`, what depends on it is left to the panel."""
    setup = context.setup
    found = context.each(entries, lambda entry: compute.data_warnings(entry, setup))
    warnings = next(filter(None, found.values()), [])
    entry = next(iter(found))
    curves = compute.curves(entry, setup)
    if not live:
        warnings = [*warnings, *curves.cautions[ALPHAS.index(context.view.alpha)]]
    if curves.coverage_source:
        return warnings
    if live:
        return warnings if setup.uses_labels else [f"{CANNOT_BE_KNOWN} {NEXT_STEP}", *warnings]
    lead = unknown_coverage(compute.trial(entry, setup), context.view.alpha)
    return [lead, *warnings] if lead else warnings


def setting_notes(
    context: Context, entries: Sequence[Entry], more: str = "", live: bool = False
) -> None:
    """The profile and epochs, and anything unusual about the calibration candidates."""
    view = context.view
    parts = [markup.paragraph(f"{provenance(entries)} {more}", "small")]
    if view.epsilon is not None and view.calibration_epsilon not in (None, view.epsilon):
        differs = (
            f"Calibration ε = {view.calibration_epsilon:g} differs from the training ε = "
            f"{view.epsilon:g}. The band uses the calibration ε."
        )
        parts.append(markup.notice(differs, "info"))
    if view.epsilon is not None and view.flips != view.candidates and not context.lacks_votes:
        differs = "These models were trained on uniform flips. Only calibration gets another kind."
        parts.append(markup.notice(differs, "info"))
    parts += map(markup.notice, data_warnings(context, entries, live))
    if context.lacks_votes:
        parts.append(markup.notice(MISSING_VOTES))
    with st.container():  # one element, so that a button here does not rebuild what follows
        st.html("".join(parts))
        if context.lacks_votes:
            label = "Download the votes from their authors (0.8 MB, CC BY-NC-SA 4.0)"
            _download_button(label, lambda: download_human(VOTES))


def picture_offer(dataset: str) -> None:
    """A button that fetches missing pictures. Nothing is fetched unasked."""
    if dataset in DATASETS and not pictures_path(dataset):
        label = f"Download the {dataset_title(dataset)} pictures from their authors (about 170 MB)"
        _download_button(label, lambda: download_dataset(dataset))


def _download_button(label: str, download: Callable[[], object]) -> None:
    if not st.button(label):
        return
    try:
        with st.spinner("Downloading…", show_time=True):
            download()
    except InputError as error:
        notice(str(error), "error")
    else:
        st.rerun()
