"""One visitor's view, kept in step with the URL and with the widgets."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import streamlit as st

from cpll_core.errors import InputError
from dashboard import markup
from dashboard.models import Model, Shelf, stored_models
from dashboard.state import View, cell_models, parse, settle

T = TypeVar("T")

# Choices that point into one data set, or into one list of pictures
_RESETS: dict[str, dict[str, Any]] = {
    "dataset": {"label": None, "image": None, "sheet": 1, "methods": ()},
    "show": {"sheet": 1},
    "label": {"sheet": 1},
    "page": {"image": None},
}


@dataclass
class Context:
    """What a page draws from."""

    view: View
    shelf: Shelf
    skipped: dict[str, None] = field(default_factory=dict)  # messages, in order and once each

    def chosen(self, models: Iterable[Model]) -> list[Model]:
        return [m for m in models if not self.view.methods or m.key in self.view.methods]

    @cached_property
    def models(self) -> list[Model]:
        return self.chosen(cell_models(self.view, self.shelf))

    def each(self, models: Iterable[Model], compute: Callable[[Model], T]) -> dict[Model, T]:
        """Results per model. One that fails, as a damaged file does, is named and skipped."""
        results = {}
        for model in models:
            try:
                results[model] = compute(model)
            except InputError as error:
                self.skipped[str(error)] = None
        if not results:
            raise InputError("There is nothing to show for these choices.")
        return results

    def focus(self, models: Iterable[Model]) -> Model:
        listed = list(models)
        return next((model for model in listed if model.key == self.view.focus), listed[0])


def change(**values: Any) -> None:
    """Ask for another view. Call it from a widget's callback."""
    pending = st.session_state.setdefault("pending", {})
    for name in values:
        pending.update(_RESETS.get(name, {}))
    pending.update(values)


def open_context() -> Context:
    shelf = stored_models()
    if upload := st.session_state.get("upload"):
        shelf = Shelf((*shelf.models, upload), shelf.damaged)
    if not shelf.models:
        raise InputError("No runs were found. Reinstall the package, or train one with cpll-train.")
    pending, notices = st.session_state.pop("pending", None), list[str]()
    # After a click the browser's URL may lag behind, so it only counts when nothing was clicked.
    if pending is not None and "view" in st.session_state:
        view = settle(replace(st.session_state["view"], **pending), shelf)
    else:
        view, notices = parse(st.query_params.to_dict(), shelf)
    st.session_state["view"] = view
    if st.query_params.to_dict() != view.parameters():
        st.query_params.from_dict(view.parameters())
    return Context(view, shelf, dict.fromkeys([*notices, *shelf.damaged]))


def bind(
    name: str, value: Any, to_view: Callable[[Any], Any] = lambda value: value, key: str = ""
) -> dict[str, Any]:
    """Arguments that make a widget show `value`, and change the view's field `name`."""
    key = key or f"widget_{name}"
    st.session_state[key] = value
    return {"key": key, "on_change": lambda: change(**{name: to_view(st.session_state[key])})}


def notice(text: str, kind: str = "warning") -> None:
    st.html(markup.notice(text, kind))
