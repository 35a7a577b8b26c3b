"""Add a sixth method on our loop: python examples/sixth_method.py [DATASET]

The run lands in your runs folder, and the dashboard ranks it beside the five.
"""

import sys

from torch import Tensor

from cpll_core.files.storage import user_runs_folder
from training.jobs import Execution, cell_job, run_job
from training.methods import METHODS, Batch, Method


class CandidateLikelihood(Method):
    """Maximise the total probability of the candidates."""

    uses_strong_view = False
    trunk_passes = (1, 0)

    def loss(self, batch: Batch) -> Tensor:
        log_probs = self(batch.weak).log_softmax(1)
        inside = log_probs.masked_fill(~self.candidates[batch.index], -float("inf"))
        return -inside.logsumexp(1).mean()


if __name__ == "__main__":
    METHODS["likelihood"] = CandidateLikelihood
    dataset = sys.argv[1] if len(sys.argv) > 1 else "fashion-mnist"
    job = cell_job(dataset, "likelihood", epsilon=0.5)
    print(run_job(job, Execution(user_runs_folder())))
