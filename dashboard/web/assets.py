"""The scripts and styles that the browser gets. All are local."""

from functools import cache
from importlib import metadata, resources
from pathlib import Path

PLOTLY_JS = Path(str(resources.files("plotly") / "package_data" / "plotly.min.js"))
# Relative, so that it is right behind any proxy and under any folder
PLOTLY_PATH = f"cpll/plotly-{metadata.version('plotly')}.min.js"


@cache
def web_file(name: str) -> str:
    """The text of a file in this folder."""
    return (Path(__file__).parent / name).read_text(encoding="utf-8")


def page_head() -> str:
    """The styles, and what a page needs once."""
    style = web_file("style.css")
    script = web_file("history.js")
    return f'<div class="cpll-unseen"></div><style>{style}</style><script>{script}</script>'


def panel_script() -> str:
    """The panel's JavaScript."""
    return "".join(map(web_file, ("dom.js", "charts.js", "parts.js", "panel.js")))
