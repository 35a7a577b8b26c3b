"""One model: splits, evaluation, the verdict, verification, reports and predictions."""
