"""A trained network as plain layers, and the file that keeps one for each fold.

So a model folder predicts without the method's code, and opening one never runs any.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors.numpy
import torch
from scipy.special import softmax

from cpll_core.errors import InputError
from cpll_core.files import limits
from training.data.scaling import Matrix, Scaling
from training.engine.networks import MLP
from training.fitting.trainer import TrainedNetwork, chunks


@dataclass(frozen=True, eq=False)
class Head:
    """From D features to K logits: scaling, optionally H ReLU units, and a linear layer."""

    scaling: Scaling
    output: np.ndarray  # (D + 1) × K, or (H + 1) × K; the last row is the bias
    hidden: np.ndarray | None = None  # (D + 1) × H

    def probs(self, features: Matrix) -> np.ndarray:
        """Rows × K, for rows × D features."""
        inputs = self.scaling(features)
        if self.hidden is not None:
            inputs = np.maximum(_affine(inputs, self.hidden), 0)
        return softmax(_affine(inputs, self.output), axis=1)


def _affine(rows: np.ndarray, layer: np.ndarray) -> np.ndarray:
    return rows @ layer[:-1] + layer[-1]


def as_head(network: TrainedNetwork, features: Matrix) -> Head:
    """The layers nearest to a network's logits on its n × D training features.

    They are exact for most methods, and close for one that mixes several classifiers.
    """
    trunk = network.method.trunk
    width = features.shape[1]
    has_relu = isinstance(trunk, MLP) and network.method.settings.relu
    if isinstance(trunk, MLP):
        weights = trunk[1].state_dict()
        first = torch.cat([weights["weight"].T, weights["bias"][None]]).cpu().double().numpy()
    else:  # a user's method has put another trunk in its place
        first = np.eye(width + 1, width)
    # The rows need not span the first layer's outputs, so its own weights are probed too.
    parts = [*map(network.scaling, chunks(features)), first[:-1].T]
    outputs = _affine(np.concatenate(parts), first)
    inputs = np.column_stack([outputs.clip(min=0) if has_relu else outputs, np.ones(len(outputs))])
    logits = np.concatenate([network.logits(part) for part in parts])
    centred = logits - logits.mean(axis=1, keepdims=True)
    # Least squares by the normal equations. The small ridge is for units that are never active.
    last = np.linalg.solve(inputs.T @ inputs + 1e-6 * np.eye(inputs.shape[1]), inputs.T @ centred)
    if has_relu:
        return Head(network.scaling, last, first)
    merged = first @ last[:-1]
    merged[-1] += last[-1]
    return Head(network.scaling, merged)


def pack_heads(heads: Sequence[Head]) -> bytes:
    """A safetensors file, in which each array is stacked over the folds."""
    folds = [vars(head.scaling) | {"output": head.output, "hidden": head.hidden} for head in heads]
    names = [name for name, array in folds[0].items() if array is not None]
    return safetensors.numpy.save(
        {name: np.array([fold[name] for fold in folds], dtype=float) for name in names}
    )


def read_heads(path: Path, classes: int) -> list[Head]:
    """The heads in a file that `pack_heads` made. Version 1 has no `power`."""
    limits.check_file_size(path)
    try:
        arrays = safetensors.numpy.load(path.read_bytes())
        heads = []
        for values in zip(*arrays.values(), strict=True):
            fold = dict(zip(arrays, values, strict=True))
            scaling = Scaling(fold["mean"], fold["scale"], float(fold.get("power", 1)))
            heads.append(Head(scaling, fold["output"], fold.get("hidden")))
        if heads[0].probs(heads[0].scaling.mean[None]).shape != (1, classes):
            raise ValueError(f"it does not give {classes} classes")
    except (safetensors.SafetensorError, ValueError, TypeError, LookupError) as error:
        raise InputError(f"{path} is damaged ({error}). Run `cpll-train fit` again.") from error
    return heads
