"""Does the paper profile's code learn from pixels? python benchmarks/pixel_path.py [METHOD ...]

A ResNet-8 on part of CIFAR-10 at ε = 0.1, measured on 5,000 held-out training images.
"""

import sys

from cpll_core.conformal.metrics import top1
from training.data.problems import cell_problem, source_for
from training.engine.devices import activate, choose_device
from training.engine.loop import train
from training.jobs.settings import settings_for
from training.methods import METHODS

IMAGES = 10_000
# PiCO and RECORDS train on small crops, and so need longer. This ranks no method.
EPOCHS = {"proden": 6, "pico": 16, "solar": 7, "records": 14, "cwe": 6}
NARROW = {
    "widths": (16, 32, 64),
    "blocks": 1,
    "batch_size": 64,
    "learning_rate": 0.05,
    "queue": 2048,
    "key_momentum": 0.99,
}

activate(device := choose_device())
problem = cell_problem("cifar10", 0.1, 1, 0, subset=IMAGES, hold_out=True)
for name in sys.argv[1:] or EPOCHS:
    settings = settings_for(name, "paper", 10, overrides=NARROW | {"epochs": EPOCHS[name]})
    source = source_for(problem, "paper", settings, device)
    trained = train(METHODS[name], source, problem.candidates, settings)
    accuracy = top1(trained.logits, problem.test_labels)
    print(f"{name:8} top-1 {accuracy:.3f}, {trained.seconds / 60:.1f} min", flush=True)
