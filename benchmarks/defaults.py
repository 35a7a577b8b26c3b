"""What the default score and rule give when a user names nothing but α.

python benchmarks/defaults.py coverage [FILE.mat ...]  # every shipped run, and these files
python benchmarks/defaults.py power [FILE.mat ...]     # where the flip test loses its power
python benchmarks/defaults.py labels [FILE.mat ...]    # `assisted` on few labels

People's votes take part if CIFAR-10H is at hand. Each case is a population of rows. Samples are
drawn from it with replacement, so the true coverage of a threshold is known exactly.
"""

import argparse
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice, product
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
from verified_labels import cross_fitted

from cpll_core import Calibration, CalibrationOptions, Run, Score, load_run, singletons
from cpll_core.conformal.metrics import SetCurves
from cpll_core.conformal.scores import ScoredRows
from cpll_core.data.candidates import KINDS, draw_candidates
from cpll_core.data.human import VOTES, human_path, load_votes, voted_candidates
from cpll_core.data.resemblance import resemblance
from cpll_core.files.export import to_markdown
from cpll_core.runs.catalog import RunEntry, scan_runs
from cpll_core.seeding import stream

ALPHAS = [0.05, 0.1, 0.2]
ROWS = (100, 600, 6000)
LABELS = (0, 100)
LEEWAY = 0.01
MOST_SIZE = 1.15  # times the oracle's, at the median run
# A case gets more draws until its mean coverage is this many standard errors over the floor.
SURE = 2
FEWEST_DRAWS = {100: 40, 600: 60, 6000: 20}
MOST_DRAWS = 2000
HAS_VOTES = human_path(VOTES).exists()

Draw = Callable[[np.ndarray, int], np.ndarray]  # from some rows and a seed to their candidates


@dataclass
class Case:
    name: str
    group: str
    probs: np.ndarray
    labels: np.ndarray
    draw: Draw

    @cached_property
    def curves(self) -> SetCurves:
        scored = ScoredRows(self.probs, Score(CalibrationOptions.score), 0, "test")
        return SetCurves(scored, self.labels, keep_top=False)

    def samples(self, size: int) -> Iterator[tuple[ScoredRows, np.ndarray, np.ndarray]]:
        """Scored rows, their candidates and their labels, without end."""
        rng = stream(size, self.name)
        while True:
            rows = rng.integers(len(self.labels), size=size)
            candidates = self.draw(rows, int(rng.integers(2**31)))
            yield self.curves.scored.subset(rows), candidates, self.labels[rows]

    def measure(self, calibration: Calibration) -> dict[str, np.ndarray]:
        return self.curves.at(calibration.tail_masses(ALPHAS))


def first_labels(labels: np.ndarray, count: int) -> np.ndarray:
    return np.where(np.arange(len(labels)) < count, labels, -1)


def drawn(run: Run, kind: str) -> Draw:
    alike = resemblance(run.dataset, "test")
    epsilon = float(run.epsilon or 0)
    return lambda rows, seed: draw_candidates(
        kind, run.labels[rows], run.classes, epsilon, seed, alike[rows]
    )


def given(candidates: np.ndarray) -> Draw:
    return lambda rows, seed: candidates[rows]


def run_case(entry: RunEntry, kind: str, people: int | None = None) -> Case:
    run = entry.load()
    group = KINDS[kind].title
    if KINDS[kind].is_voted:
        draw = given(voted_candidates(load_votes(), people))
    else:
        draw = drawn(run, kind)
    if KINDS[kind].is_uniform:
        group += ", ε up to 0.5" if entry.epsilon <= 0.5 else ", larger ε"
    name = f"{entry.dataset}/{Path(entry.path).stem}, {kind} {people or ''}".strip()
    return Case(name, group, run.probs, run.labels, draw)


def file_case(path: Path) -> Case:
    fitted = cross_fitted(path)
    probs = fitted.probs.astype(float)
    return Case(path.stem, path.stem, probs, fitted.labels, given(fitted.candidates))


def case_makers(paths: list[Path]) -> Iterator[Callable[[], Case]]:
    """Each run on its own kind of candidates, and PRODEN's on the other drawn kinds too."""
    for entry in scan_runs().where(source="shipped"):
        if not KINDS[entry.candidates].is_voted:
            yield partial(run_case, entry, entry.candidates)
        elif HAS_VOTES:
            yield from (partial(run_case, entry, entry.candidates, people) for people in (None, 3))
        if (entry.method, entry.seed, entry.candidates) == ("proden", 0, "uniform"):
            yield from (partial(run_case, entry, kind) for kind in ("instance", "noisy"))
    yield from (partial(file_case, path) for path in paths)


def study(case: Case, size: int, verified: int) -> Iterator[dict[str, object]]:
    """A record for each α."""
    coverage = []
    sizes = []
    oracle_sizes = []
    rules = []
    for scored, candidates, labels in case.samples(size):
        calibration = Calibration(scored, candidates, labels=first_labels(labels, verified))
        oracle = Calibration(scored, singletons(labels, scored.classes), rule="worst-case")
        measured = case.measure(calibration)
        coverage.append(measured["coverage"])
        sizes.append(measured["mean_size"])
        oracle_sizes.append(case.measure(oracle)["mean_size"])
        rules.append([calibration.choice(alpha).rule for alpha in ALPHAS])
        excess = np.mean(coverage, axis=0) - 1 + ALPHAS
        error = np.std(coverage, axis=0) / np.sqrt(len(coverage))
        is_settled = np.all(excess - SURE * error >= -LEEWAY) or np.any(
            excess + 4 * error < -LEEWAY
        )
        if len(coverage) >= FEWEST_DRAWS[size] and (is_settled or len(coverage) == MOST_DRAWS):
            break
    for step, alpha in enumerate(ALPHAS):
        setting = {"group": case.group, "rows": size, "labels": verified, "α": alpha}
        taken = pd.Series(np.array(rules)[:, step]).value_counts(normalize=True)
        yield (
            setting
            | taken.to_dict()
            | {
                "case": case.name,
                "draws": len(coverage),
                "excess": excess[step],
                "size": np.mean(sizes, axis=0)[step],
                "oracle": np.mean(oracle_sizes, axis=0)[step],
            }
        )


def study_all(make_case: Callable[[], Case]) -> list[dict[str, object]]:
    case = make_case()
    return [record for setting in product(ROWS, LABELS) for record in study(case, *setting)]


def summary(records: pd.DataFrame) -> pd.Series:
    shares = records.filter(["debiased", "worst-case", "assisted", "verified"]).fillna(0).mean()
    return pd.Series(
        {
            "cases": records["case"].nunique(),
            "lowest coverage − (1 − α)": f"{records['excess'].min():+.3f}",
            "size": f"{records['size'].median():.2f}",
            "oracle's": f"{records['oracle'].median():.2f}",
            "ratio": f"{records['ratio'].median():.2f}",
            "taken": ", ".join(f"{rule} {share:.1%}" for rule, share in shares.items() if share),
        }
    )


def coverage_tables(paths: list[Path], workers: int) -> int:
    """Sizes and ratios are the median case's. The exit status says whether both aims are met."""
    with ProcessPoolExecutor(workers, get_context("spawn")) as pool:
        found = pool.map(study_all, case_makers(paths))
        records = pd.DataFrame(record for of_case in found for record in of_case)
    records["ratio"] = records["size"] / records["oracle"]
    for setting in (["group", "labels", "rows", "α"], ["group", "labels", "rows"]):
        print(to_markdown(records.groupby(setting).apply(summary).reset_index()))
    lowest = records.nsmallest(10, "excess")
    print(to_markdown(lowest[["case", "rows", "labels", "α", "draws", "excess"]].round(4)))
    usual = records[records["group"].str.endswith("up to 0.5") & (records["rows"] >= 600)]
    ratio = usual.groupby(["rows", "labels", "α"])["ratio"].median().max()
    print(f"The largest median size on uniform flips is {ratio:.3f} times the oracle's.")
    return int(records["excess"].min() < -LEEWAY or ratio > MOST_SIZE)


def mixed_case(run: Run, title: str, share: float) -> Case:
    """So large a `share` of the rows has instance-dependent flips, and the others uniform ones."""
    uniform = drawn(run, "uniform")
    instance = drawn(run, "instance")

    def draw(rows: np.ndarray, seed: int) -> np.ndarray:
        is_dependent = stream(seed, "mix").random((len(rows), 1)) < share
        return np.where(is_dependent, instance(rows, seed), uniform(rows, seed))

    return Case(f"{title}, {share:.0%} instance-dependent", "", run.probs, run.labels, draw)


def hard_cases(paths: list[Path]) -> Iterator[Case]:
    yield from map(file_case, paths)
    run = load_run("cifar10", "proden", 0.3)
    for people in (2, 3, None) if HAS_VOTES else ():
        votes = given(voted_candidates(load_votes(), people))
        yield Case(f"CIFAR-10H, {people or 'all'} people", "", run.probs, run.labels, votes)
    runs = {
        "CIFAR-10": run,
        "CIFAR-10-LT": load_run("cifar10", "proden", 0.3, 100),
        "CIFAR-100-LT": load_run("cifar100", "proden", 0.05, 20),
    }
    for (title, run), share in product(runs.items(), (1, 0.5, 0.25, 0.1, 0)):
        yield mixed_case(run, title, share)


def power_table(paths: list[Path], draws: int = 200) -> None:
    """At α = 0.1: how often the flip test passes, and what `debiased` and the default cover."""
    rows = []
    for case in hard_cases(paths):
        row = {"candidates": case.name}
        for size in (50, 100, 200, 300, 600, 2000):
            found = []
            for scored, candidates, _ in islice(case.samples(size), draws):
                debiased = Calibration(scored, candidates, rule="debiased")
                default = Calibration(scored, candidates)
                covered = [case.measure(one)["coverage"][1] for one in (debiased, default)]
                found.append([default.rows.flips.plausible, *covered])
            passed, of_debiased, of_default = np.mean(found, axis=0)
            row[f"{size} rows"] = f"{passed:.0%}, {of_debiased:.3f}, {of_default:.3f}"
        rows.append(row)
    print(to_markdown(pd.DataFrame(rows)))


def labels_table(paths: list[Path], draws: int = 1000) -> None:
    """The lowest mean coverage − (1 − α) of `assisted` over the α, on few rows and labels."""
    rows = []
    for case, size in product(map(file_case, paths), (17, 32, 60, 300)):
        row = {"candidates": case.name, "rows": size}
        for count in (count for count in (10, 15, 23, 30, 53) if count < size):
            found = []
            for scored, mask, labels in islice(case.samples(size), draws):
                known = first_labels(labels, count)
                calibration = Calibration(scored, mask, rule="assisted", labels=known)
                found.append(case.measure(calibration)["coverage"])
            row[f"{count} labels"] = f"{np.min(np.mean(found, axis=0) - 1 + ALPHAS):+.3f}"
        rows.append(row)
    print(to_markdown(pd.DataFrame(rows).fillna("")))


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("part", choices=["coverage", "power", "labels"])
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--workers", type=int, default=2)
    arguments = parser.parse_args()
    if arguments.part == "coverage":
        sys.exit(coverage_tables(arguments.files, arguments.workers))
    {"power": power_table, "labels": labels_table}[arguments.part](arguments.files)
