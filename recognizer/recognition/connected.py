"""A recording of several words: decode all of it, then verify each word and report what is left."""

import numpy as np

from recognizer.audio.recording import SAMPLE_RATE, Recording
from recognizer.errors import AudioError, NoSpeechError
from recognizer.features.learned import Learned
from recognizer.recognition.confidence import Context
from recognizer.recognition.decoder import Decoder, SentenceSpan, Span
from recognizer.recognition.grammar import SPOTTING_GRAMMAR, Role, get_counted_grammar
from recognizer.recognition.history import History
from recognizer.recognition.results import Match
from recognizer.recognition.utterances import MAX_REFERENCES, UtteranceJudge
from recognizer.recognition.verifier import Verifier

_PIECE_SAMPLES = 20 * SAMPLE_RATE


def recognize_connected(
    verifier: Verifier, recording: Recording, *, count: int | None, top: int, reject: bool
) -> list[Match]:
    """Return a match for each word, and a refusal for any other speech by the user."""
    grammar, samples = SPOTTING_GRAMMAR if count is None else get_counted_grammar(count), recording.condition_samples()
    history = History((len(samples) + Learned.look_ahead) // Learned.hop + 1)
    history.set_front_end(verifier.settings.front_end)
    for first in range(0, len(samples), _PIECE_SAMPLES):
        history.feed(samples[first : first + _PIECE_SAMPLES])
    history.feed(np.zeros(Learned.look_ahead, np.float32))
    matches = transcribe_frames(verifier, history, Decoder(verifier.get_search_space(grammar)), top=top, reject=reject)
    if matches:
        return matches
    if count:
        raise AudioError(
            f"No path with count={count} words in {recording.source}. Omit --count, or check the recording."
        )
    raise NoSpeechError(f"No speech in {recording.source}. Check that the microphone is not muted.")


def transcribe_frames(verifier: Verifier, history: History, decoder: Decoder, *, top: int, reject: bool) -> list[Match]:
    decoder.advance(history.frames[0:])
    path, judge = decoder.get_path(), UtteranceJudge(verifier, history, top)
    sentences = [item for item in path if isinstance(item, SentenceSpan) and item.sentence.role != Role.NEGATIVE]
    fillers = [Span(*item[:2]) for item in path if item not in sentences] + [
        filler for each in sentences for filler in each.fillers
    ]
    words, matches, accepted = tuple(word for each in sentences for word in each.words), [], []
    if words:
        verdict = judge.verify_sentence(sentences[0]._replace(words=words), Context.CONNECTED)
        refused = set(verdict.refused_words)
        accepted = [
            (word, voice)
            for index, (word, voice) in enumerate(zip(words, verdict.voices, strict=True))
            if index not in refused
        ]

    def find_speech(span: Span) -> list[Span]:
        """With no accepted word to tell the user's voice by, any speech counts."""
        nearest = sorted(accepted, key=lambda pair: abs(pair[0].start - span.start))[:MAX_REFERENCES]
        if not nearest:
            return [span] * judge.has_speech(span)
        return [*judge.find_user_speech(span, [word for word, _ in nearest], [voice for _, voice in nearest])]

    for index, word in enumerate(words):
        if (
            index not in refused
            or sentences[0].sentence.role == Role.RECORDING
            or find_speech(Span(word.start, word.stop))
        ):
            matches.append(judge.create_match(verdict.hypotheses[index], verdict.confidences[index], reject=reject))
    for speech in filter(None, map(find_speech, fillers)):
        span = Span(speech[0].start, speech[-1].stop)
        matches.append(
            judge.create_filler_match(span, "It is like {}, but fits no path through the words.", reject=reject)
        )
    return sorted(matches, key=lambda match: match.start)
