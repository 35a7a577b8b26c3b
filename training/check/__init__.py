"""`cpll-train check`: whether this machine trains rightly, and how fast."""

from training.check.report import check_machine, report_text

__all__ = ["check_machine", "report_text"]
