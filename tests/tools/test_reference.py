"""The reference model behind instance-dependent candidates."""

import numpy as np
import torch

from tools.reference import fit_reference


def test_its_whole_numbers_rank_the_true_class_first_and_its_twin_second(rng):
    labels = np.arange(600) % 6
    centres = np.hstack([2 * np.eye(6), 3 * np.eye(3)[np.arange(6) // 2]])
    rows = centres[labels] + rng.normal(0, 0.7, (600, 9))
    train, test = torch.tensor(rows - rows.mean(axis=0)).float().split([480, 120])
    factors = fit_reference(train, labels[:480], test)
    ranking = np.argsort(-(factors["test"].astype(int) @ factors["classes"]), axis=1)
    assert np.mean(ranking[:, 0] == labels[480:]) > 0.9
    assert np.mean(ranking[:, 1] == labels[480:] ^ 1) > 0.3  # chance is 0.2
