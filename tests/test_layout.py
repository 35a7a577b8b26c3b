"""The direction of imports."""

import ast
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

import cpll_core

ROOT = Path(cpll_core.__file__).parents[1]
# A part of cpll_core may import the parts on earlier lines, and none on its own line or later.
CORE_ORDER = [
    ["errors"],
    ["checks"],
    ["seeding"],
    ["files"],
    ["conformal", "data"],
    ["runs"],
    ["readers/tables"],
    ["readers"],
    ["readers/outputs", "readers/votes"],
    ["readers/examples"],
    ["models"],
    ["trials"],
    ["comparison"],
    ["cli"],
]
CORE_LEVELS = {part: level for level, parts in enumerate(CORE_ORDER) for part in parts}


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


def part_of(dotted_name):
    """The entry of CORE_ORDER that a name under cpll_core belongs to."""
    steps = dotted_name.split(".")[1:]
    return next(part for part in ("/".join(steps[:2]), steps[0]) if part in CORE_LEVELS)


def test_each_part_of_the_core_imports_only_those_before_it():
    backwards = []
    for path in (ROOT / "cpll_core").rglob("*.py"):
        module = ".".join(path.relative_to(ROOT).with_suffix("").parts)
        if module.startswith("cpll_core.__"):
            continue
        own = part_of(module)
        for name in imports_of(path):
            other = part_of(name) if name.startswith("cpll_core.") else own
            if other != own and CORE_LEVELS[other] >= CORE_LEVELS[own]:
                backwards.append(f"{module} imports {name}")
    assert backwards == []


def test_no_folder_but_conformal_has_over_fifteen_modules():
    modules = Counter(
        path.parent
        for package in ("cpll_core", "training", "dashboard")
        for path in (ROOT / package).rglob("[!_]*.py")
        if path.parent.name != "conformal"
    )
    assert max(modules.values()) <= 15, modules.most_common(3)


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
