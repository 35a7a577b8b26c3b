"""Measuring procedures on outputs: splits, trials, verdicts, summaries and reports."""
