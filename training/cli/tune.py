"""`cpll-train tune`: print each trial, and each method's best."""

from argparse import Namespace
from collections.abc import Iterable
from itertools import groupby
from math import isnan
from operator import attrgetter

from cpll_core.checks import UNKNOWN, check_epsilon, check_seed
from cpll_core.data.grid import Cell
from cpll_core.errors import InputError
from cpll_core.runs.profiles import USUAL_PROFILE, profile_named
from training.cli import flags
from training.jobs import tuning
from training.jobs.lookup import find_methods
from training.jobs.overrides import as_flags, value_text
from training.jobs.tuning import Attempt

CRITERIA = {
    "top-1": "accuracy",
    "covering-rate": "covering_rate",
    "approximated-accuracy": "approximated_accuracy",
}
ALWAYS_SHOWN = ("learning_rate", "epochs", "weight_decay", "ramp_share", "batch_size", "dropout")


def tune(arguments: Namespace) -> int:
    """Try every mix of the listed settings, on one cell or on the user's own data."""
    methods = find_methods(arguments.method)
    seed = check_seed(arguments.seed)
    if arguments.data:
        flags.refuse_flags(arguments, ["dataset"], "with --data here, since tuning stores no run")
    data = flags.own_data(arguments)
    profile = data.profile if data else arguments.profile or USUAL_PROFILE
    choices = flags.chosen_values(arguments, methods, profile)
    device = flags.one_device(arguments)
    if data:
        criterion = arguments.by or "approximated-accuracy"
        folds = data.tuning_folds(seed)
        if criterion == "top-1" and all((fold.test_labels == UNKNOWN).all() for fold in folds):
            raise InputError("--by top-1 needs true labels, and no held-out row has one.")
        planned = tuning.planned_trials(
            methods,
            choices or tuning.own_data_choices(profile),
            lambda method, mix: data.job(method, seed, mix),
        )
        judged = sum(len(fold.test_labels) for fold in folds)
        print(f"{len(planned)} trials, each judged on {judged:,} held-out training rows.")
        found: Iterable[Attempt] = (tuning.attempt(*trial, folds, device) for trial in planned)
    else:
        if not arguments.dataset or arguments.epsilon is None:
            raise InputError("Give --dataset and --epsilon, or --data FILE for your own data.")
        if not choices and not profile_named(profile).is_tuned:
            raise InputError(f"List what to try in the {profile} profile: --learning-rate 0.01 0.1")
        criterion = arguments.by or "top-1"
        rho = 1 if arguments.rho is None else arguments.rho
        cell = Cell(arguments.dataset, check_epsilon(arguments.epsilon), rho)
        rates = {"learning_rate": tuning.LEARNING_RATES}
        found = tuning.attempts(cell, methods, device, choices or rates, seed, profile)
    for method, trials in groupby(found, lambda attempt: attempt.method):
        _report(method, trials, criterion)
    return 0


def _report(method: str, trials: Iterable[Attempt], criterion: str) -> None:
    finished = []
    for attempt in trials:
        print(_line(attempt), flush=True)
        if not isnan(attempt.covering_rate):
            finished.append(attempt)
    if not finished:
        print(f"Every trial of {method} diverged. Try a lower --learning-rate.", flush=True)
        return
    best = max(finished, key=attrgetter(CRITERIA[criterion]))
    if best.tried:
        print(f"Best for {method}, by {criterion}: {as_flags(best.tried)}", flush=True)
    # Real false candidates can be learnt too, which pleases a criterion without true labels.
    most_accurate = max(finished, key=attrgetter("accuracy"))
    if most_accurate.accuracy > best.accuracy:
        print(
            f"The true labels disagree: top-1 is {best.accuracy:.3f} with those, and "
            f"{most_accurate.accuracy:.3f} with {as_flags(most_accurate.tried)}",
            flush=True,
        )


def _line(attempt: Attempt) -> str:
    settings = attempt.settings
    figures = (
        f"covering {attempt.covering_rate:.3f}  approximated {attempt.approximated_accuracy:.3f}"
    )
    if isnan(attempt.covering_rate):
        figures = "diverged"
    elif not isnan(attempt.accuracy):
        figures = (
            f"top-1 {attempt.accuracy:.4f}  ECE {attempt.ece:.3f}  NLL {attempt.nll:.3f}  {figures}"
        )
    others = "".join(
        f", {name} {value_text(value)}"
        for name, value in attempt.tried.items()
        if name not in ALWAYS_SHOWN
    )
    return (
        f"{attempt.method:8} learning rate {settings.learning_rate:<5g} held-out {figures}  "
        f"({settings.epochs} epochs, decay {settings.weight_decay:g}, "
        f"ramp {settings.ramp_share:g}, batch {settings.batch_size}, "
        f"dropout {settings.dropout:g}{others})"
    )
