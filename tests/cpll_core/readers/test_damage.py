"""A damaged file is read with all its rows, or gives one InputError.

For a long run, set CPLL_DAMAGE_TRIALS to the trials for each format and kind of damage.
"""

import os
import re
from functools import partial

import numpy as np
import pandas as pd
import pytest
import scipy.io

from cpll_core import InputError, read_outputs, uniform_candidates
from cpll_core.readers.examples.mat import read_mat

TRIALS = int(os.environ.get("CPLL_DAMAGE_TRIALS", "25"))
ROWS = 30
NAMES = np.array(["ash", "elm", "fir"])
TABLES = {
    "f.csv": partial(pd.DataFrame.to_csv, index=False),
    "f.tsv": partial(pd.DataFrame.to_csv, index=False, sep="\t", decimal=","),
    "f.csv.gz": partial(
        pd.DataFrame.to_csv, index=False, compression={"method": "gzip", "mtime": 0}
    ),
    "f.xlsx": partial(pd.DataFrame.to_excel, index=False),
    "f.parquet": pd.DataFrame.to_parquet,
}
TEXT = ("f.csv", "f.tsv")


@pytest.fixture
def save(simulate, tmp_path):
    probs, labels = simulate(ROWS, 3)
    mask = uniform_candidates(labels, 3, 0.4)
    frame = pd.DataFrame(probs, columns=NAMES).assign(
        label=NAMES[labels], candidates=["|".join(NAMES[row]) for row in mask], note="fine"
    )

    def write(name, change=lambda frame: frame):
        path = tmp_path / name
        if name in TABLES:
            TABLES[name](change(frame.copy()), path)
        elif name == "f.npz":
            np.savez_compressed(path, probs=probs, labels=labels, candidates=mask)
        else:
            variables = {"data": probs, "partial_target": mask * 1.0, "target": labels + 1}
            scipy.io.savemat(path, variables, do_compression=name == "packed.mat")
        return path

    return write


def cut(content, rng):
    return content[: rng.integers(len(content))]


def flipped(content, rng):
    changed = bytearray(content)
    for position in rng.integers(len(content), size=rng.integers(1, 4)):
        changed[position] ^= 1 << rng.integers(8)
    return bytes(changed)


def quoted(content, rng):
    cell_starts = [found.end() for found in re.finditer(rb"[,\t\n]", content)]
    for position in sorted(rng.choice(cell_starts, rng.integers(1, 4)), reverse=True):
        content = content[:position] + b'"' + content[position:]
    return content


def rows_read(path):
    """None if the file is refused. Any error but an InputError of one line fails the test."""
    try:
        return len((read_mat if path.suffix == ".mat" else read_outputs)(path).labels)
    except InputError as error:
        message = str(error)
    assert len(message.splitlines()) == 1
    return None


@pytest.mark.parametrize("damage", [cut, flipped, quoted])
@pytest.mark.parametrize("name", [*TABLES, "f.npz", "f.mat", "packed.mat"])
def test_damaged_bytes(save, name, damage):
    path = save(name)
    whole = path.read_bytes()
    assert rows_read(path) == ROWS
    for seed in range(TRIALS // 5 if name.endswith(".mat") else TRIALS):  # each starts a process
        content = damage(whole, np.random.default_rng(seed))
        path.write_bytes(content)
        # Text that is cut short is a shorter table, and nothing can tell.
        rows = len(content.splitlines()) - 1 if name in TEXT and damage is cut else ROWS
        assert rows_read(path) in (rows, None), seed


@pytest.mark.parametrize("name", TABLES)
def test_extra_columns_lose_no_row_and_add_no_class(save, name):
    def with_extras(frame, rng):
        kinds = [rng.integers(1, 99, ROWS), rng.normal(size=ROWS), rng.random(ROWS), "a, b", np.nan]
        for number in range(rng.integers(1, 3)):
            frame.insert(rng.integers(frame.shape[1] + 1), f"x{number}", kinds[rng.integers(5)])
        return frame

    read = 0
    for seed in range(TRIALS):
        path = save(name, partial(with_extras, rng=np.random.default_rng(seed)))
        if rows_read(path) is not None:
            assert read_outputs(path).probs.shape == (ROWS, 3), seed
            read += 1
    assert read > TRIALS / 2


def test_a_header_that_lost_its_line_break_swallows_no_row(save):
    path = save("f.csv")
    path.write_text(path.read_text().replace("\n", " ", 1))
    with pytest.raises(InputError, match="runs on into a row"):
        read_outputs(path)


def test_data_too_large_for_training_is_refused(tmp_path):
    data = np.array([[1.0, 0], [1e300, 0], [2.0, 0]])
    scipy.io.savemat(tmp_path / "f.mat", {"data": data, "partial_target": np.ones((3, 2))})
    with pytest.raises(InputError, match="too large"):
        read_mat(tmp_path / "f.mat")


def test_a_wrong_type_code_in_a_mat_file_is_an_error_and_no_crash(save):
    path = save("f.mat")
    doubles, no_type = b"data\x09", b"data\x08"
    path.write_bytes(path.read_bytes().replace(doubles, no_type))
    with pytest.raises(InputError, match=r"f\.mat is"):
        read_mat(path)
