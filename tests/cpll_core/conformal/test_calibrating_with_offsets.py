"""Class offsets in calibrations, trials and saved predictors."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

import cpll_core as cpll
from cpll_core.trials.captions import procedure_fields

FIXTURES = Path(__file__).parents[2] / "fixtures"


def tilted(probs):
    return softmax(np.log(probs) + np.linspace(3, -3, probs.shape[1]), axis=1)


def test_offsets_shrink_a_tilted_models_sets_and_are_saved(simulate, tmp_path):
    (probs, labels), (test, truth) = simulate(2000), simulate(4000, seed=1)
    rows = (tilted(probs), cpll.uniform_candidates(labels, 6, 0.2), 0.1, "lac", "debiased")
    plain, offset = cpll.calibrate(*rows), cpll.calibrate(*rows, offsets=True)
    before, after = (cpll.set_metrics(p.predict(tilted(test)), truth) for p in (plain, offset))
    assert after["mean_size"] < 0.85 * before["mean_size"]
    assert after["coverage"] == pytest.approx(0.9, abs=0.02)
    assert_allclose(offset.offsets - offset.offsets.mean(), np.linspace(-3, 3, 6), atol=0.4)
    offset.save(tmp_path / "p.json")
    assert_array_equal(cpll.load_predictor(tmp_path / "p.json").predict(test), offset.predict(test))
    assert cpll.calibrate(*rows, offsets=True, temperature=2).temperature == 2


def test_rows_that_fit_many_offsets_still_calibrate_honestly(simulate):
    test, truth = simulate(3000, 60, seed=99)
    coverage = []
    for seed in range(30):
        probs, labels = simulate(200, 60, seed)
        rows = (tilted(probs), cpll.singletons(labels, 60), 0.3, "lac")
        sets = cpll.calibrate(*rows, offsets=True).predict(tilted(test))
        coverage.append(cpll.set_metrics(sets, truth)["coverage"])
    assert np.mean(coverage) == pytest.approx(0.7, abs=0.02)


@pytest.mark.parametrize("version", [1, 2, 3, 4])
def test_each_version_of_the_file_is_read_whole_and_written_as_the_newest(version):
    path = FIXTURES / f"predictor-v{version}.json"
    written = json.loads(cpll.load_predictor(path).to_json())
    optional = dict.fromkeys(["confidence", "temperature", "offsets", "reason"])
    assert written == optional | json.loads(path.read_text()) | {"version": 4}


def test_a_files_offsets_act_on_its_sets():
    predictor = cpll.load_predictor(FIXTURES / "predictor-v3.json")
    assert predictor.predict([0.4, 0.3, 0.3]).tolist() == [False, True, True]


@pytest.mark.parametrize("offsets", [[0, 1], [0, 1, None], None, "abc"])
def test_spoiled_offsets_are_refused(tmp_path, offsets):
    fields = json.loads((FIXTURES / "predictor-v3.json").read_text()) | {"offsets": offsets}
    (tmp_path / "p.json").write_text(json.dumps(fields))
    with pytest.raises(cpll.InputError, match="cannot be read as a predictor"):
        cpll.load_predictor(tmp_path / "p.json")


def test_a_trial_equals_the_library_and_its_caption_names_the_offsets(outputs):
    setup = cpll.Setup("lac", "cp-pll", epsilon=0.3, offsets=True)
    trial = cpll.Trial(outputs, setup)
    predictor = cpll.calibrate(
        trial.split.probs, trial.split.candidates, 0.1, "lac", "cp-pll", offsets=True
    )
    assert_array_equal(trial.sets(0.1), predictor.predict(trial.split.test_probs))
    oracle = cpll.Trial(outputs, setup.with_rule("oracle"))
    assert_array_equal(oracle.calibration.predictor().offsets, predictor.offsets)
    assert procedure_fields(0.1, setup).items() >= {("offsets", "True"), ("temperature", "fitted")}


def test_test_rows_are_measured_with_the_offsets_that_the_predictor_has(simulate):
    probs, labels = simulate(2000)
    rows, test = np.split(tilted(probs), 2)
    candidates = cpll.singletons(labels[:1000], 6)
    sets = cpll.calibrate(rows, candidates, offsets=True).predict(test)
    table = cpll.sweep(rows, candidates, test, labels[1000:], [0.1], offsets=True)
    for name in ("coverage", "mean_size"):
        assert table[name][0] == pytest.approx(cpll.set_metrics(sets, labels[1000:])[name])
