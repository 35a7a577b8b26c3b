"""Ready-made views, each a click away on Explore."""

from dataclasses import replace

from cpll_core.data.candidates import USUAL_KIND
from cpll_core.data.human import HUMAN_DATASET
from dashboard.model.context import Context
from dashboard.model.state import TEN_CLASS_SETS, View

FAILURE_EPSILON = 0.7
TEACHING_METHOD = "proden"


def _teaching_datasets(context: Context, profile: str) -> list[str]:
    """The ten-class data sets on which the profile has `TEACHING_METHOD` at two ε or more."""
    cell = {"profile": profile, "method": TEACHING_METHOD, "candidates": USUAL_KIND, "rho": 1}
    values = context.catalog.values
    return [name for name in TEN_CLASS_SETS if len(values("epsilon", dataset=name, **cell)) > 1]


def teaching_profiles(context: Context) -> list[str]:
    """The profiles that have the runs which the lesson and the stories need."""
    return [name for name in context.catalog.profiles() if _teaching_datasets(context, name)]


def teaching_view(context: Context) -> View:
    """A view for the lesson: the current profile and data set, if they have what it needs."""
    view = context.view
    profile = view.profile if view.profile in teaching_profiles(context) else View.profile
    offered = _teaching_datasets(context, profile)
    offered = offered or [name for name in TEN_CLASS_SETS if name in context.catalog.datasets]
    offered.sort(key=lambda name: (not context.has_pictures(name), name != view.dataset))
    return View(dataset=offered[0] if offered else view.dataset, profile=profile)


def stories(context: Context) -> dict[str, View]:
    """Each story's view, by its title."""
    paper = teaching_view(context)
    if not context.catalog.where(**paper.family, epsilon=FAILURE_EPSILON):
        paper = replace(paper, profile=View.profile)
    failure = replace(paper, epsilon=FAILURE_EPSILON, score="lac", chart="shortfall")
    people = replace(
        failure,
        dataset=HUMAN_DATASET,
        candidates="human",
        flips="human",
        epsilon=None,
        profile=View.profile,
    )
    return {
        "The paper's procedure": paper,
        "Where it fails": failure,
        "The repair": replace(failure, rule="debiased"),
        "People's labels": people,
    }


def story_links(context: Context) -> list[list[str]]:
    """Each story's title and link, as a scene holds them."""
    return [[title, view.link()] for title, view in stories(context).items()]
