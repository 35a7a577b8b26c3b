"""Fitting a model to a user's rows, and keeping it in a folder."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from cpll_core.checks import UNKNOWN, check_seed, choose
from cpll_core.errors import InputError
from cpll_core.files.storage import check_writable
from cpll_core.models.corrections import keep_corrections
from cpll_core.models.folder import CORRECTIONS, earlier_fit, write_folder
from cpll_core.runs.outputs import Outputs
from cpll_core.trials.label_free import approximated_accuracy, covering_rate
from training.data.backbones import BACKBONES
from training.engine.devices import activate, choose_device
from training.fitting.embedding import THUMBNAILS, open_store
from training.fitting.heads import FOLDS, cross_fit, draw_folds
from training.fitting.model import Model, load_model, pack_heads
from training.fitting.new_rows import is_mat
from training.fitting.rows import picture_rows, vector_rows
from training.fitting.teaching import plan_teaching
from training.jobs.lookup import NamedMethod, find_method
from training.jobs.overrides import all_values, refuse_idle
from training.jobs.settings import settings_for
from training.recipe import USUAL_BACKBONE, USUAL_METHOD, Overrides

PROFILE = "vectors"
FEWEST_ROWS = 2 * FOLDS
LEAST_AGREEMENT = 0.97


def _quality(probs: np.ndarray, candidates: np.ndarray) -> dict[str, float]:
    """Criteria that need no true label, on the rows whose candidates say anything."""
    informative = ~candidates.all(axis=1)
    given = candidates[informative]
    logits = np.log(np.maximum(probs[informative], np.finfo(float).tiny))
    return {
        "covering_rate": covering_rate(logits, given),
        "constant_covering_rate": float(given.mean(axis=0).max()),
        "approximated_accuracy": approximated_accuracy(logits, given),
    }


def fit(
    data: Path | str,
    out: Path | str,
    *,
    method: str | NamedMethod = USUAL_METHOD,
    backbone: str = USUAL_BACKBONE,
    images: Path | str | None = None,
    corrections: Path | str | None = None,
    labels_are_random: bool = False,
    settings: Overrides | None = None,
    variables: Mapping[str, str] | None = None,
    encoding: str | None = None,
    seed: int = 0,
    device: str = "auto",
) -> Model:
    """Cross-fit a model to ambiguously labelled rows, and keep it in the folder `out`.

    `data` is a .mat file, whose parts `variables` can name, or a table with the columns `file` and
    `candidates`, whose pictures are in the folder `images` or in its own. `method` is a name or
    `file.py:Class`, and `settings` changes its settings. `seed` fixes the folds and the training.

    `corrections` is a table of ids and true labels to train on, such as that of `cpll narrow`.
    `labels_are_random` says that the labels in `data` are of a random sample, so they calibrate.
    Fitting into a folder again keeps its verified labels, and never trains on them.
    """
    data = Path(data).expanduser()
    out = Path(out).expanduser()
    seed = check_seed(seed)
    named = find_method(method)
    if named.method_type.sees_labels:
        raise InputError(f"{named.title} trains on true labels. Choose a method for candidates.")
    refuse_idle(settings or {}, [named], PROFILE)
    settings_for(named.record, PROFILE, 2, overrides=settings)  # to fail before long work
    record = choose("backbone", backbone, BACKBONES)
    chosen = choose_device(device)
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file. A model is kept in a folder, so choose another name.")
    earlier = earlier_fit(out)
    check_writable(out if out.exists() else out.resolve().parent)
    activate(chosen)

    about: dict[str, Any] = {"method": named.title, "backbone": None}
    if is_mat(data):
        rows = vector_rows(data, variables)
    else:
        rows = picture_rows(
            data, Path(images or data.parent).expanduser(), encoding, record, chosen
        )
        about |= {"backbone": backbone.strip().lower(), "features": record.cache_name}
    usable = len(set(np.array(rows.digests)[~rows.candidates.all(axis=1)]))
    if usable < FEWEST_ROWS:
        raise InputError(
            f"A fit needs {FEWEST_ROWS} different rows whose candidates rule out some class. "
            f"{data.name} has {usable}."
        )
    given = Path(corrections) if corrections else None
    teaching = plan_teaching(rows, out, earlier, given, labels_are_random, encoding)
    candidates = teaching.candidates(rows.candidates)
    used = settings_for(named.record, PROFILE, len(rows.class_names), overrides=settings)
    informative = candidates.sum(axis=1) < len(rows.class_names)
    folds = draw_folds(rows.digests, informative, seed)
    fitted = cross_fit(rows.features, candidates, folds, named.method_type, used, seed, chosen)
    if fitted.agreement < LEAST_AGREEMENT:
        warnings.warn(
            f"The folder keeps plain layers, which give {named.title}'s own top label on only "
            f"{fitted.agreement:.0%} of the training rows. All figures and sets are those layers'.",
            stacklevel=2,
        )

    about |= {
        "folds": FOLDS,
        "seed": seed,
        "settings": all_values(named.method_type, used),
        "quality": _quality(fitted.held_out, rows.candidates),
        "withheld_labels": teaching.withheld,
    }
    held_out = Outputs(
        probs=fitted.held_out,
        labels=teaching.calibrating,
        class_names=rows.class_names,
        candidates=rows.candidates,
        roles=teaching.roles,
        ids=rows.ids,
    )
    with open_store(THUMBNAILS) as store:
        write_folder(
            out,
            held_out,
            thumbnails=None if is_mat(data) else (store[digest] for digest in rows.digests),
            weights=pack_heads(fitted.heads),
            about=about,
            taught=teaching.training != UNKNOWN,
            digests=rows.digests,
        )
    if (corrected := teaching.newly_corrected != UNKNOWN).any():
        names = np.array(rows.class_names, dtype=object)[teaching.newly_corrected[corrected]]
        keep_corrections(out / CORRECTIONS, np.array(rows.ids, dtype=object)[corrected], names)
    return load_model(out)
