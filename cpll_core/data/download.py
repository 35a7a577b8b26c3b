"""Fetching files from their authors."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from cpll_core.errors import InputError
from cpll_core.files.storage import data_folder

RETRIES = 2
STALL_SECONDS = 30


class DownloadError(InputError):
    """The authors' files could not be fetched. The message says what to do."""


class Progress:
    """The bytes of a download, for another thread to read. Pooch calls it as it would a tqdm."""

    def __init__(self) -> None:
        self._total = 0
        self.received = 0

    @property
    def total(self) -> int:
        """The file's size, or 0 if that is unknown. Pooch sets it as each attempt starts."""
        return self._total

    @total.setter
    def total(self, size: int) -> None:
        self._total = size
        self.reset()

    def update(self, count: int) -> None:
        """Count more bytes."""
        self.received += count

    def reset(self) -> None:
        """Start from nothing."""
        self.received = 0

    def close(self) -> None:
        """There is nothing to close."""


def _cause(error: Exception) -> str:
    if isinstance(error, ImportError):
        return "the package pooch is not installed"
    import requests

    if isinstance(error, requests.HTTPError) and error.response is not None:
        return f"the server answered {error.response.status_code} {error.response.reason}"
    if isinstance(error, requests.RequestException):
        return "the server could not be reached, or stopped answering"
    return "the checksum did not match" if isinstance(error, ValueError) else str(error)


@contextmanager
def downloaded(
    name: str, title: str, url: str, checksums: Mapping[str, str], progress: Progress | None = None
) -> Iterator[list[Path]]:
    """Fetch files under `url` into a temporary folder. `checksums` look like "md5:…", by file.

    `progress` counts the bytes, in place of a bar on the terminal.
    """
    data_folder().mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=data_folder()) as folder:
        try:
            import pooch  # offline training nodes do without it

            source = pooch.Pooch(Path(folder), url, dict(checksums), retry_if_failed=RETRIES)
            bar = True if progress is None else progress
            fetch = pooch.HTTPDownloader(progressbar=bar, timeout=STALL_SECONDS)
            paths = [Path(source.fetch(file, downloader=fetch)) for file in checksums]
        except (OSError, ValueError, ImportError) as error:
            raise DownloadError(
                f"Could not download {title}: {_cause(error)}. Try again, or fetch "
                f"{', '.join(checksums)} from {url} on another machine and run: "
                f"cpll data import {name} FILE"
            ) from error
        yield paths
