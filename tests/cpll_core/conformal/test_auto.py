"""The default rule: what it takes, what it says, and that every way in gives the same sets."""

import inspect
import json
import warnings
from dataclasses import fields
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from cpll_core import (
    Calibration,
    CalibrationOptions,
    CalibrationWarning,
    InputError,
    SetClassifier,
    Setup,
    Trial,
    calibrate,
    draw_split,
    instance_dependent_candidates,
    load_predictor,
    load_run,
    read_outputs,
    singletons,
    sweep,
    uniform_candidates,
)
from cpll_core.cli import main
from cpll_core.conformal.flips import one_epsilon_explains_full_rows


def first(count, labels):
    return np.where(np.arange(len(labels)) < count, labels, -1)


@pytest.mark.filterwarnings("ignore::cpll_core.CalibrationWarning")
@pytest.mark.parametrize(
    ("rows", "epsilon", "verified", "options", "rule", "reason"),
    [
        (1000, 0.2, 100, {}, "assisted", r"labels \(100\) are enough"),
        (1000, 0.2, 9, {}, "assisted", "enough"),
        (59, 0.2, 30, {}, "verified", "too few for 'assisted'"),
        (1000, 0.2, 1000, {}, "verified", "Every calibration row"),
        (1000, 0.2, 100, {"confidence": 0.9}, "verified", "a confidence"),
        (1000, 0.2, 100, {"class_conditional": True}, "verified", "per class"),
        (1000, 0.2, 8, {}, "debiased", r"needs 9 verified rows \(there are 8\)"),
        (300, 0.2, 0, {}, "debiased", "300 rows look uniform"),
        (299, 0.2, 0, {}, "worst-case", "takes 300 calibration rows.*about 100 verified"),
        (1000, 0.6, 0, {}, "worst-case", "of the rows have every label"),
        (400, 0.3, 0, {"alpha": 0.005}, "worst-case", "about 400 verified"),
        (50, 0, 0, {}, "worst-case", "^Every row has one candidate"),
    ],
)
def test_it_takes_the_best_rule_that_it_can_check(
    simulate, rows, epsilon, verified, options, rule, reason
):
    probs, labels = simulate(rows)
    given = (probs, uniform_candidates(labels, 6, epsilon))
    predictor = calibrate(*given, labels=first(verified, labels), **options)
    assert (predictor.score.name, predictor.rule) == ("lac", rule)
    assert pd.Series(predictor.reason).str.contains(reason).all()
    assert predictor.reason in repr(predictor)
    if rule in ("assisted", "verified"):
        options = options | {"labels": first(verified, labels)}
    assert_array_equal(predictor.tail_mass, calibrate(*given, rule=rule, **options).tail_mass)


def test_an_estimate_that_is_nearly_as_noisy_as_alpha_is_not_trusted(simulate):
    probs, labels = simulate(400, 40, sharpness=1)
    calibration = Calibration(probs, uniform_candidates(labels, 40, 0.4))
    assert calibration.rows.flips.plausible
    assert "miss rate has a standard error of" in calibration.choice(0.05).reason


def test_labels_of_easy_rows_do_not_calibrate(simulate):
    probs, labels = simulate(1000)
    easy = np.where(probs.max(axis=1) > 0.9, labels, -1)
    with pytest.warns(CalibrationWarning, match="random sample"):
        predictor = calibrate(probs, instance_dependent_candidates(labels, probs, 0.3), labels=easy)
    assert predictor.rule == "worst-case"
    assert "like a random sample and the false candidates do not look uniform" in predictor.reason


def test_a_label_outside_its_candidates_rules_out_debiased(simulate):
    probs, labels = simulate(1000)
    candidates = uniform_candidates(labels, 6, 0.2)
    wrong = first(1, candidates.argmin(axis=1))
    assert "not among its row's candidates" in calibrate(probs, candidates, labels=wrong).reason


@pytest.mark.filterwarnings("ignore::cpll_core.CalibrationWarning")
def test_each_alpha_has_its_own_rule(simulate):
    probs, labels = simulate(200)
    given = (probs, uniform_candidates(labels, 6, 0.2))
    alphas = [0.1, 0.01, 0.2]
    table = sweep(*given, probs, labels, alphas, labels=first(50, labels))
    assert table["rule"].tolist() == ["assisted", "worst-case", "assisted"]
    for row in table.itertuples():
        predictor = calibrate(*given, row.alpha, labels=first(50, labels))
        assert (row.tail_mass, row.reason) == (predictor.tail_mass, predictor.reason)
    assert "At α = 0.1 it takes 'assisted'" in repr(Calibration(*given, labels=first(50, labels)))


@pytest.mark.parametrize("flips", ["uniform", "instance"])
@pytest.mark.parametrize("verified", [None, 100])
def test_it_covers_where_the_papers_rule_does_not(flips, verified):
    run = load_run("cifar10", "proden", 0.3, rho=100)

    def coverage(rule):
        setups = (
            Setup("lac", rule, flips=flips, calibration_size=600, verified=verified, seed=seed)
            for seed in range(30)
        )
        return np.mean([Trial(run, setup).counts([0.1])["coverage"] for setup in setups])

    assert coverage("cp-pll") < 0.85
    assert coverage("auto") > 0.89


def test_a_runs_own_labels_only_measure_unless_some_are_asked_for():
    run = load_run("cifar10", "proden", 0.3)
    assert Trial(run, Setup()).calibration.choice(0.1).rule == "debiased"
    assert Trial(run, Setup(verified=100)).calibration.choice(0.1).rule == "assisted"


def save(outputs, path):
    names = np.array([*outputs.class_names, ""])
    cells = ["|".join(names[:-1][row]) for row in outputs.candidates]
    table = pd.DataFrame(outputs.probs, columns=names[:-1])
    table.assign(candidates=cells, label=names[outputs.labels]).to_csv(path, index=False)


def test_the_commands_give_the_librarys_sets_and_reason(own_outputs, tmp_path, monkeypatch, capsys):
    rule, outputs = own_outputs
    monkeypatch.chdir(tmp_path)
    save(outputs, "f.csv")
    split = draw_split(read_outputs("f.csv"))
    expected = calibrate(split.probs, split.candidates, labels=split.verified_labels())
    assert expected.rule == rule

    assert main(["predict", "f.csv", "--out", "sets.csv", "--save", "p.json"]) == 0
    assert expected.explanation in capsys.readouterr().err
    sets = pd.read_csv("sets.csv")["set"].str.get_dummies("|")[list(outputs.class_names)]
    assert_array_equal(sets, expected.predict(split.outputs.probs))
    saved = load_predictor("p.json")
    assert (saved.rule, saved.reason) == (rule, expected.reason)

    assert main(["evaluate", "f.csv"]) == 0
    assert expected.explanation in capsys.readouterr().out
    assert main(["evaluate", "f.csv", "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert (report["asked_rule"], report["rule"], report["reason"]) == ("auto", rule, saved.reason)
    assert report["warnings"] == []


def test_the_wrapper_gives_the_librarys_sets(own_outputs):
    rule, outputs = own_outputs
    model = SimpleNamespace(classes_=range(5), predict_proba=lambda rows: rows)
    candidates = [np.flatnonzero(row) for row in outputs.candidates]
    wrapper = SetClassifier(model).calibrate(outputs.probs, candidates, outputs.labels)
    expected = calibrate(outputs.probs, outputs.candidates, labels=outputs.labels)
    assert f"took '{rule}'" in repr(wrapper)
    assert list(map(sorted, wrapper.predict(outputs.probs))) == [
        np.flatnonzero(row).tolist() for row in expected.predict(outputs.probs)
    ]


def test_every_way_to_calibrate_takes_every_option(simulate):
    probs, labels = simulate()
    given = (probs, singletons(labels, 6))
    options = {"score": "raps", "rule": "verified", "keep_top": True, "class_conditional": True}
    options |= {"seed": 3, "confidence": 0.6, "temperature": 2.0, "offsets": True}
    assert options.keys() == {field.name for field in fields(CalibrationOptions)}
    assert options.keys() <= inspect.signature(Setup).parameters.keys()
    expected = Calibration(*given, labels=labels, **options).tail_masses([0.1])[0]
    assert_array_equal(calibrate(*given, labels=labels, **options).tail_mass, expected)
    table = sweep(*given, probs, labels, [0.1], labels=labels, **options)
    assert_array_equal(table["tail_mass"][0], expected)


@pytest.mark.parametrize(
    "unused", [{"score": "lac"}, {"offsets": True}, {"temperature": 2}, {"ids": range(400)}]
)
def test_scored_rows_refuse_to_be_scored_again(simulate, unused):
    probs, labels = simulate()
    scored = Calibration(probs, singletons(labels, 6), "aps").scored
    assert Calibration(scored, singletons(labels, 6)).predictor().score.name == "aps"
    with pytest.raises(InputError, match=f"{next(iter(unused))} would have no effect"):
        Calibration(scored, singletons(labels, 6), **unused)


def test_full_rows_are_no_cause_for_a_warning_where_one_epsilon_explains_them(simulate, rng):
    probs, labels = simulate(6000, 10)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        calibrate(probs, uniform_candidates(labels, 10, 0.8), rule="debiased")
    assert not [warning for warning in caught if "every label" in str(warning.message)]
    for epsilon in (0.3, 0.7, 0.9):
        draws = [uniform_candidates(labels, 10, epsilon, seed) for seed in range(20)]
        assert sum(map(one_epsilon_explains_full_rows, draws)) >= 19
        assert not one_epsilon_explains_full_rows(draws[0] | (rng.random((6000, 1)) < 0.08))
    assert not one_epsilon_explains_full_rows(uniform_candidates(labels % 2, 2, 0.3))


def test_monte_carlo_draws_by_the_counts_of_a_file_of_votes(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame([[0.7, 0.2, 0.1]] * 500, columns=list("abc")).to_csv("f.csv", index_label="id")
    sizes = []
    for counts in ([9, 1, 0], [1, 9, 0]):
        pd.DataFrame([counts] * 500, columns=list("abc")).to_csv("v.csv", index_label="id")
        command = "evaluate f.csv --annotations v.csv --rule monte-carlo --alpha 0.3 --json"
        assert main(command.split()) == 0
        sizes.append(json.loads(capsys.readouterr().out)["mean_size"])
    assert sizes == [1, 2]


@pytest.mark.parametrize("flags", ["--rule debiased --verified s.csv", "--epsilon 0.3"])
def test_predict_refuses_a_flag_that_its_rule_would_ignore(
    outputs, tmp_path, monkeypatch, capsys, flags
):
    monkeypatch.chdir(tmp_path)
    names = np.array(outputs.class_names)
    table = pd.DataFrame(outputs.probs, columns=names).assign(label=names[outputs.labels])
    table.to_csv("f.csv", index_label="id")
    table[["label"]].to_csv("s.csv", index_label="id")
    assert main(["predict", "f.csv", *flags.split()]) == 1
    assert f"{flags.split()[-2]} would have no effect" in capsys.readouterr().err


@pytest.mark.parametrize(("verified", "is_advised"), [(12, True), (100, False)])
def test_the_reason_says_when_few_labels_may_give_large_sets(simulate, verified, is_advised):
    probs, labels = simulate()
    candidates = uniform_candidates(labels, 6, 0.3)
    labels[verified:] = -1
    reason = Calibration(probs, candidates, labels=labels).choice(0.1).reason
    assert ("far larger than with about 100" in reason) == is_advised
