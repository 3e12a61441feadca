"""Turns the members' scores into predictions."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
import torch

from ..text import Document
from ._clues.disagreement import members_disagree
from ._flags import raised_flags
from ._members.ensemble import Members
from ._members.protocol import MemberInput
from ._mixture.mixtures import Mixture, probabilities
from ._open_ranges import OpenRanges
from ._prediction import Bounds, Prediction


class ScoredBatch(NamedTuple):
    """A batch, its `[documents, classes, channels]` scores and its measures of style."""

    batch: MemberInput
    scores: np.ndarray
    measures: np.ndarray


def score_batch(members: Members, batch: MemberInput) -> ScoredBatch:
    return ScoredBatch(batch, members.scores(batch), members.measures(batch.texts))


def predictions(
    members: Members,
    mixture: Mixture,
    scored: ScoredBatch,
    documents: Sequence[Document],
    bounds: Sequence[Bounds],
) -> list[Prediction]:
    """The members' answer for each document, before any clue is weighed."""
    batch, scores, measures = scored
    chances = probabilities(mixture, scores, measures, members.classes)
    chances[[not text.num_words for text in batch.texts]] = 1
    columns = [members.columns(name) for name in members.by_name]
    disagree = members_disagree(mixture, scores, measures, members.classes, columns)
    raised = raised_flags(members.style, batch.texts, measures, members.classes, chances)
    for row in np.flatnonzero(disagree):
        raised[row].append("members_disagree")
    answers: list[Prediction] = []
    for own, run in groupby(bounds):
        rows = slice(len(answers), len(answers) + len([*run]))
        ranges = OpenRanges(members.classes, own, members.style.sources is not None)
        closed = own.predictions(chances[rows], raised[rows], documents[rows])
        answers += map(ranges.widened, closed, batch.texts[rows])
    return answers


def differentiable_chances(members: Members, mixture: Mixture, batch: MemberInput) -> torch.Tensor:
    """`[documents, classes]` probabilities, with gradients where those are enabled."""
    chances = mixture.mix(members(batch), members.measures(batch.texts), members.classes)
    is_empty = torch.tensor([not text.num_words for text in batch.texts])
    return torch.where(is_empty[:, None], 1 / len(members.classes), chances).float()
