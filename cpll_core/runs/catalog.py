"""Finding runs, among the shipped ones and the user's."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cpll_core.data import DATASETS
from cpll_core.data.candidates import KINDS, USUAL_KIND, CandidateKind
from cpll_core.data.grid import METHOD_TITLES, method_title
from cpll_core.errors import DamagedRunWarning, InputError
from cpll_core.files.storage import shipped_folder, user_runs_folder
from cpll_core.runs.profiles import KNOWN_PROFILES, USUAL_PROFILE, profile_named
from cpll_core.runs.run import Meta, Run, candidate_kind
from cpll_core.runs.run_file import read_meta, read_run

IDENTITY = ["dataset", "profile", "method", "epsilon", "rho", "seed", "epochs", "source"]
ACROSS_SEEDS = ["dataset", "profile", "rho", "epsilon", "method", "epochs", "candidates"]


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
    modified: int  # so that a rewritten file is another entry
    device: str = ""  # that trained it, if the run says

    @property
    def kind(self) -> CandidateKind:
        """The kind of candidates that it was trained on."""
        return KINDS[self.candidates]

    @property
    def key(self) -> str:
        """The method, with its profile where that is not the data's default one."""
        is_default = profile_named(self.profile).is_default
        return self.method if is_default else f"{self.method}@{self.profile}"

    @property
    def title(self) -> str:
        """The same, for readers."""
        return self.name if self.key == self.method else f"{self.name} ({self.profile})"

    def load(self) -> Run:
        """Read the run's file."""
        return read_run(self.path)


def load_whole(entries: Iterable[RunEntry]) -> dict[RunEntry, Run]:
    """Load the runs. A scan reads only their records, so one may prove damaged: it is skipped."""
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
        for row in preferred(self.runs).to_dict("records"):
            row |= {name: None for name in ("epsilon", "accuracy") if np.isnan(row[name])}
            with suppress(FileNotFoundError):  # deleted since the scan
                entries.append(RunEntry(**row, modified=Path(row["path"]).stat().st_mtime_ns))
        return sorted(
            entries,
            key=lambda entry: (
                _position(entry.profile, KNOWN_PROFILES),
                _position(entry.method, METHOD_TITLES),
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


def _part_namesakes(rows: list[Meta]) -> list[str]:
    """Give each file's runs a data set of their own, and say so. The latest keeps the name."""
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


def scan_runs() -> Catalog:
    """Look through the shipped runs and the user's. Unchanged files are not read again."""
    rows = []
    damaged = []
    for source, folder in (("shipped", shipped_folder() / "runs"), ("user", user_runs_folder())):
        for path in sorted(folder.rglob("[!.]*.npz")):
            try:
                stat = path.stat()
                meta = _cached_meta(path, stat.st_mtime_ns, stat.st_size)
            except (InputError, OSError) as error:
                damaged.append(str(error))
            else:
                found = {"source": source, "path": str(path), "candidates": candidate_kind(meta)}
                found["name"] = str(meta.get("name", method_title(meta["method"])))
                found["device"] = str(meta.get("device", ""))
                rows.append(meta | found | {"modified": stat.st_mtime_ns})
    damaged += _part_namesakes(rows)
    columns = [*IDENTITY, "accuracy", "path", "candidates", "name", "device"]
    runs = pd.DataFrame(rows, columns=columns)
    runs = runs.astype({"epsilon": float, "accuracy": float})
    return Catalog(runs.sort_values(IDENTITY, ignore_index=True), tuple(damaged))


def list_runs() -> pd.DataFrame:
    """A row per run: its identity, accuracy, path and the kind of candidates it was trained on.

    The identity is dataset, profile, method, epsilon, rho, seed, epochs and source. `candidates`
    is uniform, instance, noisy, human or real, and epsilon is NaN for the last two. `name` is the
    method with its capitals, and `device` what trained it. A damaged file is skipped, with a
    warning.
    """
    catalog = scan_runs()
    for message in catalog.damaged:
        warnings.warn(message, DamagedRunWarning, stacklevel=2)
    return catalog.runs


def preferred(runs: pd.DataFrame) -> pd.DataFrame:
    """Of runs that differ only in epochs and source, the longest, and the user's on a tie."""
    ranked = runs.sort_values(["epochs", "source"])
    return ranked.drop_duplicates([*IDENTITY[:-2], "candidates"], keep="last").sort_index()


def narrow(runs: pd.DataFrame, **wanted: object) -> pd.DataFrame:
    """Keep the runs with the wanted values (one, or a list; None for any), or say what exists."""
    for column, value in wanted.items():
        if value is None:
            continue
        matches = np.zeros(len(runs), dtype=bool)
        for item in value if isinstance(value, list | tuple) else [value]:
            if isinstance(item, str) or column in ("dataset", "method", "profile", "source"):
                found = (runs[column] == str(item).strip().lower()).to_numpy()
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
    """Load one run: `.probs` (N × K), `.labels`, `.class_names` and `.meta`.

    Leave `epsilon` out for a run on people's or real candidate sets. Where several runs match,
    this takes the frozen profile, uniform candidates, the most epochs, and the user's on a tie.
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
    for column, usual in (("profile", USUAL_PROFILE), ("candidates", USUAL_KIND)):
        found = sorted(matches[column].unique())
        if len(found) > 1 and usual not in found:
            raise InputError(f"Several runs match. Give {column}, one of: {', '.join(found)}.")
        matches = matches[matches[column] == usual] if len(found) > 1 else matches
    chosen = preferred(matches).iloc[0]
    run = read_run(chosen["path"])
    run.meta["source"] = chosen["source"]
    return run
