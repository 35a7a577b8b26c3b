"""One visitor's view, kept in step with the URL and with the widgets."""

from collections.abc import Callable
from typing import Any
from uuid import uuid4

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

from cpll_core.errors import InputError
from dashboard.content import markup
from dashboard.model.caching import current_catalog
from dashboard.model.context import Context
from dashboard.model.served import served_model
from dashboard.model.state import UPLOAD, View, parse, settle

# Choices that point into one data set, or into one list of pictures
_RESETS: dict[str, dict[str, Any]] = {
    "dataset": {"flips": View.flips, "label": None, "image": None, "sheet": 1, "methods": ()},
    "profile": {"methods": (), "focus": ""},
    "baselines": {"methods": (), "focus": ""},
    "candidates": {"epsilon": View.epsilon, "flips": View.flips, "image": None},
    "show": {"sheet": 1},
    "label": {"sheet": 1},
    "page": {"image": None},
    "step": {"image": None},
}


def change(**values: Any) -> None:
    """Ask for another view. Call it from a widget's callback."""
    pending = st.session_state.setdefault("pending", {})
    for name in values:
        pending.update(_RESETS.get(name, {}))
    pending.update(values)


def session_id() -> str:
    """A name for the server's session. When it changes, a component sends again what was lost."""
    return st.session_state.setdefault("session_id", uuid4().hex)


def open_context() -> Context:
    """Work out this rerun's view, and write it to the URL."""
    catalog = current_catalog()
    if not catalog.entries:
        raise InputError("No runs were found. Reinstall the package, or train one with cpll-train.")
    model = served_model()
    pending = st.session_state.pop("pending", None)
    notices: list[str] = []
    upload = st.session_state.get("upload", model)
    # After a click the browser's URL may lag behind. After Back its widgets do, and seem clicked.
    went_back = getattr(get_script_run_ctx(), "is_history_navigation", False)
    if pending is not None and "view" in st.session_state and not went_back:
        view = settle(st.session_state["view"].changed(**pending), catalog, upload)
    else:
        parameters = st.query_params.to_dict()
        if model and upload is model and "dataset" not in parameters:
            parameters = {"dataset": UPLOAD} | parameters
        view, notices = parse(parameters, catalog, upload)
    # Streamlit would add an entry to the history for the first address, so history.js writes it.
    is_first_run = "view" not in st.session_state
    st.session_state["view"] = view
    # After Back, a late answer to an earlier change may have overwritten the address.
    if not is_first_run and (went_back or st.query_params.to_dict() != view.parameters()):
        st.query_params.from_dict(view.parameters())
    return Context(view, catalog, upload, dict.fromkeys([*notices, *catalog.damaged]), model=model)


def bind(
    name: str, value: Any, to_view: Callable[[Any], Any] = lambda value: value, key: str = ""
) -> dict[str, Any]:
    """Arguments that make a widget show `value`, and change the view's field `name`."""
    key = key or f"widget_{name}"
    st.session_state[key] = value
    return {"key": key, "on_change": lambda: change(**{name: to_view(st.session_state[key])})}


def notice(text: str, kind: str = "warning") -> None:
    """Show a boxed message. `kind` is "info", "warning" or "error"."""
    st.html(markup.notice(text, kind))
