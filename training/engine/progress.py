"""The progress bar of long work."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm


@contextmanager
def progress(title: str, total: int, unit: str) -> Iterator[Callable[[int], object]]:
    """Yield a function that advances the bar. In a log file, it is redrawn every 15 seconds."""
    interval = 0.1 if sys.stderr.isatty() else 15
    with tqdm(desc=title, total=total, unit=f" {unit}", mininterval=interval) as bar:
        yield bar.update
