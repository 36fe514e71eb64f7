"""`demo`."""

from pathlib import Path

import click

import recognizer as package
from recognizer.cli import options
from recognizer.cli.events import EventPrinter
from recognizer.cli.output import format_count, print_err, print_json
from recognizer.cli.recognizing import print_matches
from recognizer.library.corpus import list_audio_files, read_corpus
lazy from recognizer.api import Recognizer
lazy from recognizer.audio.decode import read_recording
lazy from recognizer.integrations.control import VoiceControl

# eSpeak NG's output, so that the demo runs without it.
_TYPED_PHONEMES = {"lights": "l ˈaɪ t s", "on": "ˈɔ n", "off": "ˈɔ f"}


def get_samples_directory() -> Path:
    """Find the bundled samples: a wheel has them inside the package, and a checkout beside it."""
    inside = Path(package.__file__).with_name("audio_samples")
    return inside if inside.is_dir() else inside.parent.with_name("audio_samples")


@click.command()
@options.as_json
def demo(as_json: bool) -> None:
    """Enroll and recognize the bundled samples, and hear a recorded and a typed command.

    They are synthetic speech. The library is kept in memory, so yours is not touched.
    """
    samples, recognizer = get_samples_directory(), options.open_library(None)
    added = recognizer.enroll_from(samples / "enroll").added
    print_err(
        f"Enrolled {format_count(len(added), 'take')} of {format_count(len(recognizer.words()), 'word')}, "
        "all synthetic speech."
    )
    print_err(
        "Now for new takes of them, and words that were never enrolled. The first run compiles for a few seconds."
    )
    spoken: dict[Path, str | None] = {Path(str(c.audio)): c.word for c in read_corpus(samples / "test").clips}
    spoken |= dict.fromkeys(list_audio_files(samples / "unknown")[0])
    matches = recognizer.recognize_many(spoken)
    names = [path.relative_to(samples).as_posix() for path in spoken]
    print_matches(recognizer, names, ([match] for match in matches), top=None, as_json=as_json)
    known = [match.word == word for match, word in zip(matches, spoken.values(), strict=True) if word]
    unknown = [match.word is None for match, word in zip(matches, spoken.values(), strict=True) if not word]
    print_err(f"Recognized {sum(known)} of {len(known)} known words; refused {sum(unknown)} of {len(unknown)} unknown.")
    print_err(
        "Now voice control, by commands.toml. Of the ten words in session.ogg, only a command after the wake word acts."
    )
    _demonstrate_voice_control(recognizer, samples, "commands.toml", as_json=as_json)
    print_err(
        f"Now the same sound, by typed.toml and a library with no recording. Typed: {', '.join(_TYPED_PHONEMES)}."
    )
    typed_words = options.open_library(None)
    for word, phonemes in _TYPED_PHONEMES.items():
        typed_words.enroll_typed(word, phonemes=phonemes)
    _demonstrate_voice_control(typed_words, samples, "typed.toml", as_json=as_json)
    print_err("Next, your own words: `recognizer type yes no` or `recognizer record yes no`, then `recognizer listen`.")


def _demonstrate_voice_control(recognizer: Recognizer, samples: Path, commands_name: str, *, as_json: bool) -> None:
    recording, messages = read_recording(samples / "session.ogg"), list[str]()
    with VoiceControl(
        recognizer, samples / commands_name, recording.sample_rate, dry_run=True, warn=messages.append
    ) as control:
        events = control.feed(recording.samples) + control.flush()
    if as_json:
        for event in events:
            print_json({"file": "session.ogg", **event.as_dict()})
    else:
        EventPrinter().print_commands(events)
    for message in messages:
        print_err(message)
