"""The Enriched status model at the thesis's sizes, against the same weights in plain PyTorch."""

import copy
import itertools

import pytest
import torch
import torch.nn.functional as F

from temporal_fast import Annotator, Document, EventStatus
from temporal_fast.status import StatusConfig
from temporal_fast.status._classifiers.window import AttentiveClassifier
from temporal_fast.status._event_document import EventDocument
from temporal_fast.text import Event
from temporal_fast.training import to_device

from . import peers, shapes
from .harness import DEVICE, DTYPE, GPU, forward_only

WORDS = [f"w{number}" for number in range(20_000)]
TAGS = [f"T{number}" for number in range(45)]


def annotated_documents(count):
    """One token in seven is an event, as in TimeML, and one in ten has its word's second tag."""
    documents = []
    for length in shapes.document_lengths(count).tolist():
        ids = shapes.zipf_words(length, len(WORDS))
        words = [WORDS[index] for index in ids.tolist()]
        tags = [TAGS[index] for index in ((ids + (torch.rand(length) < 0.1)) % len(TAGS)).tolist()]
        ends = itertools.accumulate(len(word) + 1 for word in words)
        spans = [(end - len(word) - 1, end - 1) for word, end in zip(words, ends, strict=True)]
        heads = shapes.dependency_heads(torch.tensor([length])).tolist()
        events = [Event(*span) for span in spans[3::7]]
        documents.append(Document(" ".join(words), spans, tags, heads, None, events, [], []))
    return documents


def plain(network):
    """A copy that runs `torch.nn.LSTM` on whole windows, which need no packing or padding."""
    peer = copy.deepcopy(network)
    lstm, (head, _) = peers.torch_lstm(peer.lstm), peers.position_head(peer.head)

    def forward(batch):
        hidden, _ = lstm(F.embedding(batch.rows.T, peer.embed(batch)))
        return head(hidden.transpose(0, 1).contiguous(), batch.positions)

    peer.forward = forward
    return peer


def looked_up(network):
    """A copy that also projects each distinct token once, and so must write out the recurrence."""
    peer = copy.deepcopy(network)
    lstm, (head, _) = peer.lstm, peers.position_head(peer.head)
    size = lstm.hidden_size
    recurrent = lstm.weight_hh_l0, lstm.weight_hh_l0_reverse

    def direction(table, steps, weight):
        hidden = cell = table.new_zeros(len(steps[0]), size)
        for rows in steps:
            gates = F.embedding(rows, table).addmm_(hidden, weight.T)
            candidate = gates[:, 2 * size : 3 * size].tanh()
            entry, forget, _, output = gates.sigmoid_().chunk(4, 1)
            cell = (forget * cell).addcmul_(entry, candidate)
            hidden = cell.tanh().mul_(output)
            yield hidden

    def forward(batch):
        tables, steps = (
            lstm.project(peer.embed(batch)).chunk(2, 1),
            batch.rows.T.contiguous().unbind(),
        )
        ahead = torch.stack([*direction(tables[0].contiguous(), steps, recurrent[0])], 1)
        back = torch.stack([*direction(tables[1].contiguous(), steps[::-1], recurrent[1])][::-1], 1)
        return head(torch.cat([ahead, back], 2), batch.positions)

    peer.forward = forward
    return peer


@pytest.mark.parametrize("source", ["windows", "documents"])
def test_enriched(compare, source):
    count = 1024 if GPU else 64
    documents = annotated_documents(count)
    tables = {"words": WORDS, "tags": TAGS, "word_size": 300, "bins": [("news", 15)]}
    ours = AttentiveClassifier(StatusConfig("enriched"), tables).to(DEVICE, DTYPE).eval()
    annotator = Annotator.from_pretrained(device=DEVICE)

    def from_windows(network):
        groups = network.groups(map(EventDocument.of, documents))
        batches = [to_device(network.collate(group), torch.device(DEVICE)) for group in groups]
        return forward_only(lambda: [network(batch) for batch in batches])

    def from_documents(network):
        model = EventStatus(network, annotator, {"fingerprint": "", "parser": ""})

        def run():
            events = itertools.chain.from_iterable(model.predict(documents))
            return torch.tensor([event.probabilities["AFTER"] for event in events])

        return run

    timed = from_windows if source == "windows" else from_documents
    others = {"nn.LSTM": timed(plain(ours)), "own loop, looked up": timed(looked_up(ours))}
    compare(
        f"Enriched status model, {count:,} annotated documents, "
        + ("from prepared windows" if source == "windows" else "through predict"),
        timed(ours.freeze()),
        others,
        items=(sum(len(document.events) for document in documents), "events"),
    )
