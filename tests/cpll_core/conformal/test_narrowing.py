import numpy as np
import pytest

from cpll_core.conformal.narrowing import narrow


def rows_with_noisy_candidates(rng, rows):
    probs = rng.dirichlet(np.full(6, 0.3), rows)
    truth = (probs.cumsum(axis=1) < rng.random((rows, 1))).sum(axis=1)
    candidates = rng.random((rows, 6)) < 0.4
    candidates[np.arange(rows), truth] = rng.random(rows) > 0.08
    return probs, candidates, truth


def test_it_is_conformal_prediction_on_q_with_the_top_label_kept():
    probs, candidates, truth = rows_with_noisy_candidates(np.random.default_rng(0), 200)
    narrowed = narrow(probs, candidates, np.where(np.arange(200) < 59, truth, -1), 0.05)
    q = np.maximum(probs, 1e-12) * np.exp(5 * candidates)
    q /= q.sum(axis=1, keepdims=True)
    threshold = sorted(q[row, truth[row]] for row in range(59))[2]  # rank ⌈60 × 0.95⌉ = 57 of 59
    expected = (q >= threshold) | (q == q.max(axis=1, keepdims=True))
    assert (narrowed.sets[59:] == expected[59:]).all()
    assert (np.diff(q.max(axis=1)[narrowed.order[:141]]) >= 0).all()


def test_a_known_label_is_the_set_and_comes_last_but_only_the_sample_calibrates():
    probs, candidates, truth = rows_with_noisy_candidates(np.random.default_rng(0), 200)
    sample = np.where(np.arange(200) < 59, truth, -1)
    first = narrow(probs, candidates, sample)
    doubtful = first.order[:40]
    corrections = np.where(np.isin(np.arange(200), doubtful), truth, -1)
    second = narrow(probs, candidates, sample, other_labels=corrections)
    known = [*range(59), *doubtful]
    assert (second.sets[known] == np.eye(6)[truth[known]]).all()
    assert second.order[:101].tolist() == first.order[40:141].tolist()
    assert (second.sets[second.order[:101]] == first.sets[second.order[:101]]).all()


def test_it_covers_though_the_candidates_themselves_do_not():
    rng = np.random.default_rng(1)
    covered = []
    for _ in range(150):
        probs, candidates, truth = rows_with_noisy_candidates(rng, 300)
        sets = narrow(probs, candidates, np.where(np.arange(300) < 99, truth, -1), 0.05).sets
        covered.append(sets[np.arange(99, 300), truth[99:]].mean())
    assert np.mean(covered) == pytest.approx(0.95, abs=0.007)


@pytest.mark.parametrize(("verified", "calibrated"), [(0, False), (18, False), (19, True)])
def test_too_few_labels_keep_every_candidate_and_name_the_next_step(verified, calibrated):
    probs, candidates, truth = rows_with_noisy_candidates(np.random.default_rng(2), 200)
    narrowed = narrow(probs, candidates, np.where(np.arange(200) < verified, truth, -1), 0.05)
    assert narrowed.is_calibrated == calibrated
    assert narrowed.sets[verified:][candidates[verified:]].all() != calibrated
    assert ("about 100 verified labels" in repr(narrowed)) != calibrated
    assert narrowed.sets[~candidates.any(axis=1) & ~narrowed.is_known].all() != calibrated
