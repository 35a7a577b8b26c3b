"""Reading large files beside pandas, in CPU seconds: python benchmarks/reading.py

The files are simulated, and for timing only. It fails if a target is missed.
"""

import gzip
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.csv
from scipy.special import softmax

from cpll_core import Outputs, VoteOptions, read_outputs, uniform_candidates
from cpll_core.readers.votes.files import read_vote_table
from cpll_core.readers.votes.joining import with_votes

REPEATS = 5
# As multiples of the time that pandas takes. It only decodes a Parquet file or splits a file of
# votes, while we also check the rows, read the candidates, and join and count the votes.
TARGETS = {".csv": 2, ".parquet": 5, "votes": 22, "shuffled votes": 45}
# Linux's peak for the process itself: getrusage would count this benchmark's memory too.
REFUSAL = """
import re, sys
from cpll_core.cli import main
assert main(["evaluate", sys.argv[1]]) == 1
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def cpu_seconds(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def compare(
    name: str, ours: Callable[[], object], theirs: Callable[[], object], target: float
) -> bool:
    pairs = [(cpu_seconds(ours), cpu_seconds(theirs)) for _ in range(REPEATS)]
    own, other = map(statistics.median, zip(*pairs, strict=True))
    print(f"{name:56} {own:5.2f} s, pandas {other:5.2f} s: {own / other:.2f}× (target {target}×)")
    return own <= target * other


def simulated(rows: int, classes: int) -> Outputs:
    rng = np.random.default_rng(0)
    logits = 3 * rng.normal(size=(rows, classes))
    return Outputs(
        probs=softmax(logits, axis=1),
        labels=(logits + rng.gumbel(size=logits.shape)).argmax(axis=1),
        class_names=tuple(f"c{number}" for number in range(classes)),
        ids=tuple(f"img{row}.jpg" for row in range(rows)),
    )


def save_csv(table: pd.DataFrame, path: Path) -> None:
    """As `to_csv` writes it, in a tenth of the time."""
    with path.open("wb") as file:
        file.write((",".join(table.columns) + "\n").encode())
        options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
        pyarrow.csv.write_csv(pyarrow.table(table), file, options)


def large_table(folder: Path, has_candidates: bool) -> list[bool]:
    outputs = simulated(100_000, 100)
    names = np.array(outputs.class_names)
    table = pd.DataFrame(outputs.probs, columns=names)
    table = table.assign(label=names[outputs.labels])
    if has_candidates:
        cells = ["|".join(names[row]) for row in uniform_candidates(outputs.labels, 100, 0.1)]
        table = table.assign(id=outputs.ids, candidates=cells)
    save_csv(table, folder / "f.csv")
    table.to_parquet(folder / "f.parquet")
    name = f"100,000 × 100 with labels{', ids and candidates' if has_candidates else ''}"
    return [
        compare(
            f"{name}, {suffix}",
            partial(read_outputs, folder / f"f{suffix}"),
            partial(read, folder / f"f{suffix}"),
            TARGETS[suffix],
        )
        for suffix, read in ((".csv", pd.read_csv), (".parquet", pd.read_parquet))
    ]


def million_votes(folder: Path, rows: int, shuffled: bool) -> bool:
    outputs = simulated(rows, 10)
    rng = np.random.default_rng(1)
    items = rng.permutation(rows)[np.arange(1_000_000) * rows // 1_000_000]
    if shuffled:
        rng.shuffle(items)
    labels = np.where(rng.random(len(items)) < 0.8, outputs.labels[items], items % 10)
    votes = {
        "id": np.array(outputs.ids)[items],
        "annotator": np.char.add("w", rng.integers(2000, size=len(items)).astype(str)),
        "label": np.array(outputs.class_names)[labels],
    }
    save_csv(pd.DataFrame(votes), path := folder / "votes.csv")
    return compare(
        f"a million votes on {rows:,} rows{', shuffled' if shuffled else ''}",
        lambda: with_votes(outputs, [read_vote_table(path)], options=VoteOptions(revotes="last")),
        partial(pd.read_csv, path),
        TARGETS["shuffled votes" if shuffled else "votes"],
    )


def oversized(folder: Path) -> bool:
    with gzip.open(path := folder / "f.csv.gz", "wb", compresslevel=1) as file:
        file.write(b"cat,dog,fox,label\n")
        for _ in range(30):
            file.write(b"0.25,0.25,0.5,cat\n" * 1_000_000)
    done = subprocess.run(
        [sys.executable, "-c", REFUSAL, path], check=True, capture_output=True, text=True
    )
    peak = int(done.stdout) / 1e6
    print(f"30 million rows, gzipped: a peak of {peak:.2f} GB (target 1 GB); {done.stderr}", end="")
    return peak < 1


def main() -> None:
    with TemporaryDirectory() as name:
        folder = Path(name)
        met = [*large_table(folder, False), *large_table(folder, True)]
        for rows, shuffled in ((20_000, False), (100_000, False), (333_333, True)):
            met.append(million_votes(folder, rows, shuffled))
        met.append(oversized(folder))
    sys.exit(0 if all(met) else "A target was missed.")


if __name__ == "__main__":
    main()
