"""Many models: fair sizes, rankings, the overview and the paper's tables."""
