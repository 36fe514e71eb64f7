"""The slices and summaries that a library caches for its takes. Stale ones are computed again."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress

from recognizer.errors import LibraryError, RecognizerError
from recognizer.features import load_front_end
from recognizer.features.base import FrontEnd
from recognizer.features.extraction import StoredSlices, extract_slices, find_utterance, get_fingerprint
from recognizer.features.learned import Learned
from recognizer.library.cache import CacheKey, fetch_slices, store_slices
from recognizer.library.intake import PreparedRecording
from recognizer.library.store import Library
from recognizer.parallel import Progress, ignore_progress, map_catching_errors
from recognizer.vocabulary.summaries import PART_COUNT, REVISION, VALUE_COUNT, Summaries, summarize_slices
from recognizer.vocabulary.typed_words import create_typed_slices

_MIN_TAKES_FOR_SCAN = 1000  # fewer are looked up through the indexes


def get_cache_key(front_end: FrontEnd) -> CacheKey:
    return CacheKey(front_end.name, get_fingerprint(front_end))


def load_slices(
    library: Library, front_end: FrontEnd, takes: Mapping[int, str], progress: Progress = ignore_progress
) -> dict[str, StoredSlices]:
    """Return slices by digest: from the cache, or else made again from the recordings.

    Args:
        takes: Digests by number, as `Library.digests` gives them. One that has gone meanwhile is left out.
    """
    key, digests = get_cache_key(front_end), set(takes.values())
    cached = fetch_slices(library, key, digests if len(digests) < _MIN_TAKES_FOR_SCAN else None)
    slices_by_digest = {digest: slices for digest, slices in cached if digest in digests}
    missing = [digest for digest in takes.values() if digest not in slices_by_digest]

    def compute_slices(digest: str) -> StoredSlices | None:
        with library.reading():
            take = library.find_take_by_digest(digest)
            recording = take and not take.typed and library.read_recording(take.take)
        if take and take.typed:
            return create_typed_slices(take.typed, front_end)
        # A take that was accepted once stays usable, whatever a later endpointer makes of it.
        return extract_slices(front_end, find_utterance(front_end, recording, strict=False)) if recording else None

    computed = {}
    results = progress(
        map_catching_errors(compute_slices, missing), len(missing), f"Computing {front_end.name} features"
    )
    for digest, result in zip(missing, results, strict=True):
        if isinstance(result, RecognizerError):
            raise result
        if result is not None:
            computed[digest] = result
    if computed and library.exists():
        with suppress(LibraryError):  # a read-only library still recognizes
            store_slices(library, key, computed)
    return slices_by_digest | computed


def store_summaries(library: Library, front_end: FrontEnd, takes: Iterable[PreparedRecording]) -> None:
    """Keep the summaries of new takes, so that a large library opens without reading their slices."""
    if isinstance(front_end, Learned):
        store_slices(library, _get_summary_key(), {take.digest: summarize_slices(take.slices) for take in takes})


def load_summaries(library: Library, takes: Mapping[int, str], progress: Progress) -> Iterator[tuple[str, Summaries]]:
    """Do as `load_slices` for summaries, with the slices of only so many takes in memory at once."""
    front_end, missing = load_front_end("learned"), {digest: number for number, digest in takes.items()}
    for digest, summary in fetch_slices(
        library, _get_summary_key(), missing if len(missing) < _MIN_TAKES_FOR_SCAN else None
    ):
        if summary.shape == (PART_COUNT, VALUE_COUNT) and missing.pop(digest, None) is not None:
            yield digest, summary
    pending = [(number, digest) for digest, number in missing.items()]
    for first in range(0, len(pending), _MIN_TAKES_FOR_SCAN - 1):
        slices = load_slices(library, front_end, dict(pending[first : first + _MIN_TAKES_FOR_SCAN - 1]), progress)
        summaries = {digest: summarize_slices(take_slices) for digest, take_slices in slices.items()}
        with suppress(LibraryError):  # a read-only library still recognizes
            store_slices(library, _get_summary_key(), summaries)
        yield from summaries.items()


def _get_summary_key() -> CacheKey:
    return CacheKey("learned summary", f"{get_fingerprint(load_front_end('learned'))}-{REVISION}")
