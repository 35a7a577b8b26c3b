"""Putting a site in a folder that may hold an earlier export, and files of the user's."""

import hashlib
import re
from collections.abc import Iterable
from pathlib import Path

from cpll_core.files.storage import atomic_write, check_replaceable, shipped_folder, write_result
from dashboard.site.pages import TITLE
from dashboard.web.assets import PLOTLY_JS, PLOTLY_PATH

FOLDER = "cpll"  # holds everything but the page
PAGE = "index.html"
PAGE_OPENING = rf'<!doctype html>\s<html lang="en" class="cpll-static">.*<title>{TITLE}</title>'
OPENING_LENGTH = 20


def _copies(target: Path) -> dict[Path, Path]:
    """Where each file that is copied as it is goes, and where it comes from."""
    licence = shipped_folder() / "pictures" / "LICENSE"
    return {target / PLOTLY_PATH: PLOTLY_JS, target / FOLDER / "fashion-mnist-licence.txt": licence}


def _opening(source: Path) -> str:
    with source.open(encoding="utf-8", newline="") as file:
        return re.escape(file.read(OPENING_LENGTH))


def _scripts(target: Path) -> set[Path]:
    """The scripts that the page in `target` loads. No other file there is ours to delete."""
    page = target / PAGE
    text = page.read_text(encoding="utf-8", errors="replace") if page.exists() else ""
    names = re.findall(r'"([0-9a-f]{12})"', text)
    names += re.findall(rf'"{FOLDER}/(plotly-[\w.-]+)\.js"', text)
    return {target / FOLDER / f"{name}.js" for name in names}


def _with_checksum(page: bytes) -> bytes:
    return page + f"\n<!-- {hashlib.sha256(page).hexdigest()} -->".encode()


def _was_edited(page: Path) -> bool:
    """Whether an exported page no longer matches the checksum on its last line."""
    content = page.read_bytes() if page.exists() else b""
    return content != _with_checksum(content.rpartition(b"\n")[0])


def check_target(target: Path) -> None:
    """Refuse a folder in which a file of the user's stands where one of ours would go."""
    check_replaceable(target / PAGE, PAGE_OPENING)
    for path, source in _copies(target).items():
        check_replaceable(path, _opening(source))


def install(page: str, scenes: Iterable[Path], target: Path) -> None:
    """Move the scenes in, write the page, and delete the scripts that only an earlier one used."""
    check_target(target)
    earlier = _scripts(target)
    for path, source in _copies(target).items():
        write_result(path, source.read_bytes(), _opening(source))
    for scene in list(scenes):  # named by their content, so a file of that name is identical
        scene.replace(target / FOLDER / scene.name)
    with atomic_write(target / PAGE, keep_other=_was_edited(target / PAGE)) as file:
        file.write(_with_checksum(page.encode()))
    for path in earlier - _scripts(target):
        path.unlink(missing_ok=True)
