"""From CIFAR-10 training pictures, saved as files, to a model and its sets.

python benchmarks/own_pictures.py sets     # needs `cpll data download cifar10n`
python benchmarks/own_pictures.py copies   # near copies, and distinct pictures
python benchmarks/own_pictures.py wide     # ways to give the backbone a wide picture
python benchmarks/own_pictures.py speed    # CPU time beside the bare backbone's
python benchmarks/own_pictures.py memory   # the peak of fit and of predict, on 6,000 pictures
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from PIL import Image, ImageOps

from cpll_core import CalibrationWarning, uniform_candidates
from cpll_core.data import load_dataset
from cpll_core.data.store import load_pictures
from cpll_core.readers.examples.copies import fingerprint, group_copies
from cpll_core.seeding import stream
from cpll_core.trials.folder_sets import folder_calibration
from cpll_core.trials.narrowed import narrow_outputs
from training.data.backbones import BACKBONES
from training.data.human import human_candidates
from training.fitting import Model, fit
from training.fitting.embedding import CPU_BATCH, embed_files, load_network
from training.recipe import USUAL_BACKBONE

FITTED = 600
NEW = 1000
VERIFIED = 100
SAMPLES = 5
DRAWS = 50
MANY = 6000
CPU = torch.device("cpu")


class Pictures:
    """Random training pictures as files, with both kinds of candidates."""

    def __init__(self, folder: Path, count: int, size: tuple[int, int] | None = None) -> None:
        data = load_dataset("cifar10")
        rows = stream(0, "own pictures").permutation(len(data.y_train))[:count]
        self.folder = folder
        self.rows = rows
        self.labels = data.y_train[rows]
        self.names = np.array(data.class_names)
        self.files = [folder / f"{row}.{'jpg' if size else 'png'}" for row in rows]
        self.uniform = uniform_candidates(self.labels, len(self.names), 0.3)
        folder.mkdir()
        for file, row in zip(self.files, rows, strict=True):
            picture = Image.fromarray(data.x_train[row])
            (picture.resize(size) if size else picture).save(file)

    def table(self, chosen: np.ndarray, candidates: np.ndarray) -> Path:
        listed = ["|".join(self.names[row]) for row in candidates[chosen]]
        files = [self.files[row].name for row in chosen]
        table = pd.DataFrame({"file": files, "candidates": listed})
        table.to_csv(self.folder / "labels.csv", index=False)
        return self.folder / "labels.csv"


def measure(
    model: Model, labels: np.ndarray, new_probs: np.ndarray, new_labels: np.ndarray, seed: int
) -> pd.Series:
    """The means over draws of the verified rows. Narrowing's coverage is on the other rows."""
    rng = stream(seed, "verified")
    draws = []
    for _ in range(DRAWS):
        is_verified = rng.permutation(FITTED) < VERIFIED
        outputs = replace(model.folder.held_out, labels=np.where(is_verified, labels, -1))
        measured = {"top-1": np.mean(new_probs.argmax(axis=1) == new_labels)}
        for name, keep_top in (("", False), (", top kept", True)):
            sets = folder_calibration(outputs, keep_top).predictor(0.1).predict(new_probs)
            measured[f"coverage{name}"] = sets[np.arange(NEW), new_labels].mean()
            measured[f"size{name}"] = sets.sum(axis=1).mean()
        narrowed = narrow_outputs(outputs, 0.05)
        wrong = narrowed.best != labels
        measured |= {
            "candidates": outputs.candidates.sum(axis=1).mean(),
            "narrowed size": narrowed.sets.sum(axis=1).mean(),
            "narrowed coverage": narrowed.sets[np.arange(FITTED), labels][~is_verified].mean(),
            "one label": np.mean(narrowed.sets.sum(axis=1) == 1),
            "wrong in first tenth": wrong[narrowed.order[: FITTED // 10]].sum() / wrong.sum(),
        }
        draws.append(measured)
    return pd.DataFrame(draws).mean()


def sets(work: Path, backbone: str) -> None:
    pictures = Pictures(work / "pictures", FITTED + NEW)
    features = embed_files(pictures.files, BACKBONES[backbone], CPU).features
    kinds = {"people's": human_candidates()[pictures.rows], "uniform, ε = 0.3": pictures.uniform}
    for kind, candidates in kinds.items():
        samples = []
        for seed in range(SAMPLES):
            fitted, new = np.split(stream(seed, "sample").permutation(FITTED + NEW), [FITTED])
            out = tempfile.mkdtemp(dir=work)
            model = fit(pictures.table(fitted, candidates), out, backbone=backbone, seed=seed)
            assert model.class_names == tuple(pictures.names)
            new_probs = model.probs(features[new])
            labels = pictures.labels
            samples.append(measure(model, labels[fitted], new_probs, labels[new], seed))
        summary = pd.DataFrame(samples).agg(["mean", "min", "max"]).T.round(3)
        print(f"{kind}: {SAMPLES} samples of {FITTED} pictures", summary, sep="\n", flush=True)


def copies(work: Path, backbone: str) -> None:
    """Three versions of each picture with one random label, and then pictures that all differ."""
    fashion = np.asarray(load_pictures("fashion-mnist")).squeeze()
    rng = stream(0, "copies")
    rows = []
    for number, pixels in enumerate(rng.permutation(fashion)[:200]):
        picture = Image.fromarray(pixels)
        picture.save(work / f"{number}-whole.png")
        picture.save(work / f"{number}-resaved.jpg", quality=60)
        picture.resize((60, 60)).save(work / f"{number}-resized.jpg", quality=80)
        label = rng.choice(list("abcd"))
        rows += [(file.name, label) for file in sorted(work.glob(f"{number}-*"))]
    pd.DataFrame(rows, columns=["file", "candidates"]).to_csv(work / "labels.csv", index=False)
    folder = fit(work / "labels.csv", work / "model", backbone=backbone).folder
    rate = folder.about["quality"]["covering_rate"]
    print(f"200 pictures, three times each: {len(set(folder.groups))} groups")
    print(f"Covering rate on four random labels: {rate:.3f}, where chance is 0.250")
    for name, pool in (("Fashion-MNIST", fashion), ("CIFAR-10", load_dataset("cifar10").x_test)):
        for count, samples in ((FITTED, 10), (len(pool), 1)):
            shares = []
            for _ in range(samples):
                chosen = map(Image.fromarray, rng.permutation(pool)[:count])
                groups = group_copies([fingerprint(each.convert("RGB")) for each in chosen])
                shares.append(np.mean(np.bincount(groups)[groups] > 1))
            print(f"{count:,} of {name}: {np.mean(shares):.2%} grouped, at most {max(shares):.2%}")


def wide(work: Path, backbone: str) -> None:
    """Held-out top-1, with each subject at a random place on a background three times as wide."""
    pictures = Pictures(work / "pictures", 300)
    rng = stream(0, "wide")
    scenes = []
    for file in pictures.files:
        scene = Image.fromarray(rng.integers(90, 160, (3, 8, 3), dtype=np.uint8)).resize((288, 96))
        scene.paste(Image.open(file).resize((96, 96)), (int(rng.integers(193)), 0))
        scenes.append(scene)
    ways = {
        "centre square": lambda scene: ImageOps.fit(scene, (96, 96)),
        "squeezed to a square": lambda scene: scene.resize((288, 288)),
        "padded to a square": lambda scene: ImageOps.pad(scene, (288, 288), color="grey"),
        "whole, in its own shape": lambda scene: scene,
    }
    for name, prepare in ways.items():
        for scene, file in zip(scenes, pictures.files, strict=True):
            prepare(scene).save(file)
        table = pictures.table(np.arange(len(scenes)), pictures.uniform)
        probs = fit(table, tempfile.mkdtemp(dir=work), backbone=backbone).folder.held_out.probs
        print(f"{name}: {np.mean(probs.argmax(axis=1) == pictures.labels):.3f}", flush=True)


def cpu_seconds(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def speed(work: Path, backbone: str) -> None:
    torch.set_num_threads(1)
    small = Pictures(work / "small", FITTED + 200)
    large = Pictures(work / "large", 48, (4000, 3000))
    table = small.table(np.arange(FITTED), small.uniform)
    os.environ["CPLL_DATA"] = str(work / "cache")
    warnings.simplefilter("ignore", CalibrationWarning)
    record = BACKBONES[backbone]
    network = load_network(record, CPU)
    batch = torch.rand(CPU_BATCH, 3, record.side, record.side)
    torch.optim.SGD([torch.zeros(1)])  # start-up: the first optimiser imports much of torch

    def compare(title: str, count: int, timed: Callable[[], object]) -> None:
        """The bare backbone runs half before and half after, since a machine's pace drifts."""

        @torch.no_grad()
        def half() -> None:
            for _ in range(count // CPU_BATCH // 2):
                record.embed(network, batch)

        before, ours, after = map(cpu_seconds, (half, timed, half))
        bare = (before + after) * count / (count // CPU_BATCH // 2 * 2 * CPU_BATCH)
        print(f"{title}: {ours:.1f} s, bare {bare:.1f} s, {ours / bare:.2f}×", flush=True)

    models = []
    options = {"backbone": backbone, "device": "cpu"}
    compare("fit, 600", FITTED, lambda: models.append(fit(table, work / "model", **options)))
    compare("predict, 200", 200, lambda: models[0].predict(small.files[FITTED:], device="cpu"))
    compare("predict, 48 of 12 MP", 48, lambda: models[0].predict(large.folder, device="cpu"))


def memory(work: Path, backbone: str) -> None:
    pictures = Pictures(work / "pictures", MANY, (640, 480))
    for file in pictures.files[:3]:  # some of 50 megapixels
        Image.open(file).resize((8660, 5774)).save(file)
    table = pictures.table(np.arange(MANY), pictures.uniform)
    commands = (
        ["fit", table, "--out", work / "model", "--backbone", backbone],
        ["predict", work / "model", pictures.folder, "--out", work / "sets.csv"],
    )
    for command in commands:  # predict finds the features that fit cached
        child = subprocess.Popen(
            [sys.executable, "-m", "training", *command, "--device", "cpu"],
            env=os.environ | {"CPLL_DATA": str(work / "cache")},
        )
        _, status, usage = os.wait4(child.pid, 0)
        assert status == 0
        seconds = usage.ru_utime + usage.ru_stime
        print(f"{command[0]}: {usage.ru_maxrss * 1024 / 1e9:.2f} GB, {seconds:.0f} s", flush=True)


if __name__ == "__main__":
    parts = {"sets": sets, "copies": copies, "wide": wide, "speed": speed, "memory": memory}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=list(parts))
    parser.add_argument("--backbone", choices=list(BACKBONES), default=USUAL_BACKBONE)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        parts[arguments.part](Path(folder), arguments.backbone)
