"""The calibration rows, and what they show about the assumptions of the rules."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from cpll_core.checks import UNKNOWN
from cpll_core.conformal.flips import FlipTest, flip_test
from cpll_core.conformal.metrics import labels_outside
from cpll_core.conformal.rules import RULES, PerClass, Thresholds
from cpll_core.conformal.sampling import sample_warning
from cpll_core.conformal.scores import ScoredRows


@dataclass(frozen=True, eq=False)
class CalibrationRows:
    """The n scored rows of a calibration, with what else is known about them.

    `candidates` is an n × K mask. `labels` has a class index for each verified row, and −1 for the
    others. `votes`, if there are any, are n × K counts. Each check is made once, when it is first
    needed.
    """

    scored: ScoredRows
    candidates: np.ndarray
    labels: np.ndarray
    votes: np.ndarray | None = None
    undecided: np.ndarray | bool = False  # (n,), the rows that were checked and got no label
    _fitted: dict[object, Thresholds] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def verified(self) -> int:
        """How many rows have a label."""
        return int(np.sum(self.labels != UNKNOWN))

    @cached_property
    def undecided_count(self) -> int:
        """How many rows were checked and got no label."""
        return int(np.sum(self.undecided))

    @cached_property
    def is_ambiguous(self) -> bool:
        """Whether some row has several candidates. If none has, their labels are taken as true."""
        return bool(np.count_nonzero(self.candidates) > self.scored.rows)

    @cached_property
    def full_share(self) -> float:
        """The share of rows that have every label as a candidate."""
        return float(self.candidates.all(axis=1).mean())

    @cached_property
    def labels_outside(self) -> int:
        """How many verified labels are not among their row's candidates."""
        return labels_outside(self.candidates, self.labels)[0]

    @cached_property
    def flips(self) -> FlipTest:
        """The result of testing whether the false candidates are uniform."""
        return flip_test(self.scored.order, self.candidates)

    @cached_property
    def sample_warning(self) -> str | None:
        """A message if the verified rows do not look like a random sample."""
        return sample_warning(self.scored.probs, self.candidates, self.labels, self.undecided)

    def thresholds(
        self, rule: str, class_conditional: bool = False, confidence: float | None = None
    ) -> Thresholds:
        """A rule other than "auto", fitted to these rows."""
        key = (rule, class_conditional, confidence)
        if key not in self._fitted:
            record = RULES[rule]
            fit = PerClass if class_conditional else record.fit
            assert fit is not None
            given: dict[str, Any] = {
                "labels": self.labels if record.uses_labels else None,
                "votes": self.votes,
                "confidence": confidence,
            }
            arguments = {name: value for name, value in given.items() if value is not None}
            self._fitted[key] = fit(self.scored, self.candidates, **arguments)
        return self._fitted[key]
