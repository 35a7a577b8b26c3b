"""The one training loop, with its networks, devices and checkpoints."""
