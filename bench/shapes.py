"""Synthetic documents and graphs with the shapes of real ones. All are made on the CPU."""

import torch
from torch.nn.functional import pad

NUM_LABELS = 5


def offsets_of(lengths):
    return pad(lengths.cumsum(0), (1, 0))


def document_lengths(count):
    """Log-normal, about 400 tokens on average and at most 800, as in AD3's news corpora."""
    generator = torch.Generator().manual_seed(0)
    return (5.85 + 0.6 * torch.randn(count, generator=generator)).exp().clamp(30, 800).long()


def zipf_words(count, vocabulary=50_000):
    """Word ids by Zipf's law: about 8,000 distinct ones among 26,000."""
    return torch.multinomial(1 / torch.arange(1.0, vocabulary + 1), count, replacement=True)


def temporal_graph(lengths):
    """Give `(edge_index, edge_type, node_offsets)`, without inverses.

    A document has a node for every 7 tokens. Its first node is the DCT, a hub that 70% of the
    others link to; they also link to near neighbours. Most segments then hold one edge, and most
    (node, label) pairs none, as in TimeML corpora.
    """
    sizes = lengths // 7 + 2
    offsets = offsets_of(sizes)
    nodes = torch.arange(int(offsets[-1]))
    dct = offsets[:-1].repeat_interleave(sizes)
    links = []
    for target, share in ((dct, 0.7), (nodes - 1, 0.6), (nodes - 2, 0.6)):
        allowed = nodes > dct if target is dct else target > dct
        links.append(torch.stack([nodes, target])[:, allowed & (torch.rand(len(nodes)) < share)])
    edge_index = torch.cat(links, dim=1)
    edge_index = edge_index[:, edge_index[0].argsort(stable=True)]
    shares = torch.tensor([0.25, 0.45, 0.05, 0.08, 0.17])
    return edge_index, torch.multinomial(shares, edge_index.shape[1], replacement=True), offsets


def hub_graph(degree):
    """One document whose every node links to the DCT by the same label."""
    sources = torch.arange(1, degree + 1)
    zeros = torch.zeros_like(sources)
    return torch.stack([sources, zeros]), zeros, torch.tensor([0, degree + 1])


def power_law_graph(nodes, edges):
    """Unsorted edges. At a million of them, the largest hub has about 22,000 each way."""
    generator = torch.Generator().manual_seed(0)
    shares = torch.arange(1.0, nodes + 1) ** -0.8
    ranks = torch.multinomial(shares, 2 * edges, replacement=True, generator=generator)
    return torch.randperm(nodes, generator=generator)[ranks].view(2, edges)


def with_inverses(edge_index, edge_type):
    edge_index = torch.cat([edge_index, edge_index.flip(0)], dim=1)
    return edge_index, torch.cat([edge_type, edge_type + NUM_LABELS])


def dependency_heads(lengths, sentence=25):
    """Trees over sentences, as indices into the batch; each head is near its dependent."""
    tokens = torch.arange(int(lengths.sum()))
    place = (tokens - offsets_of(lengths)[:-1].repeat_interleave(lengths)) % sentence
    distance = torch.randint(1, 6, tokens.shape).minimum(place)
    return (tokens - distance).masked_fill(place == 0, -1)
