"""The hits of a search as one self-contained HTML page."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from recognizer.audio.decode import get_source_name
from recognizer.audio.recording import Recording
from recognizer.report.html import create_audio_url, render_template
from recognizer.retrieval import Hit, Hits
from recognizer.retrieval.exports import CLIP_MARGIN_S, get_relative_names, group_by_file, iter_excerpts

CONTEXT_S = 1.5
_BAR_COUNT = 160


def render_hits(hits: Hits, word: str, examples: Sequence[Recording]) -> str:
    # The page may be shared, and directory names are private.
    names = get_relative_names([*hits.durations, *(failure.file for failure in hits.failed)])
    rows = {
        rank: _create_row(hit, start_s, excerpt)
        for rank, hit, start_s, excerpt in iter_excerpts(group_by_file(hits), CONTEXT_S)
    }
    return render_template(
        "hits.html",
        word=word,
        examples=list(map(create_audio_url, examples)),
        searched=len(hits.durations),
        duration=format_time(sum(hits.durations.values())),
        failed=[get_source_name(names[failure.file]) for failure in hits.failed],
        rows=[rows[rank] | {"file": get_source_name(names[hit.file])} for rank, hit in enumerate(hits, 1)],
        bars=_BAR_COUNT,
    )


def format_time(seconds: float) -> str:
    """Format a time as a media player does: 1:02:03.4, or 2:03.4."""
    minutes, tenths = divmod(round(10 * seconds), 600)
    hours = f"{minutes // 60}:{minutes % 60:02}" if minutes >= 60 else minutes
    return f"{hours}:{tenths / 10:04.1f}"


def _create_row(hit: Hit, start_s: float, context: Recording) -> dict[str, Any]:
    start, end = hit.start - start_s, hit.end - start_s
    peaks = np.array([part.max(initial=0) for part in np.array_split(np.abs(context.samples), _BAR_COUNT)])
    heights = np.maximum(1, 20 * peaks / (peaks.max() or 1))
    return {
        "time": format_time(hit.start),
        "distance": hit.distance,
        "outline": "".join(f"M{bar}.5 {-height:.0f}V{height:.0f}" for bar, height in enumerate(heights)),
        "left": round(_BAR_COUNT * start / context.duration_s, 1),
        "width": round(_BAR_COUNT * (end - start) / context.duration_s, 1),
        "context": create_audio_url(context),
        "alone": create_audio_url(context.excerpt(start - CLIP_MARGIN_S, end + CLIP_MARGIN_S)),
    }
