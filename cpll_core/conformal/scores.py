"""Nonconformity scores S, computed as tail masses 1 − S.

For a confident model S rounds to 1 while 1 − S keeps every digit, so the library only compares
tail masses: a label is in the set when its tail mass is at least the threshold's, 1 − Q.

Each score function takes probabilities sorted upwards within each row (rows × K), one uniform
number per row (rows × 1) and the settings, and returns tail masses in the same order. Labels with
equal probabilities get equal ones, and a likelier label never gets a smaller one.
"""

from __future__ import annotations

import copy
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from cpll_core.checks import as_probs, check_seed, choose
from cpll_core.conformal.draws import Ids, distinct_ids, uniform_draws
from cpll_core.conformal.offsets import corrected, fit_offsets
from cpll_core.conformal.reprs import call_text, changed_fields
from cpll_core.conformal.sorting import Ascending, order_in_rows
from cpll_core.conformal.temperature import (
    Temperature,
    check_temperature,
    resolve_temperature,
    tempered,
)
from cpll_core.errors import InputError

SCORE_SETTINGS = ("penalty", "free_ranks")


@dataclass(frozen=True)
class Score:
    """A score and its settings. Wherever a score is asked for, its name alone will do.

    `name` is aps, aps-randomized, lac, raps or saps. `penalty` is λ of raps (0.01 by default) and
    saps (0.2), and `free_ranks` is k_reg of raps.

    >>> Score("RAPS", penalty=0.1)
    Score(name='raps', penalty=0.1)
    """

    name: str = "aps"
    penalty: float | None = None
    free_ranks: int = 1

    def __post_init__(self) -> None:
        choose("score", self.name, SCORES)
        object.__setattr__(self, "name", self.name.strip().lower())
        if self.penalty is not None and not 0 <= self.penalty < np.inf:
            raise InputError(f"The penalty λ must be 0 or more, not {self.penalty}.")
        if not self.free_ranks >= 0:
            raise InputError(f"free_ranks must be 0 or more, not {self.free_ranks}.")

    def __repr__(self) -> str:
        return call_text("Score", changed_fields(self, always=("name",)))

    @property
    def brief(self) -> str | Score:
        """The name alone, if the settings are the defaults."""
        return self.name if self == Score(self.name) else self

    @property
    def weight(self) -> float:
        """λ: the `penalty`, or this score's default."""
        return score_kind(self.name).default_penalty if self.penalty is None else self.penalty


ScoreFunction = Callable[[np.ndarray, np.ndarray, Score], np.ndarray]


def as_score(score: str | Score) -> Score:
    """A `Score`, from one or from its name."""
    return score if isinstance(score, Score) else Score(score)


def _share_within_ties(ascending: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Give each run of tied probabilities its first value. Values are ≥ 0 and non-decreasing."""
    tied = ascending[:, 1:] == ascending[:, :-1]
    if tied.any():
        values[:, 1:][tied] = 0
        np.maximum.accumulate(values, axis=1, out=values)
    return values


def _ranks(ascending: np.ndarray) -> np.ndarray:
    """How many labels are at least as likely: 1 for an untied top label."""
    rows, classes = ascending.shape
    return classes - _share_within_ties(ascending, np.tile(np.arange(classes), (rows, 1)))


def aps(ascending: np.ndarray, u: np.ndarray, score: Score) -> np.ndarray:
    """Eq. 4 of Gong, Bisht and Xu: the mass of the less likely labels, summed from the smallest."""
    below = np.empty_like(ascending)
    below[:, 0] = 0
    np.cumsum(ascending[:, :-1], axis=1, out=below[:, 1:])
    return _share_within_ties(ascending, below)


def aps_randomized(ascending: np.ndarray, u: np.ndarray, score: Score) -> np.ndarray:
    """S = Eq. 4 − u·p (Romano, Sesia and Candès 2020)."""
    return aps(ascending, u, score) + u * ascending


def lac(ascending: np.ndarray, u: np.ndarray, score: Score) -> np.ndarray:
    """S = 1 − p (Sadinle, Lei and Wasserman 2019)."""
    return ascending


def raps(ascending: np.ndarray, u: np.ndarray, score: Score) -> np.ndarray:
    """S = randomized APS + λ·max(0, rank − k_reg) (Angelopoulos et al. 2021)."""
    excess = np.maximum(0, _ranks(ascending) - score.free_ranks)
    return aps_randomized(ascending, u, score) - score.weight * excess


def saps(ascending: np.ndarray, u: np.ndarray, score: Score) -> np.ndarray:
    """S = u·p_max at rank 1, else p_max + (rank − 2 + u)·λ (Huang et al. 2024)."""
    ranks = _ranks(ascending)
    top = ascending[:, -1:]
    rest = ascending[:, :-1].sum(axis=1, keepdims=True)  # 1 − p_max, with all its digits
    return rest + np.where(ranks == 1, (1 - u) * top, -(ranks - 2 + u) * score.weight)


@dataclass(frozen=True)
class ScoreKind:
    """An entry of `SCORES`, which can be called like its function.

    A user may also put a plain function into `SCORES`.
    """

    function: ScoreFunction
    summary: str = ""
    is_randomized: bool = True
    needs_sorting: bool = True  # False if a label's score depends on its own probability alone
    reads: tuple[str, ...] = ()  # the settings of `Score` that act on it
    default_penalty: float = 0.0
    is_rare: bool = False  # whether short lists of scores leave it out

    def __call__(self, ascending: np.ndarray, u: np.ndarray, score: Score) -> np.ndarray:
        """Tail masses, rows × K."""
        return self.function(ascending, u, score)


SCORES: dict[str, ScoreFunction] = {
    "aps": ScoreKind(
        aps, "The paper's score: the mass of labels at least as likely.", is_randomized=False
    ),
    "aps-randomized": ScoreKind(aps_randomized, "aps, less a random part of the label's own mass."),
    "lac": ScoreKind(
        lac, "One minus the label's probability.", is_randomized=False, needs_sorting=False
    ),
    "raps": ScoreKind(
        raps,
        "aps-randomized, with a penalty on low ranks.",
        reads=SCORE_SETTINGS,
        default_penalty=0.01,
        is_rare=True,
    ),
    "saps": ScoreKind(
        saps,
        "The top probability and the label's rank alone.",
        reads=("penalty",),
        default_penalty=0.2,
        is_rare=True,
    ),
}


def score_kind(name: str) -> ScoreKind:
    """The record of a score in `SCORES`."""
    entry = choose("score", name, SCORES)
    return entry if isinstance(entry, ScoreKind) else ScoreKind(entry, reads=SCORE_SETTINGS)


class ScoredRows:
    """Probabilities (rows × K), adjusted by any `temperature` and `offsets`, with their scores.

    `tails` holds the tail masses in ascending order within each row. A set is always a row's few
    likeliest labels, so most questions can be answered without putting them back in class order.

    If the (K,) `offsets` were fitted on these same rows, `left_out` gives each row the offsets that
    the other rows would give (rows × K), and those are used in their place.
    """

    def __init__(
        self,
        probs: np.ndarray,
        score: Score,
        seed: int,
        role: str,
        ids: Ids = None,
        temperature: float | None = None,
        offsets: np.ndarray | None = None,
        left_out: np.ndarray | None = None,
    ) -> None:
        if offsets is None:
            probs = tempered(probs, temperature)
        else:
            probs = corrected(probs, temperature or 1, offsets if left_out is None else left_out)
        self.probs = probs
        self.temperature = temperature
        self.offsets = offsets
        self.score = score
        self.seed = check_seed(seed)
        self.rows, self.classes = probs.shape
        self._kind = score_kind(score.name)
        self._u = np.zeros((self.rows, 1))
        if self._kind.is_randomized:
            self._u = uniform_draws(self.ascending, distinct_ids(probs, ids), self.seed, role)

    def score_new_rows(self, probs: np.ndarray, ids: Ids = None) -> ScoredRows:
        """New rows, scored as a predictor that was calibrated on these would score them."""
        return ScoredRows(probs, self.score, self.seed, "test", ids, self.temperature, self.offsets)

    @cached_property
    def ascending(self) -> np.ndarray:
        """Each row's probabilities, from the smallest to the largest."""
        return np.sort(self.probs, axis=1)

    @cached_property
    def tails(self) -> np.ndarray:
        """The tail masses of the labels in that order, rows × K."""
        return self._kind(self.ascending, self._u, self.score)

    @cached_property
    def order(self) -> np.ndarray:
        """The class at each position of `tails`."""
        return order_in_rows(self.probs)

    @cached_property
    def by_class(self) -> np.ndarray:
        """The tail masses in class order, rows × K."""
        if not self._kind.needs_sorting:
            return self._kind(self.probs, self._u, self.score)
        unsorted = np.empty_like(self.tails)
        np.put_along_axis(unsorted, self.order, self.tails, axis=1)
        return unsorted

    @cached_property
    def sorted_scores(self) -> Ascending:
        """All rows × K scores in one ascending order, which is how labels join as Q rises.

        The values are the negated tail masses of the flattened `by_class`.
        """
        return Ascending(np.negative(self.by_class).ravel())

    def subset(self, rows: np.ndarray) -> ScoredRows:
        """Some of the rows, without scoring them again."""
        part = copy.copy(self)
        for name in ("probs", "_u", "ascending", "tails", "order", "by_class"):
            setattr(part, name, getattr(self, name)[rows])
        part.rows = len(rows)
        vars(part).pop("sorted_scores", None)
        return part

    def of(self, labels: np.ndarray) -> np.ndarray:
        """The tail mass of one label per row. Both have shape (rows,)."""
        rows = np.arange(self.rows)
        position = np.count_nonzero(self.probs < self.probs[rows, labels][:, None], axis=1)
        return self.tails[rows, position]

    def sets(self, tail_mass: float | np.ndarray, keep_top: bool = False) -> np.ndarray:
        """The prediction sets (the paper's Eq. 6) as a rows × K mask.

        `tail_mass` is 1 − Q: one number, or one for each class.
        """
        if np.ndim(tail_mass) or not self._kind.needs_sorting:
            sets = self.by_class >= tail_mass
            return sets | (self.probs == self.ascending[:, -1:]) if keep_top else sets
        sizes = np.maximum(np.count_nonzero(self.tails >= tail_mass, axis=1), int(keep_top))
        least = self.ascending[np.arange(self.rows), -sizes]
        return self.probs >= np.where(sizes > 0, least, np.inf)[:, None]


def score_calibration_rows(
    probs: ArrayLike,
    candidates: ArrayLike,
    score: str | Score,
    seed: int,
    ids: Ids,
    temperature: Temperature,
    offsets: bool,
) -> ScoredRows:
    """Fit any temperature and offsets that are asked for to these n × K rows, and score them."""
    checked = as_probs(probs)
    if not isinstance(offsets, bool | np.bool_):
        raise InputError(f"offsets is True, to fit them, or False; not a {type(offsets).__name__}.")
    if not offsets:
        divisor = resolve_temperature(temperature, probs, candidates)
        return ScoredRows(checked, as_score(score), seed, "calibration", ids, divisor)
    chosen = check_temperature(temperature)
    fit = fit_offsets(checked, candidates, chosen if isinstance(chosen, float) else None)
    correction = (fit.temperature, fit.offsets, fit.left_out)
    return ScoredRows(checked, as_score(score), seed, "calibration", ids, *correction)


def tail_masses(
    probs: ArrayLike, score: str | Score = "aps", seed: int = 0, ids: Ids = None
) -> np.ndarray:
    """1 − S for every label of rows × K `probs`, in the same shape.

    `seed`, and `ids` with one per row, fix the draws of a randomized `score` as in a predictor.

    >>> tail_masses([[0.5, 0.3, 0.2]])
    array([[0.5, 0.2, 0. ]])
    """
    return ScoredRows(as_probs(probs), as_score(score), seed, "test", ids).by_class
