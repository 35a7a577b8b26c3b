"""The headline numbers and plain-language notes, for every step of α."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from cpll_core.conformal.auditing import CANNOT_BE_KNOWN, NEXT_STEP, TRUTH_CONDITION, bounds_text
from cpll_core.conformal.auto import Choice
from cpll_core.conformal.rules import AUTO, RULES
from cpll_core.conformal.sampling import USUAL_LABELS
from cpll_core.data.candidates import KINDS, USUAL_KIND
from cpll_core.trials.captions import procedure_fields
from cpll_core.trials.evaluation import PAPER_SETUP, Setup
from cpll_core.trials.report import NOT_MEASURED
from cpll_core.trials.summaries import SPLITS
from cpll_core.trials.verdict import VERDICTS, judge_interval, tolerance
from cpll_core.trials.verification import labels_missing, unanswered_rows
from dashboard.content.doubts import attributed
from dashboard.content.figures.style import Json, look_of
from dashboard.model.compute import Curves
from dashboard.model.entries import Entry, Upload
from dashboard.model.state import ALPHAS, MAX_SPLITS, View

BAND_CLAIM = "The paper claims coverage between 1 − α and 1 − α + 1/(n+1) + ε, the claimed band."
VERIFY_ACTION = {"label": "Verify some pictures", "change": {"page": "verify"}}
NOTABLE_EMPTY_RATE = 0.005


def fixed(value: float | None, digits: int = 3) -> str:
    """A number with fixed decimals, or a dash if it is unknown."""
    return "–" if value is None or np.isnan(value) else f"{value:.{digits}f}"


def percent(share: float) -> str:
    """A share in per cent, rounded as `fixed` rounds, so that 91.0% never stands by 0.909."""
    return f"{round(float(share), 3):.1%}"


def threshold_text(tail_mass: float | np.ndarray) -> str:
    """Q, written as 1 − its tail mass once it would round to 1."""
    if isinstance(tail_mass, np.ndarray):
        return "per class"
    if tail_mass == -np.inf:
        return "∞"
    return f"1 − {tail_mass:.2e}" if 0 < tail_mass < 1e-3 else f"{1 - tail_mass:.4f}"


def with_spread(mean: float, spread: float) -> str:
    """A coverage and its standard deviation."""
    return fixed(mean) if np.isnan(mean) else f"{mean:.3f} ± {spread:.3f}"


def headline(results: Mapping[Entry, Curves]) -> Json:
    """Explore's table, with a row per method. A cell is one text, or one for each step of α."""
    first = next(iter(results.values()))
    rows = []
    for entry, curves in results.items():
        table = curves.table
        look = look_of(entry)
        verdicts = table["verdict"].tolist()
        oracle = "–" if curves.oracle is None else [fixed(v, 2) for v in curves.oracle["mean_size"]]
        cells = [
            [fixed(value, 2) for value in table["mean_size"]],
            list(map(with_spread, table["coverage"], table["coverage_sd"])),
            [VERDICTS[verdict] for verdict in verdicts],
            oracle,
            [f"{value:.1%}" for value in table["empty_rate"]],
            [threshold_text(tail_mass) for tail_mass in table["tail_mass"]],
            fixed(entry.accuracy),
        ]
        mark = {"key": entry.key, "name": look.name, "colour": look.colour, "glyph": look.glyph}
        rows.append(mark | {"cells": cells, "verdicts": verdicts})
    coverage = "Coverage"
    meaning = "The share of test sets with the true label, ± one split's standard deviation."
    if first.coverage_source == "audit":
        coverage = "Coverage (audit)"
        meaning = f"The audit's estimate, ± its standard deviation. {TRUTH_CONDITION}"
    columns = {
        "Method": "The partial-label learning method that trained the model.",
        "Set size": "The mean number of labels in a set.",
        coverage: meaning,
        "Verdict": f"Coverage against {_target(first)}, allowing for noise.",
        "Oracle size": "The set size if calibration could see the true labels.",
        "Empty": "The share of sets with no label.",
        "Threshold Q": "Labels with a score up to Q are in the set.",
        "Top-1": "How often the model's likeliest label is the true one, before any class offsets.",
    }
    return {"columns": list(columns.items()), "rows": rows, "verdictCell": 2}


def _target(curves: Curves) -> str:
    """What coverage is judged against. The band needs an ε, which real candidates lack."""
    return "the range from 1 − α up" if curves.epsilon is None else "the claimed band"


def with_and(names: Iterable[str]) -> str:
    """The names as a list in a sentence: "a, b and c"."""
    *rest, last = names
    return f"{', '.join(rest)} and {last}" if rest else last


def _names(entries: Iterable[Entry]) -> str:
    return with_and(entry.title for entry in entries)


def _shortfall_cause(rule: str, below: Collection[Curves]) -> str:
    record = RULES[rule]
    if record.assumes_uniform_flips and not all(curves.looks_uniform for curves in below):
        return "this rule needs the truth among the candidates, and uniform false ones."
    wrong = 1 - np.array([curves.label_accuracy for curves in below])
    if record.promises_truth or np.isnan(wrong).any():
        return record.shortfall
    shares = " to ".join(dict.fromkeys(f"{share:.0%}" for share in (wrong.min(), wrong.max())))
    return f"{record.shortfall} The likeliest candidate is a false label in {shares} of rows."


def _better_rule(setup: Setup, entry: Entry, curves: Curves) -> Json | None:
    """A button to a rule that should cover, where the data allows one."""
    rule = setup.rule
    if isinstance(entry, Upload):
        default = {"label": "Use the default rule", "change": {"rule": AUTO}}
        return None if RULES[rule].accepts_labels else default
    if RULES[rule].is_automatic:
        verifying = {"label": "Use verified labels", "change": {"verified": USUAL_LABELS}}
        return None if curves.verified_rows else verifying
    if RULES[rule].uses_labels or (curves.looks_uniform and RULES[rule].assumes_uniform_flips):
        return None
    if curves.looks_uniform:
        return {"label": "Use the debiased rule", "change": {"rule": "debiased"}}
    return {"label": "Use verified labels", "change": {"rule": "assisted"}}


def _more_splits(curves: Curves) -> Json | None:
    if curves.splits >= MAX_SPLITS or not curves.has_other_splits:
        return None
    splits = SPLITS if curves.splits < SPLITS else MAX_SPLITS
    return {"label": f"Average {splits} splits", "change": {"splits": splits}}


def _promise(setup: Setup, entry: Entry, target: float) -> str:
    """“Promised 90%” if the rule or the paper promises it for this data, or else “Target 90%”."""
    if setup.confidence:
        return f"Promised {target:.0%} in {100 * setup.confidence:g}% of calibrations"
    is_papers_claim = setup.rule == PAPER_SETUP.rule and not isinstance(entry, Upload)
    is_promised = setup.rule_record.promises_truth or is_papers_claim
    return f"{'Promised' if is_promised else 'Target'} {target:.0%}"


def _next_step(setup: Setup, entry: Entry, curves: Curves, verdict: str) -> Json | None:
    """A button to a choice that may repair low coverage, or reduce the noise."""
    if verdict in ("inside", "above"):
        return None
    if verdict == "noisy" and (more := _more_splits(curves)):
        return more
    is_rule_at_fault = verdict == "below" or not setup.rule_record.promises_truth
    if is_rule_at_fault and (better := _better_rule(setup, entry, curves)):
        return better
    if isinstance(entry, Upload) and entry.folder and unanswered_rows(entry.outputs):
        return VERIFY_ACTION
    return None


def _measured_line(setup: Setup, entry: Entry, curves: Curves, row: Any) -> Json:
    """`row` is one step of the curves' table."""
    got = f"got {percent(row.coverage)}"
    figures = (
        f"{with_spread(row.coverage, row.coverage_sd)}, with {row.mean_size:.2f} labels per set"
    )
    text = f"{entry.title}: {figures}."
    if curves.splits > 1:
        got += " on average"
        text = f"{entry.title} over {curves.splits} splits: {figures}."
        if setup.confidence:
            text += f" {row.reaching} of them reach {row.low:.0%}."
    if curves.coverage_source == "audit":
        got = f"the audit estimates {percent(row.coverage)}"
        text += f" {TRUTH_CONDITION}"
    return {
        "verdict": row.verdict,
        "lead": f"{_promise(setup, entry, row.low)}, {got}",
        "badge": VERDICTS[row.verdict],
        "text": text,
        "action": _next_step(setup, entry, curves, row.verdict),
    }


def _unknown_line(choice: Choice, bounds: np.ndarray) -> Json:
    rule = RULES[choice.rule]
    if rule.uses_labels:
        lead = "No test row is verified, so coverage is not measured."
        text = "Your data says what to expect, and picks test rows to verify."
        return {"verdict": "unknown", "lead": lead, "text": text}
    lead = NOT_MEASURED if rule.holds_for_any_candidates else CANNOT_BE_KNOWN
    return {"verdict": "unknown", "lead": lead, "text": f"{bounds_text(*bounds)} {NEXT_STEP}"}


def verdict_lines(setup: Setup, entry: Entry, curves: Curves) -> list[Json]:
    """For each step of α, what was promised, what one entry gave, and the next step."""
    if curves.bounds is not None:
        lines = list(map(_unknown_line, curves.choices, curves.bounds))
    else:
        lines = [_measured_line(setup, entry, curves, row) for row in curves.table.itertuples()]
    if isinstance(entry, Upload) and entry.folder:  # verifying comes before any other step
        for line, alpha in zip(lines, ALPHAS, strict=True):
            if labels_missing(entry.outputs, alpha):
                line["action"] = VERIFY_ACTION
    return lines


def beside_interval(line: Json, low: float, high: float, target: float) -> Json:
    """Adjust a line of `verdict_lines` to agree with one predictor's 95% interval of coverage."""
    placed = judge_interval(low, high, target)
    is_decided = line["verdict"] == "noisy" and placed != "noisy"
    if not is_decided and (placed != "below" or line["verdict"] == "below"):
        return line
    side = "under" if placed == "below" else "over"
    text = (
        f"{line['text']} The sets on this page cover {low:.3f} to {high:.3f} (95% interval), which "
        f"is {side} the target. Other calibration rows would give other sets."
    )
    decided = {"verdict": placed, "badge": VERDICTS[placed]} if is_decided else {}
    return line | decided | {"text": text}


def choice_note(curves: Curves, alpha: float) -> str:
    """Which rule "auto" took at α and why, or nothing under any other rule."""
    step = ALPHAS.index(alpha)
    explanation = curves.choices[step].explanation or ""
    if len(taken := curves.rules_taken[step]) == 1:
        return explanation
    counts = " and ".join(f"'{rule}' on {count}" for rule, count in taken.most_common())
    return f"{explanation} That is the first split. Of all {curves.splits}, it took {counts}."


def choice_notes(results: Mapping[Entry, Curves], alpha: float) -> list[str]:
    """Each entry's `choice_note`, if there is one."""
    notes = {entry.title: choice_note(curves, alpha) for entry, curves in results.items()}
    return attributed({title: [note] if note else [] for title, note in notes.items()})


def _below_note(step: int, below: Mapping[Entry, Curves]) -> Json:
    first = next(iter(below.values()))
    rule = first.rules_taken[step].most_common()[0][0]
    text = f"Below 1 − α for {_names(below)}: {_shortfall_cause(rule, below.values())}"
    lacks_labels = not first.looks_uniform and np.isnan(first.label_accuracy)
    return {"kind": "warning", "text": f"{text} {NEXT_STEP}" if lacks_labels else text}


def _noisy_note(noisy: Mapping[Entry, Curves], alpha: float) -> Json:
    first = next(iter(noisy.values()))
    remedy = "More calibration, verified or test rows would help."
    if _more_splits(first):
        remedy = "The mean over more splits can tell more."
    text = (
        f"Too noisy to tell for {_names(noisy)}: coverage may be inside {_target(first)}, or more "
        f"than {tolerance(alpha):.3g} outside it. {remedy}"
    )
    return {"kind": "info", "text": text, "action": _more_splits(first)}


def _inside_note(inside: Mapping[Entry, Curves], alpha: float, harder: Sequence[str]) -> Json:
    first = next(iter(inside.values()))
    sentences = [
        f"Inside for {_names(inside)}: allowing for noise, coverage is at most "
        f"{tolerance(alpha):.3g} outside {_target(first)}."
    ]
    if first.epsilon is not None:
        sentences.append(BAND_CLAIM)
    if harder:
        sentences.append(f"For a harder test, try {' or '.join(harder)}.")
    return {"kind": "info", "text": " ".join(sentences)}


def empty_set_reason(score: str) -> str:
    """Why this score gives empty sets."""
    if score == "aps":
        return (
            "An empty set is not a bug. Under APS the top label's score is its probability, so the "
            "images that the model is surest of are the first to pass Q, and they use up α."
        )
    return "An empty set is not a bug: even the top label scores above Q, and it counts as a miss."


def notes(
    view: View, results: Mapping[Entry, Curves], has_larger_epsilon: bool
) -> list[list[Json]]:
    """For each step of α, the notes under the table."""
    verdicts = {entry: curves.table["verdict"].tolist() for entry, curves in results.items()}
    harder = ["a larger ε"] if has_larger_epsilon else []
    if view.score != "lac":
        harder.append("the score lac")
    steps = []
    for step, alpha in enumerate(ALPHAS):
        judged: dict[str, dict[Entry, Curves]] = {verdict: {} for verdict in VERDICTS}
        for entry, curves in results.items():
            judged[verdicts[entry][step]][entry] = curves
        found = [{"kind": "info", "text": text} for text in choice_notes(results, alpha)]
        if below := judged["below"]:
            found.append(_below_note(step, below))
        if noisy := judged["noisy"]:
            found.append(_noisy_note(noisy, alpha))
        if above := judged["above"]:
            text = f"Above the claimed band for {_names(above)}: sets are larger than α calls for."
            found.append({"kind": "info", "text": text})
        if inside := judged["inside"]:
            found.append(_inside_note(inside, alpha, [] if below else harder))
        cautions = attributed({entry.title: c.cautions[step] for entry, c in results.items()})
        found += [{"kind": "warning", "text": text} for text in cautions]
        steps.append(found)
    return steps


def unusual_settings(view: View) -> list[str]:
    """Each choice that differs from its default, and whose control may be out of sight."""
    found = procedure_fields(view.alpha, view.setup)
    for name in ("alpha", "score", "rule"):
        del found[name]
    if not view.seed:
        del found["split_seed"]
    if view.flips == view.candidates:
        found.pop("flips", None)
    if view.training_seed:
        found["training_seed"] = str(view.training_seed)
    return [
        f"{name.replace('_', ' ')} {value}".removesuffix(" True") for name, value in found.items()
    ]


def empty_set_notes(view: View, curves: Curves) -> list[str]:
    """For each step of α, `empty_set_reason` if empty sets are common enough to be seen."""
    reason = empty_set_reason(view.score)
    return [reason if rate >= NOTABLE_EMPTY_RATE else "" for rate in curves.table["empty_rate"]]


def _candidates_text(setup: Setup, epsilon: float | None) -> str:
    kind = KINDS[setup.flips or USUAL_KIND]
    if kind.is_voted:
        voters = {None: "about 50 people", 1: "1 person"}.get(
            setup.people, f"{setup.people} people"
        )
        return f"the labels that {voters} gave (CIFAR-10H, Peterson et al. 2019)"
    if epsilon is None:
        return "the data's own candidates"
    return f"{kind.title.lower()} drawn at ε = {epsilon:g}"


def sampling_note(setup: Setup, curves: Curves) -> str:
    """The procedure, how many rows calibrate and test, and where coverage comes from."""
    options = f" at confidence {setup.confidence:g}" if setup.confidence else ""
    if setup.temperature:
        options += f", temperature {setup.temperature}"
    if setup.offsets:
        options += " with class offsets"
    given = [_candidates_text(setup, curves.epsilon)] if curves.reads_candidates else []
    if curves.verified_rows:
        given.append(f"{curves.verified_rows:,} verified labels")
    note = (
        f"Score {setup.score}, rule {setup.rule}{options}, seed {setup.seed}: "
        f"{curves.calibration_rows:,} rows calibrate, with {' and '.join(given)}, and "
        f"{curves.test_rows:,} test."
    )
    if curves.splits > 1:
        note += (
            f" Figures are means over {curves.splits} splits. The pictures, Q and the tab of "
            "scores show the first split."
        )
    if curves.splits > 1 and curves.samples_verified_rows:
        note += " Each split draws its own verified rows."
    if curves.coverage_source == "audit":
        estimated = "No test row has a true label, so coverage is the audit's estimate."
        return f"{note} {estimated} {TRUTH_CONDITION}"
    if 0 < curves.labelled_test_rows < curves.test_rows:
        return f"{note} Coverage is over the {curves.labelled_test_rows:,} that have a true label."
    return note
