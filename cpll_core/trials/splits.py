"""Seeded splits into calibration and test rows, with their candidate sets."""

from dataclasses import dataclass

import numpy as np

from cpll_core.checks import UNKNOWN, choose
from cpll_core.conformal.flips import FlipTest, check_uniform_flips
from cpll_core.conformal.reprs import call_text
from cpll_core.data.candidates import (
    BUILT_IN_KINDS,
    KINDS,
    USUAL_KIND,
    CandidateKind,
    draw_candidates,
)
from cpll_core.data.human import load_votes, voted_candidates
from cpll_core.data.registry import DATASETS, dataset_title
from cpll_core.data.resemblance import resemblance
from cpll_core.errors import InputError
from cpll_core.runs.outputs import CALIBRATION, TEST, Outputs
from cpll_core.seeding import stream

CALIBRATION_SHARE = 0.6
DEFAULT_EPSILON = 0.1
FLIPS = {name: kind.description for name, kind in BUILT_IN_KINDS.items()}


@dataclass(frozen=True, eq=False)
class Split:
    """What `draw_split` returns: the n rows that calibrate and the rows that test.

    `calibration_rows` and `test_rows` are positions in `outputs`. `probs`, `candidates` (n × K) and
    `labels` (n,) are the calibration rows', and the test rows' have `test_` before their names.

    `all_candidates`, and `all_votes` where they are known, are N × K for every row of the outputs.
    If the candidates were drawn, `epsilon` is their ε, and `drawn_uniformly` says whether all false
    labels had that same chance.
    """

    outputs: Outputs
    calibration_rows: np.ndarray
    test_rows: np.ndarray
    all_candidates: np.ndarray  # N × K, for every row of the outputs
    epsilon: float | None  # None where candidates are real
    drawn_uniformly: bool = False
    all_votes: np.ndarray | None = None  # N × K counts, where candidates are everyone's votes

    def __repr__(self) -> str:
        shown = {
            "calibration_rows": len(self.calibration_rows),
            "test_rows": len(self.test_rows),
            "classes": self.outputs.classes,
            "epsilon": self.epsilon,
        }
        return call_text("Split", shown)

    @property
    def probs(self) -> np.ndarray:
        """The calibration rows' probabilities, n × K."""
        return self.outputs.probs[self.calibration_rows]

    @property
    def candidates(self) -> np.ndarray:
        """The calibration rows' candidate mask, n × K."""
        return self.all_candidates[self.calibration_rows]

    @property
    def votes(self) -> np.ndarray | None:
        """The calibration rows' counts of votes, n × K, if they are known."""
        return None if self.all_votes is None else self.all_votes[self.calibration_rows]

    @property
    def labels(self) -> np.ndarray | None:
        """The calibration rows' true labels, if all are known. Only the oracle may use them."""
        return self._known(self.calibration_rows)

    @property
    def test_probs(self) -> np.ndarray:
        """Test rows × K."""
        return self.outputs.probs[self.test_rows]

    @property
    def test_candidates(self) -> np.ndarray:
        """Test rows × K."""
        return self.all_candidates[self.test_rows]

    @property
    def test_labels(self) -> np.ndarray | None:
        """The test rows' true labels, if all are known."""
        return self._known(self.test_rows)

    @property
    def partial_test_labels(self) -> np.ndarray:
        """The test rows' true labels, with −1 for each unknown one."""
        return self.outputs.labels[self.test_rows]

    @property
    def labelled_test_rows(self) -> int:
        """How many test rows have a true label."""
        return int(np.sum(self.partial_test_labels != UNKNOWN))

    @property
    def ids(self) -> np.ndarray:
        """The calibration rows' ids, for the randomized scores."""
        return self.outputs.draw_ids[self.calibration_rows]

    @property
    def test_ids(self) -> np.ndarray:
        """The test rows' ids, for the randomized scores."""
        return self.outputs.draw_ids[self.test_rows]

    def verified_labels(self, count: int | None = None) -> np.ndarray:
        """The n calibration labels, with −1 for the unknown ones and for all after `count` known.

        The rows are in a seeded random order, so the first of them are a random sample.
        """
        if count is not None and count < 1:
            raise InputError(f"The number of verified labels must be at least 1, not {count}.")
        labels = self.outputs.labels[self.calibration_rows]
        if count is not None:
            labels[np.flatnonzero(labels != UNKNOWN)[count:]] = UNKNOWN
        return labels

    def undecided(self, count: int | None = None) -> np.ndarray:
        """Which calibration rows were checked and got no label, before the `count`-th label."""
        labels_so_far = np.cumsum(self.outputs.labels[self.calibration_rows] != UNKNOWN)
        is_reached = labels_so_far < (count or np.inf)
        return self.outputs.is_undecided[self.calibration_rows] & is_reached

    @property
    def test_undecided(self) -> np.ndarray:
        """Which test rows were checked and got no label."""
        return self.outputs.is_undecided[self.test_rows]

    def check_flips(self) -> FlipTest:
        """The uniform-flip test on the calibration and test rows together."""
        if self.drawn_uniformly:  # any alarm would be a false one
            return FlipTest(resemblance_p=1, pairs_p=1)
        rows = np.concatenate([self.calibration_rows, self.test_rows])
        return check_uniform_flips(self.outputs.probs[rows], self.all_candidates[rows])

    def _known(self, rows: np.ndarray) -> np.ndarray | None:
        labels = self.outputs.labels[rows]
        return None if (labels == UNKNOWN).any() else labels


def draw_split(
    outputs: Outputs,
    seed: int = 0,
    epsilon: float | None = None,
    *,
    calibration_size: int | None = None,
    flips: str | None = None,
    people: int | None = None,
) -> Split:
    """Split the rows that have a label or candidates: 60% to calibrate and 40% to test.

    A split that comes with the outputs is kept, and so are real candidates. Otherwise candidates
    are drawn at `epsilon` and of the kind `flips`, by default the run's own. For "human", they are
    the votes of `people` random voters, by default all. `calibration_size` uses fewer rows.
    `outputs` is a run, or what `read_outputs` gives, and `seed` fixes the split and the candidates.

    >>> from cpll_core import load_run
    >>> draw_split(load_run("cifar10", "proden", epsilon=0.5))
    Split(calibration_rows=6000, test_rows=4000, classes=10, epsilon=0.5)
    """
    kind = _kind_of_flips(outputs, epsilon, flips)
    votes = outputs.votes
    if kind.is_voted:
        everyones = _votes_for(outputs, kind)
        candidates = voted_candidates(everyones, people, seed)
        votes = everyones if people is None else None
        epsilon = None
    else:
        candidates, epsilon = _candidates(outputs, seed, epsilon, kind)
    has_candidates = np.asarray(candidates.any(axis=1))
    usable = np.flatnonzero(has_candidates | outputs.awaits_votes)
    shuffled = stream(seed, "split").permutation(usable)
    if outputs.roles is None:
        calibration, test = np.split(shuffled, [round(CALIBRATION_SHARE * len(shuffled))])
    else:
        calibration, test = (shuffled[outputs.roles[shuffled] == r] for r in (CALIBRATION, TEST))
    calibration = calibration[has_candidates[calibration]]
    test = test[has_candidates[test]]
    if outputs.roles is not None and CALIBRATION not in outputs.roles:
        raise InputError(
            "The column 'split' marks no row as calibration; rows marked train are only "
            "predicted, since the model has seen them. Mark some of the others as calibration, "
            "or delete the training rows and that column."
        )
    if not len(calibration):
        raise InputError("No calibration row has a label or candidates, so nothing can calibrate.")
    if calibration_size is not None and calibration_size < 1:
        raise InputError(f"The calibration size must be at least 1, not {calibration_size}.")
    uniform = epsilon is not None and kind.is_uniform
    return Split(outputs, calibration[:calibration_size], test, candidates, epsilon, uniform, votes)


def default_epsilon(outputs: Outputs) -> float:
    """The ε to draw a file's candidates at, if it has none and its user names none."""
    return DEFAULT_EPSILON if outputs.epsilon is None else outputs.epsilon


def _kind_of_flips(outputs: Outputs, epsilon: float | None, flips: str | None) -> CandidateKind:
    if flips is not None:
        return choose("kind of flips", flips, BUILT_IN_KINDS)
    own = KINDS[outputs.trained_on]
    return own if own.has_epsilon or (own.is_voted and epsilon is None) else KINDS[USUAL_KIND]


def _resemblance(outputs: Outputs) -> np.ndarray:
    """How much each label resembles each row.

    A built-in data set has a reference model for this, so that all methods get the same candidates.
    """
    if outputs.dataset in DATASETS:
        return resemblance(outputs.dataset, "test")
    return outputs.probs


def _votes_for(outputs: Outputs, kind: CandidateKind) -> np.ndarray:
    if not kind.exists_for(outputs.dataset):
        raise InputError(f"{kind.title} exist for runs on {dataset_title(str(kind.only_on))} only.")
    return load_votes()


def _candidates(
    outputs: Outputs, seed: int, epsilon: float | None, kind: CandidateKind
) -> tuple[np.ndarray, float | None]:
    labelled = np.flatnonzero(outputs.labels != UNKNOWN)
    labels = outputs.labels[labelled]
    if outputs.candidates is not None:
        candidates = outputs.candidates.copy()
        # A labelled row with no candidates gets its label as its only candidate.
        candidates[labelled, labels] |= ~candidates[labelled].any(axis=1)
        return candidates, None
    candidates = np.zeros(outputs.probs.shape, dtype=bool)
    if not len(labelled):
        return candidates, None
    if epsilon is None:
        epsilon = outputs.epsilon
    if epsilon is None:
        raise InputError("There are labels but no candidates. Give epsilon, to draw candidates.")
    similarity = _resemblance(outputs)[labelled] if kind.needs_resemblance else None
    candidates[labelled] = draw_candidates(
        kind.name, labels, outputs.classes, epsilon, seed, similarity
    )
    return candidates, epsilon
