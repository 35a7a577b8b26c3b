"""The study of the label-free rules."""

import pandas as pd
import pytest

from tools.validity import main


def test_validity_study(tmp_path, capsys):
    cell = ["--dataset", "fashion-mnist", "--epsilon", "0.5", "--method", "proden"]
    cell += ["--profile", "frozen"]
    assert main([*cell, "--splits", "10", "--details", str(tmp_path / "d.csv")]) == 0
    coverage = pd.read_csv(tmp_path / "d.csv", index_col=["score", "rule"])["coverage"]["lac"]
    assert (
        coverage["cp-pll"]
        < coverage["debiased"]
        < coverage["debiased-safe"]
        < coverage["worst-case"]
    )
    assert coverage["debiased"] == pytest.approx(0.9, abs=0.01)
    assert "the audit's interval holds" in capsys.readouterr().out
