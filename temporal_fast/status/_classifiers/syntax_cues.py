"""What the syntax says about each event, as named cues such as "tense=past"."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from .._grammar.verb_groups import Strings
from .syntax import Syntax

_MAX_CHILDREN, _MAX_GRANDCHILDREN = 12, 6
_NEIGHBOURS = (-3, -2, -1, 1, 2)
_SUFFIX_LENGTHS = (2, 3)
_MODIFIER_TAGS = ("JJ", "IN", "RB", "DT")


class Cues(NamedTuple):
    """Event `events[i]` has the cue `names[codes[i]]`."""

    events: np.ndarray
    codes: np.ndarray
    names: list[str]


def _cue(events: np.ndarray, spell: Callable[..., str] | str, *parts: Strings) -> Cues:
    """A cue for each event, spelt once for each distinct combination of its `parts`.

    `spell` is a function or a format string, in which `{:.5}` gives a word's stem.
    """
    keys = np.zeros(len(events), np.int64)
    for part in parts:
        keys = keys * len(part.names) + part.codes
    _, first, codes = np.unique(keys, return_index=True, return_inverse=True)
    values = [map(part.names.__getitem__, part.codes[first].tolist()) for part in parts]
    return Cues(
        events, codes, list(map(spell.format if isinstance(spell, str) else spell, *values))
    )


def _grammar_cues(syntax: Syntax, events: np.ndarray) -> Iterator[Cues]:
    tokens = syntax.anchors[events]
    tense, aspect = syntax.tenses.at(tokens), syntax.aspects.at(tokens)
    yield _cue(events, "tag={}", syntax.tags.at(tokens))
    yield _cue(events, "tense={}", tense)
    yield _cue(events, "aspect={}", aspect)
    yield _cue(events, "form={}/{}", tense, aspect)
    yield _cue(events, "marker={}", syntax.markers.at(tokens))


def _word_cues(syntax: Syntax, events: np.ndarray) -> Iterator[Cues]:
    tokens = syntax.anchors[events]
    word = syntax.words.at(tokens)
    yield _cue(events, "word={}", word)
    yield _cue(events, "stem={:.5}", word)
    yield _cue(events, "stem,tense={:.5}/{}", word, syntax.tenses.at(tokens))
    for length in _SUFFIX_LENGTHS:
        yield _cue(events, lambda word, length=length: f"suffix={word[-length:]}", word)
    for step in _NEIGHBOURS:
        yield _cue(events, f"word{step:+}={{}}", syntax.words_beside(tokens, step))
    children, parents = syntax.children(tokens, _MAX_CHILDREN)
    yield _cue(events[parents], "child={}", syntax.words.at(children))
    # "next" in "opens next week", "since" in "rose since May".
    below, above = syntax.children(children, _MAX_GRANDCHILDREN)
    modifies = syntax.tags.at(below).among(_MODIFIER_TAGS)
    yield _cue(events[parents[above[modifies]]], "grandchild={}", syntax.words.at(below[modifies]))


def _path_cues(syntax: Syntax, events: np.ndarray) -> Iterator[Cues]:
    words, tenses, aspects, markers = syntax.words, syntax.tenses, syntax.aspects, syntax.markers
    is_root = syntax.paths[events, 1] < 0
    roots, events = events[is_root], events[~is_root]
    yield Cues(roots, np.zeros_like(roots), ["root"])
    yield _cue(roots, "tense,root={}", tenses.at(syntax.anchors[roots]))

    tokens, above = syntax.anchors[events], syntax.paths[events, 1:]
    rows = np.arange(len(events))
    head, root = above[:, 0], above[rows, (above >= 0).sum(1) - 1]
    is_clause = (above >= 0) & syntax.is_finite[above]
    clause = np.where(is_clause.any(1), above[rows, is_clause.argmax(1)], root)
    own = Strings(syntax.is_finite[tokens].astype(np.int64), ("nonfinite", "finite"))
    governing = tenses.at(clause), aspects.at(clause)
    yield _cue(events, "head,{}={:.5}", own, words.at(head))
    yield _cue(events, "head form,{}={}/{}", own, tenses.at(head), aspects.at(head))
    yield _cue(events, "head marker,{}={}", own, markers.at(head))
    yield _cue(events, "clause,{}={}/{}", own, *governing)
    yield _cue(events, "clause tense,{}={}", own, tenses.at(clause))
    yield _cue(events, "clause,tense={}/{}/{}", *governing, tenses.at(tokens))
    yield _cue(events, "clause,marker,{}={}/{}", own, tenses.at(clause), markers.at(tokens))
    yield _cue(events, "root form,{}={}", own, tenses.at(root))
    rows, steps = np.nonzero(above >= 0)
    yield _cue(events[rows], "above,{}={:.5}", own.at(rows), words.at(above[rows, steps]))


CUE_KINDS = {"grammar": _grammar_cues, "words": _word_cues, "path": _path_cues}


def event_cues(syntax: Syntax, events: np.ndarray, kinds: Iterable[str]) -> Cues:
    """The cues of some of the events, of these `CUE_KINDS`. A name may occur more than once."""
    owners, codes = [np.zeros(0, np.int64)], [np.zeros(0, np.int64)]
    names: list[str] = []
    for kind in kinds:
        for cues in CUE_KINDS[kind](syntax, events):
            owners.append(cues.events)
            codes.append(len(names) + cues.codes)
            names += cues.names
    return Cues(np.concatenate(owners), np.concatenate(codes), names)
