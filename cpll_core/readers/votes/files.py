"""A file of votes as a table of text: any table, Label Studio's JSON, or a map in JSON."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from cpll_core.errors import InputError
from cpll_core.files import limits
from cpll_core.readers.tables.by_id import ByColumn, TextTable, as_text_table
from cpll_core.readers.tables.cells import read_table, text_of
from cpll_core.readers.tables.coded import Coded
from cpll_core.readers.tables.text import read_text

JSON_SUFFIXES = {".json", ".jsonl", ".ndjson"}
Record = dict[str, Any]


def _unique_keys(pairs: list[tuple[str, Any]]) -> Record:
    """Python would keep the last of two equal keys, and so lose votes."""
    found = dict(pairs)
    if len(found) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise ValueError(f"one object has the key '{key[:80]}' twice")
    return found


_DECODER = json.JSONDecoder(object_pairs_hook=_unique_keys)


def _decoded(text: str, name: str) -> Any:
    try:
        return _DECODER.decode(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name} cannot be read as JSON: {error}.") from error


def _answers(annotation: Record) -> Record:
    """What a Label Studio annotation gives each of its controls."""
    answers: dict[str, list[Any]] = {}
    for result in annotation.get("result") or ():
        if "from_name" in result:
            answers.setdefault(result["from_name"], []).append(result["value"])
    return {name: values[0] if len(values) == 1 else values for name, values in answers.items()}


def _task_records(task: Record) -> Iterator[Record]:
    """A Label Studio task, with a record per annotation. A model's predictions are no votes."""
    known = {"id": task.get("id")} | {f"data.{key}": value for key, value in task["data"].items()}
    for annotation in task.get("annotations", task.get("completions")) or ():
        person = annotation.get("completed_by")
        yield (
            _answers(annotation)
            | known
            | {
                "annotation_id": annotation.get("id"),
                "annotator": person.get("id", person.get("email"))
                if isinstance(person, dict)
                else person,
                "was_cancelled": bool(annotation.get("was_cancelled") or annotation.get("skipped")),
                "updated_at": annotation.get("updated_at") or annotation.get("created_at"),
            }
        )


def _item_records(item: str, votes: Any) -> Iterator[Record]:
    """One entry of a map: from annotator to label, or to labels with no annotator."""
    if isinstance(votes, dict):
        yield from ({"id": item, "annotator": who, "label": label} for who, label in votes.items())
    else:
        labels = votes if isinstance(votes, list) else [votes]
        yield from ({"id": item, "label": label} for label in labels)


def _is_task(entry: Record) -> bool:
    return isinstance(entry.get("data"), dict) and not {"annotations", "completions"}.isdisjoint(
        entry
    )


def _records(document: Any) -> Iterator[tuple[int, Record]]:
    """Flat records, each with the number of the entry that it comes from."""
    if isinstance(document, dict) and not _is_task(document):
        for number, (item, votes) in enumerate(document.items(), 1):
            yield from ((number, record) for record in _item_records(item, votes))
        return
    for number, entry in enumerate(document if isinstance(document, list) else [document], 1):
        records = _task_records(entry) if _is_task(entry) else [entry]
        yield from ((number, record) for record in records)


def _cell(value: Any) -> str:
    is_nested = isinstance(value, dict) or (
        isinstance(value, list) and any(isinstance(part, dict | list) for part in value)
    )
    return json.dumps(value, ensure_ascii=False) if is_nested else text_of(value)


def _read_json(path: Path, encoding: str | None) -> TextTable:
    limits.check_file_size(path)
    is_one_document = ".json" in map(str.lower, path.suffixes[-2:])
    text, notes = read_text(path, encoding, is_table=not is_one_document)
    if is_one_document:
        document = _decoded(text.content.decode(), path.name)
    else:
        filled = ((number, line) for number, line in enumerate(text.lines(), 1) if line.strip())
        document = [_decoded(line, f"Line {number} of {path.name}") for number, line in filled]
    try:
        numbered = list(_records(document))
    except (AttributeError, KeyError, TypeError) as error:
        raise InputError(
            f"{path.name} is not a Label Studio export, a list of records, or a map from item to "
            "annotator to label."
        ) from error
    header = list(dict.fromkeys(chain.from_iterable(record for _, record in numbered)))
    if not header:
        raise InputError(f"{path.name} holds no votes.")
    limits.check_shape(len(numbered), len(header))
    columns = [Coded.of(_cell(record.get(key)) for _, record in numbered) for key in header]
    lines = np.array([number for number, _ in numbered])
    titles = list(map(text_of, header))
    return TextTable(path.name, titles, {}, lines, ByColumn(columns), notes, row_word="Entry")


def read_vote_file(path: Path, known_titles: frozenset[str], encoding: str | None) -> TextTable:
    """The file's cells. `known_titles`, in lower case, help to find a table's header."""
    if Path(path.name.lower().removesuffix(".gz")).suffix in JSON_SUFFIXES:
        return _read_json(path, encoding)
    return as_text_table(path.name, read_table(path, known_titles, encoding, spaces=True), {})


def without_header(table: TextTable, first_line: int) -> TextTable:
    """The table with its header, and the titles from this line down, as rows of votes."""
    width = len(table.header)
    top = [(line, cells) for line, cells in table.top if line >= first_line]
    lines = np.concatenate([[line for line, _ in top], table.lines])
    order = np.argsort(lines, kind="stable")
    columns = []
    for position in range(width):
        cells = [text_of(row[position]) if position < len(row) else "" for _, row in top]
        columns.append(Coded.joined([Coded.of(cells), table.coded(position)]).take(order))
    return replace(table, header=[""] * width, lines=lines[order], rows=ByColumn(columns), top=())
