"""The combinations of settings that a sweep compares."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any

from recognizer.dtw import WINDOWS_WITH_RADIUS, StepRule
from recognizer.errors import SettingError
from recognizer.features import list_parameters
from recognizer.features.base import FrontEnd
from recognizer.vocabulary.settings import Settings

RADII = (0, 2, 5, 10, 20)

DEFAULT_CONSTRAINTS: tuple[dict[str, Any], ...] = (
    {},  # the current constraint
    {"rule": "basic", "window": "none"},
    {"rule": "symmetric-p0", "window": "none"},
    *({"rule": "symmetric-p0", "window": "band", "radius": radius} for radius in RADII[1:]),
    {"rule": "symmetric-p0", "window": "parallelogram"},
    {"rule": "asymmetric-p0", "window": "band"},
    {"rule": "symmetric-p0.5", "window": "band"},
    {"rule": "symmetric-p1", "window": "parallelogram"},
    {"rule": "itakura", "window": "itakura"},
)


def list_constraints(
    base: Settings, rules: Sequence[str | StepRule], windows: Sequence[str], radii: Sequence[int]
) -> list[dict[str, Any]]:
    """Return the Cartesian product of the lists. An empty list defaults to the value in `base`."""
    if radii and windows and not any(window in WINDOWS_WITH_RADIUS for window in windows):
        raise SettingError(
            f"radii={list(radii)} was given, but none of windows={list(windows)} has a radius. "
            f"Add the window {' or '.join(map(repr, WINDOWS_WITH_RADIUS))}, or omit the radii."
        )
    return [
        {"rule": rule, "window": window, "radius": radius}
        for rule, window in product(rules or [base.rule], windows or [base.band_window if radii else base.window])
        for radius in ([*radii] if window in WINDOWS_WITH_RADIUS and radii else [None])
    ]


def list_choices(
    base: Settings,
    features: Sequence[str | FrontEnd],
    norms: Sequence[str],
    analysis: Mapping[str, Sequence[float]],
    constraints: Sequence[Mapping[str, Any]],
) -> list[Settings]:
    """Return every valid combination of front end, norm, analysis parameters and constraint."""
    unspecified: list[Any] = [None]
    pairs: list[tuple[Any, Any]] = list(product([*features] or unspecified, [*norms] or unspecified))
    # The norm `itakura` pairs with `lpc` only. If that would drop a requested front end, `Settings` raises.
    valid_pairs = [(name, norm) for name, norm in pairs if norm != "itakura" or name == "lpc"]
    if "lpc" in features and all(name in dict(valid_pairs) for name in features):
        pairs = valid_pairs
    front_ends = [base.apply_changes({"features": name, "norm": norm}) for name, norm in pairs]
    # A parameter that no front end supports is passed to `Settings`, which raises.
    unsupported_names = analysis.keys() - {
        name for front_end in front_ends for name in list_parameters(front_end.features, front_end.norm)
    }

    def iter_variants(settings: Settings) -> Iterator[Settings]:
        names = [
            name
            for name in analysis
            if name in unsupported_names or name in list_parameters(settings.features, settings.norm)
        ]
        for values in product(*(analysis[name] for name in names)):
            yield settings.apply_changes(dict(zip(names, values, strict=True)))

    choices = (
        variant.apply_changes(constraint)
        for front_end in front_ends
        for variant in iter_variants(front_end)
        for constraint in constraints
    )
    return list(dict.fromkeys(choices))
