"""`cpll-train check`: whether this machine trains correctly, and how fast."""
