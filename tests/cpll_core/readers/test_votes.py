"""People's votes: every shape gives the same candidates, and every vote is accounted for."""

import csv
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from cpll_core import InputError, VoteOptions, read_outputs
from cpll_core.cli import main
from cpll_core.readers.votes.files import read_vote_table
from cpll_core.readers.votes.joining import labels_from_votes, with_votes
from tests.cpll_core.readers.vote_shapes import (
    CHOSEN,
    COUNTS,
    IDS,
    NAMES,
    OUTPUTS,
    PEOPLE,
    ROWS,
    SHAPES,
    UNUSUAL_SHAPES,
    VOTES,
    as_csv,
    by_row,
    label_studio_records,
    label_studio_tasks,
    mturk,
)

FLAGS = {
    "id_column": "--votes-id",
    "label_columns": "--votes-labels",
    "annotator_column": "--votes-annotator",
}
LONG = ["id", "annotator", "label"]
NUMBERED = replace(OUTPUTS, ids=None)
BY_NUMBER = [(IDS.index(name), person, label) for name, person, label in VOTES]


@pytest.fixture
def join(tmp_path):
    def read(content, name="votes.csv", outputs=OUTPUTS, min_votes=1, **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        table = read_vote_table(tmp_path / name)
        return with_votes(outputs, [table], min_votes, options=VoteOptions(**options))

    return read


def said(outputs):
    return " ".join([*outputs.notes, *outputs.warnings])


def assert_is_the_same(outputs):
    assert f"has {len(VOTES)} votes on {ROWS} rows" in said(outputs)
    assert_array_equal(outputs.candidates, COUNTS > 0)


@pytest.mark.parametrize("name", SHAPES)
def test_every_shape_gives_the_same_votes(join, name):
    assert_is_the_same(outputs := join(SHAPES[name], name))
    assert not outputs.warnings
    most = COUNTS.max(axis=1, keepdims=True)
    assert_array_equal(
        join(SHAPES[name], name, min_votes=2).candidates, np.minimum(most, 2) <= COUNTS
    )


@pytest.mark.parametrize("name", UNUSUAL_SHAPES)
def test_a_table_without_the_usual_titles_names_the_flags_that_read_it(join, name):
    content, options = UNUSUAL_SHAPES[name]
    given = {}
    for option, value in options.items():  # each message names the next flag to give
        with pytest.raises(InputError, match=f"Say which with {FLAGS[option]},"):
            join(content, name, **given)
        given[option] = value
    assert_is_the_same(join(content, name, **options))


@pytest.mark.parametrize("name", [name for name in SHAPES if name.endswith(".csv")])
def test_so_does_each_table_as_a_german_excel_saves_it(join, name):
    rows = [
        [cell.replace("4.5", "4,5") for cell in row]
        for row in csv.reader(SHAPES[name].splitlines())
    ]
    text = as_csv(None, [*rows, [""] * len(rows[0])], delimiter=";").replace("\n", "\r\n")
    assert_is_the_same(join(text.encode("cp1252")))


@pytest.mark.parametrize("name", ["mturk-ticks.csv", "zooniverse.csv", "label-studio.csv"])
def test_and_each_export_with_its_header_in_capitals_and_an_empty_last_column(join, name):
    header, *rows = csv.reader(SHAPES[name].splitlines())
    assert_is_the_same(join(as_csv([*map(str.upper, header), ""], rows)))


def test_a_person_who_labelled_nothing_has_no_votes(join):
    cells = np.column_stack([NAMES[CHOSEN], [""] * ROWS])
    assert_is_the_same(join(by_row(["w1", "w2", "w3", "w4"], cells)))


def test_every_vote_is_counted_or_has_one_reason_why_not(join):
    rows = [(*vote, "Approved", "2024-03-02", "web") for vote in VOTES]
    rows += [
        (*VOTES[0][:2], "Vögel", "Approved", "2024-03-01", "web"),
        (*VOTES[1], "Approved", "2024-03-03", "web"),
        (IDS[2], "Dee", "cat", "Rejected", "2024-03-02", "web"),
        (IDS[3], "Dee", "skip", "Approved", "2024-03-02", "web"),
        (IDS[4], "Dee", "", "Approved", "2024-03-02", "web"),
        ("other.jpg", "Dee", "cat", "Approved", "2024-03-02", "web"),
    ]
    outputs = join(as_csv([*LONG, "status", "created_at", "source"], rows), leave_out=["Skip"])
    assert_is_the_same(outputs)
    assert (
        "Of 78 in all, it does not count 1 rejected, skipped or not by a person; 1 for ids that "
        "the outputs do not have; 1 left out as asked; 1 with no answer; 1 replaced by the same "
        "person's later answer; 1 repeated by the same person."
    ) in outputs.notes
    assert "Columns of votes.csv that are not used: 'source'." in outputs.notes


@pytest.mark.parametrize("answer", ["Skip", "None", "?"])
def test_an_answer_that_is_no_class_is_left_out_only_when_asked(join, answer):
    text = as_csv(LONG, [*VOTES, (IDS[0], "Dee", answer)])
    with pytest.raises(InputError, match=r'Row 74 .* Votes for no class: 1\. .* --leave-out "'):
        join(text)
    assert_is_the_same(join(text, leave_out=answer))


@pytest.mark.parametrize(
    "cell", ["cat|Vögel", "cat, Vögel", "['cat', 'Vögel']", '{"choices": ["cat", "Vögel"]}']
)
def test_two_labels_in_a_cell_both_get_a_vote(join, cell):
    outputs = join(as_csv(LONG, [*VOTES, (IDS[0], "Dee", cell)]))
    assert "has 74 votes" in said(outputs)
    assert outputs.candidates[0].tolist() == [True, False, True]


def test_an_annotators_id_is_exact_text(join):
    people = dict(zip(PEOPLE, ["007", "7", "7.0"], strict=True))
    assert_is_the_same(join(as_csv(LONG, [(a, people[b], c) for a, b, c in VOTES])))
    people = dict(zip(PEOPLE, ["ann", "Ann", "NA"], strict=True))
    assert_is_the_same(outputs := join(as_csv(LONG, [(a, people[b], c) for a, b, c in VOTES])))
    assert "count as different people: 'Ann', 'ann'." in outputs.warnings[0]


def test_one_persons_different_answers_with_no_time_are_asked_about(join):
    together = as_csv(LONG, [(IDS[0], "Ann", "Vögel"), *VOTES])
    with pytest.raises(InputError, match="--revotes last"):
        join(together)
    assert_is_the_same(join(together, revotes="last"))
    assert join(together, revotes="all").candidates[0].tolist() == [True, False, True]


def test_dates_that_could_be_in_either_order_are_asked_about(join):
    rows = [*((*vote, "01/02/2024") for vote in VOTES), (IDS[0], "Ann", "Vögel", "02/01/2024")]
    with pytest.raises(InputError, match="the day or the month first"):
        join(as_csv([*LONG, "date"], rows))


def test_ids_that_count_from_one_are_refused_until_the_user_says_so(join):
    from_one = as_csv(LONG, [(number + 1, *rest) for number, *rest in BY_NUMBER])
    with pytest.raises(InputError, match="count from 1, and the outputs' rows from 0"):
        join(from_one, outputs=NUMBERED)
    assert_is_the_same(join(from_one, outputs=NUMBERED, first_id=1))
    with pytest.raises(InputError, match="count from 1"):
        join("".join(from_one.splitlines(keepends=True)[:-3]), outputs=NUMBERED)
    from_zero = as_csv(LONG, BY_NUMBER[3:])
    assert join(from_zero, outputs=NUMBERED, first_id=0).votes[1:].tolist() == COUNTS[1:].tolist()
    with pytest.raises(InputError, match="count from 0, and the outputs' rows from 1"):
        join(from_zero, outputs=replace(OUTPUTS, ids=tuple(map(str, range(1, ROWS + 1)))))


def test_a_votes_own_number_is_not_its_rows(join):
    text = as_csv(["id", "task_id", *LONG[1:]], [(n, *vote) for n, vote in enumerate(BY_NUMBER)])
    with pytest.raises(InputError, match=r"'id', 'task_id'\. Say which with --votes-id"):
        join(text, outputs=NUMBERED)
    assert_is_the_same(join(text, outputs=NUMBERED, id_column="task_id"))


@pytest.mark.parametrize(
    ("votes", "cause"),
    [
        (VOTES[:18], "18 rows with no vote.*one of several batches"),
        ([*VOTES, *((f"x{a}", b, c) for a, b, c in VOTES)], "72 votes with no row.*more items"),
    ],
)
def test_a_join_that_leaves_much_over_is_refused_with_its_cause(join, votes, cause):
    with pytest.raises(InputError, match=f"{cause}.*--partial-votes"):
        join(as_csv(LONG, votes))
    assert_array_equal(join(as_csv(LONG, votes), partial=True).candidates[:6], COUNTS[:6] > 0)


def test_where_two_readings_fit_the_user_is_asked(join):
    guessed = as_csv([*LONG, "suggestion"], [(*vote, "cat") for vote in VOTES])
    with pytest.raises(InputError, match=r"'label', 'suggestion'.*--votes-labels"):
        join(guessed)
    assert_is_the_same(join(guessed, label_columns="label"))
    assert_is_the_same(join(guessed, label_columns="3"))

    repeated = as_csv(["id", "Wer", "label"], [*VOTES, *VOTES[:5]])
    with pytest.raises(InputError, match=r"'Wer'.*--votes-annotator"):
        join(repeated)
    assert_is_the_same(join(repeated, annotator_column="Wer"))


def test_counts_with_no_ids_or_titles_are_joined_in_order_only_when_asked(join):
    text = as_csv(None, COUNTS)
    with pytest.raises(InputError, match="--votes-id"):
        join(text)
    assert_is_the_same(join(text, id_column="none", count_columns=["1", "2", "3"]))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("v.csv", by_row(["cat", "sealion", "Vögel"], COUNTS), "'sealion'.*--votes-counts"),
        (
            "v.csv",
            by_row(["class_0", "class_1", "class_2"], COUNTS.clip(max=2)),
            "give --votes-counts",
        ),
        ("v.csv", as_csv(["id", "label", "count"], [(n, "cat", 2) for n in IDS]), "under 'count'"),
        ("v.json", json.dumps({name: {"cat": 2, "Vögel": 0} for name in IDS}), "column per class"),
    ],
    ids=["misspelt", "untitled", "a row per label", "a map"],
)
def test_counts_are_never_taken_for_something_else(join, name, content, cause):
    with pytest.raises(InputError, match=cause):
        join(content, name)


def test_a_class_may_lack_its_column_of_counts_only_if_the_user_says_so(join):
    text = by_row(NAMES[:2], COUNTS[:, :2])
    with pytest.raises(InputError, match="some classes have no column of counts"):
        join(text)
    assert_array_equal(join(text, count_columns=NAMES[:2]).votes, COUNTS * [1, 1, 0])


def test_a_status_under_any_title_rejects_and_the_others_are_named(join):
    rows = [*((*vote, "fine") for vote in VOTES), (IDS[0], "Dee", "Vögel", "REJECTED")]
    outputs = join(as_csv(["id", "ASSIGNMENT:worker_id", "label", "review_status"], rows))
    assert_is_the_same(outputs)
    assert "Work with these statuses counts: fine." in outputs.notes


def test_a_true_label_beside_peoples_columns_is_not_taken_for_the_votes(join):
    text = by_row(["label", *PEOPLE], np.column_stack([NAMES[OUTPUTS.labels], NAMES[CHOSEN]]))
    with pytest.raises(InputError, match=r"'label', 'Ann', 'Bo', 'Cy'\. Say which with --votes-l"):
        join(text)
    assert_is_the_same(join(text, label_columns=PEOPLE))


def test_two_ids_that_claim_one_row_are_both_left_out(join):
    claims = [(f"{day}/{IDS[0]}", "Dee", "Vögel") for day in ("monday", "tuesday")]
    outputs = join(as_csv(LONG, [*VOTES[3:], *claims]))
    assert "2 for ids that the outputs do not have" in said(outputs)
    assert not outputs.votes[0].any()
    assert join(as_csv(LONG, [*VOTES[3:], claims[0]])).votes[0].tolist() == [0, 0, 1]


def test_the_time_of_the_last_change_decides_which_answer_is_later(join):
    rows = [(*vote, "2024-03-01", "2024-03-09") for vote in VOTES]
    rows.append((IDS[0], "Ann", "Vögel", "2024-03-02", "2024-03-02"))
    assert_is_the_same(join(as_csv([*LONG, "created_at", "updated_at"], rows)))


def test_utf8_stays_utf8_beside_control_characters(join):
    text = SHAPES["mturk-ticks.csv"].replace("Which animal?", "\x1b[32mWhich animal?\x1b[0m", 1)
    assert_is_the_same(join(text))


def test_revotes_needs_annotators(join):
    with pytest.raises(InputError, match="--revotes would have no effect"):
        join(SHAPES["anonymous.csv"], revotes="all")


def test_a_remark_on_the_first_row_does_not_make_it_a_header(join):
    rows = [(*VOTES[0], "blurry"), *((*vote, "") for vote in VOTES[1:])]
    options = {"id_column": "1", "annotator_column": "2", "label_columns": "3"}
    assert_is_the_same(join(as_csv(None, rows), **options))


def test_a_share_is_no_count(join):
    with pytest.raises(InputError, match="whole number of votes"):
        join(by_row(NAMES, COUNTS / 3))


def test_a_gap_among_annotators_is_no_vote(join):
    cells = np.column_stack([NAMES[CHOSEN], [""] * ROWS])
    cells[::2, [0, 3]] = cells[::2, [3, 0]]
    assert_is_the_same(join(by_row(["w1", "w2", "w3", "w4"], cells)))


def test_mturks_column_reject_counts_before_the_batch_is_uploaded_again(join):
    text = mturk(["Answer.label"], lambda label: [label])
    lines = [
        line.replace("Rejected", "Submitted") + ',"","spam"' if "Dee" in line else line
        for line in text.splitlines()
    ]
    assert_is_the_same(join("\n".join(lines)))


def test_label_studios_task_numbers_are_not_the_outputs_rows(join):
    records = [record | {"id": record["id"] - 101} for record in label_studio_records()]
    with pytest.raises(InputError, match="The outputs have no ids"):
        join(json.dumps(records), "votes.json", NUMBERED)
    assert_is_the_same(join(json.dumps(records), "votes.json", NUMBERED, id_column="task number"))


def test_a_label_studio_task_that_nobody_has_done_has_no_vote(join):
    tasks = [*label_studio_tasks(), {"id": 1, "data": {"image": "x.jpg"}, "annotations": []}]
    assert_is_the_same(join(json.dumps(tasks), "votes.json"))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"img0.jpg": {"Ann": "cat", "Ann": "Vögel"}}', "the key 'Ann' twice"),
        ('[{"id": 1', "cannot be read as JSON"),
        ("[1, 2]", "Entry 1 of votes.json is not in a known shape"),
        ("[]", "holds no votes"),
    ],
)
def test_json_that_holds_no_sound_votes_says_why(join, content, cause):
    with pytest.raises(InputError, match=cause):
        join(content, "votes.json")


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        ("2024-03-01 09:00:00 UTC", "2024-03-02 09:00:00 UTC"),
        ("2024-03-02T09:00:00+02:00", "2024-03-02T08:00:00Z"),
        ("Sun Mar 10 01:59:00 PST 2024", "Sun Mar 10 03:01:00 PDT 2024"),
        ("3/13/2024 11:00 AM", "3/13/2024 1:00 PM"),
        ("02.01.2024 09:00", "01.02.2024 09:00"),
        ("1709632800", "1709632801"),
    ],
)
def test_a_persons_later_answer_wins_wherever_it_stands(join, earlier, later):
    rows = [*((*vote, later) for vote in VOTES), *((n, "Ann", "Vögel", earlier) for n in IDS)]
    assert_is_the_same(outputs := join(as_csv([*LONG, "created_at"], rows)))
    assert not outputs.warnings


@pytest.mark.parametrize("shape", ["a list of objects", "an object per annotator", "one object"])
def test_the_fields_of_a_nested_map_are_not_all_votes(join, shape):
    def answers(name):
        return {
            person: {"Most Probable Class": label, "Impossible Class(es)": ["cat", "Vögel"]}
            for item, person, label in VOTES
            if item == name
        }

    nest = {
        "a list of objects": lambda found: list(found.values()),
        "an object per annotator": dict,
        "one object": lambda found: found["Ann"],
    }[shape]
    text = json.dumps({name: nest(answers(name)) for name in IDS})
    with pytest.raises(
        InputError, match=r"Impossible Class\(es\)'\. Say which with --votes-labels"
    ):
        join(text, "v.json")
    votes = join(text, "v.json", label_columns="Most Probable Class").votes
    assert_array_equal(votes, np.eye(3)[CHOSEN[:, 0]] if shape == "one object" else COUNTS)


def test_a_true_label_beside_a_response_is_not_taken_for_the_vote(join):
    rows = [(name, who, "cat", {"Most Probable Class": label}) for name, who, label in VOTES]
    text = as_csv([*LONG, "response"], rows)
    with pytest.raises(InputError, match=r"'label', 'response'\. Say which with --votes-labels"):
        join(text)
    assert_is_the_same(join(text, label_columns="response"))


def test_a_ticked_none_of_the_above_is_in_the_count(join):
    boxes = [*NAMES, "None of the above"]
    text = mturk(
        [f"Answer.{name}.on" for name in boxes], lambda label: [name == label for name in NAMES]
    )
    text = text.replace('"False"\n', '"False","True"\n', 1)
    counts = by_row(boxes, np.column_stack([COUNTS, np.arange(ROWS) == 0]))
    for content in (text, counts):
        with pytest.raises(InputError, match='--leave-out "None of the above"'):
            join(content)
        assert_is_the_same(outputs := join(content, leave_out="None of the above"))
        assert "1 left out as asked" in said(outputs)


def test_label_studio_respells_an_upload_and_its_reviewers_reject(join):
    tasks = label_studio_tasks()
    for task in tasks:
        task["data"]["image"] = task["data"]["image"].replace("img", "photo_")
        work = task["annotations"][-1]
        reviews = [{"accepted": day == 2, "created_at": f"2024-03-0{day}"} for day in (2, 1)]
        task["annotations"].append(work | {"completed_by": 8, "reviews": reviews[1:]})
        work["reviews"] = reviews
    outputs = replace(OUTPUTS, ids=tuple(f"photo ({row}).jpg" for row in range(ROWS)))
    assert_is_the_same(join(json.dumps(tasks), "votes.json", outputs))


def test_several_batches_are_counted_together(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(OUTPUTS.probs, IDS, NAMES).to_csv("f.csv")
    mistake = (IDS[0], "Ann", "Vögel", "2024-03-01")
    first = as_csv([*LONG, "date"], [(*vote, "2024-03-02") for vote in VOTES[:40]])
    second = as_csv(["image", "worker", "answer", "date"], [mistake, *VOTES[38:]])
    (tmp_path / "a.csv").write_text(first, "utf-8")
    (tmp_path / "b.csv").write_text(second.replace("img", "photos/img"), "utf-8")
    outputs = read_outputs("f.csv", annotations=["a.csv", "b.csv"])
    assert_array_equal(outputs.votes, COUNTS)
    assert "1 replaced by the same person's later answer; 2 repeated" in said(outputs)
    for flags in ("a.csv b.csv", "a.csv --annotations b.csv"):
        assert main(f"evaluate f.csv --annotations {flags}".split()) == 0
        assert "a.csv + b.csv has 72 votes on 24 rows" in capsys.readouterr().out
    with pytest.raises(InputError, match="would count twice"):
        read_outputs("f.csv", annotations=["a.csv", "a.csv"])


@pytest.mark.parametrize(
    "name", [name for name in SHAPES if name not in ("counts.csv", "zooniverse-survey.csv")]
)
def test_an_export_gives_the_classes_and_candidates_to_train_on(tmp_path, name):
    (tmp_path / name).write_text(SHAPES[name], "utf-8")
    ids, found = labels_from_votes([read_vote_table(tmp_path / name)])
    assert found.class_names == tuple(NAMES)
    assert all(name in item for name, item in zip(IDS, ids, strict=True))
    assert_array_equal(found.candidates, COUNTS > 0)
