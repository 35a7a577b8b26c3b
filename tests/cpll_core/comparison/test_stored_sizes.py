"""The shipped fair sizes, and the runs that ship as nothing else."""

import shutil
from itertools import combinations

import pytest
from numpy.testing import assert_allclose

from cpll_core import list_runs, load_run, save_run
from cpll_core.cli import main
from cpll_core.comparison import stored_sizes
from cpll_core.comparison.fair_sizes import gap_between
from cpll_core.comparison.overview import comparable
from cpll_core.comparison.stored_sizes import (
    WITH_OFFSETS,
    measured_sizes,
    outputs_note,
    seed_noise,
    shipped_sizes,
    size_key,
    sizes_of,
    summarised,
)
from cpll_core.runs import catalog
from cpll_core.runs.catalog import Catalog, scan_runs, seed_groups

CELL = {"dataset": "cifar10", "rho": 100, "epsilon": 0.3}


def test_every_shipped_run_has_its_sizes_and_a_sample_recomputes():
    """If this fails after runs were shipped, run `cpll summarise`."""
    entries = comparable(summarised(scan_runs()).entries)
    with_offsets = {size_key(entry) + WITH_OFFSETS for entry in entries if entry.rho > 1}
    assert set(map(size_key, entries)) | with_offsets == shipped_sizes().keys()
    sample = [(entry, False) for entry in comparable(scan_runs().entries)[::47]]
    for entry, offsets in [*sample, (scan_runs().where(**CELL)[0], True)]:
        stored, fresh = sizes_of(entry, offsets=offsets), measured_sizes(entry, offsets=offsets)
        assert stored is not fresh
        assert_allclose(stored.by_split, fresh.by_split, rtol=2e-3)
        assert_allclose(stored.by_resample, fresh.by_resample, rtol=2e-3)


def test_a_method_seldom_beats_itself_under_another_seed():
    runs = list_runs().query("candidates == 'uniform'")
    pairs = [pair for seeds in seed_groups(Catalog(runs)) for pair in combinations(seeds, 2)]

    def decided(noise_of):
        gaps = [gap_between({0: sizes_of(a)}, {0: sizes_of(b)}, noise_of(a)) for a, b in pairs]
        return sum(gap.outcome != "tie" for gap in gaps)

    assert (len(pairs), decided(lambda entry: 0)) == (75, 9)
    assert decided(seed_noise) <= 0.05 * len(pairs)


def forget():
    for name in ("_stored", "shipped_sizes", "_records", "summarised", "_seed_spreads"):
        getattr(stored_sizes, name).cache_clear()


@pytest.fixture
def little_shipment(tmp_path, monkeypatch):
    """Two shipped runs of one cell, and a folder with a baseline and the ceiling."""
    folder = tmp_path / "shipped"
    (folder / "runs").mkdir(parents=True)
    for method, like in (("CC", "solar"), ("Supervised", "cwe")):
        probs = load_run(method=like, **CELL).probs
        save_run(method=method, probs=probs, profile="frozen", folder=tmp_path / "exact", **CELL)
    for entry in scan_runs().where(**CELL)[:2]:
        shutil.copy(entry.path, folder / "runs")
    for module in (catalog, stored_sizes):
        monkeypatch.setattr(module, "shipped_folder", lambda: folder)
    forget()
    yield tmp_path / "exact"
    forget()


def test_runs_ship_as_their_sizes_alone(little_shipment, monkeypatch, capsys):
    calls = []

    def measure(entry, offsets):
        calls.append(entry.method)
        if len(calls) == 7:
            raise KeyboardInterrupt
        return measured_sizes(entry, offsets=offsets)

    with monkeypatch.context() as patch:
        patch.setattr(stored_sizes, "measured_sizes", measure)
        assert [main(["summarise", str(little_shipment)]) for _ in range(3)] == [130, 0, 0]
        shutil.rmtree(little_shipment)
        assert main(["summarise"]) == 0
    assert calls[6:] == ["supervised"] * 3
    capsys.readouterr()

    assert main(["compare"]) == 0
    assert "CC" not in capsys.readouterr().out
    assert main(["compare", "--method", "all"]) == 0
    answer = capsys.readouterr().out.splitlines()[0]
    assert answer.startswith("Over 1 cell as trained, CC has the best mean rank, 1.00")
    assert "it has 2 wins" in answer
    assert "1.21 times those of training on the true labels" in answer

    command = "cpll-train run --dataset cifar10 --epsilon 0.3 --rho 100 --method cc supervised"
    assert outputs_note(scan_runs(), **CELL).endswith(command)
    assert main(["table", "--method", "baselines"]) == 1
    assert command in capsys.readouterr().err
    assert main(["summarise", str(little_shipment)]) == 1
