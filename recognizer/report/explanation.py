"""Draws the alignments behind a match."""

import textwrap

from matplotlib.figure import Figure

from recognizer import dtw
from recognizer.api import Recognizer
from recognizer.audio.endpoints import Utterance
from recognizer.audio.recording import SAMPLE_RATE, Recording
from recognizer.audio.spectrum import FRAME_SAMPLES
from recognizer.audio.voice_activity import Phrase, Span
from recognizer.errors import SettingError
from recognizer.features.extraction import StoredSlices, extract_slices, find_utterance
from recognizer.features.learned import get_foreground
from recognizer.recognition.results import Match
from recognizer.report.alignment import Side, draw_panel
from recognizer.report.figures import create_figure, get_text_properties
from recognizer.vocabulary.typed_words import create_typed_slices


def draw_explanation(recognizer: Recognizer, recording: Recording, match: Match) -> Figure:
    """Draw the alignment of a match's segment with the nearest take of each of its two best candidates.

    Nothing is scored again: the segment, the candidates and the decision come from `match`.
    """
    query, candidates, settings = _extract_utterance(recording, match), match.candidates[:2], recognizer.settings
    figure = create_figure(6.5 * len(candidates), 8)
    verdict = f"{'Accepted' if match.word else 'Refused'} with confidence {match.confidence:.2f}. {match.reason}"
    figure.suptitle(textwrap.fill(verdict, 65 * len(candidates)), **get_text_properties(verdict))
    panels = figure.subfigures(1, len(candidates), squeeze=False)[0]
    slices = _extract_slices(recognizer, query)
    for panel, role, candidate in zip(panels, ("Nearest", "Runner-up"), candidates, strict=False):
        template, template_slices = _load_template(recognizer, candidate.take)
        alignment = dtw.align(slices, template_slices, norm=settings.norm, **settings.constraint)
        name = textwrap.shorten(candidate.word, 30, placeholder="") or candidate.word[:30]
        title = (
            f"{role}: {name}\ndistance {candidate.distance:.3f}; take {candidate.take} alone {alignment.distance:.3f}"
        )
        if typed := recognizer.take(candidate.take).typed:
            title += f"\ntyped: {textwrap.shorten(typed.phonemes, 50, placeholder='...')}"
        draw_panel(panel, alignment, query, template, title)
    return figure


def _load_template(recognizer: Recognizer, take: int) -> tuple[Side, StoredSlices]:
    """Return what to draw beside a take's axis, and its slices. A typed take has no sound, only a share of speech."""
    if typed := recognizer.take(take).typed:
        slices = create_typed_slices(typed, recognizer.settings.front_end)
        return get_foreground(slices).tolist(), slices
    utterance = find_utterance(recognizer.settings.front_end, recognizer.recording(take), strict=False)
    return utterance, _extract_slices(recognizer, utterance)


def _extract_utterance(recording: Recording, match: Match) -> Utterance:
    samples = recording.condition_samples()
    span = Span(max(0, round(match.start * SAMPLE_RATE)), min(len(samples), round(match.end * SAMPLE_RATE)))
    if span.stop - span.start < FRAME_SAMPLES or not match.candidates:
        raise SettingError(
            f"The match from {match.start:.2f} to {match.end:.2f} s names no word within {recording.source}, which "
            f"lasts {recording.duration_s:.2f} s. Give a match of that recording."
        )
    return Utterance.from_phrase(samples, Phrase(span))


def _extract_slices(recognizer: Recognizer, utterance: Utterance) -> StoredSlices:
    return extract_slices(recognizer.settings.front_end, utterance)
