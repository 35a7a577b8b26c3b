"""The distribution of a set's overlap with uniform candidates, and the g of the debiased rules.

miss_estimate.py explains g and the letters a, c, m and K. A rule's sets grow along the model's
ranking, and most hits come from the top label. So the g in this module distinguishes three groups
of labels: the top label, the rest of the set, and the labels outside the set. It is unbiased, like
the audit's g, which uses only the overlap, and it is less noisy on large sets.
"""

from functools import lru_cache

import numpy as np
from scipy.special import gammaln

TUNED_SHARES = (0.75, 0.2, 0.05)  # g is least noisy if the truth is in each group this often
CHUNK_CELLS = 32_768  # keeps the temporaries in the CPU's cache


def overlap_law(classes: int, m: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Set sizes c = 1 … K − 1 as a column, a row of likely overlaps a for each, and their weights.

    If the truth is in a group of labels, a draw's chance is its weight times the share of that
    group that are candidates.
    """
    log_factorial = gammaln(np.arange(classes + 1) + 1)

    def log_choose(n: np.ndarray | int, k: np.ndarray | int) -> np.ndarray:
        return log_factorial[n] - log_factorial[k] - log_factorial[n - k]

    c = np.arange(1, classes)[:, None]
    # Hoeffding: overlaps further than this from the mean have a probability below 1e-21.
    half_width = int(5 * np.sqrt(min(m, classes - m))) + 2
    window = c * m // classes + np.arange(-half_width, half_width + 1)
    a = np.clip(window, np.maximum(0, m + c - classes), np.minimum(c, m))
    ways = log_choose(c, a) + log_choose(classes - c, m - a) - log_choose(classes - 1, m - 1)
    return c, a, np.exp(ways) * (a == window)


def _group_shares(top: int, a: np.ndarray | int, c: np.ndarray, m: int, classes: int) -> np.ndarray:
    """f: the share of candidates in each group, on a new last axis. `top` is the top label's."""
    in_rest = (a - top) / np.maximum(c - 1, 1) * (c > 1)
    return np.stack(np.broadcast_arrays(top, in_rest, (m - a) / (classes - c)), axis=-1)


@lru_cache(maxsize=1024)
def _linear_coefficients(classes: int, m: int) -> np.ndarray:
    """g = λ·f / π·f, with π the `TUNED_SHARES`. Both parts are linear in the overlap a.

    The shape is 2 × 3 × (K − 1): λ·f and π·f; their value at a = 0 without and with the top label
    as a candidate, and their slope; and the set size.
    """
    c, a, weights = overlap_law(classes, m)
    # g's mean, with the truth in each group, is M·λ, where M = Σ weight·f·fᵀ / π·f.
    moments = np.zeros((classes - 1, 3, 3))
    for top, chance in enumerate([weights * (c - a) / c, weights * a / c]):
        shares = _group_shares(top, a, c, m, classes)
        scale = np.divide(chance, shares @ TUNED_SHARES, out=chance, where=chance > 0)
        moments += shares.swapaxes(1, 2) @ (shares * scale[..., None])
    moments[0, 1, 1] = 1  # a set of one label has no rest
    solved = np.linalg.inv(moments)[:, :, 2]  # the means are 0, 0 and 1
    without, with_top, next_overlap = (
        _group_shares(top, overlap, c[:, 0], m, classes)
        for top, overlap in [(0, 0), (1, 0), (0, 1)]
    )
    lines = np.stack([without, with_top, next_overlap - without])
    return np.stack([np.sum(lines * solved, axis=2), lines @ TUNED_SHARES])


def ranked_indicators(ranked: np.ndarray) -> np.ndarray:
    """g as each row's set grows through the sizes 0 … K: rows × (K + 1).

    `ranked` is the rows × K candidate mask, likeliest label first, and has no full row.
    """
    rows, classes = ranked.shape
    g = np.empty((rows, classes + 1))
    g[:, 0] = 1
    g[:, -1] = 0
    counts, place = np.unique(np.count_nonzero(ranked, axis=1), return_inverse=True)
    table = np.stack([_linear_coefficients(classes, int(m)) for m in counts], axis=1)
    top = ranked[:, 0].astype(np.intp)
    step = max(1, CHUNK_CELLS // classes)
    for start in range(0, rows, step):
        part = slice(start, start + step)
        a = np.cumsum(ranked[part, :-1], axis=1, dtype=np.int32).astype(float)
        numerator, denominator = (
            lines[place[part], top[part]] + a * lines[place[part], 2] for lines in table
        )
        np.divide(numerator, denominator, out=g[part, 1:-1])
    return g
