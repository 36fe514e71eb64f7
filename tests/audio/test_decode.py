import io
import os
import threading
import tracemalloc

import av
import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

from recognizer import Recognizer, RecognizerError
from recognizer.audio.decode import read_recording
from recognizer.audio.recording import Recording
from recognizer.errors import AudioError
from tests.sounds import RATE, get_test_path, make_noise, make_silence, read_samples, read_word

WORD = read_samples(get_test_path("coffee"))


@pytest.fixture(scope="module")
def words(demo_library):
    """One recognizer for all tests, none of which may change its library."""
    with Recognizer(demo_library) as recognizer:
        yield recognizer


def save_audio(samples, rate=RATE, **options):
    file = io.BytesIO()
    soundfile.write(file, samples, rate, **{"format": "WAV"} | options)
    return file.getvalue()


def encode_audio(container, codec, rate, samples=WORD, **options):
    file = io.BytesIO()
    with av.open(file, "w", format=container, options=options) as output:
        stream = output.add_stream(codec, rate=rate, layout="mono")
        frame = av.AudioFrame.from_ndarray(soxr.resample(samples, RATE, rate)[None], format="flt", layout="mono")
        frame.sample_rate, frame.pts = rate, 0
        output.mux([*stream.encode(frame), *stream.encode(None)])
    return file.getvalue()


def open_pipe(data):
    reader, writer = os.pipe()

    def write():
        with os.fdopen(writer, "wb") as pipe:
            pipe.write(data)

    threading.Thread(target=write).start()
    return os.fdopen(reader, "rb")


WAV = save_audio(WORD)
FORMATS = {
    "u8": save_audio(WORD, subtype="PCM_U8"),
    "s24 at 96 kHz": save_audio(soxr.resample(WORD, RATE, 96_000), 96_000, subtype="PCM_24"),
    "floats scaled like integers": save_audio(WORD * 32768, subtype="DOUBLE"),
    "mu-law": save_audio(soxr.resample(WORD, RATE, 8000), 8000, subtype="ULAW"),
    "very quiet": save_audio(WORD * 1e-4, subtype="FLOAT"),
    "DC offset": save_audio(WORD / 4 + 0.5),
    "opposite polarity": save_audio(np.stack([WORD, -WORD], axis=1)),
    "one channel of eight": save_audio(np.outer(WORD, np.eye(8)[5])),
    "length unknown": WAV[:4] + b"\xff" * 4 + WAV[8:40] + b"\xff" * 4 + WAV[44:],
    "length zero": WAV[:4] + bytes(4) + WAV[8:40] + bytes(4) + WAV[44:],
    "flac": save_audio(WORD, format="FLAC"),
    "aiff": save_audio(WORD, format="AIFF"),
    "mp3": encode_audio("mp3", "mp3", 44_100),
    "m4a": encode_audio("ipod", "aac", 44_100),
    "webm": encode_audio("webm", "libopus", 48_000),
    "caf": encode_audio("caf", "alac", 44_100),
    "s64": encode_audio("wav", "pcm_s64le", RATE),
    "rf64": save_audio(WORD, format="RF64"),
    "w64": save_audio(WORD, format="W64"),
    "au": save_audio(WORD, format="AU"),
    "ogg": save_audio(WORD, format="OGG"),
    "m2ts": encode_audio("mpegts", "mp2", 48_000, mpegts_m2ts_mode="1"),
    "mpg": encode_audio("mpeg", "mp2", 48_000),
    "flv": encode_audio("flv", "mp3", 44_100),
}
BAD_FILES = {
    "empty": (b"", "empty"),
    "text": (b"these are not the samples you want\n" * 9, "not audio"),
    "playlist": (b"#EXTM3U\n#EXTINF:1,\nother.wav\n", "not audio"),
    "header only": (WAV[:44], "no samples"),
    "cut header": (WAV[:20], "damaged"),
    "cut data": (WAV[: len(WAV) // 2], "cut off"),
    "cut flac": (FORMATS["flac"][: len(FORMATS["flac"]) // 2], "cut off|damaged"),
    **{
        f"cut {audio_format}": (FORMATS[audio_format][: len(FORMATS[audio_format]) * 3 // 4], "cut off|no samples")
        for audio_format in ("mp3", "webm", "rf64", "w64", "au", "aiff")
    },
    "cut ogg": (save_audio(np.tile(WORD, 4), format="OGG")[:-900], "cut off"),
    "cut m4a": (FORMATS["m4a"][:2000], "unfinished"),
    "big-endian 24 bits": (save_audio(WORD, subtype="PCM_24", endian="BIG"), "RIFX"),
    "nan": (save_audio(np.where(WORD > 0.4, np.nan, WORD), subtype="FLOAT"), "NaN"),
    "zeros": (save_audio(make_silence(1)), "silent"),
    "hiss": (save_audio(make_noise(2)), "background"),
    "5 ms": (save_audio(WORD[5000:5080]), "5 ms"),
    "too long": (save_audio(np.zeros(301 * 8000), 8000, format="FLAC"), "more than 5 minutes"),
}


@pytest.mark.parametrize("audio_format", FORMATS)
def test_each_format_decodes_from_a_misnamed_file_and_from_a_pipe(audio_format, words, tmp_path):
    path = tmp_path / "rec-10:30.mp3"
    path.write_bytes(FORMATS[audio_format])
    with open_pipe(FORMATS[audio_format]) as pipe:
        assert words.recognize(path).word == words.recognize(pipe).word == "coffee"


@pytest.mark.parametrize("fault", BAD_FILES)
def test_bad_file_gets_one_line_with_its_name_and_the_cause(fault, words, tmp_path):
    data, cause = BAD_FILES[fault]
    (path := tmp_path / "take.wav").write_bytes(data)
    with pytest.raises(AudioError, match=cause) as caught:
        words.recognize(path)
    assert "take.wav" in str(caught.value) and "\n" not in str(caught.value)


@pytest.mark.parametrize(
    "array",
    [
        WORD.astype(np.float64),
        (WORD * 32767).astype(np.int16),
        (WORD * 127 + 128).astype(np.uint8),
        (WORD * 2.0**31 + 2**31).astype(np.uint32),
        (WORD * 32767 + 32768).astype(np.uint32),
        np.ma.masked_invalid(WORD),
        (WORD * 32767).astype(int).tolist(),
        WORD[:, None],
        np.stack([WORD * 0, WORD]),
    ],
    ids=["float64", "int16", "uint8", "uint32", "16 bits in uint32", "none masked", "list", "column", "channels first"],
)
def test_arrays_of_any_type_and_layout(array, words):
    assert words.recognize(array, sample_rate=RATE).word == "coffee"


@pytest.mark.parametrize(
    ("audio", "rate", "cause"),
    [
        (WORD, None, "sample_rate="),
        (WORD, 16, "16 Hz"),
        ([], RATE, "no samples"),
        (np.zeros((0, 2)), RATE, "no samples"),
        (np.zeros((2, 0)), RATE, "no samples"),
        (bytearray(WAV), RATE, "BytesIO"),
        (memoryview(WAV), RATE, "BytesIO"),
        (np.ma.masked_greater(WORD, 0.1), RATE, "masked"),
        (None, RATE, "Pass a path"),
        (WAV, None, "Pass a path"),
        (np.zeros((2, 2, 2)), RATE, "Pass a path"),
        ("no-such-file.wav", None, "No such file"),
        (".", None, "directory"),
        (io.StringIO("text"), None, "binary"),
    ],
    ids=range(14),
)
def test_invalid_argument_error_names_the_cause(audio, rate, cause):
    with pytest.raises(RecognizerError, match=cause):
        read_recording(audio, sample_rate=rate)


def test_empty_stereo_array_fails_alone_in_a_batch(words):
    stereo = np.stack([WORD, WORD], axis=1)
    matches = words.recognize_many([stereo, stereo[:0], stereo], sample_rate=RATE)
    assert [match.word for match in matches] == ["coffee", None, "coffee"] and "no samples" in matches[1].error


def test_default_track_is_used(words):
    file = io.BytesIO()
    with av.open(file, "w", format="matroska") as output:
        streams = [output.add_stream("flac", rate=RATE, layout="mono") for _ in range(2)]
        streams[1].disposition = av.stream.Disposition.default
        for stream, samples in zip(streams, (read_word("music"), WORD), strict=True):
            frame = av.AudioFrame.from_ndarray(samples[None], format="flt", layout="mono")
            frame.sample_rate, frame.pts = RATE, 0
            output.mux([*stream.encode(frame), *stream.encode(None)])
    assert words.recognize(file).word == "coffee"


@pytest.mark.parametrize("audio_format", ["flac", "u8", "m4a", "webm", "mp3"])
def test_file_with_a_header_is_never_read_as_raw(audio_format, words):
    with open_pipe(FORMATS[audio_format]) as pipe:
        assert [match.word for match in words.spot(pipe, sample_rate=8000, raw=True)] == ["coffee"]


def test_untagged_mp3_is_never_read_as_raw(words, tmp_path):
    (tmp_path / "word.MP3").write_bytes(save_audio(WORD, format="MP3"))
    assert [match.word for match in words.spot(tmp_path / "word.MP3", sample_rate=8000, raw=True)] == ["coffee"]


def test_concatenated_mp3_is_not_reported_as_truncated():
    part = save_audio(np.concatenate([make_silence(1), WORD]), format="MP3")
    assert read_recording(io.BytesIO(3 * part)).duration_s > 3 * (1 + len(WORD) / RATE)


def test_long_recording_is_enrolled_without_being_copied(library, tmp_path):
    words = Recognizer(library)
    rate, word = 192_000, soxr.resample(WORD, RATE, 192_000)
    samples = np.concatenate([np.zeros(70 * rate, np.float32), word, np.zeros(60 * rate, np.float32)])
    soundfile.write(tmp_path / "long.wav", samples, rate, "PCM_24")
    tracemalloc.start()
    try:
        (take,) = words.enroll("coffee", tmp_path / "long.wav").added
        assert tracemalloc.get_traced_memory()[1] < 2 * samples.nbytes
    finally:
        tracemalloc.stop()
    assert words.recognize(words.recording(take.take)).candidates[0].take == take.take


def test_endless_pipe_is_refused_at_the_limit():
    class Endless:
        sent = 0

        def read(self, size):
            header = FORMATS["length unknown"][self.sent : 44][:size]
            self.sent += len(header) or size
            return header or bytes(size)

    source = Endless()
    with pytest.raises(AudioError, match="5 minutes"):
        read_recording(source)
    assert source.sent < 310 * RATE * 2


@pytest.mark.parametrize("audio_format", ["u8", "flac", "mp3", "m4a", "webm", "aiff", "caf"])
def test_mutated_file_is_recognized_or_raises_audio_error(audio_format, words):
    rng, outcomes = np.random.default_rng(0), set()
    for _ in range(60):
        data = np.frombuffer(FORMATS[audio_format], np.uint8).copy()
        data[rng.integers(rng.choice([60, 600, len(data)]), size=3)] = rng.integers(256, size=3)
        try:
            outcomes.add(0 <= words.recognize(io.BytesIO(data.tobytes())).confidence <= 1)
        except AudioError:
            outcomes.add("refused")
    assert True in outcomes and False not in outcomes


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.floats(-4, 4, width=32) | st.integers(-32768, 32768).map(lambda n: n / 32768), min_size=1))
def test_wav_is_lossless(values):
    recording = Recording(np.array(values, np.float32), 8000, "values")
    assert read_recording(io.BytesIO(recording.to_wav())).digest() == recording.digest()


def test_tags_in_an_old_encoding_are_ignored(words):
    wav = io.BytesIO()
    with soundfile.SoundFile(wav, "w", RATE, 1, format="WAV") as file:
        file.title = "cafe au lait"
        file.write(read_word("coffee"))
    assert b"cafe" in wav.getvalue()
    assert words.recognize(io.BytesIO(wav.getvalue().replace(b"cafe", b"caf\xe9"))).word == "coffee"


@pytest.mark.parametrize(
    ("seconds", "rate", "channels", "cause"), [(7200, 8000, 1, "5 minutes"), (45, 192_000, 8, "8 channels")]
)
def test_small_file_that_decodes_to_a_huge_one_is_refused_in_bounded_memory(seconds, rate, channels, cause, tmp_path):
    with soundfile.SoundFile(tmp_path / "silence.flac", "w", rate, channels) as file:
        for _ in range(seconds):
            file.write(np.zeros((rate, channels), np.int16))
    assert (tmp_path / "silence.flac").stat().st_size < 300_000
    tracemalloc.start()
    try:
        with pytest.raises(AudioError, match=cause):
            read_recording(tmp_path / "silence.flac")
        assert tracemalloc.get_traced_memory()[1] < 300e6
    finally:
        tracemalloc.stop()
