"""Learn: the lesson, one step at a time."""

from dataclasses import replace

from dashboard.content.lesson.steps import lesson_epsilons, packed_step
from dashboard.content.stories import teaching_profiles
from dashboard.model.context import Context
from dashboard.model.state import LESSON_STEPS
from dashboard.ui import controls, live


def draw(context: Context) -> None:
    """Draw the page."""
    view = context.view
    live.show_packed("lesson", packed_step(context))
    if profiles := teaching_profiles(context):
        controls.profile_control(context, among=profiles)
    live.supply(
        lesson_epsilons(view.step),
        lambda epsilon: packed_step(context.showing(replace(view, lesson_epsilon=epsilon))),
    )
    if view.step < LESSON_STEPS:  # prepare the next step while this one is read
        packed_step(context.showing(replace(view, step=view.step + 1)))
