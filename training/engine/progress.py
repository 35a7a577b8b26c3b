"""Progress of long work: a bar on a terminal, and plain lines in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm

LINE_SECONDS = 15
LINE = "{desc}: {n:,} of {total:,}, {elapsed} so far, {remaining} left"


@contextmanager
def progress(title: str, total: int, unit: str) -> Iterator[Callable[[int], object]]:
    """Yield a function to call with each further count of things done."""
    if sys.stderr.isatty():
        with tqdm(desc=title, total=total, unit=f" {unit}") as bar:
            yield bar.update
        return
    print(f"{title}: {total:,} {unit}", file=sys.stderr, flush=True)
    started = time.monotonic()
    shown = started
    done = 0

    def advance(count: int) -> None:
        nonlocal done, shown
        done += count
        if (now := time.monotonic()) - shown >= LINE_SECONDS:
            shown = now
            line = tqdm.format_meter(done, total, now - started, prefix=title, bar_format=LINE)
            print(line, file=sys.stderr, flush=True)

    yield advance
