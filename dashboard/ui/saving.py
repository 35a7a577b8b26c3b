"""A download whose content is made after the click."""

import base64
import time
from collections.abc import Callable
from functools import cache
from typing import Any

import streamlit as st

SAVE = """
export default function ({ data: { serial, name, href } }) {
  if (window.cpllSaved === serial) return;
  window.cpllSaved = serial;
  Object.assign(document.createElement("a"), { href, download: name }).click();
}
"""


@cache
def _saver() -> Callable[..., Any]:
    return st.components.v2.component(
        "cpll_save", html='<div class="cpll-unseen"></div>\n', js=SAVE, isolate_styles=False
    )


def save_button(label: str, name: str, mime: str, content: Callable[[], bytes]) -> None:
    """`st.download_button` saves what the last rerun made, and so misses a number just typed."""
    if st.button(label):
        href = f"data:{mime};base64,{base64.b64encode(content()).decode()}"
        _saver()(data={"serial": str(time.time_ns()), "name": name, "href": href})
