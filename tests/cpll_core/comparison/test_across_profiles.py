"""Setting one profile's runs against the frozen ones."""

import numpy as np
import pytest

from cpll_core import Setup, repeat
from cpll_core.cli import main
from cpll_core.comparison.across_profiles import against_usual_profile
from cpll_core.comparison.stored_sizes import seed_noise
from cpll_core.files.storage import user_runs_folder
from cpll_core.runs.catalog import scan_runs
from cpll_core.runs.run_file import write_run


@pytest.fixture
def made_up(simulate):
    """Write runs of two profiles, whose methods' logits have so much noise, and list them."""
    probs, labels = simulate(3000, sharpness=2)

    def write(epsilon, **noise_by_profile):
        for profile, noises in noise_by_profile.items():
            for method, noise in zip(("proden", "cwe", "pico"), noises, strict=False):
                meta = {"dataset": "toy", "profile": profile, "method": method, "epsilon": epsilon}
                meta |= {"rho": 1, "seed": 0, "epochs": 1, "class_names": list("abcdef")}
                logits = np.log(probs) + noise * np.random.default_rng(1).normal(size=probs.shape)
                write_run(user_runs_folder(), logits, labels, meta)
        return scan_runs().where(dataset="toy")

    return write


def test_it_counts_the_runs_that_fall_short_and_the_methods_that_swap(made_up, capsys):
    entries = made_up(0.6, frozen=(0, 2, 4), paper=(2, 0, 4))
    found = against_usual_profile(entries, "paper")
    assert found.reversals == (1, 3)
    assert found.ranking_answer.startswith("Does the ranking change? Yes. In 1 of the 3")
    assert "CWE (1.00) under “paper”, and to PRODEN (1.00) under “frozen”" in found.ranking_answer
    means = [
        repeat(entry.load(), 0.1, Setup("lac", "cp-pll"), 10)["coverage"].mean()
        for entry in entries
        if entry.profile == "paper"
    ]
    row = found.coverage.set_index(["profile", "score"]).loc["paper", "lac"]
    assert (row["below"], row["lowest"]) == (3, pytest.approx(min(means)))
    assert main(["compare", "--dataset", "toy"]) == 0
    assert found.coverage_answer in capsys.readouterr().out


def test_it_says_so_where_nothing_fails_or_changes(made_up):
    found = against_usual_profile(made_up(0, frozen=(0, 2), paper=(0, 3)), "paper")
    assert "? Not on these runs." in found.coverage_answer
    assert "? Not clearly." in found.ranking_answer


def test_only_methods_with_every_shared_cell_take_part(made_up):
    made_up(0.1, frozen=(0, 1, 2), paper=(0, 1, 2))
    made_up(0.5, frozen=(0, 1, 2))
    entries = made_up(0.3, frozen=(0, 1, 2), paper=(0, 1))
    found = against_usual_profile(entries, "paper")
    assert sorted((run.epsilon, run.method) for run, _ in found.pairs) == [
        (epsilon, method) for epsilon in (0.1, 0.3) for method in ("cwe", "proden")
    ]
    assert against_usual_profile(entries, "frozen") is None
    assert against_usual_profile([e for e in entries if e.method == "cwe"], "paper") is None


def test_runs_on_pixels_are_allowed_the_seed_noise_of_hard_cells():
    runs = scan_runs().where(dataset="fashion-mnist", method="cwe")
    noise = {(run.profile, run.epsilon): seed_noise(run) for run in runs}
    assert noise["frozen", 0.5] < noise["small", 0.5] == noise["frozen", 0.9]
