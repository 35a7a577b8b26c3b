"""Prodigy's `db-out`, with one person's decision on a task in each line."""

from collections.abc import Iterator
from typing import Any

OWN_FIELDS = {"_task_hash", "_input_hash", "_annotator_id", "_session_id", "_view_id", "accept"}
# The first of these that a task has names its item.
ITEM_FIELDS = ("id", "meta.id", "path", "meta.file", "image", "audio", "video", "text")


def fits(entry: dict[str, Any]) -> bool:
    """Whether this is a task with Prodigy's decision."""
    is_decided = entry.get("answer") in ("accept", "reject", "ignore")
    return is_decided and ("label" in entry or not OWN_FIELDS.isdisjoint(entry))


def records(entry: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """One record. Its labels are the chosen options, or the `label` that the task suggested.

    Rejecting a suggested label says only what the item is not, so it is no vote for any class.
    """
    shown = {f"meta.{name}": value for name, value in (entry.get("meta") or {}).items()}
    for name in ITEM_FIELDS:
        if name in entry and not str(entry[name]).startswith("data:"):  # an embedded file
            shown[name] = entry[name]
    item = next((name for name in ITEM_FIELDS if name in shown), None)
    if item:
        shown[f"Input.{item}"] = shown.pop(item)
    # Where an option's id is only a number of the task's own, its text is the label.
    texts = {
        str(option["id"]): option["text"]
        for option in entry.get("options") or ()
        if str(option["id"]).isdecimal() and "text" in option
    }
    chosen = [texts.get(str(option), option) for option in entry.get("accept") or ()]
    yield {
        **shown,
        "Answer.label": chosen if "accept" in entry else entry.get("label"),
        "annotator": entry.get("_annotator_id") or entry.get("_session_id"),
        "status": entry["answer"],
        "updated_at": entry.get("_timestamp"),
    }
