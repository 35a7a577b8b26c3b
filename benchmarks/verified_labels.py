"""What verified labels give, and how often each interval holds the truth.

python benchmarks/verified_labels.py [FILE.mat ...]  # the rules; with CIFAR-10H if it is at hand
python benchmarks/verified_labels.py --label-free    # the label-free audit on few rows

Each case is a population of rows. Samples are drawn from it with replacement, so the true coverage
of a threshold is known exactly.
"""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import softmax

from cpll_core import Calibration, draw_split, load_run, singletons, uniform_candidates
from cpll_core.conformal.auditing import audit_sets, coverage_interval
from cpll_core.conformal.flips import FlipTest
from cpll_core.conformal.metrics import SetCurves, hits
from cpll_core.conformal.scores import Score, ScoredRows
from cpll_core.data.human import VOTES, human_path
from cpll_core.files.export import to_markdown

ALPHA = 0.1
VERIFIED = 100
SAMPLE = 2000
DRAWS = 500
LABEL_FREE_DRAWS = 100  # those rules are far less noisy
FOLDS = 5
UNTESTED = FlipTest(1, 1)


@dataclass(frozen=True)
class Case:
    name: str
    probs: np.ndarray
    candidates: np.ndarray
    labels: np.ndarray


def cross_fitted(path: Path) -> Case:
    """Each fifth of the rows gets its outputs from a PRODEN that trained on the others."""
    import torch

    from cpll_core.readers.examples.mat import read_mat
    from training.data.sources import Vectors
    from training.engine.loop import train
    from training.jobs.settings import settings_for
    from training.methods import METHODS

    examples = read_mat(path)
    values = torch.tensor(examples.values)
    settings = settings_for("proden", "vectors", len(examples.class_names))
    folds = np.random.default_rng(0).permutation(len(values)) % FOLDS
    logits = np.empty(examples.candidates.shape)
    for held in (folds == fold for fold in range(FOLDS)):
        source = Vectors(values[~held], values[held])
        logits[held] = train(METHODS["proden"], source, examples.candidates[~held], settings).logits
    return Case(path.stem, softmax(logits, axis=1), examples.candidates, examples.labels)


def cases(paths: list[str]) -> Iterator[Case]:
    yield from (cross_fitted(Path(path)) for path in paths)
    runs = {
        "CIFAR-10H, every voted label": (load_run("cifar10", "proden", 0.3), "human"),
        "CIFAR-10, instance-dependent": (load_run("cifar10", "proden", 0.3), "instance"),
        "CIFAR-100-LT, instance-dependent": (load_run("cifar100", "proden", 0.05, 20), "instance"),
    }
    for name, (run, flips) in runs.items():
        if flips != "human" or human_path(VOTES).exists():
            yield Case(name, run.probs, draw_split(run, flips=flips).all_candidates, run.labels)
    run = load_run("cifar10", "proden", 0.3)
    uniform = draw_split(run).all_candidates
    false = uniform & ~singletons(run.labels, run.classes)
    dropped = (np.random.default_rng(0).random(len(false)) < 0.15) & false.any(axis=1)
    candidates = np.where(dropped[:, None], false, uniform)
    yield Case("CIFAR-10, uniform, truth dropped from 15%", run.probs, candidates, run.labels)


def one_draw(case: Case, population: SetCurves, sets: np.ndarray, draw: int) -> dict[str, float]:
    size = min(SAMPLE, len(case.labels))
    rows = np.random.default_rng(draw).integers(len(case.labels), size=size)
    scored = population.scored.subset(rows)
    candidates = case.candidates[rows]
    labels = np.where(np.arange(size) < VERIFIED, case.labels[rows], -1)
    calibrations = {
        "verified": Calibration(scored, candidates, rule="verified", labels=labels),
        "assisted": Calibration(scored, candidates, rule="assisted", labels=labels),
        "sure": Calibration(scored, candidates, rule="verified", labels=labels, confidence=0.95),
    }
    if draw < LABEL_FREE_DRAWS:
        calibrations["oracle"] = Calibration(scored, candidates, labels=case.labels[rows])
        calibrations |= {r: Calibration(scored, candidates, rule=r) for r in ("cp-pll", "debiased")}
    found = {}
    for name, calibration in calibrations.items():
        measured = population.at(calibration.tail_masses([ALPHA]))
        found |= {name: measured["coverage"][0], f"{name} size": measured["mean_size"][0]}
    truth = hits(sets, case.labels).mean()
    audit = audit_sets(sets[rows], scored.probs, candidates, labels, UNTESTED)
    for name, (low, high) in {"exact": audit.exact, "assisted": (audit.low, audit.high)}.items():
        found |= {f"{name} holds": float(low <= truth <= high), f"{name} width": high - low}
        found[f"{name} too high"] = float(low > truth)
    return found


def rule_tables(paths: list[str]) -> None:
    rules = []
    promises = []
    for case in cases(paths):
        scored = ScoredRows(case.probs, Score("lac"), 0, "test")
        population = SetCurves(scored, case.labels, keep_top=False)
        sets = scored.sets(np.quantile(scored.of(case.labels), ALPHA))  # the audited predictor
        draws = pd.DataFrame(one_draw(case, population, sets, draw) for draw in range(DRAWS))
        mean = draws.mean()
        spread = draws.std()
        row = {"candidates": case.name} | {r: f"{mean[r]:.3f}" for r in ("cp-pll", "debiased")}
        for rule in ("verified", "assisted"):
            size = mean[f"{rule} size"] / mean["oracle size"]
            row[rule] = f"{mean[rule]:.3f} ± {spread[rule]:.3f} ({size:.2f})"
        rules.append(row | {"ratio of the ±": f"{spread['assisted'] / spread['verified']:.2f}"})
        row = {"candidates": case.name, "confidence 0.95": f"{np.mean(draws['sure'] >= 0.9):.3f}"}
        for name in ("exact", "assisted"):
            row[f"{name} audit"] = f"{mean[f'{name} holds']:.3f} ({mean[f'{name} width']:.3f})"
            row[f"{name} low end above the truth"] = f"{mean[f'{name} too high']:.3f}"
        promises.append(row)
    print(to_markdown(pd.DataFrame(rules)), to_markdown(pd.DataFrame(promises)), sep="\n")


def label_free_table() -> None:
    """The share of samples whose interval holds the truth: the worst over the scores and α."""
    rng = np.random.default_rng(0)
    records = []
    for epsilon, alpha, score in product((0.1, 0.5, 0.9), (0.02, 0.1), ("aps", "lac")):
        run = load_run("cifar10", "proden", epsilon)
        oracle = Calibration(run.probs, singletons(run.labels, run.classes), score, "worst-case")
        sets = oracle.predictor(alpha).predict(run.probs)
        truth = hits(sets, run.labels).mean()
        for size, draw in product((20, 50, 200), range(DRAWS)):
            rows = rng.integers(len(sets), size=size)
            candidates = uniform_candidates(run.labels[rows], run.classes, epsilon, draw)
            _, low, high = coverage_interval(sets[rows], candidates)
            setting = {"rows": size, "ε": epsilon, "α": alpha, "score": score}
            records.append(setting | {"holds": low <= truth <= high, "width": high - low})
    means = pd.DataFrame(records).groupby(["rows", "ε", "α", "score"]).mean()
    worst = means.groupby(["rows", "ε"]).agg({"holds": "min", "width": "mean"})
    print(to_markdown(worst.round(3).reset_index()))


if __name__ == "__main__":
    if sys.argv[1:] == ["--label-free"]:
        label_free_table()
    else:
        rule_tables(sys.argv[1:])
