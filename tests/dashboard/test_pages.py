"""The URL state, the figures, and many combinations of controls, without a browser."""

import ast
import html
import random
import re
import threading
from dataclasses import replace

import numpy as np
import plotly.graph_objects as go
import pytest

from cpll_core import (
    InputError,
    Outputs,
    Setup,
    Trial,
    instance_dependent_candidates,
    load_run,
    repeat,
    uniform_candidates,
)
from cpll_core.conformal.rules import RULES
from cpll_core.conformal.scores import SCORES
from cpll_core.data.human import VOTES, import_human
from cpll_core.data.registry import DATASETS
from cpll_core.data.store import import_dataset
from cpll_core.files.storage import user_runs_folder
from cpll_core.runs.run_file import write_run
from cpll_core.trials.report import evaluation_report
from dashboard.content import panels
from dashboard.content.doubts import attributed
from dashboard.content.exhibits.cell import CELL_TABS
from dashboard.content.scenes import pack
from dashboard.content.snippet import code_of
from dashboard.model.caching import current_catalog
from dashboard.model.context import Context
from dashboard.model.state import CHARTS, COMPARISONS, FILTERS, PAGES, UPLOAD, View, parse
from dashboard.plots import figures
from dashboard.ui import downloads
from tests.dashboard.looking import unpack
from tests.dashboard.running import errors_of, no_browser, panels_of, shown, text_of, words_of  # noqa: F401

pytestmark = pytest.mark.usefixtures("no_browser")


def assert_has_its_content(app, methods):
    """What each page is there for, for the chosen methods."""
    view = app.session_state["view"]
    panel = next(iter(panels_of(app)), {})
    charts = [chart for tab in panel.get("charts", {}).values() for chart in tab]
    rows = re.findall(r'<th scope="row">(?:<span.*?</span>)?(.*?)</th>', text_of(app))
    tab = view.compare if view.page == "compare" else None
    if view.page == "explore":
        assert [row["name"] for row in panel["headline"]["rows"]] == methods
        assert len(charts) == 2
        assert panel["pictures"]["cards"]
    elif view.page == "images":
        assert bool(panel["gallery"]["cards"]) == bool(re.match("[1-9]", panel["gallery"]["title"]))
    elif view.page == "learn":
        assert charts or len(panel["pictures"]["cards"]) == 8
    elif view.page == "paper":
        assert (len(charts), rows[0]) == (2, "ε = 0.1")
    elif view.page == "data":
        assert app.get("file_uploader")
        assert ("<dt>Threshold Q" in text_of(app)) == (view.dataset == UPLOAD)
    elif view.page == "verify":
        assert "No model is open" in text_of(app)
    elif tab == "overview":
        assert {"PRODEN", "PiCO", "SoLar", "RECORDS", "CWE"} < set(rows)
        assert len(charts) == 2
    elif tab == "reliability" and not charts:
        assert "needs test rows with true labels" in text_of(app)
    elif view.dataset == UPLOAD and tab in ("grid", "groups"):
        assert re.search("no models trained at several|which only runs have", text_of(app))
    elif tab in ("leaderboard", "groups", "reliability"):
        assert sorted(rows) == sorted(methods)
    else:
        assert len(charts) == 2


def test_a_view_survives_its_url():
    view = View(
        "images",
        "cifar100",
        20,
        0.05,
        0,
        ("pico", "cwe"),
        "cwe",
        0.25,
        "lac",
        "debiased",
        77,
        500,
        0.33,
        "instance",
        True,
        image=0,
    )
    assert parse(view.parameters(), current_catalog()) == (view, [])


@pytest.mark.parametrize("junk", ["", "-1", "nan", "1e999", "🙂", "9" * 5000])
def test_junk_falls_back_with_a_notice(junk):
    catalog = current_catalog()
    for name in ("alpha", "epsilon", "dataset", "seed", "page", "image", "keep_top", "unheard_of"):
        view, notices = parse({name: junk}, catalog)
        assert (view, len(notices)) == (parse({}, catalog)[0], 1)


def test_it_opens_on_cifar10_once_its_pictures_are_at_hand(miniature, tmp_path):
    assert parse({}, current_catalog())[0].dataset == "fashion-mnist"
    np.savez(tmp_path / "c.npz", **miniature("cifar10"))
    import_dataset("cifar10", tmp_path / "c.npz")
    assert parse({}, current_catalog())[0].dataset == "cifar10"


def test_figures_are_valid_plotly():
    catalog = current_catalog()
    view, _ = parse({"methods": "proden,cwe", "splits": "1"}, catalog)
    scene = unpack(pack(*panels.explore_scene(Context(view, catalog), CHARTS)))
    drawn = [go.Figure(c["data"], c["layout"]) for tab in scene["charts"].values() for c in tab]
    assert len(drawn) == 8
    assert drawn[1].data[1].name == "claimed band"
    assert drawn[1].data[1].y[-1] == 1  # α = 0.01, clipped
    assert drawn[1].data[1].y[49] == 0.5


def random_controls(seed):
    options = {
        "score": list(SCORES),
        "rule": list(RULES),
        "alpha": [0.01, 0.1, 0.5],
        "calibration_size": [1, 5, 300, 6000],
        "calibration_epsilon": [0, 0.4, 1],
        "flips": ["uniform", "instance", "noisy"],
        "keep_top": [0, 1],
        "class_conditional": [0, 1],
        "chart": list(CHARTS),
        "compare": list(COMPARISONS),
        "show": list(FILTERS),
        "label": [0, 3, 500],
        "image": [0, 7, 99_999],
        "sheet": [1, 999],
        "step": range(1, 9),
        "splits": [1, 1, 2],
        "script_cut": [0, 1],
        "temperature": [0.01, 1.5, "fitted"],
        "verified": [1, 100, 6000],
        "confidence": [0.5, 0.95],
        "offsets": [0, 0, 1],
    }
    rng = random.Random(seed)
    return {name: rng.choice(values) for name, values in options.items()}


PLACES = [
    *({"page": "explore", "chart": chart} for chart in CHARTS),
    *({"page": "compare", "compare": tab} for tab in COMPARISONS),
    *(
        {"page": page}
        for page in ["images", "images", *PAGES]
        if page not in ("explore", "compare")
    ),
]


@pytest.mark.parametrize("seed", range(len(PLACES)))
def test_any_controls_give_a_page(seed):
    controls = random_controls(seed) | PLACES[seed]
    app = shown(**controls, methods="proden,cwe")
    row = controls["image"]
    split = app.session_state["view"].setup.split(load_run("fashion-mnist", "cwe", 0.5))
    if controls["page"] == "images" and row not in [*split.calibration_rows, *split.test_rows]:
        assert errors_of(app) == [f"Row {row} is in neither part of this split."]
    else:
        assert errors_of(app) == []
    assert_has_its_content(app, ["PRODEN", "CWE"])


@pytest.mark.parametrize("seed", range(30))
def test_any_upload_gives_a_page(simulate, seed):
    rng = random.Random(-seed)
    rows, classes = rng.choice([1, 3, 200, 200]), rng.choice([2, 5])
    probs, labels = simulate(rows, classes, sharpness=rng.choice([0, 2, 100]))
    upload = Outputs(
        probs=probs,
        labels=rng.choice([labels, np.full(rows, -1), np.where(np.arange(rows) % 2, labels, -1)]),
        class_names=tuple("abcde"[:classes]),
        candidates=rng.choice([None, uniform_candidates(labels, classes, rng.choice([0.3, 1]))]),
        roles=rng.choice([None, None, np.arange(rows) % 3]),
    )
    controls = random_controls(seed) | {
        "page": rng.choice(["explore", "compare", "images", "data"])
    }
    del controls["image"]
    controls["compare"] = rng.choice(list(CELL_TABS))
    app = shown(upload, dataset=UPLOAD, **controls)
    view = app.session_state["view"]
    try:
        trial = Trial(upload, view.setup)
        if view.page == "data":
            evaluation_report(trial, view.alpha)
        else:
            trial.table([view.alpha])
    except InputError as refusal:
        words = html.unescape(re.sub("</?code>", "`", text_of(app)))
        is_pointless = view.page == "compare" and re.search(
            "This needs|has no (models|prof)", words
        )
        assert str(refusal) in words or is_pointless
    else:
        assert errors_of(app) == []
        assert_has_its_content(app, ["mine.csv"])


def test_a_damaged_run_is_named_and_the_others_shown():
    meta = {
        "dataset": "cifar10",
        "profile": "frozen",
        "method": "cut",
        "epsilon": 0.5,
        "rho": 1,
        "seed": 0,
        "epochs": 1,
    }
    path = write_run(
        user_runs_folder(), np.eye(3), np.arange(3), meta | {"class_names": ["too", "few"]}
    )
    (path.parent / "junk.npz").write_text("junk")
    page = text_of(shown(dataset="cifar10", page="compare", compare="reliability"))
    assert all(name in page for name in (path.name, "junk.npz", "PRODEN"))


def press_download(app):
    next(button for button in app.button if "pictures" in button.label).click().run()


def test_a_failed_download_says_what_to_do(monkeypatch):
    monkeypatch.setattr(downloads, "DOWNLOADS", {})
    monkeypatch.setitem(DATASETS, "cifar10", replace(DATASETS["cifar10"], url="nowhere://"))
    app = shown(dataset="cifar10", methods="cwe", splits=1)
    press_download(app)
    downloads.DOWNLOADS["cifar10"].outcome.exception()
    assert "cpll data import cifar10 FILE" in text_of(app.run())


def test_a_download_outlives_clicks_and_no_second_one_starts(monkeypatch):
    may_end = threading.Event()

    def slow_download(name, progress):
        progress.received = 2e6
        may_end.wait(60)
        raise InputError("The line went dead.")

    monkeypatch.setattr(downloads, "DOWNLOADS", {})
    monkeypatch.setattr(downloads, "download_dataset", slow_download)
    app = shown(dataset="cifar10", methods="cwe", splits=1)
    press_download(app)
    next(button for button in app.button if button.label == "New split").click().run()
    assert app.get("progress")[0].proto.text == "Downloading: 2.0 MB so far"
    assert not any("pictures" in button.label for button in app.button)
    may_end.set()
    downloads.DOWNLOADS["cifar10"].outcome.exception()
    assert errors_of(app.run()) == ["The line went dead."]


def test_unusual_calibration_candidates_are_marked():
    page = words_of(shown(calibration_epsilon=0.25, flips="instance", methods="cwe", splits=1))
    assert "differs from the training ε = 0.5" in page
    assert "do not look like uniform flips" in page


def test_explore_over_many_splits_gives_the_leaderboards_verdict():
    link = {"dataset": "cifar10", "methods": "solar", "score": "lac", "rho": 50}
    (row,) = panels_of(shown(**link, splits=10))[0]["headline"]["rows"]
    board = text_of(shown(**link, page="compare"))
    coverage, verdict = (row["cells"][column][9] for column in (1, 2))
    assert coverage in board
    assert f">{verdict}<" in board


def test_five_calibration_rows_earn_no_tick():
    (scene,) = panels_of(shown(calibration_size=5, alpha=0.5, methods="cwe"))
    assert {row["verdicts"][49] for row in scene["headline"]["rows"]} <= {"noisy", "below"}


def test_notes_speak_of_no_band_epsilon_or_score_that_the_page_lacks(simulate):
    probs, labels = simulate(8000, 5)
    candidates = uniform_candidates(labels, 5, 0.02)
    upload = Outputs(probs=probs, labels=labels, class_names=tuple("abcde"), candidates=candidates)
    notes = str(panels_of(shown(upload, dataset=UPLOAD, score="lac"))[0]["notes"])
    assert "Inside for mine.csv" in notes
    assert not re.search("band|ε|lac", notes)


def test_runs_on_peoples_labels_say_what_is_missing_and_then_use_the_votes(made_up_votes):
    link = {"dataset": "cifar10", "candidates": "human", "score": "lac", "methods": "proden"}
    link["splits"] = 1
    app = shown(**link)
    assert "cpll data import cifar10h" in text_of(app)
    assert any("Download the votes" in button.label for button in app.button)
    assert [set(panel) for panel in panels_of(app)] == [{"look", "stories"}]
    for page in ("compare", "images"):
        app = shown(**link, page=page)
        assert any("Download the votes" in button.label for button in app.button)
        assert (panels_of(app), errors_of(app)) == ([], [])

    import_human(VOTES, made_up_votes)
    app = shown(**link)
    slider = next(slider for slider in app.select_slider if slider.label == "People asked")
    slider.set_value(3).run()
    assert "the labels that 3 people gave" in words_of(app)
    assert "cpll data import cifar10h" not in text_of(app)
    run = load_run("cifar10", "proden", candidates="human")
    expected = Trial(run, Setup("lac", "cp-pll", people=3)).measures(0.1)["coverage"]
    (row,) = panels_of(app)[-1]["headline"]["rows"]
    assert row["cells"][1][9].startswith(f"{expected:.3f}")


@pytest.mark.parametrize("page", ["explore", "compare", "images", "data"])
def test_no_page_gives_a_coverage_that_cannot_be_known(simulate, page):
    probs, labels = simulate(1000, 5)
    upload = Outputs(
        probs=probs,
        labels=np.full(1000, -1),
        class_names=tuple("abcde"),
        candidates=instance_dependent_candidates(labels, probs, 0.4),
    )
    app = shown(upload, dataset=UPLOAD, page=page, rule="cp-pll")
    audit = Trial(upload, Setup("lac", "cp-pll")).audit(0.1)
    words = words_of(app)
    lead = re.search("""(role="status">|'lead': ')(.*?)[.]""", words)[2]
    assert lead.startswith("Coverage cannot be known")
    assert "between {:.3f} and {:.3f}".format(*audit.bounds) in words
    assert f"{audit.estimate:.3f}" not in words
    assert "Use the debiased rule" not in words
    assert "Nothing here is" not in words


@pytest.mark.parametrize(
    ("view", "count"),
    [
        ({"chart": "epsilon"}, 2),
        ({"page": "compare"}, 2),
        *(
            ({"page": "compare", "compare": tab}, 1 + (tab not in ("leaderboard", "groups")))
            for tab in CELL_TABS
        ),
    ],
)
def test_each_chart_comes_as_a_plotly_figure_with_a_caption_and_no_cursor(view, count):
    found = figures(**view, methods="proden,cwe", splits=1)
    assert len(found) == count
    for figure in found:
        assert {trace.type for trace in figure.data} <= {"scatter", "bar"}  # all that we can draw
        assert re.match(
            "Set size|Coverage|Fair size|Mean ranks by|Reliability", figure.layout.title.text
        )
        assert "split seed 0" in figure.layout.annotations[-1].text.replace("<br>", " ")
        assert "cursor" not in [shape.name for shape in figure.layout.shapes]


def test_the_papers_figure_has_the_published_points():
    size, _ = figures(page="paper")
    (point,) = size.select_traces({"name": "PRODEN, published"})
    assert (point.x, point.y) == ((0.1,), (1.57,))
    with pytest.raises(InputError, match="table=9 is not available"):
        figures(page="paper", table=9)


def test_the_rules_tab_obeys_one_threshold_per_class_where_it_can_and_says_so():
    link = {"page": "compare", "methods": "proden", "score": "lac", "class_conditional": 1}
    link |= {"rule": "verified", "verified": 500}
    rules, board = (text_of(shown(**link, compare=tab)) for tab in ("rules", "leaderboard"))
    setup = Setup("lac", "verified", class_conditional=True, verified=500)
    coverage = repeat(load_run("fashion-mnist", "proden", 0.5), 0.1, setup, 10)["coverage"]
    assert all(f"{coverage.mean():.3f} ± {coverage.std():.3f}" in page for page in (rules, board))
    assert "acts on auto, verified and oracle only" in rules


def test_full_sets_on_compare_say_why():
    page = text_of(shown(page="compare", compare="leaderboard", calibration_size=5, methods="cwe"))
    assert "needs n ≥ 9 calibration rows, but there are 5" in page


@pytest.mark.parametrize(
    "link",
    [
        {"rule": "debiased", "score": "lac", "splits": 3, "seed": 4},
        {"rule": "auto", "score": "lac", "splits": 1},
        {"rule": "auto", "verified": 50, "splits": 2},
        {"rule": "monte-carlo", "score": "raps", "offsets": 1, "alpha": 0.2, "splits": 1},
        {
            "rule": "verified",
            "class_conditional": 1,
            "verified": 500,
            "temperature": 2,
            "splits": 1,
        },
    ],
)
def test_the_code_prints_the_pages_numbers(link, capsys):
    catalog = current_catalog()
    asked = {name: str(value) for name, value in link.items()} | {"methods": "cwe"}
    context = Context(parse(asked, catalog)[0], catalog)
    results = panels.cell_curves(context)
    (curves,) = results.values()
    row = curves.table.set_index("alpha").loc[context.view.alpha]
    exec(code_of(panels.explore_origin(context, results)), {})
    printed = ast.literal_eval(capsys.readouterr().out.removeprefix("CWE "))
    assert printed["coverage"] == pytest.approx(row["coverage"])
    assert printed["mean_size"] == pytest.approx(row["mean_size"])


def test_the_sidebar_lists_every_rule_with_the_rare_ones_last():
    listed = shown(methods="cwe", splits=1).selectbox(key="widget_rule").options
    assert set(listed) == set(RULES)
    assert listed.index("debiased") < listed.index("verified") < listed.index("all")


def test_a_rule_that_cannot_use_a_choice_says_so_and_keeps_it():
    link = {"rule": "verified", "class_conditional": 1, "confidence": 0.95, "verified": 3000}
    app = shown(page="images", methods="cwe", **link)
    before = app.session_state["view"]
    app.selectbox(key="widget_rule").select("debiased").run()
    assert "“One threshold per class” is on, but has no effect under the rule" in text_of(app)
    assert "“Be 95% sure” is on" in text_of(app)
    assert not errors_of(app)
    app.selectbox(key="widget_rule").select("verified").run()
    assert app.session_state["view"] == before
    assert "has no effect" not in text_of(app)


def test_a_caution_is_that_of_the_method_shown_or_names_its_own():
    link = {"dataset": "cifar100", "rho": 50, "epsilon": 0.1, "score": "lac", "rule": "debiased"}
    link |= {"page": "images", "methods": "proden,cwe", "calibration_size": 200}
    noise = {
        method: re.findall(r"known to ±(\d\.\d+)", text_of(shown(**link, focus=method)))
        for method in ("proden", "cwe")
    }
    for method, found in noise.items():
        run = load_run("cifar100", method, 0.1, rho=50)
        trial = Trial(run, Setup("lac", "debiased", calibration_size=200))
        assert found == [f"{trial.calibration.noise([0.1])[0]:.3f}"]
    assert noise["proden"] != noise["cwe"]
    notes = {"A": ["shared", "own"], "B": ["shared"], "C": ["shared", "own"]}
    assert attributed(notes) == ["shared", "A, C: own"]


def test_a_link_to_an_upload_that_is_gone_says_so():
    assert "Your uploaded file is gone" in text_of(shown(page="data", dataset=UPLOAD))


def test_a_row_or_class_that_is_not_there_is_said():
    assert "Row 99999 is not among" in text_of(shown(methods="cwe", splits=1, image=99_999))
    assert "There is no class 500" in text_of(shown(methods="cwe", page="images", label=500))


def test_a_hundred_thresholds_are_drawn_only_where_there_is_room():
    link = {"dataset": "cifar100", "epsilon": 0.1, "class_conditional": 1, "methods": "cwe"}
    link |= {"rule": "verified", "verified": 6000}
    (chart,) = panels_of(shown(**link, page="images", image=12))[-1]["charts"]["only"]
    marks = {trace["name"]: len(trace["x"]) for trace in chart["data"]}
    assert marks["each class's Q"] == marks["in the set"] <= 10
    assert marks["in the set"] + marks["others in the set"] == 100


@pytest.mark.parametrize(("score", "is_offered"), [("lac", False), ("aps-randomized", True)])
def test_a_given_split_offers_a_new_one_only_if_the_seed_acts(outputs, score, is_offered):
    candidates = uniform_candidates(outputs.labels, outputs.classes, 0.3)
    own = replace(outputs, candidates=candidates, roles=np.arange(len(candidates)) % 2)
    app = shown(own, dataset=UPLOAD, score=score)
    assert ("New split" in [button.label for button in app.button]) == is_offered
    assert "Splits to average" not in [box.label for box in app.selectbox]
