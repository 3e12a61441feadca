"""spaCy's documents as ours."""

import sys
from typing import Any

from ...text import Document


def is_spacy_document(item: object) -> bool:
    """Checks without importing spaCy: whoever made such a document has imported it."""
    return isinstance(item, getattr(sys.modules.get("spacy.tokens"), "Doc", ()))


def from_spacy(parsed: Any) -> Document:
    """A `Doc` with its tokens, and the sentences, tags and heads that it has.

    spaCy's tokens of white space are left out, and their dependents go to the nearest word above.
    """
    words = [token for token in parsed if not token.is_space]
    if not words:
        return Document(parsed.text)
    spans = [(word.idx, word.idx + len(word)) for word in words]
    document = Document(parsed.text, spans, parser="spacy")
    number_of = {word.i: number for number, word in enumerate(words)}
    if parsed.has_annotation("SENT_START"):
        sentences = ([t.i for t in sentence if not t.is_space] for sentence in parsed.sents)
        document.sentence_starts = [number_of[tokens[0]] for tokens in sentences if tokens]
    if all(word.tag_ for word in words):
        document.tags = [word.tag_ for word in words]
    if all(word.dep_ for word in words):
        document.heads = [
            next((number_of[above.i] for above in word.ancestors if not above.is_space), -1)
            for word in words
        ]
    return document
