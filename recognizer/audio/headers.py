"""Reads a file's format and declared length from its bytes, since FFmpeg reports no error for a truncated file."""

import re
from typing import IO

HEAD_BYTES = 64
_SIGNATURE = re.compile(
    rb"(RIFF|RIFX|RF64)....WAVE|FORM....AIF|....ftyp|fLaC|OggS|ID3|caff|riff|\.snd|#!AMR|NIST_1A|wvpk|"
    rb"\x1aE\xdf\xa3|\x30\x26\xb2\x75",  # Matroska, ASF
    re.DOTALL,
)
# These begin with a sync word, which raw samples often contain by chance.
SYNC_WORD_SUFFIXES = (".aac", ".ac3", ".flv", ".m2ts", ".mp2", ".mp3", ".mpg", ".mts", ".ts")
_UNKNOWN_32, _UNKNOWN_64 = 0x7F000000, 2**48  # programs that write to a pipe declare a length above these, or 0
_MATROSKA_SEGMENT = b"\x18\x53\x80\x67"
_OGG_PAGE, _OGG_HEADER_BYTES, _MAX_OGG_PAGE_BYTES = b"OggS\0", 27, 65_307


def has_signature(head: bytes) -> bool:
    """Return whether `head` starts a common audio format, rather than raw samples."""
    return bool(_SIGNATURE.match(head))


def may_have_trailing_index(head: bytes) -> bool:
    """Return whether the format is MP4 or CAF, which cannot be decoded from a pipe if the index is at the end."""
    return head[4:8] == b"ftyp" or head[:4] == b"caff"


def lacks_track_list(head: bytes) -> bool:
    """Return whether the format is an MPEG stream (TS, M2TS, PS) or FLV, whose tracks appear only in the packets."""
    return not has_signature(head) and (b"G" in (head[:1], head[4:5]) or head.startswith((b"\0\0\1\xba", b"FLV")))


def parse_declared_size(head: bytes) -> int:
    """Return the file size that the header declares, in bytes, or 0 if it declares none."""
    match head[:4]:
        case b"RIFF":
            size, unknown_size = int.from_bytes(head[4:8], "little"), _UNKNOWN_32
        case b"RIFX" | b"FORM":
            size, unknown_size = int.from_bytes(head[4:8]), _UNKNOWN_32
        case b".snd":
            size, unknown_size = int.from_bytes(head[8:12]), _UNKNOWN_32
        case b"RF64":
            size, unknown_size = int.from_bytes(head[20:28], "little"), _UNKNOWN_64
        case b"riff":  # Wave64
            size, unknown_size = int.from_bytes(head[16:24], "little"), _UNKNOWN_64
        case b"\x1aE\xdf\xa3" if field := head.partition(_MATROSKA_SEGMENT)[2]:
            # An EBML number: its leading zeros give its width, and all ones mean that it is unknown (RFC 8794).
            width = 9 - field[0].bit_length()
            unknown_size = 2 ** (7 * width) - 1
            size = int.from_bytes(field[:width]) & unknown_size
        case _:
            return 0
    return size if size < unknown_size else 0


def ends_inside_ogg_page(file: IO[bytes], size: int) -> bool:
    """Return whether the last page is truncated. Ogg declares each page's length, but no total (RFC 3533)."""
    file.seek(max(0, size - _MAX_OGG_PAGE_BYTES))
    _, capture_pattern, rest = file.read().rpartition(_OGG_PAGE)
    page = capture_pattern + rest
    if len(page) < _OGG_HEADER_BYTES:
        return bool(capture_pattern)
    table_end = _OGG_HEADER_BYTES + page[_OGG_HEADER_BYTES - 1]
    return bool(capture_pattern) and len(page) < table_end + sum(page[_OGG_HEADER_BYTES:table_end])
