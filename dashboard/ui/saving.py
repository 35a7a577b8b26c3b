"""A download whose content is made after the click."""

import base64
import time
from collections.abc import Callable

import streamlit as st

from dashboard.ui.live import component

SAVE = """
export default function ({ data: { serial, name, href } }) {
  if (window.cpllSaved === serial) return;
  window.cpllSaved = serial;
  Object.assign(document.createElement("a"), { href, download: name }).click();
}
"""


def save_button(label: str, name: str, mime: str, content: Callable[[], bytes]) -> None:
    """`st.download_button` saves what the last rerun made, and so misses a number just typed."""
    if st.button(label):
        href = f"data:{mime};base64,{base64.b64encode(content()).decode()}"
        component("cpll_save", SAVE)(
            data={"serial": str(time.time_ns()), "name": name, "href": href}
        )
