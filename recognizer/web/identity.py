"""Ids that stay with a word when it is renamed, by this program or another."""

import hashlib
import threading
from collections.abc import Callable
from dataclasses import dataclass

from recognizer.api import Recognizer
from recognizer.library.records import compute_word_key
from recognizer.web.responses import NotFoundError


@dataclass
class _Seen:
    name: str
    sounds: set[str]  # the digests of its takes; empty once the word has gone


class WordIds:
    """Follows each word by its name and its sounds.

    An id is made from the word's name and first sound, so it usually survives a restart, and never fits another word.
    """

    def __init__(self, recognizer: Recognizer) -> None:
        self._recognizer = recognizer
        self._seen: dict[str, _Seen] = {}
        self._lock = threading.Lock()

    def by_name(self) -> dict[str, str]:
        """Look at the library, and return the id of each word in it."""
        with self._lock:
            digests, sounds = self._recognizer.digests(), dict[str, list[str]]()
            for take in self._recognizer.takes():
                sounds.setdefault(take.word, []).append(digests.get(take.take, ""))
            ids = self._identify(sounds)
            for seen in self._seen.values():
                seen.sounds = set()
            self._seen |= {ids[name]: _Seen(name, set(own)) for name, own in sounds.items()}
            return ids

    def name_of(self, word_id: str, former_name: str) -> str:
        """Return a word's present name. `former_name` is only for the message if it has gone."""
        for name, its_id in self.by_name().items():
            if its_id == word_id:
                return name
        raise NotFoundError(f"{former_name!r} is no longer in the library. Choose another word.")

    def _identify(self, sounds: dict[str, list[str]]) -> dict[str, str]:
        named = {seen.name: its_id for its_id, seen in self._seen.items() if seen.sounds}
        keyed = {compute_word_key(seen.name): its_id for its_id, seen in self._seen.items()}
        owners = {sound: its_id for its_id, seen in self._seen.items() for sound in seen.sounds}
        clues: list[Callable[[str], list[str | None]]] = [
            lambda name: [named[name]] if name in named and named[name] in map(owners.get, sounds[name]) else [],
            lambda name: list(map(owners.get, sounds[name])),  # renamed
            lambda name: [keyed.get(compute_word_key(name))],  # deleted, and enrolled again
        ]
        ids, free = dict[str, str](), set(self._seen)
        for clue in clues:
            for name in [name for name in sounds if name not in ids]:
                if found := next((its_id for its_id in clue(name) if its_id in free), None):
                    ids[name] = found
                    free.remove(found)
        return {name: ids.get(name) or self._new_id(name, own[0]) for name, own in sounds.items()}

    def _new_id(self, name: str, first_sound: str) -> str:
        new_id = f"{first_sound}{name}"
        while (new_id := hashlib.sha256(new_id.encode()).hexdigest()[:16]) in self._seen:
            pass
        return new_id
