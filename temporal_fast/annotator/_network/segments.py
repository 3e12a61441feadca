"""A document's tokens, cut into the segments that the encoder reads one at a time."""

from dataclasses import dataclass
from itertools import compress, count

import numpy as np

from ..._errors import InputError
from ...text import Document, normalized_words, tokenize
from ...text._ragged import span_array
from ...text._typography import paragraph_starts

MAX_SEGMENT = 1000
_FULL_STOPS = frozenset(".!?")


@dataclass
class SegmentedText:
    """Tokens in runs of at most `MAX_SEGMENT`, none of which crosses a blank line.

    `sentence_starts` holds the sentences that the document supplied, if it did.
    """

    text: str
    spans: np.ndarray
    words: list[str]
    starts: np.ndarray
    sentence_starts: np.ndarray | None

    def __len__(self) -> int:
        return len(self.words)


def segment_text(document: Document) -> SegmentedText:
    """Takes the document's own tokens and sentences where it has them."""
    if document.spans is None:
        try:
            spans, words = tokenize(document.text)
        except InputError as error:
            raise InputError(f"{document.id or 'text'}: {error}") from None
    else:
        spans, words = span_array(document.spans), normalized_words(document)
    return cut_segments(document.text, spans, words, given_sentences(document))


def given_sentences(document: Document) -> np.ndarray | None:
    """The document's own sentence starts, or those that its heads imply."""
    if document.sentence_starts is not None:
        return np.array(document.sentence_starts, np.int64)
    if document.heads is not None:
        return _sentences_of_trees(np.array(document.heads, np.int64))
    return None


def cut_segments(
    text: str, spans: np.ndarray, words: list[str], sentence_starts: np.ndarray | None
) -> SegmentedText:
    """Cuts at blank lines, and a long paragraph at its last sentence break within the limit."""
    starts = paragraph_starts(text, spans)
    if sentence_starts is not None:
        starts = np.intersect1d(starts, sentence_starts)
    ends = np.append(starts, len(words))[1:]
    too_long = ends - starts > MAX_SEGMENT
    if too_long.any():
        breaks = likely_sentence_starts(words) if sentence_starts is None else sentence_starts
        cuts = []
        for start, end in zip(starts[too_long], ends[too_long], strict=True):
            while end - start > MAX_SEGMENT:
                last = breaks[np.searchsorted(breaks, start + MAX_SEGMENT, side="right") - 1]
                start = last if last > start else start + MAX_SEGMENT
                cuts.append(start)
        starts = np.union1d(starts, cuts)
    return SegmentedText(text, spans, words, starts, sentence_starts)


def likely_sentence_starts(words: list[str]) -> np.ndarray:
    """The first token, and each capitalised one after a full stop."""
    after_stops = compress(count(1), map(_FULL_STOPS.__contains__, words[:-1]))
    return np.array([0, *(index for index in after_stops if words[index][:1].isupper())])


def _sentences_of_trees(heads: np.ndarray) -> np.ndarray:
    """The tokens that no arc passes in front of."""
    tokens = np.arange(len(heads))
    heads = np.where(heads < 0, tokens, heads)
    opened = np.bincount(np.minimum(tokens, heads) + 1, minlength=len(heads) + 1)
    closed = np.bincount(np.maximum(tokens, heads) + 1, minlength=len(heads) + 1)
    return np.flatnonzero(np.cumsum(opened - closed)[:-1] == 0)


def covered(ranges: np.ndarray, count: int) -> np.ndarray:
    """Whether each of `count` tokens lies in any of the ranges `[n, 2]`."""
    opened, closed = (np.bincount(ends, minlength=count + 1) for ends in ranges.T)
    return np.cumsum(opened - closed)[:count] > 0
