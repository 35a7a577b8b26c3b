"""Does the paper profile learn on real images? python benchmarks/paper_smoke.py [METHOD ...]

A few minutes of CPU per method, on CIFAR-10 at ε = 0.1. Chance is 0.10.
"""

import sys

import torch

from training.devices import activate
from training.loop import train
from training.methods import METHODS
from training.problems import cell_problem, source_for
from training.settings import settings_for

activate(device := torch.device("cpu"))
problem = cell_problem("cifar10", 0.1, 1, 0, subset=500, hold_out=True)
for name in sys.argv[1:] or METHODS:
    # CWE sums six loss terms, which is too much for batches this small at the usual rate.
    overrides = {"epochs": 3, "batch_size": 32, "learning_rate": 0.002 if name == "cwe" else 0.01}
    settings = settings_for(name, "paper", 10, overrides=overrides)
    source = source_for(problem, "paper", settings, device)
    source.test = source.test[::5]
    labels = problem.test_labels[::5]
    trained = train(METHODS[name], source, problem.candidates, settings)
    accuracy = (trained.logits.argmax(1) == labels).mean()
    print(
        f"{name:8} top-1 {accuracy:.3f} on {len(labels)} held out, {trained.seconds:.0f} s",
        flush=True,
    )
