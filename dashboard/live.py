"""The one component: it draws a panel, and follows α while the slider is dragged."""

import json
from collections.abc import Callable, Sequence
from functools import cache
from html import escape
from typing import Any

import streamlit as st

from cpll_core.experiments.captions import Setting
from dashboard.assets import PLOTLY_JS, panel_script, plotly_url, web_file
from dashboard.figures.style import LIVE_ALPHA, Chart, Json
from dashboard.session import change
from dashboard.state import parse_changes

MOUNT = """
export default function ({ parentElement, data, setStateValue }) {
  const send = (change) => setStateValue("event", { change, nonce: Math.random() });
  return showPanel(parentElement.querySelector(".cpll"), JSON.parse(data.panel), send, data.plotly);
}
"""


@cache
def _component() -> Callable[..., Any]:
    script = panel_script() + MOUNT
    return st.components.v2.component(
        "cpll_panel", html='<div class="cpll"></div>\n', js=script, isolate_styles=False
    )


def panel_json(panel: Json, setting: Setting) -> str:
    """The panel as the browser takes it."""
    if "slider" in panel:
        setting = setting | {"alpha": LIVE_ALPHA}
    return json.dumps(panel, allow_nan=False, default=lambda chart: chart.to_json(setting))


def show_panel(key: str, panel: Json, setting: Setting) -> None:
    """Draw a panel, and take its changes of view. Saved charts carry the setting."""

    def receive() -> None:
        change(**parse_changes(st.session_state[key]["event"]["change"]))

    panel = panel | {"view": st.session_state["view"].link()}  # says which view has been painted
    data = {"panel": panel_json(panel, setting), "plotly": plotly_url()}
    _component()(key=key, data=data, on_event_change=receive)


def chart_panel(charts: Sequence[Chart]) -> Json:
    """A panel with nothing but charts."""
    return {"tab": "only", "charts": {"only": list(charts)}}


def offline_page(title: str, caption: str, panel: Json, setting: Setting) -> str:
    """One HTML file that needs no server: plotly.js, the panel and its data are all inside."""
    data = panel_json(panel, setting).replace("<", "\\u003c")
    return f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{escape(title)}</title><style>{web_file("style.css")}</style></head>
<body class="cpll-offline"><h1>{escape(title)}</h1><p class="cpll-text small">{escape(caption)}</p>
<div class="cpll"></div>
<script>{PLOTLY_JS.read_text(encoding="utf-8")}</script>
<script>{panel_script()}
showPanel(document.querySelector(".cpll"), {data}, null, null);</script>
</body></html>"""
