"""Which method, when: ranks over cells, their tests, and the shipped figures behind them."""

import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from cpll_core import load_run, save_run
from cpll_core.cli import main
from cpll_core.comparison.fair_sizes import FairSizes
from cpll_core.comparison.overview import Overview, cells_needed, overviews
from cpll_core.comparison.slices import SLICES
from cpll_core.files.storage import user_runs_folder
from cpll_core.runs.catalog import Catalog, list_runs, scan_runs, usual_runs
from cpll_core.runs.run_file import write_run


def overview_of(**by_method):
    sizes = {
        method: {str(i): {0: FairSizes(np.array([x]), np.zeros(200))} for i, x in enumerate(values)}
        for method, values in by_method.items()
    }
    return Overview(sizes, list(next(iter(sizes.values()))))


def test_a_clear_leader_and_a_close_pair():
    wobble = np.linspace(0.1, 0.2, 8) * np.array([1, -1] * 4)
    found = overview_of(b=3 + wobble, a=np.linspace(1, 2, 8), c=np.full(8, 3))
    assert found.table.drop(columns="typical_size").to_numpy().tolist() == [
        ["a", 1, 16, 0, 0],
        ["b", 2.5, 4, 0, 12],
        ["c", 2.5, 4, 0, 12],
    ]
    assert found.friedman_p == pytest.approx(np.exp(-6))  # χ² = 12, with 2 degrees of freedom
    assert found.leader_p == pytest.approx({"b": 2 * 2 / 2**8, "c": 2 * 2 / 2**8})
    assert found.typical_sizes["c"] == pytest.approx(3)
    assert "apart from every other method" in found.answer


@pytest.mark.parametrize(
    "rivals", [{"b": [2, 3]}, {"b": [2, 3], "c": [4, 4]}, {"b": [1, 1], "c": [1, 1]}]
)
def test_few_cells_are_called_too_few(rivals):
    found = overview_of(a=[1, 1], **rivals)
    assert found.close_rivals == list(rivals)
    assert "too few for a test across them to reach 5%" in found.answer
    assert "cannot tell" not in found.answer
    assert not found.test_results


@pytest.mark.parametrize(("rivals", "cells"), [(1, 6), (4, 8), (9, 9)])
def test_the_cells_needed_are_the_fewest_at_which_winning_all_decides(rivals, cells):
    def sweep(count):
        others = {str(i): np.linspace(2, 3, count) + i for i in range(rivals)}
        return overview_of(a=np.ones(count), **others)

    assert cells_needed(rivals) == cells
    assert "apart from every other method" in sweep(cells).answer
    assert min(sweep(cells - 1).leader_p.values()) > 0.05
    assert f"that takes {cells}. Cell by cell, it has {rivals * (cells - 1)} wins, 0 ties" in (
        sweep(cells - 1).answer
    )


def test_ten_methods_decide_against_the_leader_where_all_pairs_cannot():
    found = overview_of(a=np.ones(9), **{str(i): np.linspace(2, 3, 9) + i for i in range(9)})
    assert found.close_rivals == []


def test_enough_cells_and_no_clear_leader():
    found = overview_of(a=[1, 1, 1, 1, 2.1, 2.2, 2.3], b=[2, 2.4, 2.5, 2.6, 1, 1, 1])
    assert found.answer.endswith("cannot tell it apart from b.")


def test_the_ceiling_is_measured_against_and_never_ranked():
    ceiling = overview_of(top=[1, 2]).sizes
    found = replace(overview_of(a=[2, 4], b=[3, 6]), ceiling=ceiling)
    assert found.mean_ranks.to_dict() == {"a": 1, "b": 2}
    assert found.table["times_ceiling"].tolist() == pytest.approx([2, 3])
    assert "is 2.83, which is 2.00 times the 1.41 of training on the true labels" in found.answer


def shipped(name):
    return list(
        filter(SLICES[name].holds, Catalog(usual_runs(list_runs())).where(profile="frozen"))
    )


def test_offsets_shrink_prodens_sets_in_every_long_tailed_cell_and_change_the_leader():
    (found,) = overviews(shipped("long-tailed"))
    ratios = found.with_offsets.means / found.means
    assert len(ratios) == 18
    assert ratios["PRODEN"].max() < 0.95
    assert ratios.max().max() < 1.05
    assert (found.leader, found.with_offsets.leader) == ("CWE", "PRODEN")
    assert overviews(shipped("moderate"))[0].with_offsets is None


def compared(capsys, *flags):
    assert main(["compare", *flags, "--format", "csv"]) == 0
    return pd.read_csv(io.StringIO(capsys.readouterr().out))


def test_slices_combine_and_name_their_cells(capsys):
    assert main(["compare", "--slice", "long-tailed", "cifar100"]) == 0
    text = capsys.readouterr().out
    assert text.startswith("Over 9 cells as trained, CWE")
    assert "With class offsets on the long tails, PRODEN" in text
    assert "Cells: CIFAR-100, ε = 0.01 / 0.05 / 0.1, ρ = 10; CIFAR-100, " in text
    table = compared(capsys, "--slice", "long-tailed-cifar100").set_index("method")
    assert set(table["cells"]) == {9}
    assert table["offset_mean_rank"]["PRODEN"] < table["mean_rank"]["PRODEN"]
    assert main(["compare", "--slice", "long-tailed", "fashion-mnist"]) == 1
    assert "No run is in this slice" in capsys.readouterr().err


def copy_of(method, name, epsilon, profile, **more):
    probs = load_run("fashion-mnist", method, epsilon).probs
    save_run("fashion-mnist", name, epsilon=epsilon, probs=probs, profile=profile, **more)


def test_a_users_method_joins_on_its_own_cells(capsys):
    for epsilon in (0.1, 0.3):
        copy_of("pico", "MyNet", epsilon, "frozen")
    five, six = overviews(scan_runs().where(dataset="fashion-mnist", profile="frozen"))
    assert (len(five.sizes), len(five.cells), len(six.sizes), len(six.cells)) == (5, 5, 6, 2)
    assert_allclose(six.means["MyNet"], six.means["PiCO"], rtol=1e-3)

    assert main(["compare", "--slice", "fashion-mnist"]) == 0
    text = capsys.readouterr().out
    assert all(words in text for words in (five.answer, six.answer, "p-values are optimistic"))
    table = compared(capsys, "--slice", "fashion-mnist", "--profile", "frozen")
    assert table["cells"].tolist() == [5] * 5 + [2] * 6
    assert_allclose(table["mean_rank"][:5], five.mean_ranks)


@pytest.mark.parametrize("factor", [0.25, 3])
def test_a_rescaled_copy_with_fewer_seeds_shares_its_originals_rank(factor):
    logits = factor * np.log(load_run("cifar10", "proden", 0.5).probs)
    save_run("cifar10", "Copy", epsilon=0.5, logits=logits, profile="frozen")
    entries = Catalog(usual_runs(list_runs())).where(
        dataset="cifar10", profile="frozen", epsilon=0.5, rho=1, candidates="uniform"
    )
    (found,) = overviews(entries)
    assert found.mean_ranks["Copy"] == found.mean_ranks["PRODEN"]
    assert "only the training seeds that all methods have" in found.cells_named


def test_each_profile_is_ranked_apart_and_a_lone_run_is_told_how_to_join(capsys):
    copy_of("pico", "pico", 0.5, "paper")
    copy_of("solar", "solar", 0.5, "paper")
    copy_of("cwe", "Mine", 0.5, "custom")
    table = compared(capsys, "--dataset", "fashion-mnist")
    assert table["profile"].tolist() == ["frozen"] * 5 + ["small"] * 5 + ["paper"] * 2
    assert main(["compare", "--profile", "paper"]) == 0
    assert capsys.readouterr().out.startswith("Over 1 cell, PiCO (paper) has the best mean rank")
    assert main(["compare", "--profile", "custom"]) == 1
    assert 'join them with save_run(..., profile="frozen")' in capsys.readouterr().err


def save_own(method, probs, labels, seed=0):
    meta = {"dataset": "lost", "profile": "vectors", "method": method, "epsilon": None, "rho": 1}
    meta |= {"seed": seed, "epochs": 50, "class_names": list("abcdef")}
    candidates = (np.arange(6) == labels[:, None]) | (np.arange(6) == 0)
    roles = np.arange(len(labels), dtype=np.int8) % 2
    write_run(user_runs_folder(), np.log(probs), labels, meta, candidates=candidates, roles=roles)


def test_a_users_own_data_is_compared(simulate, capsys):
    for seed in (0, 1, 2):
        probs, labels = simulate(seed=seed)
        save_own("proden", probs, labels, seed)
        save_own("cc", np.roll(probs, 1, axis=1), labels, seed)
        save_own("supervised", probs, labels, seed)
    table = compared(capsys, "--dataset", "lost", "--profile", "vectors")
    assert table["method"].iloc[-1] == "Supervised"
    table = table[:-1]
    assert table[["method", "wins", "losses"]].to_numpy().tolist() == [
        ["PRODEN", 1, 0],
        ["CC", 0, 1],
    ]
    assert table["times_ceiling"][0] == pytest.approx(1)
    assert compared(capsys, "--slice", "own")["method"].tolist()[:2] == ["PRODEN", "CC"]


def test_own_data_without_labels_says_what_is_missing(simulate, capsys):
    for method in ("proden", "cc"):
        save_own(method, simulate()[0], np.full(400, -1))
    assert main(["compare", "--dataset", "lost"]) == 1
    assert "needs true labels" in capsys.readouterr().err
