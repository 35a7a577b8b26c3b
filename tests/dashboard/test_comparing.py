"""Compare and Paper with several profiles, long tails, baselines and users' methods."""

import re

import numpy as np
import pytest

from cpll_core import load_run, save_run
from cpll_core.cli import main
from cpll_core.data.grid import METHOD_TITLES
from cpll_core.files.storage import user_runs_folder
from cpll_core.runs.catalog import scan_runs
from cpll_core.runs.run_file import write_run
from dashboard.content.exhibits.cell import CELL_TABS
from dashboard.content.exhibits.overview import overview_exhibits
from dashboard.content.exhibits.paper import paper_exhibits
from dashboard.content.figures.style import look_of
from dashboard.model.context import Context
from dashboard.model.state import parse
from tests.dashboard.running import no_browser, panels_of, shown, text_of  # noqa: F401


def copy_run(name, profile, like="pico", epsilon=0.5, **more):
    """A shipped run's outputs under another name."""
    logits = np.log(load_run("cifar10", like, epsilon, source="shipped").probs)
    save_run("cifar10", name, epsilon=epsilon, logits=logits, profile=profile, epochs=77, **more)


def context_at(**parameters):
    catalog = scan_runs()
    view, refused = parse({name: str(value) for name, value in parameters.items()}, catalog)
    assert not refused
    return Context(view, catalog)


def tab(name, **parameters):
    context = context_at(page="compare", compare=name, dataset="cifar10", **parameters)
    return CELL_TABS[name](context, context.entries)


def test_every_method_and_profile_has_its_own_look():
    for name in ("Ours", "Ours-v2", "Flat", "d", "e", "cc", "supervised"):
        copy_run(name, "frozen")
    for profile in ("paper", "custom"):
        copy_run("pico", profile)
    entries = scan_runs().where(dataset="cifar10", epsilon=0.5, rho=1, seed=0, candidates="uniform")
    looks = [look_of(entry) for entry in entries]
    assert len({(look.colour, look.dash) for look in looks}) == len(entries) >= 14


def test_the_paper_page_prefers_the_papers_network_and_never_mixes_a_row():
    for method in METHOD_TITLES:
        copy_run(method, "paper", like="solar")
    copy_run("cwe", "paper", epsilon=0.1)
    copy_run("mine", "custom")
    table, figure = paper_exhibits(context_at(page="paper"))
    frame = table.table.shown
    assert list(frame) == ["Setting", "Measure", *METHOD_TITLES.values(), "Our models"]
    assert (frame["Measure"] == "published size").sum() == 5
    ours = frame[frame["Measure"] == "our size"]
    profiles = [text.partition(",")[0] for text in ours["Our models"]]
    assert profiles == ["paper", "frozen", "frozen", "paper", "frozen", "frozen"]
    assert ours["Our models"].iloc[0] == "paper, 77 epochs on a device not given"
    assert ours["Our models"].iloc[1] == "frozen, 10 epochs on cpu"
    assert ours["PRODEN"].iloc[0] == "–"
    assert ours[list(METHOD_TITLES.values())].iloc[3].nunique() == 1
    assert figure.fields["profile"] == "paper"
    assert "77 epochs" in figure.small_print


def test_a_lone_run_has_no_rank_and_is_told_how_to_join():
    copy_run("Mine", "custom")
    (board,) = tab("leaderboard", profile="custom")
    (overview,) = overview_exhibits(context_at(page="compare", profile="custom"))
    assert board.table.shown["Rank"].tolist() == ["no rival"]
    assert board.notices == overview.notices
    assert 'save_run(..., profile="frozen")' in board.notices[0]


def test_the_ceiling_is_shown_last_and_unranked():
    copy_run("supervised", "paper")
    for method in ("solar", "cwe"):
        copy_run(method, "paper", like=method)
    (board,) = tab("leaderboard", profile="paper")
    frame = board.table.shown
    assert frame["Fair size"].iloc[-1] < frame["Fair size"].iloc[0]
    assert (frame["Rank"].iloc[0][0], frame["Rank"].iloc[-1]) == ("1", "ceiling")
    assert board.table.bold == [(0, "Fair size")]
    overview = overview_exhibits(context_at(page="compare", profile="paper"))[0]
    assert overview.table.shown["Mean rank"].tolist() == ["1.00", "2.00", "ceiling"]


def test_a_long_tailed_leaderboard_ranks_as_trained_and_with_offsets():
    (board,) = tab("leaderboard", rho=100, epsilon=0.3, methods="proden,cwe")
    ranks = board.table.shown[["Method", "Rank", "Rank with offsets"]].to_numpy().tolist()
    assert ranks == [["CWE", "1", "2"], ["PRODEN", "2", "1"]]
    assert len(board.charts) == 2
    assert "Class offsets make that correction" in board.small_print


@pytest.mark.usefixtures("no_browser")
def test_profiles_have_their_own_overviews_and_meet_only_unranked():
    for method in ("proden", "solar"):
        copy_run(method, "paper", like=method)
    app = shown(page="compare", compare="overview", dataset="cifar10")
    assert "Over 38 cells" in text_of(app)
    assert "(paper)" not in text_of(app)
    app.selectbox(key="widget_profile").select("paper").run()
    assert "Over 1 cell, PRODEN (paper)" in text_of(app)
    app.button_group(key="widget_compare").set_value("profiles").run()
    assert "nothing is ranked" in text_of(app)
    assert re.findall("</span>(.*?)</th>", text_of(app)) == ["frozen", "small", "paper"]
    assert "class=best" not in text_of(app)
    elsewhere = shown(page="compare", compare="overview", dataset="cifar10", epsilon=0.1)
    assert "Profiles" not in elsewhere.button_group(key="widget_compare").options


def test_the_rules_tab_has_the_peer_rules_and_says_which_promise_coverage():
    (rules,) = tab("rules", methods="proden", score="lac", calibration_size=300)
    promises = rules.table.shown.set_index("Rule")["Promises 1 − α"]
    assert promises[["mu-mix", "all", "monte-carlo"]].tolist() == ["no"] * 3
    assert promises["debiased"] == "on uniform flips"


def test_the_paper_page_says_which_methods_the_scripts_cut_explains():
    table, _ = paper_exhibits(context_at(page="paper", table=3, script_cut=1))
    assert "PRODEN at ε = 0.5, ρ = 100" in table.lead
    exact = table.table.exact
    ratios = (exact["our size (script cut)"] / exact["published_size"]).groupby(exact["method"])
    near, far = table.second_lead.split("It does not explain")
    for method, ratio in ratios.median().items():
        assert f"{method} ({ratio:.2f})" in (far if method in ("RECORDS", "CWE") else near)


def test_the_overviews_latex_has_its_ranks_and_the_tests_result():
    overview = overview_exhibits(context_at(page="compare", slice="long-tailed"))[0]
    _, latex, sizes = overview.files
    assert all(words in latex.content for words in ("Mean rank &", "Wilcoxon's p", "best mean"))
    assert "Mean rank" not in sizes.content


def test_a_doubt_about_some_of_the_rules_names_them_and_one_about_all_leads():
    (rules,) = tab("rules", methods="cwe", score="lac", verified=5, calibration_size=300)
    assert "verified, assisted: α = 0.1 needs n ≥ 9 verified rows" in rules.small_print
    (grid,) = tab("grid", methods="cwe", calibration_size=5)
    assert "but there are 5" in grid.notices[0]


def test_the_overviews_csv_is_that_of_cpll_compare(capsys):
    overview = overview_exhibits(context_at(page="compare", baselines=1))[0]
    main(["compare", "--method", "all", "--profile", "frozen", "--format", "csv"])
    assert capsys.readouterr().out.startswith(overview.files[0].content)
    sizes = [
        re.search(r"typical size is (\S+),", s)[1] for s in (overview.lead, overview.second_lead)
    ]
    shown = overview.table.shown
    assert sizes[0] == shown["Typical size"].iloc[0]
    assert sizes[1] in shown["Typical size with offsets"].tolist()


def test_a_rescaled_copy_with_fewer_seeds_is_ranked_next_to_its_original():
    logits = np.log(load_run("cifar10", "proden", 0.9, source="shipped").probs)
    save_run("cifar10", "Copy", epsilon=0.9, logits=2 * logits, profile="frozen", epochs=10)
    tables = [e.table.shown for e in overview_exhibits(context_at(page="compare")) if e.charts]
    ranks = tables[-1].set_index("Method")["Mean rank"].astype(float)
    assert abs(ranks["Copy"] - ranks["PRODEN"]) <= 1


@pytest.mark.usefixtures("no_browser")
def test_a_variant_is_a_method_of_its_own_on_every_page():
    shipped = load_run("cifar10", "proden", 0.5, source="shipped")
    settings = shipped.meta["settings"] | {"relu": True}
    meta = shipped.meta | {"settings": settings, "variant": "relu=true", "seed": 0}
    other = load_run("cifar10", "solar", 0.5)
    write_run(user_runs_folder() / "variant", np.log(other.probs), other.labels, meta)
    title = "PRODEN (relu=true)"
    link = {"dataset": "cifar10", "methods": "proden,proden~relu=true", "calibration_size": 300}
    rows = panels_of(shown(**link, splits=1))[0]["headline"]["rows"]
    assert [row["name"] for row in rows] == ["PRODEN", title]
    assert all(rows[0][part] != rows[1][part] for part in ("colour", "cells"))
    for place in (
        *({"page": "compare", "compare": tab} for tab in ("overview", "leaderboard", "groups")),
        {"page": "images", "image": 0},
        {"page": "paper"},
    ):
        text = text_of(shown(**link, **place))
        assert ">PRODEN<" in text, place
        assert f">{title}<" in text, place
