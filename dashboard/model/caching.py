"""Bounded caches. Visitors who ask for the same thing at once wait for one computation."""

from collections.abc import Callable
from functools import lru_cache, wraps
from threading import Condition
from typing import Any, TypeVar, cast

from cachetools import LRUCache, TTLCache, cached

from cpll_core.runs.catalog import Catalog, scan_runs
from dashboard.model.entries import Entry, Upload

F = TypeVar("F", bound=Callable[..., Any])

RESCAN_SECONDS = 3
UPLOAD_SHARE = 16  # each upload's cache is this many times smaller than the shared one


@cached(TTLCache(1, RESCAN_SECONDS), condition=Condition())
def current_catalog() -> Catalog:
    """The stored runs. A new one shows up within seconds."""
    return scan_runs()


def per_entry(size: int) -> Callable[[F], F]:
    """Cache a function of an entry. Results for an upload are kept in its visitor's session."""

    def decorate(function: F) -> F:
        shared = cached(LRUCache(size), condition=Condition())(function)

        @wraps(function)
        def look_up(entry: Entry, *arguments: Any) -> Any:
            if not isinstance(entry, Upload):
                return shared(entry, *arguments)
            if function not in entry.results:
                entry.results[function] = lru_cache(max(1, size // UPLOAD_SHARE))(function)
            return entry.results[function](entry, *arguments)

        return cast(F, look_up)

    return decorate
