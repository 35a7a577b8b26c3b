"""A method of your own, with a setting of its own:

    cpll-train run --method examples/sixth_method.py:CandidateLikelihood --set sharpening=0.2 \\
        --dataset fashion-mnist --epsilon 0.5

`python examples/sixth_method.py [DATASET]` does the same from Python, at the default setting.
The run lands in your runs folder, and the dashboard ranks it beside ours.
"""

import sys
from typing import ClassVar

from torch import Tensor

from cpll_core.files.storage import user_runs_folder
from training.jobs import Execution, cell_job, run_job
from training.methods import Batch, Method


class CandidateLikelihood(Method):
    """Maximise the total probability of the candidates. `sharpening` also penalises entropy."""

    title = "Likelihood"
    own_settings: ClassVar = {"sharpening": 0.0}
    uses_strong_view = False

    def loss(self, batch: Batch) -> Tensor:
        log_probs = self(batch.weak).log_softmax(1)
        inside = log_probs.masked_fill(~self.candidates[batch.index], -float("inf"))
        entropy = -(log_probs.exp() * log_probs).sum(1)
        return (self.own.sharpening * entropy - inside.logsumexp(1)).mean()


if __name__ == "__main__":
    dataset = sys.argv[1] if len(sys.argv) > 1 else "fashion-mnist"
    job = cell_job(dataset, f"{__file__}:CandidateLikelihood", epsilon=0.5)
    print(run_job(job, Execution(user_runs_folder())))
