"""Checkpoints at epoch ends, as .npz files with no pickle. docs/formats.md gives the layout."""

import json
import logging
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np
import torch

from cpll_core.errors import InputError
from cpll_core.files.npz import read_npz
from cpll_core.files.storage import atomic_write
from cpll_core.files.versions import check_format
from cpll_core.runs.run import Meta

FORMAT = "cpll-checkpoint"
VERSION = 1
log = logging.getLogger(__name__)


@dataclass
class Progress:
    """How far a run has come."""

    stage: int = 0
    epoch: int = 0  # the next one to run
    seconds: float = 0.0
    losses: list[float] = field(default_factory=list)  # one mean per epoch, over all stages


@dataclass(frozen=True)
class Checkpoint:
    """A run's progress, with its method's state and its optimiser's momentum."""

    progress: Progress
    tensors: dict[str, torch.Tensor]

    def restore(self, method: torch.nn.Module, optimiser: torch.optim.Optimizer) -> None:
        """Load the state into a method and an optimiser of the same stage."""
        method.load_state_dict(
            {name: self.tensors[f"state/{name}"] for name in method.state_dict()}
        )
        for name, parameter in method.named_parameters():
            if (momentum := self.tensors.get(f"momentum/{name}")) is not None:
                # Fused SGD needs the parameter's own memory layout.
                buffer = torch.empty_like(parameter).copy_(momentum)
                optimiser.state[parameter]["momentum_buffer"] = buffer


def checkpoint_job(path: Path) -> Meta | None:
    """The record of the job that left a checkpoint, or None if it is damaged or has none."""
    try:
        return json.loads(read_npz(path, ["header"])["header"].tobytes()).get("job")
    except (ValueError, KeyError):
        return None


class Checkpointer:
    """Saves a run's checkpoint and the record of its `job`, at most every `interval` seconds."""

    def __init__(self, path: Path, interval: float, job: Meta | None = None) -> None:
        self.job = job
        self.path = path
        self.interval = interval
        self._saved_at = time.monotonic()

    def load(self) -> Checkpoint | None:
        """The saved checkpoint, or None if there is none to use."""
        if not self.path.exists():
            return None
        try:
            arrays = read_npz(self.path, keep_case=True)
        except InputError as error:
            log.warning("Starting again, because the checkpoint is damaged: %s", error)
            return None
        header = json.loads(arrays.pop("header").tobytes())
        try:
            check_format(header, FORMAT, VERSION)
        except InputError as error:
            raise InputError(f"The checkpoint {self.path} cannot be used: {error}.") from error
        tensors = {name: torch.from_numpy(array) for name, array in arrays.items()}
        return Checkpoint(Progress(**header["progress"]), tensors)

    def save_if_due(
        self, progress: Progress, method: torch.nn.Module, optimiser: torch.optim.Optimizer
    ) -> None:
        """Save, if `interval` has passed since the last time."""
        if time.monotonic() - self._saved_at < self.interval:
            return
        tensors = {f"state/{name}": tensor for name, tensor in method.state_dict().items()}
        for name, parameter in method.named_parameters():
            if (momentum := optimiser.state.get(parameter, {}).get("momentum_buffer")) is not None:
                tensors[f"momentum/{name}"] = momentum
        header = json.dumps(
            {"format": FORMAT, "version": VERSION, "progress": asdict(progress), "job": self.job}
        )
        arrays = {name: tensor.cpu().numpy() for name, tensor in tensors.items()}
        with atomic_write(self.path) as file:
            np.savez(
                file, allow_pickle=False, header=np.frombuffer(header.encode(), np.uint8), **arrays
            )
        self._saved_at = time.monotonic()

    def discard(self) -> None:
        """Delete the checkpoint of a finished run."""
        self.path.unlink(missing_ok=True)
