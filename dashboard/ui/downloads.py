"""Buttons that fetch missing pictures and votes. Nothing is fetched without a click.

A download has its own thread, so that it continues through reruns, and all visitors share it.
"""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from threading import Lock

import streamlit as st

from cpll_core.data.download import Progress
from cpll_core.data.human import VOTES, download_human
from cpll_core.data.registry import DATASETS, dataset_title
from cpll_core.data.store import download_dataset
from dashboard.model.context import Context
from dashboard.ui.session import notice

MISSING_VOTES = (
    "This view calibrates on people's votes on the test images (CIFAR-10H), which are not on this "
    "machine yet. Download them below. If you have the file already, run "
    "`cpll data import cifar10h cifar10h-counts.npy`."
)
Fetch = Callable[[str, Progress], object]


@dataclass(frozen=True)
class Download:
    """One attempt, running or ended."""

    progress: Progress
    outcome: Future


DOWNLOADS: dict[str, Download] = {}  # the latest of each name
_starting = Lock()
_threads = ThreadPoolExecutor()


def _start(name: str, fetch: Fetch) -> None:
    with _starting:
        if name not in DOWNLOADS or DOWNLOADS[name].outcome.done():
            progress = Progress()
            DOWNLOADS[name] = Download(progress, _threads.submit(fetch, name, progress))


@st.fragment(run_every=1)
def _follow(download: Download) -> None:
    if download.outcome.done():
        st.rerun()
    progress = download.progress
    share = min(progress.received / progress.total, 1) if progress.total else 0
    st.progress(float(share), f"Downloading: {progress.received / 1e6:.1f} MB so far")


def _offer(name: str, label: str, fetch: Fetch) -> None:
    download = DOWNLOADS.get(name)
    if download and not download.outcome.done():
        _follow(download)
        return
    if download and (error := download.outcome.exception()):
        notice(str(error), "error")
    st.button(label, on_click=_start, args=(name, fetch))


def picture_offer(context: Context) -> None:
    """Offer the data set's pictures, if they are missing."""
    dataset = context.view.dataset
    if dataset in DATASETS and not context.has_pictures(dataset):
        label = f"Download the {dataset_title(dataset)} pictures from their authors (about 170 MB)"
        _offer(dataset, label, download_dataset)


def votes_offer() -> None:
    """Say that the view needs people's votes, and offer them."""
    notice(MISSING_VOTES, "info")
    _offer(VOTES, "Download the votes from their authors (0.8 MB, CC BY-NC-SA 4.0)", download_human)
