"""`cpll-train fit` and `cpll-train predict`."""

import re
import shlex
import sys
from argparse import Namespace

import numpy as np

from cpll_core.checks import UNKNOWN
from cpll_core.cli.command_line import refuse_unused
from cpll_core.cli.options import vote_options_from
from cpll_core.cli.writing import refuse_overwriting, write_table
from cpll_core.conformal.auto import Choice
from cpll_core.conformal.rules import RULES
from cpll_core.conformal.sampling import USUAL_LABELS
from cpll_core.files.storage import check_replaceable
from cpll_core.models.folder import ModelFolder
from cpll_core.models.folder_sheet import folder_outputs
from cpll_core.readers.examples.picture_files import count_line
from cpll_core.readers.labels import abridged
from cpll_core.trials.folder_sets import NEW_SET_COLUMNS, how_to_verify
from training import fitting
from training.cli.flags import chosen_overrides
from training.fitting.folds import is_informative
from training.fitting.trainer import PROFILE
from training.jobs.lookup import find_method

CLEAR_GAIN = 3  # standard errors above the covering rate of a constant answer


def _variables(arguments: Namespace) -> dict[str, str]:
    return dict(pair.partition("=")[::2] for pair in arguments.variables)


def _reading_lines(model: fitting.Model) -> list[str]:
    """What was read: the classes, the copies, and the count of rows."""
    folder = model.folder
    counts = np.asarray(folder.held_out.candidates).sum(axis=0)
    classes = [f"{name} ({count:,})" for name, count in zip(model.class_names, counts, strict=True)]
    lines = [f"Classes, with the rows that have each as a candidate: {'; '.join(classes)}."]
    sizes = np.bincount(folder.groups)
    if (sizes > 1).any():
        lines.append(
            f"{sizes[sizes > 1].sum():,} rows are copies or near copies, in {np.sum(sizes > 1):,} "
            "groups. Each group stays in one fold, and on one side of calibration."
        )
    if model.backbone:
        return [*lines, count_line(len(folder.groups), folder.about["skipped"])]
    columns = f": {abridged(folder.about['columns'])}" if folder.about["columns"] else ""
    return [*lines, f"Read {len(folder.groups):,} rows of {model.width:,} features{columns}."]


def _quality_lines(folder: ModelFolder) -> list[str]:
    quality = folder.about["quality"]
    rate = quality["covering_rate"]
    constant = quality["constant_covering_rate"]
    lines = [
        f"On rows that it did not train on, its best label is a candidate in {rate:.1%}. Always "
        f"naming the commonest candidate gives {constant:.1%}. This covering rate needs no true "
        "label, and is not accuracy: a candidate can be wrong."
    ]
    informative = is_informative(np.asarray(folder.held_out.candidates))
    rows = max(1, len(set(folder.groups[informative])))  # copies are no further evidence
    if rate <= constant + CLEAR_GAIN * np.sqrt(constant * (1 - constant) / rows):
        lines.append(
            "That is no clear gain, so the model may have learnt little. It needs more rows, "
            "smaller candidate sets or other features."
        )
    return lines


def _label_lines(folder: ModelFolder, encoding: str | None) -> list[str]:
    lines = []
    if trained := folder.used_in_training.sum():
        lines.append(
            f"{trained:,} true labels trained it. They were not picked at random, so they do not "
            "calibrate it. If any are in the data's table and are a random sample of its rows, "
            "add --labels-are-random."
        )
    if withheld := folder.about["withheld_labels"]:
        lines.append(f"{withheld:,} true labels did not train: their rows are kept for verifying.")
    outputs = folder_outputs(folder, encoding=encoding)
    lines += outputs.warnings
    name = shlex.quote(str(folder.path))
    if verified := np.sum(outputs.labels != UNKNOWN):
        lines.append(
            f"{verified:,} verified labels calibrate it. Its best label is right for "
            f"{outputs.accuracy:.1%} of them."
        )
    else:
        lines.append(
            f"The sets may be large until about {USUAL_LABELS} random rows have a verified "
            f"label. {how_to_verify(str(folder.path))}"
        )
    return [*lines, f"Then: `cpll-train predict {name} NEW` or `cpll narrow {name}`."]


def fit(arguments: Namespace) -> None:
    """Fit a model, and print how well it did and what was read."""
    method = find_method(arguments.method)
    model = fitting.fit(
        arguments.data,
        arguments.out,
        method=method,
        backbone=arguments.backbone,
        images=arguments.images,
        annotations=arguments.annotations,
        min_votes=arguments.min_votes,
        votes=vote_options_from(arguments),
        corrections=arguments.corrections,
        labels_are_random=arguments.labels_are_random,
        settings=chosen_overrides(arguments, [method], PROFILE),
        variables=_variables(arguments),
        encoding=arguments.encoding,
        seed=arguments.seed,
        device=arguments.device,
    )
    folder = model.folder
    print(f"Fitted {method.title}. The model is in {folder.path}.")
    print(*_quality_lines(folder), *_label_lines(folder, arguments.encoding), sep="\n")
    print(*_reading_lines(model), sep="\n")


def predict(arguments: Namespace) -> None:
    """Write each new row's set."""
    model = fitting.load_model(arguments.model)
    if model.backbone:
        refuse_unused(arguments, ["--variables"], "this model takes pictures")
    else:
        refuse_unused(arguments, ["--images"], "this model takes features")
    refuse_overwriting([arguments.out], [*model.folder.files, *arguments.new, arguments.verified])
    if arguments.out:
        check_replaceable(arguments.out, re.escape(",".join(NEW_SET_COLUMNS)))
    table = model.predict(
        arguments.new,
        arguments.alpha,
        verified=arguments.verified,
        keep_top=not arguments.no_keep_top,
        images=arguments.images,
        variables=_variables(arguments),
        encoding=arguments.encoding,
        device=arguments.device,
    )
    write_table(table, arguments.out)
    sizes = table["size"]
    done = f"{len(table):,} sets, of {sizes.mean():.2f} labels on average."
    choice = Choice(table.attrs["rule"], table.attrs["reason"])
    lines = [*table.attrs["notes"], done, choice.explanation, table.attrs["promise"]]
    if not RULES[choice.rule].uses_labels:
        lines.append(how_to_verify(str(model.folder.path)))
    print(*filter(None, lines), table.attrs["count"], sep="\n", file=sys.stderr)
