"""The baselines against values that PLENCH's classes gave, with the logits held fixed."""

import numpy as np
import pytest
import torch
from torch import nn, tensor
from torch.testing import assert_close

from cpll_core.data.grid import GRID, SHIPPED_TITLES
from cpll_core.trials.label_free import approximated_accuracy, covering_rate
from training.jobs.job import cell_job
from training.jobs.settings import settings_for
from training.methods import METHODS, Batch

WEAK = tensor([[2, 1, -1, 0.5], [-1, -2, 0.5, 1.5], [0.4, 0.9, -0.5, 1.2]])
STRONG = tensor([[1, 2, 0.5, -1], [-2, -0.5, 1, 0.5], [1, 0.5, -1, 2]])
Y = tensor([[1, 1, 0, 0], [1, 1, 0, 0], [1, 1, 1, 0]]).bool()
BATCH = Batch(torch.arange(3), WEAK, STRONG)
A = 0.73106
B = 0.26894


def fixed(name, candidates=Y, **overrides):
    """A method whose logits are its input."""
    trunk = nn.Identity()
    trunk.width = 4
    method = METHODS[name](trunk, candidates, settings_for(name, "paper", 4, overrides=overrides))
    method.head = nn.Identity()
    return method


def close(actual, expected):
    assert_close(actual, tensor(expected, dtype=actual.dtype), atol=2e-5, rtol=0)


def test_cc_has_its_gradient_and_does_not_underflow():
    logits = WEAK.clone().requires_grad_()
    loss = fixed("cc").loss(Batch(BATCH.index, logits, logits))
    loss.backward()
    close(loss, 1.10267)
    p = WEAK.softmax(1)
    assert_close(3 * logits.grad, p - p * Y / (p * Y).sum(1, keepdim=True))
    close(fixed("cc").loss(Batch(BATCH.index, 1000 * WEAK, STRONG)), (0 + 2500 + 300) / 3)


def test_lws_in_both_forms():
    assert fixed("lws").loss(BATCH).item() == pytest.approx(1.5365, abs=5e-5)
    method = fixed("lws", sigmoid=True)
    close(method.loss(BATCH), 0.79273)
    close(
        method.confidence, [[A, B, 0.18243, 0.81757], [A, B, B, A], [0.3273, 0.53963, 0.13307, 1]]
    )
    close(method.loss(BATCH), 1.82805)


def test_lws_takes_full_sets():
    method = fixed("lws", torch.ones_like(Y))
    method.loss(BATCH)
    assert_close(method.confidence, WEAK.softmax(1))


def test_cavl_picks_by_activation_and_never_outside_the_set():
    method = fixed("cavl")
    close(method.loss(BATCH), 2.06158)
    close(method.confidence, [[1, 0, 0, 0]] * 3)


@pytest.mark.parametrize(("epoch", "expected"), [(0, 0.7119), (2, 1.94851), (7, 3.18512)])
def test_crdpll_ramps_over_half_of_the_epochs(epoch, expected):
    method = fixed("crdpll", epochs=8)
    method.start_epoch(epoch)
    close(method.loss(BATCH), expected)
    close(
        method.confidence,
        [[0.5, 0.5, 0, 0], [0.43782, 0.56218, 0, 0], [0.44751, 0.44751, 0.10497, 0]],
    )


def one_step_epoch(method, epoch, batch=BATCH):
    method.start_epoch(epoch)
    loss = method.loss(batch)
    method.end_epoch(None)
    return loss


def test_pop_removes_labels_for_good_and_raises_its_threshold():
    method = fixed("pop", window=1, warm_up=0.0, threshold=0.3, growth=0.1)
    close(one_step_epoch(method, 0), 2.06158)
    close(method.confidence, [[A, B, 0, 0], [A, B, 0, 0], [0.37754, 0.62246, 0, 0]])
    close(method.threshold, 0.3)
    close(one_step_epoch(method, 1), 1.75936)
    close(method.threshold, 0.33)
    assert method.state_dict()["candidates"][2].tolist() == [True, True, False, False]
    assert Y[2, 2]  # the caller's mask is its own


def test_pop_waits_and_then_averages_its_window():
    method = fixed("pop", epochs=4, window=2, warm_up=0.5)
    for epoch, logits in enumerate([-WEAK, STRONG, WEAK]):
        one_step_epoch(method, epoch, Batch(BATCH.index, logits, logits))
        if epoch == 1:
            close(method.confidence[0], [B, A, 0, 0])
    close(method.confidence[0], [0.5, 0.5, 0, 0])


def test_criteria_with_no_true_label():
    assert covering_rate(WEAK.numpy(), Y.numpy()) == pytest.approx(1 / 3)
    assert approximated_accuracy(WEAK.numpy(), Y.numpy()) == pytest.approx(0.24369, abs=1e-5)
    assert approximated_accuracy(np.array([[0, -900.0]]), np.array([[False, True]])) == 0


def test_code_without_torch_has_the_same_titles():
    assert {name: method.title for name, method in METHODS.items()} == SHIPPED_TITLES


def test_a_new_method_gets_prodens_epochs_in_every_cell(monkeypatch):
    monkeypatch.setitem(METHODS, "new", METHODS["proden"].__base__)
    for cell in GRID:
        epochs = {
            cell_job(cell.dataset, name, cell.epsilon, cell.rho).settings.epochs
            for name in ("new", "proden", "cc", "lws", "cavl", "crdpll", "pop")
        }
        assert len(epochs) == 1, cell
