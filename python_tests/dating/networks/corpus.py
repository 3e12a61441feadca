"""Random annotated documents whose events give their year away."""

import json

import numpy as np

from temporal_fast.dating._members.networks import NetworkConfig, TrainingData
from temporal_fast.dating._members.protocol import StoredParts
from temporal_fast.text import LINK_LABELS, Document, Event, Link, Time

YEARS = (2001, 2002, 2003, 2006)
SMALL = NetworkConfig(width=8, embedding_size=8, dropout=0.0, word_dropout=0.0, batch_documents=8)
PLAIN = SMALL.changed(profiles=False)


def document_of(words, events=(), times=(), links=(), heads=None, **fields):
    """`events` and `times` are token ranges."""
    ends = np.cumsum([len(word) + 1 for word in words]).tolist()
    spans = [(end - 1 - len(word), end - 1) for word, end in zip(words, ends, strict=True)]
    return Document(
        " ".join(words),
        spans=spans,
        tags=["NN"] * len(words),
        heads=heads or list(range(-1, len(words) - 1)),
        events=[Event(spans[first][0], spans[last - 1][1]) for first, last in events],
        times=[Time(spans[first][0], spans[last - 1][1]) for first, last in times],
        links=[Link(*link) for link in links],
        **fields,
    )


def random_document(rng, year, **fields):
    length = int(rng.integers(12, 30))
    words = [f"common{index}" for index in rng.integers(20, size=length)]
    events = sorted(rng.choice(length, rng.integers(2, 7), replace=False).tolist())
    for token in events:
        words[token] = f"topic{year}x{rng.integers(3)}"
    first = int(rng.integers(length - 2))
    nodes = len(events) + 2
    ends = [(1, 0), *rng.integers(nodes, size=(nodes, 2)).tolist()]
    return document_of(
        words,
        events=[(token, token + 1) for token in events],
        times=[(first, first + 3)],
        links=[(*pair, LINK_LABELS[rng.integers(5)]) for pair in ends],
        heads=[int(rng.integers(-1, token)) if token else -1 for token in range(length)],
        year=year,
        **fields,
    )


def random_documents(count, seed=0, years=YEARS):
    rng = np.random.default_rng(seed)
    return [
        random_document(rng, years[index % len(years)], id=f"d{seed}-{index}")
        for index in range(count)
    ]


def odd_documents():
    """No tokens; no mentions; mentions but no links."""
    words = ["common1", "topic2001x0", "unheard"]
    return [
        document_of([], year=2001),
        document_of(words, year=2002),
        document_of(words, events=[(1, 2)], year=2003),
    ]


def stored(parts):
    """What a member exported, as it comes back from a file."""
    settings = json.loads(json.dumps({name: part[0] for name, part in parts.items()}))
    tensors = {f"{name}/{key}": t for name, (_, own) in parts.items() for key, t in own.items()}
    classes = {"starts": YEARS, "width": 1, "first": YEARS[0], "last": YEARS[-1]}
    return StoredParts({"classes": classes, "parts": settings}, tensors)


def training_data(train, valid=(), years=YEARS, lexicon=None):
    def labels(documents):
        return [years.index(document.year) for document in documents]

    return TrainingData(train, labels(train), valid, labels(valid), years, lexicon)
