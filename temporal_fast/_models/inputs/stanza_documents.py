"""Stanza's documents as ours."""

import sys
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from ...text import Document, offsets_of


def is_stanza_document(item: object) -> bool:
    """Checks without importing stanza: whoever made such a document has imported it."""
    return isinstance(item, getattr(sys.modules.get("stanza"), "Document", ()))


def from_stanza(parsed: Any) -> Document:
    """A `stanza.Document` with its words, sentences, and the tags and heads that it has."""
    if not parsed.sentences:
        return Document(parsed.text or "")
    words = [word for sentence in parsed.sentences for word in sentence.words]
    tokens = [token for sentence in parsed.sentences for token in sentence.tokens]
    text = parsed.text
    if text and all(token.start_char is not None for token in tokens):
        spans = [span for token in tokens for span in _word_spans(token)]
    else:
        text = " ".join(word.text for word in words)
        borders = offsets_of([len(word.text) + 1 for word in words]).tolist()
        spans = [(start, end - 1) for start, end in pairwise(borders)]
    starts = offsets_of([len(sentence.words) for sentence in parsed.sentences]).tolist()
    document = Document(text, spans, sentence_starts=starts[:-1], parser="stanza")
    if all(word.xpos for word in words):
        document.tags = [word.xpos for word in words]
    if all(word.head is not None for word in words):
        document.heads = [
            start + word.head - 1 if word.head else -1
            for start, sentence in zip(starts, parsed.sentences, strict=False)
            for word in sentence.words
        ]
    return document


def _word_spans(token: Any) -> Iterator[tuple[int, int]]:
    """Shares a token among its words ("did", "n't"), which need not spell it exactly."""
    start, end = token.start_char, token.end_char
    for following, word in zip(range(len(token.words) - 1, -1, -1), token.words, strict=True):
        stop = min(start + len(word.text), end - following) if following else end
        yield start, stop
        start = stop
