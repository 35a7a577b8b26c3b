"""The panel as a Streamlit component, which follows its sliders while they are dragged."""

import base64
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from time import time_ns
from typing import Any

import streamlit as st

from cpll_core.errors import InputError
from cpll_core.trials.captions import CaptionFields
from dashboard.content.figures.style import Json
from dashboard.content.scenes import pack
from dashboard.model.state import LIVE_FIELDS, View, parse_changes
from dashboard.ui.session import action, change, session_id
from dashboard.web.assets import PLOTLY_PATH, panel_script

MOUNT = """
export default function ({ parentElement, data, setStateValue, setTriggerValue }) {
  const root = parentElement.querySelector(".cpll");
  const send = (event) => setStateValue("event", event);
  root.panel ??= new Panel(root);
  root.panel.host = { plotly: data.plotly, can: () => true, send };
  root.panel.show(data).then(() => data.asksForRest && setTriggerValue("drawn", true));
  return () => root.panel.clear();
}
"""
SAVE = """
export default function ({ data: { serial, name, href } }) {
  if (window.cpllSaved === serial) return;
  window.cpllSaved = serial;
  Object.assign(document.createElement("a"), { href, download: name }).click();
}
"""
SUPPLY = """
export default function ({ data }) {
  (window.cpllSupplies ??= new Map()).set(data.value, data);
  window.dispatchEvent(new Event("cpll-supply"));
}
"""


@cache
def component(name: str, script: str, css_class: str = "cpll-unseen") -> Callable[..., Any]:
    """Register a component, whose script works on one element of this class."""
    html = f'<div class="{css_class}"></div>\n'
    return st.components.v2.component(name, html=html, js=script, isolate_styles=False)


def _component() -> Callable[..., Any]:
    return component("cpll_panel", panel_script() + MOUNT, "cpll")


def save_button(label: str, name: str, content: Callable[[], bytes]) -> None:
    """A download that is made after its click, so that it reflects a number typed just before."""
    if st.button(label):
        href = f"data:text/csv;base64,{base64.b64encode(content()).decode()}"
        component("cpll_save", SAVE)(data={"serial": str(time_ns()), "name": name, "href": href})


def _stage(view: View) -> str:
    """A name that all scenes share which differ in nothing but the sliders' values."""
    return replace(view, alpha=0, epsilon=0, lesson_epsilon=0, image=None).link()


def show_packed(key: str, packed: str, asks_for_rest: bool = False) -> None:
    """Draw a packed scene, and take the changes of view that are made in it.

    With `asks_for_rest`, the panel reruns the script once it has drawn its charts.
    """

    def receive() -> None:
        change(**parse_changes(st.session_state[key]["event"]["change"]))

    view = st.session_state["view"]
    event = st.session_state.get(key, {}).get("event") or {}
    frame = {
        "view": view.link(),
        "state": {name: getattr(view, name) for name in LIVE_FIELDS},
        "answered": event.get("serial", 0),
        "session": session_id(),
        "stage": _stage(view),
        "scene": packed,
        "plotly": PLOTLY_PATH,
        "asksForRest": asks_for_rest,
    }
    _component()(key=key, data=frame, on_event_change=action(receive), on_drawn_change=lambda: None)


def show_panel(key: str, scene: Json, fields: CaptionFields) -> None:
    """`show_packed`, for a scene that is not packed yet."""
    show_packed(key, pack(scene, fields))


def supply(values: Iterable[float | None], packed_at: Callable[[Any], str | None]) -> None:
    """Send the scenes for the ε slider's other values, each as soon as it is ready.

    Call this last, so that it delays nothing on the page.
    """
    stage = _stage(st.session_state["view"])
    for value in values:
        with suppress(InputError):  # the page says why, if the slider is let go there
            if packed := packed_at(value):
                component("cpll_supply", SUPPLY)(
                    data={"stage": stage, "value": value, "scene": packed}
                )
