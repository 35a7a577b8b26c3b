"""Calibration in one call: a predictor at one α, or a table over several."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import pandas as pd
from numpy.typing import ArrayLike

from cpll_core.checks import check_alpha
from cpll_core.conformal.calibration import USUAL_ALPHA, Calibration
from cpll_core.conformal.draws import Ids
from cpll_core.conformal.options import CalibrationOptions
from cpll_core.conformal.predictor import Predictor
from cpll_core.conformal.scores import Score
from cpll_core.errors import InputError


def calibrate(
    probs: ArrayLike,
    candidates: ArrayLike,
    alpha: float = USUAL_ALPHA,
    score: str | Score = CalibrationOptions.score,
    rule: str = CalibrationOptions.rule,
    *,
    labels: ArrayLike | None = None,
    undecided: ArrayLike | None = None,
    ids: Ids = None,
    votes: ArrayLike | None = None,
    **options: Any,
) -> Predictor:
    """Calibrate prediction sets that miss the true label at a rate of at most α.

    Args:
        probs: n × K probabilities, from a model that was not trained on these rows.
        candidates: an n × K mask, or a list of labels for each row. Labels by name, and the columns
            of a DataFrame, are matched to the column names of `probs`.
        alpha: the error rate.
        score: a `Score`, or its name.
        rule: by default "auto", which takes the best rule whose assumptions it can check. The
            paper's procedure is `score="aps", rule="cp-pll"`.
        labels: the true labels of a random sample of the rows, and −1 or None for the others.
            Numbers are class indices, unless the candidates are lists: then both name classes.
        undecided: n booleans, true for the rows of that sample to which a person could give no
            class. The promise is then about the rows to which a person can give one.
        ids: n names, which tell equal rows apart for the randomized scores.
        votes: n × K counts, by which the rule "monte-carlo" draws a candidate.
        options: the other fields of `CalibrationOptions`, such as `keep_top` or `confidence`.

    Returns:
        A `Predictor`. Its `rule` is the one that was taken, and its `reason` says why.

    >>> probs = [[0.7, 0.2, 0.1], [0.1, 0.6, 0.3], [0.2, 0.3, 0.5], [0.5, 0.4, 0.1]]
    >>> candidates = [[1, 1, 0], [0, 1, 0], [1, 0, 1], [0, 1, 1]]
    >>> predictor = calibrate(probs, candidates, alpha=0.2, labels=[0, 1, 2, 1])
    >>> predictor
    Predictor(alpha=0.2, score='lac', rule='verified', classes=3, tail_mass=0.4)
    The rule 'auto' took 'verified'. Every calibration row has a true label.
    >>> predictor.predict([[0.45, 0.45, 0.1], [0.1, 0.1, 0.8]]).astype(int)
    array([[1, 1, 0],
           [0, 0, 1]])
    """
    options |= {"labels": labels, "undecided": undecided, "ids": ids, "votes": votes}
    calibration = Calibration(probs, candidates, score, rule, **options)
    calibration.warn(alpha)
    return calibration.predictor(alpha)


def sweep(
    probs: ArrayLike,
    candidates: ArrayLike,
    test_probs: ArrayLike,
    test_labels: ArrayLike,
    alphas: Iterable[float] = (0.1, 0.2, 0.3, 0.4, 0.5),
    score: str | Score = CalibrationOptions.score,
    rule: str = CalibrationOptions.rule,
    **options: Any,
) -> pd.DataFrame:
    """Calibrate at each of `alphas`, and measure the sets of some test rows.

    `test_probs` is rows × K, and `test_labels` has a class index, or −1, per row. `probs`,
    `candidates`, `score` and `rule` are as in `calibrate`, and `options` are its keywords.

    Each α has a row: threshold, coverage, mean_size, empty_rate, singleton_rate and tail_mass, and
    then the rule that was taken, with the reason if "auto" took it.

    >>> probs = [[0.9, 0.1], [0.8, 0.2], [0.3, 0.7], [0.4, 0.6]]
    >>> candidates = [[1, 0], [1, 1], [0, 1], [1, 0]]
    >>> table = sweep(probs, candidates, [[0.65, 0.35], [0.1, 0.9]], [1, 1], [0.2, 0.4])
    >>> table[["alpha", "coverage", "mean_size", "rule"]]
       alpha  coverage  mean_size        rule
    0    0.2       1.0        1.5  worst-case
    1    0.4       0.5        1.0  worst-case
    """
    levels = [check_alpha(alpha) for alpha in alphas]
    if not levels:
        raise InputError("alphas is empty; give at least one error rate.")
    calibration = Calibration(probs, candidates, score, rule, **options)
    calibration.warn(min(levels))
    tail_masses = calibration.tail_masses(levels)
    choices = [calibration.choice(alpha) for alpha in levels]
    return pd.DataFrame(
        {
            "alpha": levels,
            "threshold": list(1 - tail_masses),
            **calibration.curves(test_probs, test_labels).at(tail_masses),
            "tail_mass": list(tail_masses),
            "rule": [choice.rule for choice in choices],
            "reason": [choice.reason for choice in choices],
        }
    )
