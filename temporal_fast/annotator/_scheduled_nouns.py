"""Nouns for things that are put on a calendar, which the small corpora mark too seldom to teach."""

from collections.abc import Sequence

import numpy as np

_NOUNS = [
    "anniversary",
    "auction",
    "ballot",
    "briefing",
    "by-election",
    "celebration",
    "census",
    "ceremony",
    "championship",
    "concert",
    "conference",
    "convention",
    "coronation",
    "deadline",
    "debate",
    "debut",
    "election",
    "exam",
    "examination",
    "exhibition",
    "expo",
    "festival",
    "funeral",
    "handover",
    "hearing",
    "inauguration",
    "inquest",
    "launch",
    "meeting",
    "merger",
    "negotiation",
    "olympics",
    "parade",
    "playoff",
    "plebiscite",
    "premiere",
    "rally",
    "referendum",
    "reunion",
    "runoff",
    "semifinal",
    "seminar",
    "sentencing",
    "session",
    "summit",
    "symposium",
    "takeover",
    "talks",
    "tournament",
    "trial",
    "verdict",
    "vote",
    "wedding",
    "workshop",
]
FORMS = frozenset([*_NOUNS, *(f"{noun}s" for noun in _NOUNS), "censuses", "ceremonies", "rallies"])
FORMS -= {"votes", "ballots", "conventions"}  # These are more often counted or signed than held.
AMBIGUOUS = frozenset(["opening", "match", "final", "primary", "release", "visit", "strike"])
"""These have other senses, so they count only after a determiner, and are not taught."""
_ADDABLE = FORMS | AMBIGUOUS


def may_be_added(words: Sequence[str]) -> np.ndarray:
    """Whether a rule can make each word an event, though it has no verb's tag.

    That is a listed noun, or "open" in "did not open".
    """
    lower = list(map(str.lower, words))
    is_not = np.fromiter(map({"not", "n't", "never"}.__contains__, lower), bool, len(lower))
    return np.fromiter(map(_ADDABLE.__contains__, lower), bool, len(lower)) | np.roll(is_not, 1)


def is_listed(words: Sequence[str]) -> np.ndarray:
    return np.array([word.lower() in FORMS for word in words], bool)


def is_scheduled_noun(words: Sequence[str], tags: Sequence[str]) -> np.ndarray:
    """Whether each token is such a noun, and heads its phrase, unlike in "election officials"."""
    is_noun = np.array([tag.startswith("NN") for tag in tags], bool)
    modifies = np.array([tag in ("NN", "NNS", "HYPH") for tag in (*tags[1:], "")], bool)
    return is_listed(words) & is_noun & ~modifies[: len(words)]
