"""The voice activity detector, which compares each frame with the recording's own noise floor."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from recognizer.audio.recording import SAMPLE_RATE, Samples
from recognizer.audio.spectrum import FRAME_SAMPLES, HOP_SAMPLES, compute_power_spectra, create_mel_filterbank
from recognizer.audio.voicing import is_voiced
from recognizer.errors import NoSpeechError

_BAND_COUNT = 16

# Durations, in frames of 10 ms.
MIN_SOUND_FRAMES = 5  # a shorter sound is a click
_MAX_CLICK_DECAY_FRAMES = 15  # of ringing or reverberation
_MAX_GAP_FRAMES = 20  # a weak sound this close belongs to the word, as the release of a stop consonant does
_MAX_EXTENSION_FRAMES = 35  # a weak or unvoiced sound that is farther from the word is noise
_WORD_PAUSE_FRAMES = 25  # a shorter pause never separates two words
TAKE_PAUSE_FRAMES = 80  # a longer pause always separates two takes, where several are expected
_PHRASE_PAUSE_FRAMES = 240  # the longest inside a phrase: 2 s, plus the weak ends of the adjacent words
MARGIN_FRAMES = 5  # added on each side, since the ends of a word are below the noise floor
_MIN_BACKGROUND_FRAMES = 18  # with fewer on both sides of the word, the quietest frames may be speech
_SHORT_WORD_FRAMES = 60
_MAX_TONE_FRAMES = 150  # a longer steady hum or whistle is background

# Signal-to-noise ratios, of power.
_ONSET_SNR = 10 ** (3.5 / 10)  # at which a sound starts and ends
_MIN_PEAK_SNR = 10 ** (5 / 10)  # that each sound must reach
_CONFIDENT_SNR = 10 ** (14 / 10)  # that fluctuations of the noise seldom reach

# Power relative to the peak, which is the highest level that is sustained for `MIN_SOUND_FRAMES`.
_MIN_AUDIBLE_LEVEL = 10 ** (-40 / 10)  # anything lower is background, however low the noise floor
_TRIM_LEVEL = 10 ** (-34 / 10)  # lower ends of a word are breath and reverberation
_MIN_EXTENSION_LEVEL = 10 ** (-30 / 10)  # a lower sound is not joined to the word
_SAME_SPEAKER_LEVEL = 10 ** (-6 / 10)  # a higher sound is the speaker's, even with competing talkers
_PHRASE_VOICED_LEVEL = 10 ** (-10 / 10)  # a higher voiced sound is part of the phrase, however short
_MIN_CLICK_LEVEL = 10 ** (-15 / 10)  # of the other clicks of a command, relative to the loudest
_CLICK_ATTACK_LEVEL = 10 ** (6 / 10)  # of the first frames of a click
_DIGITAL_SILENCE_LEVEL = 1e-8

# Fractions of the greatest mass. Mass is amplitude summed over time.
_MAX_STRAY_MASS = 0.02  # more than this outside the phrases indicates a competing source
_MIN_PHRASE_MASS = 0.25

_TONE_CORRELATION = 0.75


class Span(NamedTuple):
    """A range of samples at `SAMPLE_RATE`; `stop` is exclusive."""

    start: int
    stop: int


class _Run(NamedTuple):
    """A range of frames; `stop` is exclusive."""

    start: int
    stop: int


class Phrase(NamedTuple):
    """Sounds that belong to one utterance.

    Attributes:
        mass: Its amplitude above the noise floor, summed over its frames.
        part_count: The number of sounds that pauses separate.
        snr_db: Of its peak; infinite if the recording has no background.
    """

    span: Span
    mass: float = 0
    part_count: int = 1
    snr_db: float = np.inf


def compute_band_powers(samples: Samples) -> NDArray[np.float32]:
    """Return the power of each frame in mel bands above mains hum, shape (n_frames, 16)."""
    bank, step = (
        create_mel_filterbank(_BAND_COUNT, 120, 7000),
        1000 * HOP_SAMPLES,
    )  # in batches, since spectra are far larger than bands
    starts = range(0, max(1, len(samples)), step)
    return np.concatenate(
        [compute_power_spectra(samples[start : start + step + FRAME_SAMPLES - HOP_SAMPLES]) @ bank for start in starts]
    )


def _compute_snr(bands: NDArray[np.float32], background: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return each frame's mean ratio over the bands, so that loud noise in one band cannot mask the others."""
    return bands @ np.reciprocal(len(background) * background)


def _find_runs(is_active: NDArray[np.bool_], min_length: int = MIN_SOUND_FRAMES) -> list[_Run]:
    edges = np.flatnonzero(np.diff(is_active, prepend=False, append=False)).tolist()
    runs = map(_Run, edges[::2], edges[1::2], strict=True)
    return [run for run in runs if run.stop - run.start >= min_length]


def _cluster_runs(runs: list[_Run], max_pause_frames: int) -> list[list[_Run]]:
    clusters: list[list[_Run]] = []
    for run in runs:
        if clusters and run.start - clusters[-1][-1].stop <= max_pause_frames:
            clusters[-1].append(run)
        else:
            clusters.append([run])
    return clusters


class VoiceActivity:
    """The sounds in a recording that exceed its noise floor.

    Args:
        samples: At `SAMPLE_RATE`, and any gain.
        source: Their name in an error message.
        min_voiced_level: A voiced sound with this fraction of the peak's power is speech, however small its mass.

    Attributes:
        has_only_clicks: Whether all sounds are clicks or pops. Next to a longer sound, they are noise and are excluded.

    Raises:
        NoSpeechError: No sound exceeds the noise floor.
    """

    def __init__(self, samples: Samples, source: str, min_voiced_level: float = _PHRASE_VOICED_LEVEL) -> None:
        self._samples, bands = samples, compute_band_powers(samples)
        if len(bands) < MIN_SOUND_FRAMES:
            duration_ms, min_ms = (
                1000 * n / SAMPLE_RATE for n in (len(samples), (MIN_SOUND_FRAMES - 1) * HOP_SAMPLES + FRAME_SAMPLES)
            )
            raise NoSpeechError(
                f"No speech in {source}: it lasts only {duration_ms:.0f} ms, and {min_ms:.0f} ms is the minimum. "
                "Record the whole word."
            )
        self._level = level = bands.sum(axis=1)
        if level.max() < _DIGITAL_SILENCE_LEVEL**2:
            raise NoSpeechError(f"No speech in {source}: it is silent. Check that the microphone is not muted.")
        self._sustained_level = sliding_window_view(np.pad(level, MIN_SOUND_FRAMES // 2), MIN_SOUND_FRAMES).min(axis=1)
        peak = max(self._sustained_level.max(), level.max() * _MIN_AUDIBLE_LEVEL)
        is_nonsilent = level > peak * _DIGITAL_SILENCE_LEVEL
        self._nonsilent_frames = nonsilent = np.flatnonzero(is_nonsilent)
        background = bands[nonsilent[np.argsort(level[nonsilent])[: max(3, len(nonsilent) // 5)]]].mean(axis=0)
        if all(stop - start <= _MAX_CLICK_DECAY_FRAMES for start, stop in _find_runs(is_nonsilent)) and nonsilent[0]:
            background[:] = peak * _DIGITAL_SILENCE_LEVEL  # clicks in digital silence are not their own background
        self._noise_floor = background.sum()
        self._snr = snr = _compute_snr(bands, background + peak * _MIN_AUDIBLE_LEVEL / _BAND_COUNT)
        runs = [run for run in _find_runs(snr > _ONSET_SNR) if snr[slice(*run)].max() > _MIN_PEAK_SNR]

        clicks = self._find_isolated_clicks(runs)
        self.has_only_clicks = bool(clicks)
        if clicks:
            runs, self._sustained_level, peak = clicks, level, level.max()
        if not (runs := runs or self._find_trimmed_word()):
            raise NoSpeechError(
                f"No speech in {source}: nothing in it stands out from the background by "
                f"{10 * np.log10(_MIN_PEAK_SNR):.0f} dB. "
                "Check that the microphone is not muted, or record closer to it."
            )
        self._amplitude = amplitude = np.sqrt(np.clip(level - self._noise_floor, 0, peak))
        self._speech_runs = clicks or self._select_speech_runs(runs, float(peak * min_voiced_level))
        self._audible_runs = [run for run in runs if amplitude[slice(*run)].max() ** 2 > peak * _MIN_EXTENSION_LEVEL]

    def find_phrases(self, max_pause_frames: int) -> list[Phrase]:
        """Group the sounds across pauses of up to `max_pause_frames`, in order of time."""
        return self._group_runs(self._speech_runs, max_pause_frames)

    def find_long_phrases(self) -> list[Phrase]:
        """Group the sounds across pauses of up to 2 s. If there is a competing source, keep only the loudest."""
        clusters = _cluster_runs(self._speech_runs, TAKE_PAUSE_FRAMES)
        stray = np.zeros_like(self._amplitude)
        for start, stop in self._audible_runs:
            stray[start:stop] = self._amplitude[start:stop]
        for start, stop in self._speech_runs:
            stray[max(0, start - _MAX_GAP_FRAMES) : stop + _MAX_GAP_FRAMES] = 0
        spans = [slice(cluster[0].start, cluster[-1].stop) for cluster in clusters]
        if stray.sum() > _MAX_STRAY_MASS * max(self._amplitude[span].sum() for span in spans):
            peaks = [self._sustained_level[span].max() for span in spans]
            min_peak = _SAME_SPEAKER_LEVEL * max(peaks)
            clusters = [cluster for cluster, peak in zip(clusters, peaks, strict=True) if peak >= min_peak]
        return self._group_runs([run for cluster in clusters for run in cluster], _PHRASE_PAUSE_FRAMES)

    def estimate_take_pause(self) -> int:
        """Estimate the shortest pause between takes, in frames, from the longer pauses, so that phrases stay whole."""
        words = _cluster_runs(self._speech_runs, _WORD_PAUSE_FRAMES)
        pauses = [after[0].start - before[-1].stop for before, after in pairwise(words)]
        return int(np.clip(0.6 * np.percentile(pauses or [0], 75), _WORD_PAUSE_FRAMES, TAKE_PAUSE_FRAMES))

    def ends_in_sound(self) -> bool:
        """Return whether the last frame is active, even if its sound is still too short to count as speech."""
        return bool(self._snr[-1] > _CONFIDENT_SNR)

    def _find_isolated_clicks(self, sustained_runs: list[_Run]) -> list[_Run]:
        """Return the clicks or pops, unless there is also a longer sound that may be a word."""
        level, max_level = self._level, self._level.max()
        for run in sustained_runs:
            levels, sustained = level[slice(*run)], self._sustained_level[slice(*run)].max()
            has_attack = levels.max() > _CLICK_ATTACK_LEVEL * sustained and levels.argmax() < MIN_SOUND_FRAMES - 1
            is_click = has_attack and np.count_nonzero(levels > sustained / 10) <= _MAX_CLICK_DECAY_FRAMES
            is_confident = self._snr[slice(*run)].max() > _CONFIDENT_SNR
            if not is_click and sustained > max_level * (_MIN_AUDIBLE_LEVEL if is_confident else _MIN_CLICK_LEVEL):
                return []
        return [
            run
            for run in _find_runs(self._snr > _ONSET_SNR, min_length=1)
            if self._snr[slice(*run)].max() > _CONFIDENT_SNR and level[slice(*run)].max() > max_level * _MIN_CLICK_LEVEL
        ]

    def _find_trimmed_word(self) -> list[_Run]:
        """Return the whole signal, if it is a word that was trimmed tightly or that a noise gate has isolated."""
        nonsilent = self._nonsilent_frames
        run = _Run(int(nonsilent[0]), int(nonsilent[-1]) + 1)
        if len(nonsilent) >= _MAX_TONE_FRAMES:
            return []
        is_gated = min(run.start, len(self._level) - run.stop) >= MIN_SOUND_FRAMES
        is_modulated = len(nonsilent) < _SHORT_WORD_FRAMES and self._snr.max() > _ONSET_SNR
        return [run] if is_gated or is_modulated or is_voiced(self._samples, _TONE_CORRELATION) else []

    def _select_speech_runs(self, runs: list[_Run], min_voiced_power: float) -> list[_Run]:
        """Keep the runs that have a large mass, or are loud and voiced. Exclude unvoiced ones far from any voice."""
        masses = [self._amplitude[slice(*run)].sum() for run in runs]
        min_mass = _MIN_PHRASE_MASS * max(masses)
        major_runs = {run for run, mass in zip(runs, masses, strict=True) if mass >= min_mass}
        min_voiced_power = max(min_voiced_power, float(_CONFIDENT_SNR * self._noise_floor))
        speech_runs: list[_Run] = []
        for cluster in _cluster_runs(runs, _MAX_GAP_FRAMES):
            # `_extend_runs` joins a minor run to an adjacent major one. Here it would only shorten the pauses.
            loud_runs = (run for run in cluster if self._sustained_level[slice(*run)].max() > min_voiced_power)
            voiced_runs = (run for run in loud_runs if self._is_voiced([run]))
            speech_runs += [run for run in cluster if run in major_runs] or voiced_runs
        if len(clusters := _cluster_runs(speech_runs, _MAX_EXTENSION_FRAMES)) == 1:
            return speech_runs
        return [run for cluster in clusters if self._is_voiced(cluster) for run in cluster] or speech_runs

    def _is_voiced(self, runs: list[_Run]) -> bool:
        return any(
            is_voiced(self._samples[start * HOP_SAMPLES : (stop - 1) * HOP_SAMPLES + FRAME_SAMPLES])
            for start, stop in runs
        )

    def _group_runs(self, runs: list[_Run], max_pause_frames: int) -> list[Phrase]:
        clusters = _cluster_runs(runs, max_pause_frames)
        midpoints = ((before[-1].stop + after[0].start) // 2 for before, after in pairwise(clusters))
        ranges = pairwise([0, *midpoints, len(self._level)])
        return [self._extend_runs(cluster, _Run(*bounds)) for cluster, bounds in zip(clusters, ranges, strict=True)]

    def _extend_runs(self, runs: list[_Run], bounds: _Run) -> Phrase:
        """Extend speech runs over adjacent weak sounds within `bounds`, then trim the ends below `_TRIM_LEVEL`."""
        start, stop, nonsilent = runs[0].start, runs[-1].stop, self._nonsilent_frames
        nearby_runs = [run for run in self._audible_runs if bounds.start <= (run.start + run.stop) // 2 < bounds.stop]
        for run in nearby_runs:
            if 0 <= run.start - stop <= _MAX_GAP_FRAMES and run.start - runs[-1].stop <= _MAX_EXTENSION_FRAMES:
                stop = run.stop
        for run in reversed(nearby_runs):
            if 0 <= start - run.stop <= _MAX_GAP_FRAMES and runs[0].start - run.stop <= _MAX_EXTENSION_FRAMES:
                start = run.start
        is_trimmed = max(start - nonsilent[0], nonsilent[-1] + 1 - stop) < _MIN_BACKGROUND_FRAMES
        if is_trimmed:
            start, stop = bounds
        peak = max(self._sustained_level[start:stop].max(), self._level[start:stop].max() * _MIN_AUDIBLE_LEVEL)
        is_loud = self._level[start:stop] > peak * _TRIM_LEVEL
        first, last = (start + np.flatnonzero(is_loud)[[0, -1]]).tolist()
        span = Span(
            max(0, first - MARGIN_FRAMES) * HOP_SAMPLES,
            min(len(self._samples), (last + MARGIN_FRAMES) * HOP_SAMPLES + FRAME_SAMPLES),
        )
        snr_db = np.inf if is_trimmed else 10 * np.log10(1 + peak / self._noise_floor)
        part_count = len(_cluster_runs(runs, _WORD_PAUSE_FRAMES))
        return Phrase(span, float(self._amplitude[first : last + 1].sum()), part_count, float(snr_db))
