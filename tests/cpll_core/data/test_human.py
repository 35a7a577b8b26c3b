"""People's labels: fetching them, lining them up, and asking a few people."""

import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from cpll_core import InputError, draw_split, list_runs, load_run, singletons
from cpll_core.cli import main
from cpll_core.data.human import HUMAN_LABELS, VOTES, import_human, load_votes, voted_candidates
from cpll_core.files.storage import shipped_folder


def test_the_official_order_begins_with_the_known_labels():
    order = np.load(shipped_folder() / "cifar10-official-order.npz")
    assert (order["test"][:6] // 1000).tolist() == [3, 8, 8, 0, 6, 6]
    assert (order["train"][:6] // 5000).tolist() == [6, 9, 9, 4, 1, 1]


def test_votes_download_and_line_up_with_the_runs(made_up_votes, monkeypatch):
    handler = partial(SimpleHTTPRequestHandler, directory=made_up_votes.parent)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        place = {"url": f"http://127.0.0.1:{server.server_port}/", "file": made_up_votes.name}
        monkeypatch.setitem(HUMAN_LABELS, VOTES, replace(HUMAN_LABELS[VOTES], **place))
        assert main(["data", "download", "cifar10h"]) == 0
    assert_array_equal(load_votes().argmax(axis=1), load_run("cifar10", "proden", 0.1).labels)


def test_another_file_is_refused_and_a_missing_one_explained(tmp_path, capsys):
    np.save(tmp_path / "v.npy", np.ones((10_000, 10)))
    assert main(["data", "import", "cifar10h", str(tmp_path / "v.npy")]) == 1
    assert "checksum differs" in capsys.readouterr().err
    with pytest.raises(InputError, match="cpll data download cifar10h"):
        draw_split(load_run("cifar10", "proden", candidates="human"))


def test_voters_are_drawn_without_replacement_and_only_add_labels():
    votes = np.tile([3, 1, 0], (4000, 1))
    asked = [voted_candidates(votes, people, seed=1) for people in (1, 2, 3, 4, 99, None)]
    assert [mask[:, 1].mean() for mask in asked] == pytest.approx(
        [0.25, 0.5, 0.75, 1, 1, 1], abs=0.03
    )
    assert (asked[0].sum(axis=1) == 1).all()
    assert not (asked[0] & ~asked[1]).any()
    assert not asked[-2][:, 2].any()


def test_any_cifar10_run_calibrates_on_votes(made_up_votes, capsys):
    import_human(VOTES, made_up_votes)
    assert list_runs().groupby("candidates")["epsilon"].count().to_dict()["human"] == 0
    for split in (
        draw_split(load_run("cifar10", "cwe", candidates="human")),
        draw_split(load_run("cifar10", "cwe", 0.3, rho=50), flips="human"),
    ):
        expected = singletons(split.labels, 10) | singletons(split.labels ^ 1, 10)
        assert_array_equal(split.candidates, expected)
        assert split.epsilon is None
    with pytest.raises(InputError, match="CIFAR-10 only"):
        draw_split(load_run("fashion-mnist", "cwe", 0.3), flips="human")
    command = "table --candidates human --method cwe --people 3 --rule verified --splits 2"
    assert main(command.split()) == 0
    assert capsys.readouterr().out.splitlines()[1].split()[3:6] == ["CWE", "10", "3"]
