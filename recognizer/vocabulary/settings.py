"""A library's settings and their defaults. The parameters of `mfcc` and `lpc` are in `Analysis`."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral, Real
from typing import Any

from recognizer.dtw import StepRule, step_rule
from recognizer.dtw.norms import get_norm
from recognizer.dtw.windows import DEFAULT_RADIUS, WINDOWS_WITH_RADIUS, encode_window
from recognizer.errors import SettingError
from recognizer.features import (
    CLASSIC_FRONT_ENDS,
    DEFAULT_FEATURES,
    get_features_name,
    list_parameters,
    load_front_end,
    validate_front_end,
)
from recognizer.features.analysis import CLASSIC_ANALYSIS, DEFAULT_ANALYSIS, PARAMETERS, Analysis
lazy from recognizer.features.base import FrontEnd

MAX_NEIGHBOURS = 1_000_000
_COMMON_NAMES = ("features", "rule", "window", "radius", "norm", "classic")
_DEFAULT_MODE_NAMES, _CLASSIC_MODE_NAMES = ("sensitivity",), ("neighbours", "max_distance")
_NAMES = (*_COMMON_NAMES, *_DEFAULT_MODE_NAMES, *_CLASSIC_MODE_NAMES, *PARAMETERS)


@dataclass(frozen=True)
class Settings:
    """The front end, the constraint, the norm, and the decision rule. See also `CLASSIC_SETTINGS`."""

    features: str | FrontEnd = DEFAULT_FEATURES
    rule: str | StepRule = "symmetric-p0"  # with the window `band`, it has a path between any two lengths
    window: str = "band"
    radius: int | None = DEFAULT_RADIUS
    norm: str = "cosine"
    sensitivity: float = 0.5
    analysis: Analysis = DEFAULT_ANALYSIS
    classic: bool = False
    neighbours: int = 1
    max_distance: float | None = None

    def __post_init__(self) -> None:
        step_rule(self.rule)
        encode_window(self.window, self.radius)
        get_norm(self.norm)
        validate_front_end(self.features, self.norm, self.analysis.get_changes(self._default_analysis))
        check_sensitivity(self.sensitivity)
        if self.features == "mfcc" and (cepstra := self.analysis.cepstra) > (bands := self.analysis.bands):
            raise SettingError(f"cepstra={cepstra} exceeds bands={bands}. Give fewer cepstra, or more bands.")
        if self.classic:
            self._check_classic_settings()

    def _check_classic_settings(self) -> None:
        if self.features not in CLASSIC_FRONT_ENDS:
            raise SettingError(
                f"features={get_features_name(self.features)!r} is not available with classic=True. "
                f"Choose from {', '.join(CLASSIC_FRONT_ENDS)}."
            )
        if not isinstance(self.neighbours, Integral) or not 1 <= self.neighbours <= MAX_NEIGHBOURS:
            raise SettingError(f"neighbours is {self.neighbours!r}. Give an integer from 1 to {MAX_NEIGHBOURS:,}.")
        object.__setattr__(self, "neighbours", int(self.neighbours))  # SQLite and JSON do not accept NumPy scalars
        if self.max_distance is not None:
            if not (isinstance(self.max_distance, Real) and self.max_distance >= 0):
                raise SettingError(f"max_distance is {self.max_distance!r}. Give a number from 0 to inf (no limit).")
            object.__setattr__(self, "max_distance", float(self.max_distance))

    def apply_changes(self, changes: Mapping[str, Any]) -> Settings:
        """Apply the changes that are not None. A setting that was not named is reset where it no longer fits.

        A change of `classic` resets all those that were not named to the defaults of the new mode.
        """
        changes = {name: value for name, value in changes.items() if value is not None}
        if unknown_names := changes.keys() - _NAMES:
            raise SettingError(f"There is no setting {min(unknown_names)!r}. Choose from {', '.join(_NAMES)}.")
        if (classic := changes.pop("classic", self.classic)) not in (False, True):  # SQLite returns 0 or 1
            raise SettingError(f"classic is {classic!r}. Give True or False.")
        if classic != self.classic:
            return (CLASSIC_SETTINGS if classic else Settings()).apply_changes(changes)
        self._check_names_fit_mode(changes)
        defaults = CLASSIC_SETTINGS if self.classic else Settings()
        window = changes.setdefault("window", self.band_window if "radius" in changes else self.window)
        current_radius = DEFAULT_RADIUS if self.radius is None else self.radius
        changes.setdefault("radius", current_radius if window in WINDOWS_WITH_RADIUS else None)
        if self.norm == "itakura" and changes.get("features", self.features) != self.features:
            changes.setdefault("norm", defaults.norm)
        named_parameters = {name: changes.pop(name) for name in PARAMETERS if name in changes}
        features, norm = changes.get("features", self.features), changes.get("norm", self.norm)
        validate_front_end(features, norm, named_parameters)
        retained_parameters = {
            name: value
            for name, value in self.analysis.get_changes(defaults.analysis).items()
            if name in list_parameters(features, norm)
        }
        analysis = replace(defaults.analysis, **retained_parameters | named_parameters)
        if features == "mfcc" and "cepstra" not in named_parameters:
            analysis = replace(analysis, cepstra=min(analysis.cepstra, analysis.bands))
        return replace(self, analysis=analysis, **changes)

    def _check_names_fit_mode(self, changes: Mapping[str, Any]) -> None:
        for name in changes.keys() & (_DEFAULT_MODE_NAMES if self.classic else _CLASSIC_MODE_NAMES):
            remedy = "Use max_distance, or --no-classic" if self.classic else "Add --classic, or use sensitivity"
            raise SettingError(f"{name}={changes[name]!r} has no effect with classic={self.classic}. {remedy}.")

    @property
    def _default_analysis(self) -> Analysis:
        return CLASSIC_ANALYSIS if self.classic else DEFAULT_ANALYSIS

    @property
    def band_window(self) -> str:
        """The window that a radius selects if no window is named: the current one if it has a radius, or the mode's."""
        return self.window if self.window in WINDOWS_WITH_RADIUS else "sakoe-chiba" if self.classic else "band"

    @property
    def front_end(self) -> FrontEnd:
        return load_front_end(self.features, self.norm, self.analysis, classic=self.classic)

    @cached_property
    def has_default_comparison(self) -> bool:
        return replace(self, sensitivity=Settings.sensitivity) == Settings()

    @property
    def constraint(self) -> dict[str, Any]:
        """The keyword arguments `rule`, `window` and `radius` for the functions of `dtw`."""
        return {"rule": self.rule, "window": self.window, "radius": self.radius}

    def as_dict(self) -> dict[str, Any]:
        """Return one flat record, as a library stores it. It has only the settings of this mode and front end."""
        names = *_COMMON_NAMES, *(_CLASSIC_MODE_NAMES if self.classic else _DEFAULT_MODE_NAMES)
        record = {name: None if (value := getattr(self, name)) == math.inf else value for name in names}
        record |= {"features": get_features_name(self.features), "rule": step_rule(self.rule).name}
        return record | {name: getattr(self.analysis, name) for name in list_parameters(self.features, self.norm)}

    def format_columns(self) -> dict[str, str]:
        """Return the cells that identify these settings in a table. Defaults of the analysis are omitted."""
        features = self.analysis.format_label(get_features_name(self.features), self._default_analysis)
        window = self.window.replace("none", "no window") + ("" if self.radius is None else f" {self.radius}")
        return {
            "features": f"classic {features}" if self.classic else features,
            "rule": step_rule(self.rule).name,
            "window": window,
            "norm": self.norm,
        }

    def __str__(self) -> str:
        parts = [*self.format_columns().values()]
        parts += [f"neighbours={self.neighbours}"] if self.neighbours > 1 else []
        parts += [] if self.max_distance is None else [f"max_distance={self.max_distance:g}"]
        return ", ".join(parts)


def check_sensitivity(sensitivity: float) -> None:
    if not isinstance(sensitivity, Real) or not 0 <= sensitivity <= 1:
        raise SettingError(f"The sensitivity is {sensitivity!r}. Give a number from 0 (refuse all) to 1 (accept all).")


CLASSIC_SETTINGS = Settings("mfcc", "basic", "none", None, "l2", analysis=CLASSIC_ANALYSIS, classic=True)


def replace_retired_settings(stored: Mapping[str, Any]) -> dict[str, Any]:
    """A library or an export of format 1 or 2 may name the front end `whisper`, which `learned` has replaced."""
    return dict(stored) | ({"features": DEFAULT_FEATURES} if stored.get("features") == "whisper" else {})
