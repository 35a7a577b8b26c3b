"""The shipped runs, and the commands that tabulate them."""

import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from crepes import ConformalClassifier
from numpy.testing import assert_array_equal

from cpll_core import Setup, calibrate, draw_split, list_runs, load_run, repeat, singletons
from cpll_core.cli import main
from cpll_core.data import DATASETS, digest, load_pictures
from cpll_core.data.grid import GRID, METHOD_TITLES
from cpll_core.files.storage import shipped_folder
from cpll_core.runs import read_meta


def test_the_whole_grid_is_shipped_within_its_budget():
    frozen = list_runs().query("profile == 'frozen'")
    expected = {
        (cell.dataset, cell.epsilon, cell.rho, method, seed)
        for cell in GRID
        for method in METHOD_TITLES
        for seed in range(3 if (cell.dataset, cell.rho) == ("cifar10", 1) else 1)
    }
    assert len(frozen) == 215
    assert (
        set(frozen[["dataset", "epsilon", "rho", "method", "seed"]].itertuples(index=False))
        == expected
    )
    assert (
        sum(path.stat().st_size for path in shipped_folder().rglob("*") if path.is_file()) <= 80e6
    )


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
    runs = list_runs()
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
    ours = calibrate(split.probs, singletons(split.labels, 10), alpha).predict(split.test_probs)
    assert_array_equal(ours, expected)


def test_table_equals_the_library(capsys):
    command = [
        "table",
        "--dataset",
        "fashion-mnist",
        "--epsilon",
        "0.9",
        "--score",
        "lac",
        "--splits",
        "2",
    ]
    assert main([*command, "--format", "csv"]) == 0
    table = pd.read_csv(io.StringIO(capsys.readouterr().out), index_col="method")
    expected = repeat(load_run("fashion-mnist", "pico", 0.9), 0.1, Setup("lac"), 2)
    assert list(table.index) == list(METHOD_TITLES.values())
    assert table["coverage"]["PiCO"] == pytest.approx(expected["coverage"].mean())
    for name, mark in (("text", "±"), ("markdown", "| --- |"), ("latex", r"$\pm$")):
        main([*command, "--format", name])
        assert mark in capsys.readouterr().out


def test_validity_study(tmp_path, capsys):
    cell = ["--dataset", "fashion-mnist", "--epsilon", "0.5", "--method", "proden"]
    assert main(["validity", *cell, "--splits", "10", "--details", str(tmp_path / "d.csv")]) == 0
    coverage = pd.read_csv(tmp_path / "d.csv", index_col=["score", "rule"])["coverage"]["lac"]
    assert (
        coverage["cp-pll"]
        < coverage["debiased"]
        < coverage["debiased-safe"]
        < coverage["worst-case"]
    )
    assert coverage["debiased"] == pytest.approx(0.9, abs=0.01)
    assert "the audit's interval holds" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [
        ("cpll_core.cli", "torch streamlit"),
        ("dashboard.shell", "torch training"),
        ("training.cli", "torch"),
        ("training.commands", "pooch submitit streamlit python_calamine dashboard"),
    ],
)
def test_packages_import_only_what_they_need(module, unwanted):
    script = f"import sys, {module}; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout.split()
    assert not set(unwanted.split()) & set(loaded)
