"""What a page draws from: the view, the runs, and a visitor's own files."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeVar

from cpll_core.comparison.stored_sizes import outputs_note
from cpll_core.data.human import VOTES, human_path
from cpll_core.data.registry import dataset_title
from cpll_core.data.store import pictures_path
from cpll_core.errors import InputError
from cpll_core.runs.catalog import Catalog, RunEntry
from cpll_core.trials.evaluation import Setup
from cpll_core.trials.splits import default_epsilon
from dashboard.model import compute
from dashboard.model.entries import Entry, Pictures, Upload
from dashboard.model.origin import Origin
from dashboard.model.state import UPLOAD, View, cell_entries, nearest_view

T = TypeVar("T")
E = TypeVar("E", bound=Entry)


@dataclass
class Context:
    """Everything that a page needs, with the lookups that several pages share."""

    view: View
    catalog: Catalog
    upload: Upload | None = None
    skipped: dict[str, None] = field(default_factory=dict)  # notices for the top of the page
    withheld: frozenset[str] = frozenset()  # pictures and votes that a static site leaves out
    model: Upload | None = None  # the served folder, which is also `upload` until one is made
    is_first_run: bool = False  # of the visitor's session

    def showing(self, view: View) -> "Context":
        """The same context with another view, or with the nearest one that exists."""
        return replace(self, view=nearest_view(view, self.catalog, self.upload))

    @cached_property
    def offered(self) -> Sequence[Entry]:
        """The entries of the view's cell."""
        return cell_entries(self.view, self.catalog, self.upload)

    @cached_property
    def usual(self) -> list[Entry]:
        """The entries shown while no method is chosen. Baselines count only if switched on."""
        usual = [entry for entry in self.offered if entry.is_default or self.view.baselines]
        return usual or list(self.offered)

    @cached_property
    def entries(self) -> list[Entry]:
        """The entries of the chosen methods."""
        chosen = self.view.methods
        return [entry for entry in self.offered if entry.key in chosen] if chosen else self.usual

    @cached_property
    def missing_outputs(self) -> str:
        """How to train the methods that have a fair size in this cell but no outputs, if any."""
        if self.shown_upload:
            return ""
        view = self.view
        return outputs_note(self.catalog, **view.family, rho=view.rho, epsilon=view.epsilon)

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
        """Whether the view needs people's votes, which have not been downloaded."""
        return self.view.calibrated_on.is_voted and not self.has_votes

    def has_pictures(self, dataset: str) -> bool:
        """Whether a data set's test pictures can be shown."""
        return dataset not in self.withheld and pictures_path(dataset) is not None

    @cached_property
    def pictures(self) -> Pictures | None:
        """The view's test pictures, or None. A damaged file is reported."""
        if upload := self.shown_upload:
            return upload.folder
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

    def along_epsilon(self, entries: Collection[Entry]) -> list[RunEntry]:
        """The runs that differ from one of these entries in nothing but ε."""
        view = self.view
        chosen = {(run.profile, run.method) for run in self.runs_among(entries)}
        row = self.catalog.where(
            dataset=view.dataset, candidates=view.candidates, rho=view.rho, seed=view.training_seed
        )
        return [run for run in row if (run.profile, run.method) in chosen]

    @cached_property
    def setup(self) -> Setup:
        """The view's setup, with what depends on the data filled in."""
        setup = self.view.setup
        if upload := self.shown_upload:
            epsilon = default_epsilon(upload.outputs) if setup.epsilon is None else setup.epsilon
            return replace(setup, epsilon=epsilon)
        return setup.with_usual_labels()

    def setup_under(self, rule: str) -> Setup:
        """`setup` with another rule, which sees the labels that it would see if it were chosen."""
        setup = replace(self.setup, verified=self.view.verified).with_rule(rule)
        return setup if self.shown_upload else setup.with_usual_labels()

    @cached_property
    def dataset_titles(self) -> dict[str, str]:
        """Every value that the view's `dataset` can take, with its title."""
        titles = {name: dataset_title(name) for name in self.catalog.datasets}
        if self.upload:
            kind = "model" if self.upload.folder else "upload"
            titles[UPLOAD] = f"Your {kind}: {self.upload.title}"
        return titles

    def runs_among(self, entries: Collection[Entry]) -> list[RunEntry]:
        """Those of the entries that are stored runs."""
        return [run for run in self.catalog.entries if run in entries]

    def seeds_of(self, entries: Iterable[Entry]) -> list[Entry]:
        """The entries, each with the runs that differ from it in the training seed alone."""
        if self.shown_upload:
            return list(entries)
        return [
            seed for run in self.runs_among(list(entries)) for seed in self.catalog.seeds_of(run)
        ]

    def origin(
        self, entries: Iterable[Entry], setup: Setup | None = None, splits: int = 1
    ) -> Origin:
        """What makes these entries' sets, under the view's setup or another."""
        return Origin(tuple(entries), setup or self.setup, self.view.alpha).over(splits)

    def each(self, entries: Iterable[E], compute: Callable[[E], T]) -> dict[E, T]:
        """Compute a result for each entry. One that fails is skipped, with a notice."""
        results = {}
        causes: dict[str, None] = {}
        for entry in entries:
            try:
                results[entry] = compute(entry)
            except InputError as error:
                causes[str(error)] = None
        if not results:
            raise InputError(" ".join(causes) or "There is nothing to show for these choices.")
        self.skipped.update(causes)
        return results

    def focus(self, entries: Iterable[Entry]) -> Entry:
        """The entry that the view's `focus` names, or else the first."""
        listed = list(entries)
        return next((entry for entry in listed if entry.key == self.view.focus), listed[0])
