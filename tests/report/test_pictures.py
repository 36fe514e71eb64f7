from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest

from recognizer import evaluate
from recognizer.audio.recording import Recording
from recognizer.errors import SettingError
from recognizer.report import charts
from recognizer.report.explanation import draw_explanation
from tests.sounds import RATE, mix_with_noise, read_word


def test_explanation_draws_the_match_that_it_is_given(words):
    sound = Recording(mix_with_noise(1, read_word("lights on"), 1, read_word("close"), 1), RATE, "two words")
    _, match = words.spot(sound)
    words.configure(sensitivity=0)  # a second judgement would now refuse it
    figure = draw_explanation(words, sound, match)
    assert figure.get_suptitle().startswith(f"Accepted with confidence {match.confidence:.2f}")
    table = figure.subfigs[0].axes[1]
    assert table.get_title().startswith(f"Nearest: close\ndistance {match.distance:.3f}")
    assert float(table.get_title().split()[-1]) < 1.5 * match.distance  # so that stretch is what was aligned
    with pytest.raises(SettingError, match="within two words"):
        draw_explanation(words, sound, replace(match, start=60, end=61))


def test_markers_of_tied_choices_do_not_overlap(words):
    figure = charts.plot_accuracy_against_time(evaluate(words, radii=5).scores * 12)
    figure.draw_without_rendering()
    boxes = [text.get_window_extent() for text in figure.axes[0].texts]
    assert len(boxes) == 12
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))
    assert all(figure.axes[0].bbox.contains(*np.mean(box.get_points(), axis=0)) for box in boxes)


def test_curve_against_takes_uses_the_same_queries_at_each_point(words):
    curve = evaluate(words, radii=5, curves=True).by_takes
    assert {count: score.queries for count, score in curve.items()} == {1: 30, 2: 30}
