"""Copy a folder of runs in the compact encoding: python -m tools.pack SOURCE TARGET"""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from tqdm import tqdm

from cpll_core.cli.command_line import run_command
from cpll_core.errors import InputError
from cpll_core.files.export import to_text
from cpll_core.files.npz import read_npz
from cpll_core.files.storage import atomic_write
from cpll_core.runs.run import Run
from cpll_core.runs.run_file import dither, read_logits, read_meta, read_run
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


def compact(gaps: np.ndarray, step: float) -> np.ndarray:
    """N × K gaps as whole steps of √gap. Two planes of bytes compress better than 16-bit codes."""
    codes = np.rint(np.sqrt(gaps) / step + dither(*gaps.shape)).clip(min=1)
    codes[np.arange(len(gaps)), gaps.argmin(axis=1)] = 0  # only the top label, so top-1 is kept
    if not codes.max() < 2**16:
        raise InputError("These outputs span too wide a range for the compact encoding.")
    planes = np.stack(np.divmod(codes.astype(np.uint16), 256)).astype(np.uint8)
    return np.ascontiguousarray(planes.transpose(0, 2, 1))


def write_compact(source: Path, target: Path, step: float) -> Path:
    """Write a copy of a run whose logits are rounded with this step."""
    meta = json.dumps(read_meta(source) | {"step": step}).encode()
    changed = {"meta": np.frombuffer(meta, np.uint8), "gaps": compact(-read_logits(source), step)}
    np.savez_compressed(target, allow_pickle=False, **read_npz(source) | changed)
    return target


def pack_run(source: Path, folder: Path) -> dict[str, object]:
    """Write the run with the coarsest step that keeps its set sizes. No other file is replaced."""
    exact = read_run(source)
    first_step = FINE_STEP if exact.classes <= FEW_CLASSES else COARSE_STEP
    with TemporaryDirectory() as drafts:
        for refinement in (1, 1.5, 2, 3, 4):
            step = first_step / refinement
            draft = write_compact(source, Path(drafts) / source.name, step)
            packed = read_run(draft)
            if (shift := size_shift(exact, packed)) <= ALLOWED_SHIFT:
                break
        path = folder / str(exact.dataset) / source.name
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


def _pack(arguments: Namespace) -> None:
    sources = sorted(arguments.source.rglob("[!.]*.npz"))
    if not sources or arguments.source.resolve() == arguments.target.resolve():
        raise InputError("Give a folder that holds runs, and another folder for the copies.")
    report = pd.DataFrame(
        pack_run(source, arguments.target) for source in tqdm(sources, disable=None)
    )
    print(to_text(report.nlargest(5, "size_shift")))
    print(
        f"{len(report)} runs, {report['bytes'].sum() / 1e6:.1f} MB. Top-1 changed in "
        f"{report['top1_changes'].sum()} rows, and mean set size by at most "
        f"{report['size_shift'].max():.2%}."
    )


def main(argv: Sequence[str] | None = None) -> int:
    """Run the script, and return its exit status."""
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("target", type=Path)
    parser.set_defaults(handler=_pack)
    return run_command(parser, argv)


if __name__ == "__main__":
    raise SystemExit(main())
