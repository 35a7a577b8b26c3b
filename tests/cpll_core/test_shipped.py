"""The shipped runs."""

import numpy as np
import pytest
from crepes import ConformalClassifier
from numpy.testing import assert_array_equal

from cpll_core import calibrate, draw_split, list_runs, load_run, singletons
from cpll_core.comparison.overview import comparable, overviews
from cpll_core.comparison.stored_sizes import summarised
from cpll_core.conformal.reliability import probability_metrics
from cpll_core.data.grid import GRID, METHOD_TITLES, SHIPPED_TITLES, SMALL_GRID
from cpll_core.data.registry import DATASETS
from cpll_core.data.store import digest, load_pictures
from cpll_core.files.storage import shipped_folder
from cpll_core.runs.catalog import scan_runs
from cpll_core.runs.run_file import read_meta


def test_the_whole_grid_is_shipped_within_its_budget():
    frozen = list_runs().query("profile == 'frozen' and candidates == 'uniform'")
    expected = {
        (cell.dataset, cell.epsilon, cell.rho, method, seed)
        for cell in GRID
        for method in METHOD_TITLES
        for seed in range(3 if (cell.dataset, cell.rho) == ("cifar10", 1) else 1)
    }
    assert len(expected) == 215
    expected |= {
        ("cifar10", epsilon, 1, method, 0)
        for epsilon in (0.1, 0.3, 0.5, 0.7, 0.9)
        for method in SHIPPED_TITLES
    }
    assert len(frozen) == len(expected)
    assert (
        set(frozen[["dataset", "epsilon", "rho", "method", "seed"]].itertuples(index=False))
        == expected
    )
    assert (
        sum(path.stat().st_size for path in shipped_folder().rglob("*") if path.is_file()) < 100e6
    )


def test_the_small_profile_is_shipped_in_whole_cells_and_no_run_has_collapsed():
    small = list_runs().query("profile == 'small'")
    methods = small.groupby(["dataset", "epsilon", "rho"])["method"].agg(set).to_dict()
    cells = [(cell.dataset, cell.epsilon, cell.rho) for cell in SMALL_GRID]
    assert methods == {cell: {*METHOD_TITLES, "supervised"} for cell in cells}
    fashion = small.query("dataset == 'fashion-mnist'")
    assert fashion.query("method == 'supervised'")["accuracy"].min() >= 0.91
    assert fashion.query("epsilon <= 0.5")["accuracy"].min() >= 0.86  # CWE's; the others pass 0.87
    assert fashion["accuracy"].min() >= 0.7


def test_the_baselines_and_the_ceiling_have_sizes_in_every_cell():
    (overview,) = overviews(comparable(summarised(scan_runs()).where(profile="frozen")))
    assert overview.means.shape == (38, 10)
    assert overview.table["times_ceiling"].min() > 1


def test_every_method_is_shipped_on_peoples_labels_with_three_seeds():
    human = list_runs().query("candidates == 'human'")
    assert human.groupby("method")["seed"].agg(set).to_dict() == {
        method: {0, 1, 2} for method in METHOD_TITLES
    }
    assert human["accuracy"].min() > 0.8


@pytest.mark.parametrize("dataset", ["cifar10", "fashion-mnist"])
@pytest.mark.parametrize("method", METHOD_TITLES)
def test_models_at_the_largest_epsilon_have_finished_learning(dataset, method):
    run = load_run(dataset, method, 0.9)
    assert run.accuracy >= 0.68  # RECORDS trades top-1 for ECE; the others pass 0.77
    assert probability_metrics(run.probs, run.labels)["ece"] <= 0.25


def test_every_method_is_shipped_on_five_cells_of_instance_dependent_candidates():
    runs = list_runs().query("candidates == 'instance'")
    assert runs.groupby("dataset")["epsilon"].nunique().to_dict() == {"cifar10": 3, "cifar100": 2}
    assert runs["method"].value_counts().to_dict() == dict.fromkeys(METHOD_TITLES, 5)


def test_runs_line_up_with_the_pictures_and_say_where_they_came_from():
    assert digest(load_pictures("fashion-mnist")) == DATASETS["fashion-mnist"].digests["test"]
    for path in shipped_folder().glob("runs/*/*.npz"):
        meta = read_meta(path)
        assert meta["test_digest"] == DATASETS[meta["dataset"]].digests["test"]
        assert len(meta["commit"]) == 40
        assert meta["training_seconds"] > 0


@pytest.mark.parametrize(
    ("dataset", "epsilon", "floor"),
    [("cifar10", 0.3, 0.84), ("cifar10", 0.5, 0.81), ("cifar100", 0.05, 0.6)],
)
def test_accuracy(dataset, epsilon, floor):
    runs = list_runs().query("candidates == 'uniform' and profile == 'frozen'")
    assert (
        runs[(runs["dataset"] == dataset) & (runs["rho"] == 1) & (runs["epsilon"] <= epsilon)][
            "accuracy"
        ].min()
        >= floor
    )


@pytest.mark.parametrize("alpha", [0.05, 0.1, 0.3])
def test_singleton_sets_equal_those_of_crepes(alpha):
    split = draw_split(load_run("cifar10", "proden", 0.5))

    def eq4(probs):
        return (probs[:, None, :] * (probs[:, None, :] >= probs[:, :, None])).sum(axis=2)

    theirs = ConformalClassifier().fit(eq4(split.probs)[np.arange(6000), split.labels])
    expected = theirs.predict_set(eq4(split.test_probs), confidence=1 - alpha, smoothing=False)
    ours = calibrate(split.probs, singletons(split.labels, 10), alpha, "aps", "cp-pll").predict(
        split.test_probs
    )
    assert_array_equal(ours, expected)
