"""Reads files, pipes and arrays as samples. FFmpeg decodes every format, whatever the file's extension."""

import io
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import ArrayLike

from recognizer.audio import headers
from recognizer.audio.channels import select_speech_channel
from recognizer.audio.ffmpeg import check_duration, decode_file
from recognizer.audio.readers import PipeReader
from recognizer.audio.recording import Recording, Samples, convert_to_channels, convert_to_floats, validate_sample_rate
from recognizer.errors import AudioError, SettingError

type File = str | os.PathLike[str] | IO[bytes]
type Audio = File | Recording | ArrayLike

MAX_FILE_S = 300
_MAX_SAMPLES = 60_000_000  # a small compressed file with many channels could otherwise exhaust the memory


def is_file(audio: object) -> bool:
    return isinstance(audio, str | os.PathLike) or hasattr(audio, "read")


def get_source_name(audio: object) -> str:
    """Return the name of an input, for messages."""
    if isinstance(audio, Recording):
        return audio.source
    name = audio if isinstance(audio, str | os.PathLike) else getattr(audio, "name", None)
    if isinstance(name, str | os.PathLike):
        return os.fsencode(name).decode(errors="replace").replace("<stdin>", "standard input")
    return "the audio"


def create_no_samples_error(source: str) -> AudioError:
    return AudioError(f"There are no samples in {source}. Record or export it again.")


def read_recording(audio: Audio, *, sample_rate: float | None = None) -> Recording:
    """Read at most `MAX_FILE_S` seconds of sound.

    Args:
        audio: A path, a binary file or pipe, or an array.
        sample_rate: In Hz. Arrays need it; files carry their own.
    """
    if isinstance(audio, Recording):
        return audio
    source = get_source_name(audio)
    interleaved, sample_count, rate = bytearray(), 0, 0  # grows in place; concatenation would double the memory
    for channels, rate in decode_chunks(audio, sample_rate=sample_rate, max_s=MAX_FILE_S):
        sample_count += channels.shape[1]
        check_duration(sample_count / rate, MAX_FILE_S, source)
        if sample_count * len(channels) > _MAX_SAMPLES:
            raise AudioError(
                f"Cannot use {source}: its {len(channels)} channels at {rate:,} Hz hold more than {_MAX_SAMPLES:,} "
                "samples. Export one channel at 48 kHz, or find the words in it with `recognizer spot`.",
                kind="too-long",
            )
        interleaved += np.ravel(channels, order="F").data
    if not sample_count:
        raise create_no_samples_error(source)
    return Recording(
        select_speech_channel(np.frombuffer(interleaved, np.float32).reshape(sample_count, -1).T, rate), rate, source
    )


def decode_chunks(
    audio: Any, *, sample_rate: float | None = None, max_s: float = np.inf
) -> Iterator[tuple[Samples, int]]:
    """Yield samples as they are decoded: arrays of shape (channels, n), each with the sample rate."""
    source = get_source_name(audio)
    if isinstance(audio, Recording):
        yield audio.samples[None], audio.sample_rate
    elif not is_file(audio):
        yield convert_to_channels(audio, source), validate_sample_rate(sample_rate, source)
    else:
        with _open_binary(audio, source) as (file, stack):
            yield from decode_file(file, _read_head(file, source), source, max_s, stack)


def decode_raw_chunks(file: Any, sample_rate: float | None) -> Iterator[tuple[Samples, int]]:
    """Like `blocks`, for a path or pipe of headerless samples: 16-bit, little-endian, one channel.

    If the input has a header, the header takes precedence over `sample_rate`.
    """
    source = get_source_name(file)
    rate, data = validate_sample_rate(sample_rate, source), b""
    with _open_binary(file, source) as (binary_file, stack):
        head = binary_file.read(headers.HEAD_BYTES)
        if headers.has_signature(head) or source.lower().endswith(headers.SYNC_WORD_SUFFIXES):
            yield from decode_file(binary_file, head, source, np.inf, stack)
            return
        pipe = PipeReader(binary_file, head)
        while chunk := pipe.read(2**16):
            data += chunk
            yield convert_to_floats(np.frombuffer(data, "<i2", len(data) // 2)[None], source), rate
            data = data[len(data) // 2 * 2 :]


@contextmanager
def _open_binary(file: Any, source: str) -> Iterator[tuple[IO[bytes], ExitStack]]:
    if isinstance(file, io.TextIOBase) or getattr(file, "closed", False):
        raise SettingError(f"Cannot read {source}: it is closed, or open as text. Open it in binary mode, with 'rb'.")
    if "\0" in source:
        raise AudioError(f"Cannot read {source!r}: a path cannot contain a NUL character. Check the path.")
    try:
        with ExitStack() as stack:
            yield file if hasattr(file, "read") else stack.enter_context(Path(file).open("rb")), stack
    except OSError as error:
        raise AudioError(f"Cannot read {source}: {error.strerror or error}. Check the path.") from error


def _read_head(file: IO[bytes], source: str) -> bytes:
    if getattr(file, "seekable", bool)():
        file.seek(0)
    head = file.read(headers.HEAD_BYTES)
    if not head:
        raise AudioError(f"Cannot read {source}: it is empty. Record or export it again.")
    return head
