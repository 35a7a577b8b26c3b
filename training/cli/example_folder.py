"""A folder of ambiguously labelled pictures, made of the shipped Fashion-MNIST test set."""

import shlex
from argparse import Namespace

import numpy as np
import pandas as pd
from PIL import Image

from cpll_core.data.candidates import uniform_candidates
from cpll_core.data.registry import dataset_spec
from cpll_core.data.store import load_pictures
from cpll_core.errors import InputError
from cpll_core.files.export import to_csv
from cpll_core.seeding import stream

DATASET = "fashion-mnist"
EPSILON = 0.2
FEWEST_PICTURES = 30
MOST_PICTURES = 8000


def write_example(arguments: Namespace) -> None:
    """Write pictures with their labels.csv, a sixth as many new ones, and truth.csv."""
    folder = arguments.folder.expanduser()
    count = arguments.pictures
    if not FEWEST_PICTURES <= count <= MOST_PICTURES:
        raise InputError(f"Ask for {FEWEST_PICTURES} to {MOST_PICTURES:,} pictures, not {count}.")
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise InputError(f"{folder} exists. Name a new or an empty folder.")
    pictures = np.asarray(load_pictures(DATASET))
    names = np.array(dataset_spec(DATASET).class_names)
    rows = stream(0, "example").permutation(len(pictures))[: count + count // 6]
    labels = rows * len(names) // len(pictures)  # the canonical order is by class, and balanced
    files = [f"{'pictures' if i < count else 'new'}/{i:04}.png" for i in range(len(rows))]
    for file, row in zip(files, rows, strict=True):
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pictures[row].squeeze()).save(folder / file)
    candidates = uniform_candidates(labels[:count], len(names), EPSILON)
    listed = ["|".join(names[row]) for row in candidates]
    tables = {
        "labels.csv": pd.DataFrame({"file": files[:count], "candidates": listed}),
        "truth.csv": pd.DataFrame({"file": files, "truth": names[labels]}),
    }
    for name, table in tables.items():
        (folder / name).write_text(to_csv(table), encoding="utf-8")
    print(
        f"Wrote {count:,} pictures of Fashion-MNIST (Xiao, Rasul and Vollgraf 2017), with "
        f"candidates drawn at ε = {EPSILON}, and {len(rows) - count:,} more in {folder / 'new'}. "
        "truth.csv has their labels, to check your answers against.\n"
        f"Next: cpll-train fit {shlex.quote(str(folder / 'labels.csv'))} --out clothes"
    )
