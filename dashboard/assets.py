"""The scripts and styles that the browser gets. All are local."""

import json
from functools import cache
from importlib import metadata, resources
from pathlib import Path

import streamlit as st

PLOTLY_JS = Path(str(resources.files("plotly") / "package_data" / "plotly.min.js"))


@cache
def web_file(name: str) -> str:
    """The text of a file in `web/`."""
    return (Path(__file__).parent / "web" / name).read_text(encoding="utf-8")


@cache
def plotly_url() -> str:
    """Where the server offers plotly.js."""
    base = st.get_option("server.baseUrlPath").strip("/")
    return f"{'/' if base else ''}{base}/cpll/plotly-{metadata.version('plotly')}.min.js"


def page_head() -> str:
    """The styles, and a script that starts loading plotly.js."""
    loader = f"{web_file('loader.js')}loadPlotly({json.dumps(plotly_url())});"
    style = web_file("style.css")
    return f'<div class="cpll-head"></div><style>{style}</style><script>{loader}</script>'


def panel_script() -> str:
    """The live panel's JavaScript."""
    return "".join(map(web_file, ("loader.js", "charts.js", "panel.js")))
