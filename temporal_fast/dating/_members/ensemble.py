"""The members of a dater, scored and saved together."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..._models.settings import standard_settings
from ...text._terms import KIND_BITS
from .._style import Style
from .._year_classes import YearClasses
from .hashed_text import HashedText
from .networks import Lexicon
from .networks.member import NetworkMember
from .neural import NeuralMember
from .passages import PassagesMember
from .protocol import Member, MemberInput, StoredParts
from .registry import STORED_MEMBERS


class Members(torch.nn.Module):
    """A dater without its mixture.

    Attributes:
        by_name: The members. Those of `text` come first, and so do their channels.
        networks: The modules of the members that have one.
        channels: The channels of all members, in their order.
    """

    def __init__(self, classes: YearClasses, style: Style, members: Iterable[Member]) -> None:
        super().__init__()
        self.classes, self.style = classes, style
        ordered = sorted(members, key=lambda m: m.needs_annotation or isinstance(m, NeuralMember))
        self.by_name = {member.name: member for member in ordered}
        self.names = list(self.by_name)
        self.channels = [channel for member in ordered for channel in member.channels]
        self._owners = [member.name for member in ordered for _ in member.channels]
        self.network_members = [member for member in ordered if isinstance(member, NetworkMember)]
        self.neural = [m for m in ordered if isinstance(m, NeuralMember)]
        self.networks = torch.nn.ModuleDict({m.name: m.network for m in self.neural})

    @property
    def needs_annotation(self) -> bool:
        """Whether any member reads tags, heads, events or links."""
        return any(member.needs_annotation for member in self.by_name.values())

    @property
    def reads_excerpts(self) -> bool:
        """Whether any member reads an annotated excerpt of each text."""
        return any(member.reads_excerpts for member in self.by_name.values())

    @property
    def reads_layers(self) -> bool:
        """Whether any member reads the layers of whole documents."""
        return any(m.needs_annotation and not m.reads_excerpts for m in self.by_name.values())

    @property
    def reads_documents(self) -> bool:
        """Whether any member needs those layers as a `Document`, and not only as arrays."""
        return any(m.needs_annotation and m not in self.neural for m in self.by_name.values())

    @property
    def text(self) -> dict[str, Member]:
        """The members that read raw text without a network, and so are quick to train."""
        members = self.by_name.items()
        return {name: m for name, m in members if not (m.needs_annotation or m in self.neural)}

    @property
    def lexicon(self) -> Lexicon | None:
        """The words and year profiles that the networks share."""
        return next((member.lexicon for member in self.network_members), None)

    @property
    def known_words(self) -> np.ndarray:
        """The sorted keys, without their kinds, of the training words that are still on record."""
        passages = self.by_name.get("passages")
        indexed = [passages.keys] if isinstance(passages, PassagesMember) else []
        return np.unique(np.concatenate([self.style.keys >> KIND_BITS, *indexed]))

    def columns(self, name: str) -> list[int]:
        """The channels of a member."""
        return [column for column, owner in enumerate(self._owners) if owner == name]

    def forward(self, batch: MemberInput) -> Tensor:
        """`[documents, classes, channels]`. A member that lacks the annotation to score gives 0.

        A class that was added after a member was trained gets the score of its nearest class.
        """
        parts, whole = [], batch.documents or batch.annotations
        for member in self.by_name.values():
            annotated = batch.excerpts if member.reads_excerpts else whole
            if member.needs_annotation and not annotated:
                parts.append(torch.zeros(len(batch.texts), len(self.classes), len(member.channels)))
            elif np.array_equal(member.class_years, self.classes.middles):
                parts.append(member.scores(batch))
            else:
                distances = np.abs(np.subtract.outer(self.classes.middles, member.class_years))
                parts.append(member.scores(batch)[:, distances.argmin(axis=1)])
        return torch.cat(parts, dim=2)

    def scores(self, batch: MemberInput) -> np.ndarray:
        """`forward` for prediction: without dropout or gradients, whatever the mode."""
        with standard_settings(), torch.no_grad():
            return self(batch).numpy()

    def measures(self, texts: Iterable[HashedText]) -> np.ndarray:
        """`[documents, measures]` of style."""
        return self.style.measure([*texts])

    def export(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """The settings, and the arrays under the names `PART/ARRAY`."""
        parts: dict[str, Any] = {"style": self.style.export()}
        for member in self.by_name.values():
            parts |= member.export()
        arrays = {
            f"{name}/{key}": array for name, (_, own) in parts.items() for key, array in own.items()
        }
        config = {
            "classes": self.classes.export(),
            "members": self.names,
            "parts": {name: settings for name, (settings, _) in parts.items()},
        }
        return config, arrays

    @classmethod
    def restore(cls, config: Mapping[str, Any], tensors: Mapping[str, Tensor]) -> "Members":
        """The members that `export` described."""
        stored = StoredParts(config, tensors)
        members = [STORED_MEMBERS[name].kind.restore(name, stored) for name in config["members"]]
        return cls(stored.classes, Style.restore(*stored.arrays("style")), members)
