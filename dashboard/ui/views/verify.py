"""Verify: give a served model's rows their true labels, one at a time."""

from ipaddress import ip_address

import streamlit as st

from cpll_core.errors import InputError
from cpll_core.models.folder import ModelFolder
from cpll_core.models.folder_sheet import AnswerConflictError, verify_order
from cpll_core.models.tabs import row_to_show, save_from_tab
from dashboard.content import verifying
from dashboard.content.figures.style import Json
from dashboard.model.context import Context
from dashboard.model.served import served_model
from dashboard.ui import controls
from dashboard.ui.live import component
from dashboard.ui.session import action, notice
from dashboard.web.assets import web_file

INTRODUCTION = (
    "Give each row its true label, which need not be a candidate. The rows come in a random order, "
    "and the model's guess is hidden. If you answer “can't tell” or “none of these”, the promise "
    "is about the other rows only, so give a class whenever you can."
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


def _save(tab: str, sent: Json) -> None:
    model = served_model()
    if not (_may_write() and model and model.folder):
        raise InputError(READ_ONLY)
    if sent["fit"] != model.folder.fit:
        raise InputError("The model was fitted again meanwhile. Please answer once more.")
    numbers = (int(sent[name]) for name in ("serial", "row", "answer", "seen"))
    save_from_tab(model.folder, tab, *numbers)


def _receive() -> None:
    """Take a tab's request, which names the tab and may hold an answer, and prepare the reply."""
    request = st.session_state["verify"]["request"]
    reply: Json = {"tab": str(request["tab"])}
    if sent := request.get("pending"):
        reply["serial"] = sent["serial"]
        try:
            _save(reply["tab"], sent)
        except AnswerConflictError as conflict:
            reply |= {"error": str(conflict), "current": conflict.current}
        except (InputError, OSError) as error:
            reply["error"] = str(error)
    st.session_state["verify_reply"] = reply


def _row(folder: ModelFolder, tab: str | None) -> int | None:
    """The row for this tab. A page that saves no answers holds no row either."""
    if not _may_write():
        return int(verify_order(folder)[0])
    try:
        return row_to_show(folder, tab) if tab else None
    except OSError as error:
        raise InputError(f"No answer can be saved in {folder.path}: {error.strerror}.") from error


def draw(context: Context) -> None:
    """Draw the page."""
    model = context.model
    if not (model and model.folder):
        notice(NO_MODEL, "info")
        return
    folder = model.folder
    alpha = context.view.alpha
    controls.text(INTRODUCTION)
    if not _may_write():
        notice(READ_ONLY)
    reply = st.session_state.get("verify_reply", {})
    data = verifying.question(folder, _row(folder, reply.get("tab"))) | {
        "progress": verifying.progress(folder, model.outputs, alpha),
        "mayWrite": _may_write(),
        "reply": reply,
    }
    st.html(f"<style>{web_file('verify.css')}</style>")
    show = component("cpll_verify", web_file("dom.js") + web_file("verify.js"), "cpll verify")
    show(key="verify", data=data, on_request_change=action(_receive))
    st.html(verifying.expected_coverage(model.outputs, alpha))
    controls.alpha_slider(context.view)
    controls.text(
        f"Each answer is saved at once in {model.title}/{folder.sheet_path.name}, so you can stop "
        "at any time. Another tab gets other rows, so several people can share the work.",
        "small",
    )
