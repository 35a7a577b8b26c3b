"""The rule "auto", which takes the best rule whose assumptions the calibration rows support.

benchmarks/defaults.py measures the coverage and the sizes that the limits below lead to.
"""

from dataclasses import dataclass

from cpll_core.conformal.options import CalibrationOptions
from cpll_core.conformal.quantile import rows_needed
from cpll_core.conformal.rows import CalibrationRows
from cpll_core.conformal.sampling import labels_to_ask_for

FEWEST_ROWS_TO_ASSIST = 60  # with fewer, `assisted` can cover over 0.01 too little on average
# With fewer rows, the flip test often passes candidates on which `debiased` covers 0.03 too little.
FEWEST_ROWS_TO_TEST = 300
MOST_FULL_ROWS = 0.1  # rows with every label as a candidate, as a share of α
MOST_NOISE = 0.75  # the standard error of the estimated miss rate, as a share of α


@dataclass(frozen=True)
class Choice:
    """The `rule` that sets the threshold at some α and, if "auto" took it, the `reason`."""

    rule: str
    reason: str | None = None

    @property
    def explanation(self) -> str | None:
        """Which rule "auto" took and why, in whole sentences."""
        return self.reason and f"The rule 'auto' took '{self.rule}'. {self.reason}"


def choose_rule(rows: CalibrationRows, options: CalibrationOptions, alpha: float) -> Choice:
    """Use verified labels if there are enough, else `debiased` if it is safe, else `worst-case`."""
    if options.needs_labels:
        asked = "a threshold per class" if options.class_conditional else "a confidence"
        return Choice("verified", f"No other rule can give {asked}.")
    if rows.verified == rows.scored.rows:
        return Choice("verified", "Every calibration row has a true label.")
    lack_of_labels = why_labels_cannot_calibrate(rows.verified, alpha, rows.sample_warning)
    if not lack_of_labels:
        return _with_labels(rows, alpha)
    if not rows.is_ambiguous:
        return Choice(
            "worst-case",
            "Every row has one candidate, so this is ordinary conformal prediction on them.",
        )
    if failed_check := _why_not_debiased(rows, alpha):
        return Choice(
            "worst-case",
            f"The sets are large because they allow for any candidate to be true, since "
            f"{lack_of_labels} and {failed_check}; about {labels_to_ask_for(alpha):,} verified "
            "labels of random rows would shrink them.",
        )
    return Choice(
        "debiased",
        f"The false candidates of {rows.scored.rows:,} rows look uniform, and {lack_of_labels}.",
    )


def why_labels_cannot_calibrate(
    verified: int, alpha: float, sample_warning: str | None
) -> str | None:
    """A clause that says why the verified labels are not enough for α, or None if they are."""
    if not verified:
        return "no row is verified"
    if verified < rows_needed(alpha):
        return f"α = {alpha:g} needs {rows_needed(alpha):,} verified rows (there are {verified:,})"
    if sample_warning:
        return f"the {verified:,} verified rows do not look like a random sample"
    return None


def _with_labels(rows: CalibrationRows, alpha: float) -> Choice:
    enough = f"The verified labels ({rows.verified:,}) are enough for α = {alpha:g}"
    advised = labels_to_ask_for(alpha)
    advice = ""
    if 2 * rows.verified < advised <= rows.scored.rows:
        advice = f" With so few, the sets can be far larger than with about {advised:,}."
    if rows.undecided_count:
        # `assisted` averages over all rows, but the labels are a sample of the decidable ones.
        reason = f"{enough}, and 'assisted' cannot use answers such as “can't tell”."
        return Choice("verified", reason + advice)
    if rows.scored.rows < FEWEST_ROWS_TO_ASSIST:
        return Choice("verified", f"{enough}, and the rows are too few for 'assisted'.")
    return Choice("assisted", f"{enough}, whatever the candidates are like.{advice}")


def _why_not_debiased(rows: CalibrationRows, alpha: float) -> str | None:
    """A clause that names the first check that fails. The quickest checks come first."""
    if rows.labels_outside:
        return "a verified label is not among its row's candidates"
    if rows.scored.rows < FEWEST_ROWS_TO_TEST:
        return (
            f"it takes {FEWEST_ROWS_TO_TEST} calibration rows to test the false candidates "
            f"(there are {rows.scored.rows})"
        )
    if rows.full_share > MOST_FULL_ROWS * alpha:
        return f"{rows.full_share:.1%} of the rows have every label as a candidate"
    if not rows.flips.plausible:
        return "the false candidates do not look uniform"
    noise = rows.thresholds("debiased").noise([alpha])[0]
    if noise > MOST_NOISE * alpha:
        return f"the estimated miss rate has a standard error of {noise:.3f}"
    return None
