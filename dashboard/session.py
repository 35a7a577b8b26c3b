"""One visitor's view, kept in step with the URL and with the widgets."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

from cpll_core.data import dataset_title, pictures_path
from cpll_core.data.human import VOTES, human_path
from cpll_core.errors import InputError
from cpll_core.experiments.captions import Setting, procedure_setting, runs_setting
from cpll_core.experiments.evaluation import Setup
from cpll_core.experiments.splits import DEFAULT_EPSILON, default_epsilon
from cpll_core.experiments.verification import USUAL_LABELS
from cpll_core.runs.catalog import Catalog, RunEntry
from dashboard import compute, markup
from dashboard.caching import current_catalog
from dashboard.entries import Entry, Upload
from dashboard.state import UPLOAD, View, cell_entries, parse, settle

T = TypeVar("T")
E = TypeVar("E", bound=Entry)

# Choices that point into one data set, or into one list of pictures
_RESETS: dict[str, dict[str, Any]] = {
    "dataset": {"flips": View.flips, "label": None, "image": None, "sheet": 1, "methods": ()},
    "candidates": {"epsilon": View.epsilon, "flips": View.flips, "image": None},
    "show": {"sheet": 1},
    "label": {"sheet": 1},
    "page": {"image": None},
    "step": {"image": None},
}


@dataclass
class Context:
    """What a page draws from."""

    view: View
    catalog: Catalog
    upload: Upload | None = None
    skipped: dict[str, None] = field(default_factory=dict)  # messages, in order and once each
    withheld: frozenset[str] = frozenset()  # downloads to do without, even if they are at hand

    def showing(self, view: View) -> "Context":
        """The same visitor at the nearest view to another one."""
        return replace(self, view=settle(view, self.catalog, self.upload))

    @cached_property
    def offered(self) -> Sequence[Entry]:
        """The entries of the view's cell."""
        return cell_entries(self.view, self.catalog, self.upload)

    @cached_property
    def entries(self) -> list[Entry]:
        """Those of the chosen methods."""
        chosen = self.view.methods
        return [entry for entry in self.offered if not chosen or entry.key in chosen]

    @property
    def shown_upload(self) -> Upload | None:
        """The visitor's upload, while the view shows it."""
        return self.upload if self.view.dataset == UPLOAD else None

    @property
    def has_votes(self) -> bool:
        """Whether people's votes on CIFAR-10 can be used."""
        return VOTES not in self.withheld and human_path(VOTES).exists()

    @property
    def lacks_votes(self) -> bool:
        """Whether the view asks for people's votes, and has to do without."""
        return self.view.flips == "human" and not self.has_votes

    def has_pictures(self, dataset: str) -> bool:
        """Whether a data set's test pictures can be shown."""
        return dataset not in self.withheld and pictures_path(dataset) is not None

    @cached_property
    def pictures(self) -> np.ndarray | None:
        """The view's test pictures, or None. A damaged file is reported."""
        if not self.has_pictures(self.view.dataset):
            return None
        try:
            return compute.pictures(self.view.dataset)
        except InputError as error:
            self.skipped[str(error)] = None
            return None

    @property
    def epsilons(self) -> list[float | None]:
        """The ε of the cells that differ from the view's in nothing else."""
        view = self.view
        return self.catalog.values("epsilon", **view.family, rho=view.rho) or [None]

    @cached_property
    def setup(self) -> Setup:
        """The view's setup, with what depends on the data filled in."""
        setup = self.view.setup
        if upload := self.shown_upload:
            epsilon = default_epsilon(upload.outputs) if setup.epsilon is None else setup.epsilon
            return replace(setup, epsilon=epsilon)
        if self.lacks_votes:
            setup = replace(setup, flips="uniform", people=None)
            if self.view.epsilon is None:
                setup = replace(setup, epsilon=DEFAULT_EPSILON)
        return replace(setup, verified=setup.verified or USUAL_LABELS)

    @cached_property
    def dataset_titles(self) -> dict[str, str]:
        """Every value that the view's `dataset` can take, with its title."""
        titles = {name: dataset_title(name) for name in self.catalog.datasets}
        if self.upload:
            titles[UPLOAD] = f"Your upload: {self.upload.title}"
        return titles

    def runs_among(self, entries: Collection[Entry]) -> list[RunEntry]:
        """Those of the entries that are stored runs."""
        return [run for run in self.catalog.entries if run in entries]

    def setting(self, entries: Collection[Entry], setup: Setup | None = None) -> Setting:
        """What an export of these entries holds, under the view's setup or another."""
        held = runs_setting(self.runs_among(entries))
        if self.upload and self.upload in entries:
            held = {"dataset": "upload", "method": self.upload.title}
        return held | procedure_setting(self.view.alpha, setup or self.setup)

    def each(self, entries: Iterable[E], compute: Callable[[E], T]) -> dict[E, T]:
        """Results per entry. One that fails, as a damaged file does, is named and skipped."""
        results = {}
        for entry in entries:
            try:
                results[entry] = compute(entry)
            except InputError as error:
                self.skipped[str(error)] = None
        if not results:
            raise InputError("There is nothing to show for these choices.")
        return results

    def focus(self, entries: Iterable[Entry]) -> Entry:
        """The entry that the view singles out, or else the first."""
        listed = list(entries)
        return next((entry for entry in listed if entry.key == self.view.focus), listed[0])


def change(**values: Any) -> None:
    """Ask for another view. Call it from a widget's callback."""
    pending = st.session_state.setdefault("pending", {})
    for name in values:
        pending.update(_RESETS.get(name, {}))
    pending.update(values)


def open_context() -> Context:
    """Work out this rerun's view, and write it to the URL."""
    catalog = current_catalog()
    upload = st.session_state.get("upload")
    if not catalog.entries:
        raise InputError("No runs were found. Reinstall the package, or train one with cpll-train.")
    pending = st.session_state.pop("pending", None)
    notices = list[str]()
    # After a click the browser's URL may lag behind. After Back its widgets do, and seem clicked.
    went_back = getattr(get_script_run_ctx(), "is_history_navigation", False)
    if pending is not None and "view" in st.session_state and not went_back:
        view = settle(replace(st.session_state["view"], **pending), catalog, upload)
    else:
        view, notices = parse(st.query_params.to_dict(), catalog, upload)
    st.session_state["view"] = view
    if st.query_params.to_dict() != view.parameters():
        st.query_params.from_dict(view.parameters())
    return Context(view, catalog, upload, dict.fromkeys([*notices, *catalog.damaged]))


def bind(
    name: str, value: Any, to_view: Callable[[Any], Any] = lambda value: value, key: str = ""
) -> dict[str, Any]:
    """Arguments that make a widget show `value`, and change the view's field `name`."""
    key = key or f"widget_{name}"
    st.session_state[key] = value
    return {"key": key, "on_change": lambda: change(**{name: to_view(st.session_state[key])})}


def notice(text: str, kind: str = "warning") -> None:
    """Show a boxed message. `kind` is "info", "warning" or "error"."""
    st.html(markup.notice(text, kind))
