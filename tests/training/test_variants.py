"""Runs with different settings are different methods, and no run replaces another."""

import json

import numpy as np
import pytest

from cpll_core import InputError, list_runs, load_run
from cpll_core.cli import main as cpll
from cpll_core.files.npz import read_npz
from cpll_core.files.storage import user_runs_folder
from cpll_core.runs.catalog import scan_runs
from cpll_core.runs.run import run_path
from cpll_core.runs.run_file import read_meta
from training.cli.parser import main


@pytest.fixture
def train(mat_file, capsys, monkeypatch):
    monkeypatch.setattr("cpll_core.readers.examples.mat._crashes_the_reader", lambda path: False)

    def command(flags, methods="proden"):
        words = f"--method {methods} --epochs 1 --device cpu {flags}".split()
        assert main(["run", "--data", str(mat_file), *words]) == 0
        return capsys.readouterr().out

    return command


def seeds_by_name():
    return list_runs().query("source == 'user'").groupby("name")["seed"].agg(sorted).to_dict()


def contents():
    return {path: path.read_bytes() for path in user_runs_folder().rglob("*") if path.is_file()}


def as_an_earlier_release_stored_them():
    """With no record of the variant, and under the one name that all settings shared."""
    for path in list(user_runs_folder().rglob("*.npz")):
        meta = {key: value for key, value in read_meta(path).items() if "variant" not in key}
        arrays = read_npz(path) | {"meta": np.frombuffer(json.dumps(meta).encode(), np.uint8)}
        path.unlink()
        np.savez(run_path(user_runs_folder(), meta), **arrays)


def test_an_ablation_is_a_second_method_and_the_first_keeps_its_seeds(train, capsys):
    train("--seeds 0 1 2")
    assert seeds_by_name() == {"PRODEN": [0, 1, 2]}
    before = contents()
    train("--seeds 0 1 --set relu=true")
    assert before.items() <= contents().items()
    assert seeds_by_name() == {"PRODEN": [0, 1, 2], "PRODEN (relu=true)": [0, 1]}
    assert load_run("my-set", "proden~relu=true").meta["settings"]["relu"]
    assert "relu" not in load_run("my-set", "proden").meta["settings"]
    assert cpll(["table", "--dataset", "my-set", "--method", "proden"]) == 0
    assert capsys.readouterr().out.count("PRODEN") == 2


def test_a_sweep_trains_each_combination_that_a_method_reads_once(train):
    sweep = "--set beta=1,2,1 hidden=4,8"
    assert "6 to train" in train(sweep, "proden lws")
    assert "0 to train" in train(sweep, "proden lws")
    assert len(seeds_by_name()) == len(contents()) == 6
    assert "LWS (beta=1.0 hidden=4)" in seeds_by_name()
    with pytest.raises(InputError, match="Give method, one of: proden~hidden=4, "):
        load_run("my-set", "proden")


def test_the_user_names_a_variant_and_one_name_never_hides_two_settings(train):
    train("--name Wide --set hidden=200")
    assert seeds_by_name() == {"PRODEN (wide)": [0]}
    train("--name wide --set hidden=300 --seeds 0 1")
    assert seeds_by_name() == {
        "PRODEN (wide hidden=200)": [0],
        "PRODEN (wide hidden=300)": [0, 1],
    }


def test_runs_of_an_earlier_release_are_told_apart_and_not_trained_again(train):
    train("--seeds 0 1 --set relu=true")
    train("--seeds 2")
    as_an_earlier_release_stored_them()
    before = contents()
    assert seeds_by_name() == {"PRODEN": [2], "PRODEN (relu=true)": [0, 1]}
    assert "1 to train, 2 finished" in train("--seeds 0 1 2 --set relu=true")
    assert "2 to train, 1 finished" in train("--seeds 0 1 2")
    assert list(seeds_by_name().values()) == [[0, 1, 2], [0, 1, 2]]
    assert before.items() <= contents().items()


def test_a_variant_stands_beside_the_shipped_run_and_the_ceilings_is_not_ranked(tiny_cifar):
    command = "run --dataset cifar10 --epsilon 0.1 --method proden supervised --epochs 11"
    assert main([*command.split(), "--workers", "1", "--device", "cpu"]) == 0
    found = scan_runs().where(source="user")
    assert [(entry.name, entry.is_rival) for entry in found] == [
        ("PRODEN (epochs=11)", True),
        ("Supervised (epochs=11)", False),
    ]
    assert load_run("cifar10", "proden", 0.1).meta["source"] == "shipped"
    assert load_run("cifar10", "proden", 0.1, epochs=11).meta["source"] == "user"


def test_seeds_trained_before_an_edit_of_the_code_are_kept_apart(train, tmp_path):
    code = "from training.methods.proden import Proden\nclass Mine(Proden):\n    version = 1\n"
    (tmp_path / "mine.py").write_text(code)
    train("--seeds 0 1", f"{tmp_path}/mine.py:Mine")
    (tmp_path / "mine.py").write_text(code.replace("1", "2"))
    train("--seeds 0", f"{tmp_path}/mine.py:Mine")
    found = {"code=" in name: seeds for name, seeds in seeds_by_name().items()}
    assert found == {False: [0], True: [1]}
