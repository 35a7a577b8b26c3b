"""Your data's files and choices, as one follows another."""

import re
from pathlib import Path

import pytest

import cpll_core.readers
from dashboard.content.control_names import CONTROLS, in_page_terms
from dashboard.content.snippet import code_of
from dashboard.model.caching import current_catalog
from dashboard.model.context import Context
from tests.dashboard.running import errors_of, no_browser, panels_of, shown, text_of  # noqa: F401

pytestmark = pytest.mark.usefixtures("no_browser")

ROWS = range(300)
OUTPUTS, VOTES, SHEET = range(3)


def give(app, position, name, text, encoding="utf-8"):
    app.file_uploader[position].set_value((name, text.encode(encoding), "text/csv")).run()
    assert not app.exception


def lines(header, line):
    return "\n".join([header, *map(line, ROWS)])


def with_votes_and_sheet(encoding="utf-8"):
    app = shown(page="data", score="lac")
    files = {
        "f.csv": lines("id,kůň,pes", lambda row: f"r{row},{row / 400},{1 - row / 400}"),
        "v.csv": lines("id,w1,w2", lambda row: f"r{row},kůň,{'pes' if row % 2 else 'kůň'}"),
    }
    for position, (name, text) in enumerate(files.items()):
        give(app, position, name, text, encoding)
    upload = app.session_state["upload"]
    verified = app.session_state["view"].setup.split(upload.outputs).calibration_rows[:100]
    give(app, SHEET, "s.csv", "id,label\n" + "".join(f"r{row},kůň\n" for row in verified), encoding)
    assert "The rule &#x27;auto&#x27; took &#x27;assisted&#x27;" in text_of(app)
    return app


def test_another_encoding_reads_all_three_files_again():
    app = with_votes_and_sheet("cp1250")
    assert app.session_state["upload"].outputs.class_names != ("kůň", "pes")
    app.selectbox(key="option_encoding").select("cp1250").run()
    upload = app.session_state["upload"]
    assert upload.outputs.class_names == ("kůň", "pes")
    assert upload.annotations[0].rows()[0][1] == "kůň"
    assert (upload.outputs.labels == 0).sum() == 100
    assert not errors_of(app)


def test_a_new_file_after_a_sheet_gives_sets_even_if_the_old_votes_widget_fires():
    app = with_votes_and_sheet()
    next(box for box in app.number_input if box.label == CONTROLS["--min-votes"]).set_value(2)
    give(
        app, OUTPUTS, "g.csv", lines("a,b,candidates", lambda row: f"{row / 400},{1 - row / 400},a")
    )
    assert not errors_of(app)
    assert "Download the sets" in [button.label for button in app.get("download_button")]
    assert app.session_state["source"].min_votes == 1
    assert "s.csv" not in text_of(app)


def test_compare_does_not_measure_coverage_on_rows_that_were_verified_to_calibrate():
    app = with_votes_and_sheet()
    next(button for button in app.button if button.label == "Open in Compare").click().run()
    assert "coverage is not measured" in text_of(app)
    assert "<td>–</td><td>cannot be known</td>" in text_of(app)


def test_numbered_votes_ask_for_the_pages_label_base_and_obey_it():
    app = shown(page="data")
    give(app, OUTPUTS, "f.csv", lines("id,a,b,c,d,e,f", lambda row: f"r{row},.5,.1,.1,.1,.1,.1"))
    give(app, VOTES, "v.csv", lines("id,label", lambda row: f"r{row},{1 + row % 4}"))
    assert "“Label base” 0 or “Label base” 1" in errors_of(app)[0]
    assert app.expander[0].proto.expanded
    app.radio(key="option_label_base").set_value(1).run()
    assert not errors_of(app)
    assert app.session_state["upload"].outputs.candidates[:4].argmax(axis=1).tolist() == [
        0,
        1,
        2,
        3,
    ]


def test_every_flag_in_a_readers_message_has_a_control():
    files = Path(cpll_core.readers.__file__).parent.rglob("*.py")
    sources = "".join(path.read_text("utf-8") for path in files if path.parent.name != "examples")
    assert set(re.findall(r"--[a-z][a-z-]+", sources)) <= set(CONTROLS)
    assert in_page_terms("If so, give --revotes all.") == (
        "If so, choose “One person's different votes” all."
    )


def test_sets_that_undercover_come_with_a_verdict_and_a_next_step(simulate):
    probs, labels = simulate(3000, 6, sharpness=1.5)
    candidates = cpll_core.uniform_candidates(labels, 6, 0.4)
    outputs = cpll_core.Outputs(
        probs=probs, labels=labels, class_names=tuple("abcdef"), candidates=candidates
    )
    (line,) = panels_of(shown(outputs, page="data", rule="cp-pll"))[0]["verdict"]
    assert line["lead"].startswith("Target 90%")
    assert (line["verdict"], line["action"]["change"]) == ("below", {"rule": "auto"})


def test_an_ambiguous_upload_asks_and_its_code_reads_it_alike(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    content = "a,b,c,label\n" + ".5,.3,.2,1\n.2,.7,.1,2\n" * 20
    Path("f.csv").write_text(content)
    app = shown(page="data")
    give(app, OUTPUTS, "f.csv", content)
    assert "“Label base”" in errors_of(app)[0]
    app.radio(key="option_label_base").set_value(1).run()
    context = Context(app.session_state["view"], current_catalog(), app.session_state["upload"])
    exec(code_of(context.origin(context.entries)), {})
    assert "'coverage': 1.0" in capsys.readouterr().out


def test_the_preview_follows_the_chosen_columns_and_encoding():
    app = shown(page="data")
    give(app, OUTPUTS, "f.csv", lines("číslo,kůň,pes,pravda", "{},.5,.5,kůň".format), "cp1250")
    app.selectbox(key="option_encoding").select("cp1250").run()
    app.multiselect(key="columns_label").select("pravda").run()
    assert re.search("pravda</th><td>[^<]*label", text_of(app))
    assert "2 classes: kůň, pes." in text_of(app)


def test_a_second_file_of_votes_adds_to_the_first_and_each_can_be_removed():
    app = shown(page="data")
    give(app, OUTPUTS, "f.csv", lines("id,a,b", lambda row: f"r{row},.6,.4"))
    for name, label in (("v.csv", "b"), ("v.csv", "a"), ("w.csv", "b")):
        give(app, VOTES, name, lines("id,label", f"r{{}},{label}".format))
    assert "v.csv + w.csv has 600 votes" in text_of(app)
    assert app.session_state["upload"].outputs.candidates.all()
    app.button(key="remove_annotations_v.csv").click().run()
    assert app.session_state["upload"].outputs.votes.sum(axis=0).tolist() == [0, 300]
