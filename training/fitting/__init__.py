"""A model from a user's own pictures or vectors, and its sets for new ones."""
