"""The small networks on top of the features: one per fold, each trained by any method.

A head is kept as plain layers, and not as the method's own module. So a folder predicts without
the method's code, and opening one never runs any.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy.special import softmax

from cpll_core.seeding import stream
from training.data.sources import Vectors
from training.engine.loop import train
from training.engine.networks import MLP
from training.engine.progress import progress
from training.methods import Method
from training.recipe import Settings

FOLDS = 5
FLAT_FEATURE = 1e-6  # a spread this small beside the mean is rounding


@dataclass(frozen=True, eq=False)
class Head:
    """From D features to K logits: standardising, maybe H ReLU units, and a linear layer."""

    mean: np.ndarray  # (D,)
    scale: np.ndarray  # (D,)
    output: np.ndarray  # (D + 1) × K, or (H + 1) × K; the last row is the bias
    hidden: np.ndarray | None = None  # (D + 1) × H

    def probs(self, features: np.ndarray) -> np.ndarray:
        """Rows × K, for rows × D features."""
        inputs = _last_inputs((features - self.mean) * self.scale, self.hidden)
        return softmax(_affine(inputs, self.output), axis=1)

    @property
    def arrays(self) -> Mapping[str, np.ndarray]:
        """The fields that it has, by name."""
        return {name: array for name, array in vars(self).items() if array is not None}


def _affine(rows: np.ndarray, layer: np.ndarray) -> np.ndarray:
    return rows @ layer[:-1] + layer[-1]


def _last_inputs(standard: np.ndarray, hidden: np.ndarray | None) -> np.ndarray:
    return standard if hidden is None else np.maximum(_affine(standard, hidden), 0)


def _hidden_layer(method: Method) -> np.ndarray | None:
    """The trunk's layer, if a ReLU follows it. Otherwise it merges with the output layer."""
    if not method.settings.relu or not isinstance(method.trunk, MLP):
        return None
    layer = method.trunk[1].state_dict()
    return torch.cat([layer["weight"].T, layer["bias"][None]]).cpu().double().numpy()


def _output_layer(method: Method, rows: np.ndarray, hidden: np.ndarray | None) -> np.ndarray:
    """The linear layer nearest to the method's logits. Most methods' logits are exactly that."""
    probes = np.concatenate([rows, np.eye(rows.shape[1])])  # the rows need not span the features
    views = torch.tensor(probes, dtype=torch.float32, device=method.candidates.device)
    with torch.no_grad():
        logits = torch.cat([method.eval()(part) for part in views.split(512)]).cpu().double()
    centred = (logits - logits.mean(dim=1, keepdim=True)).numpy()
    inputs = np.column_stack([_last_inputs(probes, hidden), np.ones(len(probes))])
    # Least squares by the normal equations. The small ridge is for units that are never active.
    return np.linalg.solve(inputs.T @ inputs + 1e-6 * np.eye(inputs.shape[1]), inputs.T @ centred)


def train_head(
    features: np.ndarray,
    candidates: np.ndarray,
    method_type: type[Method],
    settings: Settings,
    seed: int,
    device: torch.device,
) -> tuple[Head, float]:
    """A head for n × D features, and how often it has the method's own top label on them."""
    mean = features.mean(axis=0, dtype=np.float64)
    spread = features.std(axis=0, dtype=np.float64)
    scale = 1 / np.where(spread > FLAT_FEATURE * np.abs(mean), spread, np.inf)
    scale *= np.sqrt((len(features) - 1) / len(features))  # so that `Vectors` changes nothing
    standard = (features - mean) * scale
    rows = torch.tensor(standard, dtype=torch.float32, device=device)
    trained = train(method_type, Vectors(rows, rows), candidates, settings, seed)
    assert trained.method is not None
    hidden = _hidden_layer(trained.method)
    head = Head(mean, scale, _output_layer(trained.method, standard, hidden), hidden)
    agreement = np.mean(head.probs(features).argmax(axis=1) == trained.logits.argmax(axis=1))
    return head, float(agreement)


def draw_folds(digests: Sequence[str], informative: np.ndarray, seed: int) -> np.ndarray:
    """Each of N rows' fold, with the rows that `informative` marks spread evenly.

    Copies of a picture share a fold, or a head would have seen what it judges.
    """
    distinct, which = np.unique(digests, return_inverse=True)
    shuffled = stream(seed, "folds").permutation(len(distinct))
    dealt = shuffled[np.argsort(np.isin(shuffled, which[informative]), kind="stable")]
    return (np.argsort(dealt) % FOLDS)[which]


@dataclass(frozen=True, eq=False)
class CrossFit:
    """A head per fold, and each row's probabilities from the head that did not train on it."""

    heads: list[Head]
    held_out: np.ndarray  # N × K
    agreement: float  # of the heads with the method's own top label


def cross_fit(
    features: np.ndarray,
    candidates: np.ndarray,
    folds: np.ndarray,
    method_type: type[Method],
    settings: Settings,
    seed: int,
    device: torch.device,
) -> CrossFit:
    """Train on N × D features and their N × K candidates, leaving out each fold in turn."""
    informative = ~candidates.all(axis=1)
    held_out = np.zeros(candidates.shape)
    heads = []
    agreements = []
    with progress("Training", FOLDS, "folds") as advance:
        for fold in range(FOLDS):
            seen = (folds != fold) & informative
            head, agreement = train_head(
                features[seen], candidates[seen], method_type, settings, FOLDS * seed + fold, device
            )
            held_out[folds == fold] = head.probs(features[folds == fold])
            heads.append(head)
            agreements.append(agreement)
            advance(1)
    return CrossFit(heads, held_out, float(np.mean(agreements)))
