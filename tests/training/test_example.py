import runpy
from pathlib import Path

from cpll_core import load_run

EXAMPLE = Path(__file__).parents[2] / "examples" / "sixth_method.py"


def test_the_sixth_method_trains_and_is_listed(tiny_cifar, monkeypatch):
    monkeypatch.setattr("sys.argv", [str(EXAMPLE), "cifar10"])
    runpy.run_path(str(EXAMPLE), run_name="__main__")
    losses = load_run("cifar10", "likelihood", 0.5).meta["losses"]
    assert losses[-1] < losses[0]
