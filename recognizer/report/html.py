"""Template rendering and data URLs, for the self-contained HTML pages."""

import base64
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from recognizer.audio.recording import SAMPLE_RATE, Recording


def render_template(template: str, **values: Any) -> str:
    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters["percent"] = "{:.1%}".format
    return environment.get_template(template).render(values)


def create_data_url(media_type: str, data: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"


def create_audio_url(recording: Recording) -> str:
    """Encode a recording in 16 bits at `SAMPLE_RATE`, normalized to a fixed peak."""
    samples = np.round(recording.condition_samples() * 24000) / np.float32(32768)
    return create_data_url("audio/wav", Recording(samples, SAMPLE_RATE, "").to_wav())
