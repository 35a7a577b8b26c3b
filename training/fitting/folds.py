"""Cross-fitting: a network for each fold, so that every row is judged by one that never saw it."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Protocol, TypeVar

import numpy as np

from cpll_core.errors import InputError
from cpll_core.seeding import stream
from training.data.scaling import Matrix, ScalingRule
from training.engine.loop import Diverged
from training.engine.progress import progress
from training.fitting.trainer import Trainer

FOLDS = 5
FEWEST_GROUPS = 2 * FOLDS
# A tie goes to the first. Scaling by column can blow up a new row's value in a nearly flat column.
RULES = (ScalingRule(per_column=False), ScalingRule(per_column=False, power=0.5), ScalingRule())
OTHER_GAINS = (4, 1 / 4)
JUDGED_ROWS = 200  # a trial holds out one fold after another, until it has judged this many rows
LEAST_IMPROVEMENT = 0.01  # a later trial must lower the loss by this much, or it may be chance
# A large table gets fewer epochs: as many as show a network this many values in all.
VALUES_SHOWN = 80_000_000
LEAST_WIDTH = 1000  # narrower rows take no less time
FEWEST_EPOCHS = 20


class Network(Protocol):
    """Anything that gives probabilities."""

    def probs(self, features: Matrix) -> np.ndarray:
        """Rows × K, for rows × D features."""


AnyNetwork = TypeVar("AnyNetwork", bound=Network)


def is_informative(candidates: np.ndarray) -> np.ndarray:
    """Whether each row's candidates rule out some class."""
    return candidates.sum(axis=1) < candidates.shape[1]


def draw_folds(groups: np.ndarray, candidates: np.ndarray, seed: int) -> np.ndarray:
    """Each of N rows' fold, with the informative rows spread evenly.

    The rows of one group, which are copies, share a fold. `groups` counts from 0.
    """
    informative = np.unique(groups[is_informative(candidates)])
    if len(informative) < FEWEST_GROUPS:
        raise InputError(
            f"A fit needs {FEWEST_GROUPS} different rows whose candidates rule out some class. "
            f"There are {len(informative)}."
        )
    shuffled = stream(seed, "folds").permutation(groups.max() + 1)
    dealt = shuffled[np.argsort(np.isin(shuffled, informative), kind="stable")]
    return (np.argsort(dealt) % FOLDS)[groups]


def candidate_loss(probs: np.ndarray, candidates: np.ndarray) -> float:
    """The mean of −log P(the candidates), which needs no true label. Both are rows × K."""
    return float(-np.log(np.maximum(np.sum(probs * candidates, axis=1), 1e-30)).mean())


def _trial_loss(
    trainer: Trainer, features: Matrix, candidates: np.ndarray, folds: np.ndarray
) -> float:
    informative = is_informative(candidates)
    probs = np.zeros(candidates.shape)
    for fold in range(FOLDS):
        seen = informative & (folds != fold)
        try:
            network = trainer.train(features[seen], candidates[seen], fold)
        except Diverged:
            return np.inf
        probs[folds == fold] = network.probs(features[folds == fold])
        judged = informative & (folds <= fold)
        if judged.sum() >= JUDGED_ROWS:
            break
    return float(np.nan_to_num(candidate_loss(probs[judged], candidates[judged]), nan=np.inf))


def adapt_to_features(
    trainer: Trainer, features: Matrix, candidates: np.ndarray, folds: np.ndarray
) -> Trainer:
    """The trainer under which held-out candidates are likeliest.

    It tries each of `RULES`, then the best one at `OTHER_GAINS`, and then a hidden ReLU layer.
    """
    usual_epochs = trainer.settings(candidates.shape[1]).epochs
    values = features.shape[0] * max(features.shape[1], LEAST_WIDTH)
    epochs = min(usual_epochs, max(FEWEST_EPOCHS, round(VALUES_SHOWN / values)))
    best = replace(trainer, overrides={"epochs": epochs} | trainer.overrides)
    least_loss = np.inf
    may_add_relu = trainer.network is None and "relu" not in trainer.overrides
    trials = len(RULES) + len(OTHER_GAINS) + may_add_relu
    with progress("Choosing the scaling and the network", trials, "trials") as advance:

        def keep_best(trainers: Sequence[Trainer]) -> None:
            nonlocal best, least_loss
            for tried in trainers:
                loss = _trial_loss(tried, features, candidates, folds)
                if loss < least_loss - LEAST_IMPROVEMENT:
                    best = tried
                    least_loss = loss
                advance(1)

        keep_best([replace(best, rule=rule) for rule in RULES])
        keep_best([replace(best, rule=replace(best.rule, gain=gain)) for gain in OTHER_GAINS])
        if may_add_relu:
            keep_best([replace(best, overrides=best.overrides | {"relu": True})])
    return best


def _warn_if_overconfident(held_out: np.ndarray, candidates: np.ndarray) -> None:
    uniform = np.full(candidates.shape, 1 / candidates.shape[1])
    if candidate_loss(held_out, candidates) > 2 * candidate_loss(uniform, candidates):
        warnings.warn(
            "On rows that it did not train on, the model is often sure and wrong, so its sets will "
            "be large. Check that the candidates belong to these rows, or try fewer epochs.",
            stacklevel=2,
        )


def cross_fit(
    train: Callable[[Matrix, np.ndarray, int], AnyNetwork],
    features: Matrix,
    candidates: np.ndarray,
    folds: np.ndarray,
) -> tuple[list[AnyNetwork], np.ndarray]:
    """Call `train(features, candidates, fold)` without each fold of the N rows in turn.

    Returns the networks, and each row's probabilities from the one that left it out, as N × K.
    """
    networks = []
    held_out = np.zeros(candidates.shape)
    with progress("Training", FOLDS, "folds") as advance:
        for fold in range(FOLDS):
            seen = is_informative(candidates) & (folds != fold)
            networks.append(train(features[seen], candidates[seen], fold))
            held_out[folds == fold] = networks[-1].probs(features[folds == fold])
            advance(1)
    if not np.isfinite(held_out).all():
        raise Diverged("Training diverged in its last step. Try a lower learning_rate.")
    _warn_if_overconfident(held_out, candidates)
    return networks, held_out


def mean_probs(networks: Sequence[Network], features: Matrix) -> np.ndarray:
    """The mean of the folds' probabilities for new rows, as rows × K."""
    return np.mean([network.probs(features) for network in networks], axis=0)
