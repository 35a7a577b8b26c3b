"""A job's settings, put together from its method's class, its profile and the user's choices."""

from dataclasses import fields
from types import SimpleNamespace

from cpll_core.checks import choose
from cpll_core.errors import InputError
from cpll_core.runs.profiles import KNOWN_PROFILES
from training.data.augment import VIEW_FAMILIES
from training.methods import METHODS, Method
from training.recipe import GROUPS, MANY_CLASSES, Overrides, Settings, tuning_group

SHARED_DEFAULTS: Overrides = {
    entry.name: entry.default for entry in fields(Settings) if entry.name != "own"
}


def own_values(method_type: type[Method], settings: Settings) -> Overrides:
    """The value of each of a method's own settings."""
    return method_type.own_settings | dict(settings.own)


def settings_for(
    method: str | type[Method],
    profile: str,
    classes: int,
    rho: float = 1,
    overrides: Overrides | None = None,
    *,
    dataset: str | None = None,
    epsilon: float | None = None,
) -> Settings:
    """A method's settings in one profile and cell, with any `overrides` on top.

    `method` is a name in `METHODS`, or a class. `overrides` may name the method's own settings.
    """
    chosen = choose("profile", profile, KNOWN_PROFILES)
    method_type = METHODS.get(method, Method) if isinstance(method, str) else method
    _check_class(method_type)
    values = dict(method_type.paper_settings)
    if classes >= MANY_CLASSES:
        values |= method_type.many_class_settings
    values |= chosen.settings
    if chosen.is_tuned:
        tuned_at = 0 if method_type.sees_labels else epsilon or 0
        group = tuning_group(chosen, classes, rho, dataset, tuned_at)
        values |= GROUPS[group] | method_type.tuned_settings.get(group, {})
    values |= overrides or {}
    choose("views", values.get("views", Settings.views), VIEW_FAMILIES)
    defaults = method_type.own_settings
    for setting in values:
        if setting not in SHARED_DEFAULTS and setting not in defaults:
            known = ", ".join([*SHARED_DEFAULTS, *defaults])
            raise InputError(f"Unknown setting '{setting}'. Choose from: {known}.")
    own = {setting: values.pop(setting, default) for setting, default in defaults.items()}
    method_type.check_own(SimpleNamespace(**own))
    changed = sorted(pair for pair in own.items() if pair[1] != defaults[pair[0]])
    return Settings(**values, own=tuple(changed))


def _check_class(method_type: type[Method]) -> None:
    """Refuse a mistake in the settings that a user's class declares."""
    for group in method_type.tuned_settings:
        if group not in GROUPS:
            raise InputError(f"Unknown group '{group}'. Choose from: {'; '.join(GROUPS)}.")
    for name, default in method_type.own_settings.items():
        where = f"{method_type.__name__}'s own setting '{name}'"
        if name in SHARED_DEFAULTS:
            raise InputError(f"{where} is one that all methods have. Give it another name.")
        if not isinstance(default, bool | int | float | str | tuple):
            raise InputError(f"{where} needs a number, a bool, a text or a tuple as its default.")
