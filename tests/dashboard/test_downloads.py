"""Every download on every page, off the defaults, against what the page shows."""

import ast
import csv
import html
import io
import re
from contextlib import redirect_stdout
from pathlib import Path
from urllib.parse import parse_qsl

import numpy as np
import pandas as pd
from playwright.sync_api import expect

from cpll_core import load_predictor, read_outputs, uniform_candidates
from cpll_core.files.export import to_latex
from dashboard.model.state import COMPARISONS
from tests.dashboard.looking import at_rest, painted, shown_tables

CELL = "dataset=cifar10&rho=100&epsilon=0.3&methods=pico,cwe&focus=cwe&calibration_size=400"
SETUP = "alpha=0.2&score=lac&seed=7&keep_top=true&temperature=2"
NUMBER = re.compile(r"(?<![\w.])\d+\.\d+%?")
TITLED_SETTING = ["score lac", "rule cp-pll", "split seed 7", "temperature 2"]
FAIR = ["score lac", "rule matched coverage", "temperature fitted"]

# Each view, with what each chart's caption has and what it lacks
VIEWS = {
    f"{CELL}&{SETUP}&splits=3": [([*TITLED_SETTING, "splits 3"], ["alpha"])] * 2,
    f"{CELL}&{SETUP}&splits=1&chart=scores&rule=debiased": [
        (["method CWE;", "alpha 0.2", "rule debiased"], ["keep top", "splits"]),
        (["method CWE;", "keep top"], ["splits"]),
    ],
    "page=compare&slice=long-tailed-cifar10": [(FAIR, ["offsets"]), ([*FAIR, "offsets"], [])],
    f"page=compare&compare=leaderboard&{CELL}&{SETUP}": [
        (FAIR, ["keep top", "offsets"]),
        ([*FAIR, "offsets"], ["keep top"]),
    ],
    f"page=compare&compare=grid&{CELL}&{SETUP}": [(["method CWE;", "rho 1, 50"], ["splits"])] * 2,
    f"page=compare&compare=groups&{CELL}&{SETUP}": [([*TITLED_SETTING, "splits 10"], [])],
    f"page=compare&compare=rules&{CELL}&{SETUP}": [(["method CWE;", "verified 100"], [])] * 2,
    f"page=compare&compare=reliability&{CELL}&{SETUP}": [
        (["split seed 7"], ["temperature", "score", "alpha", "calibration size"]),
        (["temperature 2"], ["score", "alpha"]),
    ],
    f"page=compare&compare=profiles&{CELL}&{SETUP}": [([*TITLED_SETTING, "splits 10"], ["alpha"])]
    * 2,
    f"page=images&image=0&{CELL}&{SETUP}": [
        (["method PiCO;", "row 0."], []),
        (["method CWE;", "row 0."], []),
    ],
    "page=paper&table=1&script_cut=true&seed=7": [(["authors' script", "split seed 7"], [])] * 2,
}


def visit(page, dashboard, link):
    """Once Compare is at the cell, a click is quicker than loading the app again."""
    tab = dict(parse_qsl(link)).get("compare")
    if tab in (None, "leaderboard", "profiles"):
        page.goto(f"{dashboard}/?{link}")
    else:
        page.get_by_role("radio", name=COMPARISONS[tab], exact=True).click()
        painted(page, f"compare={tab}")


def save(page, button):
    """The name and the text of what a button downloads."""
    with page.expect_download() as download:
        button.click()
    return download.value.suggested_filename, Path(download.value.path()).read_text("utf-8-sig")


def buttons(page, name):
    return page.get_by_role("button", name=re.compile(f"^(download )?{name}$")).all()


def tabular(latex):
    return latex[latex.index(r"\toprule") :]


def words(latex):
    """The words and figures in a table's cells, however they are broken into lines and blocks."""
    commands = r"\\\\|\\(begin|end)\{\w+\}(\[.\]\{@\{\}.@\{\}\}|\{lr*\})?|\\[a-z]+"
    return set(re.findall(r"[\w.]+", re.sub(commands, " ", tabular(latex))))


def assert_has_every_number(text, shown):
    """Each number of a shown row is in the CSV, once that is rounded alike."""
    values = pd.read_csv(io.StringIO(text)).select_dtypes("number").to_numpy().ravel()
    for number in NUMBER.findall(" ".join(shown)):
        digits = len(number.removesuffix("%").partition(".")[2])
        scale = 100 if number.endswith("%") else 1
        gap = np.nanmin(np.abs(scale * values - float(number.removesuffix("%"))))
        assert gap <= 0.50001 * 10**-digits, number


def check_tables(page):
    tables = shown_tables(page)
    heat = page.locator(".bartext").all_text_contents()
    pairs = list(zip(buttons(page, "CSV"), buttons(page, "LaTeX"), strict=True))
    assert len(pairs) == len(tables) + bool(heat)
    names = []
    for position, pair in enumerate(pairs):
        (csv_name, exact), (latex_name, latex) = (save(page, button) for button in pair)
        assert csv_name.removesuffix(".csv") == latex_name.removesuffix(".tex")
        if heat:
            cells = [line.split(" & ", 2)[-1] for line in tabular(latex).splitlines()[3:]]
            assert sorted(NUMBER.findall(" ".join(cells))) == sorted(filter(None, heat))
            assert_has_every_number(exact, heat)
        else:
            assert words(latex) == words(to_latex(tables[position]))
            cells = tables[position].drop(columns=["Setting", "Threshold Q"], errors="ignore")
            assert_has_every_number(exact, cells.iloc[:, 1:].to_numpy().ravel())
        names.append(csv_name)
    return names


def check_charts(page, expected):
    saves = buttons(page, "SVG")
    assert len(saves) == len(expected)
    for button, (present, absent) in zip(saves, expected, strict=True):
        name, svg = save(page, button)
        words = " ".join(html.unescape(re.sub("<[^>]*>", " ", svg)).split())
        caption = words[words.rindex("dataset ") :]
        assert [part for part in present if part not in caption] == [], caption
        assert [part for part in absent if part in caption] == [], caption
        assert [part for part in absent if part.replace(" ", "_") in name[30:]] == [], name


def check_code(page):
    page.get_by_text("Get the code").click()
    code = page.get_by_test_id("stCode").locator("code").inner_text()
    with redirect_stdout(io.StringIO()) as printed:
        exec(code, {})
    (table,) = shown_tables(page)
    for line, (_, row) in zip(printed.getvalue().splitlines(), table.iterrows(), strict=True):
        figures = ast.literal_eval(line.removeprefix(f"{row['Method']} "))
        assert row["Coverage"].startswith(f"{figures['coverage']:.3f} ± ")
        assert row["Set size"] == f"{figures['mean_size']:.2f}"
        assert row["Empty"] == f"{figures['empty_rate']:.1%}"
    page.get_by_text("Get the code").click()


def assert_no_other_download(page, *more):
    known = ("CSV", "LaTeX", "Each cell's sizes as LaTeX", "offline HTML file", *more)
    labels = page.get_by_test_id("stDownloadButton").all_inner_texts()
    assert [label for label in labels if not label.endswith(known)] == []


def check_your_data(page, simulate):
    probs, labels = simulate(600, 4)
    names = np.array(list("abcd"))
    candidates = ["|".join(names[row]) for row in uniform_candidates(labels, 4, 0.4)]
    frame = pd.DataFrame(probs, columns=names).assign(candidates=candidates, label=names[labels])
    frame.to_csv("f.csv", index=False)
    page.locator("input[type=file]").set_input_files("f.csv")
    expect(page.get_by_text("The most doubtful rows")).to_be_visible()
    at_rest(page)
    parts = ("a template", "the sets", "the predictor", "the sheet", "the narrowed sets")
    assert_no_other_download(page, *parts)
    files = {part: save(page, *buttons(page, f"Download {part}")) for part in parts}
    assert not any("epsilon" in name for name, _ in files.values())
    assert "lac" not in files["the narrowed sets"][0]

    titles, values = (page.locator(f".cpll-facts {tag}").all_inner_texts() for tag in ("dt", "dd"))
    facts = dict(zip(titles, values, strict=True))
    sets = pd.read_csv(io.StringIO(files["the sets"][1])).assign(label=names[labels])
    tested = sets[sets["split"] == "test"]
    hits = [row.label in row.set.split("|") for row in tested.itertuples()]
    assert facts["Coverage on 240 rows"] == f"{np.mean(hits):.3f}"
    assert facts["Set size"] == f"{tested['size'].mean():.2f}"
    Path("predictor.json").write_text(files["the predictor"][1])
    predictor = load_predictor("predictor.json")
    assert facts["Threshold Q"] == f"{predictor.threshold:.4f}"
    assert predictor.predict(probs).sum(axis=1).tolist() == sets["size"].tolist()
    narrowed = list(csv.DictReader(io.StringIO(files["the narrowed sets"][1])))
    cards = page.locator(".card strong").all_inner_texts()
    assert cards == [f"Row {line['id']}" for line in narrowed[: len(cards)]]
    sheet = pd.read_csv(io.StringIO(files["the sheet"][1]))
    assert sets["split"][sheet["id"]].tolist() == ["calibration"] * 100
    Path("template.csv").write_text(files["a template"][1])
    assert read_outputs("template.csv").classes == 3


def test_every_download_is_what_its_page_shows(page, dashboard, simulate, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for link, captions in VIEWS.items():
        visit(page, dashboard, link)
        expect(page.locator(".plot:has(.main-svg)"), link).to_have_count(len(captions))
        at_rest(page)
        assert_no_other_download(page)
        check_charts(page, captions)
        check_tables(page)
        if "page=" not in link:
            check_code(page)
        for button in buttons(page, "Each cell's sizes as LaTeX"):
            assert save(page, button)[1].count(r"\textbf") >= 18

    page.goto(f"{dashboard}/?page=data&{SETUP}")
    check_your_data(page, simulate)
    page.get_by_role("button", name="Open in Explore").click()
    expect(page.locator(".plot:has(.main-svg)")).to_have_count(2)
    at_rest(page)
    own_setting = [part.replace("cp-pll", "auto") for part in TITLED_SETTING]
    check_charts(page, [(["method f.csv", *own_setting], ["epsilon"])] * 2)
    assert "epsilon" not in check_tables(page)[0]
    check_code(page)

    (shown,) = shown_tables(page)
    _, offline = save(page, *buttons(page, "This page as one offline HTML file"))
    Path("offline.html").write_text(offline, "utf-8")
    page.goto((tmp_path / "offline.html").as_uri())
    expect(page.locator(".headline tbody td")).to_have_text(shown.iloc[0, 1:].tolist())
