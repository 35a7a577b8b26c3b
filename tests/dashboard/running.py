"""Running the pages without a browser, and reading what they hold."""

import html
import re
import sys
from pathlib import Path

import pytest
import streamlit as st
from streamlit.testing.v1 import AppTest

import dashboard
from dashboard.model.caching import current_catalog
from dashboard.model.entries import Upload
from dashboard.ui import live
from dashboard.ui.views import explore
from tests.dashboard.looking import unpack

APP = str(Path(dashboard.__file__).with_name("script.py"))


@pytest.fixture
def no_browser(monkeypatch):
    # AppTest leaves its script as __main__, which processes spawned by later tests would run.
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    current_catalog.cache_clear()
    monkeypatch.setattr(live, "_component", lambda: record_panel)
    monkeypatch.setattr(live, "supply", lambda values, packed_at: None)
    # After the first scene, only a browser would ask for the rest of the page.
    monkeypatch.setattr(explore, "_first_scene", lambda context: None)


def record_panel(key, data, **callbacks):
    st.session_state["panels"].append(unpack(data["scene"]))


def shown(upload=None, **parameters):
    app = AppTest.from_file(APP, default_timeout=120)
    app.session_state["panels"] = []
    app.query_params.update({name: str(value) for name, value in parameters.items()})
    if upload:
        app.session_state["upload"] = Upload("mine.csv", upload)
    app.run()
    assert not app.exception, (parameters, app.exception[0].stack_trace)
    return app


def text_of(app):
    return " ".join(element.proto.body for element in app.get("html"))


def panels_of(app):
    return app.session_state["panels"]


def words_of(app):
    """The page's text, and its panels' verdicts, warnings and small print."""
    parts = ("verdict", "warnings", "notes", "small")
    return text_of(app) + str([panel.get(part) for panel in panels_of(app) for part in parts])


def errors_of(app):
    return re.findall(r'cpll-note error" role="status">(.*?)</p>', html.unescape(text_of(app)))
