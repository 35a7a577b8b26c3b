"""Finding runs, among the shipped ones and the user's."""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cpll_core.data.candidates import KINDS, USUAL_KIND, CandidateKind
from cpll_core.data.grid import CEILING, SHIPPED_TITLES, method_title
from cpll_core.data.registry import DATASETS
from cpll_core.errors import DamagedRunWarning, InputError
from cpll_core.files.storage import shipped_folder, user_runs_folder
from cpll_core.runs.methods import BASELINES
from cpll_core.runs.profiles import KNOWN_PROFILES, USUAL_PROFILE, profile_named
from cpll_core.runs.run import Meta, Run, candidate_kind
from cpll_core.runs.run_file import read_meta, read_run
from cpll_core.runs.variants import base_method, name_variants

IDENTITY = ["dataset", "profile", "method", "epsilon", "rho", "seed", "epochs", "source"]
ACROSS_SEEDS = ["dataset", "profile", "rho", "epsilon", "method", "epochs", "candidates"]
COLUMNS = [*IDENTITY, "accuracy", "path", "candidates", "name", "device"]
SUMMARY = "summary"  # the source of a run whose fair sizes are shipped without its outputs
SOURCES = (SUMMARY, "shipped", "user")  # from the least to the most preferred


@dataclass(frozen=True)
class RunEntry:
    """What the catalogue knows of one run, without loading its outputs."""

    dataset: str
    profile: str
    method: str
    epsilon: float | None
    rho: float
    seed: int
    epochs: int
    source: str
    accuracy: float | None
    path: str
    candidates: str
    name: str  # the method as its author writes it
    modified: int  # the file's time, so that caches see a rewritten file as another entry
    device: str = ""  # the one that trained it, if the run records that
    # Its position among the catalogue's other methods and among its profiles, to choose a colour
    method_number: int = field(default=0, compare=False, repr=False)
    profile_number: int = field(default=0, compare=False, repr=False)

    @property
    def kind(self) -> CandidateKind:
        """The kind of candidates that it was trained on."""
        return KINDS[self.candidates]

    @property
    def is_baseline(self) -> bool:
        """Whether its method is one of the five baselines, or the ceiling."""
        return self.method in BASELINES

    @property
    def is_default(self) -> bool:
        """Whether it is shown when the user names no method."""
        return _is_default(self.method, self.source)

    @property
    def is_rival(self) -> bool:
        """Whether it is ranked. The ceiling is not."""
        return base_method(self.method) != CEILING

    @property
    def has_outputs(self) -> bool:
        """Whether it can be loaded."""
        return self.source != SUMMARY

    @property
    def key(self) -> str:
        """The method, with its profile where that is not the data's default one."""
        is_default = profile_named(self.profile).is_default
        return self.method if is_default else f"{self.method}@{self.profile}"

    @property
    def title(self) -> str:
        """`key` as it is shown to people."""
        return self.name if self.key == self.method else f"{self.name} ({self.profile})"

    def load(self) -> Run:
        """Read the run's file."""
        if not self.has_outputs:
            raise InputError(lacking_outputs([self]))
        return read_run(self.path)


def _is_default(method: str, source: str) -> bool:
    return source == "user" or method not in BASELINES


def usual_runs(runs: pd.DataFrame) -> pd.DataFrame:
    """The rows of `list_runs` that are shown by default: the paper's five and the user's."""
    return runs.loc[list(map(_is_default, runs["method"], runs["source"]))]


def lacking_outputs(entries: Sequence[RunEntry]) -> str:
    """Say that these runs ship without outputs, and how to train them in the first cell."""
    first = entries[0]
    cell = [entry for entry in entries if cell_order(entry) == cell_order(first)]
    methods = " ".join(dict.fromkeys(entry.method for entry in cell))
    command = f"cpll-train run --dataset {first.dataset} --epsilon {first.epsilon:g}"
    if first.rho != 1:
        command += f" --rho {first.rho:g}"
    if first.candidates != USUAL_KIND:
        command += f" --candidates {first.candidates}"
    if first.profile != USUAL_PROFILE:
        command += f" --profile {first.profile}"
    names = ", ".join(dict.fromkeys(entry.name for entry in entries))
    cells = len(set(map(cell_order, entries)))
    where, which = ("this cell", "them") if cells == 1 else (f"{cells} cells", "the first cell's")
    return (
        f"In {where}, only the overview's fair sizes are shipped for {names}, and not the "
        f"outputs. To make {which}, run: {command} --method {methods}"
    )


def load_whole(entries: Iterable[RunEntry]) -> dict[RunEntry, Run]:
    """Load the runs. A damaged one, which a scan cannot notice, is skipped with a warning."""
    loaded = {}
    for entry in entries:
        try:
            loaded[entry] = entry.load()
        except InputError as error:
            warnings.warn(str(error), DamagedRunWarning, stacklevel=2)
    return loaded


def _position(name: str, known: Iterable[str]) -> tuple[int, str]:
    """Sorts known names in their own order, and all others after them."""
    names = list(known)
    return (names.index(name) if name in names else len(names)), name


@dataclass(frozen=True, eq=False)
class Catalog:
    """Runs that can be loaded, and a message for each file that cannot or that is renamed."""

    runs: pd.DataFrame  # the columns of `list_runs`
    damaged: tuple[str, ...] = ()

    @cached_property
    def entries(self) -> list[RunEntry]:
        """The `preferred` runs: the known profiles first, and methods in the paper's order."""
        entries = []
        methods = sorted(set(self.runs["method"]) - SHIPPED_TITLES.keys())
        profiles = sorted(set(self.runs["profile"]), key=lambda p: _position(p, KNOWN_PROFILES))
        for row in preferred(self.runs).to_dict("records"):
            row["method_number"] = _position(row["method"], methods)[0]
            row["profile_number"] = profiles.index(row["profile"])
            row |= {name: None for name in ("epsilon", "accuracy") if np.isnan(row[name])}
            with suppress(FileNotFoundError):  # deleted since the scan
                entries.append(RunEntry(**row, modified=Path(row["path"]).stat().st_mtime_ns))
        return sorted(
            entries,
            key=lambda entry: (
                _position(entry.profile, KNOWN_PROFILES),
                _position(base_method(entry.method), SHIPPED_TITLES),
                entry.method,
                entry.epsilon or 0,
            ),
        )

    @cached_property
    def datasets(self) -> list[str]:
        """The data sets with runs, the built-in ones first."""
        names = {entry.dataset for entry in self.entries}
        return sorted(names, key=lambda name: _position(name, DATASETS))

    def profiles(self, **wanted: object) -> list[str]:
        """The profiles of the entries that `where` finds, the known ones first."""
        return list(dict.fromkeys(entry.profile for entry in self.where(**wanted)))

    def where(self, **wanted: object) -> list[RunEntry]:
        """The entries whose attributes have exactly these values."""
        return [
            entry
            for entry in self.entries
            if all(getattr(entry, name) == value for name, value in wanted.items())
        ]

    def values(self, name: str, **wanted: object) -> list[Any]:
        """The sorted values that one numeric attribute takes among those entries."""
        found = {getattr(entry, name) for entry in self.where(**wanted)}
        return sorted(found, key=lambda value: value or 0)

    def seeds_of(self, entry: RunEntry) -> list[RunEntry]:
        """The entries that differ from this one in their training seed alone, itself included."""
        return self.where(**{name: getattr(entry, name) for name in ACROSS_SEEDS})


def cell_order(entry: RunEntry) -> tuple[object, ...]:
    """A key that sorts entries by their cell, with uniform candidates first."""
    kind = list(KINDS).index(entry.candidates)
    return entry.dataset, entry.profile, kind, entry.rho, entry.epsilon or 0


def seed_groups(catalog: Catalog) -> Iterator[list[RunEntry]]:
    """The catalogue's runs, cell by cell, with each method's training seeds together."""
    for entry in sorted(catalog.entries, key=cell_order):
        if (seeds := catalog.seeds_of(entry))[0] == entry:
            yield seeds


def by_profile(entries: Iterable[RunEntry]) -> dict[str, list[RunEntry]]:
    """The entries of each profile, in the order given."""
    groups: dict[str, list[RunEntry]] = {}
    for entry in entries:
        groups.setdefault(entry.profile, []).append(entry)
    return groups


def without_votes(runs: pd.DataFrame) -> pd.DataFrame:
    """The rows of `list_runs` that can be measured with no download of people's votes."""
    return runs[[not KINDS[name].is_voted for name in runs["candidates"]]]


@lru_cache(maxsize=8192)
def _cached_meta(path: Path, modified: int, size: int) -> Meta:
    return read_meta(path)


def _separate_data_sets(rows: list[Meta]) -> list[str]:
    """Rename data sets that share a name but not their data, except the latest. Returns notes."""
    latest: dict[tuple[str, bool], str] = {}
    messages = {}
    for row in sorted(rows, key=lambda row: -row["modified"]):
        if digest := row.get("data_digest"):
            name = row["dataset"]
            # Pictures are scaled to another size for pixels, so their digest differs anyway.
            has_pixels = profile_named(row["profile"]).has_pixels
            if latest.setdefault((name, has_pixels), digest) != digest:
                row["dataset"] = f"{name}-{str(digest)[:6]}"
                messages[row["dataset"]] = (
                    f"Runs named '{name}' come from different data, so earlier ones are listed as "
                    f"'{row['dataset']}'. `cpll-train run --dataset NAME` gives data its own name."
                )
    return list(messages.values())


def run_row(meta: Meta, source: str, path: Path) -> Meta:
    """A run's record, with all that `list_runs` says of it."""
    return meta | {
        "source": source,
        "path": str(path),
        "candidates": candidate_kind(meta),
        "name": str(meta.get("name", method_title(meta["method"]))),
        "device": str(meta.get("device", "")),
    }


def runs_table(rows: Sequence[Meta]) -> pd.DataFrame:
    """Rows of `run_row` in the columns and the order of `list_runs`."""
    runs = pd.DataFrame(rows, columns=COLUMNS).astype({"epsilon": float, "accuracy": float})
    return runs.sort_values(IDENTITY, ignore_index=True)


def scan_runs() -> Catalog:
    """Look through the shipped runs and the user's. Unchanged files are not read again."""
    return scan_folders({"shipped": shipped_folder() / "runs", "user": user_runs_folder()})


def scan_folders(folders: Mapping[str, Path]) -> Catalog:
    """Look through the runs in some folders, which are given by the name of their source."""
    rows = []
    damaged = []
    for source, folder in folders.items():
        for path in sorted(folder.rglob("[!.]*.npz")):
            try:
                stat = path.stat()
                meta = _cached_meta(path, stat.st_mtime_ns, stat.st_size)
            except (InputError, OSError) as error:
                damaged.append(str(error))
            else:
                rows.append(run_row(meta, source, path) | {"modified": stat.st_mtime_ns})
    damaged += _separate_data_sets(rows)
    name_variants(rows)
    return Catalog(runs_table(rows), tuple(damaged))


def list_runs() -> pd.DataFrame:
    """List the shipped runs, and yours in the folder `CPLL_RUNS`.

    Returns:
        A row per run. `dataset`, `profile`, `method`, `epsilon`, `rho`, `seed`, `epochs`, `source`
        and `candidates` identify it, as `load_run` takes them. `candidates` is uniform, instance,
        noisy, human or real, and `epsilon` is NaN for the last two. `accuracy` is top-1, `path`
        the file, `name` the method with its capitals, and `device` what trained it. A damaged
        file is skipped, with a warning. Runs of one method with different settings are listed as
        different methods, such as "proden" and "proden~relu=true".

    >>> runs = list_runs().query("source == 'shipped' and dataset == 'fashion-mnist'")
    >>> sorted(set(runs["epsilon"]))
    [0.1, 0.3, 0.5, 0.7, 0.9]
    """
    catalog = scan_runs()
    for message in catalog.damaged:
        warnings.warn(message, DamagedRunWarning, stacklevel=2)
    return catalog.runs


def preferred(runs: pd.DataFrame) -> pd.DataFrame:
    """Of the copies of one run, keep the one from the most preferred of `SOURCES`."""
    ranked = runs.sort_values("source", key=lambda sources: sources.map(SOURCES.index))
    return ranked.drop_duplicates([*IDENTITY[:-2], "candidates"], keep="last").sort_index()


def narrow(runs: pd.DataFrame, **wanted: object) -> pd.DataFrame:
    """Keep the runs with the wanted values (one, or a list; None for any), or say what exists."""
    for column, value in wanted.items():
        if value is None:
            continue
        matches = np.zeros(len(runs), dtype=bool)
        for item in value if isinstance(value, list | tuple) else [value]:
            if isinstance(item, str) or column in ("dataset", "method", "profile", "source"):
                name = str(item).strip().lower()
                found = (runs[column] == name).to_numpy()
                if column == "method":  # a method's plain name stands for its variants too
                    found = found | (runs[column].map(base_method) == name).to_numpy()
            else:
                found = np.isclose(
                    runs[column].to_numpy(float), np.array(item, float), equal_nan=True
                )
            if not found.any():
                present = ", ".join(map(str, sorted(runs[column].unique()))) or "none"
                raise InputError(f"No run matches {column} = {item!r}. Available: {present}.")
            matches |= found
        runs = runs[matches]
    return runs


def load_run(
    dataset: str,
    method: str,
    epsilon: float | None = None,
    rho: float = 1,
    profile: str | None = None,
    seed: int = 0,
    *,
    epochs: int | None = None,
    source: str | None = None,
    candidates: str | None = None,
) -> Run:
    """Load one of the runs that `list_runs` lists.

    Args:
        dataset: "cifar10", "cifar100", "fashion-mnist", or the name of your own data.
        method: such as "proden", in any letter case, or a variant such as "proden~relu=true".
        epsilon: the ε that it was trained at. Leave it out for people's or real candidate sets.
        rho: the largest training class over the smallest.
        profile: the kind of network. By default the only one, or else "frozen".
        seed: the training seed.
        epochs: how long it trained, if several runs differ in that.
        source: "shipped" or "user". By default yours, if it has the same settings.
        candidates: the kind that it was trained on. By default the only one, or else "uniform".

    Returns:
        A `Run`, with `.probs` (N × K), `.labels` (N,), `.class_names` and `.meta`.

    >>> load_run("fashion-mnist", "proden", epsilon=0.5).probs.shape
    (10000, 10)
    """
    matches = narrow(
        list_runs(),
        dataset=dataset,
        profile=profile,
        method=method,
        rho=rho,
        epsilon=np.nan if epsilon is None else epsilon,
        seed=seed,
        epochs=epochs,
        source=source,
        candidates=candidates,
    )
    defaults = {
        "profile": USUAL_PROFILE,
        "candidates": USUAL_KIND,
        "method": method.strip().lower(),
    }
    for column, usual in defaults.items():
        found = sorted(matches[column].unique())
        if len(found) > 1 and usual not in found:
            raise InputError(f"Several runs match. Give {column}, one of: {', '.join(found)}.")
        matches = matches[matches[column] == usual] if len(found) > 1 else matches
    chosen = preferred(matches).iloc[0]
    run = read_run(chosen["path"])
    run.meta["source"] = chosen["source"]
    return run
