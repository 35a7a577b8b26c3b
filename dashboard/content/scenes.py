"""A scene is all that a panel shows, at every step of α. This packs one for the browser.

Its keys, all optional, are the panel's parts: see `web/panel.js`.
"""

import base64
import gzip
import json
from collections.abc import Sequence

from cpll_core.trials.captions import CaptionFields
from dashboard.content.figures.style import LIVE_ALPHA, Chart, Json
from dashboard.model.state import ALPHAS

ALPHA_SLIDER = {
    "name": "alpha",
    "label": "α, the share of misses allowed",
    "values": ALPHAS,
    "titles": [f"α = {alpha:.2f}" for alpha in ALPHAS],
    "caption": "the share of misses allowed",
}


def epsilon_slider(name: str, values: Sequence[float | None]) -> Json:
    """A slider for the view's field `name`. Each of its values has a scene of its own."""
    return {
        "name": name,
        "label": "ε, the chance that a false label is a candidate",
        "values": list(values),
        "titles": [f"ε = {epsilon:g}" for epsilon in values],
        "caption": "the chance of each false candidate",
    }


def chart_scene(charts: Sequence[Chart]) -> Json:
    """A scene with nothing but charts."""
    return {"charts": {"only": list(charts)}}


def pack(scene: Json, fields: CaptionFields) -> str:
    """Gzipped JSON, in base64. The fields go into the captions and file names of saved charts."""
    if ALPHA_SLIDER in scene.get("sliders", []):
        fields = fields | {"alpha": LIVE_ALPHA}
    text = json.dumps(
        scene, allow_nan=False, separators=(",", ":"), default=lambda chart: chart.to_json(fields)
    )
    return base64.b64encode(gzip.compress(text.encode(), compresslevel=5, mtime=0)).decode()
