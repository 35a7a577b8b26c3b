"""`cpll-train tune`: print each trial, and each method's best settings."""

from argparse import Namespace
from collections.abc import Iterable
from itertools import groupby
from math import isnan
from operator import attrgetter

from cpll_core.checks import UNKNOWN, check_seed
from cpll_core.cli.command_line import refuse_unused
from cpll_core.errors import InputError
from cpll_core.runs.profiles import USUAL_PROFILE, profile_named
from training.cli import flags
from training.data.problems import cell_problem
from training.jobs import tuning
from training.jobs.job import Job, cell_job
from training.jobs.lookup import NamedMethod, find_methods
from training.jobs.overrides import as_flags, combinations_for
from training.jobs.tuning import Attempt
from training.recipe import Overrides

CRITERIA = {
    "top-1": "accuracy",
    "covering-rate": "covering_rate",
    "approximated-accuracy": "approximated_accuracy",
}


def tune(arguments: Namespace) -> int:
    """Try every combination of the listed settings, on one cell or on the user's own data."""
    methods = find_methods(arguments.method)
    seed = check_seed(arguments.seed)
    if arguments.data:
        refuse_unused(arguments, ["--dataset"], "tuning stores no run, so --data needs no name")
    data = flags.own_data(arguments)
    profile = data.profile if data else arguments.profile or USUAL_PROFILE
    choices = flags.chosen_values(arguments, methods, profile)
    device = flags.one_device(arguments)
    criterion = arguments.by or ("approximated-accuracy" if data else "top-1")
    if data:
        choices = choices or tuning.own_data_choices(profile)
        folds = data.tuning_folds(seed)
    else:
        cell = flags.chosen_cell(arguments)
        if not choices and not profile_named(profile).is_tuned:
            raise InputError(
                f"List what to try in the {profile} profile: --set learning_rate=0.01,0.1"
            )
        choices = choices or {"learning_rate": list(tuning.LEARNING_RATES)}
        folds = [cell_problem(cell.dataset, cell.epsilon, cell.rho, seed, hold_out=True)]
    if criterion == "top-1" and all((fold.test_labels == UNKNOWN).all() for fold in folds):
        raise InputError("--by top-1 needs true labels, and no held-out row has one.")

    def make_job(method: NamedMethod, values: Overrides) -> Job:
        if data:
            return data.job(method, seed, values)
        return cell_job(cell.dataset, method, cell.epsilon, cell.rho, seed, profile, values)

    trials = [
        (make_job(method, values), values)
        for method in methods
        for values in combinations_for(method, choices, profile)
    ]
    judged = sum(len(fold.test_labels) for fold in folds)
    print(f"{len(trials)} trials, each judged on {judged:,} held-out training rows.")
    attempts = (tuning.attempt(job, values, folds, device) for job, values in trials)
    for name, of_method in groupby(attempts, lambda attempt: attempt.method):
        _report(name, of_method, criterion)
    return 0


def _report(method: str, trials: Iterable[Attempt], criterion: str) -> None:
    finished = []
    for attempt in trials:
        print(f"{method:8} {_figures(attempt)}  {as_flags(attempt.tried)}", flush=True)
        if not isnan(attempt.covering_rate):
            finished.append(attempt)
    if not finished:
        print(f"Every trial of {method} diverged. Try a lower learning_rate.", flush=True)
        return
    best = max(finished, key=attrgetter(CRITERIA[criterion]))
    if best.tried:
        print(f"Best for {method}, by {criterion}: {as_flags(best.tried)}", flush=True)
    # A model that learns real false candidates also scores well on the criteria without labels.
    most_accurate = max(finished, key=attrgetter("accuracy"))
    if most_accurate.accuracy > best.accuracy:
        print(
            f"The true labels disagree: top-1 is {best.accuracy:.3f} with those, and "
            f"{most_accurate.accuracy:.3f} with {as_flags(most_accurate.tried)}",
            flush=True,
        )


def _figures(attempt: Attempt) -> str:
    if isnan(attempt.covering_rate):
        return "diverged"
    text = f"covering {attempt.covering_rate:.3f}  approximated {attempt.approximated_accuracy:.3f}"
    if isnan(attempt.accuracy):
        return text
    return f"top-1 {attempt.accuracy:.4f}  ECE {attempt.ece:.3f}  NLL {attempt.nll:.3f}  {text}"
