"""Fitting a model to a user's own pictures or features, and predicting sets for new ones."""

from training.fitting.fitter import fit
from training.fitting.model import Model, load_model

__all__ = ["Model", "fit", "load_model"]
