"""An evaluation as one self-contained HTML page."""

from collections import Counter
from pathlib import Path
from typing import Any

from recognizer.evaluation.results import Evaluation, Mistake, Score
from recognizer.evaluation.scenes import SCENES
from recognizer.report import charts
from recognizer.report.figures import encode_figure
from recognizer.report.html import create_audio_url, create_data_url, render_template

_MAX_MISTAKES = 12
_MAX_MATRIX_WORDS = 40
_MAX_CLIP_S = 12


def render_report(evaluation: Evaluation) -> str:
    best = evaluation.best
    figures = {"Accuracy against time": charts.plot_accuracy_against_time(_select_comparable_scores(evaluation))}
    for condition in evaluation.list_swept_conditions():
        figures[f"Accuracy against {condition}"] = charts.plot_accuracy_by_condition(
            _select_comparable_scores(evaluation, condition), condition
        )
    if best.scenes:
        figures["Errors in simulated scenes"] = charts.plot_scene_errors(best.scenes)
    if evaluation.by_radius:
        label = f"radius of the window {best.settings.band_window} (slices)"
        figures["Accuracy against band radius"] = charts.plot_accuracy_curve(evaluation.by_radius, label)
    if len(evaluation.by_takes) > 1:
        label = f"takes enrolled (the same {evaluation.by_takes[1].queries} queries at each)"
        figures["Accuracy against number of takes"] = charts.plot_accuracy_curve(evaluation.by_takes, label)
    if best.open_set and best.open_set.list_values():
        figures["Refusing unknown words"] = charts.plot_error_tradeoff(best.open_set, best.settings)
    confusions = evaluation.count_confusions()
    query_counts, error_counts = Counter[str](), Counter[str | None]()
    for (word, recognized), count in confusions.items():
        query_counts[word] += count
        if word != recognized:
            error_counts.update({word: count, recognized: count})
    shown_words = set(sorted(evaluation.dataset.words, key=lambda word: -error_counts[word])[:_MAX_MATRIX_WORDS])

    return render_template(
        "page.html",
        evaluation=evaluation,
        charts={
            title: create_data_url("image/svg+xml", encode_figure(figure, ".svg")) for title, figure in figures.items()
        },
        words=[word for word in evaluation.dataset.words if word in shown_words],
        scenes=SCENES,
        confusions=confusions,
        spoken=query_counts,
        unusable=[Path(failure.file).name for failure in evaluation.dataset.failures],
        mistakes=[_create_mistake_clips(evaluation, mistake) for mistake in evaluation.list_mistakes()[:_MAX_MISTAKES]],
    )


def _select_comparable_scores(evaluation: Evaluation, varied: str = "") -> list[Score]:
    """Return the scores whose condition equals the best score's, except for the part named `varied`."""
    fixed_conditions = {name: value for name, value in evaluation.best.format_condition().items() if name != varied}
    return [score for score in evaluation.scores if fixed_conditions.items() <= score.format_condition().items()]


def _create_mistake_clips(evaluation: Evaluation, mistake: Mistake) -> list[dict[str, Any]]:
    dataset = evaluation.dataset
    recordings = [(mistake.query, evaluation.load_query(mistake.query))]
    if mistake.take is not None:
        recordings.append((mistake.take, dataset.items[mistake.take].load()))
    clips = []
    for index, recording in recordings:
        start_s = dataset.takes[index].start_s - 1
        audio = create_audio_url(recording.excerpt(start_s, start_s + _MAX_CLIP_S))
        source = Path(dataset.items[index].source).name  # the report may be shared, and directory names are private
        clips.append({"word": evaluation.get_word(index), "source": source, "audio": audio})
    return clips
