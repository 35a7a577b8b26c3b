"""Verify: give a served model's rows their true labels, one at a time."""

from collections.abc import Callable
from functools import cache
from ipaddress import ip_address
from typing import Any

import streamlit as st

from cpll_core.errors import InputError
from cpll_core.models.folder_sheet import save_answer
from dashboard.content import verifying
from dashboard.model.context import Context
from dashboard.model.served import served_model
from dashboard.ui import controls
from dashboard.ui.session import notice
from dashboard.web.assets import web_file

INTRODUCTION = (
    "Give each row its true label, which need not be a candidate. The rows come in a random order. "
    "Skipping the hard ones would void the promise, so when in doubt, give your best answer. The "
    "model's guess is hidden, so that it cannot sway you."
)
NO_MODEL = (
    "No model is open. Train one with `cpll-train fit labels.csv --out FOLDER`, and then start "
    "`cpll-dashboard FOLDER`. For a file of outputs, Your data has a sheet to fill in."
)
READ_ONLY = (
    "Other machines can reach this server, so it saves no answers. To verify, start "
    "cpll-dashboard with no --server.address, and use an SSH tunnel from elsewhere."
)


def is_loopback(address: str | None) -> bool:
    """Whether a server that listens on this address can be reached from its own machine alone."""
    try:
        return address == "localhost" or ip_address(address or "").is_loopback
    except ValueError:
        return False


def _may_write() -> bool:
    return is_loopback(st.get_option("server.address"))


@cache
def _component() -> Callable[..., Any]:
    return st.components.v2.component(
        "cpll_verify",
        html='<div class="cpll verify"></div>\n',
        js=web_file("dom.js") + web_file("verify.js"),
        isolate_styles=False,
    )


def _save(answer: dict[str, Any]) -> None:
    model = served_model()
    if not (_may_write() and model and model.folder):
        raise InputError(READ_ONLY)
    if answer["fit"] != model.folder.fit:
        raise InputError("The model was fitted again meanwhile. Please answer once more.")
    label = answer["label"]
    save_answer(model.folder, int(answer["row"]), None if label is None else int(label))


def _receive() -> None:
    try:
        _save(st.session_state["verify"]["answer"])
    except (InputError, OSError) as error:
        st.session_state["verify_error"] = f"That answer was not saved. {error}"


def draw(context: Context) -> None:
    """Draw the page."""
    model = context.model
    if not (model and model.folder):
        notice(NO_MODEL, "info")
        return
    controls.text(INTRODUCTION)
    with st.container():  # always there, so that a notice does not rebuild what follows
        if not _may_write():
            notice(READ_ONLY)
        if error := st.session_state.pop("verify_error", None):
            notice(error, "error")
    answer = st.session_state.get("verify", {}).get("answer") or {}
    frame = {"mayWrite": _may_write(), "answered": answer.get("serial", 0)}
    _component()(
        key="verify", data=verifying.question(model.folder) | frame, on_answer_change=_receive
    )
    st.html(verifying.progress(model.outputs, context.view.alpha))
    controls.alpha_slider(context.view)
    sheet = f"{model.title}/{model.folder.sheet_path.name}"
    controls.text(f"Each answer is saved at once in {sheet}, so you can stop at any time.", "small")
