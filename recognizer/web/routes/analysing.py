"""The alignment picture, the comparison of constraints, and its report. Matplotlib is imported on use."""

import threading
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Response
from fastapi.responses import HTMLResponse
from pydantic import ValidationError

from recognizer.api import Recognizer
from recognizer.audio.decode import read_recording
from recognizer.errors import CorpusError, SettingError
from recognizer.evaluation import Evaluation, evaluate
from recognizer.library.records import Word
from recognizer.recognition.results import Match
from recognizer.web import schemas
from recognizer.web.inputs import AUDIO_BODY, Served, Upload
from recognizer.web.responses import BASE_POLICY, NotFoundError
from recognizer.web.service import Comparison
lazy from recognizer.report.explanation import draw_explanation
lazy from recognizer.report.figures import encode_figure
lazy from recognizer.report.page import render_report

# The report is one file with its styles, charts and sounds inside, and no script.
_REPORT_POLICY = f"{BASE_POLICY}; form-action 'none'; style-src 'unsafe-inline'; img-src data:; media-src data:"
_drawing = threading.Lock()  # Matplotlib's fonts and caches are not safe in threads
_comparing = threading.Lock()  # one comparison fills every core

router = APIRouter(tags=["analysis"])


@router.post(
    "/explain", response_class=Response, responses={200: {"content": {"image/png": {}}}}, openapi_extra=AUDIO_BODY
)
def explain(
    served: Served,
    audio: Upload,
    match: Annotated[str | None, Query(description="The answer to draw, as JSON. By default, the file's own.")] = None,
) -> Response:
    """Draw how an audio file aligns with the nearest word and with the runner-up."""

    recording = read_recording(audio)
    decision = served.recognizer.recognize(recording) if match is None else _parse_match(match)
    for candidate in decision.candidates[:2]:
        served.take(candidate.take)
    with _drawing:
        picture = encode_figure(draw_explanation(served.recognizer, recording, decision), ".png")
    return Response(picture, media_type="image/png")


def _parse_match(text: str) -> Match:
    try:
        return schemas.Match.model_validate_json(text).as_record()
    except ValidationError as error:
        raise SettingError("The parameter 'match' cannot be used. Send an answer of /api/recognize.") from error


@router.post("/comparison")
def compare(
    served: Served, classic: Annotated[bool | None, Query(description="By default, the library's mode.")] = None
) -> list[schemas.Score]:
    """Rank constraints on the library's own takes, best first. `PATCH /api/settings` applies one."""
    with _comparing:
        words, takes = served.recognizer.words(), served.recognizer.takes()
        settings = served.recognizer.settings
        if settings.classic if classic is None else classic:
            evaluation = _compare_classic(served.recognizer)
        else:
            evaluation = evaluate(served.recognizer, classic=False, curves=True)
        scores = [schemas.Score(**score.as_dict()) for score in evaluation.scores]
        summary = schemas.Comparison(scores=scores, left_out=_list_skipped(evaluation, words))
        served.comparison = Comparison(evaluation, summary, takes, settings)
    return scores


def _compare_classic(recognizer: Recognizer) -> Evaluation:
    windows = ["none", "sakoe-chiba", "parallelogram"]
    sweep = partial(evaluate, classic=True, rules=["basic", "symmetric-p1"], windows=windows, radii=[5, 10, 20])
    try:
        return sweep(recognizer, curves=True, open_set=True)  # to suggest the max_distance that listening requires
    except CorpusError:  # too few takes for an open set
        return sweep(recognizer, curves=True)


def _list_skipped(evaluation: Evaluation, words: list[Word]) -> schemas.LeftOut:
    asked = {spoken for spoken, _ in evaluation.count_confusions()}
    return schemas.LeftOut(
        negatives=[word.word for word in words if word.negative],
        lone=[word for word in evaluation.dataset.words if word not in asked],
        unusable=[failure.file for failure in evaluation.dataset.failures],
    )


@router.get("/comparison/report", response_class=HTMLResponse)
def report(served: Served) -> HTMLResponse:
    """Give the latest comparison as one page, with charts and the worst mistakes."""

    if served.comparison is None:
        raise NotFoundError("There is no report since the server started. Compare the constraints first.")
    if not (comparison := served.valid_comparison()):
        raise NotFoundError("The report is out of date: the library has changed. Compare the constraints again.")
    with _drawing:
        return HTMLResponse(render_report(comparison.evaluation), headers={"content-security-policy": _REPORT_POLICY})
