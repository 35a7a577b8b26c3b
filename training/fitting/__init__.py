"""A model from a user's own pictures or vectors, and its sets for new ones."""

from training.fitting.fitter import fit
from training.fitting.model import Model, load_model

__all__ = ["Model", "fit", "load_model"]
