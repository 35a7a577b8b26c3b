"""cpll_core beside other conformal libraries, and at scale: python benchmarks/library.py

Peers take no candidate sets, so they get the true labels. Those that are not installed are skipped.
"""

import importlib.util
import resource
import statistics
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from cpll_core import Calibration, calibrate, sweep, uniform_candidates

ALPHAS = [step / 100 for step in range(1, 51)]
PROCEDURES = {"the default": {}, "aps, cp-pll": {"score": "aps", "rule": "cp-pll"}}


class Problem:
    """Simulated outputs, split 60/40. They are for timing only."""

    def __init__(self, rows: int, classes: int) -> None:
        rng = np.random.default_rng(0)
        cut = rows * 6 // 10
        logits = 3 * rng.normal(size=(rows, classes))
        labels = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
        self.probs, self.test_probs = np.split(softmax(logits, axis=1), [cut])
        self.labels, self.test_labels = np.split(labels, [cut])
        self.candidates = uniform_candidates(self.labels, classes, 0.1)


def median_ms(work: Callable[[], object], repeats: int = 9) -> float:
    work()
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(1000 * (time.perf_counter() - started))
    return statistics.median(times)


def summary(sets: np.ndarray, p: Problem) -> tuple[float, float]:
    return sets[np.arange(len(sets)), p.test_labels].mean(), sets.sum() / len(sets)


def ours(p: Problem, alphas: list[float], **procedure: str) -> object:
    if len(alphas) > 1:
        return sweep(p.probs, p.candidates, p.test_probs, p.test_labels, alphas, **procedure)
    predictor = calibrate(p.probs, p.candidates, alphas[0], **procedure)
    return summary(predictor.predict(p.test_probs), p)


def with_crepes(p: Problem, alphas: list[float]) -> object:
    from crepes import ConformalClassifier

    def aps(probs: np.ndarray) -> np.ndarray:  # crepes has no APS of its own
        order = np.argsort(-probs, axis=1)
        scores = np.empty_like(probs)
        np.put_along_axis(scores, order, np.take_along_axis(probs, order, 1).cumsum(1), 1)
        return scores

    fitted = ConformalClassifier().fit(aps(p.probs)[np.arange(len(p.probs)), p.labels])
    scores = aps(p.test_probs)
    p_values = fitted.predict_p(scores, smoothing=False)  # predict_set would redo this for each α
    return [summary(p_values > alpha, p) for alpha in alphas]


def with_mapie(p: Problem, alphas: list[float], score: str = "aps") -> object:
    from mapie.classification import SplitConformalClassifier
    from sklearn.base import BaseEstimator, ClassifierMixin

    class Given(ClassifierMixin, BaseEstimator):
        def fit(self, x: np.ndarray, y: Any = None) -> "Given":
            self.classes_ = np.arange(x.shape[1])
            return self

        def predict_proba(self, x: np.ndarray) -> np.ndarray:
            return x

        def predict(self, x: np.ndarray) -> np.ndarray:
            return x.argmax(axis=1)

    mapie = SplitConformalClassifier(Given().fit(p.probs), [1 - a for a in alphas], score)
    sets = mapie.conformalize(p.probs, p.labels).predict_set(p.test_probs)[1]
    return [summary(sets[:, :, step], p) for step in range(len(alphas))]


def with_torchcp(p: Problem, alphas: list[float], reuse_scores: bool = False) -> object:
    import torch
    from torchcp.classification.predictor import SplitPredictor
    from torchcp.classification.score import APS
    from torchcp.utils.common import calculate_conformal_value

    score = APS(score_type="identity", randomized=False)
    probs, labels, test = map(torch.from_numpy, (p.probs, p.labels, p.test_probs))
    if reuse_scores:
        own = score(probs, labels)
        scores = score(test)
        return [summary((scores <= calculate_conformal_value(own, a)).numpy(), p) for a in alphas]
    predictor = SplitPredictor(score)
    found = []
    for alpha in alphas:
        predictor.calculate_threshold(probs, labels, alpha)
        found.append(summary(predictor.predict_with_logits(test).numpy(), p))
    return found


PEERS = {
    "crepes": ("crepes", with_crepes),
    "MAPIE": ("mapie", with_mapie),
    "MAPIE, lac": ("mapie", partial(with_mapie, score="lac")),
    "TorchCP": ("torchcp", with_torchcp),
    "TorchCP, scores reused by hand": ("torchcp", partial(with_torchcp, reuse_scores=True)),
}


def report(name: str, run: Callable[..., object], p: Problem, repeats: int = 9) -> None:
    one, fifty = (median_ms(partial(run, p, alphas), repeats) for alphas in ([0.1], ALPHAS))
    print(f"{name:40} one α {one:8.1f} ms   50 α {fifty:8.1f} ms", flush=True)


def against_mapie(p: Problem, rounds: int = 41) -> None:
    """The default and MAPIE take turns, so that a change in the machine's speed hits both."""
    works = (partial(ours, p, [0.1]), partial(with_mapie, p, [0.1]))
    times = [[median_ms(work, repeats=1) for work in works] for _ in range(rounds)]
    default, mapie = np.median(times, axis=0)
    print(f"taking turns at one α: the default {default:.1f} ms, MAPIE {mapie:.1f} ms")


def peak_gb(who: int) -> float:
    return resource.getrusage(who).ru_maxrss / 1e6


def large_file() -> None:
    p = Problem(100_000, 100)
    names = np.array([f"c{k}" for k in range(100)])
    labels = np.r_[p.labels, p.test_labels]
    cells = ["|".join(names[row]) for row in uniform_candidates(labels, 100, 0.1)]
    table = pd.DataFrame(np.vstack([p.probs, p.test_probs]), columns=names).assign(candidates=cells)
    with TemporaryDirectory() as folder:
        table.to_csv(Path(folder) / "f.csv", index=False)
        table.to_parquet(Path(folder) / "f.parquet")
        for path in sorted(Path(folder).iterdir()):
            started = time.perf_counter()
            command = ["evaluate", str(path), "--rule", "debiased"]
            subprocess.run(
                [sys.executable, "-m", "cpll_core", *command], check=True, capture_output=True
            )
            seconds = time.perf_counter() - started
            peak = peak_gb(resource.RUSAGE_CHILDREN)
            print(
                f"cpll evaluate, {path.stat().st_size / 1e6:.0f} MB {path.suffix}: "
                f"{seconds:.1f} s, peak so far {peak:.2f} GB"
            )


def main() -> None:
    warnings.simplefilter("ignore")
    if "--file" in sys.argv:
        return large_file()
    for shape, (name, procedure) in product([(100_000, 100), (10_000, 1000)], PROCEDURES.items()):
        title = f"{name}, {shape[0]:,} × {shape[1]:,}"
        report(title, partial(ours, **procedure), Problem(*shape), repeats=3)
    print(f"peak memory {peak_gb(resource.RUSAGE_SELF):.2f} GB")
    p = Problem(10_000, 100)
    print(calibrate(p.probs, p.candidates).explanation)
    for name, procedure in PROCEDURES.items():
        report(f"cpll_core, {name}", partial(ours, **procedure), p)
    for name, (module, run) in PEERS.items():
        if importlib.util.find_spec(module):
            report(name, run, p, repeats=1 if module == "crepes" else 9)
    if importlib.util.find_spec("mapie"):
        against_mapie(p)
    for name, procedure in PROCEDURES.items():
        calibration = Calibration(p.probs, p.candidates, **procedure)
        curves = calibration.curves(p.test_probs, p.test_labels)
        further = median_ms(lambda: curves.at(calibration.tail_masses([0.123])), 99)  # noqa: B023
        alone = median_ms(partial(calibrate, p.probs, p.candidates, **procedure))
        print(f"{name}: a further α {further:.3f} ms; calibrate alone {alone:.1f} ms")
    known = np.where(np.arange(10_000) < 100, np.r_[p.labels, p.test_labels], -1)
    whole = (
        np.vstack([p.probs, p.test_probs]),
        uniform_candidates(np.r_[p.labels, p.test_labels], 100, 0.1),
    )
    for rule, labels in {"debiased": None, "verified": known, "assisted": known}.items():
        alone = median_ms(partial(calibrate, *whole, rule=rule, labels=labels))
        print(f"{rule}: calibrate on 10,000 × 100, with any 100 labels, {alone:.1f} ms")


if __name__ == "__main__":
    main()
