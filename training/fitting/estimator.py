"""Any of our methods as a scikit-learn estimator. Only this module needs scikit-learn."""

from collections.abc import Hashable, Iterable
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data
from torch import nn

from cpll_core.checks import (
    as_candidates,
    as_matrix,
    as_partial_labels,
    check_alpha,
    without_tensor,
)
from cpll_core.conformal.calibration import USUAL_ALPHA
from cpll_core.conformal.label_lists import ClassIndex, LabelSets, is_label_lists
from cpll_core.conformal.predictor import Predictor
from cpll_core.conformal.procedure import calibrate
from cpll_core.errors import InputError
from training.data.scaling import Matrix
from training.fitting.folds import adapt_to_features, cross_fit, draw_folds, mean_probs
from training.fitting.trainer import Trainer
from training.jobs.lookup import find_method
from training.recipe import USUAL_METHOD, Overrides


def _classes_and_mask(candidates: Any, rows: int) -> tuple[list[Any], np.ndarray]:
    """The K classes that the candidates name, and their rows × K mask."""
    given = candidates.toarray() if sparse.issparse(candidates) else without_tensor(candidates)
    if isinstance(given, np.ndarray) and given.ndim == 1:  # as scikit-learn slices a list of lists
        given = given.tolist()
    if is_label_lists(given):
        named = {label for row in given for label in row}
        classes = sorted(named, key=lambda label: (isinstance(label, str), label))
        mask = ClassIndex(classes).mask(given)
    elif np.ndim(given) == 2:
        mask = as_matrix(given, "The candidates")
        classes = list(getattr(given, "columns", range(mask.shape[1])))
    else:
        raise InputError(
            "Give the candidates as a list of labels for each row, such as [['cat', 'dog'], "
            "['cat']], or as a rows × classes mask of 0 and 1."
        )
    return classes, as_candidates(mask, (rows, len(classes)))


def _copy_groups(features: Matrix) -> np.ndarray:
    """A number from 0 for each row. Equal rows share one."""
    if isinstance(features, np.ndarray):
        contents = [hash(row.tobytes()) for row in features]
    else:
        listed = features.tolil()
        pairs = zip(listed.rows, listed.data, strict=True)
        contents = [hash((*columns, *values)) for columns, values in pairs]
    return pd.factorize(np.array(contents))[0]


class PartialLabelClassifier(BaseEstimator):
    """Trains on rows that each have several candidate labels, and gives prediction sets.

    It fits as `cpll-train fit` does. It chooses the scaling and the network on held-out rows,
    trains five networks that each leave out a fifth of the rows, and calibrates on those rows.

    Args:
        method: a method's name, or `file.py:Class`.
        network: a module from rows × D scaled features to rows × any width. Each fold trains a
            copy of it, under the method's own last layer. By default, a layer of 128 units.
        settings: values for any of the method's settings, by name.
        alpha: the share of rows whose set may miss the true label.
        seed: fixes the folds and the training.
        device: "auto", "cpu", "mps", "cuda" or "cuda:N".

    Attributes:
        classes_: the K labels, in the order of `predict_proba`.
        held_out_probs_: N × K, for each training row, from the network that left it out.
    """

    def __init__(
        self,
        method: str = USUAL_METHOD,
        *,
        network: nn.Module | None = None,
        settings: Overrides | None = None,
        alpha: float = USUAL_ALPHA,
        seed: int = 0,
        device: str = "auto",
    ) -> None:
        self.method = method
        self.network = network
        self.settings = settings
        self.alpha = alpha
        self.seed = seed
        self.device = device

    def __sklearn_tags__(self) -> Tags:
        # It is not tagged as a classifier, since folds cannot be stratified by sets of labels.
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.target_tags.required = True
        return tags

    def _features(self, X: Any, reset: bool = False) -> Matrix:
        if not reset:
            check_is_fitted(self, "networks_")
        checked = validate_data(
            self, without_tensor(X), reset=reset, accept_sparse="csr", dtype=[float, np.float32]
        )
        return sparse.csr_array(checked) if sparse.issparse(checked) else checked

    def fit(self, X: Any, candidates: Any, labels: Iterable[Hashable] | None = None) -> Self:
        """Train and calibrate.

        Args:
            X: N × D features, as an array, a sparse matrix or a DataFrame.
            candidates: a list of labels for each row, or an N × K mask. The columns of a DataFrame
                name the classes, and those of an array are the classes 0 to K − 1.
            labels: the true labels of a random sample of the rows, with None for the others. They
                calibrate the sets, and never train.
        """
        check_alpha(self.alpha)
        method = find_method(self.method)
        trainer = Trainer.checked(method, self.settings, self.seed, self.device, self.network)
        features = self._features(X, reset=True)
        classes, mask = _classes_and_mask(candidates, features.shape[0])
        indices = ClassIndex(classes).indices(without_tensor(labels))
        self.labels_ = as_partial_labels(indices, *mask.shape)
        self.candidates_ = mask
        self.classes_ = pd.Index(classes).to_numpy()
        folds = draw_folds(_copy_groups(features), mask, trainer.seed)
        trainer = adapt_to_features(trainer, features, mask, folds)
        self.networks_, self.held_out_probs_ = cross_fit(trainer.train, features, mask, folds)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Rows × K probabilities, as the mean of the five networks'."""
        features = self._features(X)
        return mean_probs(self.networks_, features)

    def predict(self, X: Any) -> np.ndarray:
        """Each row's likeliest label."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    @property
    def predictor_(self) -> Predictor:
        """The calibration at `alpha`. Its `explanation` says which rule it took, and why."""
        check_is_fitted(self, "networks_")
        return calibrate(
            self.held_out_probs_, self.candidates_, self.alpha, labels=self.labels_, keep_top=True
        )

    def predict_sets(self, X: Any) -> LabelSets:
        """Each row's prediction set as a list of labels. The likeliest is first, and always in it.

        `alpha` can be changed without fitting again.
        """
        probs = self.predict_proba(X)
        orders = np.argsort(-probs, axis=1, kind="stable")
        kept = np.take_along_axis(self.predictor_.predict(probs), orders, axis=1)
        sets = (self.classes_[order[row]].tolist() for order, row in zip(orders, kept, strict=True))
        return LabelSets(sets, self.classes_.tolist())

    def score(self, X: Any, candidates: Any) -> float:
        """The covering rate: the share of rows whose likeliest label is one of their candidates.

        It needs no true label. It ranks models as accuracy tends to, and is higher than accuracy.
        """
        best = self.predict(X)
        classes, mask = _classes_and_mask(candidates, len(best))
        positions = pd.Index(classes).get_indexer(best)  # −1 for a class that these rows never name
        return float(np.mean(mask[np.arange(len(best)), positions] & (positions >= 0)))
