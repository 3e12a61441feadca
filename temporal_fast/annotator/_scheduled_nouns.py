"""Nouns for things that are put on a calendar, which the small corpora mark too seldom to teach."""

from collections.abc import Sequence

import numpy as np

_NOUNS = """
    anniversary auction ballot briefing by-election celebration ceremony championship concert
    conference convention coronation deadline debate debut election exhibition expo festival funeral
    handover hearing inauguration inquest launch meeting merger negotiation olympics parade playoff
    plebiscite premiere referendum reunion runoff semifinal seminar sentencing session summit
    symposium takeover talks tournament trial verdict vote wedding workshop
"""
_FORMS = frozenset(_NOUNS.split() + [f"{noun}s" for noun in _NOUNS.split()] + ["ceremonies"])
_FORMS -= {"votes", "ballots", "conventions"}  # These are more often counted or signed than held.


def is_listed(words: Sequence[str]) -> np.ndarray:
    return np.array([word.lower() in _FORMS for word in words], bool)


def is_scheduled_noun(words: Sequence[str], tags: Sequence[str]) -> np.ndarray:
    """Whether each token is such a noun, and heads its phrase, unlike in "election officials"."""
    is_noun = np.array([tag.startswith("NN") for tag in tags], bool)
    modifies = np.array([tag in ("NN", "NNS", "HYPH") for tag in (*tags[1:], "")], bool)
    return is_listed(words) & is_noun & ~modifies[: len(words)]
