"""Variants: runs of one method with different settings are listed as different methods.

`cpll-train` records in each run how its settings differ from the defaults ("variant"), and any
name that the user gave it ("variant_name"). Runs of earlier releases record neither, so they are
told apart by comparing their settings with those of the other runs in their cell.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

from cpll_core.data.grid import SHIPPED_TITLES
from cpll_core.runs.run import Meta

SEPARATOR = "~"  # no method's own name may hold it
METHOD_IN_CELL = ("dataset", "profile", "method", "candidates", "rho", "epsilon")


def base_method(method: str) -> str:
    """A method's name without its variant: "proden" for "proden~relu=true"."""
    return method.partition(SEPARATOR)[0]


def settings_in_record(settings: Meta) -> Meta:
    """A record's "settings" as one flat dictionary, with the method's own among them."""
    shared = {name: value for name, value in settings.items() if name != "own"}
    return shared | dict(settings.get("own", ()))


def value_text(value: Any) -> str:
    """A setting's value as `--set` takes it."""
    if isinstance(value, tuple | list):
        return ",".join(map(value_text, value))
    return str(value).lower() if isinstance(value, bool) else str(value)


def variant_label(values: Meta) -> str:
    """Some settings as the label of a variant, such as "dropout=0.3 relu=true"."""
    return " ".join(f"{name}={value_text(values[name])}" for name in sorted(values))


def label_in_names(label: str) -> str:
    """A variant's label in the form that file names and URLs can hold."""
    return re.sub(r"[^a-z0-9_.=+-]", "-", label.lower().replace(" ", "+"))


def _grouped(rows: Iterable[Meta], key: Callable[[Meta], Hashable]) -> Iterable[list[Meta]]:
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return groups.values()


def _recipe(row: Meta) -> Meta:
    """What must be equal for two runs of a method to be seeds of one experiment."""
    code = {"code": row["code"]} if "code" in row else {}
    return settings_in_record(row.get("settings", {})) | {"epochs": row["epochs"]} | code


def _knows_its_defaults(row: Meta) -> bool:
    """Whether the run's label says all that differs from the defaults."""
    return (row["source"] == "shipped" or "variant" in row) and not row.get("variant_name")


def _extend_labels(rows: Sequence[Meta]) -> None:
    """Add what differs to the labels of runs that share a label but not a recipe.

    If a run knows its defaults, it keeps its label: a shipped one, or else the newest.
    """
    recipes = [_recipe(row) for row in rows]
    names = {name for recipe in recipes for name in recipe}
    differing = {n for n in names if any(recipe.get(n) != recipes[0].get(n) for recipe in recipes)}
    known = [row for row in rows if _knows_its_defaults(row)]
    reference = {}
    if known:
        reference = _recipe(max(known, key=lambda r: (r["source"] == "shipped", r["modified"])))
    for row, recipe in zip(rows, recipes, strict=True):
        # A record leaves out some settings while they are at their default.
        changed = {
            n: recipe.get(n, "default") for n in differing if recipe.get(n) != reference.get(n)
        }
        row["label"] = f"{row['label']} {variant_label(changed)}".strip()


def _label_cell(rows: Sequence[Meta]) -> None:
    """Give each run of one method in one cell a "label". Only equal recipes get the same one."""
    known = [row for row in rows if _knows_its_defaults(row)]
    for row in rows:
        labelled = row
        if "variant" not in row:  # a run of an earlier release joins newer runs with its settings
            labelled = next((other for other in known if _recipe(other) == _recipe(row)), row)
        row["label"] = str(labelled.get("variant_name") or labelled.get("variant", ""))
        if "settings" not in row and row["source"] == "user":  # from `save_run`
            row["label"] = "saved"
    for namesakes in _grouped(rows, lambda row: label_in_names(row["label"])):
        _extend_labels(namesakes)


def _telling_parts(rows: Sequence[Meta]) -> set[tuple[str, str, str]]:
    """Each (profile, method, part of a label) that tells two variants apart on some data set."""
    shipped = {(row["dataset"], row["profile"]) for row in rows if row["source"] == "shipped"}
    found = set()
    for runs in _grouped(rows, lambda row: (row["dataset"], row["profile"], row["method"])):
        first = runs[0]
        labels = [set(row["label"].split()) for row in runs]
        if first["method"] in SHIPPED_TITLES and (first["dataset"], first["profile"]) in shipped:
            labels.append(set())  # a baseline may ship as its fair sizes alone, with no run file
        parts = set.union(*labels) - set.intersection(*labels)
        found |= {(first["profile"], first["method"], part) for part in parts}
    return found


def name_variants(rows: Sequence[Meta]) -> None:
    """Add each variant's label to the "method" and the "name" of the catalogue's rows.

    A setting that all runs of a method share is left out, so a method with only one variant keeps
    its plain name. A name that the user gave is always shown.
    """
    for in_cell in _grouped(rows, lambda row: tuple(row[key] for key in METHOD_IN_CELL)):
        _label_cell(in_cell)
    telling = _telling_parts(rows)
    for row in rows:
        label = " ".join(
            part
            for part in row["label"].split()
            if part == row.get("variant_name") or (row["profile"], row["method"], part) in telling
        )
        if label:
            row["method"] += SEPARATOR + label_in_names(label)
            row["name"] += f" ({label})"
