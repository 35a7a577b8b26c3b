"""Each method against worked values, and its vectorised parts against naive loops."""

import math
from dataclasses import replace

import pytest
import torch
from torch import nn, tensor
from torch.nn import functional as F
from torch.testing import assert_close
from torchvision.models import resnet18

from training.engine.networks import CifarResNet
from training.jobs.settings import settings_for
from training.methods import METHODS, Batch, pico, records, solar
from training.methods.parts import Mixup, Queue, cross_entropy, select
from training.recipe import Settings

P = tensor([[0.5, 0.3, 0.2]])
Y = [[1, 1, 0]]
FIRST = tensor([0])


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def transparent(name, candidates, **settings):
    """A method whose logits are its input."""
    mask = tensor(candidates).bool()
    trunk = nn.Identity()
    trunk.width = mask.shape[1]
    method = METHODS[name](trunk, mask, Settings(**settings))
    for layer in (method.head, getattr(method, "tail", method.head)):
        nn.init.eye_(layer.weight)
        nn.init.zeros_(layer.bias)
    return method


def close(actual, expected, tolerance=1e-5):
    assert_close(
        actual.detach(), torch.as_tensor(expected, dtype=actual.dtype), atol=tolerance, rtol=0
    )


def test_resnet_has_the_published_size():
    assert sum(p.numel() for p in CifarResNet().parameters()) == 11_168_832


def test_resnet_computes_as_torchvisions_does_under_the_same_names():
    ours, theirs = CifarResNet().net, resnet18()
    theirs.conv1 = nn.Conv2d(3, 64, 3, padding=1, bias=False)
    theirs.maxpool = theirs.fc = nn.Identity()
    ours.load_state_dict(theirs.state_dict())
    images = torch.randn(2, 3, 32, 32)
    close(ours(images), theirs(images).detach(), 1e-4)


def test_schedules():
    assert Settings(epochs=10).rate_at(0) == 0.01
    assert Settings(epochs=10).rate_at(5) == pytest.approx(0.005005)
    steps = settings_for("solar", "paper", 10, overrides={"epochs": 1000})
    assert [steps.rate_at(t) for t in (700, 701, 801, 901)] == pytest.approx(
        [1e-2, 1e-3, 1e-4, 1e-5]
    )
    assert solar.Solar.stages(steps) == [100, 1000]
    assert solar.Solar.stages(settings_for("solar", "paper", 100, overrides={"epochs": 10})) == [
        1,
        10,
    ]


class TestProden:
    def test_loss_gradient_and_update(self):
        method, logits = transparent("proden", [*Y, [0, 1, 1]]), P.log().requires_grad_()
        loss = method.loss(Batch(FIRST, logits, logits))
        loss.backward()
        close(loss, 0.94856)
        close(logits.grad, [[0, -0.2, 0.2]])
        close(method.confidence, [[0.625, 0.375, 0], [0, 0.5, 0.5]])

    def test_singletons_give_cross_entropy(self):
        method = transparent("proden", [[0, 1, 0]])
        close(method.loss(Batch(FIRST, P.log(), P.log())), -math.log(0.3))
        close(method.confidence, [[0, 1, 0]])

    def test_an_underflowed_candidate_can_come_back(self):
        method = transparent("proden", Y)
        for logits in (tensor([[0.0, -500, 0]]), P.log()):
            method.loss(Batch(FIRST, logits, logits))
        close(method.confidence, [[0.625, 0.375, 0]])


class TestPico:
    def test_confidence_moves_to_the_nearest_candidate_prototype(self):
        method = transparent("pico", Y)
        method.retention.fill_(0.9)
        method.move_confidence(FIRST, tensor([[0.1, 0.4, 0.9]]))
        close(method.confidence, [[0.45, 0.55, 0]])

    @pytest.mark.parametrize(("pace", "retention"), [(1.0, 0.95), (2.0, 0.9025)])
    def test_a_pace_makes_each_move_count_as_several(self, pace, retention):
        method = transparent("pico", Y)
        method.settings = replace(method.settings, label_pace=pace)
        method.start_epoch(1)
        close(method.retention, retention)

    def test_prototypes(self):
        before, z = tensor([[1.0, 0], [0, 0], [0, 0]]), tensor([[0.0, 1], [0.6, 0.8]])
        close(
            pico.moved_prototypes(before, z, tensor([0, 1])),
            [[0.99995, 0.0101], [0.6, 0.8], [0, 0]],
        )

    def test_prototypes_equal_a_loop(self):
        prototypes, z = F.normalize(torch.randn(5, 8)), F.normalize(torch.randn(60, 8))
        labels, expected = torch.randint(4, (60,)), prototypes.clone()
        for row, label in zip(z, labels, strict=True):
            expected[label] = 0.99 * expected[label] + 0.01 * row
        close(pico.moved_prototypes(prototypes, z, labels), F.normalize(expected))

    def test_contrastive_losses(self):
        z, queue = tensor([[1.0, 0]]), tensor([[0.0, 1], [0, 0]])
        other, same = tensor([1, pico.UNFILLED]), tensor([0, pico.UNFILLED])
        close(pico.instance_loss(z, z, queue, other, temperature=1), 0.31326)
        close(pico.label_loss(z, z, FIRST, queue, other, temperature=1), 0.31326)
        close(pico.label_loss(z, z, FIRST, queue, same, temperature=1), 0.81326)

    def test_label_loss_and_its_gradient_equal_a_loop(self):
        z, keys, queue = (F.normalize(torch.randn(n, 4)) for n in (6, 6, 5))
        labels, queue_labels = torch.randint(3, (6,)), torch.randint(3, (5,))
        pool, pool_labels = (
            torch.cat([z.requires_grad_(), keys, queue]),
            torch.cat([labels, labels, queue_labels]),
        )
        rows = []
        for i in range(6):
            others = torch.arange(len(pool)) != i
            log_p = (pool[others] @ z[i] / 0.07).log_softmax(0)
            rows.append(-log_p[pool_labels[others] == labels[i]].mean())
        ours, naive = (
            pico.label_loss(z, keys, labels, queue, queue_labels),
            torch.stack(rows).mean(),
        )
        close(ours, naive.detach())
        assert_close(torch.autograd.grad(ours, z), torch.autograd.grad(naive, z))

    def test_key_network_follows_without_gradient(self):
        method = transparent("pico", Y)
        for key, leader in zip(
            method.key_network.parameters(), method.projection.parameters(), strict=True
        ):
            nn.init.zeros_(key)
            nn.init.ones_(leader)
        method.loss(Batch(FIRST, P, P)).backward()
        for key in method.key_network.parameters():
            assert key.grad is None
            close(key, torch.full_like(key, 0.001))

    def test_the_queue_moves_only_after_the_backward_pass(self):
        method = transparent("pico", Y)
        method.loss(Batch(FIRST, P, P)).backward()
        assert method.key_labels.rows.tolist() == [pico.UNFILLED]
        method.end_step()
        assert method.key_labels.rows.tolist() == [0]

    def test_confidence_waits_for_the_warm_up(self):
        method = transparent("pico", Y)
        for epoch, expected in ((0, [0.5, 0.5, 0]), (1, [0.525, 0.475, 0])):
            method.start_epoch(epoch)
            method.loss(Batch(FIRST, P, P))
            close(method.confidence[0], expected)


class TestSolar:
    @pytest.mark.parametrize(("rate", "moves"), [(0.1, True), (0.0, False)])
    def test_a_rate_of_zero_holds_the_prior_still_in_both_stages(self, rate, moves):
        first = transparent("solar", Y, prior_rate=rate)
        second = transparent("solar", Y, prior_rate=rate)
        second.continue_from(first)
        for method in (first, second):
            method.end_epoch(P.log)
            assert (method.prior[0] > 0.334) == moves

    @pytest.mark.parametrize(
        ("beliefs", "prior", "expected"),
        [
            ([[2 / 3, 1 / 3], [1 / 3, 2 / 3]], [0.5, 0.5], [[8 / 9, 1 / 9], [1 / 9, 8 / 9]]),
            ([[0.9, 0.1]] * 3, [0.3, 0.7], [[0.3, 0.7]] * 3),
            ([[0.5, 0], [0.5, 0.5]], [0.75, 0.25], [[1, 0], [0.5, 0.5]]),
            ([[0.5, 0.5, 0], [0, 0, 0]], [0.3, 0.1, 0.6], [[0.75, 0.25, 0], [0, 0, 0]]),
        ],
    )
    def test_sinkhorn(self, beliefs, prior, expected):
        close(solar.sinkhorn(tensor(beliefs), tensor(prior)), expected)

    def test_sinkhorn_equals_the_log_domain(self):
        candidates = (torch.rand(40, 6) < 0.5) | F.one_hot(torch.arange(40) % 6).bool()
        beliefs = (8 * torch.randn(40, 6)).double().softmax(1) * candidates
        prior = torch.rand(6).double().softmax(0)
        kernel, u = 3 * beliefs.log(), torch.full((40, 1), -math.log(40)).double()
        for _ in range(50):
            v = prior.log() - (kernel + u).logsumexp(0)
            u = -math.log(40) - (kernel + v).logsumexp(1, keepdim=True)
        result = solar.sinkhorn(beliefs, prior)
        close(result, 40 * (u + kernel + v).exp(), 1e-9)
        close(result.sum(1), torch.ones(40))
        assert (result[~candidates] == 0).all()

    def test_a_row_that_underflows_falls_back(self):
        method, beliefs = (
            transparent("solar", Y * 2),
            tensor([[1e-200, 1e-210, 0], [0.5, 0.3, 0]], dtype=torch.float64),
        )
        close(method.pseudo_labels(beliefs, P.expand(2, 3))[0], P[0])

    def test_the_queue_counts_only_once_full(self):
        method, beliefs = transparent("solar", [[1, 1]] * 2), tensor([[0.9, 0.1]]).double()
        for expected in (0.5, 0.5):
            close(method.pseudo_labels(beliefs, beliefs.float())[0, 0], expected)
            method.queue.push(beliefs.flip(1))
        assert method.pseudo_labels(beliefs, beliefs.float())[0, 0] > 0.99

    def test_prior_update_and_what_outlives_the_first_stage(self):
        first, second = (transparent("solar", [[1, 1]], epochs=1000) for _ in range(2))
        first.end_epoch(lambda: tensor([[1.0, 0]]))
        second.continue_from(first)
        close(second.prior, [0.55, 0.45])
        assert second.prior_rate == pytest.approx(0.01)
        assert solar.shortened_rate(0.1, 100, 50) == pytest.approx(0.19)

    def test_loss_of_one_reliable_row(self):
        method, strong = transparent("solar", [[1, 0, 0]], epochs=16), tensor([[0.25, 0.5, 0.25]])
        method.start_epoch(1)
        close(method.loss(Batch(FIRST, P.log(), strong.log())), 0.9 * math.log(2 * 4 * 2))


class TestRecords:
    def test_loss(self):
        close(transparent("records", Y).loss(Batch(FIRST, P.log(), P.log())), 0.95711)

    def test_running_mean_feature(self):
        method = transparent("records", Y)
        for share in (0.1, 0.19):
            method.loss(Batch(FIRST, P, P))
            close(method.mean_feature, share * P[0])
        close(method.confidence, [[0.5, 0.5, 0]])  # not before the second epoch

    def test_output_removes_the_bias(self):
        method = transparent("records", [[1, 1]])
        method.mean_feature.copy_(tensor([0.8, 0.2]).log())
        close(method(tensor([[0.6, 0.4]]).log()).softmax(1), [[3 / 11, 8 / 11]])

    def test_confidence_is_the_geometric_mean_of_the_views(self):
        method, weak, strong = (
            transparent("records", [[1, 1]]),
            tensor([[0.8, 0.2]]).log(),
            torch.zeros(1, 2),
        )
        method.mean_feature.copy_(-(weak + strong)[0] / 18)  # this step then brings it to 0
        method.start_epoch(1)
        method.loss(Batch(FIRST, weak, strong))
        close(method.confidence, [[2 / 3, 1 / 3]])

    def test_output_ignores_the_head_bias(self):
        method, features = transparent("records", Y), torch.randn(4, 3)
        method.head.reset_parameters()
        method.mean_feature.normal_()
        expected = ((features - method.mean_feature) @ method.head.weight.T).softmax(1)
        close(method(features).softmax(1), expected.detach(), 1e-6)

    def test_mixup_of_equal_rows_doubles_the_loss(self):
        method, logits = transparent("records", Y * 2, mixup=True), P.log().expand(2, 3)
        method.start_epoch(1)
        close(method.loss(Batch(tensor([0, 1]), logits, logits)), 2 * 0.95711, 1e-4)

    def test_a_certain_non_candidate_keeps_the_loss_finite(self):
        assert records.consistency_loss(
            tensor([[[0.0, 0, 99]]]), tensor([[1.0, 0, 0]]), tensor(Y).bool()
        ).isfinite()


class TestCwe:
    def test_tail_targets_and_adjusted_head(self):
        method, logits = transparent("cwe", [[1, 0]]), tensor([[0.8, 0.2]]).log()
        method.prior.copy_(tensor([0.8, 0.2]))
        close(method.tail_targets(logits), [[0.2, 0.8]])
        close(method.log_mix(logits, torch.zeros(1, 2)).softmax(1), [[0.5, 0.5]], 1e-4)

    def test_the_reference_output_is_flat_and_ours_is_not(self):
        method, logits = transparent("cwe", [[1] * 10]), 99 * torch.eye(10)[:1]
        nn.init.zeros_(method.gate.weight)
        nn.init.zeros_(method.gate.bias)
        close(method(logits).exp()[0, 0], math.sqrt(2))
        close(method(logits).exp().softmax(1)[0, 0], 0.31367)
        close(method(logits).softmax(1)[0, 0], 1)

    def test_confidence_update(self):
        method = transparent("cwe", Y)
        close(method.loss(Batch(FIRST, P.log(), P.log())), 2 * 0.94856)
        close(method.confidence, [[0.575, 0.425, 0]])

    def test_a_pace_makes_each_move_count_as_several(self):
        method = transparent("cwe", Y)
        method.settings = replace(method.settings, label_pace=2.0)
        method.loss(Batch(FIRST, P.log(), P.log()))
        close(method.confidence, [[0.605, 0.395, 0]])

    def test_main_loss_of_one_row(self):
        """Alone in its batch, the row is selected and is its own mixup partner."""
        method = transparent("cwe", [*Y, [0, 0, 1]], epochs=16)  # so that no class is scarce
        method.start_epoch(1)  # η = 0.9, and the gate's weight is 1/32
        method.prior.copy_(tensor([0.5, 0.25, 0.25]))
        nn.init.zeros_(method.gate.weight)
        nn.init.zeros_(method.gate.bias)
        strong = tensor([[0.25, 0.5, 0.25]])
        plain = 0.94856  # CE(w, p), with w = (.5, .5, 0)
        head = 1.03972 + plain  # CE(w, strong) + CE(w, p)
        tail = 1.05358 + 1.23156  # the same, with targets N(p / π²) = (.2, .48, .32)
        gate = 1.03357  # CE(w, softmax(m)), with m = ((1/3, .4, 4/15) + p) / √2
        expected = 2 * plain + 0.9 * (head + tail) + gate / 32
        close(method.loss(Batch(FIRST, P.log(), strong.log())), expected, 1e-4)

    def test_gate_loss_trains_the_gate_alone(self):
        method, features = transparent("cwe", Y), P.clone().requires_grad_()
        method.gate_loss(method.head(features), method.tail(features), method.confidence).backward()
        assert features.grad is method.head.weight.grad is method.tail.weight.grad is None
        assert method.gate.weight.grad.any()

    def test_prior_is_the_mean_confidence(self):
        method = transparent("cwe", [[1, 0], [1, 1]])
        close(method.prior, [0.75, 0.25])
        method.confidence[1] = tensor([0.0, 1])
        method.end_epoch(None)
        close(method.prior, [0.5, 0.5])


class TestParts:
    def test_quotas(self):
        targets = torch.eye(2).repeat(4, 1)
        chosen = select(targets, torch.randn(8, 2), tensor([0.75, 0.25]), tensor(0.5))
        assert targets[chosen].sum(0).tolist() == [3, 1]

    @pytest.mark.parametrize("ratio", [0.01, 0.2, 0.6, 1.0])
    def test_select_equals_a_loop(self, ratio):
        targets, logits, shares = (
            torch.randn(50, 7).softmax(1),
            torch.randn(50, 7),
            torch.randn(7).softmax(0),
        )
        losses, expected = cross_entropy(targets, logits), []
        for k in range(7):
            group = sorted(
                (i for i in range(50) if targets[i].argmax() == k), key=lambda i: losses[i]
            )
            expected += group[: max(1, math.ceil(ratio * 50 * shares[k]))]
        assert select(targets, logits, shares, tensor(ratio)).nonzero()[:, 0].tolist() == sorted(
            expected
        )

    def test_mixup_stays_within_the_chosen_rows(self):
        chosen = torch.arange(20) % 3 == 0
        draws = [Mixup(chosen) for _ in range(1000)]
        assert all(sorted(mix.partner[chosen].tolist()) == list(range(0, 20, 3)) for mix in draws)
        weights = torch.stack([mix.weight for mix in draws])
        assert weights.min() >= 0.5
        close(weights.mean(), 163 / 256, 0.01)  # the mean of max(λ, 1 − λ) under Beta(4, 4)

    def test_queue_keeps_the_newest_rows_at_any_batch_size(self):
        queue = Queue(5, tensor(-1))
        for batch in torch.arange(9).split(3):
            queue.push(batch)
        assert sorted(queue.rows.tolist()) == [4, 5, 6, 7, 8]
