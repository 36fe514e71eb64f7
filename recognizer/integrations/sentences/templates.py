"""Compiles hassil's sentence templates, which are over characters, to expressions over whole words.

Groups are multiplied out only where they join letters into one word, as in `light[s]`.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

import hassil
from hassil.parser import ParseError
from hassil.util import remove_punctuation

from recognizer.errors import SettingError
from recognizer.integrations.sentences.builder import GrammarBuilder
from recognizer.integrations.sentences.expressions import (
    EMPTY,
    UNSPACED_SCRIPT,
    ValueList,
    create_choice,
    create_phrase,
    create_series,
    format_phrase,
)
from recognizer.recognition.grammar import AnyOrder, Choice, Expression, Phrase, Series

MAX_TEMPLATE_LENGTH = 5000
MAX_ANY_ORDER_ITEMS = 6
_MAX_DEPTH = 60
_EMPTY_SLOT_NAME = re.compile(r"[:@]\}")  # hassil accepts it, and fails later


class UndefinedNameError(SettingError):
    """A template refers to a list or a rule that has no words."""


class _Group(NamedTuple):
    """Alternatives, and whether their letters can touch those before and after."""

    options: tuple[Sequence[_Token], ...]
    can_be_empty: bool
    starts_with_letter: bool
    ends_with_letter: bool


# Letters, alternatives, or an expression with a word boundary on both sides. `EMPTY` is a boundary alone.
type _Token = str | _Group | Expression


def parse_template(text: str) -> hassil.Expression:
    if len(text) > MAX_TEMPLATE_LENGTH:
        raise SettingError(f"it is longer than {MAX_TEMPLATE_LENGTH:,} characters. Move alternatives to a list.")
    if _EMPTY_SLOT_NAME.search(text):
        raise SettingError(f"{text[:80]!r} is not a valid template. Give each slot a name, as in {{list:name}}.")
    try:
        return hassil.parse_sentence(" ".join(text.split())).expression
    except (ParseError, AssertionError, RecursionError) as error:
        raise SettingError(
            f"{text[:80]!r} is not a valid template. Pair its brackets, and leave no group empty."
        ) from error


class TemplateCompiler:
    """Resolves the lists and rules of templates by name.

    Args:
        get_list, get_rule: Raise `UndefinedNameError` to leave out the alternatives that need that name.
    """

    def __init__(
        self,
        builder: GrammarBuilder,
        get_list: Callable[[str], ValueList],
        get_rule: Callable[[str], hassil.Expression],
    ) -> None:
        self._builder, self._get_list, self._get_rule = builder, get_list, get_rule

    def compile_template(self, template: hassil.Expression) -> Expression:
        return self._build_expression(self._tokenize(template, 0), 0)

    def list_phrases(self, template: hassil.Expression) -> list[Phrase]:
        """Enumerate the template of a list's value, which has few sentences and no slot."""

        def expand(expression: Expression) -> list[tuple[str, ...]]:
            match expression:
                case Phrase(parts):
                    return [parts]
                case Choice(items):
                    return [parts for item in items for parts in expand(item)]
                case Series(items):
                    prefixes: list[tuple[str, ...]] = [()]
                    for suffixes in map(expand, items):
                        self._builder.count_steps(len(prefixes) * len(suffixes))
                        prefixes = [prefix + suffix for prefix in prefixes for suffix in suffixes]
                    return prefixes
                case AnyOrder(items):
                    rests = [(item, AnyOrder(items[:index] + items[index + 1 :])) for index, item in enumerate(items)]
                    return [parts for pair in rests for parts in expand(Series(pair))] or [()]
            raise SettingError("a list's value contains a slot. Move that slot to the sentence.")

        return [Phrase(parts) for parts in dict.fromkeys(expand(self.compile_template(template))) if parts]

    def _tokenize(self, node: hassil.Expression, depth: int) -> list[_Token]:
        self._count_steps(1, depth)
        match node:
            case hassil.TextChunk(text=text):
                return [token for piece in re.findall(r"\s+|\S+", text) for token in _tokenize_text(piece)]
            case hassil.Sequence(items=items):
                return [token for item in items for token in self._tokenize(item, depth + 1)]
            case hassil.Alternative(items=items):
                return [self._tokenize_alternatives(items, depth + 1)]
            case hassil.Permutation(items=items):
                if len(items) > MAX_ANY_ORDER_ITEMS:
                    raise SettingError(
                        f"a group has {len(items)} items in any order, and the limit is {MAX_ANY_ORDER_ITEMS}. "
                        "Fix the order of some."
                    )
                parts = (self._build_expression(self._tokenize(item, depth + 1), depth + 1) for item in items)
                return [AnyOrder(tuple(parts))]
            case hassil.RuleReference(rule_name=name):
                return self._tokenize(self._get_rule(name), depth + 1)
        assert isinstance(node, hassil.ListReference)
        bounds = node.get_inline_range()
        source = self._builder.get_range(node.list_name, *bounds) if bounds else self._get_list(node.list_name)
        return [self._builder.get_slot(source, node.slot_name)]

    def _tokenize_alternatives(self, items: Sequence[hassil.Expression], depth: int) -> _Group:
        options = []
        for item in items:
            with suppress(UndefinedNameError):
                options.append(self._tokenize(item, depth))
        if not options:
            raise UndefinedNameError("every alternative needs a list or a rule that is not defined.")
        return _Group(
            tuple(options),
            any(all(isinstance(token, _Group) and token.can_be_empty for token in option) for option in options),
            any(_has_letter_at_edge(option, is_start=True) for option in options),
            any(_has_letter_at_edge(reversed(option), is_start=False) for option in options),
        )

    def _build_expression(self, tokens: Sequence[_Token], depth: int) -> Expression:
        """Split `tokens` wherever no letters can touch, and build each cluster by itself."""
        self._count_steps(len(tokens), depth)
        clusters: list[list[_Token]] = []
        for index, token in enumerate(tokens):
            following = map(tokens.__getitem__, range(index, len(tokens)))
            if (
                clusters
                and _has_letter_at_edge(reversed(clusters[-1]), is_start=False)
                and _has_letter_at_edge(following, is_start=True)
            ):
                clusters[-1].append(token)
            else:
                clusters.append([token])
        expression = create_series(self._build_cluster(cluster, depth) for cluster in clusters)
        for item in expression.items if isinstance(expression, Series) else [expression]:
            if isinstance(item, Phrase):
                create_phrase(format_phrase(item))  # raises for a run that is too long
        return expression

    def _build_cluster(self, tokens: Sequence[_Token], depth: int) -> Expression:
        for index, token in enumerate(tokens):
            if isinstance(token, _Group):
                variants = ([*tokens[:index], *option, *tokens[index + 1 :]] for option in token.options)
                return create_choice(self._build_expression(variant, depth + 1) for variant in variants)
            if not isinstance(token, str):
                return token
        word = remove_punctuation("".join(map(str, tokens))).strip("- ")
        return Phrase((word,)) if word else EMPTY

    def _count_steps(self, step_count: int, depth: int) -> None:
        if depth > _MAX_DEPTH:
            raise SettingError("its groups or rules are nested too deeply, or a rule refers to itself. Simplify it.")
        self._builder.count_steps(step_count)


def _tokenize_text(piece: str) -> list[_Token]:
    """`piece` is either whitespace, or has none. In a script without spaces, each group of a template ends a word."""
    if piece.isspace():
        return [EMPTY]
    before, after = ([EMPTY] if UNSPACED_SCRIPT.match(character) else [] for character in (piece[0], piece[-1]))
    return [*before, piece, *after]


def _has_letter_at_edge(tokens: Iterable[_Token], *, is_start: bool) -> bool:
    """Tell whether a letter can come before any word boundary. `tokens` are ordered from that edge inwards."""
    for token in tokens:
        if not isinstance(token, _Group):
            return isinstance(token, str)
        if token.starts_with_letter if is_start else token.ends_with_letter:
            return True
        if not token.can_be_empty:
            break
    return False
