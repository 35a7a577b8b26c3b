"""One visitor's view, kept in step with the URL and with the widgets."""

from collections.abc import Callable
from functools import partial
from typing import Any
from uuid import uuid4

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

from cpll_core.errors import InputError
from dashboard.content import markup
from dashboard.model.caching import current_catalog
from dashboard.model.context import Context
from dashboard.model.served import served_model
from dashboard.model.state import UPLOAD, View, nearest_view, parse

# When the field on the left changes, those on the right lose their meaning and are reset.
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


def action(do: Callable[..., None], *args: Any, **kwargs: Any) -> Callable[[], None]:
    """A widget's callback, which has `do` called before the page is next drawn.

    When the browser asks for another run, Streamlit ends the current one at its next use of the
    session's state, even inside a callback, and does not call that callback again. So the callback
    only adds `do` to the waiting actions. If a run ends during `do`, the next run repeats it.
    """
    waiting = st.session_state.setdefault("actions", {})  # a dict, as a set that keeps its order
    return partial(waiting.setdefault, partial(do, *args, **kwargs))


def _finish_actions() -> None:
    for do in list(st.session_state.get("actions", ())):
        try:
            do()
        except Exception:  # a repeat would fail again. The end of a run is not an `Exception`.
            st.session_state["actions"].pop(do, None)
            raise
        st.session_state["actions"].pop(do, None)


def change(**values: Any) -> None:
    """Go to another view. Call it from an `action`."""
    resets = {field: value for name in values for field, value in _RESETS.get(name, {}).items()}
    st.session_state["notices"] = []  # they were about the link
    st.session_state["view"] = st.session_state["view"].changed(**resets | values)


def session_id() -> str:
    """A name for the server's session. When it changes, a component sends again what was lost."""
    return st.session_state.setdefault("session_id", uuid4().hex)


def open_context() -> Context:
    """Work out this rerun's view, and write it to the URL."""
    _finish_actions()
    catalog = current_catalog()
    if not catalog.entries:
        raise InputError("No runs were found. Reinstall the package, or train one with cpll-train.")
    model = served_model()
    upload = st.session_state.get("upload", model)
    is_first_run = "view" not in st.session_state
    went_back = getattr(get_script_run_ctx(), "is_history_navigation", False)
    # After Back, the browser sends its old widget values, which Streamlit takes for clicks, so the
    # view comes from the URL. At other times the browser's URL may lag behind the session's view.
    if is_first_run or went_back:
        parameters = st.query_params.to_dict()
        if model and upload is model and "dataset" not in parameters:
            parameters = {"dataset": UPLOAD} | parameters
        view, notices = parse(parameters, catalog, upload)
    else:
        view = nearest_view(st.session_state["view"], catalog, upload)
        notices = st.session_state["notices"]
    st.session_state["notices"] = notices
    st.session_state["view"] = view
    # Streamlit would add an entry to the history for the first address, so history.js writes it.
    # After Back, write the address again: a late reply to an earlier click may have changed it.
    if not is_first_run and (went_back or st.query_params.to_dict() != view.parameters()):
        st.query_params.from_dict(view.parameters())
    skipped = dict.fromkeys([*notices, *catalog.damaged])
    return Context(view, catalog, upload, skipped, model=model, is_first_run=is_first_run)


def bind_many(key: str, value: Any, changes: Callable[[Any], dict[str, Any]]) -> dict[str, Any]:
    """Arguments that make a widget show `value`, and apply the `changes` for a new one."""
    st.session_state[key] = value
    return {"key": key, "on_change": action(lambda: change(**changes(st.session_state[key])))}


def bind(
    name: str, value: Any, to_view: Callable[[Any], Any] = lambda value: value, key: str = ""
) -> dict[str, Any]:
    """`bind_many` for a widget that changes only the view's field `name`."""
    return bind_many(key or f"widget_{name}", value, lambda new: {name: to_view(new)})


def notice(text: str, kind: str = "warning") -> None:
    """Show a boxed message. `kind` is "info", "warning" or "error"."""
    st.html(markup.notice(text, kind))
