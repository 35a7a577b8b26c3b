"""Which method beats which, and the table for a paper."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import ttest_rel, wilcoxon

from cpll_core import Setup, list_runs, load_run, repeat
from cpll_core.cli import main
from cpll_core.comparison.paired_tests import holm, paired_tests, who_beats_whom
from cpll_core.files.storage import user_runs_folder
from cpll_core.runs.run_file import write_run
from cpll_core.trials.summaries import over_splits


def printed(capsys, command):
    assert main(command.split()) == 0
    return capsys.readouterr().out


def test_holms_correction():
    assert_allclose(holm([0.04, 0.01, 0.03, 0.6]), [0.09, 0.04, 0.09, 0.6])


def test_each_pair_is_tested_on_the_seeds_that_both_have():
    values = pd.DataFrame(
        {"a": [2, 2.2, 2.1, 2.4], "b": [3, 3.3, 3.1, np.nan], "c": [1, 1, np.nan, np.nan]}
    )
    (size,) = paired_tests(values, "fair_size", "toy").itertuples()
    (accuracy,) = paired_tests(values, "accuracy", "toy").itertuples()
    assert (size.better, accuracy.better, size.pairs, size.beats) == ("a", "b", 3, True)
    assert size.p == pytest.approx(ttest_rel([2, 2.2, 2.1], [3, 3.3, 3.1]).pvalue)
    (sentence,) = who_beats_whom(paired_tests(values.assign(b=values["a"]), "accuracy", "toy"))
    assert sentence.endswith("no difference is significant.")


@pytest.fixture
def own_runs(simulate):
    """Four seeds of three methods, whose logits have more and more noise."""
    for seed in range(4):
        probs, labels = simulate(400, seed=seed)
        for method, noise in (("proden", 0.1), ("cc", 0.3), ("lws", 6)):
            logits = np.log(probs) + np.random.default_rng(seed + 9).normal(0, noise, probs.shape)
            meta = {"dataset": "toy", "profile": "vectors", "method": method, "epsilon": None}
            meta |= {"rho": 1, "seed": seed, "epochs": 50, "class_names": list("abcdef")}
            candidates = (np.arange(6) == labels[:, None]) | (np.arange(6) == 0)
            roles = np.arange(400, dtype=np.int8) % 2
            write_run(user_runs_folder(), logits, labels, meta, candidates=candidates, roles=roles)


def test_the_p_values_over_seeds_are_scipys(own_runs, capsys):
    tests = pd.read_csv(io.StringIO(printed(capsys, "compare --dataset toy --pairs --format csv")))
    tests = tests.query("metric == 'accuracy'")
    runs = list_runs().query("dataset == 'toy'")
    top1 = runs.pivot(index="seed", columns="name", values="accuracy")
    expected = [ttest_rel(top1[row.better], top1[row.worse]).pvalue for row in tests.itertuples()]
    assert_allclose(tests["p"], expected)
    assert_allclose(tests["p_holm"], holm(expected))
    assert tests.query("beats")["worse"].tolist() == ["LWS", "LWS"]
    assert "PRODEN beats LWS" in printed(capsys, "compare --dataset toy")


def test_the_p_values_over_cells_are_scipys(capsys):
    command = "compare --profile frozen --slice long-tailed --pairs --format csv"
    tests = pd.read_csv(io.StringIO(printed(capsys, command)))
    runs = list_runs().query("rho > 1 and profile == 'frozen'")
    top1 = runs.pivot(index=["dataset", "rho", "epsilon"], columns="name", values="accuracy")
    expected = [wilcoxon(top1[row.better], top1[row.worse]).pvalue for row in tests.itertuples()]
    assert len(expected) == 10
    assert_allclose(tests["p"], expected)


def test_cells_too_few_for_every_pair_are_never_said_to_show_no_difference(capsys):
    # Eight cells can tell the leader from four rivals, but no one of ten pairs: 10 · 2 / 2⁸ > 5%.
    command = "compare --profile frozen --slice moderate --dataset cifar10 fashion-mnist"
    text = " ".join(printed(capsys, command).split())
    assert "Over 8 cells" in text
    assert "On fair size against PRODEN, Wilcoxon's p" in text
    assert "Accuracy on 8 cells" not in text
    assert "paired t-test over training seeds" in text


def test_one_latex_table_holds_every_metric_and_says_which_rows_were_scored(own_runs, capsys):
    latex = printed(capsys, "table --dataset toy --format latex")
    assert latex.count(r"\begin{table}") == 1
    assert all(title in latex for title in ("& Accuracy", "& Coverage", "& Mean size"))
    assert "all 400 labelled held-out rows, and the other metrics on the 200 test rows" in latex
    marked = {line.split(" & ")[0] for line in latex.splitlines() if " & " in line and "*" in line}
    assert marked == {"LWS"}


def test_verified_rows_are_averaged_over_draws(own_runs):
    run = load_run("toy", "proden")
    setup = Setup("lac", "verified", verified=30)
    (size,) = over_splits(run, 0.1, setup)["mean_size"]
    draws = repeat(run, 0.1, setup, 50)["mean_size"]
    assert size == pytest.approx(draws.mean())
    assert draws.std() > 0.1
