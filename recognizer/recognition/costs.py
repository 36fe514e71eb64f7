"""A frame's cost under each template state, under silence and under filler.

A cost is a negative log-likelihood ratio against speech in general, scaled by `acoustic_scale`. The network's
concentration falls in noise and reverberation, so a degraded frame is weak evidence for and against every word.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from recognizer.features.base import Frames, Slices
from recognizer.features.learned import AGREEMENT, CONCENTRATION, EMBEDDING, FILLER, PAUSE, get_foreground

type Costs = NDArray[np.float32]


class Parameters(NamedTuple):
    """All of the first pass's penalties. `training.fit_decoder` fits them, starting from these defaults.

    Attributes:
        filler_share: Filler earns this share of the likelihood ratio that the right word is expected to earn.
        typed_bonus: Is added to the cosine with a typed template, which is nobody's own voice.
        speech_as_silence, silence_as_speech, silence_as_filler: For a frame that is matched with the other kind.
        stay, wait, skip, double_skip, filler: As `dtw.one_pass.Penalties` has them.
        word, sentence: For entering each.
    """

    acoustic_scale: float = 0.5
    filler_share: float = 0.025
    typed_bonus: float = 0.0
    speech_as_silence: float = 1.3
    silence_as_speech: float = 1.2
    silence_as_filler: float = 0.3
    stay: float = 0.06
    wait: float = 0.12
    skip: float = 0.5
    double_skip: float = 2.8
    filler: float = 3.0
    word: float = 4.5
    sentence: float = 3.5


class FrameCosts(NamedTuple):
    states: Costs  # shape (n_frames, n_states)
    silence: Costs
    filler: Costs


def create_state_matrix(templates: Sequence[Slices], typed: Sequence[bool]) -> NDArray[np.float32]:
    """Return a column for each slice of `templates`, such that one matrix product gives all costs."""
    slices = np.concatenate([template[:, : PAUSE + 1] for template in templates], dtype=np.float32)
    foreground = get_foreground(slices)
    is_typed = np.repeat(typed, [len(template) for template in templates])
    return np.vstack([slices[:, EMBEDDING].T * np.sqrt(foreground), foreground, 1 - foreground, is_typed * foreground])


def compute_costs(frames: Frames, states: NDArray[np.float32], parameters: Parameters) -> FrameCosts:
    foreground, scale = get_foreground(frames), parameters.acoustic_scale * frames[:, CONCENTRATION]
    weights, background = scale * foreground, 1 - foreground
    rows = np.empty((len(frames), len(states)), np.float32)
    np.multiply(frames[:, EMBEDDING], (-scale * np.sqrt(foreground))[:, None], out=rows[:, EMBEDDING])
    rows[:, -3] = weights * frames[:, FILLER] + parameters.silence_as_speech * background
    rows[:, -2] = silence = parameters.speech_as_silence * foreground
    rows[:, -1] = -parameters.typed_bonus * weights
    expected_gain = weights * (frames[:, AGREEMENT] - frames[:, FILLER])
    return FrameCosts(
        rows @ states, silence, parameters.silence_as_filler * background - parameters.filler_share * expected_gain
    )
