"""Conformal prediction from candidate label sets."""

from cpll_core.comparison.contribute import save_run, training_cell
from cpll_core.conformal.auditing import Audit, audit
from cpll_core.conformal.band import claimed_band
from cpll_core.conformal.calibration import Calibration
from cpll_core.conformal.classifier import SetClassifier
from cpll_core.conformal.flips import check_uniform_flips
from cpll_core.conformal.metrics import (
    coverage_by_class,
    coverage_by_group,
    coverage_by_size,
    set_metrics,
)
from cpll_core.conformal.narrowing import Narrowed, narrow
from cpll_core.conformal.options import CalibrationOptions
from cpll_core.conformal.predictor import Predictor, load_predictor
from cpll_core.conformal.procedure import calibrate, sweep
from cpll_core.conformal.reliability import probability_metrics, reliability
from cpll_core.conformal.sampling import coverage_range, labels_needed
from cpll_core.conformal.scores import Score, tail_masses
from cpll_core.conformal.temperature import fit_temperature
from cpll_core.data.candidates import (
    instance_dependent_candidates,
    noisy_candidates,
    singletons,
    uniform_candidates,
)
from cpll_core.errors import AssumptionWarning, CalibrationWarning, InputError
from cpll_core.models.folder import open_folder
from cpll_core.models.reading import read_outputs
from cpll_core.readers.votes.options import VoteOptions
from cpll_core.runs.catalog import list_runs, load_run
from cpll_core.runs.outputs import Outputs
from cpll_core.runs.run import Run
from cpll_core.trials.evaluation import Setup, Trial, repeat
from cpll_core.trials.splits import Split, draw_split

__all__ = [
    "AssumptionWarning",
    "Audit",
    "Calibration",
    "CalibrationOptions",
    "CalibrationWarning",
    "InputError",
    "Narrowed",
    "Outputs",
    "Predictor",
    "Run",
    "Score",
    "SetClassifier",
    "Setup",
    "Split",
    "Trial",
    "VoteOptions",
    "audit",
    "calibrate",
    "check_uniform_flips",
    "claimed_band",
    "coverage_by_class",
    "coverage_by_group",
    "coverage_by_size",
    "coverage_range",
    "draw_split",
    "fit_temperature",
    "instance_dependent_candidates",
    "labels_needed",
    "list_runs",
    "load_predictor",
    "load_run",
    "narrow",
    "noisy_candidates",
    "open_folder",
    "probability_metrics",
    "read_outputs",
    "reliability",
    "repeat",
    "save_run",
    "set_metrics",
    "singletons",
    "sweep",
    "tail_masses",
    "training_cell",
    "uniform_candidates",
]

__version__ = "0.1.0"
