"""A command loses no file, and writes where it was told to."""

import os
import subprocess
import sys

import pandas as pd
import pytest

from cpll_core import load_predictor, load_run, save_run
from cpll_core.cli import main
from cpll_core.cli.writing import write_table


@pytest.fixture
def predict(simulate, tmp_path, monkeypatch):
    probs, labels = simulate(60, 3)
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(probs, columns=list("abc")).assign(label=labels).to_csv("f.csv")
    return lambda flags: main(["predict", "f.csv", *flags.split()])


def test_sets_never_replace_a_predictor(predict, tmp_path):
    assert predict("--save p.json") == 0
    saved = (tmp_path / "p.json").read_bytes()
    (tmp_path / "link.csv").symlink_to("p.json")
    for flags in ("--predictor p.json --out p.json", "--predictor p.json --out link.csv"):
        assert predict(flags) == 1
    assert predict("--save p.json --out ./p.json") == 1
    assert (tmp_path / "p.json").read_bytes() == saved


def test_a_link_and_a_pipe_stay_what_they_are(predict, tmp_path):
    (tmp_path / "link.csv").symlink_to("real.csv")
    assert predict("--out link.csv") == 0
    assert (tmp_path / "link.csv").is_symlink()
    os.mkfifo(pipe := tmp_path / "pipe")
    reading_end = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    assert predict("--out pipe") == 0
    assert os.read(reading_end, 100_000) == (tmp_path / "real.csv").read_bytes()
    os.close(reading_end)
    assert pipe.is_fifo()


def test_csv_is_not_written_under_a_spreadsheets_name(predict, tmp_path, capsys):
    assert predict("--out sets.xlsx") == 1
    assert "name it sets.csv" in capsys.readouterr().err
    assert not (tmp_path / "sets.xlsx").exists()


def test_a_run_with_a_flipped_byte_is_named_and_the_table_goes_on(capsys):
    path = save_run("cifar10", "mine", epsilon=0.3, probs=load_run("cifar10", "cwe", 0.3).probs)
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
    cell = "--dataset cifar10 --epsilon 0.3 --rho 1 --method mine proden --splits 1"
    assert main(f"table {cell}".split()) == 0
    printed = capsys.readouterr()
    assert path.name in printed.err
    assert "proden" in printed.out.lower()


def test_redirected_output_under_a_windows_code_page():
    done = subprocess.run(
        [sys.executable, "-m", "cpll_core", "evaluate", "--help"],
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
        capture_output=True,
        check=True,
    )
    assert not done.stdout.decode().isascii()


def test_an_earlier_result_is_replaced_unless_it_is_read_only(predict, tmp_path, capsys):
    sets = tmp_path / "sets.csv"
    assert predict("--out sets.csv") == 0
    first = sets.read_bytes()
    sets.touch()
    sets.chmod(0o444)
    assert predict("--out sets.csv --alpha 0.3") == 1
    assert "read-only" in capsys.readouterr().err
    sets.chmod(0o640)
    assert predict("--out sets.csv --alpha 0.3") == 0
    assert sets.read_bytes() != first
    assert sets.stat().st_mode & 0o777 == 0o640
    assert not list(tmp_path.glob("*.replaced"))


def test_a_table_that_people_fill_in_is_kept_when_it_is_replaced(tmp_path):
    path = tmp_path / "narrowed.csv"
    table = pd.DataFrame({"id": ["a"], "correction": [""]})
    write_table(table, path, ["cat"])
    write_table(table, path, ["cat"])
    assert not list(tmp_path.glob("*.replaced"))
    path.write_text("id,correction\na,cat\n")
    with pytest.warns(UserWarning, match="is kept as"):
        write_table(table, path, ["cat"])
    assert [kept.read_text() for kept in tmp_path.glob("*.replaced")] == ["id,correction\na,cat\n"]


@pytest.mark.parametrize(
    "flags",
    [
        "--predictor p.json --save q.json",
        "--predictor p.json --alpha 0.3",
        "--predictor p.json --alpha=0.1",
        "--predictor p.json --offsets",
        "--min-votes 2",
        "--leave-out Skip",
        "--penalty 0.1",
    ],
)
def test_a_flag_with_no_effect_is_refused(predict, capsys, flags):
    assert predict("--save p.json") == 0
    assert predict(flags) == 1
    assert "would have no effect" in capsys.readouterr().err


def test_offsets_reach_the_saved_predictor(predict, tmp_path, capsys):
    assert predict("--offsets --save p.json") == 0
    assert len(load_predictor(tmp_path / "p.json").offsets) == 3
    assert "Promise: " in capsys.readouterr().err
