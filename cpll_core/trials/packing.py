"""Re-encoding runs compactly for shipping, and measuring what that changes."""

from pathlib import Path
from typing import Any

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
            Trial(run, Setup(score, epsilon=default_epsilon(run))).table(CHECKED_ALPHAS)
            for run in (exact, packed)
        )
        shifts.append((after["mean_size"] / before["mean_size"] - 1).abs().max())
    return float(max(shifts))


def pack_run(source: Path, folder: Path) -> dict[str, object]:
    """Write the run with the coarsest step that keeps its set sizes."""
    exact = read_run(source)
    logits = read_logits(source)
    extras: dict[str, Any] = {name: getattr(exact, name) for name in ("candidates", "roles", "ids")}
    first_step = FINE_STEP if exact.classes <= FEW_CLASSES else COARSE_STEP
    for refinement in (1, 1.5, 2, 3, 4):
        path = write_run(
            folder, logits, exact.labels, exact.meta, step=first_step / refinement, **extras
        )
        packed = read_run(path)
        if (shift := size_shift(exact, packed)) <= ALLOWED_SHIFT:
            break
    return {
        "run": str(path.relative_to(folder)),
        "bytes": path.stat().st_size,
        "top1_changes": int((exact.probs.argmax(1) != packed.probs.argmax(1)).sum()),
        "size_shift": shift,
    }
