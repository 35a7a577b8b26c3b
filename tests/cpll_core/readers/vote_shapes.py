"""One set of votes, saved in every shape that people and their tools give it."""

import csv
import io
import json

import numpy as np
import pandas as pd

from cpll_core import Outputs

NAMES = np.array(["cat", "sea lion", "Vögel"])
PEOPLE = ["Ann", "Bo", "Cy"]
ROWS = 24
IDS = [f"img{row}.jpg" for row in range(ROWS)]
TRUTH = np.arange(ROWS) % 3
# Each person errs on other rows, so the counts differ from row to row.
CHOSEN = (TRUTH[:, None] + (np.arange(ROWS)[:, None] % [4, 5, 7] == 1) * [1, 2, 1]) % 3
COUNTS = np.eye(3, dtype=int)[CHOSEN].sum(axis=1)
OUTPUTS = Outputs(
    probs=0.1 + 0.7 * np.eye(3)[TRUTH], labels=TRUTH, class_names=tuple(NAMES), ids=tuple(IDS)
)
VOTES = [
    (IDS[row], person, str(NAMES[CHOSEN[row, number]]))
    for row in range(ROWS)
    for number, person in enumerate(PEOPLE)
]
MTURK_TITLES = [
    *("HITId", "HITTypeId", "Title", "Keywords", "Reward", "CreationTime", "MaxAssignments"),
    *("RequesterAnnotation", "AssignmentId", "WorkerId", "AssignmentStatus", "AcceptTime"),
    *("SubmitTime", "RejectionTime", "WorkTimeInSeconds", "LifetimeApprovalRate"),
    "Input.image_url",
]


def as_csv(header, rows, **dialect):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n", **dialect).writerows([header, *rows] if header else rows)
    return text.getvalue()


def by_row(titles, cells):
    return as_csv(["id", *titles], [[name, *row] for name, row in zip(IDS, cells, strict=True)])


def mturk(titles, answer):
    """A batch's results, with a rejected vote on every row. Rows stop short of Approve, Reject."""
    rows = []
    for number, (name, person, label) in enumerate([*VOTES, *((n, "Dee", "cat") for n in IDS)]):
        time = f"Tue Mar 05 10:{number % 60:02}:00 PST 2024"
        status = "Rejected" if person == "Dee" else ("Approved", "Submitted")[number % 2]
        task = [f"3H{IDS.index(name)}", "3T", "Which animal?", "image, tag", "$0.02", time, 4]
        work = [f"3A{number}", person, status, time, time, "", 1 + number % 3, "100% (9/9)"]
        address = f"https://example.org/set/{name}"
        rows.append([*task, "BatchId:1;", *work, address, *answer(label)])
    return as_csv([*MTURK_TITLES, *titles, "Approve", "Reject"], rows, quoting=csv.QUOTE_ALL)


def _uploaded(name):
    return f"/data/upload/3/{IDS.index(name) * 99991:08x}-{name}"


def _choices(*labels):
    value = {"choices": list(labels)}
    return [{"from_name": "animal", "to_name": "image", "type": "choices", "value": value}]


def label_studio_tasks():
    """Each task also has a model's prediction and a skipped annotation, which are no votes."""
    tasks = {
        name: {
            "id": 101 + row,
            "data": {"image": _uploaded(name)},
            "annotations": [{"id": row, "completed_by": 9, "was_cancelled": True, "result": []}],
            "predictions": [{"model_version": "1", "result": _choices("cat")}],
        }
        for row, name in enumerate(IDS)
    }
    for number, (name, person, label) in enumerate(VOTES, ROWS):
        annotation = {"id": number, "completed_by": 1 + PEOPLE.index(person), "lead_time": 4.5}
        times = dict.fromkeys(("created_at", "updated_at"), "2024-03-05T10:00:00.123456Z")
        tasks[name]["annotations"].append(
            annotation | times | {"was_cancelled": False, "result": _choices(label)}
        )
    return list(tasks.values())


def label_studio_records():
    """JSON-MIN has a flat record per annotation, and leaves the skipped ones out."""
    return [
        task["data"]
        | {"id": task["id"], "animal": work["result"][0]["value"]["choices"][0]}
        | {"annotator": work["completed_by"], "annotation_id": work["id"]}
        | {key: work[key] for key in ("created_at", "updated_at", "lead_time")}
        for task in label_studio_tasks()
        for work in task["annotations"][1:]
    ]


def _ticks(label):
    return {str(name): bool(name == label) for name in NAMES}


def _lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def prodigy(as_options):
    """Dee rejects or ignores every task. The pictures are embedded, so only `meta` names them."""
    options = [{"id": 7 + k, "text": str(name)} for k, name in enumerate(NAMES)]
    decisions = [(*vote, "accept") for vote in VOTES]
    decisions += [(n, "Dee", "cat", ("reject", "ignore")[k % 2]) for k, n in enumerate(IDS)]
    return _lines(
        {"image": "data:image/jpeg;base64,AAAA", "text": name[:-4], "meta": {"file": name}}
        | (
            {"options": options, "accept": [7 + list(NAMES).index(label)]}
            if as_options
            else {"label": label}
        )
        | {"answer": answer, "_annotator_id": f"set-{person}", "_timestamp": 1709632800}
        for name, person, label, answer in decisions
    )


def sagemaker():
    """An item appears once for each vote. Its class number follows the job's own order."""

    def item(name, label, by_person="yes"):
        number = 2 - list(NAMES).index(label)
        metadata = {"type": "groundtruth/image-classification", "human-annotated": by_person}
        if name == IDS[0]:
            metadata |= {
                "class-map": {str(number): label},
                "type": f"{metadata['type']}-multilabel",
            }
        else:
            metadata["class-name"] = label
        return {"source-ref": f"s3://b/{name}", "animal": number, "animal-metadata": metadata}

    return _lines([*(item(name, label) for name, _, label in VOTES), item(IDS[1], "cat", "no")])


def labelbox():
    def label(person, name, **details):
        answer = {"name": "Which animal?", "checklist_answers": [{"name": name}]}
        if person == "Ann":
            answer = {"name": "Which animal?", "radio_answer": {"name": name, "value": "x"}}
        return {
            "label_details": {"created_by": f"{person}@example.org", "reviews": []} | details,
            "annotations": {"objects": [], "classifications": [answer]},
        }

    rejected = label("Dee", "cat", reviews=[{"review_action": "Reject"}])
    skipped = label("Eve", "cat") | {"performance_details": {"skipped": True}}
    return _lines(
        {
            "data_row": {"id": f"cl{row}", "row_data": f"https://example.org/{name}?key=1"},
            "projects": {
                "p": {
                    "labels": [*(label(*v[1:]) for v in VOTES if v[0] == name), rejected, skipped]
                }
            },
        }
        for row, name in enumerate(IDS)
    )


def zooniverse(value):
    header = ["classification_id", "user_name", "workflow_id", "created_at"]
    rows = []
    for number, (name, person, label) in enumerate(VOTES):
        answers = [{"task": "T0", "task_label": "Which animal?", "value": value(label)}]
        subject = {"901": {"retired": None, "site": "north", "#Filename": name}}
        time = "2024-03-05 10:00:00 UTC"
        rows.append([number, person, 12, time, json.dumps(answers), json.dumps(subject)])
    return as_csv([*header, "annotations", "subject_data"], rows)


def _as_json(document):
    return json.dumps(document, indent=1, ensure_ascii=False)


SHAPES = {
    "long.csv": as_csv(["id", "annotator", "label"], VOTES),
    "anonymous.csv": as_csv(["id", "label"], [(a, c) for a, _, c in VOTES]),
    "per-annotator.csv": by_row(["w1", "w2", "w3"], NAMES[CHOSEN]),
    "label2.csv": by_row(["label", "label2", "label3"], NAMES[CHOSEN]),
    "counts.csv": by_row(NAMES[::-1], COUNTS[:, ::-1]),
    "mturk.csv": mturk(["Answer.category.label"], lambda label: [label]),
    "mturk-ticks.csv": mturk(
        [f"Answer.{name}.on" for name in NAMES],
        lambda label: map(json.dumps, _ticks(label).values()),
    ),
    "mturk-json.csv": mturk(
        ["Answer.taskAnswers"], lambda label: [json.dumps([{"animal": _ticks(label)}])]
    ),
    "mturk-comment.csv": mturk(
        ["Answer.taskAnswers"], lambda label: [json.dumps([{"animal": label, "comment": "fine"}])]
    ),
    "mturk-confidence.csv": mturk(
        ["Answer.taskAnswers"],
        lambda label: [
            json.dumps([{"category": {"label": label}, "confidence": {"1": False, "2": True}}])
        ],
    ),
    "mturk-boxes.csv": mturk(
        ["Answer.taskAnswers"],
        lambda label: [json.dumps([{name: {"on": on} for name, on in _ticks(label).items()}])],
    ),
    "prodigy-choice.jsonl": prodigy(as_options=True),
    "prodigy-binary.jsonl": prodigy(as_options=False),
    "sagemaker.manifest": sagemaker(),
    "sagemaker.jsonl": sagemaker(),
    "labelbox.ndjson": labelbox(),
    "zooniverse.csv": zooniverse(lambda label: f"![a](https://example.org/a.png =60x) {label}"),
    "zooniverse-survey.csv": zooniverse(lambda label: [{"choice": label.upper(), "answers": {}}]),
    "quoted-lines.csv": as_csv(
        ["id", "annotator", "label", "note"],
        [(*vote, "first\n" + "a, b, c, d\n" * (vote[1] == "Bo")) for vote in VOTES],
    ),
    "label-studio.json": _as_json(label_studio_tasks()),
    "label-studio-min.json": _as_json(label_studio_records()),
    "label-studio.csv": pd.DataFrame(label_studio_records())
    .astype({"annotator": str})
    .sort_index(axis=1)
    .to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n"),
    "map.json": _as_json(
        {name: {person: label for n, person, label in VOTES if n == name} for name in IDS}
    ),
    "records.jsonl": "".join(
        json.dumps({"task": a, "worker": b, "label": c, "note": "cut \ud83d"}) + "\n"
        for a, b, c in VOTES
    ),
}
# Each with the options that it needs, in the order in which they are asked for
UNUSUAL_SHAPES = {
    "other-titles.csv": (
        as_csv(["Tier", "Foto", "Wer"], [(c, a, b) for a, b, c in VOTES]),
        {"id_column": "Foto", "label_columns": "Tier", "annotator_column": "Wer"},
    ),
    "no-titles.tsv": (
        as_csv(None, VOTES, delimiter="\t"),
        {"id_column": "1", "label_columns": "3", "annotator_column": "2"},
    ),
    "numbers.txt": (
        as_csv(None, [(b, a, list(NAMES).index(c) + 1) for a, b, c in VOTES], delimiter=" "),
        {"id_column": "2", "label_columns": "3", "annotator_column": "1"},
    ),
    "names.csv": (by_row(PEOPLE, NAMES[CHOSEN]), {"label_columns": PEOPLE}),
}
