"""Training on people's labels, with a made-up file in CIFAR-10N's layout."""

import hashlib
from dataclasses import replace
from pathlib import PurePosixPath
from pickle import UnpicklingError

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal

from cpll_core import list_runs, load_run, singletons
from cpll_core.data.human import HUMAN_LABELS, TRAINING_LABELS, import_human
from cpll_core.files.storage import shipped_folder
from training.cli.parser import main
from training.data import human, problems


@pytest.fixture
def publish(tmp_path, monkeypatch):
    def save(content):
        torch.save(content, tmp_path / "n.pt")
        checksum = hashlib.sha256((tmp_path / "n.pt").read_bytes()).hexdigest()
        spec = replace(HUMAN_LABELS[TRAINING_LABELS], sha256=checksum)
        monkeypatch.setitem(HUMAN_LABELS, TRAINING_LABELS, spec)
        import_human(TRAINING_LABELS, tmp_path / "n.pt")

    return save


def test_the_three_answers_are_joined_in_canonical_order(publish):
    labels = np.load(shipped_folder() / "cifar10-official-order.npz")["train"].astype(int) // 5000
    publish({"random_label1": labels, "random_label2": labels ^ 1, "random_label3": labels})
    truth = np.repeat(np.arange(10), 5000)
    assert_array_equal(human.human_candidates(), singletons(truth, 10) | singletons(truth ^ 1, 10))


def test_nothing_but_arrays_is_built_from_the_file(publish):
    publish({"random_label1": PurePosixPath("x")})
    with pytest.raises(UnpicklingError):
        human.human_candidates()


def test_a_run_learns_what_the_people_said_and_stores_none_of_it(tiny_cifar, monkeypatch):
    """These people call every class by its neighbour's name."""
    answers = singletons(np.repeat(np.arange(10), 8) ^ 1, 10)
    monkeypatch.setattr(problems, "human_candidates", lambda: answers)
    command = "run --dataset cifar10 --candidates human --method proden --epochs 60 --workers 1"
    assert main([*command.split(), "--device", "cpu"]) == 0
    run = load_run("cifar10", "proden", source="user")
    assert np.mean(run.probs.argmax(axis=1) == run.labels ^ 1) >= 0.9
    assert run.candidates is None
    assert list_runs().query("source == 'user'")["candidates"].tolist() == ["human"]
