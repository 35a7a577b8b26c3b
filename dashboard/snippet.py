"""Python that reproduces a view with cpll_core."""

from collections.abc import Sequence

from dashboard.models import Model
from dashboard.state import View


def _load(model: Model) -> str:
    if model.upload is not None:
        return f"read_outputs({model.path!r})"
    return (
        f"load_run({model.dataset!r}, {model.method!r}, epsilon={model.epsilon}, "
        f"rho={model.rho:g}, profile={model.profile!r}, seed={model.seed})"
    )


def code_for(view: View, models: Sequence[Model]) -> str:
    setup, uploaded = view.setup, models[0].upload is not None
    runs = "".join(f"    {model.title!r}: {_load(model)},\n" for model in models)
    loader = "read_outputs" if uploaded else "load_run"
    return f"""from cpll_core import audit, calibrate, draw_split, {loader}, set_metrics

runs = {{
{runs}}}
for name, run in runs.items():
    split = draw_split(
        run, seed={setup.seed}, epsilon={setup.epsilon},
        calibration_size={setup.calibration_size}, flips={setup.flips!r}
    )
    predictor = calibrate(
        split.probs, split.candidates, alpha={view.alpha}, score={view.score!r}, rule={view.rule!r},
        keep_top={setup.keep_top}, class_conditional={setup.class_conditional}, seed={setup.seed},
    )
    sets = predictor.predict(split.test_probs)
    print(name, set_metrics(sets, split.test_labels))
    if split.test_labels is None:
        print(audit(predictor, split.test_probs, split.test_candidates))
"""
