"""Labelbox's project export in NDJSON, with a data row and all its labels in each line."""

from collections.abc import Iterator
from typing import Any


def fits(entry: dict[str, Any]) -> bool:
    """Whether this is a data row with its projects."""
    return "data_row" in entry and "projects" in entry


def _answers(label: dict[str, Any]) -> Iterator[tuple[str, list[str]]]:
    """The options chosen for each radio or checklist question about the whole item."""
    for question in label["annotations"].get("classifications") or ():
        radio = [question["radio_answer"]] if "radio_answer" in question else []
        if options := question.get("checklist_answers", radio):
            yield f"Answer.{question['name']}", [option["name"] for option in options]


def _status(label: dict[str, Any]) -> str:
    if (label.get("performance_details") or {}).get("skipped"):
        return "skipped"
    reviews = (label.get("label_details") or {}).get("reviews") or ()
    last: dict[str, Any] = max(
        reviews, key=lambda review: review.get("reviewed_at") or "", default={}
    )
    is_rejected = any(str(value).casefold() in ("reject", "rejected") for value in last.values())
    return "rejected" if is_rejected else ""


def records(entry: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """A record for each person's label of the data row."""
    row = entry["data_row"]
    for project in entry["projects"].values():
        for label in project.get("labels") or ():
            details = label.get("label_details") or {}
            yield {
                "Input.id": row.get("external_id") or row.get("global_key") or row.get("row_data"),
                "data_row": row.get("id"),
                "global_key": row.get("global_key"),
                "row_data": row.get("row_data"),
                **dict(_answers(label)),
                "annotator": details.get("created_by"),
                "status": _status(label),
                "updated_at": details.get("content_last_updated_at") or details.get("created_at"),
            }
