"""Label Studio's exports: JSON, with a task in each entry, and the flat JSON-MIN and CSV."""

from collections.abc import Iterator
from typing import Any

from cpll_core.readers.votes.titles import role_of

FLAT_FIELDS = ("id", "annotation_id", "annotator", "created_at", "updated_at", "lead_time")


def _is_task(entry: dict[str, Any]) -> bool:
    has_annotations = "annotations" in entry or "completions" in entry
    return has_annotations and isinstance(entry.get("data"), dict)


def fits(entry: dict[str, Any]) -> bool:
    """Whether this is a task, or one annotation of a flat export."""
    return _is_task(entry) or {"annotation_id", "annotator", "lead_time"} <= entry.keys()


def _flat_record(entry: dict[str, Any]) -> dict[str, Any]:
    """A flat export does not mark which fields were shown, so a title such as `image` must."""
    record = {}
    for title, value in entry.items():
        if title in FLAT_FIELDS or not title:
            record["task number" if title == "id" else title] = value
        else:
            record[f"{'Input' if role_of(title) == 'id' else 'Answer'}.{title}"] = value
    return record


def _status(annotation: dict[str, Any]) -> str:
    if annotation.get("was_cancelled") or annotation.get("skipped"):
        return "cancelled"
    reviews = annotation.get("reviews") or ()
    last: dict[str, Any] = max(
        reviews, key=lambda review: review.get("created_at") or "", default={}
    )
    return "rejected" if last.get("accepted") is False else ""


def records(entry: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """A record for each annotation. A model's predictions are not votes."""
    if not _is_task(entry):
        yield _flat_record(entry)
        return
    shown = {f"Input.{name}": value for name, value in entry["data"].items()}
    for annotation in entry.get("annotations", entry.get("completions")) or ():
        answers: dict[str, list[Any]] = {}
        for result in annotation.get("result") or ():
            if "from_name" in result:
                answers.setdefault(f"Answer.{result['from_name']}", []).append(result["value"])
        person = annotation.get("completed_by")
        yield {
            **shown,
            **answers,
            "task number": entry.get("id"),
            "annotator": person.get("id", person.get("email"))
            if isinstance(person, dict)
            else person,
            "status": _status(annotation),
            "updated_at": annotation.get("updated_at") or annotation.get("created_at"),
        }
