"""The commands over stored runs."""

import io

import pandas as pd
import pytest

from cpll_core import (
    Setup,
    draw_split,
    load_run,
    repeat,
    save_run,
)
from cpll_core.cli import main
from cpll_core.data.grid import METHOD_TITLES
from cpll_core.trials.fair_size import fair_size


def test_table_equals_the_library(capsys):
    command = [
        "table",
        "--dataset",
        "fashion-mnist",
        "--epsilon",
        "0.9",
        "--profile",
        "frozen",
        "--score",
        "lac",
        "--splits",
        "2",
    ]
    assert main([*command, "--format", "csv"]) == 0
    table = pd.read_csv(io.StringIO(capsys.readouterr().out), index_col="method")
    expected = repeat(load_run("fashion-mnist", "pico", 0.9), 0.1, Setup("lac", "cp-pll"), 2)
    assert list(table.index) == list(METHOD_TITLES.values())
    assert table["coverage"]["PiCO"] == pytest.approx(expected["coverage"].mean())
    for name, mark in (("text", "±"), ("markdown", "| --- |"), ("latex", r"$\pm$")):
        main([*command, "--format", name])
        assert mark in capsys.readouterr().out


ONE_RUN = ["table", "--dataset", "fashion-mnist", "--epsilon", "0.5", "--method", "pico"]


def test_a_bare_tabular(capsys):
    assert main([*ONE_RUN, "--splits", "1", "--format", "latex", "--bare"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert lines[0].startswith(r"\begin{tabular}")
    assert lines[2].startswith("dataset & profile & rho & epsilon & method & epochs & seeds & ")
    assert lines[-1] == r"\end{tabular}"


def test_latex_bolds_within_each_profile_and_never_the_ceiling(capsys):
    for method, like, profile in (("supervised", "pico", "paper"), ("solar", "solar", "paper")):
        probs = load_run("fashion-mnist", like, 0.5).probs
        save_run("fashion-mnist", method, epsilon=0.5, probs=probs, profile=profile)
    flags = ["solar", "supervised", "--metric", "fair_size", "--splits", "1", "--format", "latex"]
    assert main([*ONE_RUN, *flags]) == 0
    bold = [line for line in capsys.readouterr().out.splitlines() if r"\textbf" in line]
    assert [line.partition(" & ")[0] for line in bold] == ["PiCO", "SoLar (paper)", "PiCO (small)"]


def test_the_size_with_offsets_is_a_metric(capsys):
    cell = "table --dataset cifar10 --rho 100 --epsilon 0.3 --method proden --splits 1 --seed 3"
    assert (
        main([*cell.split(), "--metric", "fair_size", "offset_fair_size", "--format", "csv"]) == 0
    )
    row = pd.read_csv(io.StringIO(capsys.readouterr().out)).iloc[0]
    split = draw_split(load_run("cifar10", "proden", 0.3, 100), seed=3)
    assert row["offset_fair_size"] == pytest.approx(fair_size(split, 0.1, offsets=True))
    assert row["fair_size"] == pytest.approx(fair_size(split, 0.1))


@pytest.mark.parametrize(
    "flags",
    [
        "--bare",
        "--verified-rows 50",
        "--people 3",
        "--score lac --metric fair_size",
        "--alpha 0.2 --metric accuracy",
    ],
)
def test_a_flag_with_no_effect_is_refused(flags, capsys):
    assert main([*ONE_RUN, *flags.split()]) == 1
    assert f"{flags.split()[0]} would have no effect" in capsys.readouterr().err
