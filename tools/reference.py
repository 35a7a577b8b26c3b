"""The reference model behind instance-dependent candidates: python -m tools.reference

It is a ridge regression from the frozen features to the true labels, cut down to a low rank.
"""

import numpy as np
import torch
from torch import Tensor

from cpll_core.data.registry import DATASETS
from cpll_core.data.resemblance import reference_path
from cpll_core.files.storage import atomic_write
from training.data.problems import cell_problem
from training.data.sources import SCALER_ROWS, Scaler

COMPONENTS = 256
RIDGE = 0.01
RANK = 32
LARGEST_CODE = 15  # of an image's factors; only the order of its labels is used
LARGEST_WEIGHT = 127


def _whole_numbers(values: Tensor, largest: int, dim: int | tuple[int, ...]) -> np.ndarray:
    scale = largest / values.abs().amax(dim, keepdim=True)
    return (values * scale).round().to(torch.int8).numpy()


def fit_reference(train: Tensor, labels: np.ndarray, test: Tensor) -> dict[str, np.ndarray]:
    """From rows × features: "train" and "test", rows × rank, and "classes", rank × K."""
    targets = torch.nn.functional.one_hot(torch.tensor(labels)).float()
    penalty = RIDGE * len(train) * torch.eye(train.shape[1])
    weights = torch.linalg.solve(train.T @ train + penalty, train.T @ (targets - targets.mean(0)))
    directions = torch.linalg.svd(train @ weights, full_matrices=False).Vh[:RANK]
    return {
        "train": _whole_numbers(train @ weights @ directions.T, LARGEST_CODE, 1),
        "test": _whole_numbers(test @ weights @ directions.T, LARGEST_CODE, 1),
        "classes": _whole_numbers(directions, LARGEST_WEIGHT, (0, 1)),
    }


def write_reference(dataset: str) -> None:
    """Fit one data set's reference model, and store its outputs among the shipped files."""
    problem = cell_problem(dataset, 0, 1, seed=0)
    train, test = (
        torch.tensor(rows.pool.features("plain", torch.device("cpu"))).float().sqrt()
        for rows in (problem.train, problem.test)
    )
    scaler = Scaler(train[:: len(train) // SCALER_ROWS], COMPONENTS)
    factors = fit_reference(scaler(train), problem.candidates.argmax(axis=1), scaler(test))
    with atomic_write(reference_path(dataset)) as file:
        np.savez_compressed(file, allow_pickle=False, **factors)
    top = (factors["test"].astype(int) @ factors["classes"]).argmax(axis=1)
    print(f"{dataset}: top-1 {np.mean(top == problem.test_labels):.3f}")


if __name__ == "__main__":
    for name in DATASETS:
        write_reference(name)
