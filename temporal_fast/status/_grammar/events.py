"""Corrections to the annotator's events. It misses scheduled nouns, and supposed verbs."""

from collections.abc import Iterator

from ...annotator import Annotation
from ...annotator._scheduled_nouns import AMBIGUOUS, FORMS
from .words import AUXILIARIES, CONDITIONS, NOT

_TRIGGERS = frozenset(
    form for word in FORMS | AMBIGUOUS | CONDITIONS | NOT for form in (word, word.capitalize())
)
_DETERMINER_TAGS = ("DT", "POS", "PRP$")
_LONGEST_NOUN_PHRASE = 6


def revised_events(annotation: Annotation) -> list[int]:
    """The token of each event."""
    assert annotation.events is not None
    found = annotation.spans[:, 0].searchsorted(annotation.events[:, 0]).tolist()
    return [token for token in found if not _is_person(annotation, token)] + [*_missed(annotation)]


def _is_person(annotation: Annotation, token: int) -> bool:
    """As a participle is in "the deceased" and "the accused"."""
    words, tags = annotation.words, annotation.tags or ()
    is_participle = words[token].endswith("ed") and tags[token] in ("VBN", "VBD", "JJ")
    if not is_participle or not token or words[token - 1].lower() != "the":
        return False
    return not "".join(tags[token + 1 : token + 2]).startswith(("NN", "JJ", "CD", "HYPH"))


def _missed(annotation: Annotation) -> Iterator[int]:
    words, heads = annotation.words, annotation.heads
    assert annotation.tags is not None and heads is not None
    tags = [*annotation.tags, ""]

    def is_main_verb(token: int) -> bool:
        return tags[token].startswith("VB") and words[token].lower() not in AUXILIARIES

    for token in [token for token, word in enumerate(words) if word in _TRIGGERS]:
        word, following = words[token].lower(), tags[token + 1]
        if word in CONDITIONS:
            if heads[token] > token and is_main_verb(heads[token]):
                yield int(heads[token])
        elif word in NOT:
            # Only a verb follows "did not", though the tagger can take "open" for an adjective.
            follows_do = token > 0 and words[token - 1].lower() in ("do", "does", "did")
            if is_main_verb(token + 1) or (following == "JJ" and follows_do):
                yield token + 1
        # In "election officials" and "trial judge" it only describes another noun.
        elif tags[token] in ("NN", "NNS") and not following.startswith("NN"):
            before = range(max(token - _LONGEST_NOUN_PHRASE, 0), token)
            if word in FORMS or any(
                heads[one] == token and tags[one] in _DETERMINER_TAGS for one in before
            ):
                yield token
