"""Choosing among models with no true label, by the criteria of PLENCH (Wang et al., ICLR 2025).

Both tend to rank models as accuracy does. Neither estimates it.
"""

import numpy as np
from scipy.special import softmax


def covering_rate(logits: np.ndarray, candidates: np.ndarray) -> float:
    """The share of rows whose top class is a candidate. Both arguments are rows × K."""
    return float(np.take_along_axis(candidates, logits.argmax(axis=1)[:, None], axis=1).mean())


def approximated_accuracy(logits: np.ndarray, candidates: np.ndarray) -> float:
    """The top class's mean share of the candidates' probability. Both arguments are rows × K."""
    beliefs = softmax(np.where(candidates, logits, -np.inf), axis=1)
    return float(np.take_along_axis(beliefs, logits.argmax(axis=1)[:, None], axis=1).mean())
