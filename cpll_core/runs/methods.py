"""What each method is in a comparison: one of the paper's, a baseline, the ceiling or a user's."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from cpll_core.data.grid import BASELINE_TITLES, CEILING, METHOD_TITLES


@dataclass(frozen=True)
class Standing:
    """Some methods, and the part that they play."""

    title: str
    methods: Collection[str] = ()
    is_default: bool = True  # its shipped runs are shown unasked
    is_rival: bool = True  # it is ranked
    is_published: bool = False  # the paper's tables have it


STANDINGS = (
    Standing("one of the paper's five", tuple(METHOD_TITLES), is_published=True),
    Standing("a baseline", tuple(BASELINE_TITLES), is_default=False),
    Standing("the ceiling, trained on true labels", (CEILING,), is_default=False, is_rival=False),
)
OWN = Standing("a method of yours")
KNOWN_METHODS = {method: standing for standing in STANDINGS for method in standing.methods}
EVERY_METHOD = "all"
FURTHER_METHODS = "baselines"


def standing_of(method: str) -> Standing:
    """The standing of a method, by its name in runs."""
    return KNOWN_METHODS.get(method, OWN)


def named_methods(names: Iterable[str], present: Collection[str]) -> list[str]:
    """The methods that names stand for, with "all" and "baselines" spelt out from those present."""
    groups = {
        EVERY_METHOD: list(present),
        FURTHER_METHODS: [method for method in present if not standing_of(method).is_default],
    }
    found = []
    for name in names:
        found += groups.get(name.strip().lower()) or [name]
    return found
