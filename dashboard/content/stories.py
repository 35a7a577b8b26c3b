"""Ready-made views, each a click away on Explore."""

from dataclasses import replace

from cpll_core.data.human import HUMAN_DATASET
from dashboard.model.context import Context
from dashboard.model.state import TEN_CLASS_SETS, View

TELLING_EPSILON = 0.7


def teaching_dataset(context: Context) -> str:
    """A data set of ten classes, with pictures if any has them: the view's, where it can be."""
    offered = [name for name in TEN_CLASS_SETS if name in context.catalog.datasets]
    offered.sort(key=lambda name: (not context.has_pictures(name), name != context.view.dataset))
    return offered[0] if offered else context.view.dataset


def stories(context: Context) -> dict[str, View]:
    """Each story's view, by its title."""
    paper = View(dataset=teaching_dataset(context))
    failure = replace(paper, epsilon=TELLING_EPSILON, score="lac", chart="shortfall")
    people = replace(
        failure, dataset=HUMAN_DATASET, candidates="human", flips="human", epsilon=None
    )
    return {
        "The paper's procedure": paper,
        "Where it fails": failure,
        "The repair": replace(failure, rule="debiased"),
        "People's labels": people,
    }
