"""Every method learns, resumes exactly, and has a step that suits a GPU."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal

from cpll_core import uniform_candidates
from cpll_core.data.grid import METHOD_TITLES
from training.data.problems import cell_problem, source_for
from training.data.sources import Images, Scaler, Vectors
from training.engine.checkpoints import Checkpointer
from training.engine.loop import Learner, train
from training.engine.networks import MLP, SmallConvNet
from training.jobs.settings import settings_for
from training.methods import METHODS
from training.recipe import Settings

EVERY_METHOD = pytest.mark.parametrize("name", METHODS)
SMALL = Settings(
    epochs=4, batch_size=16, hidden=8, dropout=0.1, queue=32, prior_share=0.5, mixup=True
)


def vectors():
    rng, labels = np.random.default_rng(0), np.arange(64) % 4
    rows = torch.tensor(np.eye(4)[labels] + rng.normal(0, 0.3, (64, 4))).float()
    return Vectors(rows, rows), uniform_candidates(labels, 4, 0.3)


@pytest.mark.parametrize(
    ("name", "profile"),
    [
        *((name, "frozen") for name in METHODS),
        *((name, "paper") for name in METHOD_TITLES),
        ("proden", "small"),
    ],
)
def test_the_loss_falls(tiny_cifar, name, profile, device):
    """The loss changes its terms from epoch to epoch, so this stays in one that has them all."""
    has_pixels = profile != "frozen"
    problem = cell_problem("cifar10", 0.1, 1, 0, subset=10 if has_pixels else None)
    overrides = {"epochs": 160, "learning_rate": 0.005, "widths": (8, 16, 32), "blocks": 1}
    settings = settings_for(name, profile, 10, overrides=overrides)
    source = source_for(problem, profile, settings, device)
    torch.manual_seed(0)
    method = METHODS[name](source.trunk(settings), torch.tensor(problem.candidates), settings)
    learner = Learner(method.to(device), source, compiled=has_pixels and device.type == "cuda")
    learner.run_epoch(1)  # SoLar's loss is smaller until its queue is full
    losses = [learner.run_epoch(1) for _ in range(10 if has_pixels else 60)]
    assert np.mean(losses[-3:]) < np.mean(losses[:3]), losses
    assert learner.logits(source.test).isfinite().all()


def test_cached_views_differ_from_each_other(tiny_cifar):
    problem = cell_problem("cifar10", 0.1, 1, 0)
    source = source_for(problem, "frozen", settings_for("pico", "frozen", 10), torch.device("cpu"))
    index = torch.zeros(50, dtype=torch.long)
    assert len(torch.cat([source.weak(index), source.strong(index)]).unique(dim=0)) == 3


def test_scaling_few_rows_does_not_blow_up_new_ones():
    torch.manual_seed(0)
    rows = torch.randn(40, 300)
    scaler = Scaler(rows[:20], components=256)
    assert scaler(rows[20:]).square().mean() < scaler(rows[:20]).square().mean()


def test_tuning_sees_neither_test_images_nor_its_own_training_rows(tiny_cifar):
    problem = cell_problem("cifar10", 0.1, 1, 0, hold_out=True)
    assert problem.test.pool is problem.train.pool
    assert sorted([*problem.train.index, *problem.test.index]) == list(range(80))


class Dying(Checkpointer):
    def save_if_due(self, *state):
        super().save_if_due(*state)
        raise KeyboardInterrupt


@EVERY_METHOD
def test_a_run_resumed_after_every_epoch_equals_an_unbroken_one(name, tmp_path):
    unbroken = train(METHODS[name], *vectors(), SMALL)
    for _ in unbroken.losses:
        with pytest.raises(KeyboardInterrupt):
            train(METHODS[name], *vectors(), SMALL, checkpointer=Dying(tmp_path / "c", 0))
    resumed = train(METHODS[name], *vectors(), SMALL, checkpointer=Dying(tmp_path / "c", 0))
    assert resumed.losses == unbroken.losses
    assert_array_equal(resumed.logits, unbroken.logits)


def test_pop_resumes_with_the_labels_that_it_removed(tmp_path):
    settings = replace(SMALL, own=(("threshold", 0.9), ("warm_up", 0.0), ("window", 2)))
    unbroken = train(METHODS["pop"], *vectors(), settings)
    assert unbroken.method.candidates.sum() < vectors()[1].sum()
    for _ in unbroken.losses:
        with pytest.raises(KeyboardInterrupt):
            train(METHODS["pop"], *vectors(), settings, checkpointer=Dying(tmp_path / "c", 0))
    resumed = train(METHODS["pop"], *vectors(), settings, checkpointer=Dying(tmp_path / "c", 0))
    assert_array_equal(resumed.logits, unbroken.logits)


class LateLayer(METHODS["proden"]):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.late = torch.nn.Parameter(torch.ones(()))

    def loss(self, batch):
        return super().loss(batch) + (0 if self.warming_up else self.late**2)


def test_a_layer_may_get_its_first_gradient_after_the_warm_up():
    assert train(LateLayer, *vectors(), SMALL).method.late < 1


@EVERY_METHOD
def test_momentum_that_starts_at_zero_changes_no_output(name, monkeypatch):
    class WithoutBuffers(Learner):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            self.optimiser.state.clear()

    ours = train(METHODS[name], *vectors(), SMALL).logits
    monkeypatch.setattr("training.engine.loop.Learner", WithoutBuffers)
    assert_array_equal(ours, train(METHODS[name], *vectors(), SMALL).logits)


@pytest.mark.parametrize("side", [28, 32])
@pytest.mark.parametrize("stages", [1, 2, 6])
def test_the_small_network_fits_any_side_and_depth(side, stages):
    trunk = SmallConvNet(False, side, (4,) * stages, hidden=5)
    assert trunk(torch.rand(2, 3, side, side)).shape == (2, 5)


class Capitals(METHODS["proden"]):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.register_buffer("F", torch.zeros(()))
        self.register_buffer("f", torch.zeros(()))

    def loss(self, batch):
        self.F += 1
        return super().loss(batch) + self.F - self.f


def test_buffers_resume_whatever_the_case_of_their_names(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        train(Capitals, *vectors(), SMALL, checkpointer=Dying(tmp_path / "c", 0))
    resumed = train(Capitals, *vectors(), SMALL, checkpointer=Checkpointer(tmp_path / "c", 60))
    assert resumed.losses == train(Capitals, *vectors(), SMALL).losses


@pytest.mark.parametrize("name", METHOD_TITLES)
@pytest.mark.parametrize(("offered", "is_true"), [(0, False), (1, False), (4, False), (2, True)])
def test_a_class_that_is_hardly_ever_a_candidate_does_no_harm(name, offered, is_true):
    """Three classes lie far apart. A fourth is a candidate in `offered` of 192 training rows."""
    rng = np.random.default_rng(0)
    labels = np.arange(500) % 3
    candidates = np.c_[uniform_candidates(labels, 3, 0.3), np.arange(500) < offered]
    if is_true:
        labels[:offered] = 3
    rows = torch.tensor(5 * np.eye(4, 8)[labels] + rng.normal(size=(500, 8))).float()
    settings = settings_for(name, "vectors", 4, overrides={"epochs": 25})
    trained = train(METHODS[name], Vectors(rows[:192], rows[192:]), candidates[:192], settings)
    assert np.mean(trained.logits.argmax(1) == labels[192:]) >= 0.95


def test_stored_checkpoints_keep_opening(tmp_path):
    shutil.copy(Path(__file__).parents[1] / "fixtures" / "checkpoint-v1.npz", tmp_path / "c")
    checkpointer = Checkpointer(tmp_path / "c", 60)
    (first_loss,) = checkpointer.load().progress.losses
    losses = train(METHODS["solar"], *vectors(), SMALL, checkpointer=checkpointer).losses
    assert (losses[0], len(losses)) == (first_loss, 6)


def test_a_damaged_checkpoint_starts_the_run_again(tmp_path):
    (tmp_path / "c").write_bytes(b"PK")
    assert (
        len(
            train(
                METHODS["proden"], *vectors(), SMALL, checkpointer=Checkpointer(tmp_path / "c", 60)
            ).losses
        )
        == 4
    )


def paper_learner(name, device, trunk=None):
    settings = settings_for(
        name, "paper", 10, overrides={"mixup": True, "queue": 8, "widths": (8, 16)}
    )
    pixels = torch.zeros(8, 32, 32, 3, dtype=torch.uint8, device=device)
    source = Images(pixels, pixels, (0.5,) * 3, (0.25,) * 3, settings.views)
    candidates = torch.ones(8, 10, dtype=torch.bool, device=device)
    method = METHODS[name](trunk or source.trunk(settings), candidates, settings)
    return Learner(method.to(device), source)


@EVERY_METHOD
def test_the_step_is_one_graph_at_every_epoch(name):
    trunk = MLP(3072, 8, 0)
    trunk.insert(0, torch.nn.Flatten())
    learner, graphs = paper_learner(name, "cpu", trunk), []
    if name not in METHOD_TITLES:  # the five trace every augmentation, which is slow
        learner.source._weak = learner.source._strong = lambda images: images
    torch.compiler.reset()
    step = torch.compile(
        learner.loss, fullgraph=True, dynamic=False, backend=lambda g, _: graphs.append(g) or g
    )
    for epoch in range(4):
        learner.method.start_epoch(epoch)
        step(torch.arange(4)).backward()
    assert len(graphs) <= 2  # the warm-up, and all later epochs


@EVERY_METHOD
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_a_cuda_step_never_waits_for_the_host(name):
    learner, index = paper_learner(name, "cuda"), torch.arange(4, device="cuda")
    learner.method.start_epoch(1)
    learner.step(index)
    torch.cuda.set_sync_debug_mode("error")
    try:
        loss = learner.step(index)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert loss.isfinite()
