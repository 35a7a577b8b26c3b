"""The run format and the catalogue."""

import os
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax

from cpll_core import InputError, list_runs, load_predictor, load_run
from cpll_core.errors import DamagedRunWarning
from cpll_core.files.storage import user_runs_folder
from cpll_core.runs.run_file import read_run, write_run
from tools.pack import write_compact

FIXTURES = Path(__file__).parents[2] / "fixtures"
META = {
    "dataset": "toy",
    "profile": "frozen",
    "method": "m",
    "epsilon": 0.5,
    "rho": 1,
    "seed": 0,
    "epochs": 3,
    "class_names": ["a", "b", "c"],
}
LOGITS, LABELS = np.array([[0, -1, -300.0], [-2, 0, -1e-7]]), np.array([0, 2])


@pytest.mark.parametrize(("step", "tolerance"), [(None, 1e-6), (1 / 64, 0.3)])
def test_tiny_probabilities_and_top1_survive(tmp_path, step, tolerance):
    path = write_run(tmp_path, LOGITS, LABELS, META)
    run = read_run(write_compact(path, tmp_path / "compact.npz", step) if step else path)
    assert_allclose(np.log(run.probs), np.log(softmax(LOGITS, axis=1)), atol=tolerance)
    assert run.probs[1, 1] > run.probs[1, 2]
    assert run.accuracy == run.meta["accuracy"] == 0.5


@pytest.mark.parametrize("name", ["run-v1.npz", "run-v1-compact.npz"])
def test_stored_runs_keep_opening(name):
    run = read_run(FIXTURES / name)
    assert_allclose(run.probs, [[0.731, 0.269, 0], [0.063, 0.468, 0.468]], atol=5e-3)
    assert (run.labels.tolist(), run.roles.tolist(), run.class_names) == (
        [0, 2],
        [0, 1],
        ("a", "b", "c"),
    )
    assert run.candidates.tolist() == [[True, True, False], [False, False, True]]


def test_stored_predictors_keep_opening():
    predictor = load_predictor(FIXTURES / "predictor-v1.json")
    assert predictor.predict([[0.5, 0.3, 0.2]]).tolist() == [[True, True, False]]


def test_a_full_disk_leaves_the_old_run_and_nothing_else(tmp_path, monkeypatch):
    path = write_run(tmp_path, LOGITS, LABELS, META)
    before = path.read_bytes()

    def full(descriptor):
        raise OSError("No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        write_run(tmp_path, -LOGITS, LABELS, META)
    assert list(path.parent.iterdir()) == [path]
    assert path.read_bytes() == before


def test_a_damaged_file_is_named_and_skipped():
    path = write_run(user_runs_folder(), LOGITS, LABELS, META)
    (path.parent / "broken.npz").write_bytes(path.read_bytes()[:200])
    with pytest.warns(DamagedRunWarning, match="broken.npz"):
        assert (list_runs()["dataset"] == "toy").sum() == 1


def test_load_run_prefers_the_users_copy_of_a_shipped_run():
    meta = load_run("cifar10", "proden", epsilon=0.5).meta | {"class_names": list("abc")}
    for epochs, source in ((1, "shipped"), (meta["epochs"], "user")):
        write_run(user_runs_folder(), LOGITS, LABELS, meta | {"epochs": epochs})
        assert load_run("CIFAR10", "PRODEN", 0.5).meta["source"] == source
    assert load_run("cifar10", "proden", 0.5, epochs=1).meta["epochs"] == 1
    assert len(load_run("cifar10", "proden", 0.5, source="shipped").probs) == 10_000
    with pytest.raises(InputError, match=r"epsilon = 0.4. Available: 0.1, 0.3"):
        load_run("cifar10", "proden", 0.4)
