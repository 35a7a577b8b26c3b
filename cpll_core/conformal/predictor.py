"""A calibrated predictor, and its JSON file."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cpll_core.checks import (
    as_probs,
    check_alpha,
    check_confidence,
    check_seed,
    is_one_row,
    without_tensor,
)
from cpll_core.conformal.auto import Choice
from cpll_core.conformal.columns import in_class_order
from cpll_core.conformal.draws import Ids
from cpll_core.conformal.reprs import call_text, rounded
from cpll_core.conformal.scores import Score, ScoredRows
from cpll_core.conformal.temperature import check_temperature
from cpll_core.errors import InputError
from cpll_core.files import limits
from cpll_core.files.storage import write_result
from cpll_core.files.versions import check_format

FORMAT = "cpll-predictor"
VERSION = 4
# Version 1 has neither of these fields. In version 4, either can be null.
REQUIRED_FIELDS = {2: ("temperature",), 3: ("temperature", "offsets")}
OPENING = rf'\s*\{{.*"format":\s*"{FORMAT}"'  # tells a predictor's file from any other


@dataclass(frozen=True, eq=False)
class Predictor:
    """What `calibrate` returns: a threshold, and the settings for scoring new rows.

    `tail_mass` is 1 − Q: one number, or K of them after class-conditional calibration. `classes` is
    K, and `class_names` has the columns of a DataFrame that was calibrated on. `temperature` is the
    number that divides the logits, if any, and `offsets` has the K that are then added to them.
    `alpha`, `score`, `rule`, `keep_top`, `seed` and `confidence` are as in `calibrate`. The `rule`
    is the one that was taken. If "auto" took it, `reason` says why.

    >>> predictor = Predictor(0.25, alpha=0.1, score=Score("lac"), rule="cp-pll", classes=3)
    >>> predictor
    Predictor(alpha=0.1, score='lac', rule='cp-pll', classes=3, tail_mass=0.25)
    >>> predictor.predict([0.6, 0.3, 0.1])
    array([ True,  True, False])
    """

    tail_mass: float | np.ndarray
    alpha: float
    score: Score
    rule: str
    classes: int
    keep_top: bool = False
    seed: int = 0
    class_names: tuple[str, ...] | None = None
    confidence: float | None = None
    temperature: float | None = None
    offsets: np.ndarray | None = None
    reason: str | None = None

    def __repr__(self) -> str:
        per_class = np.ndim(self.tail_mass) > 0
        shown = {
            "alpha": self.alpha,
            "score": self.score.brief,
            "rule": self.rule,
            "classes": self.classes,
            "tail_mass": None if per_class else rounded(float(self.tail_mass)),
            "class_conditional": per_class,
            "keep_top": self.keep_top,
            "confidence": self.confidence,
            "temperature": rounded(self.temperature),
            "offsets": self.offsets is not None,
        }
        return "\n".join(filter(None, [call_text("Predictor", shown), self.explanation]))

    @property
    def explanation(self) -> str | None:
        """Which rule "auto" took and why, if it chose."""
        return Choice(self.rule, self.reason).explanation

    @property
    def threshold(self) -> float | np.ndarray:
        """Q. It can round to 1, so sets are cut with `tail_mass`."""
        return 1 - self.tail_mass

    def predict(self, probs: ArrayLike, ids: Ids = None) -> np.ndarray:
        """Prediction sets as a boolean mask: rows × K, or (K,) for a single row.

        A DataFrame's columns are matched by name, and the mask has the order of `class_names`.
        `ids`, one per row, lets a randomized score tell equal rows in different batches apart.
        """
        probs = in_class_order(without_tensor(probs), self.class_names)
        if is_one_row(probs):
            return self.predict(np.asarray(probs)[None], None if ids is None else np.ravel(ids))[0]
        checked = as_probs(probs)
        if checked.shape[1] != self.classes:
            raise InputError(
                f"The predictor was calibrated on {self.classes} classes, "
                f"but these probabilities have {checked.shape[1]}."
            )
        scored = ScoredRows(
            checked, self.score, self.seed, "test", ids, self.temperature, self.offsets
        )
        return scored.sets(self.tail_mass, self.keep_top)

    def to_json(self) -> str:
        """The text of the predictor's file."""
        # JSON has no infinity: null stands for a threshold that keeps every label.
        tail_mass = np.where(np.isinf(self.tail_mass), np.array(None), self.tail_mass).tolist()
        fields = {"format": FORMAT, "version": VERSION} | asdict(self) | {"tail_mass": tail_mass}
        if self.offsets is not None:
            fields["offsets"] = np.asarray(self.offsets).tolist()
        return json.dumps(fields, indent=1, allow_nan=False)

    def save(self, path: Path | str) -> None:
        """Write the predictor's file, atomically. It replaces only another predictor's."""
        write_result(Path(path), self.to_json().encode(), OPENING)


def load_predictor(path: Path | str) -> Predictor:
    """Read the JSON file at `path` that `Predictor.save` wrote, in this or an older release."""
    path = Path(path)
    limits.check_file_size(path)
    try:
        fields = json.loads(path.read_bytes())
        check_format(fields, FORMAT, VERSION)
        return _from_fields(fields)
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{path.name} cannot be read as a predictor: {cause}") from error


def _from_fields(fields: dict[str, Any]) -> Predictor:
    classes = int(fields["classes"])
    names = fields["class_names"]
    tail_mass = np.array(fields["tail_mass"], dtype=float)
    tail_mass = np.where(np.isnan(tail_mass), -np.inf, tail_mass)
    if tail_mass.shape not in ((), (classes,)) or (names and len(names) != classes):
        raise ValueError(f"its thresholds or class names do not fit {classes} classes")
    for name in REQUIRED_FIELDS.get(fields["version"], ()):
        if fields[name] is None:
            raise KeyError(name)
    temperature = None if fields.get("temperature") is None else float(fields["temperature"])
    check_temperature(temperature)
    offsets = None if fields.get("offsets") is None else np.array(fields["offsets"], dtype=float)
    if offsets is not None and (offsets.shape != (classes,) or not np.isfinite(offsets).all()):
        raise ValueError(f"its offsets are not {classes} numbers")
    return Predictor(
        tail_mass=tail_mass if tail_mass.ndim else float(tail_mass),
        alpha=check_alpha(fields["alpha"]),
        score=Score(**fields["score"]),
        rule=str(fields["rule"]),
        classes=classes,
        keep_top=bool(fields["keep_top"]),
        seed=check_seed(fields["seed"]),
        class_names=tuple(map(str, names)) if names else None,
        confidence=check_confidence(fields.get("confidence")),
        temperature=temperature,
        offsets=offsets,
        reason=str(fields["reason"]) if fields.get("reason") else None,
    )
