"""The web server: the app, and one more route for plotly.js."""

import importlib
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import streamlit as st
from starlette.requests import Request
from starlette.responses import FileResponse
from starlette.routing import Route

from dashboard.web.assets import PLOTLY_JS, PLOTLY_PATH


def plotly_js(request: Request) -> FileResponse:
    """Serve plotly.js. Its URL holds its version, so browsers may keep it for good."""
    # On the same machine, compressing the file would take longer than sending it.
    headers = {"Cache-Control": "max-age=31536000, immutable", "Content-Encoding": "identity"}
    return FileResponse(PLOTLY_JS, headers=headers)


def _warm_up() -> None:
    """Load the libraries and work out the first screen while the browser loads Streamlit.

    The script imports the same module first, so Python's import lock makes it wait for this thread.
    """
    importlib.import_module("dashboard.ui.shell")
    importlib.import_module("dashboard.ui.views.explore").prepare_first_screen()


@asynccontextmanager
async def lifespan(app: st.App) -> AsyncIterator[None]:
    """Start loading the pages as the server starts."""
    threading.Thread(target=_warm_up, daemon=True).start()
    yield


_base = st.get_option("server.baseUrlPath").strip("/")
_root = f"/{_base}/" if _base else "/"
_routes = [Route(f"{_root}{PLOTLY_PATH}", plotly_js)]
app = st.App(Path(__file__).with_name("script.py"), routes=_routes, lifespan=lifespan)
