"""Frames to events: reads the decoder's path, and commits the sentences that have ended and are verified.

Whatever the path has besides accepted sentences is unexplained. Beside a command, unexplained speech by the user
refuses the command. Anywhere, it is reported as a refusal once it has ended.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from recognizer.features.learned import FRAME_S, get_foreground
from recognizer.recognition import endpointing
from recognizer.recognition.confidence import Context
from recognizer.recognition.confidence_features import Voice
from recognizer.recognition.decoder import Decoder, Path, SentenceSpan, Span, WordSpan
from recognizer.recognition.dialog import Dialog
from recognizer.recognition.endpointing import OVERLAP_FRAMES, RULES
from recognizer.recognition.grammar import Grammar, Role
from recognizer.recognition.history import History
from recognizer.recognition.results import Event, Match
from recognizer.recognition.utterances import UtteranceJudge, Verdict
from recognizer.recognition.verifier import Verifier

_MIN_FOREGROUND = 0.3  # a frame with less is silent
_IDLE_TIMEOUT_FRAMES = endpointing.MAX_BLOCK_FRAMES + 5  # of silence, after which the decoder rests
_REFERENCE_FRAMES = 2 * endpointing.MAX_REFUSAL_FRAMES  # for which a command stands for the user's voice
_NOT_ALLOWED = "It is {}, which alone is not allowed now."


class Listener:
    """Follows the frames of one `History`.

    Args:
        refused: Whether to report refusals.
    """

    def __init__(self, history: History, grammar: Grammar, *, refused: bool) -> None:
        self.dialog, self._history, self._report_refused = Dialog(grammar), history, refused
        self._decoder: Decoder | None = None
        self._frame_count = self._decided = self._accepted_stop = 0  # frames before `_decided` belong to events
        self._last_sound = -_IDLE_TIMEOUT_FRAMES
        self._verdicts: dict[Span, Verdict] = {}
        self._refusals: dict[Span, Match | None] = {}  # the sentences that were refused, with the cause to report
        self._wake: Verdict | None = None
        self._last_command: Verdict | None = None
        self._is_waiting = self._is_final = False
        self.set_grammar(grammar)

    def set_grammar(self, grammar: Grammar) -> None:
        self._grammar, self._pause_frames = grammar, round(grammar.pause_s / FRAME_S)
        self._has_prompt_sentences = any(not RULES[sentence.role].is_isolated for sentence in grammar.sentences)
        self.dialog.set_grammar(grammar)

    def count_spare_frames(self) -> int:
        """Return how many more frames can arrive before a decision may be due."""
        if self._is_waiting:
            return 0
        if not self._has_prompt_sentences:
            return RULES[Role.COMMAND].trailing_frames - 6
        is_in_word = (
            self._decoder
            and self._decoder.tokens.measure_open_sentences(self._frame_count) < -endpointing.COMPETITOR_MARGIN
        )
        return 0 if is_in_word else 8

    def process_frames(self, verifier: Verifier | None, *, is_final: bool = False) -> list[Event]:
        """Decode the frames that are new in the history. With no `verifier`, nothing is heard."""
        first, self._frame_count, self._is_final = self._frame_count, self._history.frames.end, is_final
        if len(sounding := np.flatnonzero(get_foreground(self._history.frames[first:]) > _MIN_FOREGROUND)):
            self._last_sound = first + int(sounding[-1])
        self._is_waiting = False
        if (
            verifier is None
            or self._silent_frames > _IDLE_TIMEOUT_FRAMES + self._pause_frames
            or not self._advance_decoder(verifier)
        ):
            self._decided = self._frame_count
            return self._apply_timeout()
        events = []
        while (committed := self._commit_next(path := self._get_path())) is not None:
            events += committed
        return events + self._report_unexplained(path) + self._apply_timeout()

    @property
    def _silent_frames(self) -> int:
        return self._frame_count - 1 - self._last_sound

    def _advance_decoder(self, verifier: Verifier) -> bool:
        """Bring the decoder up to date. After a change of the words or the grammar, it starts at the last event."""
        if (space := verifier.get_search_space(self._grammar)).is_empty:
            return False
        if self._decoder is None or self._decoder.space is not space:
            self._decoder, self._judge = Decoder(space, self._decided), UtteranceJudge(verifier, self._history)
            self._verdicts, self._refusals = {}, {}
            self._decoder.set_gates(self.dialog.is_gate_open)
        elif self._decoder.tokens.frame_count < self._decided:
            self._decoder.tokens.restart(self._decided)
        self._decoder.advance(self._history.frames[self._decoder.tokens.frame_count :])
        return True

    def _get_path(self) -> Path:
        """Return the path since the last event. A sentence that overlaps that event, or pauses too long, is filler."""
        assert self._decoder
        return [
            item
            if isinstance(item, SentenceSpan)
            and item.start >= self._decided - 2 * OVERLAP_FRAMES
            and not self._has_long_pause(item)
            else Span(max(item.start, self._decided), item.stop)
            for item in self._decoder.get_path()
            if item.stop > self._decided + OVERLAP_FRAMES
        ]

    def _has_long_pause(self, span: SentenceSpan) -> bool:
        """Measure pauses by the sound. The decoder can hide one by waiting in a word's first or last state."""
        limit = self._pause_frames + endpointing.MIN_FILLER_FRAMES
        if len(span.words) == 1 or span.stop - span.start <= limit:
            return False
        frames = self._history.frames[span.start : span.stop]
        sounding = span.stop - len(frames) + np.flatnonzero(get_foreground(frames) > _MIN_FOREGROUND)
        edges = np.concatenate([[span.start], sounding, [span.stop]])
        following = edges.searchsorted([word.start for word in span.words[1:]]).clip(1, len(edges) - 1)
        return bool(np.diff(edges)[following - 1].max() > limit)

    def _is_candidate(self, item: Span | SentenceSpan, previous: SentenceSpan | None = None) -> bool:
        if isinstance(item, Span) or item.sentence.role == Role.NEGATIVE or item[:2] in self._refusals:
            return False
        return self.dialog.allows(
            item.sentence, self._history.get_time_s(item.start), previous.sentence if previous else None
        )

    def _has_ended(self, span: SentenceSpan) -> bool:
        assert self._decoder
        return self._is_final or endpointing.has_ended(self._decoder, span, self._silent_frames)

    def _verify(self, span: SentenceSpan, context: Context) -> Verdict:
        if (verdict := self._verdicts.get(key := Span(span.start, span.stop))) is None or verdict.span != span:
            references = self._get_wake_voices() if RULES[span.sentence.role].is_isolated else []
            self._verdicts[key] = verdict = self._judge.verify_sentence(span, context, references)
        return verdict

    def _get_wake_voices(self) -> list[Voice]:
        return self._wake.voices if self._wake and self.dialog.accepts_commands else []

    def _get_reference(self) -> Verdict | None:
        """Return the sentence that tells the user's voice from the background: the wake word, or a recent command."""
        if self._get_wake_voices():
            return self._wake
        command = self._last_command
        return command if command and self._frame_count - command.span.stop < _REFERENCE_FRAMES else None

    def _commit_next(self, path: Path) -> list[Event] | None:
        """Accept or refuse the first open sentence of `path`. Return None if there is none, or it is too early."""
        for index, span in enumerate(path):
            if isinstance(span, SentenceSpan) and self._is_candidate(span):
                if not self._has_ended(span):
                    self._is_waiting = True
                    return None
                if not (verdict := self._verify(span, self.dialog.get_context(span.sentence))).refused_words:
                    return (
                        self._commit_command(verdict, path, index)
                        if RULES[span.sentence.role].is_isolated
                        else self._accept([verdict], path)
                    )
                self._refuse_words(verdict)
        return None

    def _refuse_words(self, verdict: Verdict) -> None:
        index = min(verdict.refused_words, key=verdict.confidences.__getitem__)
        match = (
            self._judge.create_match(verdict.hypotheses[index], verdict.confidences[index])
            if self._report_refused
            else None
        )
        self._refusals[Span(*verdict.span[:2])] = match

    def _commit_command(self, first: Verdict, path: Path, index: int) -> list[Event] | None:
        """Decide on a verified command and on those that follow it, all or none."""
        chain, after = [first], list[Span | SentenceSpan]()
        for item in path[index + 1 :]:
            if isinstance(item, SentenceSpan) and self._is_candidate(item, chain[-1].span) and self._has_ended(item):
                is_command = RULES[item.sentence.role].is_isolated
                if not (
                    verdict := self._verify(item, Context.EXPECTED if is_command else Context.AMID_SOUND)
                ).refused_words:
                    if not is_command:
                        break
                    chain.append(verdict)
                    continue
            after.append(item)
        stop, now = chain[-1].span.stop, self._frame_count
        deadline = stop + RULES[first.span.sentence.role].trailing_frames
        is_young = (
            bool(after)
            and after[-1].stop == now
            and now - endpointing.MIN_FILLER_FRAMES < after[-1].start
            and now < deadline + endpointing.MIN_FILLER_FRAMES
        )
        if not self._is_final and (now < deadline or is_young):
            self._is_waiting = True
            return None
        earliest = first.span.start - self._pause_frames
        before = [
            Span(max(item.start, earliest), item.stop) for item in path[:index] if item.stop > earliest + OVERLAP_FRAMES
        ]
        spans = [
            *before,
            *(filler for verdict in chain for filler in verdict.span.fillers),
            *(Span(*item[:2]) for item in after),
        ]
        words, voices = (
            self._list_words(chain),
            [*self._get_wake_voices(), *(voice for verdict in chain for voice in verdict.voices)],
        )
        speech = [piece for span in spans for piece in self._judge.find_user_speech(span, words, voices)]
        if not speech:
            return self._accept(chain, path)
        if speech[0].start >= stop and not self._is_final and self._may_become_sentence(after, chain[-1].span):
            self._is_waiting = True
            return None
        self._refuse_chain(chain, speech[0])
        return []

    def _list_words(self, verdicts: list[Verdict]) -> list[WordSpan]:
        wake = [self._wake] if self._wake and self._get_wake_voices() else []
        return [word for verdict in (*wake, *verdicts) for word in verdict.span.words]

    def _may_become_sentence(self, items: Path, previous: SentenceSpan) -> bool:
        """Tell whether the speech after a command may yet turn out to be another sentence."""
        assert self._decoder
        if self._frame_count - previous.stop > endpointing.MAX_SENTENCE_FRAMES // 2:
            return False
        is_open = any(
            isinstance(item, SentenceSpan) and self._is_candidate(item, previous) and not self._has_ended(item)
            for item in items
        )
        return (
            is_open
            or self._silent_frames < endpointing.REFUSAL_TRAILING_FRAMES // 2
            or endpointing.is_contested(self._decoder, self._frame_count, self._silent_frames)
        )

    def _refuse_chain(self, chain: list[Verdict], speech: Span) -> None:
        match, first = None, chain[0].span
        if self._report_refused:
            names = " ".join(
                self._judge.verifier.templates.words[hypothesis.word].word for hypothesis in chain[0].hypotheses
            )
            position = "before" if speech.start < first.start else "inside" if speech.start < first.stop else "after"
            match = self._judge.create_filler_match(speech, "It is {}, which is not allowed there.")
            match = replace(match, reason=f"There is other speech {position} the command {names!r}. {match.reason}")
        self._refusals |= {Span(*verdict.span[:2]): match for verdict in chain}

    def _accept(self, chain: list[Verdict], path: Path) -> list[Event]:
        assert self._decoder
        first, stop = chain[0].span, chain[-1].span.stop
        events = (
            []
            if RULES[first.sentence.role].is_isolated
            else self._refuse_speech([item for item in path if item.start < first.start])
        )
        for verdict in chain:
            self._history.mark_explained(verdict.span.start, verdict.span.stop)
            events += self.dialog.apply_sentence(self._judge.create_event(verdict))
        self._last_command = chain[-1] if RULES[first.sentence.role].is_isolated else None
        self._wake = chain[0] if first.sentence.role == Role.WAKE else self._wake
        self._decoder.tokens.drop_sentences(stop - 2 * OVERLAP_FRAMES)
        self._decoder.set_gates(self.dialog.is_gate_open)
        self._set_decided(stop)
        return events

    def _report_unexplained(self, path: Path) -> list[Event]:
        """Close the unexplained speech on the path, once it has ended or has gone on for too long."""
        assert self._decoder
        if not path or self._is_waiting:
            return []
        now, listens = self._frame_count, self.dialog.accepts_commands
        trailing_frames = self._pause_frames if listens else endpointing.REFUSAL_TRAILING_FRAMES
        if self._is_final or (
            now - path[-1].stop >= trailing_frames
            and not endpointing.is_contested(self._decoder, path[-1].stop, self._silent_frames)
        ):
            stop = path[-1].stop
        elif (
            listens
            and self._get_reference()
            and (speech := [*self._find_speech(path)])
            and now - speech[-1].stop >= trailing_frames
        ):
            stop = speech[-1].stop  # the background goes on, but the user has stopped
            if endpointing.is_contested(self._decoder, stop, self._silent_frames):
                return []
        elif (length := now - path[0].start) > endpointing.MAX_REFUSAL_FRAMES + trailing_frames:
            stop = now - trailing_frames
            if length < endpointing.MAX_SENTENCE_FRAMES and endpointing.is_contested(
                self._decoder, stop, self._silent_frames
            ):
                return []
        else:
            return []
        events = self._refuse_speech(
            [item if item.stop <= stop else Span(item.start, stop) for item in path if item.start < stop]
        )
        self._decoder.tokens.drop_sentences(stop - 2 * OVERLAP_FRAMES)
        self._set_decided(stop)
        return events

    def _find_speech(self, path: Path) -> Iterator[Span]:
        """Yield the user's speech. With no reference for the user's voice, any speech counts."""
        reference = self._get_reference()
        for item in path:
            span = Span(*item[:2])
            if reference:
                yield from self._judge.find_user_speech(span, reference.span.words, reference.voices)
            elif isinstance(item, SentenceSpan) or self._judge.has_speech(span):
                yield span

    def _refuse_speech(self, path: Path) -> list[Event]:
        if not (self._report_refused or self.dialog.state == "confirming") or not (
            speech := [*self._find_speech(path)]
        ):
            return []
        span = Span(speech[0].start, speech[-1].stop)
        start_s, end_s = map(self._history.get_time_s, span)
        events = self.dialog.cancel_confirmation(start_s)
        if self._report_refused:
            causes = [
                match
                for item in path
                if item.stop > span.start and item.start < span.stop and (match := self._refusals.get(Span(*item[:2])))
            ]
            if causes:
                match = max(causes, key=lambda cause: cause.confidence)
            else:
                match = self._judge.create_filler_match(
                    span, _NOT_ALLOWED if self.dialog.has_commands else "It is like {}, but is part of other speech."
                )
            if not self.dialog.has_commands or not causes:
                match = replace(match, start=min(match.start, start_s), end=max(match.end, end_s))
            events.append(
                self.dialog.label_event(
                    Event((match,), min(match.start, start_s), max(match.end, end_s), match.confidence)
                )
            )
        return events

    def _set_decided(self, frame: int) -> None:
        assert self._decoder
        self._decided = frame
        self._decoder.tokens.set_horizon(frame)
        self._verdicts.clear()
        self._refusals = {span: match for span, match in self._refusals.items() if span.stop > frame}

    def _apply_timeout(self) -> list[Event]:
        """End a state whose deadline has passed, unless a sentence that began in time is still open."""
        deadline_s = self.dialog.deadline_s
        if self._history.get_time_s(self._frame_count) <= deadline_s:
            return []
        deadline = round((deadline_s - self._history.origin_s) / FRAME_S)
        if self._decoder and self._decided < min(deadline, self._frame_count) and not self._is_final:
            if self._is_waiting or endpointing.is_contested(self._decoder, deadline, self._silent_frames):
                return []
            if self._frame_count < deadline + endpointing.MIN_FILLER_FRAMES:
                return []
            events = self._refuse_speech(path := self._get_path())
            self._set_decided(min(deadline, path[-1].stop) if path else self._decided)
        else:
            events = []
        events += self.dialog.apply_timeout() if self.dialog.deadline_s == deadline_s else []
        if self._decoder:
            self._decoder.set_gates(self.dialog.is_gate_open)
        return events
