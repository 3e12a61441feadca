"""Scores whole sources by members that never saw them, as a user's new genre would be scored."""

from dataclasses import replace

import numpy as np

from .._members.ensemble import Members
from .._members.hashed_text import spread_sample
from .._members.protocol import MemberInput, MemberTask
from .._mixture.stacking import Scored
from .sources import balanced_sample

_FOLDS = 3
_TRAINING_DOCUMENTS, _SCORED_DOCUMENTS = 30_000, 800


def score_unseen_sources(members: Members, task: MemberTask) -> Scored | None:
    """Trains the members again without each fold of the sources, and scores that fold.

    Only years that the other sources cover are scored, as the whole model covers all of its own.
    A member that needs annotation is not trained again, and scores nothing.
    """
    sources, parts = task.sources, []
    assert sources is not None
    for fold in np.unique(sources % _FOLDS):
        is_unseen = sources % _FOLDS == fold
        rows = np.flatnonzero(is_unseen & np.isin(task.labels, task.labels[~is_unseen]))
        if len(rows):
            rows = rows[spread_sample(len(rows), _SCORED_DOCUMENTS)]
            parts.append(_score(members, _without(members, task, is_unseen), task, rows))
    return Scored.joined(parts)


def _without(members: Members, task: MemberTask, is_unseen: np.ndarray) -> Members:
    assert task.sources is not None
    rows = np.flatnonzero(~is_unseen)
    rows = rows[balanced_sample(task.sources[rows], task.years[rows], _TRAINING_DOCUMENTS)]
    part = replace(
        task,
        texts=task.texts.subset(rows),
        labels=task.labels[rows],
        years=task.years[rows],
        sources=np.unique(task.sources[rows], return_inverse=True)[1],
        loop=lambda config: replace(task.loop(config), checkpoints=None, progress=False),
    )
    kept = [member for member in members.by_name.values() if not member.needs_annotation]
    return Members(members.classes, members.style, [m.train(m.name, part) for m in kept])


def _score(members: Members, blind: Members, task: MemberTask, rows: np.ndarray) -> Scored:
    assert task.sources is not None
    batch = MemberInput([task.texts[row] for row in rows.tolist()])
    scores = np.zeros((len(rows), len(members.classes), len(members.channels)), np.float32)
    columns = [column for name in blind.names for column in members.columns(name)]
    scores[..., columns] = blind.scores(batch)
    # The last measures are the likeness to each source and their greatest; a new genre has no own.
    measures, own = members.measures(batch.texts), task.sources[rows]
    likeness = measures[:, -2 - task.sources.max() : -1]
    likeness[np.arange(len(rows)), own] = np.nan
    likeness[np.arange(len(rows)), own] = np.nanmin(likeness, axis=1)
    measures[:, -1] = likeness.max(axis=1)
    return Scored(scores, measures, task.labels[rows], np.ones(len(rows)), np.full(len(rows), ""))
