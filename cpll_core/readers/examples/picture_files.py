"""Finding the pictures in a folder, and accounting for everything else in it."""

from collections import Counter, deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from PIL import Image

from cpll_core.readers.examples.pictures import PICTURE_SUFFIXES
from cpll_core.readers.labels import abridged

# These count as pictures though few can be read, so that each one that is skipped is named.
RAW_SUFFIXES = (".jxl", ".dng", ".cr2", ".cr3", ".nef", ".arw", ".orf", ".raf", ".rw2", ".dcm")
# A file with no picture's suffix is still a picture if it starts as one of these formats does.
SIGNED_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "TIFF", "HEIF", "AVIF")
# Where network drives, Windows and macOS keep thumbnails, snapshots and deleted files
SYSTEM_FOLDERS = frozenset(
    {
        "@eadir",
        "@__thumb",
        "@recycle",
        "@recently-snapshot",
        "#recycle",
        "#snapshot",
        "$recycle.bin",
        "system volume information",
        "__macosx",
    }
)


@dataclass
class Listing:
    """A folder's pictures, and how many of its other entries were skipped for each cause."""

    pictures: list[Path] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)


def is_picture(path: Path) -> bool:
    """Whether the file is a picture, by its name or else by its first bytes."""
    if path.suffix.lower() in PICTURE_SUFFIXES or path.suffix.lower() in RAW_SUFFIXES:
        return True
    if not path.is_file():
        return False
    try:
        with Image.open(path, formats=SIGNED_FORMATS):
            return True
    except (OSError, ValueError, Image.DecompressionBombError):
        return False


def _cause_to_skip(path: Path, seen: set[Path]) -> str | None:
    if path.name.startswith("."):
        return "hidden"
    if not path.exists():
        return "a broken link"
    if path.resolve() in seen:
        return "a link that repeats a file or folder"
    if path.is_dir():
        return "a thumbnail or system folder" if path.name.casefold() in SYSTEM_FOLDERS else None
    return None if is_picture(path) else "not a picture"


def list_folder(folder: Path) -> Listing:
    """The pictures in a folder and its subfolders, linked ones too, sorted by path."""
    listing = Listing()
    seen = {folder.resolve(), *folder.resolve().parents}  # a link to any of these is a loop
    waiting: deque[Path] = deque()

    def enter(parent: Path) -> None:
        # Links wait until last, so that a picture with two paths is listed under its real one.
        for entry in sorted(parent.iterdir()):
            (waiting.append if entry.is_symlink() else waiting.appendleft)(entry)

    enter(folder)
    while waiting:
        path = waiting.popleft()
        try:
            if cause := _cause_to_skip(path, seen):
                listing.skipped[cause] += 1
                continue
            seen.add(path.resolve())
            if path.is_dir():
                enter(path)
            else:
                listing.pictures.append(path)
        except OSError as error:
            listing.skipped[str(error.strerror)] += 1
    listing.pictures.sort()
    return listing


def count_line(read: int, skipped: Mapping[str, int]) -> str:
    """How many pictures were read, and how many files or folders were skipped for each cause."""
    start = f"Read {read:,} {'picture' if read == 1 else 'pictures'} and skipped"
    if not skipped:
        return f"{start} none."
    causes = [f"{cause} ({count:,})" for cause, count in Counter(skipped).most_common()]
    return f"{start} {sum(skipped.values()):,}: {abridged(causes)}."
