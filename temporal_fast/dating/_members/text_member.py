"""What the members that read raw text share."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np
import torch

from .._year_classes import YearClasses
from .hashed_text import HashedText
from .protocol import Member, MemberInput


class TextMember(Member):
    """A member that scores each text on its own, over all of its dater's classes."""

    classes: YearClasses

    @abstractmethod
    def score_texts(self, texts: Sequence[HashedText]) -> np.ndarray:
        """float32 `[texts, classes, channels]`."""

    @property
    def class_years(self) -> np.ndarray:
        return self.classes.middles

    def scores(self, batch: MemberInput) -> torch.Tensor:
        return torch.from_numpy(self.score_texts(batch.texts))
