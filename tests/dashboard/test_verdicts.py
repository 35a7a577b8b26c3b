"""What Explore's verdict says, with no browser."""

import re
from dataclasses import replace

import pytest

from cpll_core import Outputs, uniform_candidates
from cpll_core.trials.summaries import mean_table
from dashboard.content import panels, wording
from dashboard.content.stories import stories
from dashboard.model import compute
from dashboard.model.entries import Upload
from dashboard.model.state import UPLOAD, View
from tests.dashboard.looking import visitor


def said(context):
    (line,) = panels.verdict_scene(context, low=0, high=1)["verdict"]
    return line


def test_the_first_screen_at_every_epsilon_and_each_story_give_an_answer():
    first = visitor(methods="proden")
    for context in panels.along_epsilon(first).values():
        assert said(context)["verdict"] in ("inside", "below")
    found = [
        said(first.showing(replace(view, methods=("proden",))))["verdict"]
        for view in stories(first).values()
        if not first.showing(view).lacks_votes
    ]
    assert found == ["inside", "below", "inside"]


def test_one_split_is_still_a_link_away_and_offers_more():
    line = said(visitor(methods="proden", splits=1))
    assert (line["verdict"], line["action"]["change"]) == ("noisy", {"splits": 10})


@pytest.mark.parametrize(("share", "text"), [(3638 / 4000, "90.9%"), (0.9096, "91.0%")])
def test_per_cent_and_decimals_round_alike(share, text):
    assert wording.percent(share) == text
    assert wording.fixed(share) == f"{float(text[:-1]) / 100:.3f}"


def test_the_promise_is_the_rules_own():
    sure = said(visitor(methods="proden", score="lac", rule="verified", confidence=0.95))
    assert sure["lead"].startswith("Promised 90% in 95% of calibrations, got 9")
    assert re.search(r"(9|10) of them reach 90%", sure["text"])
    assert said(visitor(methods="proden", rule="mean", splits=1))["lead"].startswith("Target 90%")


def test_a_visitors_doubtful_sets_come_with_a_target_and_a_next_step(simulate):
    probs, labels = simulate(300, 6)
    candidates = uniform_candidates(labels, 6, 0.05)
    outputs = Outputs(
        probs=probs, labels=0 * labels - 1, class_names=tuple("abcdef"), candidates=candidates
    )
    context = replace(visitor(), upload=Upload("mine", outputs))
    line = said(context.showing(View(dataset=UPLOAD, score="aps", rule="cp-pll")))
    assert line["lead"].startswith("Target 90%, the audit estimates")
    assert (line["verdict"], line["action"]["change"]) == ("noisy", {"rule": "auto"})


@pytest.mark.parametrize("dataset", ["fashion-mnist", "cifar10"])
def test_where_it_fails_shows_a_miss_and_the_same_pictures_as_the_repair(dataset):
    link = {"dataset": dataset, "score": "lac", "methods": "proden", "splits": 1}
    failure, *others = (
        panels.explore_scene(visitor(**link, **more))[0]["pictures"]["cards"]
        for more in ({"epsilon": 0.7}, {"epsilon": 0.7, "rule": "debiased"}, {"epsilon": 0.1})
    )
    assert {card["by_alpha"][9]["outcome"] for card in failure} == {"hit", "miss"}
    for cards in others:
        assert [card["row"] for card in cards] == [card["row"] for card in failure]


def test_splits_that_agree_by_chance_do_not_hide_the_draw_of_the_verified_rows():
    context = visitor(methods="proden", score="lac", rule="verified", verified=100)
    table = compute.trial(context.entries[0], context.setup).table([0.1])
    by_split = [table.assign(coverage=0.89 + 0.001 * (seed % 2)) for seed in range(10)]
    assert mean_table(by_split)["verdict"].tolist() == ["noisy"]
    assert mean_table([t.assign(verified_noise=0) for t in by_split])["verdict"].tolist() == [
        "below"
    ]


@pytest.mark.parametrize(
    ("low", "high", "verdict"),
    [(0.86, 0.89, "below"), (0.88, 0.92, "noisy"), (0.91, 0.94, "inside")],
)
def test_nothing_is_too_noisy_to_tell_above_an_interval_that_tells(low, high, verdict):
    context = visitor(methods="proden", splits=1)
    (line,) = panels.verdict_scene(context, low, high)["verdict"]
    assert line["verdict"] == verdict
    assert (f"{low:.3f} to {high:.3f}" in line["text"]) == (verdict != "noisy")


def test_auto_is_a_choice_on_runs_and_says_what_it_took():
    def note(**link):
        context = visitor(methods="proden", score="lac", rule="auto", splits=2, **link)
        return panels.explore_scene(context)[0]["notes"][9][0]["text"]

    assert note(epsilon=0.3).startswith("The rule 'auto' took 'debiased'.")
    assert "every label as a candidate" in note(epsilon=0.9)
    assert "took 'assisted'" in note(epsilon=0.9, verified=100)


def test_runs_show_the_papers_procedure_and_own_outputs_the_default():
    runs = View()
    own = runs.changed(rule="debiased").changed(page="data")
    assert [(view.score, view.rule) for view in (runs, own)] == [("aps", "cp-pll"), ("lac", "auto")]
    assert own.changed(page="explore") == runs
    assert own.changed(rule="mean").changed(page="explore", dataset=UPLOAD).rule == "mean"
    assert own.changed(rule="cp-pll").parameters()["rule"] == "cp-pll"
    assert visitor(dataset=UPLOAD).view.rule == "cp-pll"  # a reload has forgotten the upload
