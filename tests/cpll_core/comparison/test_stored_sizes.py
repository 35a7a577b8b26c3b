"""The shipped fair sizes, and the runs that ship as nothing else."""

from itertools import combinations

from numpy.testing import assert_allclose

from cpll_core import list_runs
from cpll_core.comparison.fair_sizes import gap_between
from cpll_core.comparison.overview import comparable
from cpll_core.comparison.stored_sizes import (
    WITH_OFFSETS,
    measured_sizes,
    seed_noise,
    shipped_sizes,
    size_key,
    sizes_of,
    summarised,
)
from cpll_core.runs.catalog import Catalog, scan_runs, seed_groups

CELL = {"dataset": "cifar10", "rho": 100, "epsilon": 0.3}


def test_every_shipped_run_has_its_sizes_and_a_sample_recomputes():
    """If this fails after runs were shipped, run `python -m tools.summarise`."""
    entries = comparable(summarised(scan_runs()).entries)
    with_offsets = {size_key(entry) + WITH_OFFSETS for entry in entries if entry.rho > 1}
    assert set(map(size_key, entries)) | with_offsets == shipped_sizes().keys()
    sample = [(entry, False) for entry in comparable(scan_runs().entries)[::47]]
    for entry, offsets in [*sample, (scan_runs().where(**CELL)[0], True)]:
        stored, fresh = sizes_of(entry, offsets=offsets), measured_sizes(entry, offsets=offsets)
        assert stored is not fresh
        assert_allclose(stored.by_split, fresh.by_split, rtol=2e-3)
        assert_allclose(stored.by_resample, fresh.by_resample, rtol=2e-3)


def test_a_method_seldom_beats_itself_under_another_seed():
    runs = list_runs().query("candidates == 'uniform'")
    pairs = [pair for seeds in seed_groups(Catalog(runs)) for pair in combinations(seeds, 2)]

    def decided(noise_of):
        gaps = [gap_between({0: sizes_of(a)}, {0: sizes_of(b)}, noise_of(a)) for a, b in pairs]
        return sum(gap.outcome != "tie" for gap in gaps)

    assert (len(pairs), decided(lambda entry: 0)) == (75, 9)
    assert decided(seed_noise) <= 0.05 * len(pairs)
