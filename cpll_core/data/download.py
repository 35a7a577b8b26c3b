"""Fetching files from their authors."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from cpll_core.errors import InputError
from cpll_core.files.storage import data_folder


class DownloadError(InputError):
    """The authors' files could not be fetched. The message says what to do."""


@contextmanager
def downloaded(
    name: str, title: str, url: str, checksums: Mapping[str, str]
) -> Iterator[list[Path]]:
    """Fetch files under `url` into a temporary folder. `checksums` look like "md5:…", by file."""
    data_folder().mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=data_folder()) as folder:
        try:
            import pooch  # offline training nodes do without it

            paths = [
                Path(pooch.retrieve(url + file, checksum, file, folder, progressbar=True))
                for file, checksum in checksums.items()
            ]
        except (OSError, ValueError, ImportError) as error:
            is_mismatch = isinstance(error, ValueError)
            cause = "the checksum did not match" if is_mismatch else repr(type(error).__name__)
            raise DownloadError(
                f"Could not download {title} ({cause}). Try again, or fetch "
                f"{', '.join(checksums)} from {url} on another machine and run: "
                f"cpll data import {name} FILE"
            ) from error
        yield paths
