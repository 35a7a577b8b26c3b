"""The notebook, and what a reader finds with `help`."""

import dataclasses
import inspect
import json
from pathlib import Path

import numpy as np
import pytest

import cpll_core
from dashboard.plots import own_figures

ROOT = Path(__file__).parents[1]


def test_the_notebook_runs_and_shows_what_its_text_says():
    names = {}
    for cell in json.loads((ROOT / "examples" / "tour.ipynb").read_text("utf-8"))["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
    assert names["paper_metrics"]["coverage"] < 0.88
    assert names["repaired_metrics"]["coverage"] == pytest.approx(0.9, abs=0.02)
    assert names["coverage"].data
    assert all(len(repr(names[name])) < 300 for name in ("run", "split", "paper"))


def test_charts_of_own_arrays_hold_the_librarys_sizes(outputs):
    candidates = cpll_core.uniform_candidates(outputs.labels, outputs.classes, 0.3)
    size, _ = own_figures(outputs.probs, candidates, outputs.labels, splits=1)
    split = cpll_core.draw_split(dataclasses.replace(outputs, candidates=candidates))
    sets = cpll_core.calibrate(split.probs, split.candidates, 0.2, labels=split.labels).predict(
        split.test_probs
    )
    (line,) = [trace for trace in size.data if trace.name == "Your model"]
    assert np.interp(0.2, line.x, line.y) == pytest.approx(sets.sum(axis=1).mean(), abs=1e-3)
    with pytest.raises(cpll_core.InputError):
        own_figures(outputs.probs, candidates, outputs.labels + 1)


@pytest.mark.parametrize("name", cpll_core.__all__)
def test_an_exported_name_has_a_short_signature_and_documents_each_parameter(name):
    exported = getattr(cpll_core, name)
    documentation = inspect.getdoc(exported)
    assert documentation
    if inspect.isclass(exported) and issubclass(exported, Exception):
        return
    signature = inspect.signature(exported)
    assert len(str(signature)) < 700
    if inspect.isclass(exported):
        documentation += inspect.getdoc(exported.__init__)
        documentation += "".join(base.__doc__ for base in exported.__bases__)
    assert [word for word in signature.parameters if word not in documentation] == []
