"""Writing the static site: a file per scene, and one page that lists them."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import product
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

from tqdm import tqdm

from cpll_core.comparison.slices import SLICES
from cpll_core.data.candidates import KINDS
from cpll_core.errors import InputError
from cpll_core.runs.catalog import Catalog
from dashboard.content import panels
from dashboard.content.exhibits.overview import overview_exhibits
from dashboard.content.figures.style import Json
from dashboard.content.lesson.steps import lesson_context, lesson_epsilons, lesson_scene
from dashboard.content.scenes import chart_scene, pack
from dashboard.content.stories import teaching_profiles, teaching_view
from dashboard.model import compute
from dashboard.model.context import Context
from dashboard.model.state import ALPHAS, CHARTS, LESSON_STEPS, PAGES, View
from dashboard.site.installing import check_target, install
from dashboard.site.pages import script_value, site_page

# What picks a scene on each page, in order of priority, with the title of its control
CHOICES = {
    "explore": {
        "dataset": "Data set",
        "profile": "Profile",
        "candidates": "Trained on",
        "rho": "ρ",
        "score": "Score",
        "rule": "Rule",
        "epsilon": "",
        "focus": "",
    },
    "learn": {"profile": "Profile", "step": "", "lesson_epsilon": ""},
    "compare": {"profile": "Profile", "slice": "Slice of the grid"},
}
Scenes = Iterator[tuple[View, object]]
Task = tuple[Callable[[Context], Scenes], View]  # one worker's scenes, which share computations


@dataclass(frozen=True)
class Contents:
    """What goes into a site."""

    catalog: Catalog
    scores: Sequence[str]
    rules: Sequence[str]
    withheld: frozenset[str]

    @property
    def has_baselines(self) -> bool:
        """Whether the site holds any baseline, in which case Explore shows the baselines."""
        return not all(run.is_default for run in self.catalog.entries)

    def at(self, view: View) -> Context:
        """A context at the nearest view to this one."""
        return Context(view, self.catalog, withheld=self.withheld).showing(view)


def _explore_scenes(context: Context) -> Scenes:
    cells = list(panels.along_epsilon(context).values())
    for cell in cells:  # compute everything that needs a trial while that trial is still cached
        for entry in cell.entries:
            compute.curves(entry, cell.setup)
            compute.data_warnings(entry, cell.setup)
            panels.examples(cell, entry)
            panels.histograms(entry, cell.setup)
    for cell in cells:
        for entry in cell.entries:
            focused = cell.showing(replace(cell.view, focus=entry.key))
            yield focused.view, pack(*panels.explore_scene(focused, CHARTS))


def _lesson_scenes(context: Context) -> Scenes:
    for number in range(1, LESSON_STEPS + 1):
        for epsilon in lesson_epsilons(number) or [View.lesson_epsilon]:
            view = replace(context.view, step=number, lesson_epsilon=epsilon)
            yield view, pack(*lesson_scene(lesson_context(context.showing(view))))


def _overview_scenes(context: Context) -> Scenes:
    for name in SLICES:
        sliced = context.showing(replace(context.view, slice=name))
        with suppress(InputError):  # a narrowed site has nothing to compare in some slices
            exhibits = overview_exhibits(sliced)
            blocks = [[e.above, pack(chart_scene(e.charts), e.fields), e.below] for e in exhibits]
            yield sliced.view, blocks


def _tasks(contents: Contents) -> list[Task]:
    start = contents.at(View())
    rows = sorted(
        {(run.dataset, run.profile, run.candidates, run.rho) for run in contents.catalog.entries}
    )
    views = [
        View(dataset=dataset, profile=profile, candidates=kind, rho=rho, score=score, rule=rule)
        for dataset, profile, kind, rho in rows
        for score, rule in product(contents.scores, contents.rules)
    ]
    tasks: list[Task] = [
        (_overview_scenes, View(page="compare", profile=profile))
        for profile in contents.catalog.profiles()
    ]
    tasks += [
        (_lesson_scenes, View(page="learn", profile=profile))
        for profile in teaching_profiles(start)
    ]
    views = [replace(view, baselines=contents.has_baselines) for view in views]
    return tasks + [(_explore_scenes, view) for view in views]


def _write_scenes(contents: Contents, folder: Path, task: Task) -> list[list[object]]:
    """Each scene's row of the index: its page, its file and its values of `CHOICES`."""
    rows = []
    scenes, start = task
    for view, scene in scenes(contents.at(start)):
        text = script_value(scene)
        # Named by content, so that no browser mixes two exports.
        name = hashlib.sha256(text.encode()).hexdigest()[:12]
        (folder / f"{name}.js").write_text(f'cpllLoaded("{name}",{text});', encoding="utf-8")
        rows.append([view.page, name, *(getattr(view, key) for key in CHOICES[view.page])])
    return rows


def _index(contents: Contents, rows: list[list[object]]) -> Json:
    start = contents.at(View())
    return {
        "pages": {page: PAGES[page] for page in CHOICES if any(row[0] == page for row in rows)},
        "choices": CHOICES,
        "rows": rows,
        "defaults": asdict(View())
        | {"dataset": teaching_view(start).dataset, "baselines": contents.has_baselines},
        "alphas": ALPHAS,
        "charts": list(CHARTS),
        "titles": {
            "dataset": start.dataset_titles,
            "candidates": {name: kind.title for name, kind in KINDS.items()},
            "slice": {name: part.title for name, part in SLICES.items()},
        },
    }


def export_site(contents: Contents, target: Path, workers: int) -> None:
    """Write `index.html` and `FOLDER` into `target`. An earlier export stays till the end."""
    check_target(target)
    target.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=target, prefix=".") as temporary:
        tasks = _tasks(contents)
        with ProcessPoolExecutor(workers, get_context("spawn")) as pool:
            written = pool.map(partial(_write_scenes, contents, Path(temporary)), tasks)
            rows = [row for found in tqdm(written, "Exporting", len(tasks)) for row in found]
        install(site_page(_index(contents, rows)), Path(temporary).iterdir(), target)
