"""An action takes effect even if the browser asks for another run while the server handles it."""

from itertools import count

import pytest
from streamlit.runtime.scriptrunner import ScriptRunner

from tests.dashboard.running import no_browser, shown  # noqa: F401

pytestmark = pytest.mark.usefixtures("no_browser")

# Streamlit can end a run at each use of the session's state. These many reach into the drawing.
STOPPING_POINTS = range(24)
OUTPUTS = "id,a,b\n" + "".join(f"r{row},{row / 50},{1 - row / 50}\n" for row in range(40))
VOTES = "id,w1,w2\n" + "".join(f"r{row},a,{'ab'[row % 2]}\n" for row in range(40))


def run_interrupted(action, point):
    """Run the page, and send the same request again when the run reaches this stopping point."""
    requests = []
    points = count()
    request_rerun = ScriptRunner.request_rerun
    check_requests = ScriptRunner._maybe_handle_execution_control_request

    def remember(runner, request):
        requests.append(request)
        return request_rerun(runner, request)

    def interrupt(runner):
        if runner._execing and next(points) == point:
            request_rerun(runner, requests[0])
        check_requests(runner)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ScriptRunner, "request_rerun", remember)
        patch.setattr(ScriptRunner, "_maybe_handle_execution_control_request", interrupt)
        app = action.run()
    assert next(points) > point
    assert not app.exception


def test_a_choice_survives_an_interruption_at_any_point():
    app = shown(page="data")
    for point in STOPPING_POINTS:
        app.session_state["view"] = app.session_state["view"].changed(page="verify")
        app.query_params["page"] = "verify"
        app.run()
        run_interrupted(app.button_group(key="widget_page").set_value("data"), point)
        assert app.session_state["view"].page == "data", point


def test_uploads_survive_an_interruption_at_any_point():
    for point in STOPPING_POINTS:
        app = shown(page="data")
        for position, (name, text) in enumerate({"f.csv": OUTPUTS, "v.csv": VOTES}.items()):
            file = (name, text.encode(), "text/csv")
            run_interrupted(app.file_uploader[position].set_value(file), point)
        assert app.session_state["upload"].outputs.candidates.sum() == 60, point
