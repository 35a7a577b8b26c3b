"""The experiment grid: the cells of the paper's four tables, and Fashion-MNIST."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from cpll_core.data.candidates import draw_candidates, long_tail_indices
from cpll_core.seeding import stream

# The methods whose runs are shipped. The title of any other method is stored in its runs.
METHOD_TITLES = {  # the paper's five
    "proden": "PRODEN",
    "pico": "PiCO",
    "solar": "SoLar",
    "records": "RECORDS",
    "cwe": "CWE",
}
BASELINE_TITLES = {"cc": "CC", "lws": "LWS", "cavl": "CAVL", "crdpll": "CRDPLL", "pop": "POP"}
CEILING = "supervised"  # the same network, trained on true labels
SHIPPED_TITLES = METHOD_TITLES | BASELINE_TITLES | {CEILING: "Supervised"}


def method_title(method: str) -> str:
    """A method's name as its authors write it."""
    return SHIPPED_TITLES.get(method, method)


@dataclass(frozen=True)
class Cell:
    """A data set with a flip rate ε and an imbalance ρ."""

    dataset: str
    epsilon: float | None  # None where candidates are people's labels
    rho: float = 1


GRID = tuple(
    Cell(dataset, epsilon, rho)
    for dataset, epsilons, rhos in (
        ("cifar10", (0.1, 0.3, 0.5, 0.7, 0.9), (1,)),
        ("cifar10", (0.1, 0.3, 0.5), (50, 100, 200)),
        ("cifar100", (0.01, 0.03, 0.05, 0.1, 0.5), (1,)),
        ("cifar100", (0.01, 0.05, 0.1), (10, 20, 50)),
        ("fashion-mnist", (0.1, 0.3, 0.5, 0.7, 0.9), (1,)),
    )
    for rho, epsilon in product(rhos, epsilons)
)
# The cells of the grid that two CPU cores can train from pixels
SMALL_GRID = (
    *(cell for cell in GRID if cell.dataset == "fashion-mnist"),
    Cell("cifar10", 0.5),
    Cell("cifar10", 0.3, 100),
)


@dataclass(frozen=True)
class TrainingCell:
    """What every method trains on: the rows `indices`, with their n × K candidates.

    For a user's own data, `values` holds every row's vector or picture, and `held_out` the rows
    whose outputs `save_run` takes.
    """

    indices: np.ndarray
    candidates: np.ndarray
    labels: np.ndarray  # for counting classes and for tuning; no method may read them
    values: np.ndarray | None = None
    held_out: np.ndarray | None = None


def draw_cell(
    labels: np.ndarray,
    classes: int,
    epsilon: float,
    rho: float,
    seed: int,
    kind: str = "uniform",
    resemblance: np.ndarray | None = None,
) -> TrainingCell:
    """The seeded long tail and candidate sets, from a balanced training set's (rows,) labels.

    `resemblance` is rows × K scores, for a `kind` of candidates that needs them.
    """
    indices = long_tail_indices(labels, classes, rho, seed)
    # A stream of its own, so that calibration at the same seed does not repeat these flips.
    own_seed = int(stream(seed, "training candidates").integers(2**63))
    similarity = None if resemblance is None else resemblance[indices]
    candidates = draw_candidates(kind, labels[indices], classes, epsilon, own_seed, similarity)
    return TrainingCell(indices, candidates, labels[indices])


def is_extreme(epsilon: float, classes: int) -> bool:
    """Whether ε is above 0.7 with ten classes, or above 0.1 with more."""
    return epsilon > (0.1 if classes > 10 else 0.7)
