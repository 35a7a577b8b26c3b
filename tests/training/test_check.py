"""`cpll-train check` passes on sound training, and fails on each fault that it looks for."""

import json

import pytest
import torch

from cpll_core.files.storage import data_folder, user_runs_folder
from training.check import report
from training.check.gradients import gradient_error
from training.cli.parser import main
from training.engine.checkpoints import Checkpoint
from training.methods import METHODS
from training.methods.proden import Proden


@pytest.fixture
def check(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("training.check.speed.ROUND_SECONDS", 0.01)
    monkeypatch.setitem(report.SIZES, "cpu", report.Size(1000, report.ON_CPU, report.ON_CPU))

    def run():
        path = tmp_path / "report.json"
        flags = ["--method", "proden", "--device", "cpu", "--no-compile", "--report", str(path)]
        return main(["check", *flags]), json.loads(path.read_text()), capsys.readouterr().out

    return run


def test_sound_training_passes_and_stores_nothing(check):
    status, found, text = check()
    (result,) = found["methods"]
    assert (status, found["passed"], result["resume_error"]) == (0, True, 0)
    assert result["accuracy_before"] < 0.2 < 0.4 < result["accuracy_after"]
    assert found["grid_seconds"]["paper"] > found["grid_seconds"]["frozen"] > 0
    assert "Gradients were not compared: --no-compile" in text
    assert not user_runs_folder().exists()
    assert not data_folder().exists()


def test_a_broken_loss_and_a_lost_momentum_fail(check, monkeypatch):
    class Broken(Proden):
        def loss(self, batch):
            return self(batch.weak).square().mean()

    restore = Checkpoint.restore
    monkeypatch.setitem(METHODS, "proden", Broken)
    monkeypatch.setattr(
        Checkpoint,
        "restore",
        lambda self, method, _: restore(self, method, torch.optim.SGD(method.parameters())),
    )
    status, found, text = check()
    assert (status, found["passed"]) == (1, False)
    assert "PRODEN: top-1 stayed under" in text
    assert "PRODEN: a resumed step differs" in text


def test_picos_compiled_gradient_is_the_eager_one_under_inductor(device):
    assert gradient_error(METHODS["pico"], device) < 1e-4
