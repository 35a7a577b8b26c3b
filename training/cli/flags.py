"""Reading the settings, the device and the data from `cpll-train`'s flags."""

from argparse import Namespace
from collections.abc import Sequence
from typing import Any

import torch

from cpll_core.checks import check_epsilon
from cpll_core.cli.command_line import refuse_unused
from cpll_core.conformal.metrics import labels_outside
from cpll_core.data.grid import Cell
from cpll_core.errors import InputError
from training.engine.devices import choose_device, device_line
from training.jobs.lookup import NamedMethod
from training.jobs.overrides import read_choices, refuse_unread_settings
from training.jobs.own_data import OwnData
from training.recipe import Overrides

BUILT_IN_DATA_FLAGS = ("--rho", "--candidates", "--subset", "--slurm")
OWN_DATA_FLAGS = ("--variables", "--images", "--encoding", "--train-share")


def chosen_values(
    arguments: Namespace, methods: Sequence[NamedMethod], profile: str
) -> dict[str, list[Any]]:
    """The values that the flags list for each setting."""
    choices = read_choices(arguments.set, methods)
    refuse_unread_settings(choices, methods, profile)
    return choices


def chosen_overrides(
    arguments: Namespace, methods: Sequence[NamedMethod], profile: str
) -> Overrides:
    """The one value that the flags give each setting."""
    choices = chosen_values(arguments, methods, profile)
    for name, values in choices.items():
        if len(set(values)) > 1:
            raise InputError(f"{name} has several values. This command takes only one.")
    return {name: values[0] for name, values in choices.items()}


def one_device(arguments: Namespace) -> torch.device:
    """Choose and print the device of a command that uses only one."""
    if len(arguments.device) > 1:
        raise InputError("This command uses one device, so a second --device has no effect.")
    device = choose_device(arguments.device[0])
    print(device_line(arguments.device, [device]), flush=True)
    return device


def own_data(arguments: Namespace) -> OwnData | None:
    """Read the user's data, if `--data` names any."""
    if not arguments.data:
        refuse_unused(arguments, OWN_DATA_FLAGS, "there is no --data")
        return None
    refuse_unused(arguments, BUILT_IN_DATA_FLAGS, "--data is not a built-in data set")
    data = OwnData.read(
        arguments.data,
        arguments.images,
        arguments.dataset,
        arguments.profile,
        dict(pair.partition("=")[::2] for pair in arguments.variables or []),
        arguments.encoding,
        epsilon=arguments.epsilon,
        train_share=arguments.train_share,
    )
    outside, checked = labels_outside(data.examples.candidates, data.examples.labels)
    if outside:
        print(f"In {outside:,} of {checked:,} rows, the label is not a candidate.")
    return data


def chosen_cell(arguments: Namespace, needs_epsilon: bool = True) -> Cell:
    """The cell of a built-in data set that `--dataset`, `--epsilon` and `--rho` name."""
    if not arguments.dataset or (arguments.epsilon is None and needs_epsilon):
        raise InputError("Give --dataset and --epsilon, or --data FILE for your own data.")
    epsilon = None if arguments.epsilon is None else check_epsilon(arguments.epsilon)
    return Cell(arguments.dataset, epsilon, 1 if arguments.rho is None else arguments.rho)
