"""The folders of `training` import in one direction, and the documented import paths work."""

import importlib
import re
from pathlib import Path

import pytest

import training

ORDER = ["recipe", "engine", "data", "methods", "jobs", "check", "fitting", "cli", "__main__"]
ROOT = Path(training.__file__).parent


def test_each_folder_imports_only_those_before_it():
    for path in ROOT.glob("**/*.py"):
        if path == ROOT / "__init__.py":
            continue
        own = ORDER.index(path.relative_to(ROOT).parts[0].removesuffix(".py"))
        pattern = r"^ *(?:from|import) training(?:\.| import )(\w+)"
        imported = re.findall(pattern, path.read_text("utf-8"), re.M)
        assert set(imported) <= set(ORDER[: own + 1]), path


@pytest.mark.parametrize(
    ("module", "names"),
    [
        ("training.jobs", "Execution cell_job run_job"),
        ("training.methods", "Batch Method METHODS"),
        ("training.methods.proden", "Proden"),
        ("training.recipe", "GROUPS"),
    ],
)
def test_the_documented_import_paths_work(module, names):
    assert set(names.split()) <= set(dir(importlib.import_module(module)))
