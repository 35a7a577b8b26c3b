"""Prediction sets for a fitted classifier, in the classifier's own labels."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable
from typing import Any, Protocol, Self

import numpy as np
import pandas as pd

from cpll_core.checks import UNKNOWN
from cpll_core.conformal.auditing import Audit, audit
from cpll_core.conformal.calibration import calibrate
from cpll_core.conformal.draws import Ids
from cpll_core.conformal.predictor import Predictor
from cpll_core.errors import InputError


class Classifier(Protocol):
    """What scikit-learn's classifiers offer once they are fitted."""

    classes_: Any

    def predict_proba(self, rows: Any, /) -> Any:
        """Rows × K probabilities, in the order of `classes_`."""


class SetClassifier:
    """Wraps a fitted classifier. `options` are those of `calibrate`, such as alpha and rule.

    `rows` are whatever its `predict_proba` takes. `candidates` has a collection of labels for each
    row, and `labels` a label, or None where it is not verified.
    """

    def __init__(self, classifier: Classifier, **options: Any) -> None:
        if not hasattr(classifier, "classes_") or not hasattr(classifier, "predict_proba"):
            raise InputError("The classifier needs predict_proba and classes_, so fit it first.")
        self.classifier = classifier
        self.options = options
        self.classes = np.asarray(classifier.classes_).tolist()
        self._positions = {label: position for position, label in enumerate(self.classes)}
        self._predictor: Predictor | None = None

    def __repr__(self) -> str:
        state = "not calibrated" if self._predictor is None else repr(self._predictor)
        return f"SetClassifier({type(self.classifier).__name__}, {state})"

    @property
    def predictor(self) -> Predictor:
        """The predictor on probabilities, which can be saved."""
        if self._predictor is None:
            raise InputError("Call calibrate first.")
        return self._predictor

    def calibrate(
        self,
        rows: Any,
        candidates: Iterable[Collection[Hashable]],
        labels: Iterable[Hashable] | None = None,
    ) -> Self:
        """Calibrate on rows that the classifier was not fitted on."""
        probs = pd.DataFrame(self._probs(rows), columns=list(map(str, self.classes)))
        mask = self._mask(candidates)
        self._predictor = calibrate(probs, mask, labels=self._indices(labels), **self.options)
        return self

    def predict(self, rows: Any, ids: Ids = None) -> list[list[Any]]:
        """Each row's set as a list of labels, the likeliest first."""
        probs = self._probs(rows)
        orders = np.argsort(-probs, axis=1, kind="stable")
        return [
            [self.classes[position] for position in order[kept[order]]]
            for order, kept in zip(orders, self.predictor.predict(probs, ids), strict=True)
        ]

    def audit(
        self,
        rows: Any,
        candidates: Iterable[Collection[Hashable]],
        labels: Iterable[Hashable] | None = None,
    ) -> Audit:
        """Estimate coverage on rows that were neither fitted nor calibrated on."""
        mask = self._mask(candidates)
        return audit(self.predictor, self._probs(rows), mask, self._indices(labels))

    def _probs(self, rows: Any) -> np.ndarray:
        return np.asarray(self.classifier.predict_proba(rows))

    def _position(self, label: Hashable, row: int) -> int:
        if label not in self._positions:
            shown = ", ".join(map(repr, self.classes))[:200]
            raise InputError(f"Row {row} names {label!r}, which is not a class ({shown}).")
        return self._positions[label]

    def _mask(self, candidates: Iterable[Collection[Hashable]]) -> np.ndarray:
        listed = list(candidates)
        mask = np.zeros((len(listed), len(self.classes)), dtype=bool)
        for row, members in enumerate(listed):
            if isinstance(members, str) or not isinstance(members, Collection):
                raise InputError(f"Row {row} has {members!r}, where a list of candidates belongs.")
            mask[row, [self._position(label, row) for label in members]] = True
        return mask

    def _indices(self, labels: Iterable[Hashable] | None) -> list[int] | None:
        if labels is None:
            return None
        return [
            UNKNOWN if self._is_unverified(label) else self._position(label, row)
            for row, label in enumerate(labels)
        ]

    def _is_unverified(self, label: Hashable) -> bool:
        return bool(pd.isna(label) or (label == UNKNOWN and label not in self._positions))
