"""A file of votes as a table: any table, a labelling tool's export, or a list or map in JSON."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from cpll_core.errors import InputError
from cpll_core.files import limits
from cpll_core.readers.labels import labels_in_json
from cpll_core.readers.tables.decoding import read_text
from cpll_core.readers.tables.reading import read_table
from cpll_core.readers.tables.table import Table, check_size, text_of
from cpll_core.readers.votes.adapters import ADAPTERS
from cpll_core.readers.votes.titles import HEADER_TITLES

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson", ".manifest")
_NOT_SPACE = re.compile(r"\S")
_FIELD_NAME = re.compile(r"\b(class|label|answer|confidence|comment)(e?s)?\b", re.IGNORECASE)
Record = dict[str, Any]


def _unique_keys(pairs: list[tuple[str, Any]]) -> Record:
    """Python would keep the last of two equal keys, and so lose votes."""
    found = dict(pairs)
    if len(found) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise ValueError(f"one object has the key '{key[:80]}' twice")
    return found


def _json_values(name: str, text: str) -> list[Any]:
    """The one value of a JSON document, or the value on each line."""
    decoder = json.JSONDecoder(object_pairs_hook=_unique_keys)
    values = []
    end = 0
    try:
        while start := _NOT_SPACE.search(text, end):
            value, end = decoder.raw_decode(text, start.start())
            values.append(value)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name} cannot be read as JSON: {error}.") from error
    return values


def _answer_fields(answer: Any) -> Record:
    """A label or a list of labels is one field. An object with other fields gets a column each."""
    with suppress(TypeError):
        return {"label": labels_in_json(answer)}
    return {f"Answer.{name}": value for name, value in answer.items()}


def _map_records(entry: tuple[str, Any]) -> Iterator[Record]:
    """One item of a map. Its votes are a map from annotator to answer, or a list of answers."""
    item, votes = entry
    if not isinstance(votes, dict):
        for answer in votes if isinstance(votes, list) else [votes]:
            yield {"id": item, **_answer_fields(answer)}
    elif any(_FIELD_NAME.search(key.replace("_", " ")) for key in votes):  # fields, not annotators
        yield {"id": item} | {f"Answer.{name}": value for name, value in votes.items()}
    else:
        for person, answer in votes.items():
            yield {"id": item, "annotator": person, **_answer_fields(answer)}


def _cell(value: Any) -> str:
    """A record's value as text. Nested values that are not labels stay JSON."""
    if not isinstance(value, dict | list):
        # A text that was cut in the middle of an emoji is valid JSON, but is not valid Unicode.
        return text_of(value).encode(errors="replace").decode()
    with suppress(TypeError, LookupError):
        return "|".join(labels_in_json(value))
    return json.dumps(value)


def _table_of(
    file: Table, entries: Sequence[Any], records_of: Callable[[Any], Iterable[Record]]
) -> Table:
    """The records of each entry, with a column for each field. `file` numbers the entries."""
    records: list[Record] = []
    lines = []
    for number, entry in enumerate(entries):
        try:
            found = [{key: _cell(cell) for key, cell in one.items()} for one in records_of(entry)]
        except (AttributeError, LookupError, TypeError, ValueError, RecursionError) as error:
            raise InputError(
                f"{file.name_row(number)} is not in a known shape of votes. Save the votes as a "
                "table with the columns id, annotator and label."
            ) from error
        records += found
        lines += [file.lines[number]] * len(found)
    header = list(dict.fromkeys(key for record in records for key in record))
    if not header:
        raise InputError(f"{file.name} holds no votes.")
    limits.check_shape(len(records), 1)
    check_size(file.name, len(records), len(header))
    rows = [[record.get(key, "") for key in header] for record in records]
    table = Table.of(file.name, list(map(text_of, header)), rows, lines)
    return replace(table, notes=file.notes, row_word=file.row_word)


def _adapter_for(entries: Sequence[Any]) -> Callable[[Any], Iterable[Record]] | None:
    objects = (entry for entry in entries[:1000] if isinstance(entry, dict))
    return next((tool.records for entry in objects for tool in ADAPTERS if tool.fits(entry)), None)


def _read_json(path: Path, encoding: str | None) -> Table:
    limits.check_file_size(path)
    source, notes = read_text(path, encoding)
    entries = _json_values(path.name, source.text)
    if len(entries) == 1 and isinstance(entries[0], list):
        entries = entries[0]
    records_of = _adapter_for(entries)
    is_map = len(entries) == 1 and isinstance(entries[0], dict) and "id" not in entries[0]
    if records_of is None and is_map:
        entries = list(entries[0].items())
        records_of = _map_records
    file = Table(path.name, [], [], np.arange(len(entries)) + 1, notes, row_word="Entry")
    return _table_of(file, entries, records_of or (lambda record: [record]))


def _field_for(title: str) -> str:
    """A title as adapters expect it, in case someone has restyled the header of an export."""
    prefix, dot, name = title.partition(".")
    return f"{prefix.capitalize()}.{name}" if dot else title.lower().replace(" ", "_")


def read_vote_table(path: Path, encoding: str | None = None) -> Table:
    """A file of votes as a table. A tool's export gets the columns that `adapters` describes."""
    if path.name.lower().removesuffix(".gz").endswith(JSON_SUFFIXES):
        return _read_json(path, encoding)
    table = read_table(path, HEADER_TITLES, encoding)
    fields = list(map(_field_for, table.header))
    if records_of := _adapter_for([dict.fromkeys(fields)]):
        entries = [dict(zip(fields, row, strict=True)) for row in table.rows()]
        return _table_of(table, entries, records_of)
    return table
