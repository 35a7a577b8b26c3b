"""Re-encoding runs compactly for shipping, and measuring what that changes."""

from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from cpll_core.errors import InputError
from cpll_core.files.storage import atomic_write
from cpll_core.runs import Run, read_logits, read_run, write_run
from cpll_core.trials.evaluation import Setup, Trial
from cpll_core.trials.splits import default_epsilon

# Ten classes cost few bytes, and their set sizes react more to rounding.
FINE_STEP = 1 / 128
COARSE_STEP = 1 / 32
FEW_CLASSES = 20
ALLOWED_SHIFT = 0.02
CHECKED_ALPHAS = [0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5]


def size_shift(exact: Run, packed: Run) -> float:
    """The largest relative change of mean set size, over `aps`, `lac` and the checked α."""
    shifts = []
    for score in ("aps", "lac"):
        before, after = (
            Trial(run, Setup(score, "cp-pll", epsilon=default_epsilon(run))).table(CHECKED_ALPHAS)
            for run in (exact, packed)
        )
        shifts.append((after["mean_size"] / before["mean_size"] - 1).abs().max())
    return float(max(shifts))


def _is_copy_of(path: Path, packed: Run) -> bool:
    with suppress(InputError):
        earlier = read_run(path)
        return earlier.meta == packed.meta and np.array_equal(earlier.probs, packed.probs)
    return False


def pack_run(source: Path, folder: Path) -> dict[str, object]:
    """Write the run with the coarsest step that keeps its set sizes. No other file is replaced."""
    exact = read_run(source)
    logits = read_logits(source)
    extras: dict[str, Any] = {name: getattr(exact, name) for name in ("candidates", "roles", "ids")}
    first_step = FINE_STEP if exact.classes <= FEW_CLASSES else COARSE_STEP
    with TemporaryDirectory() as drafts:
        for refinement in (1, 1.5, 2, 3, 4):
            step = first_step / refinement
            draft = write_run(Path(drafts), logits, exact.labels, exact.meta, step=step, **extras)
            packed = read_run(draft)
            if (shift := size_shift(exact, packed)) <= ALLOWED_SHIFT:
                break
        path = folder / draft.relative_to(drafts)
        if path.exists() and not _is_copy_of(path, packed):
            raise InputError(
                f"{path} exists, and is no packed copy of {source}, so it stays as it is. "
                "Choose another folder, or delete it first."
            )
        with atomic_write(path) as file:
            file.write(draft.read_bytes())
    return {
        "run": str(path.relative_to(folder)),
        "bytes": path.stat().st_size,
        "top1_changes": int((exact.probs.argmax(1) != packed.probs.argmax(1)).sum()),
        "size_shift": shift,
    }
