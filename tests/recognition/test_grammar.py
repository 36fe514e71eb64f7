"""The listener under a grammar of a wake word and its commands."""

import numpy as np
import pytest

from recognizer.recognition.grammar import Phrase, Role, Sentence, Series, Slot, create_command_grammar
from tests.sounds import RATE, get_unknown_path, list_take_paths, mix_with_noise, read_samples, read_word

BUTTON = Slot("button", ((Phrase(("next",)), 1), (Phrase(("repeat",)), 2)))


def create_command(*items, **options):
    return Sentence(Series(tuple(Phrase((item,)) if isinstance(item, str) else item for item in items)), **options)


COMMANDS = [create_command("Music", BUTTON), create_command("open")]
WAKING = create_command_grammar(COMMANDS, wake=["coffee"], awake_s=4, sleep=["cancel"], resume=["lights on"])


def create_sound(*parts):
    """A part is a known word, "?" for an unknown one, samples, or seconds of pause."""
    sounds = {"?": read_samples(get_unknown_path("garden"))[4000:-4000]}
    return mix_with_noise(
        0.5,
        *(
            (sounds.get(part) if part in sounds else read_word(part)) if isinstance(part, str) else part
            for part in parts
        ),
        0.6,
    )


def list_events(words, grammar, *parts, refused=False):
    engine = words.decode(RATE, grammar, refused=refused)
    return engine.feed(create_sound(*parts)) + engine.flush()


def describe_events(words, grammar, *parts):
    """Name each event by its command's words, or else by the state that it leads to."""
    return [
        " ".join(match.word for match in event.matches)
        if event.sentence and event.sentence.role == Role.COMMAND
        else event.state
        for event in list_events(words, grammar, *parts)
    ]


@pytest.mark.parametrize("pause_s", [0, 0.2, 1])
def test_a_command_follows_its_wake_word_with_or_without_pauses(pause_s, words):
    assert describe_events(words, WAKING, "coffee", pause_s, "music", pause_s, "repeat") == ["awake", "music repeat"]


def test_slot_values_are_read_off_the_path(words):
    assert list_events(words, WAKING, "coffee", "music", "repeat")[-1].outputs == (("button", 2),)


def test_awake_s_limits_when_a_command_begins_and_restarts_after_each(words):
    parts = "open", 2, "coffee", 3.5, "music", 1.2, "next", 3.5, "open", 4.6, "open"
    assert describe_events(words, WAKING, *parts) == ["awake", "music next", "open", "idle"]


@pytest.mark.parametrize("gap_s", [0, 0.25])
@pytest.mark.parametrize(
    "text",
    [
        "? open",
        "open ?",
        "? music next",
        "music ? next",
        "music next ?",
        "music ?",
        "music help next",
        "open help",
        "music",
    ],
)
def test_other_speech_in_or_beside_a_command_refuses_all_of_it(text, gap_s, words):
    parts = [part for word in text.split() for part in (gap_s, word)]
    grammar = create_command_grammar(COMMANDS, wake=["coffee"])
    wake, refusal = list_events(words, grammar, "coffee", *parts, 1.2, refused=True)
    assert (wake.sentence.role, refusal.sentence, refusal.matches[0].word) == (Role.WAKE, None, None)


def test_a_refusal_names_the_known_word_that_is_out_of_place(words):
    [match] = list_events(words, create_command_grammar(COMMANDS), "music", 0.2, "help", 0.2, "next", refused=True)[
        0
    ].matches
    assert (
        match.nearest == "help" and "inside the command 'music next'" in match.reason and "not allowed" in match.reason
    )


def test_quiet_talk_after_a_command_with_no_wake_word_is_no_refusal(words):
    grammar, talk = (
        create_command_grammar(COMMANDS),
        np.tile(read_samples(get_unknown_path("banana", "ljspeech"))[3000:-3000], 8),
    )
    command = create_sound(0.5, "music", "next", 1.5)
    engine = words.decode(RATE, grammar, refused=True)
    events = engine.feed(command + 0.05 * talk[: len(command)]) + engine.flush()
    assert [[match.word for match in event.matches] for event in events] == [["music", "next"]]


def test_a_command_is_heard_again_after_a_refusal(words):
    assert describe_events(words, WAKING, "coffee", "music", "?", 1.9, "open") == ["awake", "open"]


def test_quiet_talk_does_not_refuse_a_command(words):
    talk = np.concatenate(
        [read_samples(get_unknown_path(name, "ljspeech"))[3500:-3500] for name in ("banana", "magazine", "tomorrow")]
    )
    sound = create_sound(1.5, "coffee", 0.3, "music", 0.4, "next", 2)
    engine = words.decode(RATE, WAKING)
    assert [len(event.matches) for event in engine.feed(sound + 0.15 * np.resize(talk, len(sound)))] == [1, 2]


@pytest.mark.parametrize(("pause_s", "expected"), [(1.5, []), (3, ["music next"])])
def test_pause_s_is_the_longest_pause_inside_a_command(pause_s, expected, words):
    assert describe_events(words, create_command_grammar(COMMANDS, pause_s=pause_s), "music", 2.5, "next") == expected


def test_it_sleeps_until_it_is_told_to_resume(words):
    parts = "cancel", 1, "coffee", 0.3, "open", 1, "lights on", 1, "coffee", 0.3, "open"
    assert describe_events(words, WAKING, *parts) == ["asleep", "idle", "awake", "open"]


def test_a_command_wins_over_its_prefix_even_if_its_last_word_begins_another(words):
    grammar = create_command_grammar([create_command("music"), create_command("next", "help"), *COMMANDS])
    assert describe_events(words, grammar, "music", 0.5, "next", 2, "music", 2, "open") == [
        "music next",
        "music",
        "open",
    ]


def test_commands_may_follow_each_other_at_once(words):
    assert describe_events(words, WAKING, "coffee", "open", 0.1, "music", "next") == ["awake", "open", "music next"]


def test_the_grammar_decides_between_homophones(words):
    words.enroll("nekst", *(read_samples(path) * 0.9 for path in list_take_paths("next")), sample_rate=RATE)
    grammar = create_command_grammar([create_command("open", "nekst", BUTTON)])
    assert describe_events(words, grammar, "open", "next", "next") == ["open nekst next"]


def test_a_command_that_nothing_extends_is_reported_within_800_ms(words):
    events = words.decode(RATE, create_command_grammar(COMMANDS)).feed(mix_with_noise(0.5, read_word("open"), 0.8))
    assert len(events) == 1


def test_chunk_sizes_never_change_the_events(words):
    sound, results = create_sound("coffee", "music", 0.3, "next", 1, "open", "?", 2, "open"), []
    for size in (len(sound), 97, 5000):
        engine = words.decode(RATE, WAKING, refused=True)
        results.append(
            [event for first in range(0, len(sound), size) for event in engine.feed(sound[first : first + size])]
            + engine.flush()
        )
    assert results[0] == results[1] == results[2] and len(results[0]) == 4


def test_another_grammar_keeps_it_asleep(words):
    engine = words.decode(RATE, WAKING)
    engine.feed(mix_with_noise(0.5, read_word("cancel"), 1))
    engine.grammar = create_command_grammar(COMMANDS, sleep=["cancel"], resume=["lights on"])
    assert engine.feed(mix_with_noise(read_word("open"), 1)) == [] and engine.state == "asleep"


def test_another_grammar_in_mid_utterance_does_not_forget_its_beginning(words):
    engine, sound = words.decode(RATE, create_command_grammar(COMMANDS)), create_sound("?", 0.4, "open", 1)
    engine.feed(sound[: int(1.4 * RATE)])
    engine.grammar = create_command_grammar(COMMANDS[::-1])
    assert engine.feed(sound[int(1.4 * RATE) :]) + engine.flush() == []


def test_only_the_active_mode_is_heard(words):
    editing = frozenset(["editing"])
    commands = [create_command("open", set_mode="editing"), create_command("close", modes=editing, set_mode="default")]
    parts = "close", 2, "open", 1, "close", 1, "close"
    assert describe_events(words, create_command_grammar(commands), *parts) == ["open", "close"]


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        (("close", 1, "help"), ["confirming", "close"]),
        (("close", 0.1, "help"), ["confirming", "close"]),
        (("close", 1, "?", 2, "help"), ["confirming", "awake"]),
        (("close", 1, "?", 0.5, "help", 2), ["confirming", "awake"]),
        (("close", 0.2, "?", 0.2, "help"), []),
        (("close", 1, "open", 1, "help"), ["confirming", "awake", "open"]),
        (("close", 5.5, "help"), ["confirming", "awake"]),
        (("help",), []),
    ],
    ids=str,
)
def test_a_command_waits_for_its_confirmation_and_anything_else_cancels_it(parts, expected, words):
    grammar = create_command_grammar([create_command("close", confirm=Phrase(("help",))), *COMMANDS])
    assert describe_events(words, grammar, *parts) == expected
