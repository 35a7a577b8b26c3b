"""A model's outputs, the run file that stores them, and the catalogue of those files."""
