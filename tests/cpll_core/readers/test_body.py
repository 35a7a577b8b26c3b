"""Arrow's reading of a table against the plain one, row by row."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from cpll_core import InputError, read_outputs, uniform_candidates
from cpll_core.readers.tables import body, packed
from cpll_core.readers.tables.coded import Coded

NAMES = np.array(["ash", "wych elm", "Föhre"])
SAVED = {
    "plain.csv": {},
    "windows.csv": {"sep": ";", "decimal": ",", "lineterminator": "\r\n", "encoding": "cp1252"},
    "old-mac.tsv": {"sep": "\t", "lineterminator": "\r"},
    "quoted.csv.gz": {"quoting": 1},
    "typed.parquet": {},
}


@pytest.fixture
def table(simulate, monkeypatch):
    """Enough rows for many batches, with untidy spaces and some blanks."""
    monkeypatch.setattr(body, "BLOCK_BYTES", 4096)
    monkeypatch.setattr(packed, "COLUMN_BATCH", 70)
    probs, labels = simulate(500, 3)
    cells = [" | ".join(NAMES[row]) for row in uniform_candidates(labels, 3, 0.3)]
    table = pd.DataFrame(probs, columns=NAMES).assign(label=NAMES[labels], candidates=cells)
    table.loc[::7, "label"] = None
    table.loc[::11, "candidates"] = None
    return table.assign(id=[f"leaf\u00a0 {row:03} " for row in range(500)])


def save(table, path):
    if path.suffix == ".parquet":
        table.to_parquet(path, index=False)
    else:
        table.to_csv(path, index=False, **SAVED[path.name])
    return path


def give_up(*_):
    raise body._IrregularError


@pytest.mark.parametrize("name", SAVED)
def test_both_give_the_same_outputs(table, tmp_path, monkeypatch, name):
    path = save(table, tmp_path / name)
    with monkeypatch.context() as patch:
        patch.setattr(body, "_row_by_row", give_up)
        fast = read_outputs(path)
    monkeypatch.setattr(body, "_by_columns", give_up)
    plain = read_outputs(path)
    assert fast.ids[1] == "leaf 001"
    for field in ("probs", "labels", "candidates", "ids", "notes"):
        assert_array_equal(getattr(fast, field), getattr(plain, field))


@pytest.mark.parametrize(("name", "row"), [("windows.csv", 402), ("typed.parquet", 401)])
@pytest.mark.parametrize(("column", "value"), [("label", "yew"), ("ash", np.nan)])
def test_a_wrong_cell_in_a_late_batch_is_named_by_its_row(
    table, tmp_path, name, row, column, value
):
    table.loc[400, column] = value
    with pytest.raises(InputError, match=f"Row {row} "):
        read_outputs(save(table, tmp_path / name))


@pytest.mark.parametrize("run", [1, 3, 50])
def test_a_column_is_coded_alike_however_long_its_runs_are(rng, run):
    cells = np.repeat(rng.integers(40, size=1500), run).astype(str).tolist()
    codes, values = pd.factorize(np.array(cells, dtype=object))
    coded = Coded.of(cells)
    assert coded.values == values.tolist()
    assert_array_equal(coded.codes, codes)
