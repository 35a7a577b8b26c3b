"""Which method, when: ranks over cells, their tests, and the shipped figures behind them."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from cpll_core import load_run, save_run
from cpll_core.cli import main
from cpll_core.comparison.overview import Overview, comparable, holm, overviews
from cpll_core.comparison.stored_sizes import measured_sizes, shipped_sizes, size_key
from cpll_core.runs.catalog import scan_runs
from cpll_core.trials.fair_size import FairSizes


def overview_of(**by_method):
    sizes = {
        method: {str(i): {0: FairSizes(np.array([x]), np.zeros(200))} for i, x in enumerate(values)}
        for method, values in by_method.items()
    }
    return Overview(sizes, list(next(iter(sizes.values()))))


def test_holms_correction():
    assert_allclose(holm([0.04, 0.01, 0.03, 0.6]), [0.09, 0.04, 0.09, 0.6])


def test_a_clear_leader_and_a_close_pair():
    wobble = np.linspace(0.1, 0.2, 8) * np.array([1, -1] * 4)
    found = overview_of(b=3 + wobble, a=np.linspace(1, 2, 8), c=np.full(8, 3))
    assert found.table.to_numpy().tolist() == [
        ["a", 1, 16, 0, 0],
        ["b", 2.5, 4, 0, 12],
        ["c", 2.5, 4, 0, 12],
    ]
    assert found.friedman_p == pytest.approx(np.exp(-6))  # χ² = 12, with 2 degrees of freedom
    assert found.pair_p[frozenset("ab")] == pytest.approx(3 * 2 / 2**8)
    assert found.groups == [["a"], ["b", "c"]]
    assert "apart from every other method" in found.answer


@pytest.mark.parametrize(
    "rivals", [{"b": [2, 3]}, {"b": [2, 3], "c": [4, 4]}, {"b": [1, 1], "c": [1, 1]}]
)
def test_few_cells_tell_nothing_apart(rivals):
    found = overview_of(a=[1, 1], **rivals)
    assert found.groups == [["a", *rivals]]
    assert f"cannot tell it apart from {', '.join(rivals)}." in found.answer


def test_every_shipped_run_has_its_sizes_and_a_sample_recomputes():
    """If this fails after runs were shipped, run `cpll summarise`."""
    entries = comparable(scan_runs().entries)
    assert set(map(size_key, entries)) == shipped_sizes().keys()
    for entry in entries[::29]:
        stored, fresh = shipped_sizes()[size_key(entry)], measured_sizes(entry)
        assert_allclose(stored.by_split, fresh.by_split, rtol=1e-3)
        assert_allclose(stored.by_resample, fresh.by_resample, rtol=1e-3)


def test_a_users_method_joins_on_its_own_cells(capsys):
    for epsilon in (0.1, 0.3):
        probs = load_run("fashion-mnist", "pico", epsilon).probs
        save_run("fashion-mnist", "MyNet", epsilon=epsilon, probs=probs)
    five, six = overviews(scan_runs().where(dataset="fashion-mnist"))
    assert (len(five.sizes), len(five.cells), len(six.sizes), len(six.cells)) == (5, 5, 6, 2)
    assert_allclose(six.means["MyNet (custom)"], six.means["PiCO"], rtol=1e-3)

    assert main(["compare", "--slice", "fashion-mnist"]) == 0
    text = capsys.readouterr().out
    assert all(words in text for words in (five.answer, six.answer, "p-values are optimistic"))
    assert main(["compare", "--slice", "fashion-mnist", "--format", "csv"]) == 0
    table = pd.read_csv(io.StringIO(capsys.readouterr().out))
    assert table["cells"].tolist() == [5] * 5 + [2] * 6
    assert_allclose(table["mean_rank"][:5], five.mean_ranks)
