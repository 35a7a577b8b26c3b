"""Putting a site in a folder that may hold an earlier export, and files of the user's."""

import re
from collections.abc import Iterable
from pathlib import Path

from cpll_core.files.storage import check_replaceable, shipped_folder, write_result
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


def check_target(target: Path) -> None:
    """Refuse a folder in which a file of the user's stands where one of ours would go."""
    check_replaceable(target / PAGE, PAGE_OPENING)
    for path, source in _copies(target).items():
        check_replaceable(path, _opening(source))


def install(page: str, scenes: Iterable[Path], target: Path) -> None:
    """Move the scenes in, write the page, and delete the scripts that only an earlier one used."""
    earlier = _scripts(target)
    for path, source in _copies(target).items():
        write_result(path, source.read_bytes(), _opening(source))
    for scene in list(scenes):  # named by their content, so a file of that name is identical
        scene.replace(target / FOLDER / scene.name)
    write_result(target / PAGE, page.encode(), PAGE_OPENING)
    for path in earlier - _scripts(target):
        path.unlink(missing_ok=True)
