"""Hill's Normal and Enriched models and their CNN baseline (section 2 of the thesis)."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..._errors import InputError
from ..._models.dropout import dropout
from ..._models.seeding import seeded
from ..._models.status_models import ENRICHED
from ...text import STATUSES, Vocabulary
from ...training import DoubleBatch, History, TrainingOptions, fit, to_device
from .._config import THESIS_BINS, StatusConfig
from .._event_document import UNLABELLED, EventDocument, all_labels
from .._scores import score
from .base import Classifier, Corpora, Corpus
from .rhythm_network import EventWindows, RhythmClassifier, WindowEmbeddings, Windows

FIRST_BATCH = 32
LEARNING_RATE = 0.005
FALLS = 4
MAX_EPOCHS = 50
FILTER_WIDTH = 5


class WindowClassifier(Classifier, WindowEmbeddings):
    """The vocabularies, domains and training that the thesis's three networks share."""

    def __init__(self, config: StatusConfig, tables: dict[str, Any], **sizes: Any) -> None:
        words, tags = Vocabulary(tables["words"]), Vocabulary(tables["tags"])
        super().__init__(
            config,
            tables,
            num_words=len(words),
            num_tags=len(tags),
            word_size=tables["word_size"],
            tag_size=config.tag_size,
            **sizes,
        )
        self.words, self.tags = words, tags
        self.bins: dict[str, int] = dict(tables["bins"])
        self.word_embedding.requires_grad_(config.vectors is None)

    @classmethod
    def trained(
        cls, config: StatusConfig, data: Corpora, options: TrainingOptions
    ) -> "WindowClassifier":
        train, vectors = data.pooled, data.vectors
        domains = {p.domain: p.name for p in train} if config.model == ENRICHED else {}
        tables = {
            "words": _words_for(data),
            "tags": Vocabulary.build(p.tags for p in train).words,
            "word_size": vectors.table.shape[1] if vectors else config.word_size,
            "bins": [(name, bins_of(config, name, place)) for name, place in domains.items()],
        }
        with seeded(options.seed):
            model = cls(config, tables)
        if vectors:
            model.word_embedding.weight.detach()[:-1] = torch.from_numpy(vectors.table)
        model.fit(data, options)
        return model

    @property
    def domains(self) -> tuple[str, ...]:
        return tuple(self.bins)

    def positions(self, document: EventDocument) -> np.ndarray:
        """The index of the 1 in each event's position vector: its domains' bins, concatenated."""
        if not self.bins:
            return np.zeros_like(document.anchors)
        domain = document.domain
        if domain not in self.bins:
            raise unknown_domain(document.name, domain, self.bins)
        first = sum(list(self.bins.values())[: self.domains.index(domain)])
        return first + document.position_bins(self.bins[domain])

    def _windows(self, documents: Corpus) -> EventWindows:
        positions = [self.positions(document) for document in documents]
        return EventWindows(documents, self.words, self.tags, self.config.window, positions)

    def collate(self, documents: Corpus) -> Windows:
        return self._windows(documents).batch()

    def _predict(self, group: Corpus) -> Tensor:
        windows = self._windows(group)
        return self._in_pieces(windows, np.arange(len(windows.labels)))

    def _in_pieces(self, windows: EventWindows, events: np.ndarray) -> Tensor:
        pieces = np.split(events, range(self.events_per_batch, len(events), self.events_per_batch))
        return torch.cat([self(to_device(windows.batch(piece), self.device)) for piece in pieces])

    def fit(self, data: Corpora, options: TrainingOptions) -> History:
        """Section 2.4: each fall in validation macro-F1 doubles the batch, and the fourth stops."""
        train, valid = self._windows(data.pooled), self._windows(data.valid)
        examples = np.flatnonzero(all_labels(data.pooled) != UNLABELLED)
        tested = np.flatnonzero(all_labels(data.valid) != UNLABELLED)

        def batches(seed: int, epoch: int) -> list[np.ndarray]:
            order = np.random.default_rng([seed, epoch]).permutation(len(examples))
            return np.split(order, range(FIRST_BATCH, len(order), FIRST_BATCH))

        def collate(indices: Sequence[int]) -> Windows:
            return train.batch(examples[indices])

        def validate(model: WindowClassifier) -> dict[str, float]:
            predicted = model._in_pieces(valid, tested).argmax(1).cpu().numpy()
            return {"valid macro-F1": score(valid.labels[tested], predicted)["macro"]["f1"]}

        options = replace(
            options,
            epochs=self.config.epochs or MAX_EPOCHS,
            learning_rate=self.config.learning_rate or LEARNING_RATE,
            patience=None,
        )
        return fit(
            self,
            batches=batches,
            collate=collate,
            loss=lambda model, batch: F.cross_entropy(model(batch), batch.labels),
            validate=validate,
            options=options,
            hooks=[DoubleBatch(FALLS)],
            name=self.config.model,
            data_key=data.key,
        )


class AttentiveClassifier(WindowClassifier, RhythmClassifier):
    """The Normal model, or with position bins the Enriched one."""

    def __init__(self, config: StatusConfig, tables: dict[str, Any]) -> None:
        super().__init__(
            config,
            tables,
            positions=sum(dict(tables["bins"]).values()),
            hidden_size=config.hidden_size,
            hops=config.hops,
            context_dropout=config.context_dropout,
            classifier_dropout=config.classifier_dropout,
        )

    def freeze(self) -> "AttentiveClassifier":
        self.eval()
        with self.precision.predicting(self, self.device) as network:
            network._cache_projections()
        return self

    def _predict(self, group: Corpus) -> Tensor:
        self._cache_projections()
        return super()._predict(group)

    def transferred(self, target: Corpora, domain: str, seed: int) -> "AttentiveClassifier":
        """A copy for `domain`, with cleared position weights (section 3.5) and `target`'s words."""
        words = [*dict.fromkeys([*self.words, *_words_for(target)])]
        bins = [(domain, bins_of(self.config, domain, "the target"))]
        with seeded(seed):
            model = AttentiveClassifier(self.config, {**self.tables, "words": words, "bins": bins})
        weights = {name: tensor.cpu() for name, tensor in self.state_dict().items()}
        embedding = model.word_embedding.weight.detach().clone()
        embedding[: len(self.words)] = weights["word_embedding.weight"][:-1]
        context = weights["head.out_weight"][:, : 2 * self.config.hidden_size * self.config.hops]
        cleared = F.pad(context, (0, sum(model.bins.values())))
        changed = {"word_embedding.weight": embedding, "head.out_weight": cleared}
        model.load_state_dict({**weights, **changed})
        return model.eval()


class ConvolutionalClassifier(WindowClassifier):
    """The baseline of Tables 3 and 5: a convolution over the window, pooled by its maximum."""

    def __init__(self, config: StatusConfig, tables: dict[str, Any]) -> None:
        super().__init__(config, tables)
        filters = 2 * config.hidden_size
        self.convolution = torch.nn.Conv1d(self.token_size, filters, FILTER_WIDTH, padding="same")
        self.output = torch.nn.Linear(filters, len(STATUSES))

    def forward(self, batch: Windows) -> Tensor:
        tokens = dropout(self.embed(batch), self.config.context_dropout, self.training)
        pooled = self.convolution(F.embedding(batch.rows, tokens).transpose(1, 2)).amax(2).relu()
        return self.output(dropout(pooled, self.config.classifier_dropout, self.training))


def unknown_domain(place: str, domain: str, known: Iterable[str]) -> InputError:
    return InputError(f"{place}: unknown domain {domain!r}; the known ones are {', '.join(known)}")


def bins_of(config: StatusConfig, domain: str, place: str) -> int:
    known = {**THESIS_BINS, **config.bins}
    if domain not in known:
        error = unknown_domain(place, domain, known)
        raise InputError(f"{error}; give its number of position bins in `bins=`")
    return known[domain]


def _words_for(data: Corpora) -> list[str]:
    if data.vectors:
        return data.vectors.words
    # Words seen once stay unknown, so that the row for unknown words is trained too.
    return Vocabulary.build((document.words for document in data.pooled), min_count=2).words
