"""PiCO (Wang et al., ICLR 2022): contrastive embeddings, and prototypes that pick the label."""

import copy
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from training.engine.method import Batch, Method
from training.engine.networks import Trunk
from training.methods.parts import Queue, among_candidates, cross_entropy, one_hot
from training.recipe import LIGHT_REGULARISATION, USUAL_REGULARISATION, Settings

EMBEDDING = 128
TEMPERATURE = 0.07
CONTRASTIVE_WEIGHT = 0.5
PROTOTYPE_MOMENTUM = 0.99
SMALL_STEPS = LIGHT_REGULARISATION | {"learning_rate": 0.15, "batch_size": 256}
UNFILLED = -1
EXCLUDED = -1e4  # a logit that adds nothing to a softmax, yet is safe to multiply by 0


def moved_prototypes(prototypes: Tensor, embeddings: Tensor, labels: Tensor) -> Tensor:
    """μ ← 0.99·μ + 0.01·z for each row in batch order, in closed form; then normalised."""
    members = one_hot(labels, len(prototypes))
    counts = members.sum(0)
    weights = (
        members * (1 - PROTOTYPE_MOMENTUM) * PROTOTYPE_MOMENTUM ** (counts - members.cumsum(0))
    )
    return F.normalize(PROTOTYPE_MOMENTUM ** counts[:, None] * prototypes + weights.T @ embeddings)


def instance_loss(
    z: Tensor, keys: Tensor, queue: Tensor, queue_labels: Tensor, temperature: float = TEMPERATURE
) -> Tensor:
    """The warm-up loss: each row's own key against the queue."""
    own = (z * keys).sum(1, keepdim=True) / temperature
    others = (z / temperature @ queue.T).masked_fill(queue_labels == UNFILLED, EXCLUDED)
    return -torch.cat([own, others], dim=1).log_softmax(1)[:, 0].mean()


def label_loss(
    z: Tensor,
    keys: Tensor,
    labels: Tensor,
    queue: Tensor,
    queue_labels: Tensor,
    temperature: float = TEMPERATURE,
) -> Tensor:
    """Supervised contrast on predicted labels, against the batch, its keys and the queue."""
    stored = torch.cat([keys, queue])
    pool_labels = torch.cat([labels, labels, queue_labels])
    scaled = z / temperature
    itself = torch.eye(len(z), len(pool_labels), dtype=torch.bool, device=z.device)
    logits = torch.cat([scaled @ z.T, scaled @ stored.T], dim=1)
    logits = logits.masked_fill(itself | (pool_labels == UNFILLED), EXCLUDED)
    positives = ((labels[:, None] == pool_labels) & ~itself).float()
    return (cross_entropy(positives, logits) / positives.sum(1)).mean()


class Pico(Method):
    """A classifier and an embedding on one trunk, with a lagging copy for the keys."""

    title = "PiCO"
    reads = ("queue", "key_momentum", "label_pace")
    paper_settings: ClassVar = {"views": "crop"}
    tuned_settings: ClassVar = {
        "few classes, ε from 0.7": SMALL_STEPS | {"epochs": 15},
        "few classes, ε from 0.8": SMALL_STEPS | {"epochs": 20},
        "few classes, long-tailed": {"learning_rate": 0.4},
        "many classes": {"learning_rate": 0.4},
        "many classes, ε from 0.5": USUAL_REGULARISATION | {"epochs": 10},
        "many classes, long-tailed": {"learning_rate": 0.4},
        "pixels, ε from 0.7": {"epochs": 12, "label_pace": 2.0},
        "pixels, ε from 0.8": {"epochs": 25, "label_pace": 1.0},
    }

    prototypes: Tensor
    retention: Tensor  # φ

    def __init__(self, trunk: Trunk, candidates: Tensor, settings: Settings) -> None:
        super().__init__(trunk, candidates, settings)
        width = trunk.width
        size = min(settings.queue, self.rows)
        self.projection = nn.Sequential(
            nn.Linear(width, width), nn.ReLU(), nn.Linear(width, EMBEDDING)
        )
        self.key_network = copy.deepcopy(nn.Sequential(trunk, self.projection)).requires_grad_(
            False
        )
        self.keys = Queue(size, torch.zeros(EMBEDDING))
        self.key_labels = Queue(size, torch.tensor(UNFILLED))
        self.register_buffer("prototypes", torch.zeros(self.classes, EMBEDDING))
        self.register_buffer("retention", torch.zeros(()))

    def start_epoch(self, epoch: int) -> None:
        """Lower φ, the share of its confidence that a row keeps in a step."""
        super().start_epoch(epoch)
        retention = 0.95 - 0.15 * (epoch - 1) / self.settings.epochs
        self.retention.fill_(retention**self.settings.label_pace)

    @torch.no_grad()
    def follow_with_key_network(self) -> None:
        """Move the key network a little towards the trained one."""
        leaders = [*self.trunk.parameters(), *self.projection.parameters()]
        for key, leader in zip(self.key_network.parameters(), leaders, strict=True):
            key.lerp_(leader, 1 - self.settings.key_momentum)

    def move_confidence(self, index: Tensor, similarities: Tensor) -> None:
        """Move B rows towards their nearest candidate prototype. `similarities` is B × K."""
        nearest = among_candidates(similarities, self.candidates[index]).argmax(1)
        target = one_hot(nearest, self.classes)
        self.confidence[index] = torch.lerp(target, self.confidence[index], self.retention)

    def loss(self, batch: Batch) -> Tensor:
        """Cross-entropy with the confidence, plus a contrastive loss."""
        features = self.trunk(batch.weak)
        logits = self.head(features)
        z = F.normalize(self.projection(features))
        labels = among_candidates(logits, self.candidates[batch.index]).argmax(1)
        with torch.no_grad():
            if not self.warming_up:
                self.move_confidence(batch.index, z @ self.prototypes.T)
            self.prototypes.copy_(moved_prototypes(self.prototypes, z, labels))
            self.follow_with_key_network()
            keys = F.normalize(self.key_network(batch.strong))
        queue = (self.keys.rows, self.key_labels.rows)
        contrast = (
            instance_loss(z, keys, *queue)
            if self.warming_up
            else label_loss(z, keys, labels, *queue)
        )
        self._newest = (keys, labels)
        return (
            cross_entropy(self.confidence[batch.index], logits).mean()
            + CONTRASTIVE_WEIGHT * contrast
        )

    def end_step(self) -> None:
        """Push the step's keys, now that the backward pass has read the queue."""
        keys, labels = self._newest
        self.keys.push(keys)
        self.key_labels.push(labels)
