import hashlib
from dataclasses import replace

import numpy as np
import pytest

from cpll_core import Outputs, instance_dependent_candidates, uniform_candidates
from cpll_core.data.human import HUMAN_LABELS, VOTES
from cpll_core.data.registry import DATASETS
from cpll_core.data.store import canonical_order, digest
from cpll_core.files.storage import shipped_folder


@pytest.fixture(autouse=True)
def own_folders(tmp_path, monkeypatch):
    """No test sees or touches the developer's data and runs."""
    monkeypatch.setenv("CPLL_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("CPLL_RUNS", str(tmp_path / "runs"))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def simulate():
    """Probabilities of a calibrated model, and true labels drawn from them."""

    def draw(rows=400, classes=6, seed=0, sharpness=2.5):
        rng = np.random.default_rng(seed)
        logits = sharpness * rng.normal(size=(rows, classes))
        probs = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
        return probs, (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)

    return draw


@pytest.fixture
def miniature(monkeypatch, rng):
    """Make a built-in data set stand for a few made-up images, and return them shuffled."""

    def shrink(name, train=4, test=2):
        spec, arrays, digests = DATASETS[name], {}, {}
        classes = len(spec.class_names)
        shape = (28, 28, 1) if name == "fashion-mnist" else (32, 32, 3)
        colours = rng.integers(0, 200, (classes, 1, 1, shape[2]))
        for split, count in (("train", train), ("test", test)):
            labels = rng.permutation(np.repeat(np.arange(classes), count))
            images = (colours[labels] + rng.integers(0, 56, (len(labels), *shape))).astype(np.uint8)
            arrays |= {f"x_{split}": images, f"y_{split}": labels}
            digests[split] = digest(images[canonical_order(images, labels)])
        rows = {"train": train * classes, "test": test * classes}
        monkeypatch.setitem(DATASETS, name, replace(spec, digests=digests, rows=rows))
        return arrays

    return shrink


@pytest.fixture
def outputs(simulate):
    probs, labels = simulate(1000)
    return Outputs(probs=probs, labels=labels, class_names=tuple("abcdef"))


@pytest.fixture(params=["debiased", "worst-case", "assisted"])
def own_outputs(request, simulate):
    """The rule that the default should take, and a user's outputs that call for it."""
    probs, labels = simulate(1500, 5)
    candidates = instance_dependent_candidates(labels, probs, 0.3)
    if request.param == "debiased":
        candidates = uniform_candidates(labels, 5, 0.2)
    known = np.where((np.arange(1500) < 200) & (request.param == "assisted"), labels, -1)
    names = ("ash", "elm", "fir", "oak", "yew")
    return request.param, Outputs(
        probs=probs, labels=known, class_names=names, candidates=candidates
    )


@pytest.fixture
def made_up_votes(monkeypatch, tmp_path):
    """A file that passes for CIFAR-10H: 45 votes for the truth, and 5 for its neighbour."""
    labels = np.load(shipped_folder() / "cifar10-official-order.npz")["test"] // 1000
    np.save(
        path := tmp_path / "votes.npy",
        45 * np.eye(10, dtype=int)[labels] + 5 * np.eye(10, dtype=int)[labels ^ 1],
    )
    checksum = hashlib.sha256(path.read_bytes()).hexdigest()
    monkeypatch.setitem(HUMAN_LABELS, VOTES, replace(HUMAN_LABELS[VOTES], sha256=checksum))
    return path
