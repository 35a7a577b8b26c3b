"""The shipped runs of the small profile: whole cells, and models that have learnt."""

import pytest

from cpll_core import list_runs, load_run
from cpll_core.data.grid import CEILING, METHOD_TITLES, SMALL_GRID


def test_every_cell_ships_the_five_methods_and_the_ceiling():
    runs = list_runs().query("profile == 'small'")
    found = runs[["dataset", "epsilon", "rho", "method"]].itertuples(index=False, name=None)
    assert sorted(found) == sorted(
        (cell.dataset, cell.epsilon, cell.rho, method)
        for cell in SMALL_GRID
        for method in (*METHOD_TITLES, CEILING)
    )


def test_accuracy_on_fashion_mnist():
    runs = list_runs().query("profile == 'small' and dataset == 'fashion-mnist'")
    assert runs[runs["method"] == CEILING]["accuracy"].min() >= 0.91
    under = runs.query("epsilon <= 0.5 and accuracy < 0.87")
    assert under[["method", "epsilon"]].to_numpy().tolist() == [["cwe", 0.5]]
    assert under["accuracy"].min() >= 0.86


@pytest.mark.parametrize("method", METHOD_TITLES)
def test_no_model_collapses_at_the_largest_epsilon(method):
    run = load_run("fashion-mnist", method, 0.9, profile="small")
    assert run.accuracy >= 0.7
    assert run.probs.max(axis=1).mean() >= 0.35  # a uniform softmax has 0.1
