"""Strategies for texts and documents, and short ways to read a file."""

import datetime

import pytest
from hypothesis import strategies as st

from temporal_fast import TemporalFastWarning
from temporal_fast.formats import read_documents
from temporal_fast.text import LINK_LABELS, Document, Event, Link, StatedDate, Time

words = st.text("abcXYZ019é😀&<>\"',;|#_\\=“", min_size=1, max_size=6)
plain_words = st.text("abcxyzé", min_size=1, max_size=6)
gaps = st.sampled_from([" ", " ", " ", "", "\n", "\r\n", "\n\n", "\t", "\xa0", "  "])
days = st.dates(datetime.date(1990, 1, 1), datetime.date(2099, 12, 31))
stated_dates = st.builds(StatedDate, days.map(str), st.just("mail header"), words)


@st.composite
def texts(draw):
    return "A" + "".join(draw(gaps) + word for word in draw(st.lists(words, max_size=8)))


@st.composite
def annotated_documents(draw):
    text, spans = draw(gaps), []
    for word in draw(st.lists(words, min_size=1, max_size=12)):
        spans.append((len(text), len(text) + len(word)))
        text += word + draw(gaps)
    starts = sorted({0, *draw(st.lists(st.integers(0, len(spans) - 1), max_size=3))})
    heads = []
    for first, stop in zip(starts, [*starts[1:], len(spans)], strict=True):
        order = draw(st.permutations(range(first, stop)))
        head_of = {t: draw(st.sampled_from(order[:n])) if n else -1 for n, t in enumerate(order)}
        heads += [head_of[token] for token in range(first, stop)]
    kinds = [draw(st.sampled_from("..et")) for _ in spans]
    events = [Event(*span) for span, kind in zip(spans, kinds, strict=True) if kind == "e"]
    times = [Time(*span, "1999") for span, kind in zip(spans, kinds, strict=True) if kind == "t"]
    nodes = st.integers(0, len(events) + len(times))
    links = draw(st.lists(st.builds(Link, nodes, nodes, st.sampled_from(LINK_LABELS)), unique=True))
    return Document(
        text,
        spans=spans,
        tags=[draw(st.sampled_from(["NN", "VBD", "''", "-LRB-"])) for _ in spans],
        heads=heads,
        sentence_starts=starts,
        events=events,
        times=times,
        links=[link for link in links if link.source != link.target],
        id=draw(words),
        year=draw(st.none() | st.integers(1500, 2100)),
        group=draw(st.none() | words),
        annotator="abc123",
        metadata=draw(st.dictionaries(plain_words, st.integers() | words, max_size=2)),
        stated=draw(st.none() | stated_dates),
    )


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def read(path, content=None, **options):
    """The documents at `path`, after writing `content` there if it is given."""
    return list(read_documents(path if content is None else save(path, content), **options))


def mentions(document, layer="events"):
    return [document.text[item.start : item.end] for item in getattr(document, layer) or []]


rows = st.lists(
    st.fixed_dictionaries({"id": words, "date": st.integers(1500, 2100), "text": texts()}),
    min_size=1,
    max_size=5,
)


def facts(documents):
    return [{"id": d.id, "date": d.year, "text": d.text} for d in documents]


def losses(path, content=None, **options):
    """The documents at `path`, and the one warning about what was left out of them."""
    with pytest.warns(TemporalFastWarning, match="left out") as caught:
        documents = read(path, content, **options)
    (message,) = [str(warning.message) for warning in caught if "left out" in str(warning.message)]
    return documents, message
