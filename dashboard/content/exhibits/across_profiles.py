"""Whether the findings on frozen features hold in another profile."""

from functools import lru_cache

from cpll_core.comparison.across_profiles import ProfileComparison, against_usual_profile
from cpll_core.runs.catalog import RunEntry
from cpll_core.runs.profiles import USUAL_PROFILE
from cpll_core.trials.evaluation import PAPER_SETUP
from cpll_core.trials.summaries import SPLITS
from dashboard.content.exhibits.exhibit import Exhibit
from dashboard.content.tables import Table
from dashboard.content.wording import fixed
from dashboard.model.entries import profiles_text


def _coverage(found: ProfileComparison) -> Exhibit:
    titles = {
        "profile": "Profile",
        "score": "Score",
        "runs": "Runs",
        "below": "Below 1 − α",
        "lowest": "Lowest coverage",
    }
    exact = found.coverage
    shown = exact.assign(lowest=exact["lowest"].map(fixed)).rename(columns=titles)
    return Exhibit(
        "lower-edge",
        found.setting | {"score": "as marked", "rule": PAPER_SETUP.rule},
        table=Table(shown.astype(str), exact, note=found.coverage_answer),
        lead=found.coverage_answer,
        small_print=f"{found.cells_named} Each run's coverage is its mean over {SPLITS} splits.",
    )


def _ranking(found: ProfileComparison) -> Exhibit:
    exact = found.ranks
    texts = [f"{row.mean_rank:.2f} ({fixed(row.top1)})" for row in exact.itertuples()]
    shown = exact.assign(text=texts).pivot(index="method", columns="profile", values="text")
    shown = shown.loc[exact["method"].unique(), list(found.runs)].reset_index(names="Method")
    meaning = "Mean rank by fair size, as trained, and in brackets the mean top-1."
    runs = [run for of_profile in found.runs.values() for run in of_profile]
    return Exhibit(
        "ranks-by-profile",
        found.setting | {"metric": "fair size"},
        table=Table(shown, exact, note=meaning),
        lead=found.ranking_answer,
        small_print=f"{meaning} Each run is one training seed, and the profiles differ in their "
        f"settings as well as in their networks. {profiles_text(runs)}",
    )


@lru_cache(maxsize=32)
def profile_exhibits(entries: tuple[RunEntry, ...], profile: str) -> list[Exhibit]:
    """Compare a profile with the usual one. For the usual one, name those that can be chosen."""
    if found := against_usual_profile(entries, profile):
        return [_coverage(found), _ranking(found)]
    names = dict.fromkeys(entry.profile for entry in entries)
    others = [f"“{name}”" for name in names if against_usual_profile(entries, name)]
    if profile != USUAL_PROFILE or not others:
        return []
    pointer = (
        f"Choose the profile {' or '.join(others)} to see whether the band's lower edge fails "
        "there too, and whether the ranking changes."
    )
    return [Exhibit("other-profiles", {}, notices=[pointer])]
