"""The results of a Mechanical Turk batch, with a row for each worker's assignment."""

import json
from collections.abc import Iterator
from typing import Any

TICKS = {"true": True, "on": True, "false": False}


def fits(entry: dict[str, Any]) -> bool:
    """Whether this row has a worker's answers."""
    return any(title.startswith("Answer.") for title in entry)


def _leaves(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """The values in nested objects, by their dotted paths, as the batch's own titles give them."""
    if isinstance(value, dict):
        for name, part in value.items():
            yield from _leaves(part, f"{path}.{name}" if path else name)
    else:
        yield path, value


def _form_fields(entry: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for title, value in entry.items():
        if title.lower() == "answer.taskanswers":
            for form in json.loads(value or "[]"):
                yield from _leaves(form)
        elif title.startswith("Answer."):
            yield title.removeprefix("Answer."), value


def records(entry: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """One record, with a column for each field of the form.

    The ticked boxes of a group, such as `animal.cat`, become the labels of the field `animal`.
    Boxes with no group, such as `cat.on`, become those of the field `ticked`.
    """
    record = {title: value for title, value in entry.items() if not title.startswith("Answer.")}
    for path, value in _form_fields(entry):
        is_ticked = TICKS.get(str(value).casefold())
        if is_ticked is not None and not path.lower().endswith("label"):
            group, _, label = path.partition(".")
            if path.lower().endswith(".on"):
                group = "ticked"
                label = path.rpartition(".")[0]
            elif label in ("", group):
                label = group
                group = "ticked"
            labels = record.setdefault(f"Answer.{group}", [])
            if is_ticked:
                labels.append(label)
        elif value != "":
            record[f"Answer.{path}"] = value
    yield record
