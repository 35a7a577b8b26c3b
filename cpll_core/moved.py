"""Module paths of earlier releases. Each keeps importing, from wherever its names live now."""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

MOVED = {
    "cpll_core.auditing": ["cpll_core.conformal.auditing"],
    "cpll_core.band": ["cpll_core.conformal.band", "cpll_core.experiments.verdict"],
    "cpll_core.calibration": ["cpll_core.conformal.calibration"],
    "cpll_core.candidates": ["cpll_core.data.candidates"],
    "cpll_core.catalog": ["cpll_core.runs.catalog"],
    "cpll_core.command_line": ["cpll_core.cli.command_line"],
    "cpll_core.contribute": ["cpll_core.experiments.contribute"],
    "cpll_core.evaluation": ["cpll_core.experiments.evaluation"],
    "cpll_core.export": ["cpll_core.files.export"],
    "cpll_core.flips": ["cpll_core.conformal.flips"],
    "cpll_core.grid": ["cpll_core.data.grid"],
    "cpll_core.limits": ["cpll_core.files.limits"],
    "cpll_core.metrics": ["cpll_core.conformal.metrics"],
    "cpll_core.miss_estimate": ["cpll_core.conformal.miss_estimate"],
    "cpll_core.npz": ["cpll_core.files.npz"],
    "cpll_core.outputs": ["cpll_core.runs.outputs", "cpll_core.checks"],
    "cpll_core.packing": ["cpll_core.experiments.packing"],
    "cpll_core.predictor": ["cpll_core.conformal.predictor"],
    "cpll_core.provenance": ["cpll_core.runs.provenance"],
    "cpll_core.published": ["cpll_core.experiments.published"],
    "cpll_core.quantile": ["cpll_core.conformal.quantile"],
    "cpll_core.ranking": ["cpll_core.experiments.ranking"],
    "cpll_core.report": [
        "cpll_core.experiments.report",
        "cpll_core.experiments.predictions",
        "cpll_core.experiments.splits",
        "cpll_core.readers.description",
    ],
    "cpll_core.rules": ["cpll_core.conformal.rules"],
    "cpll_core.scores": ["cpll_core.conformal.scores"],
    "cpll_core.sorting": ["cpll_core.conformal.sorting"],
    "cpll_core.splits": ["cpll_core.experiments.splits"],
    "cpll_core.storage": ["cpll_core.files.storage"],
    "cpll_core.validity": ["cpll_core.experiments.validity"],
    "training.grid": ["training.planning", "training.tally", "training.workers"],
}


class MovedModules(MetaPathFinder, Loader):
    """An import hook. A moved module is the very same object under both paths."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        """Claim the paths in `MOVED`, and no others."""
        return ModuleSpec(name, self) if name in MOVED else None

    def exec_module(self, module: ModuleType) -> None:
        """Stand in the new module or, where one was split, gather the names of its parts."""
        homes = [import_module(home) for home in MOVED[module.__name__]]
        if len(homes) == 1:
            sys.modules[module.__name__] = homes[0]
            return
        for home in homes:
            public = {name: value for name, value in vars(home).items() if name[0] != "_"}
            vars(module).update(public)


def moved_submodule(name: str) -> ModuleType:
    """Lets `cpll_core.scores` follow a bare `import cpll_core`."""
    if f"cpll_core.{name}" not in MOVED:
        raise AttributeError(f"module 'cpll_core' has no attribute '{name}'")
    return import_module(f"cpll_core.{name}")
