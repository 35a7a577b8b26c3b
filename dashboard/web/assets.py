"""The scripts and styles that the browser gets. All of them are files in this folder."""

from functools import cache
from pathlib import Path

# The unchanged file of Plotly's npm package plotly.js-basic-dist-min. It draws only scatter, bar
# and pie traces, and starts in an eighth of the full build's time. marks.js is tested against it.
PLOTLY_JS = Path(__file__).with_name("plotly-basic-4.1.1.min.js")
PLOTLY_PATH = f"cpll/{PLOTLY_JS.name}"  # relative, so that it works behind any proxy


@cache
def web_file(name: str) -> str:
    """The text of a file in this folder."""
    return (Path(__file__).parent / name).read_text(encoding="utf-8")


def early_script() -> str:
    """The JavaScript that should run as soon as a page opens. Running it again does no harm."""
    return f'{web_file("loading.js")}loadPlotly("{PLOTLY_PATH}");{web_file("history.js")}'


def panel_script() -> str:
    """The panel's JavaScript."""
    names = ("loading.js", "dom.js", "axes.js", "marks.js", "charts.js", "parts.js", "panel.js")
    return "".join(map(web_file, names))
