"""Sharing a folder's rows among browser tabs, so that no two people see the same picture.

What each tab shows is kept in the folder, and not in the server, so that it outlasts a restart.
"""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass

from filelock import FileLock

from cpll_core.checks import UNKNOWN
from cpll_core.files.storage import atomic_write
from cpll_core.models.folder import ModelFolder
from cpll_core.models.folder_sheet import own_sheet, save_answer, sheet_order

# After this long, a tab's row is offered to the others too. Otherwise a tab that was closed on a
# hard picture would keep that picture out of the sample.
HOLD_SECONDS = 120
FORGET_SECONDS = 7 * 24 * 3600


@dataclass
class Tab:
    """One browser tab."""

    row_id: str | None = None  # of the row that it shows
    since: float = 0  # when it got that row, as `time.time` gives it
    last_saved: int = 0  # the serial number of the last answer that was saved for it


@contextmanager
def _tabs(folder: ModelFolder) -> Iterator[dict[str, Tab]]:
    """The folder's tabs by name. Changes to them are saved."""
    path = folder.path / ".tabs.json"
    with FileLock(folder.path / ".tabs.lock"):
        tabs = {}
        with suppress(FileNotFoundError, ValueError, TypeError, AttributeError):  # no label is here
            tabs = {name: Tab(**fields) for name, fields in json.loads(path.read_bytes()).items()}
        yield tabs
        oldest = time.time() - FORGET_SECONDS
        with atomic_write(path) as file:
            recent = {name: asdict(tab) for name, tab in tabs.items() if tab.since > oldest}
            file.write(json.dumps(recent).encode())


def row_to_show(folder: ModelFolder, tab_name: str) -> int | None:
    """The tab's row until that has an answer, and then the first blank one that no other holds.

    The last blank rows are shown even if another tab holds them. None means that all are answered.
    """
    with _tabs(folder) as tabs:
        sheet = own_sheet(folder)
        order = sheet_order(sheet)
        blank = {sheet.ids[row]: row for row in order[sheet.answers[order] == UNKNOWN].tolist()}
        if not blank:
            return None
        tab = tabs.setdefault(tab_name, Tab())
        if tab.row_id not in blank:
            now = time.time()
            held = {other.row_id for other in tabs.values() if now - other.since < HOLD_SECONDS}
            tab.row_id = next((name for name in blank if name not in held), next(iter(blank)))
            tab.since = now
        return blank[tab.row_id]


def save_from_tab(
    folder: ModelFolder, tab_name: str, serial: int, row: int, answer: int, seen: int
) -> None:
    """`save_answer`, once for each `serial` number, however often the tab sends it.

    A tab that takes its answer back gets that row again.
    """
    with _tabs(folder) as tabs:
        tab = tabs.setdefault(tab_name, Tab())
        if serial <= tab.last_saved:
            return
        save_answer(folder, row, answer, seen)
        tab.last_saved = serial
        if answer == UNKNOWN:
            tab.row_id = folder.held_out.row_id(row)
            tab.since = time.time()
