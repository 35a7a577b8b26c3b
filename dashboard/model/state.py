"""The whole state of the dashboard, and its form in the URL. No Streamlit here."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from typing import Any
from urllib.parse import parse_qsl, urlencode

from cpll_core.comparison.slices import SLICES
from cpll_core.conformal.options import PAPERS_PROCEDURE
from cpll_core.conformal.rules import RULES
from cpll_core.conformal.scores import SCORES
from cpll_core.conformal.temperature import FITTED, Temperature
from cpll_core.data.candidates import KINDS, USUAL_KIND, CandidateKind
from cpll_core.data.store import pictures_path
from cpll_core.runs.catalog import Catalog
from cpll_core.runs.profiles import USUAL_PROFILE
from cpll_core.trials.evaluation import Setup
from cpll_core.trials.splits import FLIPS
from cpll_core.trials.summaries import SPLITS
from dashboard.model.entries import Entry, Upload

UPLOAD = "~upload"  # the `dataset` that stands for a visitor's upload; no run can have this name
ALPHAS = [step / 100 for step in range(1, 51)]
MAX_SEED = 999_999
MAX_CALIBRATION = 6000
PAGES = {
    "explore": "Explore",
    "compare": "Compare",
    "images": "Images",
    "learn": "Learn",
    "paper": "Paper",
    "data": "Your data",
    "verify": "Verify",
}
OWN_PAGES = ("data", "verify")  # these show a visitor's own outputs, whatever `dataset` is
CHARTS = {
    "alpha": "Against α",
    "shortfall": "Shortfall",
    "epsilon": "Against ε",
    "scores": "Scores and sizes",
    "verified": "Against verified labels",
}
COMPARISONS = {
    "overview": "Which method, when?",
    "leaderboard": "Leaderboard",
    "grid": "ε × ρ",
    "groups": "Head to tail",
    "rules": "Rules",
    "reliability": "Reliability",
    "profiles": "Profiles",
}
IGNORED_FIELDS = {  # for each tab of Compare, the fields that it ranges over or ignores
    "grid": ("epsilon", "rho"),
    "rules": ("rule",),
    "reliability": ("alpha", "score", "rule"),
    "profiles": ("profile",),
}
FILTERS = {
    "all": "All",
    "miss": "Misses",
    "empty": "Empty sets",
    "large": "Large sets",
    "disagree": "Methods disagree",
    "calibration": "Calibration",
}
LIVE_FIELDS = ("alpha", "epsilon", "lesson_epsilon", "chart", "image")  # the browser applies these
CELL_FIELDS = ("dataset", "candidates", "rho", "epsilon")
NAMING = ("methods", "focus")  # the fields that name methods
LESSON_STEPS = 8
LESSON_EPSILONS = [step / 10 for step in range(10)]
TEN_CLASS_SETS = ("cifar10", "fashion-mnist")
MAX_SPLITS = 40
VERIFIED_COUNTS = (20, 50, 100, 200, 500)
PEOPLE = (1, 2, 3, 5, 10, 20)
CONFIDENCE = 0.95
TEMPERATURES = (0.01, 100.0)


@dataclass(frozen=True)
class View:
    """Everything that the user has chosen. Each field is a URL parameter."""

    page: str = "explore"
    dataset: str = ""
    rho: float = 1
    epsilon: float | None = 0.5
    training_seed: int = 0
    methods: tuple[str, ...] = ()  # empty means the cell's usual ones
    focus: str = ""  # the method whose pictures and scores are shown
    alpha: float = 0.1
    score: str = ""  # empty means the one in `usual_procedure`, as for the rule
    rule: str = ""
    seed: int = 0
    calibration_size: int | None = None
    calibration_epsilon: float | None = None
    flips: str = USUAL_KIND
    keep_top: bool = False
    class_conditional: bool = False
    chart: str = "alpha"
    compare: str = "overview"
    show: str = "all"
    label: int | None = None
    sheet: int = 1  # the page of cards on Images
    image: int | None = None
    step: int = 1
    table: int = 1
    script_cut: bool = False
    candidates: str = USUAL_KIND  # the kind that the runs were trained on
    people: int | None = None
    verified: int | None = None  # by default 100 for a run, and all that an upload has
    confidence: float | None = None
    temperature: Temperature = None
    slice: str = "all"
    splits: int = SPLITS  # how many Explore averages over
    lesson_epsilon: float = 0.5
    profile: str = USUAL_PROFILE
    offsets: bool = False
    baselines: bool = False  # whether to show the shipped baselines and the ceiling too

    def __post_init__(self) -> None:
        for name, usual in self.usual_procedure.items():
            object.__setattr__(self, name, getattr(self, name) or usual)

    @property
    def usual_procedure(self) -> dict[str, str]:
        """The library's score and rule for a visitor's own outputs, and the paper's for runs."""
        if self.dataset == UPLOAD or self.page in OWN_PAGES:
            return {name: getattr(Setup, name) for name in PAPERS_PROCEDURE}
        return PAPERS_PROCEDURE

    def changed(self, **values: Any) -> "View":
        """Another view. A score or rule chosen for runs is not carried to own outputs, or back."""
        view = replace(self, **values)
        if view.usual_procedure == self.usual_procedure:
            return view
        return replace(view, **{name: values.get(name, "") for name in PAPERS_PROCEDURE})

    @property
    def trained_on(self) -> CandidateKind:
        """The kind of candidates that the runs were trained on."""
        return KINDS[self.candidates]

    @property
    def calibrated_on(self) -> CandidateKind:
        """The kind of candidates that is drawn for calibration rows without their own."""
        return KINDS[self.flips]

    @property
    def family(self) -> dict[str, str]:
        """What the cells have in common that differ from this one in ε or ρ alone."""
        return {"dataset": self.dataset, "profile": self.profile, "candidates": self.candidates}

    @property
    def ignored_fields(self) -> tuple[str, ...]:
        """The fields whose values do not describe what its page shows."""
        return IGNORED_FIELDS.get(self.compare, ()) if self.page == "compare" else ()

    @property
    def setup(self) -> Setup:
        """The view's choices as the library takes them, less those that the rule cannot use."""
        return Setup(
            score=self.score,
            rule=self.rule,
            keep_top=self.keep_top,
            class_conditional=self.class_conditional,
            epsilon=self.calibration_epsilon,
            calibration_size=self.calibration_size,
            flips=None if self.flips == View.flips else self.flips,
            seed=self.seed,
            people=self.people,
            verified=self.verified,
            confidence=self.confidence,
            temperature=self.temperature,
            offsets=self.offsets,
        ).with_rule(self.rule)

    def parameters(self) -> dict[str, str]:
        """The URL's parameters: ε, α, the seed, and every field that is not at its default."""
        defaults = DEFAULTS | self.usual_procedure
        always = ["epsilon", "alpha", "seed"]
        if self.page == "compare":
            always.append("compare")
        return {
            name: _written(value)
            for name, value in asdict(self).items()
            if value is not None and (value != defaults[name] or name in always)
        }

    def link(self) -> str:
        """The view as a query string."""
        return "?" + urlencode(self.parameters())


DEFAULTS: dict[str, Any] = {field.name: field.default for field in fields(View)}


def _written(value: Any) -> str:
    if isinstance(value, tuple):
        return ",".join(value)
    return str(value).lower().removesuffix(".0") if not isinstance(value, str) else value


def _one_of(options: Collection[str]) -> Callable[[str], str]:
    return lambda text: {option: option for option in options}[text]


def _between(kind: Callable[[str], Any], low: float, high: float) -> Callable[[str], Any]:
    def parse(text: str) -> Any:
        if not low <= (value := kind(text)) <= high:
            raise ValueError(text)
        return value

    return parse


_flag = {"true": True, "1": True, "false": False, "0": False}.__getitem__
_PARSERS: dict[str, Callable[[str], Any]] = {
    "page": _one_of(PAGES),
    "dataset": str,
    "profile": str,
    "baselines": _flag,
    "offsets": _flag,
    "rho": _between(float, 1, 1e9),
    "epsilon": _between(float, 0, 1),
    "training_seed": _between(int, 0, 2**63),
    "methods": lambda text: tuple(dict.fromkeys(filter(None, text.replace(" ", "").split(",")))),
    "focus": str,
    "alpha": _between(float, ALPHAS[0], ALPHAS[-1]),
    "score": _one_of(SCORES),
    "rule": _one_of(RULES),
    "seed": _between(int, 0, MAX_SEED),
    "calibration_size": _between(int, 1, MAX_CALIBRATION),
    "calibration_epsilon": _between(float, 0, 1),
    "flips": _one_of(FLIPS),
    "keep_top": _flag,
    "class_conditional": _flag,
    "chart": _one_of(CHARTS),
    "compare": _one_of(COMPARISONS),
    "show": _one_of(FILTERS),
    "label": _between(int, 0, 1e6),
    "sheet": _between(int, 1, 1e6),
    "image": _between(int, 0, 1e7),
    "step": _between(int, 1, LESSON_STEPS),
    "table": _between(int, 1, 4),
    "script_cut": _flag,
    "temperature": lambda text: text if text == FITTED else _between(float, *TEMPERATURES)(text),
    "slice": _one_of(SLICES),
    "splits": _between(int, 1, MAX_SPLITS),
    "lesson_epsilon": _between(float, 0, 1),
    "candidates": _one_of(KINDS),
    "people": _between(int, 1, 100),
    "verified": _between(int, 1, MAX_CALIBRATION),
    "confidence": _between(float, 0.5, 0.999),
}


def parse(
    parameters: Mapping[str, str], catalog: Catalog, upload: Upload | None = None
) -> tuple[View, list[str]]:
    """The nearest view that exists, and a notice for each parameter that had to change."""
    asked = {}
    refused = []
    for name, text in parameters.items():
        try:
            asked[name] = _PARSERS[name](text.strip().lower())
        except (KeyError, ValueError):
            refused.append(name)
    if asked.get("page") == "compare" and "dataset" in asked:  # a cell's link opens its ranking
        asked.setdefault("compare", "leaderboard")
    profile = asked.get("profile") or _implied_profile(asked, catalog)
    view = nearest_view(replace(View(**asked), profile=profile), catalog, upload)
    view = replace(view, **{name: asked.get(name, "") for name in PAPERS_PROCEDURE})
    # A bare name is the method in the view's own profile.
    keys = {entry.method: entry.key for entry in catalog.where(**view.family)}
    if "methods" in asked:
        asked["methods"] = tuple(dict.fromkeys(keys.get(name, name) for name in asked["methods"]))
    if "focus" in asked:
        asked["focus"] = keys.get(asked["focus"], asked["focus"])
    view = nearest_view(
        replace(view, **{n: asked[n] for n in NAMING if n in asked}), catalog, upload
    )
    refused += [name for name, value in asked.items() if getattr(view, name) != value]
    return view, [_refusal(view, name, parameters[name]) for name in refused]


def _implied_profile(asked: Mapping[str, Any], catalog: Catalog) -> str:
    """The profile of a link that gives none: that of all its `name@profile`s, or of its cell."""
    names = asked.get("methods") or [asked.get("focus", "")]
    named = {name.partition("@")[2] for name in names}
    if len(named) == 1 and (profile := named.pop()):
        return profile
    cell = {name: asked[name] for name in CELL_FIELDS if name in asked}
    found = catalog.profiles(**cell) if "dataset" in cell else []
    return found[0] if found else USUAL_PROFILE


def _refusal(view: View, name: str, text: str) -> str:
    """Why the view does not have a parameter of its link."""
    if (name, text) == ("dataset", UPLOAD):
        return (
            "Your uploaded file is gone. It is kept only until its tab is reloaded or the server "
            "restarts. Upload it again on Your data."
        )
    value = getattr(view, name) if name in _PARSERS else None
    outcome = "it is ignored" if value in (None, "", ()) else f"this shows {_written(value)}"
    return f"The link's {name[:40]}={text[:40]} is not available, so {outcome}."


def default_dataset(catalog: Catalog, profile: str = USUAL_PROFILE) -> str:
    """CIFAR-10 if its pictures are at hand, and otherwise the set whose pictures are shipped.

    Data sets with runs of the profile come first.
    """
    offered = [name for name in catalog.datasets if catalog.where(dataset=name, profile=profile)]
    offered = offered or catalog.datasets
    return next((n for n in TEN_CLASS_SETS if n in offered and pictures_path(n)), offered[0])


def _nearest(value: float | None, options: list[Any]) -> Any:
    return min(options, key=lambda option: abs((option or 0) - (value or 0)))


def cell_entries(view: View, catalog: Catalog, upload: Upload | None) -> Sequence[Entry]:
    """What the view's cell offers: its profile's runs, and any that it names as `name@profile`."""
    if upload and view.dataset == UPLOAD:
        return [upload]
    cell = {name: getattr(view, name) for name in CELL_FIELDS}
    with_profile = [key for key in view.methods if "@" in key]
    return [
        entry
        for entry in catalog.where(**cell, seed=view.training_seed)
        if entry.profile == view.profile or entry.key in with_profile
    ]


def candidate_kinds(dataset: str, catalog: Catalog, **wanted: object) -> list[str]:
    """The kinds of candidates that a data set has runs for, among the `wanted` runs."""
    return [kind for kind in KINDS if catalog.where(dataset=dataset, candidates=kind, **wanted)]


def _nearest_cell(view: View, catalog: Catalog) -> View:
    dataset = view.dataset
    if dataset not in catalog.datasets:
        dataset = default_dataset(catalog, view.profile)
    profiles = catalog.profiles(dataset=dataset)
    profile = view.profile if view.profile in profiles else profiles[0]
    kinds = candidate_kinds(dataset, catalog, profile=profile)
    kind = view.candidates if view.candidates in kinds else kinds[0]
    view = replace(view, dataset=dataset, profile=profile, candidates=kind)
    rho = _nearest(view.rho, catalog.values("rho", **view.family))
    epsilon = _nearest(view.epsilon, catalog.values("epsilon", **view.family, rho=rho))
    seeds = catalog.values("seed", **view.family, rho=rho, epsilon=epsilon)
    seed = _nearest(view.training_seed, seeds)
    return replace(view, rho=rho, epsilon=epsilon, training_seed=seed)


def _possible_candidates(view: View) -> View:
    """Only runs trained on plain candidates may calibrate on another kind, if it exists."""
    kind = view.calibrated_on if view.trained_on.is_plain else view.trained_on
    if not kind.exists_for(view.dataset):
        kind = KINDS[View.flips]
    return replace(
        view,
        flips=kind.name,
        calibration_epsilon=view.calibration_epsilon if kind.has_epsilon else None,
        people=view.people if kind.is_voted else None,
    )


def nearest_view(view: View, catalog: Catalog, upload: Upload | None = None) -> View:
    """Move each choice to the nearest one that exists."""
    if upload and view.dataset == UPLOAD:
        view = replace(view, profile=View.profile, candidates=View.candidates)
        view = replace(view, rho=1, epsilon=None, training_seed=0)
    else:
        view = _nearest_cell(view, catalog)
    view = replace(_possible_candidates(view), alpha=_nearest(view.alpha, ALPHAS))
    keys = [entry.key for entry in cell_entries(view, catalog, upload)]
    methods = tuple(key for key in view.methods if key in keys)
    return replace(
        view,
        methods=methods,
        lesson_epsilon=_nearest(view.lesson_epsilon, LESSON_EPSILONS),
        focus=view.focus if view.focus in (methods or keys) else "",
    )


def parse_changes(changes: Mapping[str, object]) -> dict[str, Any]:
    """Changes sent by the browser pass the same checks as the URL. A `link` replaces the view."""
    wanted = dict(changes)
    whole = {}
    if link := wanted.pop("link", None):
        whole = DEFAULTS
        wanted = dict(parse_qsl(str(link).removeprefix("?"))) | wanted
    return whole | {
        name: None if value is None else _PARSERS[name](str(value))
        for name, value in wanted.items()
    }
