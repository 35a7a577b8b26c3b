"""The earlier names of `read_vote_table` and `with_votes`."""

from pathlib import Path
from typing import Any

from cpll_core.readers.votes.files import read_vote_table
from cpll_core.readers.votes.joining import with_votes


class Tables(tuple):
    """Tables of votes."""

    name = property(lambda self: self[0].name)


def read_annotations(paths: Any, encoding: str | None = None) -> Tables:
    """Read one file or several."""
    paths = [paths] if isinstance(paths, str | Path) else paths
    return Tables(read_vote_table(Path(path).expanduser(), encoding) for path in paths)


with_annotations = with_votes
