"""What a dater is made of, and how it is trained."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import torch

from ..._errors import InputError
from ..._models.word_vectors import names_a_model
from ...training import TrainingOptions
from .._members.networks import MIXED_ARCHIVE_CONFIG, NETWORKS, PAPER_CONFIG, NetworkConfig
from .._members.registry import MEMBERS, PAPER_MEMBERS

PRESETS = {
    "default": (("lexical", "passages", "calendar", "ac-gcn", "oe-gcn"), NetworkConfig()),
    "paper": (PAPER_MEMBERS, PAPER_CONFIG),
}
_MIXED_MEMBERS = ("lexical", "passages", "calendar", "era", "profiles", "offsets")
_ENOUGH_STEPS, _FEWEST_EPOCHS, _MOST_EPOCHS, _PAPER_EPOCHS = 300, 2, 15, 30
_MIXED_EPOCHS = 3
_OF_LOOP = (
    *("patience", "seed", "device", "checkpoints", "resume", "progress", "cuda_graphs", "workers"),
)


@dataclass(frozen=True)
class Recipe:
    """The options of `AD3.train_on` and `AD3.fine_tune`.

    Attributes:
        preset: "default", or "paper" for the paper's networks, settings and mixture.
        members: The members by name, in place of the preset's.
        bin_years: The years in a class. By default 1, or more if that would make over 64 classes.
        network: Changes to the preset's network settings, such as `{"width": 128}`.
        vectors: A GloVe or word2vec file, or a Hugging Face model, from which embeddings start.
        epochs: The most passes of each network. By default 2, and more for a small corpus.
        patience: How many epochs without a better validation score stop a network.
        mask_datelines: Whether to hide datelines, which the documents to be dated will lack.
        seed: Fixes the split and all randomness.
        device: Where the networks train; a GPU if there is one, by default.
        checkpoints: A folder for checkpoints and for the annotated text.
        resume: Whether to go on from `checkpoints`.
        progress: Whether to report on standard error.
        cuda_graphs: On a GPU, whether to pad the networks' batches and replay captured steps.
        workers: The processes that build batches ahead of the step; "auto" is a few beside a GPU.
        source_column: The column, or key of `Document.metadata`, that names each document's source.
            It makes a dater for a mixed archive, which learns what holds across sources.
        yearly_from: From this year on each class is one year; `bin_years` holds before it.
    """

    preset: str = "default"
    members: Sequence[str] | None = None
    bin_years: int | None = None
    network: dict[str, Any] | None = None
    vectors: str | os.PathLike[str] | None = None
    epochs: int | None = None
    patience: int | None = 3
    mask_datelines: bool = True
    seed: int = 0
    device: str | torch.device | None = None
    checkpoints: str | os.PathLike[str] | None = None
    resume: bool = False
    progress: bool = True
    cuda_graphs: bool = False
    workers: int | Literal["auto"] = "auto"
    source_column: str | None = None
    yearly_from: int | None = None

    def __post_init__(self) -> None:
        if self.preset not in PRESETS:
            raise InputError(f"unknown preset {self.preset!r}; choose from {', '.join(PRESETS)}")
        if not self.names:
            raise InputError("a dater needs at least one member")
        for name in self.names:
            if name not in MEMBERS:
                raise InputError(f"unknown member {name!r}; choose from {', '.join(MEMBERS)}")
        if self.vectors and not (os.path.isfile(self.vectors) or names_a_model(str(self.vectors))):
            raise InputError(f"{self.vectors}: no such file of word vectors")
        if self.is_mixed and self.preset == "paper":
            raise InputError("the paper's networks know no sources; use the default preset")
        if self.is_mixed and self.cuda_graphs:
            raise InputError("the networks of a mixed archive do not run in CUDA graphs")
        if self.is_mixed and (others := set(self.names) & set(NETWORKS)):
            raise InputError(
                f"{min(others)} has no form for a mixed archive, whose networks are era, "
                "profiles and offsets"
            )
        if "profiles" in self.names and not self.is_mixed:
            raise InputError("profiles compares sources, so it needs a source column")
        # Faults in these would otherwise show only after the corpus has been annotated.
        self.training_options(self.network_config, 1)

    @property
    def is_mixed(self) -> bool:
        """Whether the documents come from several named sources."""
        return self.source_column is not None

    @property
    def names(self) -> list[str]:
        """The members to train."""
        usual = _MIXED_MEMBERS if self.is_mixed else PRESETS[self.preset][0]
        members = usual if self.members is None else self.members
        return [members] if isinstance(members, str) else list(dict.fromkeys(members))

    @property
    def network_config(self) -> NetworkConfig:
        """The settings of every network."""
        changes: dict[str, Any] = {"vectors": self.vectors, **(self.network or {})}
        return (MIXED_ARCHIVE_CONFIG if self.is_mixed else PRESETS[self.preset][1]).changed(
            **changes
        )

    def training_options(self, config: NetworkConfig, num_documents: int) -> TrainingOptions:
        """The loop's options for a network and a corpus of this size."""
        needed = math.ceil(_ENOUGH_STEPS / math.ceil(num_documents / config.batch_documents))
        usual = min(max(needed, _FEWEST_EPOCHS), _MOST_EPOCHS)
        if self.is_mixed:
            usual = max(usual, _MIXED_EPOCHS)
        elif not config.profiles:
            usual = _PAPER_EPOCHS
        epochs = usual if self.epochs is None else self.epochs
        return config.training_options(
            epochs=epochs, **{key: getattr(self, key) for key in _OF_LOOP}
        )
