"""The settings of the networks."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import torch

from .... import nn
from ...._errors import InputError
from ....training import TrainingOptions


class Architecture(NamedTuple):
    """What a network puts on top of the encoder and the S-GCN."""

    pools_words: bool
    temporal_layers: int
    attentive: bool


ENCODERS: dict[str, Callable[[int, int], torch.nn.Module]] = {"bilstm": nn.BiLSTM}
"""Encoders by name; add one here to train or load a network that uses it.

`ENCODERS[name](input_size, width)` is a module called as `encoder(x, offsets, rows=rows)`. Token
`t` has the input `x[rows[t]]`, and the result is `[tokens, 2 * width]`.
"""


@dataclass(frozen=True)
class NetworkConfig:
    """The settings of a network. The defaults suit corpora of some thousands of documents.

    Attributes:
        width: The size of each direction of the encoder, and of every graph layer.
        embedding_size: The size of a word's input vector. A `vectors` file overrides it.
        embedded_words: The most words that get an embedding of their own.
        dropout: The fraction dropped from the output of the encoder and of each graph layer.
        word_dropout: The fraction of a batch's distinct words read as the unknown word.
        gated: Whether S-GCN edges have gates, as in the authors' code.
        profiles: Whether a word's input includes its year profile.
        direct_path: Whether a gated sum of the profiles, if any, is added to the logits.
        neighbour_smoothing: The target weight of the next year, relative to the true one.
        encoder: A key of `ENCODERS`.
        vectors: A GloVe or word2vec file, or a Hugging Face model, from which embeddings start.
        learning_rate: Adam's learning rate.
        weight_decay: The L2 penalty on all weights but the embeddings.
        schedule: How the learning rate falls; see `TrainingOptions`.
        batch_tokens: The most tokens in a training batch. A longer document is a batch alone.
        batch_documents: The most documents in a training batch.
    """

    width: int = 64
    embedding_size: int = 64
    embedded_words: int = 50_000
    dropout: float = 0.2
    word_dropout: float = 0.1
    gated: bool = False
    profiles: bool = True
    direct_path: bool = True
    neighbour_smoothing: float = 0.05
    encoder: str = "bilstm"
    vectors: str | None = None
    learning_rate: float = 3e-3
    weight_decay: float = 0.0
    schedule: str = "linear"
    batch_tokens: int = 8192
    batch_documents: int = 32

    def __post_init__(self) -> None:
        sizes = ("width", "embedding_size", "embedded_words", "batch_tokens", "batch_documents")
        for name in sizes:
            if not (value := getattr(self, name)) >= 1:
                raise InputError(f"{name} must be at least 1, not {value!r}")
        for name in ("dropout", "word_dropout", "neighbour_smoothing"):
            if not 0 <= (value := getattr(self, name)) < 1:
                raise InputError(f"{name} must be from 0 to below 1, not {value!r}")
        if self.encoder not in ENCODERS:
            known = ", ".join(ENCODERS)
            raise InputError(f"unknown encoder {self.encoder!r}; those in ENCODERS are {known}")
        if self.vectors is not None:
            object.__setattr__(self, "vectors", os.fspath(self.vectors))

    def changed(self, **changes: Any) -> "NetworkConfig":
        """A copy with a user's settings, whose names and types are checked."""
        defaults = vars(NetworkConfig())
        for name, value in changes.items():
            if name not in defaults:
                raise InputError(f"unknown network setting {name!r}; use {', '.join(defaults)}")
            kind = type(defaults[name])
            accepted = (float, int) if kind is float else (kind,)
            if name != "vectors" and type(value) not in accepted:
                raise InputError(f"{name} must be of type {kind.__name__}, not {value!r}")
        return replace(self, **changes)

    def training_options(self, **changes: Any) -> TrainingOptions:
        """The loop's options, with this configuration's optimiser settings unless changed."""
        own = {key: getattr(self, key) for key in ("learning_rate", "weight_decay", "schedule")}
        return TrainingOptions(**{**own, **changes})


PAPER_CONFIG = NetworkConfig(
    width=128,
    embedding_size=300,
    embedded_words=400_000,  # as many as GloVe has
    dropout=0.2,  # the paper's 0.8 is the fraction kept
    word_dropout=0.0,
    profiles=False,
    direct_path=False,
    neighbour_smoothing=0.0,
    learning_rate=1e-3,
    weight_decay=1e-3,
    schedule="constant",
    batch_tokens=64 * 800,
    batch_documents=64,
)

MIXED_ARCHIVE_CONFIG = NetworkConfig(
    width=32,
    embedding_size=32,
    embedded_words=5000,
    dropout=0.15,
    profiles=False,
    direct_path=False,
    neighbour_smoothing=0.0,
    learning_rate=6e-3,
    batch_tokens=16_384,
    batch_documents=48,
)
"""The settings of the networks of a mixed archive."""
