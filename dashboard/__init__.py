"""The Streamlit dashboard. It reads stored outputs, and never imports torch."""

import sys
from collections.abc import Sequence
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

MODEL_VARIABLE = "CPLL_MODEL"  # holds the folder that `cpll-dashboard FOLDER` serves


class _MovedModules(MetaPathFinder):
    """Asks `cpll_core.moved` about a missing module, and no sooner: it would delay the server."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if not name.startswith("dashboard."):
            return None
        from cpll_core.moved import MovedModules

        return MovedModules().find_spec(name, path)


sys.meta_path.append(_MovedModules())
