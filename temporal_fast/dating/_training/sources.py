"""The sources of a mixed archive: naming them, and keeping a large one from drowning the others."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from ..._errors import InputError

MAX_DOCUMENTS = 144_000
MAX_SOURCES = 24


def number_sources(names: Sequence[str | None], known: Sequence[str | None]) -> np.ndarray:
    """Each name's place in `known`. All other names share the place after its last."""
    places = {name: place for place, name in enumerate(known)}
    return np.array([places.get(name, len(known)) for name in names], np.int64)


def largest_sources(names: Sequence[str | None]) -> list[str | None]:
    """The sources that are told apart, the largest first."""
    counts = Counter(names)
    if len(counts) < 2:
        raise InputError(f"all the training documents have one source, {names[0]}; two are needed")
    return [name for name, _ in counts.most_common(MAX_SOURCES)]


def balanced_sample(sources: np.ndarray, years: np.ndarray, limit: int) -> np.ndarray:
    """At most `limit` ascending rows. The largest sources give way, in their fullest years."""
    rng, kept = np.random.default_rng(0), []
    names, sizes = np.unique(sources, return_counts=True)
    for name, quota in zip(names, _level(sizes, limit), strict=True):
        rows = rng.permutation(np.flatnonzero(sources == name))
        own, counts = np.unique(years[rows], return_counts=True)
        quotas = zip(own, _level(counts, quota), strict=True)
        kept += [rows[years[rows] == year][:count] for year, count in quotas]
    return np.sort(np.concatenate(kept))


def _level(sizes: np.ndarray, total: int) -> np.ndarray:
    """Cuts the largest of `sizes` to one level, so that they add up to at most `total`."""
    quotas = np.zeros_like(sizes)
    for done, index in enumerate(np.argsort(sizes, kind="stable")):
        quotas[index] = min(sizes[index], (total - quotas.sum()) // (len(sizes) - done))
    return quotas
