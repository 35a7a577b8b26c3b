"""Exports say what they hold, and LaTeX is a paper's table."""

from cpll_core import Score, Setup
from cpll_core.comparison.paper_tables import table_of_metric
from cpll_core.runs.catalog import scan_runs
from cpll_core.trials.captions import caption, file_stem, procedure_fields, run_fields


def test_a_setting_names_the_runs_and_all_that_is_off_its_default():
    runs = scan_runs().where(
        dataset="cifar10", rho=1, epsilon=0.1, key="pico", candidates="uniform"
    )
    setup = Setup(
        Score("raps", 0.5),
        "cp-pll",
        keep_top=True,
        epsilon=0.25,
        verified=100,
        temperature="fitted",
    )
    setting = run_fields(runs) | procedure_fields(0.2, setup)
    assert caption(setting) == (
        "dataset cifar10; rho 1; epsilon 0.1; method PiCO; profile frozen; candidates uniform; "
        "training seeds 0, 1, 2; alpha 0.2; score raps; rule cp-pll; keep top True; "
        "split seed 0; temperature fitted; calibration epsilon 0.25; penalty 0.5."
    )
    assert file_stem("x", setting).startswith("x_cifar10_rho=1_epsilon=0.1_PiCO_frozen_uniform_")
    assert file_stem("x", setting).endswith("_calibration_epsilon=0.25_penalty=0.5")


def test_a_name_is_safe_and_short_enough():
    assert file_stem("x", {"method": "../a b<é>.csv"}) == "x_..-a-b-.csv"
    long = {"method": ", ".join(["m" * 60] * 5), "alpha": "0.1"}
    assert file_stem("x", long) == "x_5x_alpha=0.1"


def test_the_best_is_bold_unless_it_undercovers():
    def summary(size, undercovers=False):
        sizes = {"mean_size": size, "fair_size": size, "mean_size_sd": 0.1, "fair_size_sd": 0.1}
        return sizes | {"coverage": 0.9, "undercovers": undercovers}

    results = {"ε = 0.1": {"A_1": summary(1, True), "B": summary(2)}, "ε = 0.3": {"B": summary(3)}}
    by_size, by_fair_size = (
        table_of_metric(results, metric, {"alpha": "0.1"}).splitlines()
        for metric in ("mean_size", "fair_size")
    )
    assert r"Method & $\epsilon$ = 0.1 & $\epsilon$ = 0.3 \\" in by_size
    assert r"A\_1 & 1.00 $\pm$ 0.10 & – \\" in by_size
    assert r"B & \textbf{2.00 $\pm$ 0.10} & \textbf{3.00 $\pm$ 0.10} \\" in by_size
    assert r"A\_1 & \textbf{1.00 $\pm$ 0.10} & – \\" in by_fair_size
    assert "alpha 0.1" in by_size[2]
