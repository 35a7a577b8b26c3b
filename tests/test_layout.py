"""The direction of imports."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest

import cpll_core

FOUNDATION = ["errors", "checks", "seeding"]
FOLDERS = ["files", "conformal", "data", "runs", "readers", "models", "trials", "comparison", "cli"]


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [
        ("cpll_core.cli", "torch streamlit"),
        ("dashboard.ui.shell", "torch training"),
        ("dashboard.app", "cpll_core pandas"),
        ("dashboard.plots", "streamlit"),
        ("dashboard.site.cli", "streamlit"),
        ("training.cli.parser", "torch"),
        ("training.cli.commands", "pooch submitit streamlit python_calamine dashboard"),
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
