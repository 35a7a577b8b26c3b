import io
import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.io
from PIL import Image
from torch import nn

from cpll_core import CalibrationWarning, InputError, calibrate, read_outputs, uniform_candidates
from cpll_core.cli import main as cpll
from cpll_core.models.folder import open_folder
from cpll_core.models.folder_sheet import save_answer, verify_order
from training.cli.parser import main
from training.data.backbones import BACKBONES, Backbone
from training.fitting import fit, load_model
from training.fitting.heads import as_head
from training.fitting.trainer import Trainer
from training.jobs.lookup import find_method

NAMES = np.array(["blue jay", "owl", "robin"])
TRUTH = np.arange(72) % 3
QUICK = {"epochs": 6}
FIXTURE = Path(__file__).parents[1] / "fixtures" / "model-v1"


class Colours(nn.Module):
    """Signed features: the mean of each normalised channel, in each quadrant."""

    seen = 0
    stops_after = np.inf

    def forward(self, images):
        if self.seen >= self.stops_after:
            raise KeyboardInterrupt
        self.seen += len(images)
        self.last = images
        return nn.functional.adaptive_avg_pool2d(images, 2).flatten(1)


@pytest.fixture
def network(monkeypatch):
    colours = Colours()
    tiny = Backbone("Colours", "none", lambda weights: colours, side=8, cache_name="colours")
    monkeypatch.setitem(BACKBONES, "dinov2-s", tiny)
    return colours


@pytest.fixture
def photos(tmp_path, network, monkeypatch):
    """60 listed pictures and 12 new ones, each in its class's colour. We work beside them."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    for row, label in enumerate(TRUTH):
        path = Path("photos/sub" if row < 60 else "new/deep") / f"{row}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        pixels = rng.integers(0, 100, (12, 16, 3)) + 120 * np.eye(3)[label]
        Image.fromarray(pixels.astype(np.uint8)).save(path)
    listed = ["|".join(NAMES[row]) for row in uniform_candidates(TRUTH[:60], 3, 0.25)]
    table = pd.DataFrame({"file": [f"sub/{row}.png" for row in range(60)], "candidates": listed})
    table.to_csv("photos/labels.csv", index=False)
    return table


@pytest.fixture
def trained_on(monkeypatch):
    """The features and candidates of each head's training."""
    calls = []
    train = Trainer.train

    def watched(trainer, features, candidates, fold):
        calls.append((features, candidates))
        return train(trainer, features, candidates, fold)

    monkeypatch.setattr(Trainer, "train", watched)
    return calls


def fit_birds(**options):
    return fit("photos/labels.csv", "birds", settings=QUICK, **options)


def verify(count):
    folder = open_folder("birds")
    rows = verify_order(folder)[:count]
    lines = [f"{folder.held_out.ids[row]},{NAMES[TRUTH[row]]}\n" for row in rows]
    folder.sheet_path.write_text("id,label\n" + "".join(lines))
    return rows


def test_the_commands_go_from_a_folder_to_sets(photos, capsys):
    Path("photos/sub/59.png").write_text("lost")
    Path("new/broken.jpg").write_text("lost")
    Path("new/notes.txt").write_text("stray")
    assert main(["fit", "photos/labels.csv", "--out", "birds", "--set", "epochs=6"]) == 0
    said = capsys.readouterr()
    assert "Skipped photos/sub/59.png: not in a picture format" in said.err
    assert "Read 59 pictures" in said.out and "a candidate in 100.0%" in said.out
    counts = photos["candidates"][:59].str.get_dummies().sum()
    assert f"blue jay ({counts['blue jay']}); owl ({counts['owl']}); robin (" in said.out
    assert said.out.endswith("skipped 1: not in a picture format that can be read (1).\n")
    shown = np.asarray(Image.open(io.BytesIO(open_folder("birds").picture(7))))
    assert shown.shape == (12, 16, 3) and shown.mean(axis=(0, 1)).argmax() == TRUTH[7]

    assert main(["predict", "birds", "new", "--out", "unsure.csv"]) == 0
    said = capsys.readouterr().err
    assert "took 'worst-case'" in said and "cpll verify birds" in said
    assert "Skipped new/broken.jpg" in said and "notes.txt" not in said
    assert said.splitlines()[-1].startswith("Read 12 pictures and skipped 2: not a picture (1), ")

    verify(25)
    assert main(["predict", "birds", "new", "--out", "sets.csv"]) == 0
    assert "With 25 verified rows" in capsys.readouterr().err
    sets = pd.read_csv("sets.csv")
    assert sets["id"].tolist() == [f"deep/{row}.png" for row in range(60, 72)]
    assert sets["set"].tolist() == sets["best"].tolist() == NAMES[TRUTH[60:]].tolist()

    assert cpll(["narrow", "birds", "--alpha", "0.05", "--out", "narrowed.csv"]) == 0
    narrowed = pd.read_csv("narrowed.csv").set_index("id")
    assert narrowed["doubt"].is_monotonic_decreasing
    assert narrowed.loc[photos["file"][:59], "set"].tolist() == NAMES[TRUTH[:59]].tolist()
    assert cpll(["narrow", "birds", "--verified", "narrowed.csv"]) == 1
    assert "not a random sample" in capsys.readouterr().err
    for target in ("birds/verified.csv", "photos/labels.csv", "new/deep/60.png"):
        assert main(["predict", "birds", "new", "--out", target]) == 1
        assert cpll(["narrow", "birds", "--out", target]) == 1

    shutil.move("birds", "moved")
    shutil.rmtree("photos")
    assert main(["predict", "moved", "new", "--out", "again.csv"]) == 0
    assert Path("again.csv").read_text() == Path("sets.csv").read_text()


def test_a_folder_files_and_a_table_give_the_same_sets(photos):
    model = fit_birds()
    files = sorted(Path("new/deep").iterdir())
    Path("list.tsv").write_text("File\n" + "".join(f"{file.name}\n" for file in files))
    assert "At least 1 − α" in model.predict("new").attrs["promise"]
    verify(20)
    from_folder = model.predict("new")
    for table in (model.predict(files), model.predict("list.tsv", images="new")):
        assert table.drop(columns="id").equals(from_folder.drop(columns="id"))
    with pytest.warns(CalibrationWarning, match="1 of these 13 rows were in the fit"):
        model.predict(["new", "photos/sub/3.png"])


def test_no_head_judges_a_row_that_it_saw_nor_a_copy_of_one(photos, trained_on):
    for row in range(30, 60):
        shutil.copy(f"photos/sub/{row - 30}.png", f"photos/sub/{row}.png")
    model = fit_birds()
    features = np.unique(np.concatenate([seen for seen, _ in trained_on]), axis=0)
    held_out = model.folder.held_out.probs
    assert len(features) >= 28 and np.allclose(held_out[:30], held_out[30:])
    for row in features:
        unseen = [not (seen == row).all(axis=1).any() for seen, _ in trained_on]
        assert sum(unseen) == 1
        probs = model.heads[unseen.index(True)].probs(row[None])
        assert np.abs(held_out - probs).max(axis=1).min() < 1e-12


def test_near_copies_with_random_labels_score_no_better_than_chance(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    pixels = Backbone("Pixels", "none", lambda weights: nn.Flatten(), side=8, cache_name="pixels")
    monkeypatch.setitem(BACKBONES, "dinov2-s", pixels)  # enough features to memorise every label
    rng = np.random.default_rng(2)
    lines = ["file,candidates"]
    for number in range(60):
        picture = Image.fromarray(rng.integers(0, 256, (5, 5, 3), dtype=np.uint8))
        for quality, side in ((95, 96), (85, 96), (75, 64)):
            picture.resize((side, side)).save(f"{number}-{quality}.jpg", quality=quality)
            lines.append(f"{number}-{quality}.jpg,{'abcd'[number % 4]}")
    Path("labels.csv").write_text("\n".join(lines))
    assert main(["fit", "labels.csv", "--out", "model", "--set", "epochs=15"]) == 0
    assert "180 rows are copies or near copies, in 60 groups" in capsys.readouterr().out
    folder = open_folder("model")
    assert folder.about["quality"]["covering_rate"] < 0.45  # chance is 0.25 ± 0.06
    roles = folder.held_out.roles.reshape(60, 3)
    assert (roles == roles[:, :1]).all()


def test_the_backbone_sees_a_wide_picture_whole_unless_the_model_is_of_version_1(photos, network):
    wide = np.zeros((10, 40, 3), np.uint8)
    wide[:, :8] = 255
    Image.fromarray(wide).save("wide.png")
    fit_birds().predict("wide.png")
    assert network.last.shape == (1, 3, 4, 16) and network.last.max() > 2
    record = json.loads(Path("birds/model.json").read_text())
    del record["about"]["recipe"]
    Path("birds/model.json").write_text(json.dumps(record))
    load_model("birds").predict("wide.png")
    assert network.last.shape == (1, 3, 8, 8) and network.last.max() < 0


def test_twelve_bit_pictures_fit_as_eight_bit_ones_and_predict_keeps_their_scale(photos):
    files = [*Path("photos/sub").iterdir(), Path("new/deep/62.png")]
    greys = {file: np.asarray(Image.open(file).convert("L")) for file in files}
    greys[files[-1]] = greys[files[-1]] // 2  # by itself, it would be taken for 10 bits or fewer
    results = []
    for convert in (lambda grey: grey, lambda grey: grey.astype(np.uint16) * 16):
        for file, grey in greys.items():
            Image.fromarray(convert(grey)).save(file)
        model = fit_birds()
        results.append((model.folder.held_out.probs, model.predict(files[-1])))
    assert model.recipe.levels == (0, 4096)
    assert np.array_equal(results[0][0], results[1][0]) and results[0][1].equals(results[1][1])
    Image.fromarray(greys[files[-1]].astype(np.uint16) * 257).save(files[-1])
    with pytest.warns(UserWarning, match="1 of these pictures are too bright"):
        model.predict(files[-1])


def test_votes_in_two_batches_fit_as_their_candidates_do(photos):
    votes = photos.assign(label=photos["candidates"].str.split("|")).explode("label")
    votes["annotator"] = votes.groupby("file").cumcount().map("person {}".format)
    votes[["file", "annotator", "label"]][:70].to_csv("photos/first.csv", index=False)
    votes[["file", "annotator", "label"]][70:].to_csv("second.csv", index=False)
    command = ["fit", "photos/first.csv", "--annotations", "second.csv", "--set", "epochs=6"]
    assert main([*command, "--out", "voted"]) == 0
    assert np.array_equal(open_folder("voted").held_out.probs, fit_birds().folder.held_out.probs)


def test_extraction_resumes_and_takes_only_new_pictures(photos, network, monkeypatch):
    photos[:50].to_csv("photos/labels.csv", index=False)
    network.stops_after = 16
    with pytest.raises(KeyboardInterrupt):
        fit_birds()
    network.stops_after = np.inf
    fit_birds()
    assert network.seen == 50
    verified = verify(12)
    photos.to_csv("photos/labels.csv", index=False)
    with pytest.warns(UserWarning, match="before 10 of these 60 rows were added"):
        fit_birds()
    assert network.seen == 60
    assert set(np.flatnonzero(read_outputs("birds").labels >= 0)) == set(verified)
    monkeypatch.setitem(BACKBONES, "other", replace(BACKBONES["dinov2-s"], cache_name="other"))
    fit_birds(backbone="other")
    assert network.seen == 120
    assert fit_birds().folder.about["backbone"] == "other"


@pytest.mark.parametrize(
    ("labelled", "are_random", "calibrating"), [(60, False, 60), (40, True, 40), (40, False, 0)]
)
def test_a_tables_labels_calibrate_only_as_a_sample(photos, labelled, are_random, calibrating):
    photos["label"] = [*NAMES[TRUTH[:labelled]], *[""] * (60 - labelled)]
    photos.to_csv("photos/labels.csv", index=False)
    folder = fit_birds(labels_are_random=are_random).folder
    assert np.sum(read_outputs("birds").labels >= 0) == calibrating
    assert folder.used_in_training.any() == (calibrating == 0)


def test_a_pictures_rows_are_joined_and_a_blank_rules_nothing_out(photos):
    photos.loc[:1, "candidates"] = ["owl", ""]
    photos.loc[60] = ["sub/0.png", "Robin"]
    photos.to_csv("photos/labels.csv", index=False)
    with pytest.warns(UserWarning) as said:
        candidates = fit_birds().folder.held_out.candidates
    assert len(candidates) == 60 and len(said) == 3  # also of "Robin" and "robin"
    assert candidates[:2].tolist() == [[False, True, True], [True, True, True]]


def vectors():
    rng = np.random.default_rng(0)
    data = np.column_stack([4 * np.eye(3)[TRUTH] + rng.normal(size=(72, 3)) / 2, np.full(72, 7)])
    return (data + 1000).astype(np.float32), uniform_candidates(TRUTH, 3, 0.25)


OWN_METHOD = """
from training.methods.proden import Proden

class Mine(Proden):
    own_settings = {"weight": 1.0}

    def loss(self, batch):
        return self.own.weight * super().loss(batch)
"""


def test_a_mat_file_and_a_method_of_ones_own_whose_code_predict_does_without(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data, candidates = vectors()
    scipy.io.savemat("old.mat", {"data": data[:60], "partial_target": candidates[:60].T})
    scipy.io.savemat("new.mat", {"data": data[60:].T})
    Path("mine.py").write_text(OWN_METHOD)
    method = ["--method", "mine.py:Mine", "--set", "weight=0.5", "epochs=8"]
    assert main(["fit", "old.mat", "--out", "model", *method]) == 0
    assert json.loads(Path("model/model.json").read_text())["about"]["settings"]["weight"] == 0.5
    Path("mine.py").unlink()
    assert main(["predict", "model", "new.mat", "--out", "sets.csv"]) == 0
    assert pd.read_csv("sets.csv")["best"].tolist() == [f"class {k + 1}" for k in TRUTH[60:]]
    assert not open_folder("model").part("pictures").exists()


@pytest.mark.parametrize(("name", "relu"), [("proden", True), ("records", False), ("pico", False)])
def test_a_kept_head_gives_the_methods_own_probabilities(name, relu):
    data, candidates = vectors()
    trainer = Trainer.checked(
        find_method(name), {"epochs": 3, "relu": relu, "hidden": 16}, 0, "cpu"
    )
    network = trainer.train(data[:60], candidates[:60], 0)
    assert np.allclose(as_head(network, data[:60]).probs(data), network.probs(data), atol=1e-4)


@pytest.mark.parametrize(("verified", "rule"), [(0, "worst-case"), (40, "assisted")])
def test_predict_gives_the_librarys_sets(tmp_path, monkeypatch, capsys, verified, rule):
    monkeypatch.chdir(tmp_path)
    data, candidates = vectors()
    scipy.io.savemat("old.mat", {"data": data[:60], "partial_target": candidates[:60].T})
    scipy.io.savemat("new.mat", {"data": data[60:]})
    model = fit("old.mat", "model", settings={"epochs": 1})
    for row in verify_order(model.folder)[:verified]:
        save_answer(model.folder, row, TRUTH[row])
    known = read_outputs("model")
    expected = calibrate(known.probs, known.candidates, labels=known.labels, keep_top=True)
    assert main(["predict", "model", "new.mat", "--out", "sets.csv"]) == 0
    assert expected.rule == rule
    assert expected.explanation in capsys.readouterr().err
    sets = pd.read_csv("sets.csv")["set"].str.get_dummies("|")[list(model.class_names)]
    assert (sets == expected.predict(model.probs(data[60:]))).all(axis=None)


def test_a_folder_of_version_1_gives_the_sets_that_it_gave():
    table = load_model(FIXTURE).predict(vectors()[0][60:], 0.1)
    assert "With 30 verified rows" in table.attrs["promise"]
    assert table["set"].tolist() == [f"class {k + 1}" for k in TRUTH[60:]]
    assert table["probability"][0] == pytest.approx(0.999882, abs=2e-6)


def test_a_damaged_folder_says_so(tmp_path):
    folder = open_folder(shutil.copytree(FIXTURE, tmp_path / "model"))
    for part in ("weights", "outputs"):
        folder.part(part).write_bytes(folder.part(part).read_bytes()[:-40])
        with pytest.raises(InputError, match=rf"{part}-.* damaged"):
            load_model(folder.path)


def test_the_example_is_a_folder_to_fit_on(tmp_path, network, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["example", "photos", "--pictures", "60"]) == 0
    assert main(["example", "photos"]) == 1
    model = fit_birds()
    truth = pd.read_csv("photos/truth.csv")["truth"][:60]
    labels = [model.class_names.index(name) for name in truth]
    assert model.folder.held_out.candidates[np.arange(60), labels].all()
    assert len(list(Path("photos/new").iterdir())) == 10
