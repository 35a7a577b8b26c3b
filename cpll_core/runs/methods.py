"""Which methods are baselines, and the words that stand for several methods."""

from collections.abc import Collection, Iterable

from cpll_core.data.grid import BASELINE_TITLES, CEILING

BASELINES = (*BASELINE_TITLES, CEILING)  # their shipped runs are shown only on request


def named_methods(names: Iterable[str], present: Collection[str]) -> list[str]:
    """The methods that the names stand for, with "all" and "baselines" among those present."""
    groups = {"all": list(present), "baselines": [name for name in present if name in BASELINES]}
    return [method for name in names for method in groups.get(name.strip().lower()) or [name]]
