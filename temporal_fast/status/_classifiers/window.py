"""Hill's Normal and Enriched models and their CNN baseline (section 2 of the thesis)."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ... import nn
from ..._errors import InputError
from ...text import STATUSES, Vocabulary, offsets_of
from ...training import DoubleBatch, History, TrainingOptions, fit, to_device
from .._config import THESIS_BINS, StatusConfig
from .._event_document import UNLABELLED, Passage, all_labels
from .._scores import score
from .base import Classifier, Corpus, TrainingData, seeded

FIRST_BATCH = 32
LEARNING_RATE = 0.005
FALLS = 4
MAX_EPOCHS = 50
FILTER_WIDTH = 5


class Windows(NamedTuple):
    """A batch in which each distinct (word, tag) pair occurs once, however many windows hold it.

    Token `t` of window `b` is the word `words[rows[b, t]]` with the tag `tags[rows[b, t]]`.
    """

    words: Tensor
    tags: Tensor
    rows: Tensor
    positions: Tensor


class WindowNetwork(Classifier):
    """The embeddings, windows and training that the thesis's three networks share."""

    def __init__(self, config: StatusConfig, tables: dict[str, Any]) -> None:
        super().__init__(config, tables)
        self.words, self.tags = Vocabulary(tables["words"]), Vocabulary(tables["tags"])
        self.bins: dict[str, int] = dict(tables["bins"])
        # The last row of each table is the zero vector that pads a window at a document's edge.
        self.word_embedding = _embedding(len(self.words), tables["word_size"])
        self.tag_embedding = _embedding(len(self.tags), config.tag_size)
        self.word_embedding.requires_grad_(config.vectors is None)
        self.token_size = tables["word_size"] + config.tag_size

    @classmethod
    def trained(
        cls, config: StatusConfig, data: TrainingData, options: TrainingOptions
    ) -> "WindowNetwork":
        train, vectors = data.pooled, data.vectors
        domains = {p.domain: p.name for p in train} if config.model == "enriched" else {}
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

    def positions(self, passage: Passage) -> np.ndarray:
        """The index of the 1 in each event's position vector: its domains' bins, concatenated."""
        if not self.bins:
            return np.zeros_like(passage.anchors)
        domain = passage.domain
        if domain not in self.bins:
            raise unknown_domain(passage.name, domain, self.bins)
        first = sum(list(self.bins.values())[: self.domains.index(domain)])
        return first + passage.position_bins(self.bins[domain])

    def _encode(self, passages: Corpus) -> tuple[np.ndarray, np.ndarray]:
        """Each event's window, with one number for a token's word and tag, and its position."""
        radius, tag_count = self.config.window // 2, len(self.tags) + 1
        padding = np.full(radius, len(self.words) * tag_count + len(self.tags))
        pieces = [padding]
        for passage in passages:
            words, tags = self.words.encode(passage.words), self.tags.encode(passage.tags)
            pieces += [words * tag_count + tags, padding]
        starts = offsets_of([len(passage.words) + radius for passage in passages])[:-1]
        firsts = np.concatenate([at + p.anchors for at, p in zip(starts, passages, strict=True)])
        windows = np.concatenate(pieces)[firsts[:, None] + np.arange(self.config.window)]
        return windows, np.concatenate([self.positions(passage) for passage in passages])

    def _batch(self, windows: np.ndarray, positions: np.ndarray) -> Windows:
        pairs, rows = np.unique(windows.ravel(), return_inverse=True)
        words, tags = np.divmod(pairs, len(self.tags) + 1)
        arrays = (words, tags, rows.reshape(windows.shape), positions)
        return Windows(*map(torch.from_numpy, arrays))

    def collate(self, passages: Corpus) -> Windows:
        return self._batch(*self._encode(passages))

    def _examples(self, passages: Corpus) -> tuple[np.ndarray, ...]:
        """The windows, positions and labels of the labelled events."""
        labels = all_labels(passages)
        return tuple(array[labels != UNLABELLED] for array in (*self._encode(passages), labels))

    def embed(self, batch: Windows) -> Tensor:
        """The token embedding of each distinct pair."""
        return torch.cat([self.word_embedding(batch.words), self.tag_embedding(batch.tags)], 1)

    def fit(self, data: TrainingData, options: TrainingOptions) -> History:
        """Section 2.4: each fall in validation macro-F1 doubles the batch, and the fourth stops."""
        windows, positions, labels = self._examples(data.pooled)
        valid_windows, valid_positions, valid_labels = self._examples(data.valid)

        def batches(seed: int, epoch: int) -> list[np.ndarray]:
            order = np.random.default_rng([seed, epoch]).permutation(len(labels))
            return np.split(order, range(FIRST_BATCH, len(order), FIRST_BATCH))

        def collate(events: Sequence[int]) -> tuple[Windows, Tensor]:
            return self._batch(windows[events], positions[events]), torch.from_numpy(labels[events])

        def validate(model: WindowNetwork) -> dict[str, float]:
            step, device = self.events_per_batch, self.tag_embedding.weight.device
            parts = (slice(first, first + step) for first in range(0, len(valid_labels), step))
            inputs = (self._batch(valid_windows[part], valid_positions[part]) for part in parts)
            logits = torch.cat([model(to_device(batch, device)) for batch in inputs])
            scores = score(valid_labels, logits.argmax(1).cpu().numpy())
            return {"valid macro-F1": scores["macro"]["f1"]}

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
            loss=lambda model, batch: F.cross_entropy(model(batch[0]), batch[1]),
            validate=validate,
            options=options,
            hooks=[DoubleBatch(FALLS)],
            name=self.config.model,
            data_key=data.key,
        )


class AttentiveNetwork(WindowNetwork):
    """The Normal model, or with position bins the Enriched one (Figure 6)."""

    def __init__(self, config: StatusConfig, tables: dict[str, Any]) -> None:
        super().__init__(config, tables)
        self.lstm = nn.BiLSTM(self.token_size, config.hidden_size)
        width = 2 * config.hidden_size
        self.head = nn.PositionAttentionHead(
            width,
            width,
            config.hops,
            sum(self.bins.values()),
            len(STATUSES),
            dropout=config.classifier_dropout,
        )
        self._projections: tuple[Tensor, Tensor] | None = None

    def freeze(self) -> "AttentiveNetwork":
        """Caches every word's and tag's share of the LSTM's gates; a token's is their sum."""
        words, tags = self.word_embedding.weight, self.tag_embedding.weight
        with torch.no_grad():
            by_word = self.lstm.project(F.pad(words, (0, tags.shape[1])))
            by_tag = self.lstm.project(F.pad(tags, (words.shape[1], 0)))
        # Both hold the bias, which is all that the padding row holds.
        self._projections = by_word, by_tag - by_tag[-1]
        return self.eval()

    def train(self, mode: bool = True) -> "AttentiveNetwork":
        if mode:
            self._projections = None
        return super().train(mode)

    def _apply(self, *arguments: Any, **options: Any) -> "AttentiveNetwork":
        self._projections = None
        return super()._apply(*arguments, **options)

    def _load_from_state_dict(self, *arguments: Any, **options: Any) -> None:
        self._projections = None
        super()._load_from_state_dict(*arguments, **options)

    def _project(self, batch: Windows) -> Tensor:
        if self._projections is None:
            return self.lstm.project(self.embed(batch))
        by_word, by_tag = self._projections
        return F.embedding(batch.words, by_word).add_(F.embedding(batch.tags, by_tag))

    def forward(self, batch: Windows) -> Tensor:
        count, length = batch.rows.shape
        offsets = torch.arange(0, (count + 1) * length, length, device=batch.rows.device)
        hidden = self.lstm.recur(self._project(batch), offsets, batch.rows.flatten())
        hidden = F.dropout(hidden, self.config.context_dropout, self.training)
        return self.head(hidden.view(count, length, -1), batch.positions if self.bins else None)

    def transferred(self, target: TrainingData, domain: str, seed: int) -> "AttentiveNetwork":
        """A copy for `domain`, with cleared position weights (section 3.5) and `target`'s words."""
        words = [*dict.fromkeys([*self.words, *_words_for(target)])]
        bins = [(domain, bins_of(self.config, domain, "the target"))]
        with seeded(seed):
            model = AttentiveNetwork(self.config, {**self.tables, "words": words, "bins": bins})
        weights = {name: tensor.cpu() for name, tensor in self.state_dict().items()}
        embedding = model.word_embedding.weight.detach().clone()
        embedding[: len(self.words)] = weights["word_embedding.weight"][:-1]
        context = weights["head.out_weight"][:, : 2 * self.config.hidden_size * self.config.hops]
        cleared = F.pad(context, (0, sum(model.bins.values())))
        changed = {"word_embedding.weight": embedding, "head.out_weight": cleared}
        model.load_state_dict({**weights, **changed})
        return model.eval()


class ConvolutionalNetwork(WindowNetwork):
    """The baseline of Tables 3 and 5: a convolution over the window, pooled by its maximum."""

    def __init__(self, config: StatusConfig, tables: dict[str, Any]) -> None:
        super().__init__(config, tables)
        filters = 2 * config.hidden_size
        self.convolution = torch.nn.Conv1d(self.token_size, filters, FILTER_WIDTH, padding="same")
        self.output = torch.nn.Linear(filters, len(STATUSES))

    def forward(self, batch: Windows) -> Tensor:
        tokens = F.dropout(self.embed(batch), self.config.context_dropout, self.training)
        pooled = self.convolution(F.embedding(batch.rows, tokens).transpose(1, 2)).amax(2).relu()
        return self.output(F.dropout(pooled, self.config.classifier_dropout, self.training))


def unknown_domain(place: str, domain: str, known: Iterable[str]) -> InputError:
    return InputError(f"{place}: unknown domain {domain!r}; the known ones are {', '.join(known)}")


def bins_of(config: StatusConfig, domain: str, place: str) -> int:
    known = {**THESIS_BINS, **config.bins}
    if domain not in known:
        error = unknown_domain(place, domain, known)
        raise InputError(f"{error}; add it with --bins {domain}=15 (in Python, StatusConfig.bins)")
    return known[domain]


def _words_for(data: TrainingData) -> list[str]:
    if data.vectors:
        return data.vectors.words
    # Words seen once stay unknown, so that the row for unknown words is trained too.
    return Vocabulary.build((passage.words for passage in data.pooled), min_count=2).words


def _embedding(rows: int, width: int) -> torch.nn.Embedding:
    return torch.nn.Embedding(rows + 1, width, padding_idx=rows)
