"""Store the shipped runs' fair sizes for `cpll compare`: python -m tools.summarise [FOLDER ...]

The runs in each FOLDER ship as their fair sizes alone, without their outputs.
"""

import hashlib
import json
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
from tqdm import tqdm

from cpll_core.cli.command_line import run_command
from cpll_core.comparison import stored_sizes
from cpll_core.comparison.fair_sizes import FairSizes
from cpll_core.comparison.overview import comparable
from cpll_core.comparison.slices import is_long_tailed
from cpll_core.comparison.stored_sizes import FILE, WITH_OFFSETS, measured_sizes, run_name, size_key
from cpll_core.errors import InputError
from cpll_core.files.storage import atomic_write, shipped_folder
from cpll_core.runs.catalog import (
    COLUMNS,
    SUMMARY,
    Catalog,
    RunEntry,
    narrow,
    scan_folders,
    scan_runs,
)
from cpll_core.runs.run import Meta
from cpll_core.runs.run_file import read_meta


def _write(sizes: Mapping[str, FairSizes], records: Mapping[str, Meta]) -> None:
    keys = sorted(sizes)
    with atomic_write(shipped_folder() / FILE) as file:
        np.savez_compressed(
            file,
            allow_pickle=False,
            keys=np.array(keys),
            by_split=np.stack([sizes[key].by_split for key in keys]),
            by_resample=np.stack([sizes[key].by_resample for key in keys], dtype=np.float32),
            records=np.frombuffer(json.dumps(records, sort_keys=True).encode(), np.uint8),
        )


def _record(entry: RunEntry) -> Meta:
    """What stands in for a run's file: its identity, where it came from, and its checksum."""
    meta = read_meta(Path(entry.path))
    record = {name: getattr(entry, name) for name in COLUMNS if name not in ("source", "path")}
    record |= {name: meta.get(name) for name in ("commit", "training_seconds", "test_digest")}
    return record | {"sha256": hashlib.sha256(Path(entry.path).read_bytes()).hexdigest()}


def write_shipped_sizes(entries: Iterable[RunEntry], unshipped: Iterable[RunEntry] = ()) -> Path:
    """Store the sizes of all the shipped runs, and of `unshipped` ones whose outputs stay behind.

    Only new runs are measured, and each is stored at once, so an interrupted call loses nothing.
    Earlier runs without outputs are kept.
    """
    sizes = dict(stored_sizes.shipped_sizes())
    records = dict(stored_sizes.summary_records())

    def keep(entry: RunEntry, key: str, is_stale: bool = False) -> None:
        wanted = {key: False, key + WITH_OFFSETS: True} if is_long_tailed(entry) else {key: False}
        if lacking := [name for name in wanted if is_stale or name not in sizes]:
            sizes.update({name: measured_sizes(entry, offsets=wanted[name]) for name in lacking})
            _write(sizes, records)

    shipped: dict[str, str] = {}
    for entry in entries:
        keep(entry, shipped.setdefault(run_name(entry), size_key(entry)))
    for entry in unshipped:
        if run_name(entry) not in shipped:
            key = f"{run_name(entry)} {SUMMARY}"
            earlier = records.get(key)
            records[key] = _record(entry)
            keep(entry, key, is_stale=earlier != records[key])
    # A run gives way to one that ships whole, and to a retrained one of another length.
    latest = {key.rpartition("_")[0]: key for key in [*records, *shipped.values()]}
    kept = set(latest.values())
    _write(
        {key: found for key, found in sizes.items() if key.removesuffix(WITH_OFFSETS) in kept},
        {key: record for key, record in records.items() if key in kept},
    )
    return shipped_folder() / FILE


def _summarise(arguments: Namespace) -> None:
    unshipped = []
    for folder in arguments.folders:
        catalog = scan_folders({"user": folder})
        if problem := next(iter(catalog.damaged), "" if catalog.entries else "It holds no run."):
            raise InputError(f"{folder} cannot be summarised. {problem}")
        unshipped += comparable(catalog.entries)
    shipped = comparable(Catalog(narrow(scan_runs().runs, source="shipped")).entries)
    bars = (tqdm(entries, disable=None, leave=False) for entries in (shipped, unshipped))
    print(write_shipped_sizes(*bars))


def main(argv: Sequence[str] | None = None) -> int:
    """Run the script, and return its exit status."""
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path)
    parser.set_defaults(handler=_summarise)
    return run_command(parser, argv)


if __name__ == "__main__":
    raise SystemExit(main())
