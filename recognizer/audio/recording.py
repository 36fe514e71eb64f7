"""A recording in memory, and the conversion of arrays to float samples."""

import hashlib
import io
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
lazy import soundfile

from recognizer.audio.conditioning import condition_recording
from recognizer.errors import AudioError, SettingError

type Samples = NDArray[np.float32]

SAMPLE_RATE = 16_000  # all analysis runs at this rate
MIN_SAMPLE_RATE, MAX_SAMPLE_RATE = 4_000, 384_000
MAX_CHANNELS = 64
_MAX_AMPLITUDE = 2.0**32  # floats scaled like 32-bit integers are the largest that programs save


@dataclass(frozen=True, eq=False)
class Recording:
    """One channel at its original rate, with full scale at 1.0."""

    samples: Samples
    sample_rate: int
    source: str

    @property
    def duration_s(self) -> float:
        return len(self.samples) / self.sample_rate

    def condition_samples(self) -> Samples:
        """Return the samples at `SAMPLE_RATE`, conditioned as a stream's are, and normalized to a peak of 1."""
        samples: Samples = condition_recording(self.samples[None], self.sample_rate, SAMPLE_RATE)[0]
        samples /= _compute_peak(samples) or 1
        return samples

    def excerpt(self, start_s: float, end_s: float) -> Recording:
        samples = self.samples[max(0, round(start_s * self.sample_rate)) : round(end_s * self.sample_rate)]
        return Recording(samples, self.sample_rate, f"{self.source} at {max(0, start_s):.1f} s")

    def digest(self) -> str:
        """Return a SHA-256 of the rate and the samples, which is independent of the file's name and lossless format."""
        samples = (self.samples + 0.0).astype("<f4")  # the sum turns -0.0 into 0.0
        return hashlib.sha256(b"%d:" % self.sample_rate + samples.tobytes()).hexdigest()

    def to_wav(self) -> bytes:
        """Encode losslessly: as 16-bit PCM if that represents every sample exactly, else as 32-bit floats."""

        scaled = self.samples * 32768
        pcm = np.clip(scaled, -32768, 32767).astype(np.int16)
        data, subtype = (pcm, "PCM_16") if np.array_equal(pcm, scaled) else (self.samples, "FLOAT")
        wav = io.BytesIO()
        soundfile.write(wav, data, self.sample_rate, subtype, format="WAV")
        return wav.getvalue()


def _compute_peak(samples: NDArray[Any]) -> float:
    return float(np.maximum(samples.max(initial=0), -samples.min(initial=0)))


def validate_sample_rate(sample_rate: float | None, source: str) -> int:
    """Return a sample rate as an integer. Raise if it is missing or out of range."""
    if not isinstance(sample_rate, Real):
        raise SettingError(f"The sample_rate of {source} is {sample_rate!r}. Pass it in Hz, such as sample_rate=16000.")
    if not MIN_SAMPLE_RATE <= sample_rate <= MAX_SAMPLE_RATE:
        raise AudioError(
            f"The sample rate of {source} is {sample_rate} Hz. Use {MIN_SAMPLE_RATE:,} to {MAX_SAMPLE_RATE:,} Hz."
        )
    return round(float(sample_rate))


def convert_to_channels(array: ArrayLike, source: str) -> Samples:
    """Scale samples of any numeric type to floats.

    Args:
        array: Shape (n,), (n, channels) or (channels, n); the longer axis is time.
        source: The array's name in an error message.

    Returns:
        Shape (channels, n), with full scale at 1.0.
    """
    if isinstance(array, bytes | bytearray) or (isinstance(array, memoryview) and array.format == "B"):
        raise AudioError(
            f"Cannot use {source} as audio: bytes do not specify their format. Pass a path, io.BytesIO(data) for a "
            'file\'s content, or np.frombuffer(data, "<i2") for 16-bit samples.'
        )
    if hasattr(array, "filled") and np.ma.is_masked(array):
        raise AudioError(f"Some samples of {source} are masked. Fill them, such as with .filled(0).")
    try:
        values = np.atleast_2d(np.asarray(array))
    except ValueError:
        values = np.empty((1, 0), object)
    if values.dtype.kind not in "iuf" or values.ndim > 2 or min(values.shape) > MAX_CHANNELS:
        raise AudioError(
            f"Cannot use {source} as audio: its dtype is {values.dtype} and its shape is {values.shape}. "
            f"Pass a path, a binary file, or numbers shaped (n, channels), with at most {MAX_CHANNELS} channels."
        )
    if not values.size:
        return np.empty((1, 0), np.float32)
    return convert_to_floats(values.T if values.shape[0] > values.shape[1] else values, source)


def convert_to_floats(values: NDArray[Any], source: str) -> Samples:
    """Scale integer samples to a full scale of 1.0. Raise for floats that are NaN, infinite or out of range."""
    if values.dtype.kind == "f":
        if not _compute_peak(values) <= _MAX_AMPLITUDE:
            raise AudioError(f"Some samples of {source} are NaN, infinite or above 2**32. Export or record it again.")
        return values.astype(np.float32, copy=False)
    # NumPy converts a list to 64-bit integers. Its values are assumed to be 16-bit samples.
    bits = 8 * values.itemsize if values.itemsize < 8 else 16
    if values.dtype.kind == "i":
        return values.astype(np.float32) / np.float32(2 ** (bits - 1))
    if bits == 32 and values.max(initial=0) < 2**24:  # far below the midpoint: 16-bit samples in a 32-bit type
        bits = 16
    return np.asarray(values / 2.0 ** (bits - 1) - 1, np.float32)
