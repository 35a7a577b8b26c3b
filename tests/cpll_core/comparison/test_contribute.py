"""Adding your own method."""

import numpy as np
import pytest
import scipy.io
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

from cpll_core import InputError, draw_split, load_run, save_run, training_cell
from cpll_core.data.store import canonical_order, import_dataset
from cpll_core.files.storage import shipped_folder, user_runs_folder
from cpll_core.runs.catalog import scan_runs
from cpll_core.runs.run_file import read_meta, read_run, write_run


def test_outputs_in_another_order_are_aligned(miniature, rng):
    data = miniature("cifar10")
    logits = rng.normal(size=(20, 10)) + 9 * np.eye(10)[data["y_test"]]
    save_run(
        "cifar10",
        "Mine",
        epsilon=0.3,
        logits=logits,
        images=data["x_test"],
        labels=list(data["y_test"]),
    )
    run = load_run("cifar10", "mine", 0.3)
    assert_allclose(
        run.probs,
        softmax(logits, axis=1)[canonical_order(data["x_test"], data["y_test"])],
        rtol=1e-5,
    )
    assert run.accuracy == 1
    with pytest.warns(UserWarning, match="no better than chance"):
        save_run("cifar10", "Mine", epsilon=0.3, probs=run.probs[::-1])
    with pytest.raises(InputError, match="method name"):
        save_run("cifar10", "../x", epsilon=0.3, probs=run.probs)


def test_a_cell_is_the_same_in_any_copy_of_the_data(miniature, tmp_path):
    data = miniature("cifar10", train=8)
    np.savez(tmp_path / "c.npz", **data)
    stored = np.load(import_dataset("cifar10", tmp_path / "c.npz"))["x_train"]
    ours = training_cell("cifar10", 0.5, rho=4)
    theirs = training_cell("cifar10", 0.5, rho=4, images=data["x_train"], labels=data["y_train"])
    assert_array_equal(stored[ours.indices], data["x_train"][theirs.indices])
    assert_array_equal(ours.candidates, theirs.candidates)


def test_the_official_order_needs_no_images_and_names_keep_their_capitals():
    shipped = load_run("cifar10", "pico", 0.3)
    official = shipped.probs[np.load(shipped_folder() / "cifar10-official-order.npz")["test"]]
    save_run("cifar10", "MyNet", epsilon=0.3, probs=official, order="official")
    assert_allclose(load_run("cifar10", "mynet", 0.3).probs, shipped.probs, atol=1e-6)
    assert scan_runs().where(method="mynet")[0].title == "MyNet (custom)"
    with pytest.warns(UserWarning, match="replaces the run of 'MyNet'"):
        path = save_run("cifar10", "MYNET", epsilon=0.3, probs=shipped.probs)
    assert read_meta(path)["name"] == "MYNET"
    assert [read_meta(kept)["name"] for kept in path.parent.glob("*.replaced")] == ["MyNet"]
    with pytest.raises(InputError, match="holds probabilities"):
        save_run("cifar10", "other", epsilon=0.3, logits=shipped.probs)
    save_run("cifar10", "MyNet", epsilon=0.3, probs=shipped.probs, profile="big")
    with pytest.raises(InputError, match="Give profile, one of: big, custom"):
        load_run("cifar10", "mynet", 0.3)


def test_instance_dependent_candidates_are_the_same_for_every_method():
    splits = [
        draw_split(load_run("cifar10", "proden", 0.3), flips="instance"),
        draw_split(load_run("cifar10", "cwe", 0.3, candidates="instance")),
    ]
    assert_array_equal(splits[0].all_candidates, splits[1].all_candidates)
    assert not splits[1].check_flips().plausible
    cell = training_cell("cifar10", 0.3, candidates="instance")
    automobiles = cell.candidates[cell.labels == 1].mean(axis=0)
    assert np.argsort(automobiles)[-2:].tolist() == [9, 1]  # trucks look most like them
    assert (cell.candidates.sum(axis=1).mean() - 1) / 9 == pytest.approx(0.3, abs=0.01)


@pytest.mark.parametrize("epsilon", [0, 0.3])
def test_noisy_candidates_lack_a_fifth_of_the_truths_and_are_never_empty(epsilon):
    cell = training_cell("cifar10", epsilon, candidates="noisy")
    assert cell.candidates[np.arange(50_000), cell.labels].mean() == pytest.approx(0.8, abs=0.01)
    assert cell.candidates.any(axis=1).all()


def test_saving_replaces_no_run_on_another_file_and_none_that_was_trained(tmp_path, monkeypatch):
    monkeypatch.setattr(
        "cpll_core.readers.examples.mat._crashes_the_reader", lambda path: False
    )  # slow
    paths = []
    for seed in range(2):
        labels = np.arange(40) % 4
        data = np.eye(4)[labels] + np.random.default_rng(seed).normal(0, 0.1, (40, 4))
        (file := tmp_path / str(seed) / "own.mat").parent.mkdir()
        scipy.io.savemat(file, {"data": data, "partial_target": np.eye(4)[labels], "y": labels})
        logits = 5 * data[training_cell(file).held_out]
        paths.append(save_run(file, "mine", logits=logits))
    assert paths[0] == paths[1]
    assert len({entry.dataset for entry in scan_runs().where(method="mine")}) == 2

    run = read_run(paths[1])
    write_run(user_runs_folder(), logits, run.labels, run.meta | {"settings": {}})
    trained = paths[1].read_bytes()
    with pytest.raises(InputError, match="trained by cpll-train"):
        save_run(file, "mine", logits=logits)
    assert paths[1].read_bytes() == trained
