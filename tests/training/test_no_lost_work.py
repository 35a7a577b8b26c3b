"""Every command that writes, run over a file of the user's."""

import re
import shutil
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from cpll_core import uniform_candidates
from cpll_core.cli import main as cpll
from cpll_core.data import human
from dashboard.site.cli import main as export
from training.cli.parser import main as train

PROGRAMS = {"cpll": cpll, "cpll-train": train, "cpll-dashboard": lambda words: export(words[1:])}
# These commands only print.
WRITE_NO_PATH_OF_THE_USERS = {
    *("cpll runs", "cpll table", "cpll compare", "cpll data list"),
    "cpll-train tune",
}
NOTES = b"id;label;note\r\n1;class 1;gepr\xfcft\r\n"  # a filled sheet, as Excel saves it
CELL = "--dataset fashion-mnist --epsilon 0.5 --rho 1 --method pico"
QUICK = "--method proden --epochs 1 --workers 1 --device cpu"
FIT = "cpll-train fit f.mat --set epochs=1 --device cpu --out"
SITE = f"cpll-dashboard export site {CELL} --score lac --rule cp-pll --workers 1"
# Each command, the user's file, and what becomes of it. With a *, the command runs once before, and
# the user's file then takes the place of the one that it wrote.
CASES = [
    ("cpll evaluate f.csv --save mine", "mine", "refused"),
    ("cpll predict f.csv --save mine", "mine", "refused"),
    ("cpll predict f.csv --out mine", "mine", "refused"),
    ("cpll narrow f.csv --out mine", "mine", "refused"),
    ("cpll verify f.csv --out mine", "mine", "refused"),
    ("cpll data import cifar10 tiny.npz", "data/cifar10.np*", "kept"),
    ("cpll data download cifar10h", "data/cifar10h-counts.npy", "kept"),
    (f"cpll-train run --data f.mat {QUICK} --out trained", "trained/**/*.npz", "kept"),
    (f"cpll-train grid --dataset cifar10 --epsilon 0.1 --rho 1 {QUICK}", "runs/**/*.npz", "kept"),
    ("cpll-train check --report mine", "mine", "refused"),
    ("cpll-train example photos", "photos/labels.csv", "refused"),
    (f"{FIT} other", "other/model.json", "refused"),
    (f"{FIT} model", "model/verified.csv", "untouched"),
    ("cpll verify model", "model/verified.csv", "extended"),
    (f"{FIT} model --corrections fixed.csv", "model/corrections.csv", "kept"),
    ("cpll-train predict model f.mat --device cpu --out mine", "mine", "refused"),
    (SITE, "site/cpll/0123456789ab.js", "untouched"),
    (SITE, "site/index.html", "refused"),
]


def run(command):
    program, *words = command.split()
    return PROGRAMS[program](words)


def commands_of(program, capsys):
    with pytest.raises(SystemExit):
        run(f"{program} --help")
    listed = capsys.readouterr().out.partition("  COMMAND\n")[2]
    return {f"{program} {name}" for name in re.findall(r"^    ([a-z]+)", listed, re.M)}


@pytest.fixture
def inputs(tmp_path, monkeypatch, simulate, mat_file, tiny_cifar, made_up_votes):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(human, "downloaded", lambda *_: nullcontext([made_up_votes]))
    monkeypatch.setattr(
        "cpll_core.readers.examples.mat._crashes_the_reader", lambda path: False
    )  # slow
    shutil.copy(mat_file, "f.mat")
    probs, labels = simulate(200, 4)
    names = np.array([f"class {number}" for number in range(1, 5)])
    cells = ["|".join(names[row]) for row in uniform_candidates(labels, 4, 0.3)]
    pd.DataFrame(probs, columns=names).assign(candidates=cells).to_csv("f.csv", index=False)
    Path("fixed.csv").write_text("id,correction\n2,class 2\n")


def test_no_command_is_left_out(capsys):
    programs = ("cpll", "cpll data", "cpll-train")
    commands = set().union(*(commands_of(program, capsys) for program in programs))
    assert {"cpll evaluate", "cpll data import", "cpll-train fit"} <= commands
    untried = {name for name in commands if not any(c.startswith(f"{name} ") for c, *_ in CASES)}
    assert untried == WRITE_NO_PATH_OF_THE_USERS


def test_every_command_that_writes_leaves_the_users_file_whole(inputs, capsys):
    for command, name, fate in CASES:
        if "*" in name:
            assert run(command) == 0, command
        path = next(Path().glob(name)) if "*" in name else Path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(NOTES)
        capsys.readouterr()

        assert run(command) == (1 if fate == "refused" else 0), command
        if fate == "refused":
            assert re.search(f"error: .*{path.parts[0]}", capsys.readouterr().err), command
        if fate == "kept":
            (path,) = path.parent.glob(f"{path.name}.*.replaced")
        content = path.read_bytes()
        assert content.startswith(NOTES), command
        assert (len(content) > len(NOTES)) == (fate == "extended"), command
