"""Training an annotator on treebanks and on corpora with events."""

import copy
import hashlib
import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from ..._errors import InputError
from ..._io.progress import progress_bar
from ..._models.encoder import WordEncoder, parameter_groups
from ..._models.precision import Precision
from ..._models.seeding import seeded
from ..._models.settings import standard_settings
from ...text import Document, token_batches, validate
from ...training import TrainingOptions, fit, to_device
from .._annotator import Annotator
from .._forward_pass import Predictor
from .._network.features import spaced_words
from .._network.network import ALL_EVENTS, MAIN_EVENTS, PENN_TAGS, Sizes, TaskNetwork
from .._network.recurrent import RecurrentNetwork
from .._network.segments import segment_text
from .._network.with_encoder import EncoderNetwork
from .examples import HAPPENED, Example, collate, temporal_example, treebank_examples
from .losses import batch_loss, score_batch
from .teaching import taught_examples
from .word_vectors import choose_vocabulary, count_vectors

_DEFAULTS = TrainingOptions(
    epochs=10,
    learning_rate=4e-3,
    weight_decay=0.03,
    decoupled_decay=True,
    patience=None,
    clip_norm=1.0,
    schedule="linear",
    warmup=0.03,
    workers="auto",
)
_FINE_TUNING_RATE = 1e-3
_ENCODER_SETTINGS = {"epochs": 2, "learning_rate": _FINE_TUNING_RATE, "warmup": 0.08}
_BATCH_TOKENS, _ENCODER_BATCH_TOKENS = 1500, 600
_DROPOUT = 0.25
# Parsing needs more passes than events do, so beside a treebank each epoch takes only a part
# of the other documents: at least this share, or as many tokens as this share of the treebank's.
_TEMPORAL_SHARE = 0.5


@standard_settings()
def train_annotator(
    documents: Iterable[Document],
    *,
    main_events: Iterable[Document] = (),
    unlabelled: Iterable[str | Document] = (),
    valid: Iterable[Document] = (),
    initial: Annotator | None = None,
    sizes: Sizes | None = None,
    encoder: str | None = None,
    teacher: Annotator | None = None,
    **settings: Any,
) -> Annotator:
    """Trains an annotator on whichever layers each document has.

    Args:
        documents: Documents with tags and heads (CoNLL-U), or with events, times and links
            (TimeML). `metadata["annotated"]` may list the only character ranges that have these,
            and `metadata["happened"]` words as `(start, end, whether it has happened)`.
        main_events: Documents in which only each sentence's main events are marked, as in TDG.
        unlabelled: Further text, for the teacher and for a new network's word vectors.
        valid: Labelled documents that choose the best epoch; without any, the last is kept.
        initial: An annotator to go on from, keeping its vocabulary, tags and sizes.
        sizes: The widths of a new network.
        encoder: The Hugging Face id or folder of an encoder to fine-tune beside the network.
        teacher: An annotator whose answers on `unlabelled` are learned too.
        **settings: Fields of `TrainingOptions`, such as `epochs`, `seed` or `device`.
    """
    if encoder and initial and isinstance(initial._predictor.network, EncoderNetwork):
        raise InputError("the initial annotator has an encoder already; name no other")
    if encoder:
        settings = {**_ENCODER_SETTINGS, **settings}
    if initial:
        settings.setdefault("learning_rate", _FINE_TUNING_RATE)
    options = replace(_DEFAULTS, **settings)
    documents, main_events, valid = list(documents), list(main_events), list(valid)
    for document in (*documents, *main_events, *valid):
        validate(document)
    found_tags = sorted({tag for document in documents for tag in document.tags or ()} - {"_"})
    tags = initial._predictor.tags if initial else found_tags or list(PENN_TAGS)
    parsed = _treebank_examples(documents, tags)
    by_style = {
        ALL_EVENTS: _temporal_examples(documents, ALL_EVENTS),
        MAIN_EVENTS: _temporal_examples(main_events, MAIN_EVENTS),
    }
    examples = [*parsed, *by_style[ALL_EVENTS], *by_style[MAIN_EVENTS]]
    styles = [style for style, own in by_style.items() if any(len(one.events) for one in own)]
    if not examples or not (initial or (parsed and found_tags and styles)):
        lacking = (
            "events, as TimeML has" if parsed and found_tags else "tags and heads, as CoNLL-U has"
        )
        raise InputError(f"no training document has {lacking}; add some, or start from a model")

    texts = [text if isinstance(text, str) else text.text for text in unlabelled]
    if teacher and not texts:
        raise InputError("a teacher needs unlabelled text to label")

    with seeded(options.seed):
        if initial:
            predictor = copy.deepcopy(initial._predictor)
            predictor.styles, predictor.precision = styles or predictor.styles, Precision()
        else:
            network = _new_network(examples, texts, sizes or Sizes(), tags, options)
            predictor = Predictor(network, tags, styles)
        predictor.network.add_relations()
        if encoder:
            assert isinstance(predictor.network, RecurrentNetwork)
            predictor.network = EncoderNetwork.beside(
                predictor.network, WordEncoder.from_hub(encoder)
            )
        if any((example.labels[:, HAPPENED] >= 0).any() for example in examples):
            predictor.network.add_factuality()
    if isinstance(predictor.network, EncoderNetwork) and not parsed:
        predictor.network.freeze_syntax()
    predictor.network.dropout = _DROPOUT
    held_out = _treebank_examples(valid, tags) + _temporal_examples(valid, predictor.styles[-1])
    if valid and not held_out:
        raise InputError("no validation document has heads or events")
    if teacher:
        shown = progress_bar(texts, "the teacher labels", enabled=options.progress)
        examples += taught_examples(teacher, shown)
    _fit(predictor, examples, len(parsed), held_out, options)
    # Saved weights are float16, and the annotator in hand should be the one that is saved.
    predictor.network.half().float()
    return Annotator(predictor, device=options.device)


def _treebank_examples(documents: Sequence[Document], tags: list[str]) -> list[Example]:
    treebank = [document for document in documents if document.heads]
    return [example for document in treebank for example in treebank_examples(document, tags)]


def _temporal_examples(documents: Sequence[Document], style: int) -> list[Example]:
    labelled = [
        document
        for document in documents
        if (document.events or document.times) and document.text.strip()
    ]
    return [temporal_example(document, style) for document in labelled]


def _new_network(
    examples: list[Example],
    unlabelled: list[str],
    sizes: Sizes,
    tags: list[str],
    options: TrainingOptions,
) -> TaskNetwork:
    labelled = [example.words for example in examples]
    texts = map(Document, unlabelled)
    others = [list(map(sys.intern, spaced_words(segment_text(text)))) for text in texts]
    vocabulary = choose_vocabulary(labelled, others, sizes.learned_words, sizes.words)
    network = RecurrentNetwork(sizes, vocabulary, len(tags))
    vectors = count_vectors(labelled + others, vocabulary, sizes.vector, options.seed)
    network.vectors.copy_(torch.from_numpy(vectors))
    return network


def _fit(
    predictor: Predictor,
    examples: list[Example],
    num_parsed: int,
    held_out: list[Example],
    options: TrainingOptions,
) -> None:
    lengths = np.array([len(example.words) for example in examples])
    temporal = np.arange(num_parsed, len(examples))
    ratio = lengths[:num_parsed].sum() / max(lengths[temporal].sum(), 1)
    parts = round(1 / (_TEMPORAL_SHARE * max(ratio, 1))) if num_parsed else 1
    parts = max(1, min(parts, options.epochs, len(temporal)))

    budget = (
        _ENCODER_BATCH_TOKENS if isinstance(predictor.network, EncoderNetwork) else _BATCH_TOKENS
    )

    def batches(seed: int, epoch: int) -> list[np.ndarray]:
        cycle, part = divmod(epoch, parts)
        share = np.random.default_rng([seed, 0, cycle]).permutation(temporal)[part::parts]
        chosen = np.concatenate([np.arange(num_parsed), share])
        rng = np.random.default_rng([seed, 1, epoch])
        return [chosen[batch] for batch in token_batches(lengths[chosen], budget, rng=rng)]

    valid_batches = [
        collate([held_out[index] for index in batch], predictor.network)
        for batch in token_batches([len(example.words) for example in held_out], 4 * _BATCH_TOKENS)
    ]
    words = "\n".join(" ".join(example.words) for example in examples)
    fit(
        predictor.network,
        name="annotator",
        options=options,
        batches=batches,
        collate=lambda indices: collate([examples[i] for i in indices], predictor.network),
        loss=batch_loss,
        validate=(lambda network: _accuracies(network, valid_batches)) if held_out else None,
        optimizer=lambda network: torch.optim.AdamW(
            parameter_groups(network, options.learning_rate),
            betas=(0.9, 0.95),
            weight_decay=options.weight_decay,
            fused=True,
        ),
        data_key=hashlib.sha256(words.encode()).hexdigest(),
    )


def _accuracies(network: TaskNetwork, batches: list[Any]) -> dict[str, float]:
    """The share of right decisions in each task, given gold tokens and sentences."""
    counts: dict[str, np.ndarray] = {}
    for batch in batches:
        for task, pairs in score_batch(network, to_device(batch, network.device)).items():
            for logits, classes in pairs:
                found = [int((logits.argmax(dim=1) == classes).sum()), int((classes >= 0).sum())]
                counts[task] = counts.get(task, 0) + np.array(found)
    counts = {"accuracy": np.sum(list(counts.values()), axis=0), **counts}
    return {task: right / total for task, (right, total) in counts.items() if total}
