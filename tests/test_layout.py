"""The direction of imports, and the names of earlier releases."""

import ast
import importlib
import re
import subprocess
import sys
from pathlib import Path

import pytest

import cpll_core

FOUNDATION = ["errors", "checks", "seeding"]
FOLDERS = ["files", "conformal", "data", "runs", "readers", "trials", "comparison", "cli"]
RELEASED = [
    line
    for path in sorted((Path(__file__).parent / "fixtures").glob("names-v*.txt"))
    for line in path.read_text().splitlines()
]


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [
        ("cpll_core.cli", "torch streamlit"),
        ("dashboard.ui.shell", "torch training"),
        ("dashboard.app", "cpll_core pandas"),
        ("dashboard.plots", "streamlit"),
        ("dashboard.site.cli", "streamlit"),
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


def imports_of(path):
    """The dotted names that a file imports, at any depth."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_only_the_ui_and_the_entry_points_import_streamlit():
    root = Path(cpll_core.__file__).parents[1]
    importers = {
        path.relative_to(root).as_posix()
        for package in ("cpll_core", "training", "dashboard")
        for path in (root / package).rglob("*.py")
        if any(name.startswith(("streamlit", "dashboard.ui")) for name in imports_of(path))
    }
    outside = {name for name in importers if not name.startswith("dashboard/ui/")}
    assert outside == {"dashboard/app.py", "dashboard/cli.py", "dashboard/script.py"}


@pytest.mark.parametrize(
    ("folder", "later"), [("model", "content site ui"), ("content", "site ui"), ("site", "ui")]
)
def test_the_dashboard_flows_from_model_to_content_to_site_and_ui(folder, later):
    unwanted = tuple(f"dashboard.{name}." for name in later.split())
    paths = list((Path(cpll_core.__file__).parents[1] / "dashboard" / folder).rglob("*.py"))
    assert paths
    assert [n for path in paths for n in imports_of(path) if n.startswith(unwanted)] == []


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


def test_a_moved_package_of_the_dashboard_imports_before_anything_else_has():
    script = (
        "import dashboard.figures.style as old; from dashboard import state;"
        "from cpll_core.experiments import overview; import dashboard.content.figures.style as new;"
        "assert old is new and state.View and overview.__name__ == 'cpll_core.comparison.overview'"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
