import pickle
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from torch import nn

from cpll_core import InputError, calibrate, set_metrics, uniform_candidates
from training.data.scaling import ScalingRule
from training.fitting.estimator import PartialLabelClassifier
from training.methods import METHODS

NAMES = np.array(["ash", "elm", "oak"])
TRUTH = np.arange(300) % 3
MASK = uniform_candidates(TRUTH, 3, 0.3)
LISTS = [NAMES[row].tolist() for row in MASK]
ROWS = np.eye(3)[TRUTH] + np.random.default_rng(0).normal(0, 0.2, (300, 3))
QUICK = {"epochs": 4}
pytestmark = pytest.mark.filterwarnings("error:.*sure and wrong")


@pytest.fixture(autouse=True)
def one_fold_a_trial(monkeypatch):
    monkeypatch.setattr("training.fitting.folds.JUDGED_ROWS", 1)


def fitted(rows=ROWS, candidates=LISTS, **parameters):
    return PartialLabelClassifier(**{"settings": QUICK} | parameters).fit(rows, candidates)


def test_every_form_of_rows_and_candidates_gives_the_same_model(monkeypatch):
    monkeypatch.setattr("training.fitting.trainer.MOST_DENSE_VALUES", 0)
    expected = fitted().predict_proba(ROWS)
    frame = pd.DataFrame(ROWS, columns=list("xyz"))
    forms = [
        (sparse.csr_matrix(ROWS), MASK, [0, 1, 2]),
        (frame, pd.DataFrame(MASK, columns=NAMES), NAMES),
        (torch.tensor(ROWS, requires_grad=True), pd.Series(map(set, LISTS)), NAMES),
    ]
    for rows, candidates, classes in forms:
        model = fitted(rows, candidates)
        assert np.allclose(model.predict_proba(rows), expected, atol=1e-4)
        assert model.classes_.tolist() == list(classes)
        assert model.score(rows, candidates) == MASK[np.arange(300), expected.argmax(1)].mean()


def test_its_sets_are_the_librarys_and_verified_labels_do_not_train():
    labels = [*NAMES[TRUTH[:100]], *[None] * 200]
    model = PartialLabelClassifier(settings=QUICK, alpha=0.02).fit(ROWS, LISTS, labels)
    assert np.array_equal(model.held_out_probs_, fitted().held_out_probs_)
    known = np.where(np.arange(300) < 100, TRUTH, -1)
    predictor = calibrate(model.held_out_probs_, MASK, 0.02, labels=known, keep_top=True)
    expected = predictor.predict(model.predict_proba(ROWS))
    sets = pickle.loads(pickle.dumps(model)).predict_sets(ROWS)
    assert [sorted(labels) for labels in sets] == [NAMES[row].tolist() for row in expected]
    assert [labels[0] for labels in sets] == model.predict(ROWS).tolist()
    assert set_metrics(sets, NAMES[TRUTH])["coverage"] > 0.95


def test_a_grid_search_over_a_pipeline_needs_only_texts_and_candidates(rng):
    texts = [
        f"{NAMES[k]}wood {' '.join(rng.choice(['red', 'old', 'big'], 3))} w{row}"
        for row, k in enumerate(TRUTH)
    ]
    pipeline = make_pipeline(TfidfVectorizer(), PartialLabelClassifier())
    idle = {"epochs": 1, "learning_rate": 1e-9}
    search = GridSearchCV(pipeline, {"partiallabelclassifier__settings": [idle, QUICK]}, cv=2)
    search.fit(texts, LISTS)
    assert search.best_params_ == {"partiallabelclassifier__settings": QUICK}
    assert search.predict(["old oakwood", "ashwood"]).tolist() == ["oak", "ash"]
    with pytest.raises(NotFittedError):
        clone(search.best_estimator_[-1]).predict(ROWS)


@pytest.mark.parametrize("method", [name for name in METHODS if not METHODS[name].sees_labels])
def test_every_method_trains_the_users_network(method, monkeypatch):
    monkeypatch.setattr("training.fitting.estimator.adapt_to_features", lambda trainer, *_: trainer)
    torch.manual_seed(0)
    network = nn.Sequential(nn.Linear(3, 7), nn.Tanh())
    before = network[0].weight.clone()
    model = fitted(method=method, network=network)
    assert np.mean(model.predict(ROWS) == NAMES[TRUTH]) > 0.9
    assert torch.equal(network[0].weight, before)
    assert not torch.equal(model.networks_[0].method.trunk[0][0].weight, before)


def test_columns_whose_scales_differ_a_millionfold_all_count():
    rows = ROWS * [1e-3, 1, 1e3]
    assert np.mean(fitted(rows).predict(rows) == NAMES[TRUTH]) > 0.97


def test_wide_sparse_counts_give_probabilities_that_are_not_all_or_nothing(rng):
    rates = np.tile(0.3 / np.arange(1, 601) ** 0.6, (3, 1))
    rates[:, 10:40] *= 1 + 6 * np.tile(np.eye(3), 10)
    counts = sparse.csr_array(rng.poisson(rates[TRUTH]))
    held_out = fitted(counts, settings={"epochs": 8}).held_out_probs_
    assert np.mean(held_out.argmax(axis=1) == TRUTH) > 0.8
    assert -np.log(held_out[np.arange(300), TRUTH]).mean() < 0.5


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_scaling_limits_the_variance_in_any_direction_and_in_all(form):
    rows = form([[0.0, 7, 16], [4, 7, 0]])
    scaling, spread = ScalingRule(gain=1 / 2).fit(rows)
    assert np.allclose(scaling(rows), [[-2, 0, 2], [2, 0, -2]]) and np.allclose(spread, [2, 0, 2])
    scaling, _ = ScalingRule(per_column=False, power=0.5, gain=5 / 16).fit(rows)
    assert np.allclose(scaling(rows), [[-1, 0, 2], [1, 0, -2]])
    assert np.sum(ScalingRule().fit(form(np.eye(50)))[1] ** 2) == pytest.approx(128)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"candidates": NAMES[TRUTH]}, "a list of labels for each row"),
        ({"candidates": [[], *LISTS[1:]]}, "has no candidate"),
        ({"network": nn.Linear(5, 2)}, "must map rows × 3 features"),
        ({"method": "supervised"}, "trains on true labels"),
    ],
)
def test_a_mistake_is_named(given, message):
    with pytest.raises(InputError, match=message):
        fitted(**given)


def test_nothing_else_needs_scikit_learn():
    root = Path(__file__).parents[2]
    sources = [path for name in ("training", "dashboard") for path in (root / name).rglob("*.py")]
    importing = re.compile(r"^ *(from|import) (sklearn|training\.fitting\.estimator)", re.M)
    users = [path.name for path in sources if importing.search(path.read_text("utf-8"))]
    assert users == ["estimator.py"]
