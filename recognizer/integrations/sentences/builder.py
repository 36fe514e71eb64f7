"""The state that the sentences of one file share: their slots, their language and their size limits."""

from collections.abc import Sequence

from recognizer.errors import SettingError
from recognizer.integrations.sentences.expressions import ListSlot, ValueList, can_be_empty, count_graph_words
from recognizer.recognition.grammar import Expression
lazy from recognizer.integrations.sentences.numbers import spell_range

MAX_GRAPH_WORDS = 500_000
MAX_STEPS = 500_000  # template tokens and number words processed, which bounds the time to reject a file


class GrammarBuilder:
    """Every method raises `SettingError` with a message that the caller prefixes with a location.

    Attributes:
        has_ranges: Whether any list depends on `language`.
    """

    def __init__(self, language: str) -> None:
        self.language, self.has_ranges, self._step_count, self._word_count = language, False, 0, 0
        self._slots: dict[tuple[ValueList, str], ListSlot] = {}
        self._ranges: dict[tuple[object, ...], ValueList] = {}

    def get_slot(self, source: ValueList, name: str) -> ListSlot:
        """Return one object for each list and name, so that sentences can share its graph nodes."""
        return self._slots.setdefault((source, name), ListSlot(name, source.values, source))

    def get_range(self, name: str, start: int, stop: int, step: int, fractions: Sequence[float] = ()) -> ValueList:
        if (key := (name, start, stop, step, *fractions)) not in self._ranges:
            self.has_ranges = True
            self._ranges[key] = ValueList(name, "range", spell_range(start, stop, step, self.language, fractions))
            self.count_steps(self._ranges[key].word_count)
        return self._ranges[key]

    def count_steps(self, step_count: int) -> None:
        self._step_count += step_count
        if self._step_count > MAX_STEPS:
            raise SettingError(
                "the file expands to too many words here. Put spaces between adjacent groups, or use fewer ranges "
                "and rules."
            )

    def validate_sentence(self, expression: Expression) -> None:
        """Check a complete sentence, and count it towards the file's limit."""
        if can_be_empty(expression):
            raise SettingError("it can be said with no word at all. Make at least one word required.")
        self._word_count += count_graph_words(expression)
        if self._word_count > MAX_GRAPH_WORDS:
            raise SettingError(
                f"with this sentence the grammar exceeds {MAX_GRAPH_WORDS:,} words. Use shorter lists, or fewer "
                "items in any order."
            )
