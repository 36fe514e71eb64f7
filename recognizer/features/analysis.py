"""The settings of the front ends `mfcc` and `lpc`."""

from dataclasses import asdict, dataclass
from numbers import Real
from typing import Any, NamedTuple

from recognizer.errors import SettingError
lazy from recognizer.audio.recording import SAMPLE_RATE
lazy from recognizer.audio.spectrum import FFT_SIZE


class Parameter(NamedTuple):
    kind: type[int] | type[float]
    minimum: float
    maximum: float
    description: str


PARAMETERS = {
    "cepstra": Parameter(int, 2, 40, "how many cepstra are kept, c0 included"),
    "bands": Parameter(int, 4, 80, "how many mel bands mfcc has"),
    "order": Parameter(int, 2, 32, "how many poles lpc fits"),
    "frame_ms": Parameter(float, 5, 100, "the length of a frame"),
    "hop_ms": Parameter(float, 2, 50, "the time from one frame to the next"),
    "deltas": Parameter(int, 0, 2, "1 adds the cepstra's slopes, and 2 their curvatures too"),
    "mean_removal": Parameter(float, 0, 1, "the share of a word's mean cepstrum that is taken away"),
}


@dataclass(frozen=True)
class Analysis:
    """The analysis parameters. `learned` is trained on `mfcc` with these defaults, so they cannot change."""

    cepstra: int = 16
    bands: int = 32
    order: int = 12
    frame_ms: float = 25
    hop_ms: float = 10
    deltas: int = 1
    mean_removal: float = 0.55  # a short word's mean reflects both the channel and the word

    def __post_init__(self) -> None:
        for name, (value_type, minimum, maximum, _) in PARAMETERS.items():
            value = getattr(self, name)
            if not (
                isinstance(value, Real) and minimum <= float(value) <= maximum and value_type(float(value)) == value
            ):
                type_name = "an integer" if value_type is int else "a number"
                raise SettingError(f"{name} is {value!r}. Give {type_name} from {minimum} to {maximum}.")
            object.__setattr__(self, name, value_type(float(value)))  # SQLite and JSON do not accept NumPy scalars
        if self.hop_ms > self.frame_ms:
            raise SettingError(
                f"hop_ms={self.hop_ms:g} exceeds frame_ms={self.frame_ms:g}, which would skip samples. "
                "Give a shorter hop, or a longer frame."
            )

    @property
    def frame_length(self) -> int:
        return round(self.frame_ms * SAMPLE_RATE / 1000)

    @property
    def hop_length(self) -> int:
        return round(self.hop_ms * SAMPLE_RATE / 1000)

    @property
    def fft_size(self) -> int:
        return max(FFT_SIZE, 1 << (self.frame_length - 1).bit_length())

    def get_changes(self, defaults: Analysis | None = None) -> dict[str, Any]:
        """Return the settings that differ from `defaults`, or from `DEFAULT_ANALYSIS`."""
        defaults = defaults or DEFAULT_ANALYSIS
        return {name: value for name, value in asdict(self).items() if value != getattr(defaults, name)}

    def format_label(self, name: str, defaults: Analysis | None = None) -> str:
        """Format `name` with the parameters that differ from `defaults`, as in "mfcc cepstra=13"."""
        return " ".join([name, *(f"{setting}={value:g}" for setting, value in self.get_changes(defaults).items())])


DEFAULT_ANALYSIS = Analysis()
CLASSIC_ANALYSIS = Analysis(cepstra=13, bands=26, order=16, deltas=0, mean_removal=0)
