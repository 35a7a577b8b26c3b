"""Every row's prediction set, by class name."""

from dataclasses import replace

import numpy as np
import pandas as pd

from cpll_core.conformal.columns import class_order
from cpll_core.conformal.predictor import Predictor
from cpll_core.runs.outputs import Outputs
from cpll_core.trials.evaluation import Trial
from cpll_core.trials.set_tables import table_of_sets


def named_predictor(trial: Trial, alpha: float) -> Predictor:
    """The trial's predictor at α, with its outputs' class names."""
    return replace(trial.calibration.predictor(alpha), class_names=trial.outputs.class_names)


def _predict_by_name(predictor: Predictor, outputs: Outputs) -> np.ndarray:
    """Match classes by name, since another file may list them in another order."""
    expected = predictor.class_names
    if expected is None or len(expected) != outputs.classes:
        return predictor.predict(outputs.probs, outputs.ids)
    order = class_order(expected, outputs.class_names)
    return predictor.predict(outputs.probs[:, order], outputs.ids)[:, np.argsort(order)]


def sets_table(predictor: Predictor, outputs: Outputs, trial: Trial | None = None) -> pd.DataFrame:
    """Every row's set, likeliest label first, and what the row was used for."""
    sets = _predict_by_name(predictor, outputs)
    used_for = np.full(len(sets), "predict", dtype=object)
    if trial:
        used_for[trial.split.calibration_rows] = "calibration"
        used_for[trial.split.test_rows] = "test"
    table = table_of_sets(outputs.ids, sets, outputs.probs, outputs.class_names)
    table.insert(1, "split", used_for)
    return table


def rounding_warning(predictor: Predictor, outputs: Outputs) -> str | None:
    """A message if the rows are rounded so coarsely that labels near the threshold are lost."""
    tail_masses = np.ravel(predictor.tail_mass)
    if outputs.decimals is None or not (tail_masses > 0).any():
        return None
    smallest = tail_masses[tail_masses > 0].min()
    step = 10.0**-outputs.decimals
    if round(smallest / step) and np.isclose(smallest, round(smallest / step) * step, rtol=1e-3):
        return None  # the calibration rows were rounded alike
    summed = 1 if predictor.score.name == "lac" else outputs.classes
    if smallest > summed * step ** (1 / (predictor.temperature or 1)):
        return None
    return (
        f"These rows are rounded to {outputs.decimals} decimals, which is coarser than the "
        f"threshold (1 − Q = {smallest:.2g}). Sets will lose labels, and cover less than promised. "
        "Save the rows with all their digits."
    )
