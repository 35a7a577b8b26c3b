"""A chart's caption changes with a setting if, and only if, the chart does."""

import json
from dataclasses import replace

import numpy as np
import pytest

from cpll_core import Outputs, uniform_candidates
from cpll_core.files.storage import user_runs_folder
from cpll_core.runs.catalog import Catalog, scan_runs
from cpll_core.runs.run_file import write_run
from cpll_core.trials import summaries
from cpll_core.trials.captions import caption
from dashboard.content.figures.style import CURSOR
from dashboard.model.context import Context
from dashboard.model.entries import Upload
from dashboard.model.state import ALPHAS, UPLOAD, View
from dashboard.plots import exhibits_of

ROWS = 2000
NAMES = tuple("abcdef")
OFF_DEFAULT = View(
    dataset="small",
    rho=10,
    alpha=0.2,
    seed=3,
    splits=2,
    temperature="fitted",
    calibration_size=150,
    calibration_epsilon=0.4,
)
CHANGES = {
    "alpha": 0.1,
    "epsilon": 0.2,
    "methods": ("cwe",),
    "focus": "cwe",
    "score": "lac",
    "rule": "worst-case",
    "seed": 4,
    "splits": 3,
    "temperature": 0.3,
    "offsets": True,
    "keep_top": True,
    "calibration_size": 90,
    "calibration_epsilon": 0.7,
    "flips": "noisy",
    "verified": 50,
    "confidence": 0.9,
}


@pytest.fixture
def catalog(simulate, monkeypatch):
    """Two methods at two ε, on few rows, splits and draws, so that a view costs little."""
    count = summaries._split_count
    monkeypatch.setattr(summaries, "_split_count", lambda rows, n: count(rows, {10: 2}.get(n, n)))
    probs, labels = simulate(ROWS, sharpness=3)
    rng = np.random.default_rng(1)
    for method in ("proden", "cwe"):
        for epsilon in (0.2, 0.5):
            meta = {"dataset": "small", "profile": "frozen", "method": method, "epsilon": epsilon}
            meta |= {"rho": 10, "seed": 0, "epochs": 1, "class_names": list(NAMES)}
            meta["train_counts"] = [100, 60, 40, 25, 15, 10]
            logits = np.log(probs) + rng.normal(size=probs.shape) + np.arange(len(NAMES)) / 2
            write_run(user_runs_folder(), logits, labels, meta)
    runs = scan_runs().runs
    return Catalog(runs[runs["dataset"] == "small"])


def saved(context):
    """Each chart as it is saved: its marks, and its caption."""
    found = []
    for exhibit in exhibits_of(context):
        for chart in exhibit.charts:
            still = chart.at(ALPHAS.index(context.view.alpha))
            shapes = [s for s in still.layout.get("shapes", []) if s.get("name") != CURSOR]
            marks = json.dumps([still.data, shapes])
            found.append((marks, caption(chart.described(exhibit.fields))))
    return found


def mismatches(context, changes):
    before = saved(context)
    assert before
    found = []
    for name, value in changes.items():
        after = saved(context.showing(replace(context.view, **{name: value})))
        for number, (old, new) in enumerate(zip(before, after, strict=False)):
            is_redrawn = old[0] != new[0]
            is_in_legend = name == "focus" and is_redrawn
            if is_redrawn != (old[1] != new[1]) and not is_in_legend:
                found.append((name, number, "not named" if is_redrawn else "named idly"))
    return found


@pytest.mark.parametrize(
    "tab",
    [
        *({"chart": chart} for chart in ("alpha", "shortfall", "epsilon", "scores")),
        {"chart": "alpha", "rule": "verified", "verified": 20, "temperature": None},
        {"chart": "verified", "rule": "assisted", "verified": 20},
        *(
            {"page": "compare", "compare": tab}
            for tab in ("leaderboard", "grid", "groups", "rules", "reliability", "profiles")
        ),
    ],
    ids=lambda tab: tab.get("compare") or tab["chart"],
)
def test_a_caption_names_all_that_changes_its_chart_and_nothing_else(catalog, tab):
    changes = dict(CHANGES)
    if "rule" in tab:
        changes["rule"] = {"assisted": "verified", "verified": "assisted"}[tab["rule"]]
    assert mismatches(Context(replace(OFF_DEFAULT, **tab), catalog), changes) == []


@pytest.mark.parametrize("roles", [None, np.arange(ROWS) % 2], ids=["drawn split", "own split"])
def test_a_file_with_its_own_candidates_or_split_is_not_said_to_have_drawn_them(
    catalog, simulate, roles
):
    probs, labels = simulate(ROWS)
    candidates = uniform_candidates(labels, len(NAMES), 0.3)
    outputs = Outputs(
        probs=probs, labels=labels, class_names=NAMES, candidates=candidates, roles=roles
    )
    context = Context(View(), catalog, Upload("f.csv", outputs)).showing(View(dataset=UPLOAD))
    changes = {name: CHANGES[name] for name in ("calibration_epsilon", "flips", "seed", "splits")}
    assert mismatches(context, changes | {"calibration_size": 5000}) == []
    assert "epsilon" not in saved(context)[0][1]
