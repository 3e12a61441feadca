"""The annotated excerpts that the networks of a mixed archive train on."""

import re

import numpy as np

from ..._io.progress import progress_bar
from ...annotator import Annotation, Annotator
from ...text._calendar import LIKELY_YEAR
from .._members.excerpts import Excerpt, excerpt_document, read_excerpts
from .._members.protocol import MemberTask
from .documents import DatedDocuments
from .loader import Loader
from .sources import balanced_sample

# Annotation is the slow step, and only a text that names a year teaches both networks.
_WITH_YEARS, _WITHOUT_YEARS = 40_000, 8000
_YEAR = re.compile(rf"\b{LIKELY_YEAR}\b")


def training_excerpts(
    task: MemberTask, documents: DatedDocuments, annotator: Annotator, loader: Loader
) -> dict[int, Excerpt]:
    """The excerpts of a sample from every source and year, by their documents' rows."""
    assert task.sources is not None
    has_year = np.array([bool(_YEAR.search(text.text)) for text in task.texts])
    rows: list[int] = []
    for among, limit in ((has_year, _WITH_YEARS), (~has_year, _WITHOUT_YEARS)):
        if len(own := np.flatnonzero(among)):
            rows += own[balanced_sample(task.sources[own], task.years[own], limit)].tolist()
    loader.record.update(annotator=annotator.fingerprint, parser=annotator.parser)
    loader.say(f"the networks read excerpts of {len(rows):,} documents")
    sample = [documents[row] for row in rows]
    if loader.folder is None:
        stream = progress_bar(sample, "annotating", enabled=loader.progress)
        return dict(zip(rows, read_excerpts(stream, annotator), strict=True))
    unread = DatedDocuments([*map(excerpt_document, sample)])
    annotated = unread.annotated(annotator, loader.folder, loader.progress)
    excerpts = (Excerpt.of(Annotation.of(document)) for document in annotated)
    return dict(zip(rows, excerpts, strict=True))
