"""The scripts and styles that the browser gets. All are local."""

import re
from functools import cache
from importlib import metadata, resources
from pathlib import Path

PLOTLY_JS = Path(str(resources.files("plotly") / "package_data" / "plotly.min.js"))
# Relative, so that it is right behind any proxy and under any folder
PLOTLY_PATH = f"cpll/plotly-{metadata.version('plotly')}.min.js"
TRACE_TYPES = ["bar", "heatmap"]  # that our charts use, besides the built-in scatter
# The bundle's last statement, which sets up each of about fifty types of trace
_REGISTERING = re.compile(r"(?<=;)([\w$]+)\.register\(\[((?:[\w$]+\(\),){30,}[\w$]+\(\))\]\);")


@cache
def lean_plotly() -> bytes:
    """plotly.js, setting up types of trace only until it has ours. That halves its start."""

    def until_ours(found: re.Match[str]) -> str:
        plotly = found[1]
        loaders = found[2].replace("()", "")
        return (
            f"{{const lacking = new Set({TRACE_TYPES});"
            f"for (const load of [{loaders}]) {{"
            f"if (lacking.size) {{ {plotly}.register(load()); lacking.delete(load().name); }} }} }}"
        )

    return _REGISTERING.sub(until_ours, PLOTLY_JS.read_text(encoding="utf-8"), count=1).encode()


@cache
def web_file(name: str) -> str:
    """The text of a file in this folder."""
    return (Path(__file__).parent / name).read_text(encoding="utf-8")


def styles() -> str:
    """The panel's styles, and then those of single pages."""
    return web_file("style.css") + web_file("pages.css")


def early_script() -> str:
    """What should run as soon as a page opens. Running it again does no harm."""
    return f'{web_file("loading.js")}{web_file("history.js")}loadPlotly("{PLOTLY_PATH}");'


def page_head() -> str:
    """The styles, and the `early_script` for a page that was served without it."""
    return (
        f'<div class="cpll-unseen"></div><style>{styles()}</style><script>{early_script()}</script>'
    )


def panel_script() -> str:
    """The panel's JavaScript."""
    names = ("loading.js", "dom.js", "axes.js", "marks.js", "charts.js", "parts.js", "panel.js")
    return "".join(map(web_file, names))
