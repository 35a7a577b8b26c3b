"""Python that reproduces a view with cpll_core."""

from cpll_core.readers.votes.options import VoteOptions
from dashboard.model.entries import Entry, Upload
from dashboard.model.origin import Origin


def _load(entry: Entry) -> str:
    if isinstance(entry, Upload):
        arguments = [repr(entry.title), *(f"{k}={v!r}" for k, v in entry.options.items())]
        if entry.annotations:
            names = [table.name for table in entry.annotations]
            arguments.append(f"annotations={names!r}, min_votes={entry.min_votes}")
            if entry.votes != VoteOptions():
                arguments.append(f"votes={entry.votes!r}")
        if entry.sheet:
            arguments.append(f"verified={entry.sheet.name!r}")
        return f"read_outputs({', '.join(arguments)})"
    return (
        f"load_run({entry.dataset!r}, {entry.method!r}, epsilon={entry.epsilon}, "
        f"rho={entry.rho:g}, profile={entry.profile!r}, seed={entry.seed}, "
        f"candidates={entry.candidates!r})"
    )


def code_of(origin: Origin) -> str:
    """A script that prints each entry's coverage, mean set size and share of empty sets."""
    first = origin.entries[0]
    loaders = "load_run"
    if isinstance(first, Upload):
        loaders = "read_outputs" if first.votes == VoteOptions() else "read_outputs, VoteOptions"
    runs = "".join(f"    {entry.title!r}: {_load(entry)},\n" for entry in origin.entries)
    return f"""from cpll_core import Setup, {loaders}, repeat

runs = {{
{runs}}}
setup = {origin.setup!r}
for name, run in runs.items():
    by_split = repeat(run, alpha={origin.alpha}, setup=setup, splits={origin.splits})
    print(name, by_split[["coverage", "mean_size", "empty_rate"]].mean().to_dict())
"""
