"""The reasons to doubt a prediction."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from ..text._terms import COUNT, KIND_MASK, NUMBER
from ._members.hashed_text import HashedText, known_terms_of
from ._style import Style, keys_in_both_cases
from ._year_classes import YearClasses

FLAGS = {
    "too_short": "The text is too short to tell.",
    "not_english": "The text does not seem to be in English.",
    "unfamiliar": "The text is unlike those that the model was trained on.",
    "little_evidence": "The text holds too little that the model can date; it may be of any time.",
    "years_out_of_range": "The text's latest year, or most of its years, are outside the model's.",
    "members_disagree": "The model's members point to years that lie far apart.",
    "stated_conflict": "The item's stated date conflicts with its prose, the bounds or the clock.",
}
"""The reasons for doubt that a prediction can carry, each with a sentence for people."""

_MIN_ENGLISH_SHARE = 0.07
_MIN_WORDS_FOR_LANGUAGE = 8
_SCRIPT_SAMPLE, _LAST_LATIN_LETTER = 2000, "\u024f"
_LIKELIEST_CLASSES, _USUAL_MASS = 15, 0.8
# Common in English and not in other languages; "a", "in", "is", "was" and "on" are not.
_ENGLISH = keys_in_both_cases(
    "the of and to that with from this which have has had are were been by it its not his she they "
    "their you your we our at be would said after who there but what when into than about"
)


def raised_flags(
    style: Style,
    texts: Sequence[HashedText],
    measures: np.ndarray,
    classes: YearClasses,
    chances: np.ndarray,
) -> list[list[str]]:
    """The keys of `FLAGS` that hold for each text, given its measures and probabilities."""
    too_short = np.array([text.num_words < style.min_words for text in texts])
    # Hardly any style is unfamiliar to a mixed archive, so the answer itself has to show it.
    is_vague = np.sort(chances)[:, -_LIKELIEST_CLASSES:].sum(axis=1) < _USUAL_MASS
    common = known_terms_of(_ENGLISH, texts)
    english = np.bincount(common.owners, common.terms[:, COUNT], len(texts))
    raised = {
        "too_short": too_short,
        "not_english": [*map(_is_foreign, texts, english.tolist())],
        "unfamiliar": ~too_short & (measures[:, :2] > style.limits).any(axis=1),
        "little_evidence": ~too_short & is_vague & (style.sources is not None),
        "years_out_of_range": [_names_other_years(text, classes) for text in texts],
    }
    return [[*compress(raised, own)] for own in zip(*raised.values(), strict=True)]


def _names_other_years(text: HashedText, classes: YearClasses) -> bool:
    """Whether the model has no class for most of the years named, or for the latest past one."""
    years, past = {mention.year for mention in text.mentions.years}, text.mentions.past_years
    if 2 * len(years & classes.covered) < len(years):
        return True
    return bool(past) and max(past) not in classes.covered


def _is_foreign(text: HashedText, english_words: float) -> bool:
    opening = text.text[:_SCRIPT_SAMPLE]
    # Nearly any Latin text has more of this one letter than it has of characters beyond ASCII.
    if len(opening) - len(opening.encode("ascii", "ignore")) > opening.count("e"):
        letters = [*filter(str.isalpha, opening)]
        if sum(letter > _LAST_LATIN_LETTER for letter in letters) > len(letters) / 2:
            return True
    words = text.num_words - int(np.count_nonzero(text.codes & KIND_MASK == NUMBER))
    return words >= _MIN_WORDS_FOR_LANGUAGE and english_words < _MIN_ENGLISH_SHARE * words
