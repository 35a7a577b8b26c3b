"""The defaults for features, beside a logistic regression trained by EM on the same candidates.

python benchmarks/own_features.py

It needs scikit-learn. The exit status is 1 if our top-1 is over 0.02 below the regression's.
"""

import ast
import sys
import time
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import scipy
from sklearn.datasets import load_digits
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from cpll_core import set_metrics, uniform_candidates
from cpll_core.seeding import stream
from training.data.scaling import Matrix
from training.fitting.estimator import PartialLabelClassifier

EPSILON = 0.3
FITTED = 1200
ALLOWED_GAP = 0.02
EM_ROUNDS = 20
PENALTIES = (0.01, 0.1, 1, 10, 100)
TOPICS = ("stats", "linalg", "signal", "optimize", "sparse", "spatial", "ndimage", "interpolate")


def paragraphs(topic: str) -> list[str]:
    """The longer paragraphs in the docstrings of one of SciPy's packages."""
    found = set()
    for path in (Path(scipy.__file__).parent / topic).rglob("*.py"):
        if "tests" in path.parts:
            continue
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.FunctionDef | ast.ClassDef):
                prose = (ast.get_docstring(node) or "").split("Examples\n")[0]
                found |= {" ".join(part.split()) for part in prose.split("\n\n")}
    return sorted(text for text in found if len(text.split()) >= 20)


def data_sets() -> Iterator[tuple[str, Matrix, np.ndarray]]:
    rng = stream(0, "own features")
    by_topic = [rng.permutation(paragraphs(topic))[:225].tolist() for topic in TOPICS]
    texts = [text for some in by_topic for text in some]
    topics = np.repeat(np.arange(len(TOPICS)), list(map(len, by_topic)))
    yield "TF-IDF", TfidfVectorizer(min_df=2).fit_transform(texts), topics
    yield "word counts", CountVectorizer(min_df=2).fit_transform(texts), topics
    pixels, digits = load_digits(return_X_y=True)
    yield "digits", pixels, digits
    yield "digits, scales 1 to 10⁶", pixels * rng.permutation(np.logspace(0, 6, 64)), digits


def em_regression(features: Matrix, candidates: np.ndarray, penalty: float) -> LogisticRegression:
    """Each row counts for each of its candidates, weighted by the last round's belief in it."""
    rows, classes = np.nonzero(candidates)
    model = LogisticRegression(C=penalty, warm_start=True, max_iter=30)
    belief = candidates.astype(float)
    for _ in range(EM_ROUNDS):
        belief /= belief.sum(axis=1, keepdims=True)
        model.fit(features[rows], classes, sample_weight=belief[rows, classes])
        belief = model.predict_proba(features) * candidates
    return model


def compare(features: Matrix, labels: np.ndarray) -> dict[str, float]:
    fitted, new = np.split(stream(0, "split").permutation(len(labels)), [FITTED])
    candidates = uniform_candidates(labels[fitted], labels.max() + 1, EPSILON)
    started = time.process_time()
    ours = PartialLabelClassifier(device="cpu").fit(features[fitted], candidates)
    seconds = time.process_time() - started
    sets = set_metrics(ours.predict_sets(features[new]), labels[new])
    top1 = np.mean(ours.predict(features[new]) == labels[new])
    if isinstance(features, np.ndarray):  # as anyone would, for a regression on dense features
        features = StandardScaler().fit(features[fitted]).transform(features)
    regressions = {
        penalty: em_regression(features[fitted], candidates, penalty).score(
            features[new], labels[new]
        )
        for penalty in PENALTIES
    }
    return {
        "columns": features.shape[1],
        "top-1": top1,
        "EM, C = 1": regressions[1],
        "EM, best C": max(regressions.values()),  # chosen on the new rows, which flatters it
        "coverage": sets["coverage"],
        "size": sets["mean_size"],
        "CPU seconds": round(seconds),
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore", ConvergenceWarning)
    table = pd.DataFrame({name: compare(*data) for name, *data in data_sets()}).T
    print(table.round(3).to_string())
    sys.exit(int((table["top-1"] < table["EM, best C"] - ALLOWED_GAP).any()))
