"""A model that labels all events of a document together, so that each has a rhythm of its own."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ... import nn
from ..._ragged import ragged_arange
from ...text import STATUSES, Vocabulary, offsets_of, token_batches
from ...training import TrainingOptions, fit
from .._config import StatusConfig
from .._event_document import UNLABELLED, Passage, all_labels
from .base import Classifier, Corpus, TrainingData, seeded
from .syntax_cues import MAX_PATH

# Scores are flat around these on held-out TDG, MEANTIME and AQUAINT.
LEARNING_RATE = 0.004
WEIGHT_DECAY = 0.1
DROPOUT = 0.3
OWN_WEIGHT = 3.0
EMBEDDED_CUES = 512
MAX_CUES = 60_000
PLACES = 10
# Between the likeliest status (1) and equal recall for all (0), which suits macro-F1.
PRIOR_POWER = 0.5
# A run takes about this many steps, and more only to pass three times over a large corpus.
STEPS = 150
EPOCHS = (3, 30)
EVENTS_PER_STEP = 512
_CLASSES = len(STATUSES)


class Events(NamedTuple):
    """The events of some documents, end to end.

    Attributes:
        offsets: Where each document's events begin.
        order: The events in text order, which a caller's spans need not be in.
        places: Which tenth of its document holds each event.
        cues: The ids of each event's cues, which begin at `cue_offsets`.
        states: The encoder's states along each event's path, which begin at `path_offsets`.
        depths: How many steps above its event each of `states` is.
    """

    offsets: Tensor
    order: Tensor
    places: Tensor
    cues: Tensor
    cue_offsets: Tensor
    states: Tensor | None
    depths: Tensor | None
    path_offsets: Tensor | None


class JointNetwork(Classifier):
    """An event's vector comes from its cues and from the encoder's states on its path to the root.

    A BiLSTM over the document's events adds what the others say. Each corpus has its own class
    shares and its own correction to the shared output layer; corpus 0 is the one to predict.
    """

    # Its learning rate falls to zero on a schedule, which leaves every label for training.
    needs_validation = False

    def __init__(self, config: StatusConfig, tables: dict[str, Any]) -> None:
        super().__init__(config, tables)
        self.cues = Vocabulary(tables["cues"])
        width, corpora = config.width, len(tables["label_counts"])
        counts = torch.tensor(tables["label_counts"]) + 1.0
        self.log_priors: Tensor
        self.register_buffer("log_priors", counts.log().log_softmax(1), persistent=False)
        self.cue_logits = torch.nn.Parameter(torch.zeros(len(self.cues), 2 * _CLASSES))
        self.cue_vectors = torch.nn.Parameter(0.05 * torch.randn(EMBEDDED_CUES, width))
        self.reads_path = config.reads_encoder and "path" not in config.without
        if config.reads_encoder:
            self.state = torch.nn.Linear(tables["state_size"], width)
        if self.reads_path:
            self.depth = torch.nn.Parameter(torch.zeros(MAX_PATH, width))
            self.path_pool = nn.AttentionPool(width, width // 2)
            self.path = torch.nn.Linear(width, width)
        size = width
        if "document" not in config.without:
            self.place = torch.nn.Parameter(torch.zeros(PLACES, width))
            self.rhythm = nn.BiLSTM(width + _CLASSES, width // 2)
            size += width
        self.output = torch.nn.Linear(size, _CLASSES)
        self.corrections = torch.nn.Linear(size, corpora * _CLASSES)
        torch.nn.init.zeros_(self.corrections.weight)

    @classmethod
    def trained(
        cls, config: StatusConfig, data: TrainingData, options: TrainingOptions
    ) -> "JointNetwork":
        passages = data.pooled
        cues = (event for passage in passages for event in _cues(passage, config))
        labels = [all_labels(corpus) for corpus in (data.train, *data.extra)]
        states = passages[0].states if config.reads_encoder else None
        tables = {
            "cues": Vocabulary.build(cues, 2, MAX_CUES).words,
            "label_counts": [[int((own == k).sum()) for k in range(_CLASSES)] for own in labels],
            "state_size": 0 if states is None else states.shape[1],
        }
        with seeded(options.seed):
            model = cls(config, tables)
        model._fit(data, options)
        return model

    def _encode(self, passage: Passage) -> dict[str, np.ndarray]:
        cues = _cues(passage, self.config)
        ids = self.cues.encode(cue for event in cues for cue in event)
        known = ids != Vocabulary.UNKNOWN
        owners = np.repeat(np.arange(len(cues)), [len(event) for event in cues])
        return {
            "cues": ids[known],
            "cue_counts": np.bincount(owners[known], minlength=len(cues)),
            "order": np.argsort(passage.anchors, kind="stable"),
            "places": passage.position_bins(PLACES),
            "path_lengths": np.array([len(path) for path in passage.syntax.paths], np.int64),
        }

    def _batch(self, passages: Corpus, encoded: Sequence[dict[str, np.ndarray]]) -> Events:
        joined = {key: np.concatenate([arrays[key] for arrays in encoded]) for key in encoded[0]}
        sizes = [len(passage.anchors) for passage in passages]
        offsets = offsets_of(sizes)
        states = depths = path_offsets = None
        if self.config.reads_encoder:
            lengths = joined["path_lengths"]
            states = torch.cat([p.states for p in passages if p.states is not None])
            depths = torch.from_numpy(ragged_arange(np.zeros_like(lengths), lengths))
            path_offsets = torch.from_numpy(offsets_of(lengths))
        return Events(
            torch.from_numpy(offsets),
            torch.from_numpy(joined["order"] + np.repeat(offsets[:-1], sizes)),
            torch.from_numpy(joined["places"]),
            torch.from_numpy(joined["cues"]),
            torch.from_numpy(offsets_of(joined["cue_counts"])),
            states,
            depths,
            path_offsets,
        )

    def collate(self, passages: Corpus) -> Events:
        return self._batch(passages, [self._encode(passage) for passage in passages])

    def forward(self, batch: Events, corpora: Tensor | None = None) -> Tensor:
        """The logits of each event: as its corpus in `corpora` would label it, else as corpus 0."""
        starts = batch.cue_offsets[:-1]
        shared, own = F.embedding_bag(batch.cues, self.cue_logits, starts, mode="sum").chunk(2, 1)
        # Cues are numbered by frequency. Only the commonest are worth a vector.
        common = torch.where(batch.cues < EMBEDDED_CUES, batch.cues, 0)
        events = F.embedding_bag(common, self.cue_vectors, starts, mode="sum", padding_idx=0)
        if batch.states is not None and batch.depths is not None and batch.path_offsets is not None:
            events = events + self._read_states(batch.states, batch.depths, batch.path_offsets)
        events = F.dropout(events.tanh(), DROPOUT, self.training)
        if "document" not in self.config.without:
            placed = events + F.embedding(batch.places, self.place)
            inputs = torch.cat([placed, shared.softmax(1)], 1)
            in_order = self.rhythm(inputs, batch.offsets, rows=batch.order)
            rhythm = torch.empty_like(in_order).index_copy(0, batch.order, in_order)
            events = torch.cat([events, F.dropout(rhythm, DROPOUT, self.training)], 1)
        logits = self.output(events) + shared
        corrections = self.corrections(events).view(len(events), -1, _CLASSES)
        if corpora is None:
            if not (self.config.neutral and len(self.log_priors) > 1):
                logits = logits + own + corrections[:, 0]
            return logits + PRIOR_POWER * self.log_priors[0]
        correction = corrections.take_along_dim(corpora[:, None, None], 1)[:, 0]
        return logits + own * (corpora == 0)[:, None] + correction + self.log_priors[corpora]

    def _read_states(self, states: Tensor, depths: Tensor, offsets: Tensor) -> Tensor:
        if not self.reads_path:
            return self.state(states[offsets[:-1]])
        tokens = self.state(states)
        pooled = self.path_pool((tokens + F.embedding(depths, self.depth)).tanh(), offsets)
        return tokens[offsets[:-1]] + self.path(pooled[:, 0])

    def _fit(self, data: TrainingData, options: TrainingOptions) -> None:
        passages = data.pooled
        sources = [k for k, corpus in enumerate((data.train, *data.extra)) for _ in corpus]
        encoded = [self._encode(passage) for passage in passages]
        sizes = np.array([len(passage.anchors) for passage in passages])

        def collate(indices: Sequence[int]) -> tuple[Events, Tensor, Tensor]:
            chosen = [passages[index] for index in indices]
            corpora = np.repeat([sources[index] for index in indices], sizes[indices])
            batch = self._batch(chosen, [encoded[index] for index in indices])
            return batch, torch.from_numpy(corpora), torch.from_numpy(all_labels(chosen))

        def loss(
            model: JointNetwork, batch: tuple[Events, Tensor, Tensor]
        ) -> tuple[Tensor, Tensor]:
            events, corpora, labels = batch
            losses = F.cross_entropy(
                model(events, corpora), labels, ignore_index=UNLABELLED, reduction="none"
            )
            count = (labels != UNLABELLED).sum()
            return (losses * torch.where(corpora == 0, OWN_WEIGHT, 1.0)).sum() / count, count

        budget = min(EVENTS_PER_STEP, sizes.sum() // 10)
        epochs = np.clip(math.ceil(STEPS / len(token_batches(sizes, budget))), *EPOCHS)
        options = replace(
            options,
            epochs=self.config.epochs or int(epochs),
            learning_rate=self.config.learning_rate or LEARNING_RATE,
            weight_decay=WEIGHT_DECAY,
            decoupled_decay=True,
            schedule="linear",
            patience=None,
        )

        def batches(seed: int, epoch: int) -> list[list[int]]:
            return token_batches(sizes, budget, rng=np.random.default_rng([seed, epoch]))

        def validate(model: JointNetwork) -> dict[str, float]:
            return {"valid macro-F1": model.macro_f1(data.valid)}

        fit(
            self,
            batches=batches,
            collate=collate,
            loss=loss,
            validate=validate if data.valid else None,
            options=options,
            name="joint",
            data_key=data.key,
        )


def _cues(passage: Passage, config: StatusConfig) -> list[list[str]]:
    kinds = [cues for kind, cues in passage.syntax.cues.items() if kind not in config.without]
    return [[cue for cues in kinds for cue in cues[event]] for event in range(len(passage.anchors))]
