"""What the sessions of one server share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from recognizer.api import Recognizer
from recognizer.audio.recording import SAMPLE_RATE
from recognizer.errors import CommandsError, SettingError
from recognizer.integrations.commands import CommandSet
from recognizer.integrations.commands_file import CommandsFile
from recognizer.integrations.utterance_recorder import UtteranceRecorder
from recognizer.integrations.wyoming.fallback import Fallback
from recognizer.integrations.wyoming.handoff import HandoffRegistry
from recognizer.library.records import compute_word_key
from recognizer.recognition.grammar import SPOTTING_GRAMMAR, Grammar, create_command_grammar

MAX_UTTERANCE_S = 30


@dataclass(eq=False)
class Service:
    """A library, and how utterances are treated.

    Attributes:
        commands: The sentences to transcribe. Without them, any sequence of words is.
        wake_words: Those besides the commands file's.
        create_recorder: Takes a sample rate, and returns the recorder of `--keep` for one stream.
    """

    recognizer: Recognizer
    warn: Callable[[str], None]
    commands: CommandsFile | None = None
    wake_words: Sequence[str] = ()
    fallback: Fallback | None = None
    create_recorder: Callable[[int], UtteranceRecorder] | None = None

    def __post_init__(self) -> None:
        self.handoffs = HandoffRegistry()
        self._checked_command_set: CommandSet | None = None

    def list_words(self) -> list[str]:
        return [word.word for word in self.recognizer.words() if not word.negative]

    def list_wake_words(self) -> list[str]:
        in_file = self.commands.get_command_set().wake if self.commands else ()
        return list({compute_word_key(word): word for word in (*self.wake_words, *in_file)}.values())

    def get_command_set(self) -> CommandSet | None:
        """Return the current sentences. Warn once if an edit needs words that the library lacks."""
        command_set = self.commands.get_command_set(self.recognizer) if self.commands else None
        if command_set and command_set is not self._checked_command_set:
            self._checked_command_set = command_set
            try:
                command_set.require_enrolled_words(self.recognizer.words())
            except CommandsError as error:
                self.warn(str(error))
        return command_set

    def get_transcription_grammar(self, command_set: CommandSet, wake_word: str | None) -> Grammar:
        """With `wake_word`, the audio begins with that word."""
        wake_keys = frozenset(map(compute_word_key, (wake_word, *self.list_wake_words()) if wake_word else ()))
        return _create_transcription_grammar(command_set, wake_keys)

    def warm_up(self) -> None:
        """Raise for missing words. Load the kernels and build the graphs before the first request."""
        grammars, wake_words = [SPOTTING_GRAMMAR], self.list_wake_words()
        if self.commands:
            (command_set := self.commands.get_command_set(self.recognizer)).require_enrolled_words(
                self.recognizer.words()
            )
            grammars = [self.get_transcription_grammar(command_set, word) for word in (None, *wake_words[:1])]
        noise = np.random.default_rng(0).normal(0, 0.1, 2 * SAMPLE_RATE) * np.hanning(2 * SAMPLE_RATE) ** 8
        for grammar in grammars:
            engine = self.recognizer.decode(SAMPLE_RATE, grammar, refused=True)
            engine.feed(noise)
            engine.flush()
        enrolled_keys = set(map(compute_word_key, self.list_words()))
        if word := next((word for word in wake_words if compute_word_key(word) not in enrolled_keys), None):
            raise SettingError(f'The wake word {word!r} is not enrolled. Add it with `recognizer type "{word}"`.')


@lru_cache(maxsize=16)
def get_detection_grammar(wake_keys: frozenset[str]) -> Grammar:
    """Search spaces are cached by a grammar's identity."""
    return create_command_grammar([], wake=sorted(wake_keys))


@lru_cache(maxsize=4)
def _create_transcription_grammar(command_set: CommandSet, wake_keys: frozenset[str]) -> Grammar:
    """Each utterance stands alone, so every mode is active and nothing awaits a confirmation."""
    sentences = [
        replace(command.sentence, modes=frozenset(), set_mode=None, confirm=None) for command in command_set.commands
    ]
    grammar = create_command_grammar(
        sentences, wake=sorted(wake_keys), awake_s=MAX_UTTERANCE_S, pause_s=command_set.pause_s
    )
    return replace(grammar, is_prompted=True)
