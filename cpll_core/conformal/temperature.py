"""Dividing logits by a temperature T, and fitting T from candidate sets alone."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax

from cpll_core.checks import as_candidates, as_probs
from cpll_core.errors import InputError

Temperature = float | str | None  # a number, FITTED, or None to leave the probabilities alone

FITTED = "fitted"
FITTING_ROWS = 2000  # enough for one parameter
SPREADS = (0.05, 300)  # the range searched, as the standard deviation of a row's scaled logits


def check_temperature(temperature: Temperature) -> Temperature:
    """None, FITTED or a positive float, from any of those or from their text."""
    text = str(temperature).strip().lower()
    if text in ("none", FITTED):
        return None if text == "none" else FITTED
    try:
        if 0 < float(text) < np.inf:
            return float(text)
    except ValueError:
        pass
    raise InputError(f"The temperature is none, fitted or a number above 0, not {temperature!r}.")


def _logs(probs: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(probs, np.finfo(float).tiny))


def tempered(probs: np.ndarray, temperature: float | None) -> np.ndarray:
    """The softmax of rows × K log-probabilities divided by T. No top label changes."""
    return probs if temperature is None else softmax(_logs(probs) / temperature, axis=1)


def fit_temperature(probs: ArrayLike, candidates: ArrayLike) -> float:
    """The T that puts the most likelihood on the candidates.

    `probs` and the mask `candidates` are n × K.

    Under uniform flips that is the true likelihood. With other candidates it is biased, but still
    undoes any rescaling of the logits.

    >>> round(fit_temperature([[0.9, 0.1]] * 4, [[1, 0]] * 3 + [[0, 1]]), 1)  # 9:1 becomes 3:1
    2.0
    """
    from scipy.optimize import minimize_scalar  # slow to import, and seldom needed

    checked = as_probs(probs)
    mask = as_candidates(candidates, checked.shape)
    informative = np.flatnonzero(~mask.all(axis=1))
    rows = informative[:: max(1, -(-len(informative) // FITTING_ROWS))]
    logits = _logs(checked[rows])
    spread = np.median(logits.std(axis=1)) if len(rows) else 0
    if spread < 1e-12:  # nothing depends on T
        return 1.0
    logits = (logits - logits.max(axis=1, keepdims=True)) / spread
    inside = mask[rows]
    best_inside = np.where(inside, logits, -np.inf).max(axis=1)
    below_best = np.minimum(logits - best_inside[:, None], 0)  # keeps each row's sum above 0

    def negative_log_likelihood(log_scale: float) -> float:
        scale = np.exp(log_scale)
        on_candidates = np.einsum("ij,ij->i", np.exp(scale * below_best), inside)
        on_all = np.exp(scale * logits).sum(axis=1)
        return float(np.mean(np.log(on_all / on_candidates) - scale * best_inside))

    best = minimize_scalar(negative_log_likelihood, bounds=np.log(SPREADS), options={"xatol": 2e-3})
    return float(spread / np.exp(best.x))


def resolve_temperature(
    temperature: Temperature, probs: ArrayLike, candidates: ArrayLike
) -> float | None:
    """The temperature as a number or None. If it is to be fitted, it is fitted to these rows."""
    checked = check_temperature(temperature)
    return fit_temperature(probs, candidates) if isinstance(checked, str) else checked
