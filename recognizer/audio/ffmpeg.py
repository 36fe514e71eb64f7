"""Decodes an open file with FFmpeg, through PyAV, and detects truncation."""

from collections.abc import Iterator
from contextlib import ExitStack
from typing import IO, Any, cast

import numpy as np
lazy import av

from recognizer.audio import headers
from recognizer.audio.readers import create_reader
from recognizer.audio.recording import Samples, convert_to_floats, validate_sample_rate
from recognizer.errors import AudioError

_MP3_TOLERANCE_S = 0.15  # the encoder's padding: two frames, at the lowest rate
_HEADER_TOLERANCE_BYTES = 64  # writers disagree on whether the declared size includes the header
# No protocols: a playlist with an audio extension must not open other files or the network.
_OPTIONS = {"protocol_whitelist": "none"}
_SHORT_PROBE_OPTIONS = {"max_probe_packets": "1", "analyzeduration": "1"}


def decode_file(
    file: IO[bytes], head: bytes, source: str, max_s: float, stack: ExitStack
) -> Iterator[tuple[Samples, int]]:
    reader: Any = create_reader(file, head, source, stack)
    layout, sample_count = None, 0
    options = _OPTIONS if headers.lacks_track_list(head) else _OPTIONS | _SHORT_PROBE_OPTIONS
    try:
        container = stack.enter_context(av.open(reader, "r", options=options))
        stream = _select_audio_stream(container, head, source)
        declared_s = _get_declared_duration(container, stream)
        for frame in _decode_frames(container, stream):
            channels = _extract_channels(frame, source)
            layout = layout or (len(channels), validate_sample_rate(frame.sample_rate, source))
            if layout != (len(channels), frame.sample_rate):
                raise AudioError(
                    f"The format of {source} changes midway, from {layout[0]} channels at {layout[1]:,} Hz to "
                    f"{len(channels)} at {frame.sample_rate:,} Hz. Export it again in one format."
                )
            sample_count += frame.samples
            check_duration(declared_s, max_s, source)
            yield channels, frame.sample_rate
    except av.FFmpegError as error:
        raise AudioError(
            f"Cannot decode {source}: it is not audio, or is damaged or unfinished. Record or export it again."
        ) from error
    if not layout:
        return
    tolerance_s = _MP3_TOLERANCE_S if container.format.name == "mp3" else 0.5 / layout[1]
    if (
        sample_count / layout[1] < declared_s - tolerance_s
        or reader.size + _HEADER_TOLERANCE_BYTES < headers.parse_declared_size(head)
        or (head.startswith(b"OggS") and hasattr(reader, "seek") and headers.ends_inside_ogg_page(file, reader.size))
    ):
        raise AudioError(f"Cannot use {source}: it is cut off, shorter than its header says. Copy or export it again.")


def _get_declared_duration(container: av.container.InputContainer, stream: av.AudioStream) -> float:
    """Return the duration that the header declares, in seconds, or 0 if FFmpeg only estimates it."""
    duration_s = float((stream.duration or 0) * (stream.time_base or 0))
    if container.format.name == "mp3":
        # Only an encoder's tag gives a start time. FFmpeg ignores its length in concatenated files, and then
        # estimates from the first frame's bit rate; a length that would fill the file may be such an estimate.
        size = container.size or 0  # a pipe has none
        fills_file = abs(duration_s * (stream.codec_context.bit_rate or 0) / 8 - size) < size / 50
        return duration_s if stream.start_time and not fills_file else 0
    return duration_s if container.format.name == "flac" else 0


def _select_audio_stream(container: av.container.InputContainer, head: bytes, source: str) -> av.AudioStream:
    if not container.streams.audio:
        raise AudioError(f"There is no sound track in {source}. Export it again with its audio.")
    stream = max(container.streams.audio, key=lambda track: bool(track.disposition & track.disposition.default))
    if stream.codec_context is None:
        raise AudioError(f"Cannot decode {source}: its encoding is unknown. Export it as WAV or FLAC.")
    if head.startswith(b"RIFX") and stream.codec_context.name not in ("pcm_s16be", "pcm_u8"):
        raise AudioError(f"Cannot decode {source}: it is big-endian WAV (RIFX). Export it as plain WAV or FLAC.")
    stream.codec_context.thread_count = 1
    return stream


def _decode_frames(container: av.container.InputContainer, stream: av.AudioStream) -> Iterator[av.AudioFrame]:
    for packet in container.demux(stream):
        try:
            yield from packet.decode()
        except av.InvalidDataError:
            if container.format.name != "mp3":  # MP3 may have tags between its frames
                raise


def _extract_channels(frame: av.AudioFrame, source: str) -> Samples:
    if frame.format.name == "s64":  # PyAV has no array type for s64; the upper 32 bits exceed float32's precision
        values = np.frombuffer(cast(bytes, frame.planes[0]), "<i4", 2 * frame.samples * frame.layout.nb_channels)[1::2]
    else:
        values = frame.to_ndarray()
    return convert_to_floats(values if frame.format.is_planar else values.reshape(frame.samples, -1).T, source)


def check_duration(duration_s: float, max_s: float, source: str) -> None:
    if duration_s > max_s:
        raise AudioError(
            f"Cannot use {source}: it lasts more than {max_s / 60:g} minutes. "
            "Cut it shorter, or find the words in it with `recognizer spot`.",
            kind="too-long",
        )
