"""Many models: fair sizes, rankings, the overview, the validity study and the paper's tables."""
