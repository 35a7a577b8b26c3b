"""What a report promises, and when it warns."""

from dataclasses import replace

import numpy as np
import pytest

from cpll_core import Outputs, Setup, Trial, uniform_candidates
from cpll_core.conformal.auditing import TRUTH_CONDITION
from cpll_core.conformal.rules import RULES
from cpll_core.trials.report import evaluation_report


@pytest.fixture
def unlabelled(simulate):
    def make(rows, epsilon):
        probs, labels = simulate(rows, 10, sharpness=1.5)
        candidates = uniform_candidates(labels, 10, epsilon)
        names = tuple("abcdefghij")
        return Outputs(
            probs=probs, labels=np.full(rows, -1), class_names=names, candidates=candidates
        )

    return make


def report(outputs, *setup, **options):
    return evaluation_report(Trial(outputs, Setup("lac", *setup, **options)), 0.1)


@pytest.mark.parametrize("rule", [name for name, rule in RULES.items() if not rule.uses_labels])
def test_every_label_free_promise_names_its_condition(unlabelled, rule):
    found = report(unlabelled(100, 0.2), rule)
    assert found["promise"].endswith(TRUTH_CONDITION)
    assert found["audit"]["condition"] == TRUTH_CONDITION


def test_a_rule_that_promises_nothing_is_not_left_to_fail_in_silence(unlabelled):
    assert "below 0.9 by more than noise" in report(unlabelled(3000, 0.4), "cp-pll")["warnings"][-1]
    assert "does not promise 0.9" in report(unlabelled(100, 0.05), "cp-pll")["warnings"][-1]
    assert report(unlabelled(3000, 0.2), "debiased")["warnings"] == []


def test_a_coverage_that_is_inside_by_tolerance_alone_does_not_vouch_for_the_rule(unlabelled):
    trial = Trial(unlabelled(20_000, 0.003), Setup("lac", "cp-pll"))
    assert trial.table([0.1])["verdict"].tolist() == ["inside"]
    assert "does not promise 0.9" in evaluation_report(trial, 0.1)["warnings"][-1]
    assert report(unlabelled(3000, 0.2), "all")["warnings"] == []


def test_full_rows_in_a_file_leave_coverage_unknown(unlabelled):
    found = report(unlabelled(1000, 0.85), "debiased")
    assert (found["coverage"], found["audit"]["can_be_known"]) == (None, False)
    assert found["warnings"][0].startswith("Coverage cannot be known")


def test_full_rows_that_were_drawn_here_hide_nothing(outputs):
    drawn = report(outputs, "debiased", epsilon=0.7)
    assert drawn["audit"]["hidden"] == 0
    assert not any("every label" in message for message in drawn["warnings"])
    is_blank = outputs.probs.max(axis=1, keepdims=True) < 0.45
    brought = replace(outputs, candidates=uniform_candidates(outputs.labels, 6, 0.3) | is_blank)
    assert any("every label" in message for message in report(brought, "debiased")["warnings"])


def test_no_range_is_promised_where_only_easy_rows_were_verified(unlabelled):
    outputs = unlabelled(1000, 0.2)
    is_easy = outputs.probs.max(axis=1) > 0.6
    labels = np.where(is_easy, (outputs.probs * outputs.candidates).argmax(axis=1), -1)
    found = report(replace(outputs, labels=labels), "assisted")
    assert any("random sample" in message for message in found["warnings"])
    assert found["expected_coverage"] is None
