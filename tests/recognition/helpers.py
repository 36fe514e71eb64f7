"""Libraries of the bundled samples, in memory."""

from recognizer import Recognizer
from tests.sounds import list_take_paths


def create_library(*names, takes=3, **settings):
    words = Recognizer(**settings)
    for name in names:
        words.enroll(name, *list_take_paths(name)[:takes])
    return words
