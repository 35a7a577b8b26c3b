"""The scripts and styles that the browser gets. All are local."""

from functools import cache
from importlib import metadata, resources
from pathlib import Path

import streamlit as st

PLOTLY_JS = Path(str(resources.files("plotly") / "package_data" / "plotly.min.js"))


@cache
def web_file(name: str) -> str:
    return (Path(__file__).parent / "web" / name).read_text(encoding="utf-8")


@cache
def plotly_url() -> str:
    base = st.get_option("server.baseUrlPath").strip("/")
    return f"{'/' if base else ''}{base}/cpll/plotly-{metadata.version('plotly')}.min.js"
