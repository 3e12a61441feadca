"""The slow, accurate model: a fine-tuned Hugging Face encoder reads each event's sentence."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..._models.encoder import Pieces, WordEncoder, parameter_groups
from ..._models.seeding import seeded
from ...text import STATUSES, token_batches
from ...text._ragged import offsets_of
from ...training import TrainingOptions, fit, to_device
from .._config import StatusConfig
from .._event_document import EventDocument
from .base import Classifier, Corpora, Corpus
from .conventions import Targets, corpus_logits, label_counts, log_priors, targets_of, weighted_loss

EPOCHS = 2
LEARNING_RATE = 1e-3
WORDS_PER_STEP = 600
_WORDS_PER_PREDICTION = 8192


class Sentence(NamedTuple):
    """A sentence's words, the places in it of its events, and their numbers among all events."""

    words: list[str]
    anchors: np.ndarray
    events: np.ndarray


class SentenceBatch(NamedTuple):
    pieces: Pieces
    anchors: Tensor


class EncoderClassifier(Classifier):
    """As in the joint model, each corpus has its own class priors and output correction."""

    needs_validation = False

    def __init__(
        self, config: StatusConfig, tables: dict[str, Any], encoder: WordEncoder | None = None
    ) -> None:
        super().__init__(config, tables)
        self.encoder = encoder or WordEncoder.from_description(tables["encoder"])
        self.log_priors: Tensor
        self.register_buffer("log_priors", log_priors(tables["label_counts"]), persistent=False)
        self.output = torch.nn.Linear(self.encoder.width, len(STATUSES))
        self.corrections = torch.nn.Linear(self.encoder.width, self.log_priors.numel())
        torch.nn.init.zeros_(self.corrections.weight)

    @classmethod
    def trained(
        cls, config: StatusConfig, data: Corpora, options: TrainingOptions
    ) -> "EncoderClassifier":
        with seeded(options.seed):
            encoder = WordEncoder.from_hub(str(config.encoder))
            tables = {"encoder": encoder.describe(), "label_counts": label_counts(data)}
            model = cls(config, tables, encoder)
        model._fit(data, options)
        return model

    def forward(self, batch: SentenceBatch, corpora: Tensor | None = None) -> Tensor:
        events = self.encoder(batch.pieces).index_select(0, batch.anchors)
        corrections = self.corrections(events).unflatten(1, self.log_priors.shape)
        shared = self.output(events)
        return corpus_logits(shared, corrections, self.log_priors, corpora, self.config.neutral)

    def _batch(self, sentences: Sequence[Sentence]) -> SentenceBatch:
        offsets = offsets_of([len(sentence.words) for sentence in sentences])
        words = [word for sentence in sentences for word in sentence.words]
        anchors = [one.anchors + start for one, start in zip(sentences, offsets, strict=False)]
        pieces = self.encoder.prepare(words, offsets)
        return SentenceBatch(pieces, torch.from_numpy(np.concatenate(anchors)))

    def _predict(self, group: Corpus) -> Tensor:
        sentences = _sentences(group)
        logits = [
            self(to_device(self._batch([sentences[index] for index in batch]), self.device))
            for batch in token_batches([len(s.words) for s in sentences], _WORDS_PER_PREDICTION)
        ]
        events = np.concatenate([sentence.events for sentence in sentences])
        return torch.cat(logits)[torch.from_numpy(np.argsort(events)).to(self.device)]

    def _fit(self, data: Corpora, options: TrainingOptions) -> None:
        targets = targets_of(data)
        is_labelled = targets.probabilities.any(1).numpy()
        sentences = _sentences([*data.pooled, *data.model_labelled])
        sentences = [sentence for sentence in sentences if is_labelled[sentence.events].any()]
        lengths = [len(sentence.words) for sentence in sentences]

        def batches(seed: int, epoch: int) -> list[list[int]]:
            return token_batches(lengths, WORDS_PER_STEP, rng=np.random.default_rng([seed, epoch]))

        def collate(indices: Sequence[int]) -> tuple[SentenceBatch, Targets]:
            chosen = [sentences[index] for index in indices]
            events = np.concatenate([sentence.events for sentence in chosen])
            return self._batch(chosen), targets.of_events(events)

        def loss(model: Classifier, batch: tuple[SentenceBatch, Targets]) -> tuple[Tensor, Tensor]:
            return weighted_loss(model(batch[0], batch[1].corpora), batch[1])

        def validate(model: Classifier) -> dict[str, float]:
            return {"valid macro-F1": model.macro_f1(data.valid)}

        options = replace(
            options,
            epochs=self.config.epochs or EPOCHS,
            learning_rate=self.config.learning_rate or LEARNING_RATE,
            schedule="linear",
            warmup=0.08,
            clip_norm=1.0,
            patience=None,
        )
        rate = options.learning_rate
        fit(
            self,
            batches=batches,
            collate=collate,
            loss=loss,
            validate=validate if data.valid else None,
            options=options,
            optimizer=lambda model: torch.optim.AdamW(parameter_groups(model, rate), fused=True),
            name="encoder",
            data_key=data.key,
        )


def _sentences(documents: Sequence[EventDocument]) -> list[Sentence]:
    """Those that hold an event."""
    sentences, first_event = [], 0
    for document in documents:
        borders = np.append(document.annotation.sentence_starts, document.length)
        owners = np.digitize(document.anchors, borders) - 1
        order = np.argsort(owners, kind="stable")
        numbers, firsts = np.unique(owners[order], return_index=True)
        for number, events in zip(numbers, np.split(order, firsts[1:]), strict=False):
            start, end = borders[number : number + 2]
            words = document.annotation.words[start:end]
            sentences.append(
                Sentence(words, document.anchors[events] - start, first_event + events)
            )
        first_event += len(owners)
    return sentences
