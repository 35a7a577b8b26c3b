"""Runs that ship as their fair sizes alone."""

import shutil

import pytest

from cpll_core import load_run, save_run
from cpll_core.cli import main
from cpll_core.comparison import stored_sizes
from cpll_core.comparison.stored_sizes import measured_sizes, outputs_note
from cpll_core.runs import catalog
from cpll_core.runs.catalog import scan_runs
from tools import summarise

CELL = {"dataset": "cifar10", "rho": 100, "epsilon": 0.3}


def forget():
    for name in ("_stored", "shipped_sizes", "summary_records", "summarised", "_seed_spreads"):
        getattr(stored_sizes, name).cache_clear()


def store(*folders):
    status = summarise.main(list(map(str, folders)))
    forget()
    return status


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
    for module in (catalog, stored_sizes, summarise):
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
        patch.setattr(summarise, "measured_sizes", measure)
        assert [store(little_shipment) for _ in range(3)] == [130, 0, 0]
        shutil.rmtree(little_shipment)
        assert store() == 0
    assert calls[6:] == ["supervised"] * 3
    capsys.readouterr()

    assert main(["compare"]) == 0
    assert "CC" not in capsys.readouterr().out
    assert main(["compare", "--method", "all"]) == 0
    answer = capsys.readouterr().out.splitlines()[0]
    assert answer.startswith("Over 1 cell as trained, CC has the best mean rank, 1.00")
    assert "it has 2 wins" in answer
    assert "1.21 times the" in answer

    command = "cpll-train run --dataset cifar10 --epsilon 0.3 --rho 100 --method cc supervised"
    assert outputs_note(scan_runs(), **CELL).endswith(command)
    assert main(["table", "--method", "baselines"]) == 1
    assert command in capsys.readouterr().err
    assert store(little_shipment) == 1
