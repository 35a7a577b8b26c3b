"""A method in a user's own file, on a user's own data, by the commands alone."""

import json
import pickle
import re
import shlex
import sys

import numpy as np
import pytest
import scipy.io

from cpll_core import list_runs, load_run
from cpll_core.cli import main as cpll
from cpll_core.files.storage import user_runs_folder
from training.check import report
from training.cli.parser import main
from training.data import problems
from training.jobs import lookup, slurm
from training.jobs.job import Execution, cell_job
from training.jobs.own_data import OwnData
from training.jobs.tuning import Attempt

MINE = """
from helpers_of_mine import SCALE
from training.methods import Method

class Ours(Method):
    title = "Ours v2"
    own_settings = {"sign": 1.0}
    uses_strong_view = False

    def loss(self, batch):
        inside = (self(batch.weak).softmax(1) * self.candidates[batch.index]).sum(1)
        return -SCALE * self.own.sign * (inside + 1e-6).log().mean()

class Cavl(Ours):
    pass

class Buggy(Ours):
    def loss(self, batch):
        return batch.missing
"""


@pytest.fixture(autouse=True)
def mine(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(MINE)
    (tmp_path / "helpers_of_mine.py").write_text("SCALE = 1")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(lookup, "_loaded", {})
    yield tmp_path / "mine.py"
    for name in ("mine", "helpers_of_mine"):
        sys.modules.pop(name, None)


@pytest.fixture
def train(mat_file, capsys):
    def command(words, status=0):
        name, *flags = shlex.split(words)
        assert main([name, "--data", str(mat_file), "--device", "cpu", *flags]) == status
        return "".join(capsys.readouterr())

    return command


def test_it_goes_through_tune_run_and_compare(train, capsys):
    tuned = train("tune --method mine.py:Ours --set sign=-1,1 epochs=8")
    (flags,) = re.findall(r"Best for ours-v2, by approximated-accuracy: (.*)", tuned)
    assert flags == "--set sign=1.0 epochs=8"
    train(f"run --method mine.py:Ours proden --seeds 0 1 {flags}")
    run = load_run("my-set", "ours-v2")
    assert (run.meta["name"], run.meta["own_settings"]) == ("Ours v2", {"sign": 1.0})
    assert run.accuracy > 0.9
    assert cpll(["compare", "--dataset", "my-set"]) == 0
    assert {"Ours v2", "PRODEN"} <= set(re.findall("Ours v2|PRODEN", capsys.readouterr().out))
    assert cpll(["table", "--dataset", "my-set", "--metric", "fair_size"]) == 0
    caption = capsys.readouterr().out.splitlines()[-2]
    assert "score lac; rule matched coverage;" in caption
    assert caption.endswith("splits 1.")


def test_an_edit_is_noticed_but_not_a_comment_or_a_move(train, mine):
    command = "run --method mine.py:Ours --epochs 1"
    train(command)
    moved = mine.with_name("moved.py")
    moved.write_text(MINE + "# a remark\n")
    assert "0 to train" in train(command.replace("mine", "moved"))
    assert "1 to train" in train(f"{command} --set sign=2 --dry-run")
    mine.with_name("helpers_of_mine.py").write_text("SCALE = 2")
    assert "code has changed" in train(f"{command} --dry-run")
    mine.with_name("helpers_of_mine.py").write_text("SCALE = 1")
    before = load_run("my-set", "ours-v2").meta["losses"]
    mine.write_text(MINE.replace("-SCALE", "+SCALE"))
    assert "code has changed" in train(command)
    assert load_run("my-set", "ours-v2").meta["losses"][0] < 0 < before[0]


def test_a_module_and_a_namesake_of_ours(train):
    train("run --method mine:Cavl mine.py:Ours --epochs 1")
    assert list_runs().query("source == 'user'")["name"].tolist() == ["Cavl-mine", "Ours v2"]


def test_a_slurm_node_loads_the_planned_code_or_none(tiny_cifar, mine):
    job = cell_job("cifar10", "mine.py:Ours", 0.9, overrides={"epochs": 1})
    task = pickle.dumps(slurm.Task(job, Execution(user_runs_folder(), "cpu")))
    lookup._loaded.clear()
    mine.write_text(MINE.replace("1e-6", "1e-5"))
    with pytest.raises(ValueError, match="changed after this run was planned"):
        pickle.loads(task)()
    mine.write_text(MINE)
    assert pickle.loads(task)().exists()


def test_grid_and_check_take_it(mine, capsys, monkeypatch):
    assert main(["grid", "--method", "mine.py:Ours", "baselines", "--dry-run"]) == 0
    assert f"{7 * 33} to train" in capsys.readouterr().out
    brief = report.ON_CPU | {"epochs": 2}
    monkeypatch.setitem(report.SIZES, "cpu", report.Size(256, brief, brief))
    monkeypatch.setattr("training.check.speed.ROUND_SECONDS", 0.001)
    flags = "--method mine.py:Ours --device cpu --no-compile --report report.json"
    main(["check", *flags.split()])
    found = json.loads(mine.with_name("report.json").read_text())
    assert (found["methods"][0]["resume_error"], found["methods"][0]["title"]) == (0, "Ours v2")
    assert found["grid_seconds"]["frozen"] > 0


def test_a_bug_is_shown_with_its_line(train, mine, caplog):
    train("run --method mine.py:Buggy", status=1)
    assert "has no attribute 'missing' (mine.py, line 19)" in caplog.text
    with pytest.raises(ValueError) as raised:  # from a line of ours, which is not the user's bug
        load_run("no such data", "proden")
    assert "(test_own_methods.py, line" in lookup.explain(raised.value)
    mine.write_text("import numpy\nimport nothing_like_it")
    assert "'nothing_like_it' (mine.py, line 2)" in train("run --method mine.py:Ours", status=1)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("run --method none.py:Ours", "There is no file"),
        ("run --method mine.py:ours", "It has: Ours, Cavl, Buggy"),
        ("run --method mine.py", "as file.py:Class"),
        ("run --method mine.py:Ours mine:Ours", "both named 'ours-v2'"),
        ("run --set sign=2", "Unknown setting 'sign'"),
        ("run --set beta=1", "beta is a setting of lws"),
        ("run --set epochs 3", "name=value"),
        ("run --set epochs=2.5", "whole number"),
        ("run --set learning-rate=nan", "takes a number"),
        ("run --method pop --set window=0", "window must be above 0"),
        ("run --set widths=8,16", "no effect in the vectors profile, only in small and paper"),
        ("run --method proden --set mixup=true", "mixup has no effect on proden"),
        ("run --partition short", "--partition would have no effect"),
        ("run --rho 2", "--rho would have no effect"),
        ("tune --device cpu cpu", "a second --device has no effect"),
    ],
)
def test_bad_arguments(train, words, cause):
    assert cause in train(words, status=1)


def test_tuning_and_the_ceiling_with_no_true_label(train, mat_file, caplog):
    parts = scipy.io.loadmat(mat_file)
    scipy.io.savemat(mat_file, {name: parts[name] for name in ("data", "partial_target")})
    tuned = train("tune --method cc lws --set relu=true beta=1 epochs=4 learning_rate=1e-9,0.1")
    assert "top-1" not in tuned
    assert "cc, by approximated-accuracy: --set relu=true epochs=4 learning_rate=0.1" in tuned
    assert "needs true labels" in train("tune --by top-1", status=1)
    train("run --method supervised", status=1)
    assert "some training rows lack one" in caplog.text


def test_tuning_sees_no_calibration_or_test_row(mat_file):
    data = OwnData.read(mat_file, None, None, None)
    training_rows = sorted(data.problem(3).train.index)
    folds = data.tuning_folds(3)
    assert sorted(np.concatenate([fold.test.index for fold in folds])) == training_rows
    assert all(sorted([*fold.train.index, *fold.test.index]) == training_rows for fold in folds)


def test_a_hidden_relu_learns_what_a_line_cannot(train, mat_file, rng):
    data = rng.choice([-1.0, 1.0], (200, 2))
    truth = np.eye(2)[(data.prod(axis=1) > 0) * 1]
    scipy.io.savemat(mat_file, {"data": data, "partial_target": truth, "target": truth})
    assert "--set relu=true" in train("tune --method cc --set relu=false,true epochs=15")


def test_the_ceiling_learns_from_full_sets(tiny_cifar):
    command = "run --dataset cifar10 --epsilon 1 --method supervised --epochs 60 --device cpu"
    assert main(command.split()) == 0
    assert load_run("cifar10", "supervised", 1.0).accuracy > 0.9


def test_a_narrow_resnet_and_a_subset_that_alone_is_extracted(tiny_cifar):
    command = "run --dataset cifar10 --epsilon 0.2 --method proden --epochs 1 --device cpu"
    assert main([*command.split(), "--profile", "paper", "--set", "widths=4,8", "blocks=1"]) == 0
    assert load_run("cifar10", "proden", 0.2).meta["settings"]["widths"] == [4, 8]
    problem = problems.cell_problem("cifar10", 0.2, 2, 0, subset=20)
    assert len(problem.train.pool.values) == 20
    data = problems._pools("cifar10")[0]
    label_of = {image.tobytes(): k for image, k in zip(data.x_train, data.y_train, strict=True)}
    assert [label_of[each.tobytes()] for each in problem.train.values] == list(problem.train_labels)


@pytest.mark.parametrize(("accuracy", "is_said"), [(0.64, True), (0.5, False), (np.nan, False)])
def test_tune_says_when_the_true_labels_choose_otherwise(train, monkeypatch, accuracy, is_said):
    def attempt(job, tried, folds, device):
        chosen = tried["learning_rate"] == 0.1
        top1 = 0.57 if chosen and not np.isnan(accuracy) else accuracy
        return Attempt(job.method, top1, 0, 0, 0.7, 0.6 + 0.1 * chosen, tried)

    monkeypatch.setattr("training.jobs.tuning.attempt", attempt)
    printed = train("tune --method cc --set learning_rate=0.01,0.1")
    assert "by approximated-accuracy: --set learning_rate=0.1\n" in printed
    assert ("0.570 with those, and 0.640 with --set learning_rate=0.01" in printed) == is_said
    assert ("disagree" in printed) == is_said
