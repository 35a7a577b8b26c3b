"""Which of several runs is taken, and which are shown unasked."""

import pytest

from cpll_core import list_runs, load_run, save_run
from cpll_core.runs.catalog import scan_runs, usual_runs
from cpll_core.runs.methods import named_methods


def save_own(method, epsilon, epochs):
    probs = load_run("fashion-mnist", "pico", 0.1).probs
    save_run("fashion-mnist", method, epsilon=epsilon, probs=probs, profile="frozen", epochs=epochs)


@pytest.mark.parametrize(("epochs", "source"), [(2, "shipped"), (10, "user"), (900, "user")])
def test_the_users_run_comes_before_a_longer_shipped_one_unless_it_is_a_trial(epochs, source):
    assert load_run("fashion-mnist", "proden", 0.9).meta["epochs"] > 10
    save_own("proden", 0.9, epochs)
    assert load_run("fashion-mnist", "proden", 0.9).meta["source"] == source
    (entry,) = scan_runs().where(dataset="fashion-mnist", key="proden", epsilon=0.9)
    assert entry.source == source


def test_only_shipped_baselines_wait_to_be_asked_for():
    save_own("cc", 0.5, 10)
    runs = list_runs().query("dataset == 'fashion-mnist' and epsilon == 0.5")
    assert "cc" in set(usual_runs(runs)["method"])
    assert "cc" not in set(usual_runs(runs.assign(source="shipped"))["method"])


def test_words_for_groups_of_methods():
    present = ["proden", "cc", "supervised", "mine"]
    assert named_methods(["Baselines", "mine"], present) == ["cc", "supervised", "mine"]
    assert named_methods(["all"], present) == present
    assert named_methods(["baselines"], ["proden"]) == ["baselines"]
