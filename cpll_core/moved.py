"""Module paths of earlier releases. Each keeps importing, from wherever its names live now."""

import sys
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType

MOVED = {
    "cpll_core.auditing": ["cpll_core.conformal.auditing"],
    "cpll_core.band": ["cpll_core.conformal.band", "cpll_core.trials.verdict"],
    "cpll_core.calibration": ["cpll_core.conformal.calibration"],
    "cpll_core.candidates": ["cpll_core.data.candidates"],
    "cpll_core.catalog": ["cpll_core.runs.catalog"],
    "cpll_core.command_line": ["cpll_core.cli.command_line"],
    "cpll_core.contribute": ["cpll_core.comparison.contribute"],
    "cpll_core.evaluation": ["cpll_core.trials.evaluation"],
    "cpll_core.export": ["cpll_core.files.export"],
    "cpll_core.flips": ["cpll_core.conformal.flips"],
    "cpll_core.grid": ["cpll_core.data.grid"],
    "cpll_core.limits": ["cpll_core.files.limits"],
    "cpll_core.metrics": ["cpll_core.conformal.metrics"],
    "cpll_core.miss_estimate": ["cpll_core.conformal.miss_estimate"],
    "cpll_core.npz": ["cpll_core.files.npz"],
    "cpll_core.outputs": ["cpll_core.runs.outputs", "cpll_core.checks"],
    "cpll_core.packing": ["cpll_core.trials.packing"],
    "cpll_core.predictor": ["cpll_core.conformal.predictor"],
    "cpll_core.provenance": ["cpll_core.runs.provenance"],
    "cpll_core.published": ["cpll_core.comparison.published"],
    "cpll_core.quantile": ["cpll_core.conformal.quantile"],
    "cpll_core.ranking": ["cpll_core.comparison.ranking"],
    "cpll_core.report": [
        "cpll_core.trials.report",
        "cpll_core.trials.predictions",
        "cpll_core.trials.splits",
        "cpll_core.readers.description",
    ],
    "cpll_core.rules": ["cpll_core.conformal.rules"],
    "cpll_core.scores": ["cpll_core.conformal.scores"],
    "cpll_core.sorting": ["cpll_core.conformal.sorting"],
    "cpll_core.splits": ["cpll_core.trials.splits"],
    "cpll_core.storage": ["cpll_core.files.storage"],
    "cpll_core.validity": ["cpll_core.comparison.validity"],
    "cpll_core.experiments": ["cpll_core.trials"],
    "cpll_core.experiments.captions": ["cpll_core.trials.captions"],
    "cpll_core.experiments.contribute": ["cpll_core.comparison.contribute"],
    "cpll_core.experiments.evaluation": ["cpll_core.trials.evaluation"],
    "cpll_core.experiments.fair_size": [
        "cpll_core.trials.fair_size",
        "cpll_core.comparison.fair_sizes",
    ],
    "cpll_core.experiments.overview": ["cpll_core.comparison.overview"],
    "cpll_core.experiments.packing": ["cpll_core.trials.packing"],
    "cpll_core.experiments.paper_tables": ["cpll_core.comparison.paper_tables"],
    "cpll_core.experiments.predictions": ["cpll_core.trials.predictions"],
    "cpll_core.experiments.published": ["cpll_core.comparison.published"],
    "cpll_core.experiments.ranking": ["cpll_core.comparison.ranking"],
    "cpll_core.experiments.report": ["cpll_core.trials.report"],
    "cpll_core.experiments.splits": ["cpll_core.trials.splits"],
    "cpll_core.experiments.stored_sizes": ["cpll_core.comparison.stored_sizes"],
    "cpll_core.experiments.summaries": [
        "cpll_core.trials.summaries",
        "cpll_core.comparison.fair_sizes",
        "cpll_core.runs.catalog",
    ],
    "cpll_core.experiments.validity": ["cpll_core.comparison.validity"],
    "cpll_core.experiments.verdict": ["cpll_core.trials.verdict"],
    "cpll_core.experiments.verification": ["cpll_core.trials.verification"],
    "dashboard.assets": ["dashboard.web.assets"],
    "dashboard.caching": ["dashboard.model.caching"],
    "dashboard.cards": ["dashboard.content.cards"],
    "dashboard.compute": ["dashboard.model.compute"],
    "dashboard.controls": ["dashboard.ui.controls"],
    "dashboard.detail": ["dashboard.content.detail"],
    "dashboard.downloads": ["dashboard.ui.downloads"],
    "dashboard.entries": ["dashboard.model.entries"],
    "dashboard.exhibits": ["dashboard.content.exhibits"],
    "dashboard.figures": ["dashboard.content.figures"],
    "dashboard.lesson": ["dashboard.content.lesson"],
    "dashboard.live": ["dashboard.ui.live"],
    "dashboard.markup": ["dashboard.content.markup"],
    "dashboard.notices": ["dashboard.ui.notices"],
    "dashboard.panels": ["dashboard.content.panels"],
    "dashboard.scenes": ["dashboard.content.scenes"],
    "dashboard.session": ["dashboard.ui.session", "dashboard.model.context"],
    "dashboard.shell": ["dashboard.ui.shell"],
    "dashboard.snippet": ["dashboard.content.snippet"],
    "dashboard.state": ["dashboard.model.state"],
    "dashboard.stories": ["dashboard.content.stories"],
    "dashboard.tables": ["dashboard.content.tables"],
    "dashboard.uploading": ["dashboard.ui.uploads"],
    "dashboard.views": ["dashboard.ui.views"],
    "dashboard.wording": ["dashboard.content.wording"],
    "training.grid": ["training.planning", "training.tally", "training.workers"],
}


def homes_of(name: str) -> list[str]:
    """Where a moved module's names live now. A moved package takes its modules along."""
    if name in MOVED:
        return MOVED[name]
    package, _, module = name.rpartition(".")
    homes = [f"{home}.{module}" for home in MOVED.get(package, [])]
    return [home for home in homes if find_spec(home)]


class MovedModules(MetaPathFinder, Loader):
    """An import hook. A moved module is the very same object under both paths."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        """Claim the paths that have moved, and no others."""
        return ModuleSpec(name, self) if homes_of(name) else None

    def exec_module(self, module: ModuleType) -> None:
        """Stand in the new module or, where one was split, gather the names of its parts."""
        homes = [import_module(home) for home in homes_of(module.__name__)]
        if len(homes) > 1:
            for home in reversed(homes):
                public = {name: value for name, value in vars(home).items() if name[0] != "_"}
                vars(module).update(public)
        elif hasattr(homes[0], "__path__"):  # its modules can have gone to several packages
            vars(module).update(__path__=[], __getattr__=partial(_submodule, module.__name__))
        else:
            sys.modules[module.__name__] = homes[0]


def _submodule(package: str, name: str) -> ModuleType:
    if not homes_of(f"{package}.{name}"):
        raise AttributeError(f"module '{package}' has no attribute '{name}'")
    return import_module(f"{package}.{name}")


def moved_submodule(name: str) -> ModuleType:
    """Lets `cpll_core.scores` follow a bare `import cpll_core`."""
    return _submodule("cpll_core", name)
