"""Which jobs a command stands for."""

from collections.abc import Sequence

from cpll_core.data import dataset_spec
from cpll_core.data.candidates import long_tail_counts
from cpll_core.data.grid import Cell
from cpll_core.errors import InputError
from training.jobs.job import Job


def choose_cells(
    grid: Sequence[Cell], datasets: Sequence[str], epsilons: Sequence[float], rhos: Sequence[float]
) -> list[Cell]:
    """The grid's cells that pass the filters. An empty filter passes all."""
    cells = list(grid)
    names = [dataset_spec(name).name for name in datasets]
    for field, wanted in (("dataset", names), ("rho", rhos), ("epsilon", epsilons)):
        present = sorted({getattr(cell, field) for cell in cells})
        if missing := [value for value in wanted if value not in present]:
            raise InputError(
                f"No chosen cell of the grid has {field} {missing[0]}; they have "
                f"{', '.join(map(str, present))}. `cpll-train run` trains cells off the grid."
            )
        cells = [cell for cell in cells if not wanted or getattr(cell, field) in wanted]
    return cells


def training_rows(job: Job) -> int:
    """How many images a job on a built-in data set trains on."""
    spec = dataset_spec(job.dataset)
    classes = len(spec.class_names)
    pool = min(job.subset or spec.rows["train"], spec.rows["train"])
    return sum(long_tail_counts(max(pool // classes, 1), classes, job.rho))
