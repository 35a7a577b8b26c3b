"""Training jobs: their settings, their planning, and running them here or through Slurm."""

from training.jobs.job import Execution, cell_job, run_job

__all__ = ["Execution", "cell_job", "run_job"]
