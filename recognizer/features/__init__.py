"""Samples to slices: one small interface, and one file for each front end."""

from collections.abc import Iterable
from functools import cache

from recognizer.errors import SettingError
from recognizer.features.analysis import DEFAULT_ANALYSIS, Analysis
lazy from recognizer.features.base import FrontEnd
lazy from recognizer.features.classic import ClassicFrontEnd
lazy from recognizer.features.learned import Learned
lazy from recognizer.features.lpc import LpcAutocorrelations, LpcCepstra
lazy from recognizer.features.mfcc import Mfcc

FRONT_ENDS = ("learned", "mfcc", "lpc")
CLASSIC_FRONT_ENDS = ("mfcc", "lpc")
DEFAULT_FEATURES = "learned"

_FRAMING_PARAMETERS, _CEPSTRAL_PARAMETERS = ("frame_ms", "hop_ms"), ("cepstra", "deltas", "mean_removal")
_PROTOCOL_ATTRIBUTES = ("name", "fingerprint", "hop", "look_ahead", "norms", "stream", "slices")


def get_features_name(features: str | FrontEnd) -> str:
    return features if isinstance(features, str) else features.name


def list_parameters(features: str | FrontEnd, norm: str) -> tuple[str, ...]:
    """Return the fields of `Analysis` that apply to `features` under `norm`."""
    if features == "lpc":
        return ("order", *_FRAMING_PARAMETERS, *(() if norm == "itakura" else _CEPSTRAL_PARAMETERS))
    return ("bands", *_FRAMING_PARAMETERS, *_CEPSTRAL_PARAMETERS) if features == "mfcc" else ()


def validate_front_end(features: str | FrontEnd, norm: str, parameters: Iterable[str] = ()) -> None:
    """Raise `SettingError` for an unknown front end, or a norm or parameter that it does not support."""
    is_custom = not isinstance(features, str)
    if not (all(hasattr(features, name) for name in _PROTOCOL_ATTRIBUTES) if is_custom else features in FRONT_ENDS):
        raise SettingError(f"features is {features!r}. Choose from {', '.join(FRONT_ENDS)}, or give a FrontEnd.")
    name = get_features_name(features)
    if norm == "itakura" and features != "lpc":
        raise SettingError(f"norm='itakura' does not support features={name!r}. Use 'lpc', or another norm.")
    for parameter in parameters:
        if parameter not in list_parameters(features, norm):
            owners = " or ".join(repr(other) for other in FRONT_ENDS if parameter in list_parameters(other, "cosine"))
            norm_clause = " under the norm 'itakura'" * (norm == "itakura")
            raise SettingError(f"features={name!r} has no setting {parameter}{norm_clause}. It applies to {owners}.")


def load_front_end(
    features: str | FrontEnd, norm: str = "cosine", analysis: Analysis = DEFAULT_ANALYSIS, *, classic: bool = False
) -> FrontEnd:
    """Return the front end for these settings. It is created once in each process."""
    validate_front_end(features, norm)
    if not isinstance(features, str):
        return features
    return _create_front_end(
        features, norm == "itakura", analysis if list_parameters(features, norm) else None, classic
    )


@cache
def _create_front_end(name: str, autocorrelations: bool, analysis: Analysis | None, classic: bool) -> FrontEnd:
    if analysis is None:
        return Learned()
    if classic:
        return ClassicFrontEnd(name, analysis, autocorrelations=autocorrelations)
    if name == "mfcc":
        return Mfcc(analysis)
    return LpcAutocorrelations(analysis) if autocorrelations else LpcCepstra(analysis)
