"""The web server: the app, and plotly.js from the installed package."""

import importlib
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import streamlit as st
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from dashboard.web.assets import PLOTLY_PATH, early_script, lean_plotly

STREAMLIT_PAGE = Path(st.__file__).with_name("static") / "index.html"


async def first_page(request: Request) -> HTMLResponse:
    """Serve Streamlit's page with our `early_script`, which would otherwise wait for seconds."""
    page = STREAMLIT_PAGE.read_text(encoding="utf-8")
    page = page.replace("</head>", f"<script>{early_script()}</script></head>", 1)
    return HTMLResponse(page, headers={"Cache-Control": "no-cache"})


def plotly_js(request: Request) -> Response:
    """Serve plotly.js."""
    # The URL holds Plotly's version. Compressing 5 MB would cost more than sending it.
    headers = {"Cache-Control": "max-age=31536000, immutable", "Content-Encoding": "identity"}
    return Response(lean_plotly(), headers=headers, media_type="text/javascript")


def _warm_up() -> None:
    """Load the libraries and work out the first screen while the browser loads Streamlit.

    This is the script's own import, whose lock keeps two threads out of half-loaded modules.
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
_routes = [Route(_root, first_page), Route(f"{_root}{PLOTLY_PATH}", plotly_js)]
app = st.App(Path(__file__).with_name("script.py"), routes=_routes, lifespan=lifespan)
