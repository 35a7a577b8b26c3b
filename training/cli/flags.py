"""From `cpll-train`'s flags to methods, settings and data. A flag with no effect is an error."""

from argparse import Namespace
from collections.abc import Iterable, Sequence
from typing import Any

import torch

from cpll_core.conformal.metrics import labels_outside
from cpll_core.errors import InputError
from training.engine.devices import choose_device, device_line
from training.engine.recipe import Overrides
from training.jobs.lookup import NamedMethod
from training.jobs.overrides import read_choices, refuse_idle
from training.jobs.own_data import OwnData, holds_vectors

SETTINGS_WITH_FLAGS = (
    "epochs",
    "learning_rate",
    "weight_decay",
    "ramp_share",
    "batch_size",
    "dropout",
    "mixup",
)
CELL_FLAGS = ("epsilon", "rho", "candidates", "subset", "slurm")
OWN_DATA_FLAGS = ("variables", "images", "encoding")


def refuse_flags(arguments: Namespace, names: Iterable[str], when: str) -> None:
    """Raise an `InputError` if any of these flags was given, since it has no effect `when`."""
    for name in names:
        if getattr(arguments, name, None) is not None:
            raise InputError(f"--{name.replace('_', '-')} has no effect {when}.")


def chosen_values(
    arguments: Namespace, methods: Sequence[NamedMethod], profile: str
) -> dict[str, list[Any]]:
    """The values that the flags list for each setting."""
    choices = read_choices(arguments.set, methods)
    for name in SETTINGS_WITH_FLAGS:
        if (given := getattr(arguments, name, None)) is not None:
            choices[name] = (given if isinstance(given, list) else [given]) + choices.get(name, [])
    refuse_idle(choices, methods, profile)
    return choices


def chosen_overrides(
    arguments: Namespace, methods: Sequence[NamedMethod], profile: str
) -> Overrides:
    """The one value that the flags give each setting."""
    choices = chosen_values(arguments, methods, profile)
    for name, values in choices.items():
        if len(set(values)) > 1:
            raise InputError(f"{name} has several values. Only `cpll-train tune` tries them all.")
    return {name: values[0] for name, values in choices.items()}


def one_device(arguments: Namespace) -> torch.device:
    """The device of a command that uses only one. It is named on the screen."""
    if len(arguments.device) > 1:
        raise InputError("This command uses one device, so a second --device has no effect.")
    device = choose_device(arguments.device[0])
    print(device_line(arguments.device, [device]), flush=True)
    return device


def own_data(arguments: Namespace) -> OwnData | None:
    """The user's data, if `--data` names any."""
    if not arguments.data:
        refuse_flags(arguments, OWN_DATA_FLAGS, "without --data")
        return None
    refuse_flags(arguments, CELL_FLAGS, "with --data: it is for the built-in data sets")
    if holds_vectors(arguments.data):
        refuse_flags(arguments, ("images", "encoding"), "on a .mat file")
    else:
        refuse_flags(arguments, ("variables",), "on a table: it is for .mat files")
    variables = dict(pair.partition("=")[::2] for pair in arguments.variables or [])
    names = (arguments.dataset, arguments.profile)
    data = OwnData.read(arguments.data, arguments.images, *names, variables, arguments.encoding)
    outside, checked = labels_outside(data.examples.candidates, data.examples.labels)
    if outside:
        print(f"In {outside:,} of {checked:,} rows, the label is not a candidate.")
    return data
