"""AD3 at the paper's sizes: a synthetic corpus, and the same networks in careful plain PyTorch."""

import numpy as np
import torch
from scipy.sparse import csr_matrix
from torch.nn.functional import embedding_bag

from temporal_fast._models.dropout import dropout
from temporal_fast.dating._members.networks import PAPER_CONFIG, Lexicon, TrainingData
from temporal_fast.dating._members.networks.batches.plan import plan_batch
from temporal_fast.dating._members.networks.member import NetworkMember
from temporal_fast.text import LINK_LABELS, Document, Event, Link, Vocabulary

from . import peers, shapes
from .harness import DEVICE, GPU

WORDS = 50_000
YEARS = np.arange(1995, 2011)


def synthetic_corpus(count):
    """Annotated documents over a lexicon of `WORDS` words, every one of which is embedded."""
    lengths = shapes.document_lengths(count)
    documents = [_document(length[None]) for length in lengths]
    vocabulary = Vocabulary(f"w{index:05}" for index in range(WORDS))
    counts = csr_matrix(np.ones((len(vocabulary), len(YEARS)), np.int64))
    labels = np.arange(count) % len(YEARS)
    return TrainingData(documents, labels, [], [], YEARS, Lexicon(vocabulary, counts, YEARS))


def _document(length):
    words = [f"w{index:05}" for index in shapes.zipf_words(int(length), WORDS).tolist()]
    spans = [(7 * token, 7 * token + 6) for token in range(len(words))]
    edges, labels, (_, nodes) = shapes.temporal_graph(length)
    links = zip(*edges.tolist(), labels.tolist(), strict=True)
    return Document(
        " ".join(words),
        spans=spans,
        tags=["NN"] * len(words),
        heads=shapes.dependency_heads(length).tolist(),
        events=[Event(*spans[token]) for token in sorted(torch.randperm(len(words))[: nodes - 1])],
        times=[],
        links=[Link(source, target, LINK_LABELS[label]) for source, target, label in links],
    )


def ad3_members(data):
    """AC-GCN and OE-GCN, with the same weights at every call."""
    names = ("ac-gcn", "oe-gcn")
    members = [NetworkMember.create(name, PAPER_CONFIG, data) for name in names]
    for member in members:
        member.network.to(DEVICE)
    return members


class PlainNetwork(torch.nn.Module):
    """One of our networks on all of `data`, from the best plain form of each layer.

    It takes over the network's parameters and dropout, and computes only the rows that it does.
    Compiling covers the layers above the LSTM, since `torch.compile` does not trace `nn.LSTM`.
    """

    def __init__(self, network, data, make_lstm, compiled=False):
        super().__init__()
        arrays = data.train_arrays
        plan = plan_batch(arrays, np.arange(len(arrays)), network.architecture)
        rows = network.embedding_rows[_on_device(plan.rows)]
        self.lstm = make_lstm(network.encoder, torch.from_numpy(arrays.lengths), rows)
        del network.encoder
        self.network = network
        heads = _on_device(plan.heads)
        if plan.syntax_rows is None:
            _, sgcn = peers.sgcn(network.sgcn, heads)
        else:
            sgcn = peers.sgcn_of_rows(network.sgcn, heads, _on_device(plan.syntax_rows))
        read_out = (_dct_state if network.temporal else _pooled_words)(network, plan)

        def layers(context, share):
            tokens = _dropped(sgcn(_dropped(context, share)), share)
            return network.classifier(read_out(tokens, share))

        self.layers = peers.compiled(layers) if compiled else layers
        self.eager_layers = layers

    def forward(self, share=0.0, eager=False):
        """The logits, with this `share` of dropout."""
        layers = self.eager_layers if eager else self.layers
        return layers(self.lstm(self.network.embeddings), share)


def _dropped(x, share):
    return dropout(x, share, training=True)


def _pooled_words(network, plan):
    _, by_bags, *_ = peers.pooling(network.pool, _on_device(plan.offsets))
    return lambda tokens, share: by_bags(tokens)[:, 0]


def _dct_state(network, plan):
    tokens, nodes = _on_device(plan.mean_edges)
    weights = peers.segment_softmax(_on_device(plan.mean_scores), nodes, plan.num_nodes)
    order = nodes.argsort(stable=True)
    tokens, weights = tokens[order], weights[order]
    starts = shapes.offsets_of(nodes.bincount(minlength=plan.num_nodes))[:-1]
    dcts = _on_device(plan.dct_nodes)
    is_dct = weights.new_zeros(plan.num_nodes, 1).index_fill_(0, dcts, 1)
    # Many small products cost a GPU more in launches than they save.
    form = peers.atgcn_by_source if GPU else peers.atgcn_aggregating_first
    convolutions, num_nodes = [], plan.num_nodes
    for layer, planned in zip(network.temporal, plan.layers, strict=True):
        edges, labels, rows = map(_on_device, planned)
        convolutions.append(form(layer, *shapes.with_inverses(edges, labels), num_nodes, rows))
        num_nodes = len(rows)

    def read_out(states, share):
        shares = weights.to(states.dtype)
        x = embedding_bag(tokens, states, starts, mode="sum", per_sample_weights=shares)
        x = (x + is_dct * network.dct_vector).to(states.dtype)
        for convolution in convolutions:
            x = _dropped(convolution(x), share)
        return x

    return read_out


def _on_device(array):
    return torch.from_numpy(array).to(DEVICE)
