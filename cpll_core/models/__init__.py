"""A user's model folder, with its sheet of verified labels and its corrections."""
