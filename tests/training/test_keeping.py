"""Training loses no finished run, and mixes no two data sets."""

import errno
import os
import re
import zipfile

import numpy as np
import pytest
import scipy.io

from cpll_core import list_runs, uniform_candidates
from cpll_core.errors import DamagedRunWarning
from cpll_core.files.storage import user_runs_folder
from training.cli.parser import main
from training.engine.checkpoints import Checkpointer
from training.jobs import job as jobs


@pytest.fixture
def train(tmp_path, rng):
    def on(classes=3, flags=""):
        path = tmp_path / str(classes) / "data.mat"
        if not path.exists():
            path.parent.mkdir()
            labels = np.arange(90) % classes
            data = np.eye(6)[labels] + rng.normal(0, 0.1, (90, 6))
            mask = uniform_candidates(labels, classes, 0.2) * 1.0
            scipy.io.savemat(path, {"data": data, "partial_target": mask, "target": labels + 1})
        options = f"--method proden --epochs 3 --workers 1 --device cpu {flags}"
        return main(["run", "--data", str(path), *options.split()])

    return on


def stored():
    return sorted(path for path in user_runs_folder().rglob("*") if path.is_file())


def test_retraining_on_a_full_disk_keeps_the_finished_run(train, monkeypatch):
    def full(*arguments, **options):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    assert train() == 0
    (run,) = stored()
    before = run.read_bytes()
    monkeypatch.setattr(jobs, "write_run", full)
    monkeypatch.setattr(jobs.Job, "is_finished", lambda job, folder: False)
    assert train() == 1
    assert run.read_bytes() == before


def test_two_files_of_one_name_are_two_data_sets(train):
    assert train(3, "--seeds 0") == train(5, "--seeds 1") == 0
    with pytest.warns(DamagedRunWarning, match="come from different data"):
        runs = list_runs().query("source == 'user'")
    assert runs["dataset"].nunique() == 2
    assert runs.query("dataset == 'data'")["seed"].tolist() == [1]


def test_a_damaged_run_is_trained_again_and_leftovers_go(train, capsys):
    assert train() == 0
    (run,) = stored()
    content = bytearray(run.read_bytes())
    with zipfile.ZipFile(run) as archive:
        outputs = archive.getinfo("gaps.npy")
    content[outputs.header_offset + outputs.compress_size] ^= 1
    run.write_bytes(content)
    run.with_name(f".{run.name}.0123.partial").touch()
    capsys.readouterr()
    assert train() == 0
    assert "1 to train" in capsys.readouterr().out
    assert [path.suffix for path in stored()] == [".npz", ".replaced"]


def test_a_folder_that_cannot_be_written_is_named_before_training(train, tmp_path, capsys):
    (tmp_path / "file").touch()
    assert train(flags=f"--out {tmp_path / 'file' / 'runs'}") == 1
    assert f"Nothing can be written in {tmp_path / 'file' / 'runs'}" in capsys.readouterr().err


def test_a_checkpoint_with_other_settings_is_named_with_the_flags_that_resume_it(
    train, monkeypatch, capsys, caplog
):
    with monkeypatch.context() as patch:
        patch.setattr(Checkpointer, "discard", lambda self: None)
        assert train(flags="--checkpoint-seconds 0 --set dropout=0.3 relu=true") == 0
    checkpoint, run = sorted(stored(), key=lambda path: path.suffix)
    run.unlink()
    capsys.readouterr()
    assert train(flags="--dry-run") == 0
    (flags,) = re.findall(rf"{checkpoint.name}.* with: (.*)", capsys.readouterr().out)
    assert flags == "--set dropout=0.3 relu=true"
    caplog.set_level("INFO")
    assert train(flags=flags) == 0
    assert "Resuming after epoch 3" in caplog.text
