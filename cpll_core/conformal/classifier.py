"""Prediction sets for a fitted classifier, in the classifier's own labels."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable
from typing import Any, Protocol, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cpll_core.checks import without_tensor
from cpll_core.conformal.auditing import Audit, audit
from cpll_core.conformal.calibration import USUAL_ALPHA
from cpll_core.conformal.draws import Ids
from cpll_core.conformal.label_lists import ClassIndex, LabelSets
from cpll_core.conformal.options import OPTION_NAMES, CalibrationOptions
from cpll_core.conformal.predictor import Predictor
from cpll_core.conformal.procedure import calibrate
from cpll_core.errors import InputError

PARAMETERS = ("classifier", "alpha", *OPTION_NAMES)


class Classifier(Protocol):
    """What scikit-learn's classifiers offer once they are fitted."""

    classes_: Any

    def predict_proba(self, rows: Any, /) -> Any:
        """Rows × K probabilities, in the order of `classes_`."""


class SetClassifier:
    """Wraps a fitted `classifier`, as a scikit-learn estimator whose `fit` calibrates it.

    Its parameters are the classifier, `alpha`, and as `options` the fields of
    `CalibrationOptions`. It never trains the classifier, so a clone shares it.

    `rows` are whatever its `predict_proba` takes. `candidates` has a collection of labels for each
    row, and `labels` a label, or None where it is not verified.
    """

    def __init__(self, classifier: Classifier, alpha: float = USUAL_ALPHA, **options: Any) -> None:
        self.classifier = classifier
        self.alpha = alpha
        self.set_params(**CalibrationOptions().keywords() | options)

    def __repr__(self) -> str:
        name = type(self.classifier).__name__
        if self._predictor is None:
            return f"SetClassifier({name}, not calibrated)"
        call, *explanation = repr(self._predictor).splitlines()
        return "\n".join([f"SetClassifier({name}, {call})", *explanation])

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters by name. `deep` adds none: the classifier's own are fixed by its fit."""
        return {name: getattr(self, name) for name in PARAMETERS}

    def set_params(self, **parameters: Any) -> Self:
        """Change some parameters. The sets then have to be calibrated again."""
        if unknown := [name for name in parameters if name not in PARAMETERS]:
            raise InputError(
                f"Unknown parameter '{unknown[0]}'. Choose from: {', '.join(PARAMETERS)}."
            )
        vars(self).update(parameters)
        self._predictor: Predictor | None = None
        return self

    def __sklearn_clone__(self) -> Self:
        return type(self)(**self.get_params())

    def __sklearn_is_fitted__(self) -> bool:
        return self._predictor is not None

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags  # only scikit-learn calls this, so it is there

        return Tags(estimator_type=None, target_tags=TargetTags(required=True))

    @property
    def classes_(self) -> np.ndarray:
        """The classifier's K labels."""
        return np.asarray(self.classifier.classes_)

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
        *,
        ids: Ids = None,
        votes: ArrayLike | None = None,
    ) -> Self:
        """Calibrate on rows that the classifier was not fitted on.

        `ids` and `votes` are as in `calibrate`.
        """
        if not all(hasattr(self.classifier, name) for name in ("classes_", "predict_proba")):
            raise InputError("The classifier needs predict_proba and classes_, so fit it first.")
        self._index = ClassIndex(self.classes_.tolist())
        self._predictor = calibrate(
            pd.DataFrame(self._probs(rows), columns=list(map(str, self._index.positions))),
            self._index.mask(candidates),
            self.alpha,
            labels=self._index.indices(labels),
            ids=ids,
            votes=votes,
            **{name: getattr(self, name) for name in OPTION_NAMES},
        )
        return self

    fit = calibrate

    def predict(self, rows: Any, ids: Ids = None) -> LabelSets:
        """Each row's set as a list of labels, the likeliest first."""
        predictor = self.predictor
        classes = list(self._index.positions)
        probs = self._probs(rows)
        orders = np.argsort(-probs, axis=1, kind="stable")
        sets = (
            [classes[position] for position in order[kept[order]]]
            for order, kept in zip(orders, predictor.predict(probs, ids), strict=True)
        )
        return LabelSets(sets, classes)

    def audit(
        self,
        rows: Any,
        candidates: Iterable[Collection[Hashable]],
        labels: Iterable[Hashable] | None = None,
    ) -> Audit:
        """Estimate coverage on rows that were neither fitted nor calibrated on."""
        predictor = self.predictor
        return audit(
            predictor, self._probs(rows), self._index.mask(candidates), self._index.indices(labels)
        )

    def _probs(self, rows: Any) -> np.ndarray:
        return np.asarray(without_tensor(self.classifier.predict_proba(rows)))
