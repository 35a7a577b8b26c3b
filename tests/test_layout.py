"""The direction of imports, and the names of earlier releases."""

import importlib
import re
import subprocess
import sys
from pathlib import Path

import pytest

import cpll_core

FOUNDATION = ["errors", "checks", "seeding"]
FOLDERS = ["files", "conformal", "data", "runs", "readers", "experiments", "cli"]
RELEASED = (Path(__file__).parent / "fixtures" / "names-v1.txt").read_text().splitlines()


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [
        ("cpll_core.cli", "torch streamlit"),
        ("dashboard.shell", "torch training"),
        ("training.cli", "torch"),
        ("training.commands", "pooch submitit streamlit python_calamine dashboard"),
    ],
)
def test_packages_import_only_what_they_need(module, unwanted):
    script = f"import sys, {module}; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout.split()
    assert not set(unwanted.split()) & set(loaded)


def test_each_folder_imports_only_those_before_it():
    root = Path(cpll_core.__file__).parent
    assert {path.parent.name for path in root.glob("*/*.py")} == set(FOLDERS)
    for path in root.rglob("*.py"):
        if path.parent == root and path.name.startswith("__"):
            continue
        own = FOLDERS.index(path.parent.name) if path.parent != root else -1
        imported = re.findall(
            r"^ *(?:from|import) cpll_core\b\.?(\w*)", path.read_text("utf-8"), re.M
        )
        assert set(imported) <= {*FOUNDATION, *FOLDERS[: own + 1]}, path


@pytest.mark.parametrize("line", RELEASED, ids=lambda line: line.split()[0])
def test_released_names_import_from_their_released_modules(line):
    path, *names = line.split()
    module = importlib.import_module(path)
    assert [name for name in names if not hasattr(module, name)] == []


def test_a_moved_module_is_the_same_object_under_both_paths():
    script = (
        "from training.grid import plan; import cpll_core, cpll_core.limits as old;"
        "assert old is cpll_core.files.limits and cpll_core.scores is cpll_core.conformal.scores"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
    assert not hasattr(cpll_core, "nonsense")
