"""The network's scores and loss on a batch of examples."""

import torch
import torch.nn.functional as F
from torch import Tensor

from .._decoding.links import EARLIER_EVENTS
from .._network.network import TaskNetwork
from .examples import (
    BREAK,
    EVENT,
    HAPPENED,
    HEAD,
    STYLE,
    TAG,
    TIME,
    UNLABELLED,
    LabelledBatch,
    Taught,
)

_LOSS_WEIGHTS = {
    "breaks": 2.0,
    "tags": 1.0,
    "heads": 1.5,
    "events": 1.0,
    "times": 2.0,
    "dct_links": 1.0,
    "link_ends": 0.6,
    "link_labels": 0.6,
    "relations": 0.2,
    "happened": 1.0,
    "taught events": 0.7,
    "taught times": 0.5,
    "taught dct_links": 2.0,
    "taught relations": 0.15,
}


def score_batch(
    network: TaskNetwork, batch: LabelledBatch
) -> dict[str, list[tuple[Tensor, Tensor]]]:
    """For each task, pairs of logits `[n, classes]` and the right classes or probabilities."""
    states, breaks = network.read_segments(batch.tokens)
    states = network.read_sentences(states, batch.sentence_offsets)
    labels = batch.labels
    arcs = zip(
        network.score_arcs(states, batch.groups),
        batch.groups.split(),
        batch.groups.masks,
        strict=True,
    )
    events, times = network.score_mentions(states)
    own_style = torch.arange(len(labels), device=labels.device), labels[:, STYLE]
    dct, unlinked, linked, link_labels = network.score_links(states, batch.candidates)
    relations = network.score_relations(states, batch.candidates)
    is_link = batch.link_labels >= 0
    ends = [
        _any_right_end(unlinked[:, kind], linked[:, slots], is_link[:, slots], batch.has_links)
        for kind, slots in enumerate([slice(EARLIER_EVENTS), slice(EARLIER_EVENTS, None)])
    ]
    scores = {
        "breaks": [(F.pad(breaks[:, None], (1, 0)), labels[:, BREAK])],
        "tags": [(network.score_tags(states), labels[:, TAG])],
        "heads": [
            (scores.flatten(0, 1), labels[tokens, HEAD].masked_fill(~mask, UNLABELLED).flatten())
            for scores, tokens, mask in arcs
        ],
        "events": [(F.pad(events[own_style][:, None], (1, 0)), labels[:, EVENT])],
        "times": [(times[own_style], labels[:, TIME])],
        "dct_links": [(dct, batch.dct_labels)],
        "link_ends": ends,
        "link_labels": [(link_labels.flatten(0, 1), batch.link_labels.flatten())],
        "relations": [(relations.flatten(0, 1), batch.relations.flatten())],
    }
    if network.happened is not None:
        happened = F.pad(network.score_happened(states)[:, None], (1, 0))
        scores["happened"] = [(happened, labels[:, HAPPENED])]
    if batch.taught is not None:
        answers = F.pad(events[..., None], (1, 0)), times, dct, relations
        for task, logits, wanted in zip(Taught._fields, answers, batch.taught, strict=True):
            scores[f"taught {task}"] = [(logits.flatten(0, -2), wanted.flatten(0, -2))]
    return scores


def _any_right_end(
    unlinked: Tensor, linked: Tensor, is_link: Tensor, labelled: Tensor
) -> tuple[Tensor, Tensor]:
    """An event may have several right ends, so they are summed into one class, and the rest too."""
    logits = torch.cat([unlinked[:, None], linked], dim=1).float().clamp(min=-1e4)
    right = torch.cat([~is_link.any(dim=1, keepdim=True), is_link], dim=1)
    classes = [logits.masked_fill(others, -1e4).logsumexp(dim=1) for others in (~right, right)]
    return torch.stack(classes, dim=1), torch.where(labelled, 0, UNLABELLED)


def batch_loss(network: TaskNetwork, batch: LabelledBatch) -> tuple[Tensor, int]:
    """The weighted sum of every task's cross-entropy, per token, and the number of tokens."""
    losses = [
        _LOSS_WEIGHTS[task] * F.cross_entropy(logits, classes, reduction="sum")
        for task, pairs in score_batch(network, batch).items()
        for logits, classes in pairs
    ]
    return torch.stack(losses).sum() / len(batch.labels), len(batch.labels)
