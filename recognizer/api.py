"""`Recognizer`, which joins a library to recognition."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Self

from recognizer.audio.decode import (
    Audio,
    create_no_samples_error,
    decode_chunks,
    decode_raw_chunks,
    get_source_name,
    is_file,
    read_recording,
)
from recognizer.audio.recording import Recording
from recognizer.dtw import StepRule
from recognizer.errors import EnrollmentError, RecognizerError, SettingError
from recognizer.features.base import FrontEnd, Slices
from recognizer.features.extraction import extract_slices, find_utterance
from recognizer.library import intake
from recognizer.library.backup import restore_backup, write_backup
from recognizer.library.corpus import read_corpus
from recognizer.library.export import export_library
from recognizer.library.intake import Enrollment
from recognizer.library.manifest import Clip
from recognizer.library.records import Take, Word, clean_name
from recognizer.library.store import Library
from recognizer.parallel import Progress, ignore_progress, map_catching_errors
from recognizer.recognition.classic import ClassicStream, recognize_classic
from recognizer.recognition.confidence import load_models
from recognizer.recognition.connected import recognize_connected
from recognizer.recognition.engine import Engine, WordStream
from recognizer.recognition.grammar import Grammar
from recognizer.recognition.isolated import recognize_recording
from recognizer.recognition.results import Match
from recognizer.recognition.verifier import Verifier
from recognizer.vocabulary.diagnosis import Finding, Judge, diagnose_library, diagnose_recordings, vet_recording
from recognizer.vocabulary.enrollment import keep_stricter_sensitivity, parse_export_settings, prepare_clips
from recognizer.vocabulary.loader import Loader
from recognizer.vocabulary.settings import Settings, check_sensitivity
from recognizer.vocabulary.slice_cache import get_cache_key, store_summaries
from recognizer.vocabulary.templates import DEFAULT_TOP, Templates, Vocabulary
from recognizer.vocabulary.typed_words import create_typed_clips, require_learned


class Recognizer:
    """Knows the words of one library. Threads may share it, and it sees what other processes enroll.

    Args:
        library: The path of the library file, which the first enrollment makes. None keeps it in memory.
        features, rule, window, radius, norm, sensitivity: Override the library's settings for this object, and
            become the settings of a new library.
        classic: Whether to be the textbook recognizer of docs/classic.md, likewise. If it differs from the library's,
            all the settings that are not given take the defaults of that mode.
        neighbours, max_distance: With `classic`: how many nearest takes vote, and the largest distance to accept.
        analysis: Settings of `mfcc` and `lpc`, such as `cepstra=13`, which do likewise. See docs/front-ends.md.
        progress: Shows how far long work has come.

    Attributes:
        library: The storage, for the package's own fronts.
    """

    def __init__(
        self,
        library: str | os.PathLike[str] | None = None,
        *,
        features: str | FrontEnd | None = None,
        rule: str | StepRule | None = None,
        window: str | None = None,
        radius: int | None = None,
        norm: str | None = None,
        sensitivity: float | None = None,
        classic: bool | None = None,
        neighbours: int | None = None,
        max_distance: float | None = None,
        progress: Progress = ignore_progress,
        **analysis: float | None,
    ) -> None:
        self.library = Library(None if library is None else Path(library).expanduser())
        self._progress = progress
        self._verifier: Verifier | None = None
        overrides = {"features": features, "rule": rule, "window": window, "radius": radius, "norm": norm}
        decision = {
            "sensitivity": sensitivity,
            "classic": classic,
            "neighbours": neighbours,
            "max_distance": max_distance,
        }
        self._loader = Loader(self.library, overrides | decision | analysis, progress)
        self._loader.get_settings()  # refuses a bad file or setting now, rather than at first use

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.library.close()

    def recognize(
        self, audio: Audio, *, sample_rate: float | None = None, top: int = DEFAULT_TOP, reject: bool = True
    ) -> Match:
        """Name the one word in a recording.

        Args:
            audio: A path, a binary file, or an array.
            sample_rate: An array's, in Hz.
            top: How many candidates to list.
            reject: False accepts the nearest word, however far it is.
        """
        return self._create_job(sample_rate, top, reject)(audio)

    def recognize_many(
        self, audios: Iterable[Audio], *, sample_rate: float | None = None, top: int = DEFAULT_TOP, reject: bool = True
    ) -> list[Match]:
        """Recognize on every core, in order. An input that cannot be used gives a match with its `error` set."""
        return list(self.recognize_each(audios, sample_rate=sample_rate, top=top, reject=reject))

    def recognize_each(
        self, audios: Iterable[Audio], *, sample_rate: float | None = None, top: int = DEFAULT_TOP, reject: bool = True
    ) -> Iterator[Match]:
        """Do as `recognize_many`, but yield each match as soon as it is known."""
        if is_file(audios):
            raise SettingError("Got one file where a list of them was expected. Use recognize(), or pass [file].")
        results = map_catching_errors(self._create_job(sample_rate, top, reject), audios)
        return (Match.failed(result) if isinstance(result, RecognizerError) else result for result in results)

    def recognize_connected(
        self,
        audio: Audio,
        *,
        sample_rate: float | None = None,
        count: int | None = None,
        top: int = DEFAULT_TOP,
        reject: bool = True,
    ) -> list[Match]:
        """Name each word in a string of them, such as a PIN. `count` is how many there are, if that is known."""
        _check_top(top)
        return recognize_connected(
            self.get_verifier(), read_recording(audio, sample_rate=sample_rate), count=count, top=top, reject=reject
        )

    def spot(
        self, audio: Audio, *, sample_rate: float | None = None, raw: bool = False, refused: bool = False
    ) -> Iterator[Match]:
        """Yield the words in a recording of any length, or a pipe, each as soon as it has been heard.

        Args:
            raw: Whether the file is headerless 16-bit samples of one channel, at `sample_rate`.
            refused: Whether to yield also the sounds that were refused.
        """
        self.load_templates()
        stream = None
        for channels, rate in (
            decode_raw_chunks(audio, sample_rate) if raw else decode_chunks(audio, sample_rate=sample_rate)
        ):
            stream = stream or self.stream(rate, refused=refused)
            yield from stream.iter_matches(channels)
        if stream is None:
            raise create_no_samples_error(get_source_name(audio))
        yield from stream.flush()

    def stream(self, sample_rate: float, *, refused: bool = False) -> WordStream | ClassicStream:
        """Start a stream to `feed` with chunks of live sound, and to `flush` at its end."""
        if self._get_stream_templates().settings.classic:
            return ClassicStream(self._get_stream_templates, sample_rate, refused=refused)
        return WordStream(self._get_stream_verifier, sample_rate, refused=refused)

    def decode(self, sample_rate: float, grammar: Grammar, *, refused: bool = False) -> Engine:
        """Do as `stream` under a grammar, such as that of a wake word and its commands."""
        return Engine(self._get_stream_verifier, grammar, sample_rate, refused=refused)

    def slices(self, audio: Audio, *, sample_rate: float | None = None) -> Slices:
        """Return what DTW compares of the word in a recording, under these settings: shape (n_slices, n_values)."""
        front_end = self.settings.front_end
        return extract_slices(
            front_end, find_utterance(front_end, read_recording(audio, sample_rate=sample_rate))
        ).astype("float32")

    def enroll(
        self,
        word: str,
        *audio: Audio,
        sample_rate: float | None = None,
        speaker: str | None = None,
        split: bool = False,
        whole: bool = False,
        negative: bool = False,
    ) -> Enrollment:
        """Add takes of a word: all of them, or none if any is refused.

        Args:
            audio: Paths, binary files, or arrays.
            sample_rate: The arrays', in Hz.
            split: Whether each recording holds several takes with pauses between.
            whole: Whether each is one take even if it repeats itself, as "bye ... bye" does.
            negative: Whether this is a sound to refuse.
        """
        clips = [Clip(clean_name(word), item, speaker, negative, whole=whole) for item in audio]
        try:
            return self.enroll_clips(clips, sample_rate=sample_rate, split=split)
        except EnrollmentError as error:
            raise error.failures[0].error if len(clips) == 1 else error from None

    def enroll_typed(
        self, text: str | Iterable[str], language: str = "en", *, phonemes: str | None = None, negative: bool = False
    ) -> Enrollment:
        """Add a word with no recording, or each of a list. Each take's `typed` has the phonemes.

        Args:
            language: A code of eSpeak NG, which must be installed unless `phonemes` are given.
            phonemes: IPA, in place of eSpeak NG's pronunciation.
            negative: Whether this is a sound to refuse.
        """
        texts = list(text) if isinstance(text, Iterable) and not isinstance(text, str) else [text]
        clips = create_typed_clips(texts, language, phonemes=phonemes, negative=negative)
        try:
            return self.enroll_clips(clips)
        except EnrollmentError as error:
            raise error.failures[0].error if len(texts) == 1 else error from None

    def enroll_from(
        self, corpus: str | os.PathLike[str], *, pattern: str | None = None, skip_bad: bool = False
    ) -> Enrollment:
        """Add a folder with one sub-folder for each word, a CSV manifest, or files whose names fit a pattern."""
        found = read_corpus(corpus, pattern=pattern)
        return replace(
            self.enroll_clips(found.clips, skip_bad=skip_bad, settings=found.settings), skipped=found.skipped
        )

    def enroll_clips(
        self,
        clips: Iterable[Clip],
        *,
        sample_rate: float | None = None,
        split: bool = False,
        skip_bad: bool = False,
        settings: Mapping[str, Any] | None = None,
    ) -> Enrollment:
        """Add labelled recordings in one transaction. Unless `skip_bad`, one that is refused stops them all.

        `settings` are those of the export that the clips come from. They stand in for the defaults of a new library.
        """
        if not (clips := list(clips)):
            raise SettingError("There is nothing to enroll. Give at least one recording.")
        exported = parse_export_settings(settings) if settings else None
        if exported and self.library.get_settings():
            clips = keep_stricter_sensitivity(clips, exported, self.settings)
        front_end = self._loader.get_settings(exported).front_end
        typed_clips, recorded_clips = ([clip for clip in clips if bool(clip.typed) == kind] for kind in (True, False))
        if typed_clips:
            require_learned(front_end)
        prepared, failed = prepare_clips(
            recorded_clips, front_end, sample_rate=sample_rate, split=split, progress=self._progress
        )
        if failed and not (skip_bad and (prepared or typed_clips)):
            raise EnrollmentError.from_failures(failed)
        with self.library.writing():
            self._loader.initialize_settings(exported)
            typed = intake.store_typed(self.library, typed_clips, skip_bad=skip_bad)
            enrollment = intake.store_recordings(
                self.library, get_cache_key(front_end), prepared, failed, skip_bad=skip_bad
            )
            store_summaries(self.library, front_end, (take for _, take in prepared))
        added, repeated = enrollment.added + typed.added, enrollment.repeated + typed.repeated
        return replace(enrollment, added=added, repeated=repeated, failed=enrollment.failed + typed.failed)

    def vet(self, word: str, audio: Audio, *, sample_rate: float | None = None) -> list[Finding]:
        """Say what would be wrong with a recording as a take of this word, without enrolling it."""
        can_judge = not (self.settings.classic or all(known.negative for known in self.words()))
        return vet_recording(
            self._create_judge() if can_judge else None, word, read_recording(audio, sample_rate=sample_rate)
        )

    def check(self, takes: Iterable[Take] | None = None) -> list[Finding]:
        """Look for takes and words that will cost accuracy: among these takes, or in the whole library."""
        templates, takes = self.load_templates(), self.takes() if takes is None else list(takes)
        if templates.settings.classic:
            return diagnose_recordings(templates.words, takes, self.recording, self._progress)
        return diagnose_library(self._create_judge(), takes, self.recording, self._progress)

    def words(self) -> list[Word]:
        return self._loader.list_words()

    def takes(self, word: str | None = None) -> list[Take]:
        """List the takes of one word, or of all."""
        return self.library.list_takes(word)

    def take(self, number: int) -> Take:
        return self.library.get_take(number)

    def digests(self) -> dict[int, str]:
        """Identify the sound of every take, by its number. Unlike the number, a digest holds in any library."""
        return self.library.get_digests()

    def recording(self, take: int) -> Recording:
        """Return a take's sound, as it was enrolled."""
        return self.library.read_recording(take)

    def remove(self, word: str, *, take: int | None = None) -> list[Take]:
        """Delete a word, or one take of it. Return the takes that were deleted."""
        return self.library.remove_word(word, None if take is None else [take])

    def rename(self, old: str, new: str) -> None:
        self.library.rename_word(old, new)

    def move(self, take: int, word: str) -> Take:
        """Make a take one of another word, which may be new. It keeps its number."""
        return self.library.move_take(take, word)

    def backup(self, file: str | os.PathLike[str]) -> None:
        """Copy the library to a new file, consistently, even while it is in use."""
        write_backup(self.library, Path(file))

    def restore(self, file: str | os.PathLike[str]) -> Path | None:
        """Replace the library with a backup. Return the path that the old library is kept at, if there was one."""
        return restore_backup(self.library, Path(file))

    def export(self, folder: str | os.PathLike[str]) -> list[Path]:
        """Write every take into a new or empty folder, which `enroll_from` reads. Return the WAV files."""
        return export_library(self.library, Path(folder))

    @property
    def settings(self) -> Settings:
        """The settings in force: the library's, with this object's overrides."""
        return self._loader.get_settings()

    def configure(
        self,
        *,
        features: str | None = None,
        rule: str | None = None,
        window: str | None = None,
        radius: int | None = None,
        norm: str | None = None,
        sensitivity: float | None = None,
        classic: bool | None = None,
        neighbours: int | None = None,
        max_distance: float | None = None,
        **analysis: float | None,
    ) -> Settings:
        """Store settings in the library. New features are made from the recordings before anything changes.

        A change of `classic` resets the settings that are not given. `max_distance=math.inf` removes the limit.
        """
        changes = {"features": features, "rule": rule, "window": window, "radius": radius, "norm": norm}
        decision = {
            "sensitivity": sensitivity,
            "classic": classic,
            "neighbours": neighbours,
            "max_distance": max_distance,
        }
        return self._loader.configure(changes | decision | analysis)

    def set_sensitivity(self, word: str, sensitivity: float | None) -> None:
        """Store a sensitivity for one word. None lets it follow the library's again."""
        if sensitivity is not None:
            check_sensitivity(sensitivity)
        self.library.set_sensitivity(word, sensitivity)

    def load_templates(self) -> Templates:
        """Return the library as it now is, in memory; or as it last was, while another process has it locked."""
        return self._loader.get_vocabulary().templates

    def get_verifier(self) -> Verifier:
        """Do as `load_templates`, with the network and the confidence. It raises under `classic`."""
        return self._wrap_vocabulary(self._loader.get_vocabulary())

    def _create_job(self, sample_rate: float | None, top: int, reject: bool) -> Callable[[Audio], Match]:
        """Bind the library's current words to a function that recognizes one recording."""
        _check_top(top)
        vocabulary = self._loader.get_vocabulary()
        if vocabulary.templates.settings.classic:
            recognize = partial(recognize_classic, vocabulary.templates)
        else:
            recognize = partial(recognize_recording, self._wrap_vocabulary(vocabulary))
        return lambda audio: recognize(read_recording(audio, sample_rate=sample_rate), top=top, reject=reject)

    def _get_stream_templates(self) -> Templates:
        return self._loader.get_stream_vocabulary().templates

    def _get_stream_verifier(self) -> Verifier:
        return self._wrap_vocabulary(self._loader.get_stream_vocabulary())

    def _wrap_vocabulary(self, vocabulary: Vocabulary) -> Verifier:
        if vocabulary.templates.settings.classic:
            raise SettingError(
                "With classic=True only isolated words are recognized: commands, connected words and a stream that "
                "has already begun need the default mode. Use --no-classic, or `recognizer configure --no-classic`."
            )
        if (verifier := self._verifier) is None or verifier.vocabulary is not vocabulary:
            self._verifier = verifier = Verifier(vocabulary, load_models())
        return verifier

    def _create_judge(self) -> Judge:
        verifier = self.get_verifier()
        return Judge(verifier.vocabulary.learned, verifier.compute_take_confidence)


def _check_top(top: int) -> None:
    if not isinstance(top, int) or top < 1:
        raise SettingError(f"The number of candidates is {top!r}. Give 1 or more.")
