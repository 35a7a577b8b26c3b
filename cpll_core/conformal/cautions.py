"""The messages that say why a calibration's sets may be worse than usual."""

from cpll_core.conformal.auditing import NEXT_STEP
from cpll_core.conformal.quantile import rows_needed


def _need(alpha: float, confidence: float | None, kind: str) -> str:
    target = f"α = {alpha:g}"
    if confidence is not None:
        target += f" with confidence {confidence:g}"
    return f"{target} needs n ≥ {rows_needed(alpha, confidence)} {kind} rows"


def too_few_rows(alpha: float, confidence: float | None, kind: str, rows: int, full: int) -> str:
    """The message for too few rows of a `kind`, which is "calibration" or "verified".

    `full` counts the further rows that are of no use, because every label is a candidate.
    """
    aside = f" ({full} more have every label as a candidate)" if full else ""
    return (
        f"{_need(alpha, confidence, kind)}, but there are {rows}{aside}, so every set holds every "
        "label."
    )


def too_few_per_class(alpha: float, confidence: float | None, counts: list[int]) -> str:
    """The message for classes with too few verified rows. `counts` has each class's number."""
    needed = rows_needed(alpha, confidence)
    lacking = [needed - count for count in counts if count < needed]
    return (
        f"{_need(alpha, confidence, 'verified')} per class. Classes with fewer ({len(lacking)} of "
        f"them) are in every set. The rarest has {min(counts)}, and together they lack "
        f"{sum(lacking):,}."
    )


def hidden_rows(hidden: float, alpha: float) -> str:
    """The message for a share `hidden` of rows that have every label as a candidate."""
    return (
        f"In {hidden:.1%} of the calibration rows every label is a candidate, so coverage cannot "
        "be known for rows like them. If they are harder than the others, overall coverage can be "
        f"as low as {(1 - hidden) * (1 - alpha):.3f}. {NEXT_STEP}"
    )


def tied_scores(ties: int) -> str:
    """The message for `ties` further calibration scores that equal the threshold."""
    return (
        f"{ties:,} calibration scores are tied with the threshold, so sets are larger than α calls "
        "for. Rounded or saturated probabilities do this, and so does 'aps', which gives every "
        "least likely label the score 1. Keep more digits, or use the score 'aps-randomized'."
    )


def noisy_estimate(noise: float, alpha: float) -> str:
    """The message for an estimated miss rate whose standard error, `noise`, is large."""
    return (
        f"The miss rate is only known to ±{noise:.3f}, which is large beside α = {alpha:g}, so "
        "coverage will scatter. More calibration rows, or verified labels, would help."
    )
