"""Scores documents that the members were not trained on, for the mixture to be fitted to."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from ..._errors import InputError
from ..._io.progress import progress_bar
from ...annotator import Annotator
from ...text import Document
from ...text._ragged import batched
from ...text._splitting import assign_folds
from .._members.ensemble import Members
from .._members.excerpt_networks.excerpts import read_excerpts
from .._members.hashed_text import CACHED_DOCUMENTS, HashedText, hash_texts, spread_sample
from .._members.protocol import MemberInput, MemberTask
from .._members.registry import MEMBERS
from .._mixture.stacking import HeldOut, Scored
from .._style import Style
from .documents import DatedDocuments
from .unseen_sources import score_unseen_sources

_FOLDS = 5
_ENOUGH_DOCUMENTS = 4000  # for the hundred or so weights of a mixture
_FEW_DOCUMENTS = 300
_MAX_DOCUMENTS = 10_000
_ENOUGH_EXTRACTS = 1200
_SHORTEST_EXTRACT = 4
_CHUNK_DOCUMENTS = 256
_PERIOD_YEARS = 4


def score_documents(
    members: Members, documents: DatedDocuments, annotator: Callable[[], Annotator]
) -> Scored | None:
    """Every member's scores for those of `documents` that lie in the model's range."""
    first, last = members.classes.range
    rows = np.flatnonzero((first <= documents.years) & (documents.years <= last))
    if not len(rows):  # Then their nearest classes are the best that there is.
        rows = np.arange(len(documents))
    rows = rows[spread_sample(len(rows), _MAX_DOCUMENTS)]
    weights, domains, parts = _weights(documents, rows), np.array(documents.domains, str), []
    for chunk in batched(range(len(rows)), lambda _: 1, _CHUNK_DOCUMENTS):
        some = [documents[row] for row in rows[chunk].tolist()]
        batch = MemberInput.of(
            some, read_excerpts(some, annotator()) if members.reads_excerpts else ()
        )
        labels = members.classes.index(documents.years[rows[chunk]])
        scores, measures = members.scores(batch), members.measures(batch.texts)
        parts.append(Scored(scores, measures, labels, weights[chunk], domains[rows[chunk]]))
    return Scored.joined(parts)


def gather_held_out(
    members: Members,
    train: DatedDocuments,
    task: MemberTask,
    valid: DatedDocuments,
    tuning: DatedDocuments | None,
    annotator: Callable[[], Annotator],
    progress: bool,
) -> HeldOut:
    """Scores the validation and tuning documents, and training documents if those are few."""
    scored, size = score_documents(members, valid, annotator), len(members.channels)
    folds: list[Scored] = []
    extracts: list[Scored] = []
    if task.sources is not None and scored:
        extracts += score_extracts_of_every_period(members, valid, annotator)
    elif members.text:
        extracts += _score_extracts(members, valid, np.arange(len(valid)), _ENOUGH_EXTRACTS, size)
    # The folds of a mixed archive each need a census and lack its networks, so they are a last aid.
    if members.text and (task.sources is None or not scored or len(valid) < _FEW_DOCUMENTS):
        texts, labels = task.texts, task.labels
        assigned = assign_folds(train.stories, labels.tolist(), _FOLDS)
        needed = 0
        if len(train) <= CACHED_DOCUMENTS or not scored:
            needed = _ENOUGH_DOCUMENTS - len(valid)
        for fold in progress_bar(np.unique(assigned), "weighing", unit="fold", enabled=progress):
            inside, rows = np.flatnonzero(assigned != fold), np.flatnonzero(assigned == fold)
            if needed <= 0 or not len(inside):
                break
            rows = rows[spread_sample(len(rows), _MAX_DOCUMENTS)]
            sources = None if task.sources is None else task.sources[inside]
            part = MemberTask(
                members.classes, texts.subset(inside), labels[inside], sources=sources
            )
            blind = Members(
                members.classes,
                replace(Style.train(part.texts), sources=members.style.sources),
                [MEMBERS[name].kind.train(name, part) for name in members.text],
            )
            folds.append(_score_texts(blind, texts.subset(rows), train, rows, size))
            lacking = _ENOUGH_EXTRACTS - sum(len(part.labels) for part in extracts)
            extracts += _score_extracts(blind, train, rows, lacking, size)
            needed -= len(rows)
    out_of_fold = Scored.joined(folds)
    if scored is None:
        scored, out_of_fold = out_of_fold, None
    if scored is None:
        raise InputError("too few documents or groups to hold any out; give validation documents")
    tuned = None if tuning is None else score_documents(members, tuning, annotator)
    if task.sources is not None and (tuned := tuned or score_unseen_sources(members, task)):
        kinds = (tuned.take(tuned.sources == source) for source in np.unique(tuned.sources))
        tuned = Scored.joined(
            [_periods_evened(k, members.classes.middles[k.labels]) for k in kinds]
        )
    return HeldOut(scored, out_of_fold, Scored.joined(extracts), tuned, task.sources is not None)


def _periods_evened(tuning: Scored, years: np.ndarray) -> Scored:
    """Thin periods count for more, or the mixture would trust whatever points to the full ones."""
    distinct, places = np.unique(years, return_inverse=True)
    nearness = np.exp(-0.5 * ((distinct[:, None] - distinct) / _PERIOD_YEARS) ** 2)
    crowding = (nearness @ np.bincount(places, tuning.weights))[places]
    weights = tuning.weights / np.sqrt(crowding)
    return replace(tuning, weights=weights * tuning.weights.sum() / weights.sum())


def _score_texts(
    members: Members,
    texts: Sequence[HashedText],
    documents: DatedDocuments,
    rows: np.ndarray,
    num_channels: int,
) -> Scored:
    scores = members.scores(MemberInput(texts))
    padded = np.pad(scores, ((0, 0), (0, 0), (0, num_channels - scores.shape[2])))
    labels = members.classes.index(documents.years[rows])
    domains = np.array(documents.domains, str)[rows]
    return Scored(padded, members.measures(texts), labels, _weights(documents, rows), domains)


def _score_extracts(
    members: Members, documents: DatedDocuments, rows: np.ndarray, limit: int, num_channels: int
) -> list[Scored]:
    cut = list(_extracts(documents, rows[spread_sample(len(rows), max(limit, 0))]))
    if not cut:
        return []
    texts, kept = hash_texts([text for _, text in cut]), np.array([row for row, _ in cut])
    return [_score_texts(members, texts, documents, kept, num_channels)]


def score_extracts_of_every_period(
    members: Members, documents: DatedDocuments, annotator: Callable[[], Annotator]
) -> list[Scored]:
    """For a mixed archive, whose thin periods would else never be a short text's answer."""
    labels = members.classes.index(documents.years)
    shares = np.sqrt(members.classes.widths[labels] / np.bincount(labels)[labels])
    count = min(len(documents), _ENOUGH_EXTRACTS)
    rows = np.random.default_rng(0).choice(len(documents), count, p=shares / shares.sum())
    cut = [
        Document(text, year=int(documents.years[row]), group=documents.groups[row])
        for row, text in _extracts(documents, rows)
    ]
    scored = score_documents(members, DatedDocuments(cut), annotator) if cut else None
    return [] if scored is None else [scored]


def _extracts(documents: DatedDocuments, rows: np.ndarray) -> Iterator[tuple[int, str]]:
    """Runs of a few words to half a document, which teach the mixture how little they tell."""
    rng = np.random.default_rng(0)
    for row in rows.tolist():
        words = documents[row].text.split()
        if len(words) > 2 * _SHORTEST_EXTRACT:
            length = int(np.exp(rng.uniform(*np.log([_SHORTEST_EXTRACT, len(words) / 2]))))
            start = rng.integers(len(words) - length)
            yield row, " ".join(words[start : start + length])


def _weights(documents: DatedDocuments, rows: np.ndarray) -> np.ndarray:
    """The documents of one group and year count, together, as the root of their number."""
    keys = [(documents.groups[row] or row, documents.years[row]) for row in rows.tolist()]
    sizes = Counter(keys)
    return np.array([sizes[key] ** -0.5 for key in keys])
