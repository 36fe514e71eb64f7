"""The word graph against a naive expansion of its sentence templates."""

from itertools import permutations, product

from hypothesis import given, settings
from hypothesis import strategies as st

from recognizer.recognition.grammar import AnyOrder, Choice, Grammar, Phrase, Sentence, Series, Slot
from recognizer.recognition.word_graph import ROOT, WordGraph

WORD_INDICES = {"a": 0, "b": 1, "c": 2, "a b": 3}  # "d" is not in the library

PHRASES = st.lists(st.sampled_from("abcd"), max_size=3).map(lambda parts: Phrase(tuple(parts)))
EXPRESSIONS = st.recursive(
    PHRASES,
    lambda children: st.builds(
        lambda kind, items: kind(tuple(items)),
        st.sampled_from([Series, Choice, AnyOrder]),
        st.lists(children, min_size=2, max_size=3),
    ),
    max_leaves=5,
)


def expand_expression(expression):
    match expression:
        case Phrase(()) | Series(()):
            return {()}
        case Phrase(parts):
            return {
                (WORD_INDICES[text], *rest)
                for split in range(1, len(parts) + 1)
                if (text := " ".join(parts[:split])) in WORD_INDICES
                for rest in expand_expression(Phrase(parts[split:]))
            }
        case Series(items):
            return {sum(parts, ()) for parts in product(*map(expand_expression, items))}
        case Choice(items):
            return set().union(*map(expand_expression, items))
        case AnyOrder(items):
            return set().union(*(expand_expression(Series(order)) for order in permutations(items)))


def generate_paths(graph, node=ROOT, words=()):
    for link in graph.links:
        if link.source == node:
            yield from [(link.sentence, words)] if link.sentence >= 0 else generate_paths(graph, link.target, words)
    for arc in graph.arcs:
        if arc.source == node:
            yield from generate_paths(graph, arc.target, (*words, arc.word))


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(EXPRESSIONS, min_size=1, max_size=3))
def test_the_graph_has_exactly_the_sentences_of_its_templates(expressions):
    graph = WordGraph(Grammar(tuple(map(Sentence, expressions))), WORD_INDICES, [])
    expected = {(index, words) for index, each in enumerate(expressions) for words in expand_expression(each)}
    assert set(generate_paths(graph)) == expected


def test_lists_are_not_expanded_and_prefixes_are_shared():
    word_indices = {str(number): number for number in range(100)}
    slot = Slot("number", tuple((Phrase((word,)), value) for word, value in word_indices.items()))
    sentences = tuple(Sentence(Series((slot, slot, slot, Phrase((last,))))) for last in "123")
    assert len(WordGraph(Grammar(sentences), word_indices, []).arcs) == 3 * 100 + 3
