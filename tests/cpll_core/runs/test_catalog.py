"""Which of several runs is taken, and which are shown unasked."""

from cpll_core import list_runs, load_run, save_run
from cpll_core.runs.catalog import scan_runs, usual_runs
from cpll_core.runs.methods import named_methods


def save_own(method, epsilon, epochs):
    probs = load_run("fashion-mnist", "pico", 0.1).probs
    save_run("fashion-mnist", method, epsilon=epsilon, probs=probs, profile="frozen", epochs=epochs)


def test_a_saved_run_stands_beside_the_shipped_run_of_its_name():
    save_own("proden", 0.9, 900)
    found = scan_runs().where(dataset="fashion-mnist", profile="frozen", epsilon=0.9)
    assert [(one.name, one.source) for one in found[:2]] == [
        ("PRODEN", "shipped"),
        ("PRODEN (saved)", "user"),
    ]


def test_saved_runs_of_different_lengths_are_variants():
    for epochs in (5, 50):
        save_own("Mine", 0.9, epochs)
    assert {one.name for one in scan_runs().where(source="user")} == {
        "Mine (epochs=5)",
        "Mine (epochs=50)",
    }


def test_only_shipped_baselines_wait_to_be_asked_for():
    save_own("cc", 0.5, 10)
    runs = list_runs().query("dataset == 'fashion-mnist' and epsilon == 0.5")
    assert "cc~saved" in set(usual_runs(runs)["method"])
    assert "cc" not in set(usual_runs(runs.assign(method="cc", source="shipped"))["method"])


def test_words_for_groups_of_methods():
    present = ["proden", "cc", "supervised", "mine"]
    assert named_methods(["Baselines", "mine"], present) == ["cc", "supervised", "mine"]
    assert named_methods(["all"], present) == present
    assert named_methods(["baselines"], ["proden"]) == ["baselines"]
