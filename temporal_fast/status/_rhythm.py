"""Temporal rhythms: how the statuses' fractions change along a document (section 1.4)."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from .._errors import InputError
from .._models.inputs.labels import has_labels, require_labels
from ..text import STATUSES, Document, token_ranges, tokenize, validate
from ._config import DEFAULT_DOMAIN, THESIS_BINS


@dataclass(frozen=True)
class Rhythm:
    """`counts[b, s]` events have the status `STATUSES[s]` in part `b` of their document."""

    counts: np.ndarray
    documents: int

    @classmethod
    def of(cls, documents: Document | Iterable[Document], bins: int = 15) -> "Rhythm":
        """The rhythm of one document's labelled events, or a corpus's aggregate rhythm."""
        if bins < 1:
            raise InputError(f"bins must be at least 1, not {bins}")
        corpus = [documents] if isinstance(documents, Document) else list(documents)
        require_labels(corpus)
        counts, labelled = np.zeros((bins, len(STATUSES)), np.int64), [*filter(has_labels, corpus)]
        for document in labelled:
            validate(document)
            events = [event for event in document.events or () if event.status]
            spans = document.spans or tokenize(document.text).spans
            places = token_ranges(spans, events)[:, 0] * bins // max(len(spans), 1)
            np.add.at(counts, (places, [STATUSES.index(e.status or "") for e in events]), 1)
        return cls(counts, len(labelled))

    @classmethod
    def by_domain(
        cls, documents: Iterable[Document], bins: int | None = None
    ) -> dict[str, "Rhythm"]:
        """The rhythm of each domain, by default in the thesis's bins. A lone document is named."""
        corpus = list(documents)
        require_labels(corpus)
        domains: dict[str, list[Document]] = {}
        for document in filter(has_labels, corpus):
            domains.setdefault(document.domain or DEFAULT_DOMAIN, []).append(document)
        rhythms = {}
        for domain, members in domains.items():
            own_bins = (
                THESIS_BINS.get(domain, THESIS_BINS[DEFAULT_DOMAIN]) if bins is None else bins
            )
            name = corpus[0].id if len(corpus) == 1 else None
            rhythms[name or domain] = cls.of(members, own_bins)
        return rhythms

    @property
    def shares(self) -> np.ndarray:
        """The counts normalised within each part; zero in a part without events."""
        return self.counts / np.maximum(self.counts.sum(1, keepdims=True), 1)
