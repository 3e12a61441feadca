"""The part of a text that the networks read: its opening, and the sentences with years."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ...._errors import InputError
from ....annotator import Annotation, Annotator
from ....text import Document, tokenize
from ....text._typography import paragraph_starts
from ..networks.batches.arrays import LAYERS, annotation_rows

_YEARS = frozenset(map(str, range(1700, 2100)))
_FULL_STOPS, _CURRENCIES = frozenset(".!?"), frozenset("$£€#")
_OPENING_TOKENS = 48
_REACH = 24  # A sentence is cut this many tokens from a year, or from the end of the opening.
_MAX_YEARS = 24
_GAP_BANDS = np.array([1, 2, 3, 5, 10])  # lower ends, in years


@dataclass(frozen=True)
class Excerpt:
    """An annotated excerpt.

    Attributes:
        words: The tokens in lower case. A year is spelt only by its gaps to the other years named.
        spans: Each token's characters in the whole text.
        heads: Each token's head, or -1.
        mentions: The token ranges of the events, the times, and the years outside any of these.
        links: The source node, target node and label of each link.
        years: For each year that is named, its token, its node and its value.
    """

    words: list[str]
    spans: np.ndarray
    heads: np.ndarray
    mentions: np.ndarray
    links: np.ndarray
    years: np.ndarray

    @classmethod
    def of(cls, annotation: Annotation) -> "Excerpt":
        """The excerpt for the annotation of what `excerpt_document` gave."""
        words, spans = [word.lower() for word in annotation.words], annotation.spans
        _, heads, mentions, links = annotation_rows(annotation, np.zeros(0))
        tokens = _year_tokens(words)
        values = np.array([words[token] for token in tokens], np.int64)
        holds = (mentions[:, 0] <= tokens[:, None]) & (tokens[:, None] < mentions[:, 1])
        bare = tokens[~holds.any(axis=1)]
        mentions = np.concatenate([mentions, np.column_stack([bare, bare + 1])])
        holds = np.hstack([holds, tokens[:, None] == bare])
        nodes = 1 + holds.argmax(axis=1) if len(tokens) else tokens
        for token, spelling in zip(tokens, _relative_spellings(values), strict=True):
            words[token] = spelling
        years = np.column_stack([tokens, nodes, values])
        return cls(words, spans, heads, mentions, links, years)


def excerpt_document(document: Document) -> Document:
    """The document's text, with the tokens of the excerpt alone and no other layer."""
    try:
        spans, words = tokenize(document.text)
    except InputError as error:
        raise InputError(f"{document.id or 'text'}: {error}") from None
    after_stops = np.flatnonzero(_is_in(words, _FULL_STOPS)) + 1
    borders = np.union1d(paragraph_starts(document.text, spans), [0, *after_stops, len(words)])
    kept = np.arange(len(words)) < _OPENING_TOKENS
    anchors = _year_tokens(words).tolist()
    if len(words) >= _OPENING_TOKENS:
        anchors.append(_OPENING_TOKENS - 1)
    for token, after in zip(anchors, borders.searchsorted(anchors, side="right"), strict=True):
        kept[max(borders[after - 1], token - _REACH) : min(borders[after], token + _REACH)] = True
    chosen = list(zip(*spans[kept].T.tolist(), strict=True))
    return Document(document.text, chosen, id=document.id, year=document.year)


def read_excerpts(documents: Iterable[Document], annotator: Annotator) -> list[Excerpt]:
    """Annotates the excerpt of each document."""
    annotations = annotator.stream_arrays(map(excerpt_document, documents), layers=LAYERS)
    return [*map(Excerpt.of, annotations)]


def _is_in(words: Sequence[str], chosen: frozenset[str]) -> np.ndarray:
    return np.fromiter(map(chosen.__contains__, words), bool, len(words))


def _year_tokens(words: Sequence[str]) -> np.ndarray:
    found = np.flatnonzero(_is_in(words, _YEARS)).tolist()
    years = [token for token in found if not token or words[token - 1] not in _CURRENCIES]
    return np.array(years[:_MAX_YEARS], np.int64)


def _relative_spellings(years: np.ndarray) -> Iterator[str]:
    """The bands of the gaps to the next earlier and the next later year; 0 where there is none."""
    distinct, places = np.unique(years, return_inverse=True)
    bands = [0, *_GAP_BANDS.searchsorted(np.diff(distinct), side="right").tolist(), 0]
    return (f"<year {bands[place]} {bands[place + 1]}>" for place in places)
