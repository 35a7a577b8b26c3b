"""From a table or an .npz file to a model's `Outputs`."""
