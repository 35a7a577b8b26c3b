"""Do the findings on the usual profile hold on another? Only the runs that both have take part."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import combinations, product

import pandas as pd

from cpll_core.comparison.fair_sizes import gap_between
from cpll_core.comparison.slices import cell_title, cells_text
from cpll_core.comparison.stored_sizes import OVERVIEW_ALPHA, seed_noise, sizes_of
from cpll_core.runs.catalog import RunEntry, by_profile
from cpll_core.runs.profiles import USUAL_PROFILE
from cpll_core.trials.captions import CaptionFields, run_fields
from cpll_core.trials.evaluation import PAPER_SETUP, Trial
from cpll_core.trials.summaries import SPLITS, mean_table, split_setups

SCORES = ("aps", "lac")  # the paper's score, and the one with the smallest sets


@lru_cache(maxsize=1024)
def _judged_coverage(entry: RunEntry, alpha: float) -> dict[str, tuple[float, str]]:
    """For each score, the mean coverage and verdict of the paper's rule, as on Explore."""
    run = entry.load()
    found = {}
    for score in SCORES:
        setups = split_setups(run, replace(PAPER_SETUP, score=score))
        first, *others = (Trial(run, setup) for setup in setups)
        means = mean_table([first.table([alpha]), *(trial.counts([alpha]) for trial in others)])
        found[score] = (means["coverage"].iloc[0], means["verdict"].iloc[0])
    return found


@dataclass(frozen=True, eq=False)
class ProfileComparison:
    """Runs of one profile, each paired with the usual profile's run of that method and cell."""

    pairs: Sequence[tuple[RunEntry, RunEntry]]
    alpha: float = OVERVIEW_ALPHA

    @cached_property
    def runs(self) -> dict[str, list[RunEntry]]:
        """The runs of each profile, with the usual profile last."""
        return by_profile(run for pair in self.pairs for run in pair)

    @property
    def profile(self) -> str:
        """The profile that is compared with the usual one."""
        return self.pairs[0][0].profile

    @property
    def setting(self) -> CaptionFields:
        """The fields of both tables' caption."""
        runs = [run for pair in self.pairs for run in pair]
        methods = ", ".join(dict.fromkeys(run.name for run in runs))
        procedure = {"alpha": f"{self.alpha:g}", "split_seed": "0", "splits": str(SPLITS)}
        return run_fields(runs) | {"method": methods} | procedure

    @property
    def cells_named(self) -> str:
        """A sentence that names the cells."""
        return f"Cells that both profiles have: {cells_text(self.runs[self.profile])}."

    @cached_property
    def coverage(self) -> pd.DataFrame:
        """Per profile and score: its `runs`, how many are `below` 1 − α, and the `lowest`."""
        rows = []
        for (profile, runs), score in product(self.runs.items(), SCORES):
            means, verdicts = zip(
                *(_judged_coverage(r, self.alpha)[score] for r in runs), strict=True
            )
            counts = {"runs": len(runs), "below": verdicts.count("below"), "lowest": min(means)}
            rows.append({"profile": profile, "score": score} | counts)
        return pd.DataFrame(rows)

    @property
    def coverage_answer(self) -> str:
        """Whether the band's lower edge fails on this profile."""
        own = self.coverage[self.coverage["profile"] == self.profile].set_index("score")
        failing = own.index[own["below"] > 0].tolist()
        answer = "Yes" if failing else "Not on these runs"
        if failing and PAPER_SETUP.score not in failing:
            answer = f"Only with {' and '.join(failing)}"
        counts = ", and ".join(
            f"on {row.below} of {row.runs} runs with {row.Index} (lowest {row.lowest:.3f})"
            for row in own.itertuples()
        )
        return (
            f"Does the band's lower edge fail on “{self.profile}” models? {answer}. The paper's "
            f"rule covers less than {1 - self.alpha:g}, by more than noise, {counts}."
        )

    @cached_property
    def ranks(self) -> pd.DataFrame:
        """Per profile and method: its `mean_rank` by fair size as trained, and its mean `top1`."""
        table = pd.DataFrame(
            {
                "profile": run.profile,
                "cell": cell_title(run),
                "method": run.name,
                "size": sizes_of(run, self.alpha).by_split.mean(),
                "top1": run.accuracy,
            }
            for runs in self.runs.values()
            for run in runs
        )
        table["mean_rank"] = table.groupby(["profile", "cell"])["size"].rank()
        by_method = table.groupby(["profile", "method"], sort=False)[["mean_rank", "top1"]]
        return by_method.mean().reset_index()

    def _outcome(self, run: RunEntry, rival: RunEntry) -> str:
        own, other = ({one.seed: sizes_of(one, self.alpha)} for one in (run, rival))
        return gap_between(own, other, seed_noise(run)).outcome

    @cached_property
    def reversals(self) -> tuple[int, int]:
        """How many pairs of methods in a cell clearly swap places, and how many pairs there are."""
        pairings = [
            {self._outcome(run, rival) for run, rival in zip(pair, rivals, strict=True)}
            for pair, rivals in combinations(self.pairs, 2)
            if cell_title(pair[0]) == cell_title(rivals[0])
        ]
        return pairings.count({"win", "loss"}), len(pairings)

    def _leaders(self, profile: str) -> str:
        ranks = self.ranks[self.ranks["profile"] == profile]
        best = ranks[ranks["mean_rank"] == ranks["mean_rank"].min()]
        return f"{' and '.join(best['method'])} ({best['mean_rank'].iloc[0]:.2f})"

    @property
    def ranking_answer(self) -> str:
        """Whether the methods' order differs from that in the usual profile."""
        swaps, pairings = self.reversals
        return (
            f"Does the ranking change? {'Yes' if swaps else 'Not clearly'}. In {swaps} of the "
            f"{pairings} pairings of two methods in a cell, the clear winner under "
            f"“{self.profile}” is the clear loser under “{USUAL_PROFILE}”. The best mean rank "
            f"goes to {self._leaders(self.profile)} under “{self.profile}”, and to "
            f"{self._leaders(USUAL_PROFILE)} under “{USUAL_PROFILE}”."
        )


def against_usual_profile(
    entries: Sequence[RunEntry], profile: str, alpha: float = OVERVIEW_ALPHA
) -> ProfileComparison | None:
    """Compare the runs with outputs, at each method's first seed. None if nothing can be.

    Only the methods that have every shared cell take part, so that their mean ranks compare.
    """
    first_seeds: dict[tuple[str, str, str], RunEntry] = {}
    for entry in sorted(entries, key=lambda entry: entry.seed):
        if entry.is_rival and entry.has_outputs and entry.accuracy is not None:
            first_seeds.setdefault((entry.profile, cell_title(entry), entry.method), entry)
    pairs = {
        (cell, method): (entry, first_seeds[USUAL_PROFILE, cell, method])
        for (name, cell, method), entry in first_seeds.items()
        if name == profile != USUAL_PROFILE and (USUAL_PROFILE, cell, method) in first_seeds
    }
    cells = {cell for cell, _ in pairs}
    whole = [
        pair for (_, method), pair in pairs.items() if all((c, method) in pairs for c in cells)
    ]
    return ProfileComparison(whole, alpha) if len(whole) > len(cells) else None
