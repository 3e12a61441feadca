"""A model that labels all events of a document together, so that each has a rhythm of its own."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ... import nn
from ..._models.dropout import dropout
from ..._models.seeding import seeded
from ..._models.status_models import JOINT
from ...text import STATUSES, Vocabulary, token_batches
from ...training import TrainingOptions, fit, to_device
from .._config import StatusConfig
from .base import Classifier, Corpora, Corpus
from .conventions import Targets, corpus_logits, label_counts, log_priors, targets_of, weighted_loss
from .joint_batches import PLACES, EncodedEvents, EventInputs, Events, Order, count_cues
from .syntax import MAX_PATH

# Scores are flat around these on held-out TDG, MEANTIME and AQUAINT.
LEARNING_RATE = 0.004
WEIGHT_DECAY = 0.1
DROPOUT = 0.3
EMBEDDED_CUES = 512
MAX_CUES = 60_000
MIN_CUE_COUNT = 2
# A run takes about this many steps, and more only to pass three times over a large corpus.
STEPS = 150
EPOCHS = (3, 30)
EVENTS_PER_STEP = 512
MIN_STEPS_PER_EPOCH = 10
_CLASSES = len(STATUSES)


class JointClassifier(Classifier):
    """An event's vector comes from its cues and from the encoder's states on its path to the root.

    A BiLSTM over the document's events adds what the others say. Each corpus has its own class
    priors and its own correction to the shared output layer; corpus 0 is the one to predict.
    """

    # Its learning rate falls to zero on a schedule, which leaves every label for training.
    needs_validation = False

    def __init__(self, config: StatusConfig, tables: dict[str, Any]) -> None:
        super().__init__(config, tables)
        self.cues = Vocabulary(tables["cues"])
        width, corpora = config.width, len(tables["label_counts"])
        self.log_priors: Tensor
        self.register_buffer("log_priors", log_priors(tables["label_counts"]), persistent=False)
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
        cls, config: StatusConfig, data: Corpora, options: TrainingOptions
    ) -> "JointClassifier":
        states_of = data.train[0].annotation.states_of if config.reads_encoder else None
        tables = {
            "cues": Vocabulary.build(count_cues(data, config), MIN_CUE_COUNT, MAX_CUES).words,
            "label_counts": label_counts(data),
            "state_size": states_of(np.zeros(0, np.int64)).shape[1] if states_of else 0,
        }
        with seeded(options.seed):
            model = cls(config, tables)
        model._fit(data, options)
        return model

    def collate(self, documents: Corpus) -> Events:
        return EncodedEvents(documents, self.cues, self.config).batch(range(len(documents)))

    def forward(self, batch: Events, corpora: Tensor | None = None) -> Tensor:
        """The logits of each event: as its corpus in `corpora` would label it, else as corpus 0."""
        return self._read_documents(*self._read_events(batch.inputs), batch.order, corpora)

    def _predict(self, group: Corpus) -> Tensor:
        encoded = EncodedEvents(group, self.cues, self.config)
        pieces = (
            self._read_events(to_device(inputs, self.device))
            for inputs in encoded.pieces(self.events_per_batch)
        )
        events, cue_logits = map(torch.cat, zip(*pieces, strict=True))
        order = to_device(encoded.order(range(len(group))), self.device)
        return self._read_documents(events, cue_logits, order, None)

    def _read_events(self, inputs: EventInputs) -> tuple[Tensor, Tensor]:
        """Each event's vector, and the logits that its cues give by themselves."""
        starts = inputs.cue_offsets[:-1]
        cue_logits = F.embedding_bag(inputs.cues, self.cue_logits, starts, mode="sum")
        # Cues are numbered by frequency. Only the commonest are worth a vector.
        common = torch.where(inputs.cues < EMBEDDED_CUES, inputs.cues, 0)
        events = F.embedding_bag(common, self.cue_vectors, starts, mode="sum", padding_idx=0)
        if inputs.paths is not None:
            events = events + self._read_states(*inputs.paths)
        return dropout(events.tanh(), DROPOUT, self.training), cue_logits

    def _read_documents(
        self, events: Tensor, cue_logits: Tensor, order: Order, corpora: Tensor | None
    ) -> Tensor:
        shared, own = cue_logits.chunk(2, 1)
        if "document" not in self.config.without:
            rhythm = self._read_rhythm(events, shared, order)
            events = torch.cat([events, dropout(rhythm, DROPOUT, self.training)], 1)
        corrections = self.corrections(events).view(len(events), -1, _CLASSES)
        corrections = corrections + F.pad(own[:, None], (0, 0, 0, len(self.log_priors) - 1))
        logits = self.output(events) + shared
        return corpus_logits(logits, corrections, self.log_priors, corpora, self.config.neutral)

    def _read_rhythm(self, events: Tensor, cue_logits: Tensor, order: Order) -> Tensor:
        inputs = torch.cat(
            [events + F.embedding(order.places, self.place), cue_logits.softmax(1)], 1
        ).index_select(0, order.rows)
        in_order = self.rhythm(inputs, order.offsets)
        return torch.empty_like(in_order).index_copy_(0, order.rows, in_order)

    def _read_states(self, states: Tensor, depths: Tensor, offsets: Tensor) -> Tensor:
        if not self.reads_path:
            return self.state(states[offsets[:-1]])
        tokens = self.state(states)
        pooled = self.path_pool((tokens + F.embedding(depths, self.depth)).tanh(), offsets)
        return tokens[offsets[:-1]] + self.path(pooled[:, 0])

    def _fit(self, data: Corpora, options: TrainingOptions) -> None:
        documents = [*data.pooled, *data.model_labelled]
        encoded, targets = EncodedEvents(documents, self.cues, self.config), targets_of(data)
        sizes = np.array([len(document.anchors) for document in documents])

        def collate(indices: Sequence[int]) -> tuple[Events, Targets]:
            return encoded.batch(indices), targets.of_events(encoded.events_of(indices))

        def loss(model: JointClassifier, batch: tuple[Events, Targets]) -> tuple[Tensor, Tensor]:
            events, wanted = batch
            return weighted_loss(model(events, wanted.corpora), wanted)

        budget = min(EVENTS_PER_STEP, sizes.sum() // MIN_STEPS_PER_EPOCH)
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

        def validate(model: JointClassifier) -> dict[str, float]:
            return {"valid macro-F1": model.macro_f1(data.valid)}

        fit(
            self,
            batches=batches,
            collate=collate,
            loss=loss,
            validate=validate if data.valid else None,
            options=options,
            name=JOINT,
            data_key=data.key,
        )
