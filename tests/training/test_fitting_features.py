from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from cpll_core import InputError, uniform_candidates
from cpll_core.runs.run_file import read_run
from training.cli.parser import main
from training.fitting import fit, load_model
from training.jobs.own_data import OwnData

NAMES = np.array(["5", "7", "9"])
TRUTH = np.arange(120) % 3


@pytest.fixture
def table(tmp_path, monkeypatch, rng):
    """100 rows in rows.csv, and 20 more in new.csv, whose columns are in another order."""
    monkeypatch.chdir(tmp_path)
    values = (np.eye(3)[TRUTH] + rng.normal(0, 0.1, (120, 3))) * [1e-3, 1, 1e3]
    rows = pd.DataFrame(values, columns=["tiny", "plain", "huge"])
    rows["id"] = [f"sample {row}" for row in range(120)]
    rows[100:].iloc[:, ::-1].to_csv("new.csv", index=False)
    rows["candidates"] = ["|".join(NAMES[row]) for row in uniform_candidates(TRUTH, 3, 0.3)]
    rows[:100].to_csv("rows.csv", index=False)
    return rows


def test_two_commands_go_from_a_table_to_sets_under_its_own_names(table, capsys):
    assert main(["fit", "rows.csv", "--out", "model", "--set", "epochs=6"]) == 0
    assert capsys.readouterr().out.endswith("Read 100 rows of 3 features: tiny, plain, huge.\n")
    assert main(["predict", "model", "new.csv", "--out", "sets.csv"]) == 0
    sets = pd.read_csv("sets.csv", dtype={"best": str})
    assert sets["id"].tolist() == table["id"][100:].tolist()
    assert sets["best"].tolist() == NAMES[TRUTH[100:]].tolist()

    model = load_model("model")
    np.savez("new.npz", features=table.iloc[100:, :3], ids=table["id"][100:].tolist())
    for same in ("new.npz", table[100:]):
        assert model.predict(same).equals(model.predict("new.csv"))
    with pytest.raises(InputError, match="lacks features of the model: 'plain'"):
        model.predict(table.drop(columns="plain"))
    with pytest.raises(InputError, match="--backbone would have no effect"):
        fit("rows.csv", "other", backbone="resnet18")


def test_a_model_that_is_sure_and_wrong_says_so(table, rng):
    noise = pd.DataFrame(rng.normal(size=(60, 80))).add_prefix("x")
    noise.assign(candidates=NAMES[TRUTH[:60]]).to_csv("noise.csv", index=False)
    with pytest.warns(UserWarning, match="often sure and wrong"):
        fit("noise.csv", "model", settings={"epochs": 3, "learning_rate": 30.0})


def test_a_run_on_a_labelled_table_draws_candidates_and_takes_a_training_share(table, tmp_path):
    table.drop(columns="candidates").assign(label=NAMES[TRUTH]).to_csv("known.csv", index=False)
    command = ["run", "--method", "proden", "--set", "epochs=4", "--out", "runs", "--data"]
    assert main([*command, "known.csv"]) == 1
    assert main([*command, "rows.csv", "--epsilon", "0.5"]) == 1
    assert main([*command, "known.csv", "--epsilon", "0.5", "--train-share", "0.99"]) == 1
    assert main([*command, "known.csv", "--epsilon", "0.5", "--train-share", "0.75"]) == 0
    (path,) = Path("runs/known-eps0.5-train0.75").glob("*.npz")
    run = read_run(path)
    rows = [int(name.split()[1]) for name in run.ids]
    assert len(rows) == 30 and run.class_names == tuple(NAMES)
    assert np.array_equal(run.candidates, uniform_candidates(TRUTH, 3, 0.5)[rows])


def test_the_default_split_and_digest_are_those_of_earlier_runs(mat_file):
    plain = OwnData.read(mat_file, None, None, None)
    shared = OwnData.read(mat_file, None, None, None, train_share=0.9)
    assert plain.digest == plain.examples.digest != shared.digest
    assert np.array_equal(plain.split(3), plain.examples.split(3))
    train, held = shared.split(3)
    assert len(train) == 180 and sorted([*train, *held]) == list(range(200))


def test_a_run_on_many_columns_gets_a_lower_learning_rate_unless_one_is_given(tmp_path, rng):
    mask = uniform_candidates(TRUTH, 3, 0.3)
    np.savez(tmp_path / "wide.npz", features=rng.normal(size=(120, 1000)), candidates=mask)
    data = OwnData.read(tmp_path / "wide.npz", None, None, None)
    assert data.job("proden", 0, {}).settings.learning_rate == 0.1 / 8  # 128 / 1000, rounded down
    assert data.job("proden", 0, {"learning_rate": 0.3}).settings.learning_rate == 0.3
