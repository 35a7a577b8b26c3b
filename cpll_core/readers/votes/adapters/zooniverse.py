"""Zooniverse's classification export: a CSV whose answers and subjects are JSON in a cell."""

import json
import re
from collections.abc import Iterator
from typing import Any

_PICTURE = re.compile(r"!\[[^\]]*\]\([^)]*\)")  # an answer's text may show one, in Markdown


def fits(entry: dict[str, Any]) -> bool:
    """Whether this row is a classification."""
    return {"annotations", "subject_data"} <= entry.keys()


def _answers(tasks: list[dict[str, Any]]) -> Iterator[tuple[str, list[str]]]:
    """The labels of each question, survey or dropdown task. Drawn marks have none."""
    for task in tasks:
        value = task.get("value")
        labels = []
        for part in value if isinstance(value, list) else [value]:
            if isinstance(part, dict) and "task" in part:  # a combo task holds other tasks
                yield from _answers([part])
            elif isinstance(part, dict):
                labels.append(part.get("choice", part.get("label")))
            else:
                labels.append(part)
        if given := [_PICTURE.sub("", str(label)) for label in labels if label is not None]:
            yield task["task"], given


def records(entry: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """One record, with the fields of the subject's manifest as its inputs."""
    subject = next(iter(json.loads(entry["subject_data"]).values()))
    # Every workflow numbers its tasks from T0.
    workflow = f" of workflow {entry['workflow_id']}" if entry.get("workflow_id") else ""
    answers = _answers(json.loads(entry["annotations"]))
    yield {
        **{f"Input.{name}": value for name, value in subject.items() if name != "retired"},
        **{f"Answer.{task}{workflow}": labels for task, labels in answers},
        "subject_ids": entry.get("subject_ids"),
        "annotator": entry.get("user_name"),
        "updated_at": entry.get("created_at"),
    }
