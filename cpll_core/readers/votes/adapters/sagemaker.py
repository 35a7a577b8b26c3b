"""The output manifest of SageMaker Ground Truth, with one item in each line.

It holds each job's consolidated label, and not the single workers' answers.
"""

from collections.abc import Iterator
from typing import Any


def _jobs(entry: dict[str, Any]) -> dict[str, dict[str, Any]]:
    return {
        name.removesuffix("-metadata"): metadata
        for name, metadata in entry.items()
        if name.endswith("-metadata") and isinstance(metadata, dict)
    }


def fits(entry: dict[str, Any]) -> bool:
    """Whether this is an item that a labelling job has worked on."""
    return ("source-ref" in entry or "source" in entry) and bool(_jobs(entry))


def records(entry: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """A record for each job. Labels go by name, since their numbers follow the job's own order."""
    for job, metadata in _jobs(entry).items():
        is_classification = "classification" in metadata.get("type", "classification")
        names = list(metadata.get("class-map", {}).values()) if is_classification else []
        yield {
            "Input.source": entry.get("source-ref", entry.get("source")),
            f"Answer.{job}": metadata.get("class-name", names),
            "status": "model-labelled" if metadata.get("human-annotated") == "no" else "",
        }
