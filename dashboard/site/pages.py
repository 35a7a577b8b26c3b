"""The HTML around the panel, where there is no server."""

import json
from html import escape

from dashboard.content import panels
from dashboard.content.scenes import pack
from dashboard.model.context import Context
from dashboard.model.state import CHARTS, LIVE_FIELDS
from dashboard.web.assets import PLOTLY_JS, PLOTLY_PATH, early_script, panel_script, web_file

TITLE = "CP-PLL Explorer"


def script_value(value: object) -> str:
    """JSON that cannot end its script element."""
    return json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")


def _document(title: str, body: str) -> str:
    return f"""<!doctype html>
<html lang="en" class="cpll-static"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>{escape(title)}</title><style>{web_file("style.css")}</style></head>
<body>{body}</body></html>"""


def offline_page(context: Context) -> str:
    """Explore as one HTML file: plotly.js, the panel and the scene at each ε are all inside."""
    scenes = {
        epsilon: pack(*panels.explore_scene(other, CHARTS))
        for epsilon, other in panels.along_epsilon(context).items()
    }
    view = context.view
    state = {name: getattr(view, name) for name in LIVE_FIELDS}
    frame = {"view": view.link(), "state": state, "stage": "", "scene": scenes[view.epsilon]}
    supplies = [[value, {"stage": "", "scene": scene}] for value, scene in scenes.items()]
    title = f"Prediction sets on {context.dataset_titles[view.dataset]}"
    return _document(
        title,
        f"""<h1 class="cpll-brand">{escape(title)}</h1><div class="cpll"></div>
<script>{PLOTLY_JS.read_text(encoding="utf-8")}</script>
<script>{panel_script()}
window.cpllSupplies = new Map({script_value(supplies)});
new Panel(document.querySelector(".cpll"), {{ can: () => false }}).show({script_value(frame)});
</script>""",
    )


def site_page(index: object) -> str:
    """The site's one page. `index` lists its views; see `web/site.js`."""
    return _document(
        TITLE,
        f"""<header><h1 class="cpll-brand">{TITLE}</h1><nav class="cpll-row"></nav>
<form class="cpll-row"></form></header><div class="messages"></div><main></main>
<noscript>This site needs JavaScript.</noscript>
<script>{early_script()}{panel_script()}{web_file("site.js")}
const site = new Site({script_value(index)}, {script_value(PLOTLY_PATH)});
site.open();
</script>""",
    )
