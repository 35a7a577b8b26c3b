"""Safe reading and writing: limits, .npz files, atomic writes and exported tables."""
