"""Packing runs for shipping."""

import numpy as np
from numpy.testing import assert_array_equal

from cpll_core import load_run, save_run
from cpll_core.runs.run_file import read_run, write_run
from tools.pack import main, pack_run

META = {"dataset": "toy", "profile": "frozen", "method": "m", "epsilon": 0.5, "rho": 1}
META |= {"seed": 0, "epochs": 3}


def test_pack_copies_every_run_smaller_and_with_the_same_top_labels(tmp_path, capsys):
    exact = tmp_path / "exact"
    logits = np.log(load_run("fashion-mnist", "pico", 0.5).probs)
    paths = [
        save_run("fashion-mnist", name, epsilon=0.5, logits=logits, folder=exact) for name in "ab"
    ]
    assert main([str(exact), str(tmp_path / "packed")]) == 0
    assert "2 runs" in capsys.readouterr().out
    for path in paths:
        copy = tmp_path / "packed" / path.relative_to(exact)
        assert copy.stat().st_size < path.stat().st_size / 2
        assert_array_equal(read_run(copy).probs.argmax(1), logits.argmax(1))
    assert main([str(exact), str(tmp_path / "packed")]) == 0
    copy.write_bytes(path.read_bytes())
    assert main([str(exact), str(tmp_path / "packed")]) == 1
    assert copy.read_bytes() == path.read_bytes()
    assert main([str(exact), str(exact)]) == 1
    assert "another folder" in capsys.readouterr().err


def test_packing_barely_moves_set_sizes(simulate, tmp_path):
    """Like PiCO's, these outputs have many labels close together, which rounding could tie."""
    probs, labels = simulate(4000, 30, sharpness=0.5)
    logits = np.log(probs) + 6 * np.eye(30)[np.where(np.arange(4000) % 3, labels, 0)]
    meta = META | {"class_names": list(map(str, range(30)))}
    report = pack_run(write_run(tmp_path / "exact", logits, labels, meta), tmp_path / "packed")
    assert report["top1_changes"] == 0
    assert 0 < report["size_shift"] < 0.03
