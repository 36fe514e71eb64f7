"""The stream: samples in, events out.

    samples -> frames (history.py) -> a path (decoder.py) -> verified sentences (listener.py) -> events

A file is a stream that ends. Spotting and commands differ in their grammar alone.
"""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import ArrayLike

from recognizer.audio.recording import Samples
from recognizer.audio.stream import BLOCK_SAMPLES, BlockStream, convert_chunk
from recognizer.errors import DamagedLibraryError, LockedLibraryError, NoWordsError, SettingError
from recognizer.features.learned import Learned
from recognizer.recognition.endpointing import MAX_SENTENCE_FRAMES
from recognizer.recognition.grammar import SPOTTING_GRAMMAR, Grammar
from recognizer.recognition.history import History
from recognizer.recognition.listener import Listener
from recognizer.recognition.results import Event, Match
from recognizer.recognition.verifier import Verifier

HISTORY_FRAMES = 2 * MAX_SENTENCE_FRAMES


class Engine:
    """Decodes sound that is fed to it in chunks. How it is cut into chunks never changes the result.

    Args:
        get_verifier: Gives the library as it now is, so that new words take effect at once.
        refused: Whether to report refused utterances too.
    """

    def __init__(
        self, get_verifier: Callable[[], Verifier], grammar: Grammar, sample_rate: float, *, refused: bool = False
    ) -> None:
        self._get_verifier, self._grammar = get_verifier, grammar
        self._blocks, self._history = BlockStream(sample_rate), History(HISTORY_FRAMES)
        self._history.set_front_end(get_verifier().settings.front_end)
        self._listener = Listener(self._history, grammar, refused=refused)
        self._pending: list[Samples] = []
        self._spare_samples, self._has_ended = 0, False

    @property
    def state(self) -> str:
        return self._listener.dialog.state

    @property
    def mode(self) -> str:
        return self._listener.dialog.mode

    @property
    def grammar(self) -> Grammar:
        """Another may be assigned at any time. The state and the mode are kept, if the new grammar has them too."""
        return self._grammar

    @grammar.setter
    def grammar(self, grammar: Grammar) -> None:
        self._grammar = grammar
        self._listener.set_grammar(grammar)

    def feed(self, chunk: ArrayLike) -> list[Event]:
        """Take samples of shape (n,) or (n, channels), and return the events that they complete."""
        return list(self.iter_events(convert_chunk(chunk)))

    def iter_events(self, channels: Samples) -> Iterator[Event]:
        """Do as `feed`, lazily, for floats of shape (channels, n)."""
        if self._has_ended:
            raise SettingError("This stream has been flushed. Start another.")
        return (event for block in self._blocks.feed(channels) for event in self._add_block(block))

    def flush(self) -> list[Event]:
        """End the stream, and return its last events."""
        if self._has_ended:
            return []
        self._has_ended = True
        self._pending += [*self._blocks.flush(), np.zeros(Learned.look_ahead, np.float32)]
        return self._process_blocks()

    def _add_block(self, block: Samples) -> list[Event]:
        """Several blocks at once cost little more than one, so they are gathered while no decision can be due."""
        self._pending.append(block)
        return self._process_blocks() if (len(self._pending) + 1) * BLOCK_SAMPLES > self._spare_samples else []

    def _process_blocks(self) -> list[Event]:
        try:
            verifier = self._get_verifier()
            self._history.set_front_end(verifier.settings.front_end)
        except NoWordsError, DamagedLibraryError:  # it is empty, gone, or half copied over
            verifier = None
        self._history.feed(np.concatenate(self._pending))
        self._pending.clear()
        try:
            events = self._listener.process_frames(verifier, is_final=self._has_ended)
        except LockedLibraryError:  # a large library reads slices on demand; the next block tries again
            events = []
        self._spare_samples = self._listener.count_spare_frames() * Learned.hop
        return events


class WordStream:
    """Finds words in sound that is fed to it in chunks of any size."""

    def __init__(self, get_verifier: Callable[[], Verifier], sample_rate: float, *, refused: bool) -> None:
        self._engine = Engine(get_verifier, SPOTTING_GRAMMAR, sample_rate, refused=refused)

    def feed(self, chunk: ArrayLike) -> list[Match]:
        """Take samples of shape (n,) or (n, channels), and return the words that they complete."""
        return list(self.iter_matches(convert_chunk(chunk)))

    def iter_matches(self, channels: Samples) -> Iterator[Match]:
        """Do as `feed`, lazily, for floats of shape (channels, n)."""
        return (event.matches[0] for event in self._engine.iter_events(channels))

    def flush(self) -> list[Match]:
        """End the stream, and return its last words."""
        return [event.matches[0] for event in self._engine.flush()]
