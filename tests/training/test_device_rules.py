"""Training keeps to a GPU's rules: one device for each operation, and no transfer in a step."""

import importlib

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from cpll_core.runs.profiles import KNOWN_PROFILES
from tests.training.pretend_gpu import DEVICE, PretendGpu
from training.data.sources import CachedViews, Images, Vectors
from training.engine.checkpoints import Checkpointer, Progress
from training.engine.loop import Learner
from training.jobs.settings import settings_for
from training.methods import METHODS
from training.methods.proden import Proden
from training.methods.solar import Solar, sinkhorn

ROWS = 8
CLASSES = 10
TINY = {"mixup": True, "queue": 8, "widths": (4, 8), "blocks": 1, "epochs": 2, "batch_size": 8}


@pytest.fixture(autouse=True)
def fused_sgd_on_meta(monkeypatch):
    sgd = importlib.import_module("torch.optim.sgd")
    monkeypatch.setattr(sgd, "_device_dtype_check_for_fused", lambda parameter: None)


def source_on_device(profile, settings):
    record = KNOWN_PROFILES[profile]
    if record.network:
        pixels = torch.zeros(ROWS, 32, 32, 3, dtype=torch.uint8, device=DEVICE)
        return Images(pixels, pixels, (0.5,) * 3, (0.25,) * 3, settings.views, record.network)
    views = torch.zeros(2, ROWS, 6, device=DEVICE)
    if record.has_backbone:
        return CachedViews(views[0], views[0], views, views)
    return Vectors(*views)


def learner_on_device(method_type, profile):
    settings = settings_for(method_type, profile, CLASSES, overrides=TINY)
    source = source_on_device(profile, settings)
    candidates = torch.ones(ROWS, CLASSES, dtype=torch.bool, device=DEVICE)
    return Learner(method_type(source.trunk(settings), candidates, settings).to(DEVICE), source)


def transfers_in_steps(learner, has_float64=True):
    """Take a step in the warm-up and one after it, then end an epoch and evaluate."""
    index = torch.arange(ROWS, device=DEVICE)
    with PretendGpu(has_float64) as gpu:
        for epoch in range(2):
            learner.start_epoch(epoch)
            assert learner.step(index).is_meta
        in_steps = list(gpu.transfers)
        learner.method.end_epoch(lambda: learner.logits(learner.source.train))
        assert learner.logits(learner.source.test).shape == (ROWS, CLASSES)
    return in_steps


@pytest.mark.parametrize(
    ("name", "profile"),
    [
        *((name, "frozen") for name in METHODS),
        # Between them, these two draw all four views of pixels.
        ("pico", "paper"),
        ("cwe", "small"),
        ("records", "vectors"),
    ],
)
def test_training_stays_on_the_device(name, profile):
    assert transfers_in_steps(learner_on_device(METHODS[name], profile)) == []


@pytest.mark.filterwarnings("ignore:.*copying from a non-meta parameter")
def test_an_epoch_reads_only_its_loss_and_a_checkpoint_returns_to_the_device(tmp_path):
    learner = learner_on_device(METHODS["pico"], "frozen")
    checkpointer = Checkpointer(tmp_path / "checkpoint", interval=0)
    with PretendGpu() as gpu:
        learner.run_epoch(0)
        assert len(gpu.transfers) == 1
    with PretendGpu():
        checkpointer.save_if_due(Progress(), learner.method, learner.optimiser)
        checkpointer.load().restore(learner.method, learner.optimiser)
        learner.run_epoch(1)


@pytest.mark.parametrize("name", METHODS)
def test_float64_stays_off_a_device_that_lacks_it(name, monkeypatch):
    monkeypatch.setattr("training.methods.solar.has_float64", lambda device: device != DEVICE)
    learner = learner_on_device(METHODS[name], "frozen")
    assert torch.float64 not in {buffer.dtype for buffer in learner.method.buffers()}
    transfers = transfers_in_steps(learner, has_float64=False)
    assert len(transfers) == (3 if name == "solar" else 0)  # Sinkhorn's two inputs and its result


def test_sinkhorn_cubes_float32_beliefs_without_underflow():
    beliefs = torch.tensor([[2e-20, 1e-20], [1e-20, 2e-20]])
    found = sinkhorn(beliefs, torch.tensor([0.5, 0.5]))
    np.testing.assert_allclose(found, [[8 / 9, 1 / 9], [1 / 9, 8 / 9]], rtol=1e-5)


def test_float64_is_noticed():
    with pytest.raises(AssertionError, match="float64"):
        transfers_in_steps(learner_on_device(Solar, "frozen"), has_float64=False)


def on_host(*shape):
    return torch.zeros(shape, dtype=torch.long)


# Slips that a CPU forgives and a GPU does not. Each takes a step's B × K logits.
FAULTS = {
    "sum": lambda logits: logits + torch.ones(CLASSES),
    "matmul": lambda logits: logits @ torch.eye(CLASSES),
    "linear": lambda logits: F.linear(logits, torch.eye(CLASSES)),
    "convolution": lambda logits: F.conv1d(logits[:, None], torch.ones(1, 1, 1)),
    "gather": lambda logits: logits.gather(1, on_host(ROWS, 1)),
    "scatter": lambda logits: logits.scatter(1, on_host(ROWS, 1), 1.0),
    "index_select": lambda logits: logits.index_select(0, on_host(2)),
    "index": lambda logits: logits[torch.randperm(ROWS)],
    "cat": lambda logits: torch.cat([logits, torch.ones(1, CLASSES)]),
    "where": lambda logits: torch.where(torch.rand(CLASSES) < 0.5, logits, 0),
    "mask": lambda logits: logits.masked_fill(torch.eye(ROWS, CLASSES) > 0, 0),
    "labels": lambda logits: F.cross_entropy(logits, on_host(ROWS)),
    "grid": lambda logits: F.grid_sample(
        logits[None, None], torch.zeros(1, 2, 2, 2), align_corners=False
    ),
    "upload": lambda logits: torch.ones(CLASSES).to(logits.device),
    "read": lambda logits: logits * logits.max().item(),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_caught(fault):
    class Faulty(Proden):
        def loss(self, batch):
            FAULTS[fault](self(batch.weak))
            return super().loss(batch)

    with pytest.raises(AssertionError, match=r"mixes devices|a transfer"):
        assert not transfers_in_steps(learner_on_device(Faulty, "frozen")), "a transfer"
