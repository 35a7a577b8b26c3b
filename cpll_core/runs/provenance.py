"""Which code made a run."""

import json
import subprocess
from contextlib import suppress
from importlib import metadata
from pathlib import Path

DISTRIBUTION = "cp-pll-explorer"


def current_commit() -> str:
    """The checkout's commit ("+changes" if the training code differs), or pip's record of it."""
    root = Path(__file__).parents[2]
    if (root / ".git").exists():
        with suppress(OSError, subprocess.CalledProcessError):
            commit = _git(root, "rev-parse", "HEAD")
            return commit + ("+changes" if _git(root, "status", "--porcelain", "training") else "")
    with suppress(metadata.PackageNotFoundError, KeyError):
        origin = json.loads(
            metadata.distribution(DISTRIBUTION).read_text("direct_url.json") or "{}"
        )
        return str(origin["vcs_info"]["commit_id"])
    return "unknown"


def _git(root: Path, *arguments: str) -> str:
    command = ["git", "-C", str(root), *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
