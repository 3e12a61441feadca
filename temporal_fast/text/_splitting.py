"""Splits and folds that keep each story whole."""

import random
import warnings
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from .._errors import InputError, TemporalFastWarning
from ._document import Document
from ._stories import find_stories, text_digest
from ._views import View

# Form letters, or one short text that many others quote, can chain most of a corpus together.
_MAX_STORY_FRACTION = 0.5


def split_documents(
    documents: Sequence[Document],
    valid: float = 0.1,
    test: float = 0.1,
    *,
    seed: int = 0,
    dated: bool = True,
) -> tuple[Sequence[Document], Sequence[Document], Sequence[Document]]:
    """A seeded split into train, valid and test, in which no story is divided.

    A story is a `Document.group`, with the copies and near copies of its texts. Where those leave
    too few stories to split, only groups are kept whole, and a warning counts the copies. Each year
    is divided in about the same proportions, and keeps a story in train.

    Args:
        valid: The fraction for validation. Any fraction above 0 gets at least one story.
        test: The fraction for testing.
        seed: Fixes the split.
        dated: Whether to leave out the documents that have no year, with a warning.
    """
    if not (valid >= 0 and test >= 0 and valid + test < 1):
        raise InputError(f"the shares {valid} and {test} must be at least 0 and add up to under 1")
    if dated:
        documents = dated_only(documents)
    fractions = (1 - valid - test, valid, test)
    needed = sum(fraction > 0 for fraction in fractions)
    stories, by_text = stories_to_split(documents, needed)
    if (count := len(np.unique(stories))) < needed:
        raise InputError(f"too few groups to split: {count}, of {len(documents):,} documents")
    years = [document.year or 0 for document in documents]
    parts = _assign_parts(stories, years, fractions, seed)
    train_part, valid_part, test_part = (
        View(documents, np.flatnonzero(parts == part).tolist()) for part in range(len(fractions))
    )
    if not by_text:
        warn_of_duplicates(train_part, valid_part, test_part)
    return train_part, valid_part, test_part


def stories_to_split(documents: Sequence[Document], parts: int) -> tuple[np.ndarray, bool]:
    """`find_stories`, or groups alone if the stories cannot fill `parts`; and whether the first."""
    stories = find_stories(documents)
    sizes = np.bincount(stories)
    if len(sizes) >= parts and sizes.max() <= _MAX_STORY_FRACTION * len(stories):
        return stories, True
    return find_stories(documents, by_text=False), False


def assign_folds(
    stories: np.ndarray, strata: Sequence[int] | Sequence[str], count: int, seed: int = 0
) -> np.ndarray:
    """Each document's fold. A story stays whole, and each stratum is spread over all the folds.

    With fewer stories than folds, the last folds are empty.
    """
    _, firsts, story_of = np.unique(stories, return_index=True, return_inverse=True)
    members = np.split(np.argsort(story_of, kind="stable"), np.cumsum(np.bincount(story_of))[:-1])
    folds, sizes = np.zeros(len(stories), np.int64), [0] * count
    by_stratum: dict[int | str, list[int]] = defaultdict(lambda: [0] * count)
    for story in np.argsort(firsts)[np.random.default_rng(seed).permutation(len(firsts))]:
        fold = min(zip(by_stratum[strata[firsts[story]]], sizes, range(count), strict=True))[-1]
        folds[members[story]] = fold
        sizes[fold] += len(members[story])
        for index in members[story]:
            by_stratum[strata[index]][fold] += 1
    return folds


def _assign_parts(
    stories: np.ndarray, years: Sequence[int], fractions: Sequence[float], seed: int
) -> np.ndarray:
    """Gives the shuffled stories of each year in turn to the part that is furthest behind."""
    _, firsts, story_sizes = np.unique(stories, return_index=True, return_counts=True)
    by_year: dict[int, list[int]] = defaultdict(list)
    for story, first in enumerate(firsts.tolist()):
        by_year[years[first]].append(story)
    generator = random.Random(seed)
    parts: list[list[int]] = [[] for _ in fractions]
    sizes = [0] * len(fractions)
    for _, members in sorted(by_year.items()):
        generator.shuffle(members)
        for number, story in enumerate(members):
            size = int(story_sizes[story])
            total = sum(sizes) + size
            owed = [
                fraction * total - held if fraction else -total
                for fraction, held in zip(fractions, sizes, strict=True)
            ]
            part = owed.index(max(owed))
            # With one story a year, as in a run of annual reports, some years must be held out.
            if number == 0 and len(members) > 1:
                part = 0
            parts[part].append(story)
            sizes[part] += size
    for members, fraction in zip(parts, fractions, strict=True):
        if fraction and not members:
            members.append(max(parts, key=len).pop())
    part_of = np.zeros(len(firsts), np.int64)
    for part, members in enumerate(parts):
        part_of[members] = part
    return part_of[stories]


def dated_only(documents: Sequence[Document]) -> Sequence[Document]:
    """The documents that have a year, with a warning that counts the others."""
    indices = [index for index, document in enumerate(documents) if document.year is not None]
    total = len(documents)
    if not indices:
        raise InputError(f"none of the {total:,} documents has a date; see `date_column=`")
    if undated := total - len(indices):
        message = f"left out {undated:,} undated of {total:,} documents"
        warnings.warn(message, TemporalFastWarning, stacklevel=2)
    return View(documents, indices)


def warn_of_duplicates(*parts: Sequence[Document]) -> None:
    """Warns if a text is in more than one of the parts, case, spacing and punctuation aside."""
    seen: set[bytes] = set()
    count = 0
    for part in parts:
        digests = [text_digest(document.text) for document in part]
        count += sum(digest in seen for digest in digests)
        seen.update(filter(None, digests))
    if count:
        warnings.warn(
            f"duplicates across splits: {count:,} held-out documents repeat the text of one in"
            " another split, which flatters scores; remove them or join them with `group_column=`",
            TemporalFastWarning,
            stacklevel=2,
        )
